"""How many idle sandboxes fit on one node, and what offloading frees on the crowded one. Sizes are MiB."""

import json
import random
import time
from itertools import pairwise
from statistics import mean, median

from harness import crowd, valkey
from harness.agent import ENFORCE, FULL_TAINT, Agent
from harness.json_lines import Json
from harness.node import PODS, Node
from harness.paths import BINARY
from harness.processes import run
from harness.saved_node import Kind
from harness.trace import MIB
from harness.trial import Trial
from harness.workloads import Program

SANDBOX_MIB, REQUEST_MIB, SWAP_GIB = 150, 32, 6
# LimitedSwap gives swap in proportion to the request. With this one, the scheduler stops before RAM runs out.
TUNED_REQUEST_MIB = 44
SWAP = f"swapoff --all && mkswap /dev/vdc {SWAP_GIB << 20} && swapon /dev/vdc"
FIRST_PORT = 20_000
# One more sandbox is asked for this often, and one of those that run is queried.
ARRIVAL_SECONDS = 10
# The scheduler would place 60 by their requests.
MOST_SANDBOXES = 56
# The node counts as full once this many are Pending.
SURPLUS = 6
# A third of what the node is expected to hold.
PLANNED_FROM = 12
# For this long no more arrive, so that offloading can find their hot memory.
MEASURING_SECONDS = 150
OFFLOAD_SECONDS = 600


def _offloading(each_mib: int) -> Json:
    pods = "metadata.namespace=default"
    return ENFORCE | {
        "offload": {"pods": [pods]},
        "settings": {"swap-for": {pods: f"{each_mib}Mi"}},
        "swap": {"grants": [{"pods": pods, "podCap": f"{each_mib}Mi"}], "nodeTotal": "16Gi"},
    }


class Sandboxes:
    def __init__(self, trial: Trial, swap_command: str, behavior: str, request: int = REQUEST_MIB) -> None:
        kubelet = {"memorySwap": {"swapBehavior": behavior}}
        self.node = trial.boot(kubelet, (), before_kubelet=lambda machine: machine.run(swap_command))
        self.node.machine.throttle_swap(True)
        crowd.start_controllers(self.node)
        self.wake_seconds: list[float] = []
        self.unanswered = 0
        self._dice, self._request = random.Random(1), request

    def add(self) -> None:
        """Asks the scheduler for one more, and lets the time until the next pass."""
        number = len(self.node.uids)
        command = f"python3 {crowd.LIB}/sandbox.py {SANDBOX_MIB} {FIRST_PORT + number}"
        manifest = Program(f"sandbox-{number}", command, self._request, labels={"app": "sandbox"}).manifest()
        del manifest["spec"]["nodeName"]
        self.node.uids[f"sandbox-{number}"] = self.node.api.create(PODS, manifest)["metadata"]["uid"]
        self.wake_one()

    def wake_one(self) -> None:
        began = time.monotonic()
        if loaded := self.loaded():
            answer = self.query([self._dice.choice(loaded)])
            self.wake_seconds += answer
            self.unanswered += not answer
        time.sleep(max(0, began + ARRIVAL_SECONDS - time.monotonic()))

    def loaded(self) -> list[int]:
        usages = (self.node.usage(name) for name in self.node.uids)
        return [number for number, usage in enumerate(usages) if usage and usage[-1].total >= SANDBOX_MIB]

    def query(self, numbers: list[int]) -> list[float]:
        """The seconds of each good answer."""
        ports = " ".join(str(FIRST_PORT + number) for number in numbers)
        answers = self.node.machine.run(f"python3 {crowd.LIB}/query.py {ports}", 600)
        return [float(line.split()[1]) for line in answers.splitlines()]

    def pending(self) -> list[Json]:
        return [pod for pod in self.node.api.get(PODS)["items"] if "nodeName" not in pod["spec"]]

    def are_wanted(self) -> bool:
        return len(self.pending()) < SURPLUS and len(self.node.uids) < MOST_SANDBOXES

    def lost(self) -> int:
        """Those that ended, or never started."""
        failed = (pod for pod in self.node.api.get(PODS)["items"] if pod["status"]["phase"] == "Failed")
        return len({*self.ended(), *(pod["metadata"]["name"] for pod in failed)})

    def ended(self) -> list[str]:
        return [name for name in self.node.uids if any(life.ended for life in self.node.lives(name))]

    def waking(self) -> str:
        return f"{_spread(self.wake_seconds)}, and {self.unanswered} got no answer"


def _spread(seconds: list[float]) -> str:
    if not seconds:
        return "no query was answered"
    return f"a query took {median(seconds):.2f} s (median), at most {max(seconds):.2f} s"


