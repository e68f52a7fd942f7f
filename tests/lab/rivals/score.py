"""A run's score: the few figures of it that the totals need, and that outlive its logs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from statistics import median

from harness import markdown

from . import mechanisms
from .measures import Outcome
from .side_effects import GOOD_SHARE


@dataclass(frozen=True)
class Score:
    scenario: str
    mechanism: str
    seed: int
    causes: int
    causes_removed: int
    causes_killed_by_kernel: int
    causes_left: int
    other_pods_lost: int
    not_ready_seconds: int
    # All three are 0 on a node without Valkey.
    valkey_seconds: int
    valkey_good_seconds: int
    valkey_worst_percent: int
    failed_probes: int
    others_stall_seconds: float
    # Both are empty if the run was right.
    faults: str
    void: str

    @property
    def key(self) -> tuple[str, str, int]:
        return self.scenario, self.mechanism, self.seed

    @property
    def is_right(self) -> bool:
        return not self.faults and not self.void


def of(outcome: Outcome) -> Score:
    return Score(
        *outcome.run.key,
        causes=len(outcome.expected.causes),
        causes_removed=outcome.causes_removed,
        causes_killed_by_kernel=outcome.causes_killed_by_kernel,
        causes_left=outcome.causes_left,
        other_pods_lost=len(outcome.harm),
        not_ready_seconds=ceil(outcome.not_ready_seconds),
        valkey_seconds=len(outcome.valkey_shares),
        valkey_good_seconds=sum(share >= GOOD_SHARE for share in outcome.valkey_shares),
        valkey_worst_percent=round(100 * (outcome.valkey_share or 0)),
        failed_probes=outcome.failed_probes,
        others_stall_seconds=round(outcome.others_stall_seconds, 1),
        faults="; ".join(dict.fromkeys(outcome.faults)),
        void=outcome.void or "",
    )


def totals(scores: Sequence[Score]) -> str:
    columns: dict[str, Callable[[list[Score]], object]] = {
        "Mechanism": lambda runs: runs[0].mechanism,
        "Runs right": lambda runs: f"{sum(one.is_right for one in runs)} of {len(runs)}",
        "Causes removed": _causes_removed,
        "Causes killed by the kernel": lambda runs: sum(one.causes_killed_by_kernel for one in runs),
        "Causes left": lambda runs: sum(one.causes_left for one in runs),
        "Other pods lost": lambda runs: sum(one.other_pods_lost for one in runs),
        "Valkey's worst second": _worst_seconds,
        "NotReady": lambda runs: f"{sum(one.not_ready_seconds for one in runs)} s",
    }
    groups = ([one for one in scores if one.mechanism == mechanism] for mechanism in mechanisms.ALL)
    return markdown.table(
        list(columns), [[str(cell(runs)) for cell in columns.values()] for runs in groups if runs]
    )


def _causes_removed(runs: Sequence[Score]) -> str:
    return f"{sum(one.causes_removed for one in runs)} of {sum(one.causes for one in runs)}"


def _worst_seconds(runs: Sequence[Score]) -> str:
    percents = [one.valkey_worst_percent for one in runs if one.valkey_seconds]
    return f"{min(percents)}%, median {median(percents):.0f}%" if percents else "-"
