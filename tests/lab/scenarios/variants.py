"""The small node with other runtimes, drivers, kernels and kubelet set-ups."""

import json
import re
import time
from dataclasses import replace
from functools import partial

from harness import image
from harness.agent import ENFORCE
from harness.machine import Machine
from harness.node import KUBELET_CONFIG, Node
from harness.processes import wait_for
from harness.trial import Trial
from harness.workloads import Pod

from . import small
from .swap_limits import SWAP, SWAP_LIMIT

CONTAINERD = "/etc/containerd/config.toml"
ASKED_MIB = 200
# The kubelet would let it have about 600 MiB of swap.
LEAK = replace(small.B, annotations={SWAP_LIMIT: f"{ASKED_MIB}Mi"})
# Debian has no containerd shim for runsc, so runc's shim starts it.
RUNSC = """
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runsc]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = "/usr/local/bin/runsc-on-host-network", SystemdCgroup = true }
"""
CRUN = """
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.crun]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = "crun", SystemdCgroup = true }
"""
# For each runtime its class, its number of pods, and their starts in all. runc's shim does not see that a
# sandbox of gVisor's has been killed, so none of those starts again.
RUNTIMES = {"gvisor": ("gvisor", 4, 4), "runc": ("", 6, 23), "crun": ("crun", 6, 23)}


def crun(trial: Trial) -> None:
    """crun: a lowered swap limit binds, and only the leak goes."""
    options = 'SystemdCgroup = true, BinaryName = "crun"'
    node = trial.boot(before_kubelet=lambda machine: _set_runc_options(machine, options))
    trial.start_agent()
    inner = node.machine.run(f"cat {node.cgroup('over-request')}/container/cgroup.procs")
    trial.expect(inner, "no process is in crun's child cgroup")
    _leak_within_its_limit(trial, node)


def cgroupfs(trial: Trial) -> None:
    """The cgroupfs driver: likewise."""
    node = trial.boot(
        {"cgroupDriver": "cgroupfs"},
        before_kubelet=lambda machine: _set_runc_options(machine, "SystemdCgroup = false"),
    )
    trial.start_agent()
    trial.expect(".slice" not in node.cgroup("over-request"), "systemd made the cgroups")
    _leak_within_its_limit(trial, node)


def drop_in(trial: Trial) -> None:
    """LimitedSwap is only in a drop-in of the kubelet: likewise."""

    def add_drop_in(machine: Machine) -> None:
        config = {key: KUBELET_CONFIG[key] for key in ("apiVersion", "kind", "memorySwap")}
        machine.write("/etc/kubelet.d/40-swap.conf", json.dumps(config))
        unit = "/etc/systemd/system/kubelet.service"
        machine.run(f"sed -i 's,--config ,--config-dir=/etc/kubelet.d &,' {unit} && systemctl daemon-reload")

    node = trial.boot({"memorySwap": {}}, before_kubelet=add_drop_in)
    trial.start_agent()
    _leak_within_its_limit(trial, node)


def old_kernel(trial: Trial) -> None:
    """Linux 6.1: likewise."""
    node = trial.boot(kernel=image.OLD_KERNEL)
    trial.start_agent()
    trial.note(node.machine.run("uname --kernel-release"))
    _leak_within_its_limit(trial, node)


def zswap(trial: Trial) -> None:
    """zswap on Linux 6.1: likewise. Then a pod thrashes through zswap alone, and goes."""
    turn_on = "echo Y > /sys/module/zswap/parameters/enabled"
    node = trial.boot(kernel=image.OLD_KERNEL, before_kubelet=lambda machine: machine.run(turn_on))
    # The emulated CPU is busy with a tenth of the pages that a real one would unpack.
    trial.start_agent(ENFORCE | {"settings": {"thrash-compressed-rate": "10Mi"}})
    # The pool keeps half of each page in RAM, so a limit gives half the room.
    _leak_within_its_limit(trial, node, asked_mib=500)
    began = time.time()
    # What does not fit in RAM fits in the pool, and so never reaches the disk.
    node.create(replace(small.D, name="thrasher", arguments="hot=10 leak=70 max=1600 keep=1"))
    decision = trial.expect_eviction("thrasher", 240)
    from_zswap, from_disk = node.trace.swapped_in(began, "zswpin"), node.trace.swapped_in(began)
    trial.expect(decision["signal"] == "thrashing", f"it went for {decision['signal']}")
    trial.expect(from_zswap >= max(100, 10 * from_disk), "it did not thrash through zswap")
    trial.note(f"thrashing read {from_zswap:.0f} MiB from zswap and {from_disk:.0f} MiB from the disk")
    trial.stay_quiet()


def gvisor(trial: Trial) -> None:
    """gVisor: a swap limit is reported as not in force, and only the leak goes."""
    node = _boot_with_every_runtime(trial)
    trial.start_agent()
    node.start(replace(LEAK, arguments="hot=20 leak=60", request=100, runtime_class="gvisor"))
    wait_for("a SwapLimitUnbound Event", lambda: "SwapLimitUnbound" in node.event_reasons(LEAK.name), 60)
    decision = trial.expect_eviction(LEAK.name, 300)
    swap = max(usage.swap for usage in node.usage(LEAK.name))
    trial.note(f"{decision['pressure']} {decision['signal']}; {swap:.0f} MiB swapped")
    trial.stay_quiet()


