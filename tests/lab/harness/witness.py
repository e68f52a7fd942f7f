"""Figures from the sampler's trace alone, so that no mechanism testifies for itself. Sizes are MiB."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from .json_lines import Json
from .trace import KIB_PER_MIB, MIB, PAGES_PER_MIB, uid_of

# Swap-in is sustained once it has averaged this many MiB/s in each of three spans of 2 s.
THRASHING_RATE = 4
# How long stall is counted for from then.
THRASHING_SPAN = 60
SAMPLES_PER_SECOND = 2

Figure = Callable[[Json], float]


def meminfo(sample: Json, key: str) -> float:
    return float(sample["node"][key]) / KIB_PER_MIB


def headroom(sample: Json, swap_cost: float = 0) -> float:
    """MemAvailable, plus what containers could still move to swap within their limits."""
    movable = sum(
        min(
            cgroup.get("anon", 0) + cgroup.get("shmem", 0),
            max(0, cgroup["memory.swap.max"] - cgroup.get("memory.swap.current", 0)),
        )
        for cgroup in sample["containers"]
        if cgroup.get("memory.swap.max", 0) > 0
    )
    return meminfo(sample, "MemAvailable") + min(movable / MIB, meminfo(sample, "SwapFree")) * (1 - swap_cost)


def kubelet_available(sample: Json) -> float:
    """The kubelet's memory.available."""
    node = sample["node"]
    return meminfo(sample, "MemTotal") - float(node["anon"] + node["file"] - node["inactive_file"]) / MIB


def share_in_use(sample: Json) -> float:
    """Of RAM and swap together."""
    free = meminfo(sample, "MemAvailable") + meminfo(sample, "SwapFree")
    return 1 - free / (meminfo(sample, "MemTotal") + meminfo(sample, "SwapTotal"))


def at(samples: Sequence[Json], time: float) -> Json:
    """The last sample up to then."""
    return next((sample for sample in reversed(samples) if sample["time"] <= time), samples[0])


def rise(samples: Sequence[Json], figure: Figure, start: float, end: float) -> float:
    return figure(at(samples, end)) - figure(at(samples, start))


def first_below_zero(samples: Sequence[Json], figure: Figure) -> float | None:
    """When a figure first went negative, interpolated between two samples."""
    for before, after in pairwise(samples):
        high, low = figure(before), figure(after)
        if high >= 0 > low:
            return float(before["time"] + (after["time"] - before["time"]) * high / (high - low))
    return None


def first_short(samples: Sequence[Json], share: float, swap_cost: float = 0) -> float | None:
    """When headroom first fell below this share of RAM."""
    return first_below_zero(samples, lambda one: headroom(one, swap_cost) - share * meminfo(one, "MemTotal"))


def thrashing_onset(samples: Sequence[Json]) -> float | None:
    span = 2 * SAMPLES_PER_SECOND

    def swaps_in(first: int) -> bool:
        before, after = samples[first], samples[first + span]
        mib = swapped_in(after) - swapped_in(before)
        return bool(mib >= THRASHING_RATE * (after["time"] - before["time"]))

    starts = range(len(samples) - 3 * span)
    first = next((start for start in starts if all(swaps_in(start + n * span) for n in range(3))), None)
    # The first span qualifies as soon as its last sample shows the swap-in.
    return None if first is None else float(samples[first + span - 1]["time"])


def pods_stall(sample: Json) -> float:
    """Seconds in which some pod waited for memory, plus those in which one waited for I/O."""
    return float(sample["kubepods"]["psi_mem_some"] + sample["kubepods"]["psi_io_some"]) / 1e6


def others_stall(samples: Sequence[Json], since: float, left_out: set[str]) -> float:
    """The seconds that each container waited for memory or for I/O, summed. `left_out` are pods' UIDs."""
    first: dict[str, float] = {}
    last: dict[str, float] = {}
    later = (sample for sample in samples if sample["time"] >= since)
    for container in (one for sample in later for one in sample["containers"] if "psi_mem_some" in one):
        if uid_of(container["cgroup"]) not in left_out:
            last[container["cgroup"]] = container["psi_mem_some"] + container["psi_io_some"]
            first.setdefault(container["cgroup"], last[container["cgroup"]])
    return (sum(last.values()) - sum(first.values())) / 1e6


def full_stall(sample: Json) -> float:
    """Seconds in which every busy task of the node waited for memory."""
    return float(sample["node"]["psi_mem_full"]) / 1e6


def swapped_in(sample: Json) -> float:
    return float(sample["node"]["pswpin"]) / PAGES_PER_MIB


def swapped_out(sample: Json) -> float:
    return float(sample["node"]["pswpout"]) / PAGES_PER_MIB


def read_back(sample: Json) -> float:
    return swapped_in(sample) + float(sample["node"]["workingset_refault_file"]) / PAGES_PER_MIB


def system_memory(sample: Json) -> float:
    """Anonymous memory outside the pods."""
    return float(sample["node"]["anon"] - sample["kubepods"]["anon"]) / MIB
