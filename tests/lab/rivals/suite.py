"""The command line: performs the runs that have no valid result, and reports on all of them."""

import argparse

import scenarios
from harness.paths import BINARY
from harness.processes import LabError, say
from harness.suite import prepare

from . import chart, mechanisms, published, report, score
from .measures import measure
from .run import RESULTS, Run


def main() -> int:
    arguments = _parse()
    runs = [
        Run(name, mechanisms.ALL[mechanism], seed)
        for name in arguments.names
        for mechanism in arguments.under
        if mechanism == mechanisms.SWAPWARDEN.name or name not in scenarios.AGENT_ONLY
        for seed in arguments.seeds
    ]
    if arguments.publish and not (arguments.again or arguments.report):
        known = {one.key for one in published.read() if not one.void}
        runs = [run for run in runs if run.key not in known]
    pending = [] if arguments.report else [run for run in runs if arguments.again or _is_open(run)]
    prepare()
    for number, run in enumerate(pending, 1):
        say(f"{number} of {len(pending)}: {run}")
        try:
            run.perform()
            outcome = measure(run)
            say(f"{report.verdict(outcome)}; {'; '.join(outcome.evidence)}")
            if arguments.publish:
                published.add([score.of(outcome)])
        except (LabError, OSError) as error:
            say(f"the run failed: {error}")

    outcomes = [measure(run) for run in runs if run.saved()]
    if arguments.publish:
        published.add(map(score.of, outcomes))
    if outcomes:
        (RESULTS / "results.md").write_text(report.page(outcomes))
        chart.draw(outcomes, RESULTS / "results.svg")
        print(report.summary(outcomes))
        say(f"every run's figures, the chart and the logs are in {RESULTS}")
    wrong = [one.run for one in outcomes if one.run.mechanism.is_swapwarden and one.counts_as_wrong]
    missing = [run for run in runs if not run.saved()] + [one.run for one in outcomes if one.void]
    for run in wrong:
        say(f"WRONG: {run}")
    if missing:
        say(f"{len(missing)} of {len(runs)} runs have no valid result, such as {missing[0]}")
    return 1 if wrong else 2 if missing else 0


def _is_open(run: Run) -> bool:
    """Whether it has no valid result."""
    return not run.saved() or bool(measure(run).void)


def _parse() -> argparse.Namespace:
    listed = scenarios.USUAL | scenarios.AGENT_ONLY | scenarios.CONTROLS
    listing = "\n".join(f"  {name:22}{scenario.__doc__}" for name, scenario in listed.items())
    parser = argparse.ArgumentParser(
        description="Measures swapwarden beside its rivals, on a real node in QEMU. Valid runs are kept.",
        epilog=f"scenarios:\n{listing}\n  {', '.join(scenarios.LADDER)}: the burst at so many MiB/s\n\n"
        "Exit status: 1 if swapwarden is wrong in a run; 2 if a run has no valid result.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help="default: those of the published table")
    parser.add_argument("--under", nargs="+", choices=mechanisms.ALL, help="default: all")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1], help="for every mechanism (default: 1)")
    daily = f"by default only swapwarden, in {', '.join(scenarios.DAILY)}"
    parser.add_argument("--daily", action="store_true", help=daily)
    publish = "put each run into docs/rivals.csv and docs/rivals.md, and skip the valid ones that are there"
    parser.add_argument("--publish", action="store_true", help=publish)
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--again", action="store_true", help="replace saved runs")
    group.add_argument("--report", action="store_true", help="run nothing: report on the saved runs")
    arguments = parser.parse_args()
    arguments.names = arguments.names or list(scenarios.DAILY if arguments.daily else scenarios.USUAL)
    arguments.under = arguments.under or ([mechanisms.SWAPWARDEN.name] if arguments.daily else mechanisms.ALL)
    if unknown := set(arguments.names) - set(scenarios.SEEDED):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    if agent_only := [name for name in arguments.names if name in scenarios.AGENT_ONLY]:
        if arguments.publish:
            parser.error(f"{agent_only[0]} is not in the published table: leave out --publish")
        if mechanisms.SWAPWARDEN.name not in arguments.under:
            parser.error(f"{agent_only[0]} runs only under swapwarden")
    if mechanisms.SWAPWARDEN.name in arguments.under and not BINARY.is_file():
        parser.error(f"{BINARY} is missing: run make build, or set SWAPWARDEN_BINARY")
    return arguments
