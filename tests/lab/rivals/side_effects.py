"""The tables of what the crowded node's pods went through, short of being lost."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median

import scenarios
from harness import markdown

from . import mechanisms
from .measures import Outcome, select

# The share of its calm rate at which one of Valkey's seconds counts as good.
GOOD_SHARE = 0.9
# Shorter work shows only how the emulated CPU was shared in that instant.
SHORTEST_WORK_SECONDS = 1


def service(outcomes: Sequence[Outcome]) -> str:
    """The seeds of each row stand together."""

    def shares(runs: list[Outcome]) -> list[float]:
        return [share for one in runs for share in one.valkey_shares]

    def good_seconds(runs: list[Outcome]) -> str:
        good, count = sum(share >= GOOD_SHARE for share in shares(runs)), len(shares(runs))
        return f"{good} of {count} ({good / count:.1%})"

    def each(seconds: Iterable[float | None]) -> str:
        return ", ".join(f"{one:.1f}" for one in seconds if one is not None) or "-"

    columns: dict[str, Callable[[list[Outcome]], object]] = {
        "Scenario": lambda runs: runs[0].run.name,
        "Mechanism": lambda runs: runs[0].run.mechanism.name,
        "Seeds": lambda runs: " ".join(str(one.run.seed) for one in runs),
        "Valkey's seconds at 90% or more": good_seconds,
        "Its median second": lambda runs: f"{median(shares(runs)):.0%}",
        "Failed probes": lambda runs: sum(one.failed_probes for one in runs),
        "Other pods' stall, s": lambda runs: each(one.others_stall_seconds for one in runs),
        "Of that, once thrashing": lambda runs: each(one.others_thrashing_stall_seconds for one in runs),
    }
    groups = (
        select(outcomes, mechanism, name)
        for name in scenarios.ON_CROWDED_NODE
        for mechanism in mechanisms.ALL
    )
    return markdown.table(
        list(columns), [[str(cell(runs)) for cell in columns.values()] for runs in groups if runs]
    )


def slowdown(outcomes: Sequence[Outcome]) -> str:
    """Each piece of work under swapwarden, against the same seed with no agent."""
    rows = [row for name in scenarios.CROWDED for row in _slowdown_rows(outcomes, name)]
    return markdown.table(["Scenario", "Work", "Seed", "No agent", "swapwarden", "Ratio"], rows)


def _slowdown_rows(outcomes: Sequence[Outcome], name: str) -> Iterator[list[str]]:
    guarded = {one.run.seed: one.work_seconds for one in select(outcomes, mechanisms.SWAPWARDEN.name, name)}
    for alone in select(outcomes, mechanisms.NONE.name, name):
        seed = alone.run.seed
        for work, before in alone.work_seconds.items() if seed in guarded else ():
            after = guarded[seed].get(work)
            if after is None:
                yield [name, work, str(seed), f"{before:.1f} s", "never finished", "-"]
            elif max(before, after) >= SHORTEST_WORK_SECONDS:
                yield [name, work, str(seed), f"{before:.1f} s", f"{after:.1f} s", f"{after / before:.2f}"]
