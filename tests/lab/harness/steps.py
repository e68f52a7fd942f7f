"""What scenarios do to a node, and wait for. No step fails for being late: the proofs judge that."""

import time
from collections.abc import Callable

from . import crowd, witness
from .node import Node
from .processes import LabError, wait_for
from .proofs import Observed, Outlived, Reached, Thrashed
from .trace import uid_of
from .trial import Trial
from .workloads import Pod

# Longer than the kubelet's 10 s between eviction rounds, so that a second victim would show.
AFTERMATH_SECONDS = 12
LONGEST_SECONDS = 180
# How long a cause may stay once a pod has been lost in its place.
OVERTIME_SECONDS = 45
# A pod that has read less than a MiB a second for this long has finished reading.
QUIET_SECONDS = 10
DAEMON = "leaky-daemon"
COLLECTION = f"{crowd.JVM.name} collection"


def _until(is_over: Callable[[], object], seconds: float = LONGEST_SECONDS, pause: float = 0.5) -> None:
    deadline = time.monotonic() + seconds
    while not is_over() and time.monotonic() < deadline:
        time.sleep(pause)


def _ends(node: Node, name: str) -> list[float]:
    return [life.ended for life in node.lives(name) if life.ended]


def leak(trial: Trial, *pods: Pod, at_least: int = 500, figure: str = "held") -> None:
    """Starts pods that must go, and waits for that. Each must have had so many MiB."""
    for pod in pods:
        trial.node.create(pod)
        trial.prove(Reached(pod.name, at_least, figure))
    await_loss(trial, *(pod.name for pod in pods))


def roll_out(trial: Trial, pod: Pod, replicas: int) -> None:
    """Holds each replica still until all have started, since an emulated CPU starts them far apart."""
    node = trial.node
    node.deploy(pod, replicas=replicas)
    hold = f"pkill -STOP --count --exact {pod.name} || true"
    _until(lambda: int(node.machine.run(hold)) >= replicas, crowd.START_SECONDS, pause=3)
    node.machine.run(f"pkill -CONT --exact {pod.name}")


def await_loss(trial: Trial, *names: str) -> None:
    """Each of these must go, as often as it is named. Waits for that."""
    node = trial.node

    def is_over() -> bool:
        left = [name for name in names if len(_ends(node, name)) < names.count(name)]
        others = (end for name in node.uids if name not in names for end in _ends(node, name))
        return not left or any(time.time() > end + OVERTIME_SECONDS for end in others)

    trial.must_go(*names)
    _until(is_over)


def endure(trial: Trial, name: str, seconds: int) -> None:
    """This leak may not be evicted. Waits until it has gone all the same, or this time has passed."""
    trial.expected.shielded.append(name)
    _until(lambda: _ends(trial.node, name), seconds)


def grow(trial: Trial, pod: Pod, mib: int) -> None:
    """Starts a pod, and waits until it holds this much or has gone."""
    node, agent, name = trial.node, trial.agent, pod.name
    node.create(pod)
    trial.timed_pods.append(name)
    _until(lambda: _ends(node, name) or any(usage.held >= mib for usage in node.usage(name)))
    if agent and node.lives(name):
        # An agent that had lost its watch would spare the pod for the wrong reason.
        wait_for(
            f"the agent to know {name}",
            lambda: _ends(node, name) or f'pod="{name}"' in agent.get("/metrics"),
            60,
            pause=2,
        )


def thrash(trial: Trial, pod: Pod, *, to_the_end: bool = True) -> None:
    """Starts a pod that must go for thrashing. The kernel lets that go on for ever, so the wait has a span.

    `to_the_end` watches all of the span even if the pod goes, so that the stall over it can be compared.
    """
    node, name = trial.node, pod.name
    node.create(pod)
    trial.must_go(name)
    trial.prove(Thrashed(name))

    def is_over() -> bool:
        onset = witness.thrashing_onset(node.trace.samples())
        if _ends(node, name) and not (onset and to_the_end):
            return True
        return bool(onset and time.time() + AFTERMATH_SECONDS > onset + witness.THRASHING_SPAN + 1)

    _until(is_over)


def await_read_back(trial: Trial, name: str, mib: int) -> None:
    """Until the pod has read this much from swap, or has gone. It reads less if some was in RAM after all."""
    node = trial.node

    def is_over() -> bool:
        history = node.usage(name)[-QUIET_SECONDS * witness.SAMPLES_PER_SECOND :]
        before, read = history[0].read_back, history[-1].read_back
        has_stopped = before >= mib / 2 and read - before < QUIET_SECONDS
        return bool(_ends(node, name)) or read >= mib or has_stopped

    _until(is_over, 90)


def leak_in_daemon(trial: Trial, arguments: str, swap_mib: int, seconds: int = LONGEST_SECONDS) -> None:
    """Until the daemon has been killed, or its time is up."""
    limits = f"--property MemorySwapMax={swap_mib}M --property RuntimeMaxSec={seconds}"
    # Its watcher reports over SSH, which needs little memory.
    unit = f"systemd-run --unit {DAEMON} {limits} --wait"
    trial.node.machine.run(f"{unit} hog {arguments} name={DAEMON} || true", seconds + LONGEST_SECONDS)


def inflate(trial: Trial, rate: int, left: int) -> None:
    """A balloon takes this much a second, until the node has that much left."""
    # What the balloon takes first is free memory, which tests nothing.
    for size in [*range(1500, left, -rate), left]:
        trial.node.machine.monitor(f"balloon {size}")
        time.sleep(1)


def swap_out(trial: Trial, name: str, mib: int) -> None:
    """Moves some of a pod to swap, as hours of rest on a busy node would."""
    node = trial.node
    # The write fails if the kernel falls short.
    node.machine.run(f"echo {mib}M swappiness=200 > {node.cgroup(name)}/memory.reclaim || true")


def collect_garbage(trial: Trial) -> None:
    if not _ends(trial.node, crowd.JVM.name):
        began = time.monotonic()
        crowd.collect_garbage(trial.node)
        trial.work_seconds[COLLECTION] = time.monotonic() - began


def swell(trial: Trial, mib: int, pause: float) -> None:
    """Each elastic resident takes this much more, one MiB at a time."""
    node = trial.node
    pids = " ".join(str(min(node.lives(pod.name)[0].pids)) for pod in crowd.ELASTIC)
    node.machine.run(f"for _ in $(seq {mib}); do kill -USR1 {pids}; sleep {pause}; done", LONGEST_SECONDS)


def _is_braked(node: Node, name: str) -> bool:
    return any(uid_of(path) == node.uids[name] for path in node.brakes())


def restart_agent_while_braked(trial: Trial, name: str, after_seconds: int) -> None:
    """Restarts the agent so long after it has braked this pod, which must live to meet the new one."""
    node, agent = trial.node, trial.agent
    if not agent:
        raise LabError("there is no agent to restart")
    # A look at every cgroup is work for the emulated CPU.
    _until(lambda: _ends(node, name) or _is_braked(node, name), pause=3)
    time.sleep(after_seconds)
    # A first brake for the others' stall can have been released again.
    _until(lambda: _ends(node, name) or _is_braked(node, name), pause=3)
    is_braked = _is_braked(node, name)
    agent.restart()
    agent.wait_until_ready()
    trial.prove(
        Observed(is_braked, f"{name} had {'a' if is_braked else 'no'} brake at the restart"),
        Outlived(name, time.time(), "the new agent's start"),
    )
