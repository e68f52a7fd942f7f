"""The command line: runs checks one after another, and prints the table."""

import argparse
import shutil
import signal
import sys
import time
from collections.abc import Mapping, Sequence

from . import host, image, markdown
from .check import Check, Result
from .paths import BINARY, LOGS
from .processes import LabError, say
from .trial import Scenario


def main(checks: Mapping[str, Scenario]) -> int:
    parser = argparse.ArgumentParser(
        description="Runs the end-to-end checks on a real Kubernetes node in QEMU.",
        epilog="checks:\n" + "\n".join(f"  {name:18}{check.__doc__}" for name, check in checks.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="the checks to run (default: all)")
    parser.add_argument("--no-agent", action="store_true", help="a control run: shows that a check can fail")
    parser.add_argument("--seed", help="draws sizes from this seed, in place of the usual ones")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in checks]:
        parser.error(f"no such check: {', '.join(unknown)}; choose from {', '.join(checks)}")
    if not arguments.no_agent and not BINARY.is_file():
        parser.error(f"{BINARY} is missing: run make build, or set SWAPWARDEN_BINARY")
    prepare()
    began, results = time.monotonic(), []
    for name in arguments.names or checks:
        logs = LOGS / name
        shutil.rmtree(logs, ignore_errors=True)
        logs.mkdir(parents=True)
        say(f"{name}: {checks[name].__doc__}")
        check = Check(name, logs, with_agent=not arguments.no_agent, seed=arguments.seed)
        results.append(check.run(checks[name]))
        say(f"{name}: {'; '.join(results[-1].wrong) or 'ok'}")

    report = table(results)
    (LOGS / "results.md").write_text(report + "\n")
    print(report)
    wrong = [result.name for result in results if result.wrong]
    minutes = (time.monotonic() - began) / 60
    say(f"wrong: {', '.join(wrong) or 'none'}; {minutes:.1f} minutes; the logs are in {LOGS}")
    return 1 if wrong else 0


def prepare() -> None:
    """Builds the guest's disk. From here on, a signal ends what the lab has started."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        host.prepare()
        image.disk()
    except LabError as error:
        say(f"the lab cannot be built: {error}")
        sys.exit(2)


def table(results: Sequence[Result]) -> str:
    head = ["Check", "Outcome", "Who went", "oom_kill", "Ready", "Agent RSS", "Took", "Evidence"]
    return markdown.table(head, [_row(result) for result in results])


def _row(result: Result) -> list[str]:
    return [
        result.name,
        "WRONG" if result.wrong else "ok",
        "?" if result.removed is None else ", ".join(map(str, result.removed)) or "nobody",
        "?" if result.oom_kills is None else str(result.oom_kills),
        {None: "?", True: "yes", False: "no"}[result.stayed_ready],
        "-" if result.agent_mib is None else f"{result.agent_mib:.0f} MiB",
        f"{result.seconds:.0f} s",
        " ".join("; ".join(result.wrong + result.notes).split()),
    ]
