"""Judges a saved run, by the same rules for every mechanism."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness import removals
from harness.json_lines import Json, JsonLines
from harness.removals import KERNEL, Removal
from harness.trace import MIB, Trace

from . import witness
from .run import Run

# Below this share of RAM in headroom, a shortage is real. It is also swapwarden's default threshold.
SHORT = 0.1
# swapwarden's other hard threshold: headroom for this many seconds of growth.
EXHAUSTION_SECONDS = 5


@dataclass(frozen=True)
class Outcome:
    run: Run
    removed: list[Removal]
    causes_removed: int
    bystanders_harmed: int
    kernel_kills: int
    needless_evictions: int
    full_stall_seconds: float
    not_ready_seconds: float
    # From a real shortage until the first cause's memory was free. Negative if it went before one.
    relief_seconds: float | None
    # Of RAM and swap, when the mechanism first acted.
    share_in_use: float | None
    # From the mechanism's own threshold until its first decision.
    latency_seconds: float | None
    # The pods' stall over witness.THRASHING_SPAN, if the node thrashed.
    thrashing_stall_seconds: float | None
    # The fastest growth of the first cause, in MiB/s.
    growth: float | None
    agent_mib: float | None
    faults: list[str]
    # Why the run shows nothing.
    void: str | None

    @property
    def counts_as_wrong(self) -> bool:
        return bool(self.faults) and not self.run.scenario.report_only


def measure(run: Run) -> Outcome:
    record, scenario = run.saved(), run.scenario
    assert record, "only a saved run can be measured"
    trace = Trace(run.folder / "trace.jsonl")
    samples = [sample for sample in trace.samples() if sample["time"] <= record["ended_at"]]
    start, end = samples[0]["time"], samples[-1]["time"]
    removed = [Removal(**fields) for fields in record["removals"]]
    causes = [pod.name for pod in scenario.causes]
    # swapwarden answers for the kubelet that it keeps as a backstop.
    evicted = [removal for removal in removed if removal.by != KERNEL]
    own = [removal for removal in removed if removal.by == run.mechanism.hand]
    journal = (run.folder / "journal.log").read_text()
    kernel_kills = sum(killer == KERNEL for killer, _, _ in removals.kills(journal))

    # Where no pod is the cause, only the kernel can end the shortage.
    answerable = evicted if scenario.has_outside_cause else removed
    faults = [f"{one.by} took {one.pod}" for one in answerable if one.pod not in causes or one not in own]
    faults += [f"{name} was left" for name in causes if not any(one.pod == name for one in removed)]
    if kernel_kills and not faults and not scenario.has_outside_cause:
        faults.append("the kernel killed outside the pods")
    if record["not_ready_seconds"]:
        faults.append("the node was NotReady")

    onset = witness.thrashing_onset(samples) if scenario.thrashes else None
    short_at = witness.first_below_zero(
        samples,
        lambda one: witness.headroom(one, scenario.swap_cost) - SHORT * witness.meminfo(one, "MemTotal"),
    )
    shortage = min(filter(None, [short_at, onset]), default=None)
    freed = min((one.gone_at for one in removed if one.pod in causes and one.gone_at), default=None)
    acted = min((one.decided_at for one in own if one.decided_at), default=None)
    growth = _fastest_growth(trace, record["uids"][causes[0]]) if causes else None
    read_back = witness.rise(samples, witness.read_back, start, end)
    happened = bool(removed) or (
        read_back >= scenario.read_back and (short_at is not None or not scenario.has_outside_cause)
    )
    return Outcome(
        run=run,
        removed=removed,
        causes_removed=sum(one.pod in causes for one in own),
        bystanders_harmed=sum(one.pod not in causes for one in removed),
        kernel_kills=kernel_kills,
        needless_evictions=0 if causes else len(evicted),
        full_stall_seconds=witness.rise(samples, witness.full_stall, start, end),
        not_ready_seconds=record["not_ready_seconds"],
        relief_seconds=freed - shortage if freed and shortage else None,
        share_in_use=witness.share_in_use(witness.at(samples, acted)) if acted else None,
        latency_seconds=_latency(run, samples, acted) if acted and not onset else None,
        thrashing_stall_seconds=onset
        and witness.rise(samples, witness.pods_stall, onset, onset + witness.THRASHING_SPAN),
        growth=growth,
        agent_mib=record["agent_mib"],
        faults=faults,
        void=None if happened else "the scenario did not happen",
    )


def _fastest_growth(trace: Trace, uid: str) -> float | None:
    history = trace.usage(uid)
    spans = zip(history, history[2 * witness.SAMPLES_PER_SECOND :], strict=False)
    return max(
        ((after.total - before.total) / (after.time - before.time) for before, after in spans), default=None
    )


def _latency(run: Run, samples: Sequence[Json], decided_at: float) -> float | None:
    if run.mechanism.hand == "kubelet":
        threshold = float(run.mechanism.kubelet_threshold.removesuffix("Mi"))
        crossed = witness.first_below_zero(samples, lambda one: witness.kubelet_available(one) - threshold)
    elif run.mechanism.is_swapwarden:

        def headroom(sample: Json) -> float:
            return witness.headroom(sample, run.scenario.swap_cost)

        before, after = witness.at(samples, decided_at - 2), witness.at(samples, decided_at)
        fall = (headroom(before) - headroom(after)) / (after["time"] - before["time"])
        threshold = max(SHORT * witness.meminfo(after, "MemTotal"), EXHAUSTION_SECONDS * fall)
        crossed = witness.first_below_zero(samples, lambda one: headroom(one) - threshold)
        # The agent's headroom is some MiB off the witness's, so it can decide before the witness sees a
        # crossing. How far its own figure had overshot is a second estimate, and the longer one counts.
        overshoot = _overshoot(run) / fall if fall > 0 else 0
        return max(overshoot, decided_at - crossed if crossed else 0)
    else:
        return None
    return decided_at - crossed if crossed else None


def _overshoot(run: Run) -> float:
    """MiB by which the agent's headroom was past the bar that fired, at its first eviction."""
    records = JsonLines(run.folder / "agent.jsonl").read()
    decision = next(record for record in records if record.get("action") == "evict")
    growth = re.search(r"take (\d+)Mi/s", decision["reason"])
    # The reason rounds the rate, so this takes the most that it can have been.
    bar = EXHAUSTION_SECONDS * (int(growth[1]) + 0.5) if growth else decision["threshold_bytes"] / MIB
    return float(bar - decision["available_bytes"] / MIB)
