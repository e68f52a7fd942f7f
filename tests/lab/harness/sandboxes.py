"""A node that fills with idle sandboxes, which the real scheduler places. Sizes are MiB."""

import math
import random
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from . import helm
from .crowd import LIB
from .json_lines import Json
from .machine import Machine
from .node import PODS
from .processes import wait_for
from .trial import Trial
from .workloads import Program

REQUEST_MIB = 200
# Each run of four is a shuffle of these, so that every node holds the same on average.
SIZES_MIB = (50, 100, 150, 200)
# The interpreter's own part of each size.
INTERPRETER_MIB = 6
LABELS = {"app": "sandbox"}
FIRST_PORT = 20_000
# One more sandbox is asked for once the last has loaded, and at most this often.
ARRIVAL_SECONDS = 8
# The node counts as full once this many are Pending.
SURPLUS = 4


@dataclass(frozen=True)
class Visit:
    """A user's time with one sandbox, in seconds from the start of a phase."""

    number: int
    begins: float
    ends: float


@dataclass(frozen=True)
class Query:
    number: int
    asked: float
    # Infinite if it got no good answer.
    seconds: float


class Sandboxes:
    def __init__(self, trial: Trial, swap_gib: int, kubelet: Json, set_up: str = "true") -> None:
        def prepare(machine: Machine) -> None:
            machine.run(f"swapoff --all && {set_up}")
            if swap_gib:
                machine.run(f"echo 0 > /sys/block/vdc/queue/rotational && mkswap /dev/vdc {swap_gib << 20}")
                machine.run("swapon /dev/vdc")

        self.node = trial.boot(helm.KUBELET | kubelet, (), before_kubelet=prepare)
        self.node.machine.throttle_swap(True)
        self.request = REQUEST_MIB
        self.count = 0
        self.wake_seconds: list[float] = []
        self.unanswered = 0
        self._seed = trial.dice.between(0, 1_000_000)
        self._dice = random.Random(self._seed + 1)
        self._sizes: list[int] = []

    def manifest(self, number: int) -> Json:
        while len(self._sizes) <= number:
            self._sizes += random.Random(self._seed + len(self._sizes)).sample(SIZES_MIB, len(SIZES_MIB))
        command = f"python3 {LIB}/sandbox.py {self._sizes[number] - INTERPRETER_MIB} {FIRST_PORT + number}"
        manifest = Program(f"sandbox-{number}", command, self.request, labels=LABELS).manifest()
        del manifest["spec"]["nodeName"]
        return manifest

    def create(self, manifest: Json) -> None:
        created = self.node.api.create(PODS, manifest)["metadata"]
        self.node.uids[created["name"]] = created["uid"]

    def _add(self) -> None:
        self.create(self.manifest(self.count))
        self.count += 1

    def arrive(self, count: int) -> None:
        """So many are asked for at once. Returns when all have loaded."""
        for _ in range(count):
            self._add()
        wait_for("a burst to load", lambda: len(self._loaded()) + self.lost() >= self.count, 400, pause=3)

    def use(self, visits: Iterable[Visit]) -> list[Query]:
        plans = " ".join(f"{FIRST_PORT + one.number}:{one.begins}:{one.ends}" for one in visits)
        lines = self.node.machine.run(f"python3 {LIB}/users.py {plans}", 900).splitlines()
        figures = (map(float, line.split()) for line in lines)
        return [Query(int(port) - FIRST_PORT, asked, seconds) for port, asked, seconds in figures]

    def fill(self) -> None:
        while len(self.pending()) < SURPLUS:
            self._add()
            began = time.monotonic()
            self._wake_one()
            wait_for(f"sandbox-{self.count - 1} to load", self._has_settled, 300, pause=2)
            time.sleep(max(0, began + ARRIVAL_SECONDS - time.monotonic()))

    def _has_settled(self) -> bool:
        last = self.count - 1
        pod = self.node.api.get(f"{PODS}/sandbox-{last}")
        is_refused = any(one.get("reason") == "Unschedulable" for one in pod["status"].get("conditions", []))
        return is_refused or pod["status"]["phase"] == "Failed" or last in self._loaded()

    def _wake_one(self) -> None:
        if loaded := self._loaded():
            answer = self.query([self._dice.choice(loaded)])
            self.wake_seconds += answer
            self.unanswered += not answer

    def _loaded(self) -> list[int]:
        listening = self.node.machine.run("ss --listening --tcp --numeric --no-header")
        return [number for number in range(self.count) if f":{FIRST_PORT + number} " in listening]

    def query(self, numbers: list[int]) -> list[float]:
        """The seconds of each good answer."""
        ports = " ".join(str(FIRST_PORT + number) for number in numbers)
        answers = self.node.machine.run(f"python3 {LIB}/query.py {ports}", 600)
        return [float(line.split()[1]) for line in answers.splitlines()]

    def pending(self) -> list[Json]:
        return [pod for pod in self.node.api.get(PODS)["items"] if "nodeName" not in pod["spec"]]

    def placed(self) -> list[int]:
        pods = (pod for pod in self.node.api.get(PODS)["items"] if "nodeName" in pod["spec"])
        return sorted(int(pod["metadata"]["name"].split("-")[1]) for pod in pods)

    def lost(self) -> int:
        """Those that ended, or never started."""
        failed = (pod for pod in self.node.api.get(PODS)["items"] if pod["status"]["phase"] == "Failed")
        ended = (name for name in self.node.uids if any(life.ended for life in self.node.lives(name)))
        return len({*ended, *(pod["metadata"]["name"] for pod in failed)})


def spread(seconds: list[float]) -> str:
    if not seconds:
        return "no query was answered"
    return f"a query took {median(seconds):.2f} s (median), at most {max(seconds):.2f} s"


def percentile(seconds: Sequence[float], share: float) -> float:
    return sorted(seconds)[math.ceil(share * len(seconds)) - 1] if seconds else math.inf
