"""Runs a scenario as a check: with its usual sizes, under the agent alone, and with no loss forgiven."""

import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from . import removals, verdict
from .agent import TAINT, WATCHING_SECONDS
from .dice import Dice
from .processes import LabError, wait_for
from .saved_node import Kind
from .trial import Scenario, Trial


@dataclass
class Result:
    """Figures are None where the check ended before they could be read."""

    name: str
    wrong: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    removed: list[removals.Removal] | None = None
    oom_kills: int | None = None
    stayed_ready: bool | None = None
    agent_mib: float | None = None
    seconds: float = 0


class Check(Trial):
    def __init__(self, name: str, logs: Path, *, with_agent: bool = True, seed: str | None = None) -> None:
        super().__init__(logs, Dice(seed), with_agent=with_agent)
        self._result = Result(name, self.wrong, self.notes)

    def run(self, scenario: Scenario) -> Result:
        began = time.monotonic()
        with self.stack:
            for step in (partial(scenario, self), self._judge_node, self._judge_agent):
                try:
                    step()
                except (LabError, OSError) as error:
                    self.wrong.append(str(error))
        self._result.seconds = time.monotonic() - began
        return self._result

    def _guard(self, kind: Kind) -> None:
        if kind is Kind.SMALL:
            self.boot()
            self.start_agent()
        else:
            self.restore(kind)
            self.start_agent()
            self.stay_quiet(WATCHING_SECONDS)

    def _judge_node(self) -> None:
        node, result = self._node, self._result
        if not node:
            return
        journal = node.save_journal()
        lost = removals.find(node, self.agent, journal)
        result.removed = [one for one in lost if one.pod not in self._excused or one.by != removals.UNKNOWN]
        result.oom_kills = node.trace.oom_kills()
        result.stayed_ready = node.seconds_not_ready() == 0
        if not self._is_judged:
            return
        self.wrong += verdict.judge(self.expected, result.removed, "agent").faults
        is_confined = self._expects_cap and "global_oom" not in journal
        self.expect(result.oom_kills == 0 or is_confined, "the kernel's OOM killer ran")
        self.expect(result.stayed_ready, "the node did not stay Ready")
        self.expect(node.trace.is_live(), "the sampler stopped")
        for finding in self._examine(time.time()):
            self.expect(finding.holds, f"the scenario did not happen: {finding.text}")

    def _judge_agent(self) -> None:
        node, agent = self._node, self.agent
        if not node or not agent:
            return
        self._result.agent_mib = agent.resident_mib()
        agent.get("/healthz")
        (self._logs / "metrics.txt").write_text(agent.get("/metrics"))
        agent.stop()
        wait_for("a node without the agent's taint", lambda: not node.taint_history(TAINT)[-1], 5)
