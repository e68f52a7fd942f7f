"""What a scenario is given: a node, dice, and the means to say what must come of it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from . import image, saved_node
from .agent import ENFORCE, Agent
from .dice import Dice
from .json_lines import Json
from .machine import Machine
from .node import Node
from .processes import LabError, wait_for
from .proofs import Evidence, Finding, Proof
from .saved_node import Kind
from .verdict import Expected
from .workloads import BYSTANDERS, Pod

# Longer than the kubelet's 10 s between eviction rounds, so that a second victim would show.
QUIET_SECONDS = 15


class Trial(ABC):
    """One run of one scenario. Whatever else it expects, only the pods that it names may go."""

    def __init__(self, logs: Path, dice: Dice, *, with_agent: bool) -> None:
        self.dice = dice
        self.stack = ExitStack()
        self.agent: Agent | None = None
        # When `begin` returned.
        self.began_at = 0.0
        self.expected = Expected()
        self.proofs: list[Proof] = []
        self.wrong: list[str] = []
        self.notes: list[str] = []
        # The RAM that a byte in swap costs.
        self.swap_cost = 0.0
        # The pods that time their own work, and the seconds of the work that a step has timed.
        self.timed_pods: list[str] = []
        self.work_seconds: dict[str, float] = {}
        self._logs, self._with_agent = logs, with_agent
        self._node: Node | None = None
        self._excused: set[str] = set()
        self._is_judged = True
        self._expects_cap = False

    @property
    def node(self) -> Node:
        assert self._node, "begin or boot comes first"
        return self._node

    def begin(self, kind: Kind = Kind.SMALL) -> Node:
        """A calm node of this kind, under whatever guards it in this run."""
        self._guard(kind)
        self.began_at = time.time()
        return self.node

    @abstractmethod
    def _guard(self, kind: Kind) -> None: ...

    def boot(
        self,
        kubelet: Json | None = None,
        bystanders: Sequence[Pod] = BYSTANDERS,
        *,
        kernel: str = image.KERNEL,
        before_kubelet: Callable[[Machine], object] | None = None,
    ) -> Node:
        """In place of `begin`: a fresh node on which the bystanders are starting, with no agent yet."""
        self._node = Node(self.stack, image.build(kernel=kernel), self._logs)
        if before_kubelet:
            before_kubelet(self._node.machine)
        self._node.join(kubelet or {})
        self._node.create(*bystanders)
        return self._node

    def restore(self, kind: Kind) -> Node:
        """In place of `begin`: a saved node with its residents running, and no agent yet."""
        self._node = saved_node.restore(self.stack, saved_node.build(kind), kind, self._logs)
        return self._node

    def start_agent(self, config: Json = ENFORCE) -> Agent:
        agent = Agent(self.node)
        if self._with_agent:
            agent.start(config)
            self.agent = agent
        self.node.wait_until_all_started()
        return agent

    def adopt(self, agent: Agent) -> None:
        """Judges an agent that the scenario has started itself, and stops it at the end."""
        self.agent = agent

    def stop_agent(self) -> None:
        """Ends the agent before the scenario does."""
        if self.agent:
            (self._logs / "metrics.txt").write_text(self.agent.get("/metrics"))
            self.agent.stop()
        self.agent = None

    def must_go(self, *names: str) -> None:
        self.expected.causes += names

    def prove(self, *proofs: Proof) -> None:
        """Unless all of these hold at the end, the scenario did not happen."""
        self.proofs += proofs

    def expect(self, holds: object, otherwise: str) -> None:
        """Marks the outcome wrong unless this holds, and goes on."""
        if not holds:
            self.wrong.append(otherwise)

    def note(self, evidence: str) -> None:
        """Adds a measurement to the table."""
        self.notes.append(evidence)

    def expect_eviction(self, name: str, seconds: float) -> Json:
        """Waits until the agent has evicted this pod and said so, and returns its decision."""
        node, agent = self.node, self.agent
        if name not in self.expected.causes:
            self.must_go(name)
        node.wait_until_gone(name, seconds)
        if not agent or name not in agent.evictions():
            raise LabError(f"{name} went, but the agent did not evict it")
        wait_for(f"an Evicted Event on {name}", lambda: "Evicted" in node.event_reasons(name), 15)
        return agent.evictions()[name]

    def excuse(self, name: str) -> None:
        """The check itself kills this pod's container."""
        self._excused.add(name)

    def expect_cap(self) -> None:
        """The kernel may kill inside a cause that the agent has capped."""
        self._expects_cap = True

    def measure_only(self) -> None:
        """The check overfills a node with no agent, so its losses are listed and not held against it."""
        self._is_judged = False

    def stay_quiet(self, seconds: float = QUIET_SECONDS) -> None:
        """Gives a wrong eviction the time to happen."""
        time.sleep(seconds)

    def _uids(self) -> dict[str, list[str]]:
        return {name: self.node.every_uid(name) for name in self.node.uids}

    def _examine(self, ended_at: float) -> list[Finding]:
        if not self.proofs:
            return []
        samples = [sample for sample in self.node.trace.samples() if sample["time"] <= ended_at]
        evidence = Evidence(self.node.trace, samples, self._uids())
        return [proof.examine(evidence) for proof in self.proofs]


# Its docstring is its help.
Scenario = Callable[[Trial], None]
