"""One scenario under one mechanism. It only gathers evidence: measures.py does the judging."""

import hashlib
import json
import shutil
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

from harness import removals
from harness.agent import Agent
from harness.json_lines import Json
from harness.node import Node
from harness.paths import BINARY, REPOSITORY
from harness.processes import LabError, wait_for
from harness.trace import RESIDUE_MIB

from . import saved_node, scenarios, witness
from .mechanisms import Mechanism

RESULTS = REPOSITORY / "target/rivals"
# Longer than the kubelet's 10 s between eviction rounds, so that a second victim would show.
AFTERMATH_SECONDS = 12
LONGEST_SECONDS = 240
DAEMON = "leaky-daemon"


@dataclass(frozen=True)
class Run:
    name: str
    mechanism: Mechanism
    seed: int

    def __str__(self) -> str:
        return f"{self.name} under {self.mechanism.name}, seed {self.seed}"

    @property
    def scenario(self) -> scenarios.Scenario:
        return scenarios.draw(self.name, self.seed)

    @property
    def folder(self) -> Path:
        return RESULTS / f"{self.name}-{self.mechanism.name}-{self.seed}"

    def saved(self) -> Json | None:
        """What `perform` left, if it was for this scenario, mechanism and binary."""
        path = self.folder / "run.json"
        record: Json = json.loads(path.read_text()) if path.exists() else {}
        return record if record.get("inputs") == self._inputs() else None

    def perform(self, guest: Path) -> None:
        image = saved_node.build(guest, self.mechanism, self.scenario.swap)
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        with ExitStack() as stack:
            node = Node(stack, image, self.folder)
            node.rejoin()
            agent = Agent(node) if self.mechanism.is_swapwarden else None
            _play(node, self.scenario, agent)
            ended_at = time.time()
            if ended_at - node.trace.samples()[-1]["time"] > 5:
                raise LabError("the sampler stopped")
            record = {
                "inputs": self._inputs(),
                "ended_at": ended_at,
                "uids": node.uids,
                "not_ready_seconds": node.seconds_not_ready(),
                "removals": [asdict(removal) for removal in removals.find(node, agent)],
                "agent_mib": agent and agent.resident_mib(),
            }
        (self.folder / "run.json").write_text(json.dumps(record, indent=2))

    def _inputs(self) -> list[str]:
        binary = [hashlib.sha256(BINARY.read_bytes()).hexdigest()] if self.mechanism.is_swapwarden else []
        return [repr(self.scenario), repr(self.mechanism), *binary]


def _play(node: Node, scenario: scenarios.Scenario, agent: Agent | None) -> None:
    node.create(*scenario.innocents)
    for pod in scenario.innocents:
        node.wait_until_holds(pod.name, RESIDUE_MIB, 90)
        if agent:
            # An agent that had lost its watch would spare the pod for the wrong reason.
            _wait_until_known(agent, pod.name)
        _wait_until_grown_or_gone(node, pod.name, scenario.grown)
    if scenario.causes:
        node.create(*scenario.causes)
        _wait_for_outcome(node, scenario)
    elif scenario.daemon:
        _leak_in_daemon(node, *scenario.daemon)
    elif scenario.balloon:
        _inflate(node, *scenario.balloon)
    else:
        deadline = time.time() + scenario.linger
        last = scenario.innocents[-1].name
        wait_for("its end", lambda: _is_gone(node, last) or time.time() > deadline, LONGEST_SECONDS)
        if not _is_gone(node, last):
            return
    time.sleep(AFTERMATH_SECONDS)


def _is_gone(node: Node, name: str) -> bool:
    return node.trace.gone_at(node.uids[name]) is not None


def _wait_until_known(agent: Agent, name: str) -> None:
    wait_for(f"the agent to know {name}", lambda: f'pod="{name}"' in agent.get("/metrics"), 60, pause=2)


def _wait_until_grown_or_gone(node: Node, name: str, mib: int) -> None:
    wait_for(
        f"{name} to grow", lambda: node.usage(name)[-1].total >= mib or _is_gone(node, name), LONGEST_SECONDS
    )


def _wait_for_outcome(node: Node, scenario: scenarios.Scenario) -> None:
    """Until the causes have gone. Thrashing is watched for its whole span, and no longer."""

    def is_over() -> bool:
        if scenario.thrashes and (onset := witness.thrashing_onset(node.trace.samples())):
            return time.time() + AFTERMATH_SECONDS > onset + witness.THRASHING_SPAN + 1
        return all(_is_gone(node, pod.name) for pod in scenario.causes)

    wait_for("the causes to go or to thrash", is_over, LONGEST_SECONDS, pause=1)


def _leak_in_daemon(node: Node, arguments: str, swap_mib: int) -> None:
    """Until the daemon has been killed. Its watcher reports over SSH, which needs little memory."""
    unit = f"systemd-run --unit {DAEMON} --property MemorySwapMax={swap_mib}M --wait"
    node.machine.run(f"{unit} hog {arguments} name={DAEMON} || true", timeout=LONGEST_SECONDS)


def _inflate(node: Node, rate: int, left: int) -> None:
    # What the balloon takes first is free memory, which tests nothing.
    for size in [*range(1500, left, -rate), left]:
        node.machine.monitor(f"balloon {size}")
        time.sleep(1)
    time.sleep(AFTERMATH_SECONDS)
