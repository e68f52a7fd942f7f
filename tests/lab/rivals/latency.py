"""The time from a mechanism's own threshold to its decision."""

from collections.abc import Sequence

from harness import witness
from harness.json_lines import Json, JsonLines
from harness.trace import MIB

from .run import Run


def measure(run: Run, samples: Sequence[Json], decided_at: float, swap_cost: float) -> float | None:
    if run.mechanism.is_swapwarden:
        return _of_agent(run, samples, decided_at, swap_cost)
    if run.mechanism.hand != "kubelet":
        return None
    threshold = float(run.mechanism.kubelet_threshold.removesuffix("Mi"))
    crossed = witness.first_below_zero(samples, lambda one: witness.kubelet_available(one) - threshold)
    return decided_at - crossed if crossed else None


def _of_agent(run: Run, samples: Sequence[Json], decided_at: float, swap_cost: float) -> float | None:
    """None unless its headroom was below the threshold that it logged: a forecast has no crossing."""
    records = JsonLines(run.folder / "agent.jsonl").read()
    decision = next(record for record in records if record.get("action") == "evict")
    threshold, available = (decision.get(key, 0) / MIB for key in ("threshold_bytes", "available_bytes"))

    def headroom(sample: Json) -> float:
        return witness.headroom(sample, swap_cost)

    before, after = witness.at(samples, decided_at - 2), witness.at(samples, decided_at)
    if available >= threshold or headroom(before) <= headroom(after):
        return None
    fall = (headroom(before) - headroom(after)) / (after["time"] - before["time"])
    crossed = witness.first_below_zero(samples, lambda one: headroom(one) - threshold)
    # The agent's headroom is some MiB off the witness's, so it can decide before the witness sees a
    # crossing. How far its own figure had overshot is a second estimate, and the longer one counts.
    return float(max((threshold - available) / fall, decided_at - crossed if crossed else 0))
