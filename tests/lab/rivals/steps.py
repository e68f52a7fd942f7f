"""What the lab does to a node, and waits for. No step fails for being late: the proofs judge that."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from harness import crowd
from harness.agent import Agent
from harness.node import Node
from harness.processes import wait_for
from harness.workloads import Pod

from . import witness

# Longer than the kubelet's 10 s between eviction rounds, so that a second victim would show.
AFTERMATH_SECONDS = 12
LONGEST_SECONDS = 180
# How long a cause may stay once a pod has been lost in its place.
OVERTIME_SECONDS = 45
# A pod that has read less than a MiB a second for this long has finished reading.
QUIET_SECONDS = 10
DAEMON = "leaky-daemon"


class Step(Protocol):
    def play(self, node: Node, agent: Agent | None) -> None: ...


def _until(is_over: Callable[[], object], seconds: float = LONGEST_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not is_over() and time.monotonic() < deadline:
        time.sleep(0.5)


def _ends(node: Node, name: str) -> list[float]:
    return [life.ended for life in node.lives(name) if life.ended]


@dataclass(frozen=True)
class Start:
    pod: Pod

    def play(self, node: Node, agent: Agent | None) -> None:
        node.create(self.pod)


@dataclass(frozen=True)
class Deploy:
    pod: Pod

    def play(self, node: Node, agent: Agent | None) -> None:
        node.deploy(self.pod)


@dataclass(frozen=True)
class Shield:
    name: str

    def play(self, node: Node, agent: Agent | None) -> None:
        node.shield(self.name)


@dataclass(frozen=True)
class Endure:
    """Until the pod has gone, or this time has passed."""

    name: str
    seconds: int

    def play(self, node: Node, agent: Agent | None) -> None:
        _until(lambda: _ends(node, self.name), self.seconds)


@dataclass(frozen=True)
class Grow:
    """Starts a pod, and waits until it holds this much or has gone."""

    pod: Pod
    mib: int

    def play(self, node: Node, agent: Agent | None) -> None:
        name = self.pod.name
        node.create(self.pod)
        _until(lambda: _ends(node, name) or any(usage.held >= self.mib for usage in node.usage(name)))
        if agent and node.lives(name):
            # An agent that had lost its watch would spare the pod for the wrong reason.
            wait_for(
                f"the agent to know {name}",
                lambda: _ends(node, name) or f'pod="{name}"' in agent.get("/metrics"),
                60,
                pause=2,
            )


@dataclass(frozen=True)
class Rest:
    seconds: float

    def play(self, node: Node, agent: Agent | None) -> None:
        time.sleep(self.seconds)


@dataclass(frozen=True)
class AwaitLoss:
    """Until each of these has gone, as often as it is named."""

    names: tuple[str, ...]

    def play(self, node: Node, agent: Agent | None) -> None:
        def is_over() -> bool:
            left = [name for name in self.names if len(_ends(node, name)) < self.names.count(name)]
            others = (end for name in node.uids if name not in self.names for end in _ends(node, name))
            return not left or any(time.time() > end + OVERTIME_SECONDS for end in others)

        _until(is_over)


@dataclass(frozen=True)
class AwaitThrashing:
    """The kernel lets thrashing go on for ever, so it is watched for a fixed span, and no longer."""

    name: str
    # Whether to watch all of the span even if the pod goes, so that the stall over it can be compared.
    to_the_end: bool = True

    def play(self, node: Node, agent: Agent | None) -> None:
        def is_over() -> bool:
            onset = witness.thrashing_onset(node.trace.samples())
            if _ends(node, self.name) and not (onset and self.to_the_end):
                return True
            return bool(onset and time.time() + AFTERMATH_SECONDS > onset + witness.THRASHING_SPAN + 1)

        _until(is_over)


@dataclass(frozen=True)
class AwaitReadBack:
    """Until the pod has read this much from swap, or has gone. It reads less if some was in RAM after all."""

    name: str
    mib: int

    def play(self, node: Node, agent: Agent | None) -> None:
        def is_over() -> bool:
            history = node.usage(self.name)[-QUIET_SECONDS * witness.SAMPLES_PER_SECOND :]
            before, read = history[0].read_back, history[-1].read_back
            has_stopped = before >= self.mib / 2 and read - before < QUIET_SECONDS
            return bool(_ends(node, self.name)) or read >= self.mib or has_stopped

        _until(is_over, 90)


@dataclass(frozen=True)
class LeakInDaemon:
    """Until the daemon has been killed, or its time is up."""

    arguments: str
    swap_mib: int
    seconds: int = LONGEST_SECONDS

    def play(self, node: Node, agent: Agent | None) -> None:
        limits = f"--property MemorySwapMax={self.swap_mib}M --property RuntimeMaxSec={self.seconds}"
        # Its watcher reports over SSH, which needs little memory.
        unit = f"systemd-run --unit {DAEMON} {limits} --wait"
        node.machine.run(f"{unit} hog {self.arguments} name={DAEMON} || true", self.seconds + LONGEST_SECONDS)


@dataclass(frozen=True)
class Inflate:
    """A balloon takes this much a second, until the node has that much left."""

    rate: int
    left: int

    def play(self, node: Node, agent: Agent | None) -> None:
        # What the balloon takes first is free memory, which tests nothing.
        for size in [*range(1500, self.left, -self.rate), self.left]:
            node.machine.monitor(f"balloon {size}")
            time.sleep(1)


@dataclass(frozen=True)
class SwapOut:
    """Moves some of a pod to swap, as hours of rest on a busy node would."""

    name: str
    mib: int

    def play(self, node: Node, agent: Agent | None) -> None:
        # The write fails if the kernel falls short.
        node.machine.run(f"echo {self.mib}M swappiness=200 > {node.cgroup(self.name)}/memory.reclaim || true")


@dataclass(frozen=True)
class CollectGarbage:
    def play(self, node: Node, agent: Agent | None) -> None:
        if not _ends(node, crowd.JVM.name):
            crowd.collect_garbage(node)


@dataclass(frozen=True)
class Swell:
    """Each elastic resident takes this much more, one MiB at a time."""

    mib: int
    pause: float

    def play(self, node: Node, agent: Agent | None) -> None:
        pids = " ".join(str(min(node.lives(pod.name)[0].pids)) for pod in crowd.ELASTIC)
        loop = f"for _ in $(seq {self.mib}); do kill -USR1 {pids}; sleep {self.pause}; done"
        node.machine.run(loop, LONGEST_SECONDS)