def opt_outs_from_the_first_page(trial: Trial) -> None:
    """Under runc, crun and gVisor, no byte of a pod that opts out reaches swap in 50 starts and restarts."""
    node = _boot_with_every_runtime(trial)
    agent = trial.start_agent(ENFORCE | {"settings": {"swap-for": {"secret=yes": "none"}}})
    # It does not fit under its own limit. So it swaps from its start, or is killed and started again.
    # Its request is small, since the kubelet still counts the last runtime's pods while they end.
    greedy = Pod("greedy", "cold=160 rest=1000", request=64, limit=128, restarts=True)
    trial.measure_only()
    for runtime, (runtime_class, count, starts) in RUNTIMES.items():
        twin = replace(greedy, name=f"{runtime}-twin", runtime_class=runtime_class)
        ways = [replace(twin, annotations={SWAP: "disabled"}), replace(twin, labels={"secret": "yes"})]
        pods = [replace(ways[number % 2], name=f"{runtime}-{number}") for number in range(count)]
        node.create(twin, *pods)
        wait_for(f"starts under {runtime}", partial(_reload_until_started, node, pods, starts), 600, pause=10)
        swapped = max(_swap_peak(node, pod) for pod in pods)
        trial.expect(swapped == 0, f"{swapped} bytes reached swap under {runtime}")
        trial.expect(_swap_peak(node, twin) > 0, f"the twin did not swap under {runtime}")
        trial.note(f"{runtime}: {_starts(node, pods)} starts, {swapped} bytes swapped")
        node.api.kubectl("delete", "pod", twin.name, *(pod.name for pod in pods), "--now", "--wait=false")
    trial.expect(not agent.evictions(), "a pod was evicted")


def _starts(node: Node, pods: list[Pod]) -> int:
    """A first start counts once the kernel has killed it at the pod's limit."""
    statuses = (one for pod in pods for one in node.pod(pod.name)["status"].get("containerStatuses", []))
    restarts: int = sum(one["restartCount"] for one in statuses)
    events = node.machine.run(
        f"cat {' '.join(f'{_cgroup(node, pod)}/memory.events' for pod in pods)} || true"
    )
    return restarts + len(re.findall(r"^oom_kill [1-9]", events, re.MULTILINE))


def _reload_until_started(node: Node, pods: list[Pod], starts: int) -> bool:
    node.machine.run("systemctl daemon-reload")
    return _starts(node, pods) >= starts


def _swap_peak(node: Node, pod: Pod) -> int:
    """The most that the kernel has ever counted for the whole pod, in bytes."""
    return int(node.machine.run(f"cat {_cgroup(node, pod)}/memory.swap.peak"))


def _cgroup(node: Node, pod: Pod) -> str:
    return f"/sys/fs/cgroup/kubepods.slice/*/*{node.uids[pod.name].replace('-', '_')}.slice"


def _boot_with_every_runtime(trial: Trial) -> Node:
    def add_runtimes(machine: Machine) -> None:
        wrapper = '#!/bin/sh\nexec runsc --network=host "$@"\n'
        machine.write("/usr/local/bin/runsc-on-host-network", wrapper, 0o755)
        machine.write(CONTAINERD, machine.read(CONTAINERD).decode() + RUNSC + CRUN)
        machine.run("systemctl restart containerd")

    node = trial.boot(before_kubelet=add_runtimes)
    for name, handler in {"gvisor": "runsc", "crun": "crun"}.items():
        node.api.create(
            "/apis/node.k8s.io/v1/runtimeclasses", {"metadata": {"name": name}, "handler": handler}
        )
    return node


def _set_runc_options(machine: Machine, options: str) -> None:
    machine.run(f"sed -i 's/SystemdCgroup = true/{options}/' {CONTAINERD} && systemctl restart containerd")


def _leak_within_its_limit(trial: Trial, node: Node, asked_mib: int = ASKED_MIB) -> None:
    node.start(replace(LEAK, annotations={SWAP_LIMIT: f"{asked_mib}Mi"}))
    decision = trial.expect_eviction(LEAK.name, 150)
    trial.stay_quiet()
    usages = node.usage(LEAK.name)
    swap = max(usage.swap for usage in usages)
    trial.expect(swap <= asked_mib, "it swapped past its limit")
    trial.expect(swap >= asked_mib / 2, "it went before it had used half of its limit")
    trial.expect(max(usage.total for usage in usages) >= 1000, "it went while the node had plenty of memory")
    limit = node.machine.run(f"cat {node.cgroup('under-request')}/memory.swap.max")
    trial.expect(limit != "0", "a bystander lost the swap that the kubelet gave it")
    trial.note(f"{decision['pressure']} {decision['signal']}; {swap:.0f} MiB swapped of {asked_mib}")
