"""One scenario under one mechanism. It only gathers evidence: measures.py does the judging."""

import hashlib
import inspect
import json
import shutil
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import scenarios
from harness import proofs, removals, saved_node, steps, valkey
from harness.agent import WATCHING_SECONDS, Agent
from harness.dice import Dice
from harness.json_lines import Json
from harness.node import LEASE_GRACE_SECONDS, Node
from harness.paths import BINARY, REPOSITORY
from harness.processes import LabError
from harness.saved_node import Kind
from harness.trial import Scenario, Trial

from . import guarded_node, work
from .mechanisms import Mechanism

RESULTS = REPOSITORY / "target/rivals"
# Beyond the calm seconds, for the node to wake.
WAKING_SECONDS = 2


@dataclass(frozen=True)
class Run:
    name: str
    mechanism: Mechanism
    seed: int

    def __str__(self) -> str:
        return f"{self.name} under {self.mechanism.name}, seed {self.seed}"

    @property
    def key(self) -> tuple[str, str, int]:
        return self.name, self.mechanism.name, self.seed

    @property
    def scenario(self) -> Scenario:
        return scenarios.SEEDED[self.name]

    @property
    def folder(self) -> Path:
        return RESULTS / f"{self.name}-{self.mechanism.name}-{self.seed}"

    def saved(self) -> Json | None:
        """What `perform` left, if it was for this scenario, mechanism and binary."""
        path = self.folder / "run.json"
        record: Json = json.loads(path.read_text()) if path.exists() else {}
        return record if record.get("inputs") == self._inputs() else None

    def perform(self) -> None:
        inputs = self._inputs()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        record = {"inputs": inputs} | _Contest(self).run(self.scenario)
        (self.folder / "run.json").write_text(json.dumps(record, indent=2))

    def _inputs(self) -> list[str]:
        files = [Path(inspect.getfile(self.scenario)), Path(steps.__file__), Path(proofs.__file__)]
        files += [BINARY] if self.mechanism.is_swapwarden else []
        return [repr(self.mechanism), *(hashlib.sha256(file.read_bytes()).hexdigest() for file in files)]


class _Contest(Trial):
    """Its sizes come from the seed, and its node is guarded by the run's mechanism."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.folder, Dice(f"{run.name} {run.seed}"), with_agent=run.mechanism.is_swapwarden)
        self._mechanism = run.mechanism

    def run(self, scenario: Scenario) -> Json:
        with self.stack:
            scenario(self)
            time.sleep(steps.AFTERMATH_SECONDS)
            record = _gather(self.node, self.agent)
            return record | {
                "began_at": self.began_at,
                "uids": self._uids(),
                "expected": asdict(self.expected),
                "findings": self._examine(record["ended_at"]),
                "wrong": self.wrong,
                "notes": self.notes,
                "swap_cost": self.swap_cost,
                "thrashes": any(isinstance(proof, proofs.Thrashed) for proof in self.proofs),
                "work": work.gather(self),
            }

    def _guard(self, kind: Kind) -> None:
        self._node = saved_node.restore(
            self.stack, guarded_node.build(kind, self._mechanism), kind, self._logs
        )
        calm_seconds = WAKING_SECONDS + valkey.CALM_SECONDS
        if self._with_agent:
            self.agent = Agent(self._node)
            self.agent.start_afresh()
            calm_seconds = max(calm_seconds, WATCHING_SECONDS)
        time.sleep(calm_seconds)


def _gather(node: Node, agent: Agent | None) -> Json:
    ended_at = time.time()
    if not node.trace.is_live():
        raise LabError("the sampler stopped")
    not_ready_seconds = node.seconds_not_ready()
    # A node that still thrashes would be too slow to hand over its journal.
    node.machine.throttle_swap(False)
    journal = _journal(node)
    found = removals.find(node, agent, journal or "")
    lost = [one for one in found if (one.decided_at or one.gone_at or 0) <= ended_at]
    record = {
        "ended_at": ended_at,
        "not_ready_seconds": not_ready_seconds,
        "hung": journal is None,
        "removals": [asdict(removal) for removal in lost],
        "agent_mib": None,
    }
    if agent and journal is not None and agent.is_running():
        record["agent_mib"] = agent.resident_mib()
        agent.save_recording()
    return record


def _journal(node: Node) -> str | None:
    """None if the node hangs. That is the mechanism's result, and no fault of the lab's."""
    try:
        return node.save_journal()
    except LabError:
        # It counts only if the kubelet is silent too, and the guest's kernel has not crashed.
        time.sleep(LEASE_GRACE_SECONDS)
        if node.seconds_not_ready() and node.trace.is_live():
            return None
        raise
