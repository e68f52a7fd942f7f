"""One scenario under one mechanism. It only gathers evidence: measures.py does the judging."""

import hashlib
import json
import shutil
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

from harness import removals, saved_node, valkey
from harness.agent import Agent
from harness.json_lines import Json
from harness.node import LEASE_GRACE_SECONDS, Node
from harness.paths import BINARY, REPOSITORY
from harness.processes import LabError

from . import guarded_node, scenarios, work
from .mechanisms import Mechanism
from .steps import AFTERMATH_SECONDS, Step
from .story import Scenario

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
        return scenarios.draw(self.name, self.seed)

    @property
    def folder(self) -> Path:
        return RESULTS / f"{self.name}-{self.mechanism.name}-{self.seed}"

    def saved(self) -> Json | None:
        """What `perform` left, if it was for this scenario, mechanism and binary."""
        path = self.folder / "run.json"
        record: Json = json.loads(path.read_text()) if path.exists() else {}
        return record if record.get("inputs") == self._inputs() else None

    def perform(self) -> None:
        scenario, inputs = self.scenario, self._inputs()
        image = guarded_node.build(scenario.node, self.mechanism)
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        with ExitStack() as stack:
            node = saved_node.restore(stack, image, scenario.node, self.folder)
            node.machine.throttle_swap(scenario.slow_disk)
            agent = Agent(node) if self.mechanism.is_swapwarden else None
            time.sleep(WAKING_SECONDS + valkey.CALM_SECONDS)
            began_at = time.time()
            step_seconds = [_play(step, node, agent) for step in scenario.steps]
            time.sleep(AFTERMATH_SECONDS)
            record = {"inputs": inputs, "began_at": began_at} | _gather(node, agent)
            record["work"] = work.gather(node, scenario.steps, step_seconds)
        (self.folder / "run.json").write_text(json.dumps(record, indent=2))

    def _inputs(self) -> list[str]:
        binary = [hashlib.sha256(BINARY.read_bytes()).hexdigest()] if self.mechanism.is_swapwarden else []
        return [repr(self.scenario), repr(self.mechanism), *binary]


def _play(step: Step, node: Node, agent: Agent | None) -> float:
    """Returns the seconds that it took."""
    began = time.monotonic()
    step.play(node, agent)
    return time.monotonic() - began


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
        "uids": {name: node.every_uid(name) for name in node.uids},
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
