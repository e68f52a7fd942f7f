"""Valkey's throughput, as guest/valkey-load.c saw it."""

from pathlib import Path
from statistics import median

from .json_lines import JsonLines
from .processes import LabError

# How long a node rests before anything happens to it.
CALM_SECONDS = 8


def shares(logs: Path, began: float, ended: float) -> list[float]:
    """Each second between these times, as a share of its usual second before them."""
    served = {line["second"]: line["commands"] for line in JsonLines(logs / "valkey.jsonl").read()}
    calm = median(served.get(second, 0) for second in range(int(began) - CALM_SECONDS, int(began)))
    if not calm:
        raise LabError("Valkey did not answer while the node was calm")
    # A second is reported once the next one has had an answer.
    return [served.get(second, 0) / calm for second in range(int(began), int(ended) - 1)]


def worst_share(logs: Path, began: float, ended: float) -> float:
    return min(shares(logs, began, ended))


def failed_probes(logs: Path) -> int:
    events = (change["object"] for change in JsonLines(logs / "events.jsonl").read())
    failures = (one for one in events if one.get("reason") == "Unhealthy")
    return sum(one["involvedObject"]["name"].startswith("valkey") for one in failures)
