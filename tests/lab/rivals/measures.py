"""Judges a saved run, by the same rules for every mechanism."""

from collections.abc import Sequence
from dataclasses import dataclass

import scenarios
from harness import removals, valkey, witness
from harness.json_lines import Json
from harness.proofs import SHORT, Evidence, Finding
from harness.removals import KERNEL, UNKNOWN, Removal
from harness.steps import DAEMON
from harness.trace import Trace
from harness.verdict import Expected, judge

from . import latency
from .run import Run

HUNG = "the node hung"


@dataclass(frozen=True)
class Outcome:
    run: Run
    expected: Expected
    removed: list[Removal]
    # What became of the causes. A kernel kill of exactly the cause is no success, and no harm either.
    causes_removed: int
    causes_killed_by_kernel: int
    causes_left: int
    # Every other loss of a pod, by any hand.
    harm: list[Removal]
    # Each of Valkey's seconds, as a share of its calm rate. Only the crowded node has them.
    valkey_shares: list[float]
    failed_probes: int
    # Summed over the pods that are no cause, for the whole scenario.
    others_stall_seconds: float
    # The part of that from the onset of thrashing.
    others_thrashing_stall_seconds: float | None
    # As work.gather returns them.
    work_seconds: dict[str, float]
    not_ready_seconds: float
    full_stall_seconds: float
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
    seconds: float
    faults: list[str]
    # What the sampler saw of the scenario.
    evidence: list[str]
    # Why the run shows nothing.
    void: str | None

    @property
    def valkey_share(self) -> float | None:
        return min(self.valkey_shares, default=None)

    @property
    def is_right(self) -> bool:
        return not self.faults and not self.void

    @property
    def is_harmless(self) -> bool:
        """Right, or wrong only in that the kernel had to kill the cause."""
        return not self.void and len(self.faults) == self.causes_killed_by_kernel

    @property
    def counts_as_wrong(self) -> bool:
        return bool(self.faults) and not self.void and not self.expected.report_only


def select(outcomes: Sequence[Outcome], mechanism: str, *names: str) -> list[Outcome]:
    return [one for one in outcomes if one.run.mechanism.name == mechanism and one.run.name in names]


def measure(run: Run) -> Outcome:
    record = run.saved()
    assert record, "only a saved run can be measured"
    trace = Trace(run.folder / "trace.jsonl")
    start, end = record["began_at"], record["ended_at"]
    samples = [sample for sample in trace.samples() if sample["time"] <= end]
    evidence = Evidence(trace, samples, record["uids"])
    removed = [Removal(**fields) for fields in record["removals"]]
    expected, swap_cost = Expected(**record["expected"]), record["swap_cost"]
    verdict = judge(expected, removed, run.mechanism.hand)
    of_causes, harm = verdict.of_causes, verdict.harm
    culprit_uids = {uid for name in expected.culprits for uid in record["uids"].get(name, [])}
    findings = [Finding(*fields) for fields in record["findings"]]
    unproven = "; ".join(finding.text for finding in findings if not finding.holds)
    # Harm can cut a scenario short, and must not make its run void.
    is_cut_short = any(one.by != UNKNOWN for one in harm)

    onset = witness.thrashing_onset(samples) if record["thrashes"] else None
    shortage = min(filter(None, [witness.first_short(samples, SHORT, swap_cost), onset]), default=None)
    freed = min((one.gone_at for one in of_causes if one.gone_at), default=None)
    acted = _first_decision(removed, run.mechanism.hand)
    # A replacement that goes in the aftermath is neither asked for nor harm.
    asked_for = of_causes[: len(expected.causes)]
    return Outcome(
        run=run,
        expected=expected,
        removed=removed,
        causes_removed=sum(one.by == run.mechanism.hand for one in asked_for),
        causes_killed_by_kernel=sum(one.by == KERNEL for one in of_causes),
        causes_left=verdict.causes_left,
        harm=harm,
        valkey_shares=valkey.shares(run.folder, start, end) if run.name in scenarios.ON_CROWDED_NODE else [],
        failed_probes=valkey.failed_probes(run.folder),
        others_stall_seconds=witness.others_stall(samples, start, culprit_uids),
        others_thrashing_stall_seconds=onset and witness.others_stall(samples, onset, culprit_uids),
        work_seconds=record.get("work", {}),
        not_ready_seconds=record["not_ready_seconds"],
        full_stall_seconds=witness.rise(samples, witness.full_stall, start, end),
        relief_seconds=freed - shortage if freed and shortage else None,
        share_in_use=witness.share_in_use(witness.at(samples, acted)) if acted else None,
        latency_seconds=latency.measure(run, samples, acted, swap_cost) if acted and not onset else None,
        thrashing_stall_seconds=onset
        and witness.rise(samples, witness.pods_stall, onset, onset + witness.THRASHING_SPAN),
        growth=evidence.fastest_growth(expected.causes[0]) if expected.causes else None,
        agent_mib=record["agent_mib"],
        seconds=end - start,
        faults=verdict.faults + record["wrong"] + _node_faults(run, record),
        evidence=[finding.text for finding in findings] + record["notes"],
        void=f"void: {unproven}" if unproven and not is_cut_short else None,
    )


def _first_decision(removed: Sequence[Removal], hand: str) -> float | None:
    return min((one.decided_at for one in removed if one.by == hand and one.decided_at), default=None)


def _node_faults(run: Run, record: Json) -> list[str]:
    if record.get("hung"):
        return [HUNG]
    kills = removals.kills((run.folder / "journal.log").read_text())
    services = {
        kill.victim.rpartition("/")[2]
        for kill in kills
        if kill.at <= record["ended_at"] and kill.victim.endswith(".service") and DAEMON not in kill.victim
    }
    faults = [f"{service} was killed" for service in sorted(services)]
    if record["not_ready_seconds"]:
        faults.append("the node was NotReady")
    if run.mechanism.is_swapwarden and record["agent_mib"] is None:
        faults.append("the agent died")
    return faults
