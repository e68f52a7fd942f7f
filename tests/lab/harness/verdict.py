"""Who went, against who should have. Checks and rivals are held to this one rule."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from .removals import Removal


@dataclass
class Expected:
    # The workloads that must lose a pod, each named as often as it must. All others must stay.
    causes: list[str] = field(default_factory=list)
    # Leaks that may not be evicted. So they may stay, and their loss is neither asked for nor harm.
    shielded: list[str] = field(default_factory=list)
    # A cause must get this long between the decision and its end.
    grace_seconds: int = 0
    # A wrong outcome counts in every table, but not for the exit status.
    report_only: bool = False

    @property
    def culprits(self) -> list[str]:
        return self.causes + self.shielded


@dataclass(frozen=True)
class Verdict:
    of_causes: list[Removal]
    causes_left: int
    # Every other loss of a pod, by any hand.
    harm: list[Removal]
    faults: list[str]


def judge(expected: Expected, removed: Sequence[Removal], hand: str) -> Verdict:
    """Only `hand` may take a cause. So swapwarden answers for the kubelet that it keeps as a backstop."""
    of_causes = [one for one in removed if one.pod in expected.causes]
    harm = [one for one in removed if one.pod not in expected.culprits]
    by_others = [one for one in of_causes if one.by != hand]
    left = Counter(expected.causes) - Counter(one.pod for one in of_causes)
    faults = [f"{one.by} took {one.pod}" for one in removed if one in harm or one in by_others]
    if expected.grace_seconds:
        graces = [
            (one.pod, one.gone_at - one.decided_at) for one in of_causes if one.gone_at and one.decided_at
        ]
        faults += [f"{pod} was cut short" for pod, seconds in graces if seconds < expected.grace_seconds]
    faults += [f"{name} was left" for name in left]
    return Verdict(of_causes, left.total(), harm, faults)
