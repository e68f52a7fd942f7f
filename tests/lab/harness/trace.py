"""What guest/sampler.c saw. It is the lab's own witness: pod status can lag a kill by 20 s."""

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .json_lines import Json, JsonLines

MIB = 1 << 20
KIB_PER_MIB = 1024
PAGES_PER_MIB = 256
# A sandbox holds less than this, even while runc starts it. Every workload must hold more.
RESIDUE_MIB = 16


@dataclass(frozen=True)
class Usage:
    """A pod's memory at one time, in MiB. `ram` is the anonymous part."""

    time: float
    ram: float
    swap: float
    shmem: float
    slab: float
    # From swap, since the trace began.
    read_back: float

    @property
    def total(self) -> float:
        return self.ram + self.swap

    @property
    def held(self) -> float:
        """All that it has made the node keep, but for page cache."""
        return self.total + self.shmem + self.slab


@dataclass
class Life:
    """One run of a pod's workload container. A restart begins another."""

    cgroup: str
    began: float
    # When its processes had gone and its memory was free.
    ended: float | None = None
    pids: set[int] = field(default_factory=set)


class Trace:
    def __init__(self, path: Path) -> None:
        self._lines = JsonLines(path)
        self._indexed = 0
        self._usage: dict[str, list[Usage]] = {}
        self._lives: dict[str, Life] = {}
        self._read_back: defaultdict[str, float] = defaultdict(float)

    def samples(self) -> list[Json]:
        samples = self._lines.read()
        for index, sample in enumerate(samples[self._indexed :], self._indexed):
            self._index_read_back(samples[max(index - 1, 0)], sample)
            self._index_usage(sample)
            self._index_lives(sample)
        self._indexed = len(samples)
        return samples

    def is_live(self) -> bool:
        """Whether the sampler still reports."""
        return bool(time.time() - self.samples()[-1]["time"] < 5)

    def oom_kills(self) -> int:
        samples = self.samples()
        return int(samples[-1]["node"]["oom_kill"] - samples[0]["node"]["oom_kill"])

    def swapped_in(self, since: float, counter: str = "pswpin") -> float:
        """The MiB that the node has read from swap since then."""
        pages = [sample["node"][counter] for sample in self.samples() if sample["time"] >= since]
        return (pages[-1] - pages[0]) / PAGES_PER_MIB if pages else 0

    def usage(self, uid: str) -> list[Usage]:
        """From the first sample in which the pod has a container."""
        self.samples()
        return list(self._usage.get(uid, []))

    def lives(self, uid: str) -> list[Life]:
        self.samples()
        return [life for life in self._lives.values() if uid_of(life.cgroup) == uid]

    def gone_at(self, uid: str) -> float | None:
        """When the pod had released its memory for good."""
        lives = self.lives(uid)
        return lives[-1].ended if lives else None

    def _index_read_back(self, before: Json, sample: Json) -> None:
        """Shares the node's swap-in out by major faults. A cgroup's refault counter misses old pages."""
        pages, faults = (sample["node"][key] - before["node"][key] for key in ("pswpin", "pgmajfault"))
        earlier = {container["cgroup"]: container.get("pgmajfault", 0) for container in before["containers"]}
        for container in sample["containers"]:
            own = max(0, container.get("pgmajfault", 0) - earlier.get(container["cgroup"], 0))
            self._read_back[uid_of(container["cgroup"])] += pages / PAGES_PER_MIB * own / max(faults, own, 1)

    def _index_usage(self, sample: Json) -> None:
        by_pod = defaultdict(list)
        for container in sample["containers"]:
            by_pod[uid_of(container["cgroup"])].append(container)
        for uid in {*by_pod, *self._usage}:
            self._usage.setdefault(uid, []).append(_usage(sample["time"], by_pod[uid], self._read_back[uid]))

    def _index_lives(self, sample: Json) -> None:
        running = set()
        for container in sample["containers"]:
            cgroup, usage = container["cgroup"], _usage(sample["time"], [container])
            if cgroup not in self._lives and max(usage.total, usage.shmem) >= RESIDUE_MIB:
                self._lives[cgroup] = Life(cgroup, usage.time)
            # A process leaves the list before its memory is free.
            if cgroup in self._lives and (container.get("pids") or usage.total >= RESIDUE_MIB):
                running.add(cgroup)
                self._lives[cgroup].pids.update(container.get("pids", []))
        for cgroup, life in self._lives.items():
            life.ended = None if cgroup in running else life.ended or sample["time"]


def uid_of(cgroup: str) -> str:
    """Of the pod that a cgroup is or lies in. It is empty for any other."""
    found = re.search(r"pod([0-9a-f_-]{36})", cgroup)
    return found[1].replace("_", "-") if found else ""


def _usage(time: float, containers: Sequence[Json], read_back: float = 0) -> Usage:
    def total(key: str) -> int:
        return sum(container.get(key, 0) for container in containers)

    return Usage(
        time,
        ram=total("anon") / MIB,
        swap=total("memory.swap.current") / MIB,
        shmem=total("shmem") / MIB,
        slab=total("slab_reclaimable") / MIB,
        read_back=read_back,
    )
