"""Which pods were lost, when, and by whose hand. A container's restart is a loss too."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from .agent import Agent
from .json_lines import Json
from .node import PODS, Node
from .trace import Life
from .workloads import WORKLOAD_LABEL

KERNEL = "kernel"
UNKNOWN = "unknown"
# For each killer, its line in the journal: the Unix time, then the victim's cgroup or process id.
KILLS = {
    KERNEL: r"^([\d.]+) .*oom-kill:.*task_memcg=([^,]+)",
    "earlyoom": r"^([\d.]+) .*earlyoom.*sending SIG\w+ to process (\d+)",
    "systemd-oomd": r"^([\d.]+) .*systemd-oomd.*Killed (/\S+)",
}
# The journal lags under pressure, so the kubelet's own time of day is used.
EVICTION = r'^([\d.]+) .* I(\d{4} [\d:.]+) .*pods ranked for eviction" pods=\["default/([\w-]+)'

# Who, and the Unix time of the decision.
Hand = tuple[str, float | None]


@dataclass(frozen=True)
class Removal:
    # The workload's name, which a Deployment's pods share.
    pod: str
    by: str
    # From the container's start until its memory was free; None if it was told to go and still holds it.
    seconds: float | None
    # Unix times.
    decided_at: float | None
    gone_at: float | None

    def __str__(self) -> str:
        when = "still there" if self.seconds is None else f"at {self.seconds:.0f} s"
        return f"{self.pod} by {self.by} {when}"


@dataclass(frozen=True)
class Kill:
    by: str
    at: float
    # A cgroup, a process id, or a pod's name.
    victim: str

    def ended(self, life: Life) -> bool:
        return self.victim.endswith(life.cgroup) or self.victim in map(str, life.pids)


def kills(journal: str) -> Iterator[Kill]:
    """The kernel's come first."""
    for killer, pattern in KILLS.items():
        for logged, victim in re.findall(pattern, journal, re.MULTILINE):
            yield Kill(killer, float(logged), victim)
    for logged, day_and_time, victim in re.findall(EVICTION, journal, re.MULTILINE):
        year = datetime.fromtimestamp(float(logged), UTC).year
        decided = datetime.strptime(f"{year}{day_and_time} Z", "%Y%m%d %H:%M:%S.%f %z")
        yield Kill("kubelet", decided.timestamp(), victim)


def find(node: Node, agent: Agent | None, journal: str) -> list[Removal]:
    """In the order in which they went. The agent gets the credit only if no other killer had a part."""
    logged = list(kills(journal))
    decisions = agent.evictions() if agent else {}
    listed = (pod["metadata"] for pod in node.api.get(PODS)["items"])
    kept = {pod["uid"] for pod in listed if "deletionTimestamp" not in pod}
    removals: list[Removal] = []
    for pod in node.every_pod():
        evictors: list[Hand] = [(kill.by, kill.at) for kill in logged if kill.victim == pod["name"]]
        if pod["uid"] not in kept:
            decision = decisions.get(pod["name"])
            evictors.append(("agent", decision["time"]) if decision else (UNKNOWN, None))
        removals += _losses(node, pod, logged, evictors)
    return sorted(removals, key=lambda removal: removal.gone_at or float("inf"))


def _losses(node: Node, pod: Json, logged: Sequence[Kill], evictors: list[Hand]) -> Iterator[Removal]:
    name, lives = pod["labels"][WORKLOAD_LABEL], node.trace.lives(pod["uid"])
    failed_probe = any("failed liveness probe" in event["message"] for event in node.events(pod["uid"]))
    if evictors and not lives:
        by, decided_at = evictors[0]
        yield Removal(name, by, None, decided_at, None)
    for life in lives:
        hands: list[Hand] = [(kill.by, kill.at) for kill in logged if kill.ended(life)]
        if life is lives[-1]:
            hands += evictors
        if hands or life.ended:
            by, decided_at = hands[0] if hands else ("probe" if failed_probe else UNKNOWN, None)
            yield Removal(name, by, life.ended and life.ended - life.began, decided_at, life.ended)
