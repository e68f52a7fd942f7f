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
from harness.trace import MIB
from harness.trial import Trial
from harness.workloads import Program

SANDBOX_MIB, REQUEST_MIB, SWAP_GIB = 150, 32, 6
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
    def __init__(self, trial: Trial, swap_command: str, behavior: str) -> None:
        kubelet = {"memorySwap": {"swapBehavior": behavior}}
        self.node = trial.boot(kubelet, (), before_kubelet=lambda machine: machine.run(swap_command))
        self.node.machine.throttle_swap(True)
        crowd.start_controllers(self.node)
        self.wake_seconds: list[float] = []
        self._dice = random.Random(1)

    def add(self) -> None:
        """Asks the scheduler for one more, and lets the time until the next pass."""
        number = len(self.node.uids)
        command = f"python3 {crowd.LIB}/sandbox.py {SANDBOX_MIB} {FIRST_PORT + number}"
        manifest = Program(f"sandbox-{number}", command, REQUEST_MIB, labels={"app": "sandbox"}).manifest()
        del manifest["spec"]["nodeName"]
        self.node.uids[f"sandbox-{number}"] = self.node.api.create(PODS, manifest)["metadata"]["uid"]
        self.wake_one()

    def wake_one(self) -> None:
        began = time.monotonic()
        if loaded := self.loaded():
            self.wake_seconds += self.query([self._dice.choice(loaded)])
        time.sleep(max(0, began + ARRIVAL_SECONDS - time.monotonic()))

    def loaded(self) -> list[int]:
        usages = (self.node.usage(name) for name in self.node.uids)
        return [number for number, usage in enumerate(usages) if usage and usage[-1].total >= SANDBOX_MIB]

    def query(self, numbers: list[int]) -> list[float]:
        """The seconds of each good answer."""
        ports = " ".join(str(FIRST_PORT + number) for number in numbers)
        answers = self.node.machine.run(f"python3 {crowd.LIB}/query.py {ports}", 600)
        return [float(line.split()[1]) for line in answers.splitlines()]

    def pending(self) -> int:
        return sum("nodeName" not in pod["spec"] for pod in self.node.api.get(PODS)["items"])

    def is_one_lost(self) -> bool:
        return any(life.ended for name in self.node.uids for life in self.node.lives(name))

    def waking(self) -> str:
        return (
            f"a query took {median(self.wake_seconds):.2f} s (median), at most {max(self.wake_seconds):.2f} s"
        )


def _until_one_is_lost(trial: Trial, swap_command: str, behavior: str) -> None:
    """Nothing stops the arrivals, so the count is the most that had loaded at once: its best moment."""
    sandboxes, most = Sandboxes(trial, swap_command, behavior), 0
    trial.measure_only()
    while (
        not sandboxes.is_one_lost()
        and sandboxes.pending() < SURPLUS
        and len(sandboxes.node.uids) < MOST_SANDBOXES
    ):
        most = max(most, len(sandboxes.loaded()))
        sandboxes.add()
    trial.expect(most > 0, "no sandbox loaded")
    trial.note(f"{most} sandboxes before the first loss; {sandboxes.waking()}")


def without_swap(trial: Trial) -> None:
    """Sandboxes arrive on a node with no swap and no agent, until one is lost."""
    _until_one_is_lost(trial, "swapoff --all", "NoSwap")


def with_limited_swap(trial: Trial) -> None:
    """Likewise, with the kubelet's LimitedSwap on 6 GiB of swap."""
    _until_one_is_lost(trial, SWAP, "LimitedSwap")


def with_offloading(trial: Trial) -> None:
    """The same swap with offloading: none is lost, the surplus stays Pending, and plan predicts the count."""
    sandboxes, predicted = Sandboxes(trial, SWAP, "LimitedSwap"), ""
    node, agent = sandboxes.node, trial.start_agent(_offloading(200))
    while sandboxes.pending() < SURPLUS and len(node.uids) < MOST_SANDBOXES:
        sandboxes.add()
        if len(node.uids) == PLANNED_FROM:
            for _ in range(MEASURING_SECONDS // ARRIVAL_SECONDS):
                sandboxes.wake_one()
            predicted = _predict(node, agent)
    trial.stay_quiet(60)
    placed = len(node.uids) - sandboxes.pending()
    answers = sandboxes.query(list(range(placed)))
    trial.stay_quiet(30)
    trial.expect(len(answers) == placed, f"{len(answers)} of {placed} sandboxes answered")
    trial.expect(sandboxes.pending() > 0, "no sandbox stayed Pending")
    history = node.taint_history(FULL_TAINT)
    tainted = sum(after and not before for before, after in pairwise(history))
    trial.expect(tainted == 1, f"the taint was set {tainted} times")
    trial.note(f"{len(answers)} sandboxes, and {sandboxes.pending()} Pending; {sandboxes.waking()}")
    trial.note(
        f"queried one after another, each took {median(answers):.2f} s (median), at most {max(answers):.2f} s"
    )
    trial.note(f"at {PLANNED_FROM} sandboxes, plan predicted {predicted}")
    agent.save_recording()


def _predict(node: Node, agent: Agent) -> str:
    capture = node.logs / "capture.json"
    capture.write_bytes(agent.sample())
    pool = json.loads(run(BINARY, "plan", capture, "--output", "json"))["pools"][0]
    return " to ".join(str(pool["pods"] + pool["options"][0]["morePods"][end]) for end in ("least", "most"))


def offload_crowded(trial: Trial) -> None:
    """Offloading frees 30% of the crowded node's pods' RAM in 10 minutes, and costs Valkey at most 5%."""
    node = trial.boot_crowded()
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