def without_swap(trial: Trial) -> None:
    """Sandboxes arrive on a node with no swap and no agent, until one is lost."""
    sandboxes, most = Sandboxes(trial, "swapoff --all", "NoSwap"), 0
    trial.measure_only()
    # Nothing stops the arrivals, so the count is the most that had loaded at once: its best moment.
    while not sandboxes.ended() and sandboxes.are_wanted():
        most = max(most, len(sandboxes.loaded()))
        sandboxes.add()
    trial.expect(most > 0, "no sandbox loaded")
    trial.note(f"{most} sandboxes before the first loss; {sandboxes.waking()}")


def with_limited_swap(trial: Trial) -> None:
    """The kubelet alone, on 6 GiB of swap with tuned requests: none is lost, the surplus stays Pending."""
    sandboxes = Sandboxes(trial, SWAP, "LimitedSwap", TUNED_REQUEST_MIB)
    while sandboxes.are_wanted():
        sandboxes.add()
    _judge_full_node(trial, sandboxes)


def _judge_full_node(trial: Trial, sandboxes: Sandboxes) -> None:
    """With the agent or without, a sandbox counts only if it answers at the end."""
    trial.stay_quiet(60)
    placed = len(sandboxes.node.uids) - len(sandboxes.pending())
    answers = sandboxes.query(list(range(placed)))
    trial.stay_quiet(30)
    pending, lost = sandboxes.pending(), sandboxes.lost()
    trial.expect(len(answers) == placed, f"{len(answers)} of {placed} sandboxes answered")
    trial.expect(not lost, f"{lost} sandboxes were lost")
    trial.expect(pending, "no sandbox stayed Pending")
    trial.note(f"{len(answers)} of {placed} sandboxes answered, {lost} lost, {len(pending)} Pending")
    if pending:
        conditions = pending[0]["status"].get("conditions", [])
        trial.note("the scheduler said: " + " ".join(one.get("message", "") for one in conditions))
    trial.note(sandboxes.waking())
    trial.note(f"queried one after another, {_spread(answers)}")


def with_offloading(trial: Trial) -> None:
    """The same swap with offloading: none is lost, the surplus stays Pending, and plan predicts the count."""
    sandboxes, predicted = Sandboxes(trial, SWAP, "LimitedSwap"), ""
    node, agent = sandboxes.node, trial.start_agent(_offloading(200))
    while sandboxes.are_wanted():
        sandboxes.add()
        if len(node.uids) == PLANNED_FROM:
            for _ in range(MEASURING_SECONDS // ARRIVAL_SECONDS):
                sandboxes.wake_one()
            predicted = _predict(node, agent)
    _judge_full_node(trial, sandboxes)
    history = node.taint_history(FULL_TAINT)
    tainted = sum(after and not before for before, after in pairwise(history))
    trial.expect(tainted == 1, f"the taint was set {tainted} times")
    trial.note(f"at {PLANNED_FROM} sandboxes, plan predicted {predicted}")
    agent.save_recording()


def _predict(node: Node, agent: Agent) -> str:
    capture = node.logs / "capture.json"
    capture.write_bytes(agent.sample())
    pool = json.loads(run(BINARY, "plan", capture, "--output", "json"))["pools"][0]
    return " to ".join(str(pool["pods"] + pool["options"][0]["morePods"][end]) for end in ("least", "most"))


def offload_crowded(trial: Trial) -> None:
    """Offloading frees 30% of the crowded node's pods' RAM in 10 minutes, and costs Valkey at most 5%."""
    node = trial.restore(Kind.CROWDED)
    agent = trial.start_agent()
    trial.stay_quiet(valkey.CALM_SECONDS + 2)

    def pods_ram() -> float:
        pods = node.trace.samples()[-1]["kubepods"]
        return float(pods["anon"] + pods["shmem"]) / MIB

    began, before, reached = time.time(), pods_ram(), None
    agent.configure(_offloading(512))
    while time.time() < began + OFFLOAD_SECONDS:
        time.sleep(2)
        reached = reached or (time.time() - began if pods_ram() <= 0.7 * before else None)
    served = mean(valkey.shares(node.logs, began, time.time()))
    trial.expect(pods_ram() <= 0.7 * before, "less than 30% was freed")
    trial.expect(served >= 0.95, "Valkey lost more than 5%")
    trial.expect(not agent.records("decision", signal="thrashing"), "offloading looked like thrashing")
    trial.note(
        f"the pods' RAM fell from {before:.0f} to {pods_ram():.0f} MiB, by 30% after {reached or 0:.0f} s"
    )
    trial.note(f"Valkey served {served:.1%} of its calm rate")
    (node.logs / "capture.json").write_bytes(agent.sample())
