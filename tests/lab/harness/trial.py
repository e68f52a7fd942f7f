"""One run of one check: what a check is given, and the rules that hold for every check."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from . import image, removals, saved_node
from .agent import ENFORCE, TAINT, Agent
from .json_lines import Json
from .machine import Machine
from .node import Node
from .processes import LabError, wait_for
from .workloads import BYSTANDERS, Pod

# Longer than the kubelet's 10 s between eviction rounds, so that a second victim would show.
QUIET_SECONDS = 15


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


class Trial:
    """Whatever else a check expects, only the pods that it names may go, and only by the agent's hand."""

    def __init__(self, name: str, logs: Path, *, with_agent: bool = True) -> None:
        self.result = Result(name)
        self.stack = ExitStack()
        self._logs, self._with_agent = logs, with_agent
        self._node: Node | None = None
        self._agent: Agent | None = None
        self._victims: set[str] = set()
        self._excused: set[str] = set()
        self._is_judged = True

    def boot(
        self,
        kubelet: Json | None = None,
        bystanders: Sequence[Pod] = BYSTANDERS,
        *,
        kernel: str = image.KERNEL,
        before_kubelet: Callable[[Machine], object] | None = None,
    ) -> Node:
        """A fresh node on which the bystanders are starting. The agent can start meanwhile."""
        self._node = Node(self.stack, image.build(kernel=kernel), self._logs)
        if before_kubelet:
            before_kubelet(self._node.machine)
        self._node.join(kubelet or {})
        self._node.create(*bystanders)
        return self._node

    def boot_crowded(self) -> Node:
        """The crowded node, with its residents running."""
        kind = saved_node.Kind.CROWDED
        self._node = saved_node.restore(self.stack, saved_node.build(kind), kind, self._logs)
        return self._node

    def start_agent(self, config: Json = ENFORCE) -> Agent:
        assert self._node, "boot comes first"
        agent = Agent(self._node)
        if self._with_agent:
            agent.start(config)
            self._agent = agent
        self._node.wait_until_all_started()
        return agent

    def adopt(self, agent: Agent) -> None:
        """Judges an agent that the check has started itself, and stops it at the end."""
        self._agent = agent

    def expect(self, holds: object, otherwise: str) -> None:
        """Marks the outcome wrong unless this holds, and goes on."""
        if not holds:
            self.result.wrong.append(otherwise)

    def note(self, evidence: str) -> None:
        """Adds a measurement to the table."""
        self.result.notes.append(evidence)

    def expect_eviction(self, name: str, seconds: float) -> Json:
        """Waits until the agent has evicted this pod and said so, and returns its decision."""
        node, agent = self._node, self._agent
        assert node, "boot comes first"
        self._victims.add(name)
        node.wait_until_gone(name, seconds)
        if not agent or name not in agent.evictions():
            raise LabError(f"{name} went, but the agent did not evict it")
        wait_for(f"an Evicted Event on {name}", lambda: "Evicted" in node.event_reasons(name), 15)
        return agent.evictions()[name]

    def excuse(self, name: str) -> None:
        """The check itself kills this pod's container."""
        self._excused.add(name)

    def measure_only(self) -> None:
        """The check overfills a node with no agent, so its losses are listed and not held against it."""
        self._is_judged = False

    def stay_quiet(self, seconds: float = QUIET_SECONDS) -> None:
        """Gives a wrong eviction the time to happen."""
        time.sleep(seconds)

    def run(self, check: Callable[["Trial"], None]) -> Result:
        began = time.monotonic()
        with self.stack:
            for step in (check, Trial._judge_node, Trial._judge_agent):
                try:
                    step(self)
                except (LabError, OSError) as error:
                    self.result.wrong.append(str(error))
        self.result.seconds = time.monotonic() - began
        return self.result

    def _judge_node(self) -> None:
        node, result = self._node, self.result
        if not node:
            return
        lost = removals.find(node, self._agent, node.save_journal())
        result.removed = [one for one in lost if one.pod not in self._excused or one.by != removals.UNKNOWN]
        result.oom_kills = node.trace.oom_kills()
        result.stayed_ready = node.seconds_not_ready() == 0
        if not self._is_judged:
            return
        for removal in result.removed:
            self.expect(removal.by == "agent" and removal.pod in self._victims, f"removed: {removal}")
        self.expect(result.oom_kills == 0, "the kernel's OOM killer ran")
        self.expect(result.stayed_ready, "the node did not stay Ready")
        self.expect(node.trace.is_live(), "the sampler stopped")

    def _judge_agent(self) -> None:
        node, agent = self._node, self._agent
        if not node or not agent:
            return
        self.result.agent_mib = agent.resident_mib()
        agent.get("/healthz")
        (self._logs / "metrics.txt").write_text(agent.get("/metrics"))
        agent.stop()
        wait_for("a node without the agent's taint", lambda: not node.taint_history(TAINT)[-1], 5)


Check = Callable[[Trial], None]
