"""The table of rivals in the manual. It takes hours, so it is kept run by run, and any host can go on."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple
from typing import get_type_hints

import scenarios
from harness import markdown
from harness.paths import REPOSITORY

from . import mechanisms
from .measures import HUNG
from .score import Score, totals

SCORES = REPOSITORY / "docs/rivals.csv"
PAGE = REPOSITORY / "docs/rivals.md"
MARKER = "<!-- tests/lab/run-rivals --publish writes the rest of this page from rivals.csv. -->"
COLUMNS = get_type_hints(Score)


def read() -> list[Score]:
    with SCORES.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [Score(**{name: parse(row[name]) for name, parse in COLUMNS.items()}) for row in rows]


def add(new: Iterable[Score]) -> None:
    """Each replaces an earlier score of the same run."""
    scores = sorted({one.key: one for one in [*read(), *new]}.values(), key=lambda one: one.key)
    with SCORES.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([tuple(COLUMNS), *map(astuple, scores)])
    introduction = PAGE.read_text().partition(MARKER)[0]
    PAGE.write_text(introduction + "\n\n".join([MARKER, *_sections(scores)]) + "\n")


def _sections(scores: Sequence[Score]) -> list[str]:
    # A total would flatter a mechanism that has been through easier runs than the others.
    entrants = Counter((one.scenario, one.seed) for one in scores)
    shared = [one for one in scores if entrants[one.scenario, one.seed] == len(mechanisms.ALL)]
    count = len({one.scenario for one in shared} & set(scenarios.USUAL))
    with_valkey = [one for one in scores if one.valkey_seconds]
    return [
        "## Totals",
        f"These count the scenarios that all mechanisms have run: {count} of {len(scenarios.USUAL)}.",
        totals(shared),
        "## Each scenario",
        _grid(scores, scenarios.USUAL, _outcome),
        "## Valkey's good seconds",
        _grid(with_valkey, scenarios.CROWDED, _good_seconds),
    ]


def _grid(scores: Sequence[Score], names: Iterable[str], describe: Callable[[Score], str]) -> str:
    def cell(name: str, mechanism: str) -> str:
        seeds = (one for one in scores if (one.scenario, one.mechanism) == (name, mechanism))
        return "; ".join(map(describe, seeds)) or "not run"

    rows = [[f"`{name}`", *(cell(name, mechanism) for mechanism in mechanisms.ALL)] for name in names]
    return markdown.table(["Scenario", *mechanisms.ALL], rows)


def _outcome(score: Score) -> str:
    if score.void:
        return "void"
    counts = {
        f"**{score.other_pods_lost} lost**": score.other_pods_lost,
        "**NotReady**": score.not_ready_seconds,
        "**hung**": HUNG in score.faults,
        "kernel": score.causes_killed_by_kernel,
        "left": score.causes_left,
    }
    return ", ".join(words for words, count in counts.items() if count) or score.faults or "right"


def _good_seconds(score: Score) -> str:
    return f"{score.valkey_good_seconds} of {score.valkey_seconds}"
