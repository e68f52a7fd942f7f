"""What the sampler must have seen, for a scenario to have happened. Sizes are MiB."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from . import witness
from .json_lines import Json
from .trace import Trace, Usage

# Below this share of RAM in headroom, a shortage is real. It is also swapwarden's default threshold.
SHORT = 0.1


@dataclass(frozen=True)
class Evidence:
    trace: Trace
    samples: Sequence[Json]
    # Of each workload's pods, oldest first.
    uids: dict[str, list[str]]

    def usage(self, name: str) -> list[Usage]:
        """Of its first pod."""
        return [usage for uid in self.uids.get(name, [])[:1] for usage in self.trace.usage(uid)]

    def peak(self, name: str, figure: str = "held") -> float:
        return max((float(getattr(usage, figure)) for usage in self.usage(name)), default=0)

    def fastest_growth(self, name: str) -> float:
        """In MiB/s, over 2 s."""
        history = self.usage(name)
        spans = zip(history, history[2 * witness.SAMPLES_PER_SECOND :], strict=False)
        return max(((late.held - early.held) / (late.time - early.time) for early, late in spans), default=0)

    def rise(self, figure: witness.Figure) -> float:
        return max(map(figure, self.samples)) - figure(self.samples[0])


class Finding(NamedTuple):
    holds: bool
    text: str


class Proof(Protocol):
    def examine(self, evidence: Evidence) -> Finding: ...


@dataclass(frozen=True)
class Reached:
    """One of the figures of trace.Usage got this high."""

    name: str
    mib: int
    figure: str = "held"

    def examine(self, evidence: Evidence) -> Finding:
        peak = evidence.peak(self.name, self.figure)
        return Finding(peak >= self.mib, f"{self.name} {self.figure.replace('_', ' ')} {peak:.0f} MiB")


@dataclass(frozen=True)
class GrewAt:
    name: str
    rate: int

    def examine(self, evidence: Evidence) -> Finding:
        rate = evidence.fastest_growth(self.name)
        return Finding(rate >= self.rate, f"{self.name} grew at up to {rate:.0f} MiB/s")


@dataclass(frozen=True)
class Thrashed:
    """The node thrashed, or the pod went first, when it had all but filled RAM."""

    name: str

    def examine(self, evidence: Evidence) -> Finding:
        samples, uids = evidence.samples, evidence.uids[self.name]
        gone_at = evidence.trace.gone_at(uids[0])
        if onset := witness.thrashing_onset(samples):
            end = max(gone_at or samples[-1]["time"], onset + 1)
            into, out = (
                witness.rise(samples, figure, onset, end) / (end - onset)
                for figure in (witness.swapped_in, witness.swapped_out)
            )
            return Finding(True, f"{into:.0f} MiB/s in and {out:.0f} out for {end - onset:.0f} s")
        least = min(
            witness.meminfo(one, "MemAvailable") / witness.meminfo(one, "MemTotal") for one in samples
        )
        return Finding(
            bool(gone_at) and least < 2 * SHORT, f"no thrashing, with {least:.0%} of RAM available"
        )


@dataclass(frozen=True)
class NodeReadBack:
    """From swap or into the page cache."""

    mib: int

    def examine(self, evidence: Evidence) -> Finding:
        read = evidence.rise(witness.read_back)
        return Finding(read >= self.mib, f"the node read back {read:.0f} MiB")


@dataclass(frozen=True)
class SystemGrew:
    mib: int

    def examine(self, evidence: Evidence) -> Finding:
        growth = evidence.rise(witness.system_memory)
        return Finding(growth >= self.mib, f"the system grew by {growth:.0f} MiB")


@dataclass(frozen=True)
class LeastHeadroom:
    """As a share of RAM, it lay between these."""

    low: float
    high: float

    def examine(self, evidence: Evidence) -> Finding:
        least = min(witness.headroom(one) / witness.meminfo(one, "MemTotal") for one in evidence.samples)
        return Finding(self.low <= least <= self.high, f"headroom fell to {least:.0%} of RAM")


@dataclass(frozen=True)
class DidNotFit:
    """When the pod started, the headroom fell short of the size that it grows to, by at least the margin."""

    name: str
    size: int
    margin: int

    def examine(self, evidence: Evidence) -> Finding:
        history = evidence.usage(self.name)
        if not history:
            return Finding(False, f"{self.name} never started")
        room = witness.headroom(witness.at(evidence.samples, history[0].time))
        return Finding(
            room + self.margin <= self.size, f"{self.name} had {room:.0f} MiB of room for {self.size}"
        )


@dataclass(frozen=True)
class SmallerWhenShort:
    """When the shortage began, or when the pod went if that was sooner, it held less than the other."""

    name: str
    other: str

    def examine(self, evidence: Evidence) -> Finding:
        short_at = witness.first_short(evidence.samples, SHORT) or float("inf")
        own, others = (
            max((usage.held for usage in evidence.usage(name) if usage.time <= short_at), default=0)
            for name in (self.name, self.other)
        )
        return Finding(own < others, f"{self.name} had {own:.0f} MiB to {self.other}'s {others:.0f}")


@dataclass(frozen=True)
class LeakedAlike:
    """When the shortage began, or one of them went if that was sooner, all replicas were small.

    So many held at least this much each, and each held less than the other pod.
    """

    name: str
    replicas: int
    mib: int
    other: str

    def examine(self, evidence: Evidence) -> Finding:
        trace, uids = evidence.trace, evidence.uids[self.name][: self.replicas]
        moments = [witness.first_short(evidence.samples, SHORT), *map(trace.gone_at, uids)]
        then = min(filter(None, moments), default=float("inf"))

        def peak(history: list[Usage]) -> float:
            return max((usage.held for usage in history if usage.time <= then), default=0)

        sizes, others = sorted(peak(trace.usage(uid)) for uid in uids), peak(evidence.usage(self.other))
        return Finding(
            len(sizes) == self.replicas and self.mib <= sizes[0] and sizes[-1] < others,
            f"{len(sizes)} replicas had {sizes[0]:.0f} to {sizes[-1]:.0f} MiB to {self.other}'s {others:.0f}",
        )


@dataclass(frozen=True)
class Outlived:
    """The pod still ran at this Unix time."""

    name: str
    time: float
    event: str

    def examine(self, evidence: Evidence) -> Finding:
        lives = evidence.trace.lives(evidence.uids[self.name][0])
        holds = any(life.began <= self.time < (life.ended or float("inf")) for life in lives)
        return Finding(holds, f"{self.name} {'outlived' if holds else 'did not outlive'} {self.event}")


@dataclass(frozen=True)
class Observed:
    """What a step read from the guest, because the sampler does not record it."""

    holds: bool
    text: str

    def examine(self, evidence: Evidence) -> Finding:
        return Finding(self.holds, self.text)


@dataclass(frozen=True)
class CameBack:
    """The workload ran at least this often."""

    name: str
    times: int

    def examine(self, evidence: Evidence) -> Finding:
        lives = [life for uid in evidence.uids[self.name] for life in evidence.trace.lives(uid)]
        return Finding(len(lives) >= self.times, f"{self.name} ran {len(lives)} times")


@dataclass(frozen=True)
class AllGrew:
    names: tuple[str, ...]
    mib: int

    def examine(self, evidence: Evidence) -> Finding:
        least = min(evidence.peak(name) - evidence.usage(name)[0].held for name in self.names)
        return Finding(least >= self.mib, f"{len(self.names)} pods grew by {least:.0f} MiB or more")
