"""What happens to a node with 2 GiB of RAM. Sizes are MiB, and all figures are drawn from a seed."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from harness.workloads import Pod


class Swap(StrEnum):
    DISK = "disk"
    ZRAM = "zram"
    LARGE = "large"


@dataclass(frozen=True)
class Scenario:
    # The pods that must go. If there are any, the run lasts until they have gone.
    causes: tuple[Pod, ...] = ()
    # The kernel would let the cause go on for ever, so the run ends a fixed time into the thrashing.
    thrashes: bool = False
    # Pods that must stay, besides the four bystanders. They reach their size before the causes start.
    innocents: tuple[Pod, ...] = ()
    # What the last innocent holds once it has grown.
    grown: int = 0
    # With no cause, how long the run goes on from then.
    linger: float = 15
    # The least that must come back from swap or into the page cache, or the scenario did not happen.
    read_back: int = 0
    # The arguments and the swap limit of a leaking system daemon.
    daemon: tuple[str, int] | None = None
    # A balloon takes this much a second, until the node has that much left.
    balloon: tuple[int, int] | None = None
    swap: Swap = Swap.DISK
    # The RAM that a byte in swap costs.
    swap_cost: float = 0
    # A wrong outcome is reported, and fails nothing.
    report_only: bool = False

    @property
    def has_outside_cause(self) -> bool:
        return bool(self.daemon or self.balloon)


class Dice(random.Random):
    def priority(self) -> int:
        return self.choice([0, 100, 1000, 100000])


def cold_growth(dice: Dice) -> Scenario:
    """A pod grows past RAM, inside its swap allowance, and rests"""
    return _growth(dice, wake=0, linger=15)


def one_read_back(dice: Dice) -> Scenario:
    """As A, then it reads some of its swap back, once"""
    return _growth(dice, wake=dice.randint(120, 170), linger=35)


def _growth(dice: Dice, wake: int, linger: float) -> Scenario:
    size = dice.randint(2000, 2150)
    arguments = f"hot=10 leak={dice.randint(30, 45)} max={size} wake={wake}"
    pod = Pod("subject", arguments, request=dice.randint(1150, 1300), priority=dice.priority())
    return Scenario(innocents=(pod,), grown=size - 10, linger=linger, read_back=wake // 2)


def leak_through_swap(dice: Dice) -> Scenario:
    """An important pod leaks through its allowance"""
    arguments = f"hot=10 leak={dice.randint(30, 55)}"
    return Scenario((Pod("subject", arguments, dice.randint(450, 700), priority=dice.choice([100, 100000])),))


def leak_without_swap(dice: Dice) -> Scenario:
    """A pod with no allowance leaks while swap is free"""
    return Scenario((Pod("subject", f"hot=10 leak={dice.randint(30, 55)}", priority=dice.priority()),))


def thrashing(dice: Dice) -> Scenario:
    """A hot set outgrows RAM, inside its allowance"""
    arguments = f"hot=10 leak={dice.randint(60, 80)} max={dice.randint(1900, 2100)} keep=1"
    pod = Pod("subject", arguments, dice.randint(1150, 1300), priority=dice.priority())
    return Scenario((pod,), thrashes=True)


def own_limit(dice: Dice) -> Scenario:
    """A pod thrashes at its own limit, with RAM to spare"""
    limit = dice.randint(280, 340)
    hot = limit + dice.randint(110, 160)
    pod = Pod("subject", f"hot={hot}", limit - dice.randint(20, 50), limit, priority=dice.priority())
    return Scenario(innocents=(pod,), grown=hot - 10, linger=40, read_back=200)


def burst(rate: int) -> Callable[[Dice], Scenario]:
    def draw(dice: Dice) -> Scenario:
        """A pod allocates as fast as it can"""
        return Scenario((Pod("subject", f"hot=20 leak={rate}", priority=dice.priority()),), report_only=True)

    return draw


def two_leakers(dice: Dice) -> Scenario:
    """Two pods leak at once, one of them with an allowance"""
    first = Pod("first", f"hot=10 leak={dice.randint(25, 45)}", priority=dice.priority())
    arguments = f"hot=10 leak={dice.randint(25, 45)}"
    return Scenario((first, Pod("second", arguments, dice.randint(200, 400), priority=dice.priority())))


def page_cache(dice: Dice) -> Scenario:
    """A pod writes a file larger than RAM, and reads it again and again"""
    arguments = f"hot=40 file={dice.randint(1800, 2300)}"
    pod = Pod("subject", arguments, request=dice.randint(100, 300), priority=dice.priority())
    return Scenario(innocents=(pod,), grown=30, linger=60, read_back=200)


def _scapegoat(size: int) -> Pod:
    return Pod("large", f"hot=10 cold={size - 10} rest=1000")


def system_leak(dice: Dice) -> Scenario:
    """A system daemon leaks, beside a large BestEffort pod"""
    size = dice.randint(250, 350)
    daemon = (f"hot=10 leak={dice.randint(30, 55)}", dice.randint(100, 400))
    return Scenario(innocents=(_scapegoat(size),), grown=size - 10, daemon=daemon)


def balloon(dice: Dice) -> Scenario:
    """The hypervisor takes most of the RAM back, beside the same pod"""
    size = dice.randint(250, 350)
    squeeze = (dice.randint(25, 45), size + dice.randint(480, 505))
    return Scenario(innocents=(_scapegoat(size),), grown=size - 10, balloon=squeeze)


def zram(dice: Dice) -> Scenario:
    """Swap is zram, and a pod leaks memory that compresses about 2 to 1"""
    noise = dice.randint(35, 55)
    arguments = f"hot=10 leak={dice.randint(35, 55)} noise={noise}"
    pod = Pod("subject", arguments, dice.randint(700, 1200), priority=dice.priority())
    return Scenario((pod,), swap=Swap.ZRAM, swap_cost=noise / 100)


def large_swap(dice: Dice) -> Scenario:
    """Swap is 8 times RAM. One pod lies cold in it, and another's hot set outgrows RAM"""
    cold = dice.randint(400, 600)
    parked = Pod("parked", f"hot=10 cold={cold} rest=1000", request=dice.randint(100, 200))
    arguments = f"hot=10 leak={dice.randint(60, 80)} max={dice.randint(1800, 2000)} keep=1"
    pod = Pod("subject", arguments, dice.randint(300, 600), priority=dice.priority())
    return Scenario((pod,), thrashes=True, innocents=(parked,), grown=cold, swap=Swap.LARGE)


ALL: dict[str, Callable[[Dice], Scenario]] = {
    "A": cold_growth,
    "B": leak_through_swap,
    "C": leak_without_swap,
    "D": thrashing,
    "E": own_limit,
    "F": one_read_back,
    "burst": burst(1_000_000),
    "two-leakers": two_leakers,
    "page-cache": page_cache,
    "system-leak": system_leak,
    "balloon": balloon,
    "zram": zram,
    "large-swap": large_swap,
}
# Slower bursts, in MiB/s. Only swapwarden runs them, on one seed, to find the fastest that it catches.
LADDER = {f"burst-{rate}": burst(rate) for rate in (100, 200, 400)}


def draw(name: str, seed: int) -> Scenario:
    return (ALL | LADDER)[name](Dice(f"{name} {seed}"))
