"""Which pods went, when, and by whose hand."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from .agent import Agent
from .node import PODS, Node
from .trace import is_of_pod

KERNEL = "kernel"
# For each killer, its line in the journal: the Unix time, then the victim's name or cgroup.
KILLS = {
    KERNEL: r"^([\d.]+) .*oom-kill:.*task_memcg=([^,]+)",
    "earlyoom": r'^([\d.]+) .*earlyoom.*sending SIG\w+ to process \d+ uid \d+ "([\w-]+)"',
    "systemd-oomd": r"^([\d.]+) .*systemd-oomd.*Killed (/\S+)",
}
# The journal lags under pressure, so the kubelet's own time of day is used.
EVICTION = r'^([\d.]+) .* I(\d{4} [\d:.]+) .*pods ranked for eviction" pods=\["default/([\w-]+)'


@dataclass(frozen=True)
class Removal:
    pod: str
    by: str
    # From the pod's start until its memory was free; None if it was told to go and still holds it.
    seconds: float | None
    # Unix times.
    decided_at: float | None
    gone_at: float | None

    def __str__(self) -> str:
        when = "still there" if self.seconds is None else f"at {self.seconds:.0f} s"
        return f"{self.pod} by {self.by} {when}"


def kills(journal: str) -> Iterator[tuple[str, float, str]]:
    """Who killed, when, and the victim's name or cgroup. The kernel's kills come first."""
    for killer, pattern in KILLS.items():
        for logged, victim in re.findall(pattern, journal, re.MULTILINE):
            yield killer, float(logged), victim
    for logged, day_and_time, victim in re.findall(EVICTION, journal, re.MULTILINE):
        year = datetime.fromtimestamp(float(logged), UTC).year
        decided = datetime.strptime(f"{year}{day_and_time} Z", "%Y%m%d %H:%M:%S.%f %z")
        yield "kubelet", decided.timestamp(), victim


def find(node: Node, agent: Agent | None) -> list[Removal]:
    """The agent gets the credit only if no other killer had a part."""
    logged = list(kills(node.save_journal()))
    decisions = agent.evictions() if agent else {}
    listed = {pod["metadata"]["uid"]: pod["metadata"] for pod in node.api.get(PODS)["items"]}
    removals = []
    for name, uid in node.uids.items():
        gone_at = node.trace.gone_at(uid)
        deleted = uid not in listed or "deletionTimestamp" in listed[uid]
        hands: list[tuple[str, float | None]] = [
            (killer, at) for killer, at, victim in logged if victim == name or is_of_pod(victim, uid)
        ]
        if deleted and name in decisions:
            hands.append(("agent", decisions[name]["time"]))
        if hands or deleted or gone_at:
            by, decided_at = hands[0] if hands else ("unknown", None)
            seconds = gone_at and gone_at - node.usage(name)[0].time
            removals.append(Removal(name, by, seconds, decided_at, gone_at))
    return removals
