"""The tables."""

from collections.abc import Callable, Sequence
from statistics import median

import scenarios
from harness import markdown, witness

from . import mechanisms, score, side_effects
from .measures import Outcome, select

# The scenarios in which one pod's steady growth crosses a threshold.
STEADY_LEAKS = ("B", "C")
THRASHING = "D"
FAULTS_NAMED = 3


def verdict(outcome: Outcome) -> str:
    went = ", ".join(map(str, outcome.removed)) or "nobody went"
    return f"{outcome.void or '; '.join(dict.fromkeys(outcome.faults)) or 'right'} ({went})"


def page(outcomes: Sequence[Outcome]) -> str:
    return f"{summary(outcomes)}\n\n{_every_run(outcomes)}\n"


def summary(outcomes: Sequence[Outcome]) -> str:
    tables = (_totals, _by_scenario, side_effects.service, side_effects.slowdown, _targets)
    return "\n\n".join(table(outcomes) for table in tables)


def _figure(value: float | None, unit: str = "", digits: int = 0) -> str:
    return "-" if value is None else f"{value:.{digits}f}{unit}"


def _percent(share: float | None) -> str:
    return _figure(share and 100 * share, "%")


def _totals(outcomes: Sequence[Outcome]) -> str:
    return score.totals([score.of(one) for one in outcomes])


def _by_scenario(outcomes: Sequence[Outcome]) -> str:
    def cell(runs: list[Outcome]) -> str:
        if void := next((one.void for one in runs if one.void), None):
            return void
        faults = dict.fromkeys(fault for one in runs for fault in one.faults)
        right = f"{sum(not one.faults for one in runs)} of {len(runs)} right" if len(runs) > 1 else "right"
        if faults:
            bold = "" if all(one.is_harmless for one in runs) else "**"
            named = ", ".join(list(faults)[:FAULTS_NAMED])
            more = f" and {len(faults) - FAULTS_NAMED} more" * (len(faults) > FAULTS_NAMED)
            return f"{right}: " * (len(runs) > 1) + f"{bold}{named}{more}{bold}"
        return right if runs else "not run"

    rows = [
        [name, *(cell(select(outcomes, mechanism, name)) for mechanism in mechanisms.ALL)]
        for name in scenarios.SEEDED
        if any(one.run.name == name for one in outcomes)
    ]
    return markdown.table(["Scenario", *mechanisms.ALL], rows)


def _targets(outcomes: Sequence[Outcome]) -> str:
    def spread(runs: list[Outcome], figure: Callable[[Outcome], float | None], digits: int) -> str:
        values = [value for value in map(figure, runs) if value is not None]
        if not values:
            return "-"
        each = ", ".join(f"{value:.{digits}f}" for value in sorted(values))
        return f"{median(values):.{digits}f} s" + f" (median of {each})" * (len(values) > 1)

    ours, default = mechanisms.SWAPWARDEN.name, mechanisms.DEFAULT_KUBELET.name
    kubelets = [
        one for one in outcomes if one.run.mechanism.hand == "kubelet" and one.run.name in STEADY_LEAKS
    ]
    bursts = select(outcomes, ours, "burst", *scenarios.LADDER)
    caught = [one.growth for one in bursts if one.growth and not one.faults]
    lost = [one.growth for one in bursts if one.growth and one.faults]
    rows = [
        [
            "From threshold to decision, in B and C",
            spread(select(outcomes, ours, *STEADY_LEAKS), lambda one: one.latency_seconds, 2),
            spread(kubelets, lambda one: one.latency_seconds, 1),
        ],
        [
            f"Pods' stall in D, over {witness.THRASHING_SPAN} s of thrashing",
            spread(select(outcomes, ours, THRASHING), lambda one: one.thrashing_stall_seconds, 1),
            spread(select(outcomes, default, THRASHING), lambda one: one.thrashing_stall_seconds, 1),
        ],
        ["Fastest burst caught", _figure(max(caught, default=None), " MiB/s"), "-"],
        ["Slowest burst lost", _figure(min(lost, default=None), " MiB/s"), "-"],
    ]
    return markdown.table(["Figure", ours, "kubelet"], rows)


def _every_run(outcomes: Sequence[Outcome]) -> str:
    columns: dict[str, Callable[[Outcome], str]] = {
        "Scenario": lambda one: one.run.name,
        "Mechanism": lambda one: one.run.mechanism.name,
        "Seed": lambda one: str(one.run.seed),
        "Causes removed": lambda one: f"{one.causes_removed} of {len(one.expected.causes)}",
        "By the kernel": lambda one: str(one.causes_killed_by_kernel),
        "Other pods lost": lambda one: str(len(one.harm)),
        "Valkey's worst second": lambda one: _percent(one.valkey_share),
        "Full stall": lambda one: _figure(one.full_stall_seconds, " s", 1),
        "NotReady": lambda one: _figure(one.not_ready_seconds, " s"),
        "Shortage to freed": lambda one: _figure(one.relief_seconds, " s", 1),
        "In use when it acted": lambda one: _percent(one.share_in_use),
        "Agent RSS": lambda one: _figure(one.agent_mib, " MiB"),
        "Took": lambda one: _figure(one.seconds, " s"),
        "Evidence": lambda one: "; ".join(one.evidence),
        "Outcome": verdict,
    }
    return markdown.table(list(columns), [[cell(one) for cell in columns.values()] for one in outcomes])
