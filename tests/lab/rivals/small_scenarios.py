"""What happens to a node with 2 GiB of RAM and four small pods. Sizes are MiB."""

from collections.abc import Callable
from dataclasses import replace

from harness.saved_node import Kind
from harness.workloads import Pod

from .proofs import SHORT, LeastHeadroom, NodeReadBack, Reached, SystemGrew, Thrashed
from .steps import AwaitLoss, AwaitReadBack, AwaitThrashing, Grow, Inflate, LeakInDaemon, Rest, Start
from .story import Dice, Scenario


def leak(*pods: Pod, at_least: int = 500) -> Scenario:
    names = tuple(pod.name for pod in pods)
    proofs = tuple(Reached(name, at_least) for name in names)
    return Scenario((*map(Start, pods), AwaitLoss(names)), proofs, names)


def cold_growth(dice: Dice) -> Scenario:
    """A pod grows past RAM, inside its swap allowance, and rests"""
    growth = _growth(dice, wake=0)
    return Scenario((growth, Rest(5)), (Reached("subject", growth.mib), Reached("subject", 200, "swap")))


def one_read_back(dice: Dice) -> Scenario:
    """As A, then it reads some of its swap back, once"""
    wake = dice.randint(120, 170)
    steps = (_growth(dice, wake), AwaitReadBack("subject", wake * 3 // 4), Rest(15))
    return Scenario(steps, (Reached("subject", wake // 2, "read_back"),))


def _growth(dice: Dice, wake: int) -> Grow:
    size = dice.randint(2000, 2150)
    arguments = f"hot=10 leak={dice.randint(30, 45)} max={size} wake={wake}"
    return Grow(Pod("subject", arguments, dice.randint(1150, 1300), priority=dice.priority()), size - 10)


def leak_through_swap(dice: Dice) -> Scenario:
    """An important pod leaks through its allowance"""
    arguments = f"hot=10 leak={dice.randint(30, 55)}"
    return leak(Pod("subject", arguments, dice.randint(450, 700), priority=dice.choice([100, 100000])))


def leak_without_swap(dice: Dice) -> Scenario:
    """A pod with no allowance leaks while swap is free"""
    return leak(Pod("subject", f"hot=10 leak={dice.randint(30, 55)}", priority=dice.priority()))


def thrashing(dice: Dice) -> Scenario:
    """A hot set outgrows RAM, inside its allowance"""
    arguments = f"hot=10 leak={dice.randint(60, 80)} max={dice.randint(1900, 2100)} keep=1"
    pod = Pod("subject", arguments, dice.randint(1150, 1300), priority=dice.priority())
    return Scenario((Start(pod), AwaitThrashing(pod.name)), (Thrashed(pod.name),), (pod.name,))


def own_limit(dice: Dice) -> Scenario:
    """A pod thrashes at its own limit, with RAM to spare"""
    limit = dice.randint(280, 340)
    hot = limit + dice.randint(110, 160)
    pod = Pod("subject", f"hot={hot}", limit - dice.randint(20, 50), limit, priority=dice.priority())
    return Scenario((Grow(pod, hot - 10), Rest(30)), (NodeReadBack(200),))


def burst(rate: int) -> Callable[[Dice], Scenario]:
    def draw(dice: Dice) -> Scenario:
        """A pod allocates as fast as it can"""
        pod = Pod("subject", f"hot=20 leak={rate}", priority=dice.priority())
        return replace(leak(pod, at_least=200), report_only=True)

    return draw


def two_leakers(dice: Dice) -> Scenario:
    """Two pods leak at once, one of them with an allowance"""
    first = Pod("first", f"hot=10 leak={dice.randint(25, 45)}", priority=dice.priority())
    arguments = f"hot=10 leak={dice.randint(25, 45)}"
    second = Pod("second", arguments, dice.randint(200, 400), priority=dice.priority())
    return leak(first, second, at_least=250)


def page_cache(dice: Dice) -> Scenario:
    """A pod writes a file larger than RAM, and reads it again and again"""
    arguments = f"hot=40 file={dice.randint(1800, 2300)}"
    pod = Pod("subject", arguments, request=dice.randint(100, 300), priority=dice.priority())
    return Scenario((Grow(pod, 30), Rest(50)), (NodeReadBack(200),))


def _scapegoat(size: int) -> Grow:
    return Grow(Pod("large", f"hot=10 cold={size - 10} rest=1000"), size - 10)


def system_leak(dice: Dice) -> Scenario:
    """A system daemon leaks, beside a large BestEffort pod"""
    size = dice.randint(250, 350)
    daemon = LeakInDaemon(f"hot=10 leak={dice.randint(30, 55)}", dice.randint(100, 400))
    return Scenario((_scapegoat(size), daemon), (SystemGrew(500),))


def balloon(dice: Dice) -> Scenario:
    """The hypervisor takes most of the RAM back, beside the same pod"""
    size = dice.randint(250, 350)
    squeeze = Inflate(dice.randint(25, 45), size + dice.randint(480, 505))
    return Scenario((_scapegoat(size), squeeze, Rest(12)), (LeastHeadroom(0, SHORT),))


def zram(dice: Dice) -> Scenario:
    """Swap is zram, and a pod leaks memory that compresses about 2 to 1"""
    noise = dice.randint(35, 55)
    arguments = f"hot=10 leak={dice.randint(35, 55)} noise={noise}"
    pod = Pod("subject", arguments, dice.randint(700, 1200), priority=dice.priority())
    return replace(leak(pod), node=Kind.ZRAM, swap_cost=noise / 100)


def large_swap(dice: Dice) -> Scenario:
    """Swap is 8 times RAM. One pod lies cold in it, and another's hot set outgrows RAM"""
    cold = dice.randint(400, 600)
    parked = Pod("parked", f"hot=10 cold={cold} rest=1000", request=dice.randint(100, 200))
    arguments = f"hot=10 leak={dice.randint(60, 80)} max={dice.randint(1800, 2000)} keep=1"
    pod = Pod("subject", arguments, dice.randint(300, 600), priority=dice.priority())
    steps = (Grow(parked, cold), Start(pod), AwaitThrashing(pod.name))
    return Scenario(steps, (Thrashed(pod.name),), (pod.name,), Kind.LARGE_SWAP)
