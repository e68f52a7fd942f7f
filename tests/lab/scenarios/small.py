"""What happens to a node with 2 GiB of RAM and four small pods. Sizes are MiB."""

from harness import steps
from harness.dice import Dice
from harness.proofs import SHORT, LeastHeadroom, NodeReadBack, Reached, SystemGrew
from harness.saved_node import Kind
from harness.trial import Scenario, Trial
from harness.workloads import Pod


def cold_growth(trial: Trial) -> None:
    """A pod grows past RAM, inside its swap allowance, and rests"""
    size = _grow_past_ram(trial, wake=0)
    trial.stay_quiet(5)
    trial.prove(Reached("subject", size), Reached("subject", 200, "swap"))


def one_read_back(trial: Trial) -> None:
    """As A, then it reads some of its swap back, once"""
    wake = trial.dice.between(120, 170, usual=150)
    _grow_past_ram(trial, wake)
    steps.await_read_back(trial, "subject", wake * 3 // 4)
    trial.stay_quiet(15)
    trial.prove(Reached("subject", wake // 2, "read_back"))


def _grow_past_ram(trial: Trial, wake: int) -> int:
    """Returns the size that it waited for."""
    dice = trial.dice
    size = dice.between(2000, 2150, usual=2100)
    arguments = f"hot=10 leak={dice.between(30, 45, usual=35)} max={size} wake={wake}"
    pod = Pod("subject", arguments, dice.between(1150, 1300, usual=1200), priority=dice.priority())
    trial.begin()
    steps.grow(trial, pod, size - 10)
    return size - 10


def _leak_with_swap(dice: Dice) -> Pod:
    arguments = f"hot=10 leak={dice.between(30, 55, usual=40)}"
    request = dice.between(450, 700, usual=600)
    return Pod("subject", arguments, request, priority=dice.among([100, 100000], usual=1000))


def _leak_with_no_swap(dice: Dice) -> Pod:
    return Pod("subject", f"hot=10 leak={dice.between(30, 55, usual=40)}", priority=dice.priority())


def _thrasher(dice: Dice) -> Pod:
    rate, size = dice.between(60, 80, usual=70), dice.between(1900, 2100, usual=2000)
    arguments = f"hot=10 leak={rate} max={size} keep=1"
    return Pod("subject", arguments, dice.between(1150, 1300, usual=1200), priority=dice.priority())


# The subjects of these three scenarios at their usual sizes, for checks that set up a node of their own.
B, C, D = _leak_with_swap(Dice()), _leak_with_no_swap(Dice()), _thrasher(Dice())


def leak_through_swap(trial: Trial) -> None:
    """An important pod leaks through its allowance"""
    trial.begin()
    steps.leak(trial, _leak_with_swap(trial.dice))


def leak_without_swap(trial: Trial) -> None:
    """A pod with no allowance leaks while swap is free"""
    trial.begin()
    steps.leak(trial, _leak_with_no_swap(trial.dice))


def thrashing(trial: Trial) -> None:
    """A hot set outgrows RAM, inside its allowance"""
    trial.begin()
    steps.thrash(trial, _thrasher(trial.dice))


def own_limit(trial: Trial) -> None:
    """A pod thrashes at its own limit, with RAM to spare"""
    dice = trial.dice
    limit = dice.between(280, 340, usual=300)
    hot = limit + dice.between(110, 160, usual=150)
    pod = Pod(
        "subject", f"hot={hot}", limit - dice.between(20, 50, usual=44), limit, priority=dice.priority()
    )
    trial.begin()
    steps.grow(trial, pod, hot - 10)
    trial.stay_quiet(30)
    trial.prove(NodeReadBack(200))


def burst(rate: int) -> Scenario:
    def scenario(trial: Trial) -> None:
        """A pod allocates as fast as it can"""
        trial.begin()
        trial.expected.report_only = True
        steps.leak(trial, Pod("subject", f"hot=20 leak={rate}", priority=trial.dice.priority()), at_least=200)

    return scenario


def two_leakers(trial: Trial) -> None:
    """Two pods leak at once, one of them with an allowance"""
    dice = trial.dice
    first = Pod("first", f"hot=10 leak={dice.between(25, 45)}", priority=dice.priority())
    arguments = f"hot=10 leak={dice.between(25, 45)}"
    second = Pod("second", arguments, dice.between(200, 400), priority=dice.priority())
    trial.begin()
    steps.leak(trial, first, second, at_least=250)


def page_cache(trial: Trial) -> None:
    """A pod writes a file larger than RAM, and reads it again and again"""
    dice = trial.dice
    arguments = f"hot=40 file={dice.between(1800, 2300)}"
    pod = Pod("subject", arguments, request=dice.between(100, 300), priority=dice.priority())
    trial.begin()
    steps.grow(trial, pod, 30)
    trial.stay_quiet(50)
    trial.prove(NodeReadBack(200))


def _add_scapegoat(trial: Trial) -> int:
    """Returns its size."""
    size = trial.dice.between(250, 350)
    steps.grow(trial, Pod("large", f"hot=10 cold={size - 10} rest=1000"), size - 10)
    return size


def system_leak(trial: Trial) -> None:
    """A system daemon leaks, beside a large BestEffort pod"""
    dice = trial.dice
    trial.begin()
    _add_scapegoat(trial)
    steps.leak_in_daemon(trial, f"hot=10 leak={dice.between(30, 55)}", dice.between(100, 400))
    trial.prove(SystemGrew(500))


def balloon(trial: Trial) -> None:
    """The hypervisor takes most of the RAM back, beside the same pod"""
    dice = trial.dice
    trial.begin()
    size = _add_scapegoat(trial)
    steps.inflate(trial, dice.between(25, 45), size + dice.between(480, 505))
    trial.stay_quiet(12)
    trial.prove(LeastHeadroom(0, SHORT))


def zram(trial: Trial) -> None:
    """Swap is zram, and a pod leaks memory that compresses about 2 to 1"""
    dice = trial.dice
    noise = dice.between(35, 55)
    arguments = f"hot=10 leak={dice.between(35, 55)} noise={noise}"
    pod = Pod("subject", arguments, dice.between(700, 1200), priority=dice.priority())
    trial.begin(Kind.ZRAM)
    trial.swap_cost = noise / 100
    steps.leak(trial, pod)


def large_swap(trial: Trial) -> None:
    """Swap is 8 times RAM. One pod lies cold in it, and another's hot set outgrows RAM"""
    dice = trial.dice
    cold = dice.between(400, 600)
    parked = Pod("parked", f"hot=10 cold={cold} rest=1000", request=dice.between(100, 200))
    arguments = f"hot=10 leak={dice.between(60, 80)} max={dice.between(1800, 2000)} keep=1"
    pod = Pod("subject", arguments, dice.between(300, 600), priority=dice.priority())
    trial.begin(Kind.LARGE_SWAP)
    steps.grow(trial, parked, cold)
    steps.thrash(trial, pod)
