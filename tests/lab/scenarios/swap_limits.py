"""Pods get the swap that they ask for and no other, and a new limit never kills one."""

import time
from dataclasses import replace

from harness.agent import ENFORCE
from harness.node import Node
from harness.processes import wait_for
from harness.trace import MIB
from harness.trial import Trial
from harness.workloads import Pod

SWAP = "swapwarden.io/swap"
SWAP_LIMIT = "swapwarden.io/swap-limit"
REPAIR_SECONDS = 15


def opt_out(trial: Trial) -> None:
    """A pod that opts out has no swap, also after a restart and a daemon-reload."""
    twin = Pod("twin", "hot=20 rest=1000", request=128, restarts=True)
    node = trial.boot(bystanders=[twin, replace(twin, name="opted-out", annotations={SWAP: "disabled"})])
    first = node.cgroup("opted-out")
    from_kubelet = _swap_limit(node, first)
    trial.expect(from_kubelet > 0, "the kubelet gave it no swap to take away")
    agent = trial.start_agent()
    _wait_for_limit(node, first, 0)

    trial.excuse("opted-out")
    node.machine.run(f"echo 1 > {first}/cgroup.kill")
    second = wait_for("a new container", lambda: {node.cgroup("opted-out")} - {first}, 90).pop()
    _wait_for_limit(node, second, 0)

    # Not every systemd writes its own record back on a reload. Setting any memory property makes it.
    commands = {
        "daemon-reload": "systemctl daemon-reload",
        "set-property": f"systemctl set-property --runtime $(basename {second}) MemoryHigh=infinity",
    }
    drifted = {}
    for name, command in commands.items():
        # With the agent paused, the lab can see what there is to repair.
        agent.signal("STOP")
        node.machine.run(command)
        drifted[name] = _swap_limit(node, second)
        agent.signal("CONT")
        _wait_for_limit(node, second, 0)
        trial.note(f"{name} left {drifted[name]:.0f} MiB")
    trial.expect(any(drifted.values()), "systemd left the limit alone, so there was nothing to repair")
    trial.expect(_swap_limit(node, node.cgroup("twin")) == from_kubelet, "its twin's limit changed")


def opt_in_then_lower(trial: Trial) -> None:
    """On NoSwap a Guaranteed pod opts in and swaps; then its limit is lowered."""
    granted = {"swap": "granted"}
    neighbour = Pod("neighbour", "hot=20 rest=1000", limit=200, guaranteed=True, labels=granted)
    ungranted = replace(neighbour, name="ungranted", labels={}, annotations={SWAP_LIMIT: "512Mi"})
    # It keeps 300 MiB hot under a limit of 200, so it lives only for as long as it can swap out.
    subject = replace(ungranted, name="subject", arguments="leak=20 max=300 keep=1", labels=granted)
    node = trial.boot({"memorySwap": {"swapBehavior": "NoSwap"}}, bystanders=[neighbour, ungranted])
    grant = {"pods": {"namespaces": ["default"], "labels": granted}, "podCap": "1Gi"}
    settings = {"swap-behavior": "WorkloadControlledSwap"}
    trial.start_agent(ENFORCE | {"settings": settings, "swap": {"grants": [grant]}})
    node.start(subject)
    cgroup = node.cgroup("subject")
    trial.expect(node.pod("subject")["status"]["qosClass"] == "Guaranteed", "it is not Guaranteed")
    _wait_for_limit(node, cgroup, 512)
    grown = node.wait_until_holds("subject", 290, 60)
    trial.expect(grown.swap >= 80, "it did not use its swap")
    for pod in (neighbour, ungranted):
        trial.expect(_swap_limit(node, node.cgroup(pod.name)) == 0, f"{pod.name} has swap")

    node.annotate("subject", {SWAP_LIMIT: "16Mi"})
    wait_for("a lower limit", lambda: _swap_limit(node, cgroup) < 512, REPAIR_SECONDS)
    lowered_at = time.time()
    trial.stay_quiet(40)
    trial.expect(node.trace.swapped_in(lowered_at) >= 100, "it stopped swapping")
    trial.note(f"{grown.swap:.0f} MiB swapped; asked for 16 MiB, held at {_swap_limit(node, cgroup):.0f}")


def _swap_limit(node: Node, cgroup: str) -> float:
    """In MiB."""
    limit = node.machine.run(f"cat {cgroup}/memory.swap.max")
    return float("inf") if limit == "max" else int(limit) / MIB


def _wait_for_limit(node: Node, cgroup: str, mib: int) -> None:
    wait_for(f"a swap limit of {mib} MiB", lambda: _swap_limit(node, cgroup) == mib, REPAIR_SECONDS)
