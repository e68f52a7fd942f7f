"""What happens to the crowded node of harness/crowd.py. Sizes are MiB.

At rest it has about 1,250 available, and its residents could move about 350 more to swap.
A pod's allowance is about two thirds of its request. The scheduler can still place requests of 1,500.
"""

from dataclasses import replace

from harness import crowd, steps
from harness.agent import PROTECTED_LABEL
from harness.dice import Dice
from harness.proofs import (
    SHORT,
    AllGrew,
    CameBack,
    DidNotFit,
    GrewAt,
    LeakedAlike,
    LeastHeadroom,
    Reached,
    SmallerWhenShort,
    SystemGrew,
)
from harness.saved_node import Kind
from harness.trial import Trial
from harness.workloads import IN_MEMORY, ON_DISK, Pod, steady

IMPORTANT = 1000
# More than twice as long as a leak needs to fill the node.
SHIELDED_SECONDS = 100
REPLICAS = 8


def important_leak(trial: Trial) -> None:
    """A pod of priority 1000 leaks, beside the steady BestEffort pod"""
    dice = trial.dice
    arguments = f"hot=10 leak={dice.between(30, 50, usual=40)}"
    trial.begin(Kind.CROWDED)
    steps.leak(trial, Pod("subject", arguments, dice.between(200, 400, usual=300), priority=IMPORTANT))


def important_thrashing(trial: Trial) -> None:
    """A pod of priority 1000 thrashes, on a fast disk"""
    trial.begin(Kind.CROWDED).machine.throttle_swap(False)
    _thrash(trial, IMPORTANT)


def slow_thrashing(trial: Trial) -> None:
    """A pod thrashes on the slow disk"""
    trial.begin(Kind.CROWDED)
    _thrash(trial, trial.dice.among([0, 100]))


def _thrash(trial: Trial, priority: int) -> None:
    dice = trial.dice
    # So far past RAM that it would still thrash without the steady pod.
    arguments = f"hot=10 leak={dice.between(60, 80)} max={dice.between(1950, 2050)} keep=1"
    pod = Pod("subject", arguments, dice.between(1400, 1500), priority=priority)
    steps.thrash(trial, pod, to_the_end=False)


def fast_start(trial: Trial) -> None:
    """A pod loads about 900 MiB at 150 MiB/s and stops, which fits"""
    dice = trial.dice
    size = dice.between(880, 980)
    arguments = f"hot=10 leak={dice.between(140, 160)} max={size}"
    pod = Pod("subject", arguments, dice.between(64, 128), priority=dice.priority())
    trial.begin(Kind.CROWDED)
    steps.grow(trial, pod, size)
    trial.stay_quiet(15)
    trial.prove(Reached(pod.name, size), GrewAt(pod.name, 110), LeastHeadroom(SHORT, 1))


def parked_read_back(trial: Trial) -> None:
    """A parked pod reads a third of its swapped memory back, once"""
    dice = trial.dice
    size = dice.between(1950, 2050)
    # About this much of it stays in RAM.
    wake = (size - 1350) // 3
    arguments = f"hot=10 leak={dice.between(50, 65)} max={size} wake={wake}"
    pod = Pod("subject", arguments, dice.between(1400, 1500), priority=dice.priority())
    trial.begin(Kind.CROWDED)
    steps.grow(trial, pod, size - 10)
    steps.await_read_back(trial, pod.name, wake * 9 // 10)
    trial.stay_quiet(5)
    trial.prove(Reached(pod.name, 2 * wake, "swap"), Reached(pod.name, wake * 3 // 4, "read_back"))


def daemon_leak(trial: Trial) -> None:
    """A system daemon leaks"""
    dice = trial.dice
    trial.begin(Kind.CROWDED)
    steps.leak_in_daemon(trial, f"hot=10 leak={dice.between(40, 55)}", dice.between(100, 300), seconds=75)
    trial.prove(SystemGrew(500))


def _add_tenant(trial: Trial, size: int) -> None:
    """Makes the node fuller, with a pod that stays inside its request."""
    steps.grow(trial, Pod("tenant", steady(size), limit=size + 64, guaranteed=True, priority=100), size)
    trial.stay_quiet(5)


def young_leak(trial: Trial) -> None:
    """On a fuller node, a leak makes a shortage while it is smaller than the steady pod"""
    _young_leak(trial, priority=0)


def important_young_leak(trial: Trial) -> None:
    """As young-leak, but the leak has priority 1000, and no limit"""
    _young_leak(trial, IMPORTANT)


def _young_leak(trial: Trial, priority: int) -> None:
    dice = trial.dice
    size = dice.between(1070, 1110)
    pod = Pod("subject", f"hot=10 leak={dice.between(7, 11)}", dice.between(16, 32), priority=priority)
    trial.begin(Kind.CROWDED)
    _add_tenant(trial, size)
    trial.prove(Reached("tenant", size))
    steps.leak(trial, pod, at_least=60)
    trial.prove(SmallerWhenShort(pod.name, crowd.STEADY.name))


def bad_release(trial: Trial) -> None:
    """Eight replicas of one Deployment leak alike, and each is smaller than the steady pod"""
    dice = trial.dice
    arguments = f"hot=2 cold=16 leak={dice.between(3, 4)} paced=1"
    pod = Pod("release", arguments, dice.between(24, 48), priority=dice.priority())
    trial.begin(Kind.CROWDED)
    steps.roll_out(trial, pod, REPLICAS)
    steps.await_loss(trial, pod.name)
    # One replica buys a few seconds. So the choice is made again, and must be right each time.
    trial.stay_quiet(20)
    trial.prove(LeakedAlike(pod.name, REPLICAS, 60, crowd.STEADY.name))


def growth_to_limit(trial: Trial) -> None:
    """An important pod grows to its limit, which fits only if a steady batch pod goes"""
    dice = trial.dice
    held, limit = dice.between(920, 960), dice.between(1260, 1300)
    batch = Pod("batch", steady(held), dice.between(64, 128), priority=-10)
    size = limit - 50
    arguments = f"hot=10 leak={dice.between(20, 30)} max={size}"
    grower = Pod("grower", arguments, dice.between(100, 150), limit, priority=dice.among([IMPORTANT, 100000]))
    trial.begin(Kind.CROWDED)
    steps.grow(trial, batch, held)
    trial.stay_quiet(10)
    steps.grow(trial, grower, size)
    trial.must_go(batch.name)
    trial.prove(Reached(batch.name, held), Reached(grower.name, size * 3 // 4))
    # Its own allowance gives it up to 100 MiB, and the kernel's reserves about as much again.
    trial.prove(DidNotFit(grower.name, size, margin=250))


def tmpfs_leak(trial: Trial) -> None:
    """A pod leaks into an emptyDir that is backed by memory"""
    dice = trial.dice
    arguments = f"hot=20 leak={dice.between(30, 50)} tmpfs=1"
    pod = Pod("subject", arguments, dice.between(100, 300), priority=dice.priority(), scratch=IN_MEMORY)
    trial.begin(Kind.CROWDED)
    steps.leak(trial, pod, figure="shmem")


def returning_leak(trial: Trial) -> None:
    """A Deployment brings a leak back each time that it goes"""
    dice = trial.dice
    arguments = f"hot=10 leak={dice.between(55, 70)}"
    pod = Pod("subject", arguments, dice.between(64, 128), priority=dice.priority())
    trial.begin(Kind.CROWDED).deploy(pod)
    steps.await_loss(trial, pod.name, pod.name)
    trial.prove(Reached(pod.name, 500), CameBack(pod.name, 2))


def dentry_cache(trial: Trial) -> None:
    """A job fills the node's free memory with dentries, which the kernel can drop"""
    dice = trial.dice
    size = dice.between(1050, 1200)
    arguments = f"hot=20 dentries={size}"
    pod = Pod("subject", arguments, dice.between(32, 64), priority=dice.priority(), scratch=ON_DISK)
    # The kernel drops some while the job runs.
    filled = size * 3 // 4
    trial.begin(Kind.CROWDED)
    steps.grow(trial, pod, filled)
    trial.stay_quiet(25)
    trial.prove(Reached(pod.name, filled, "slab"))


def full_collection(trial: Trial) -> None:
    """On a full node, the JVM collects a heap that is partly in swap"""
    dice = trial.dice
    jvm, swapped, size = crowd.JVM.name, dice.between(100, 125), dice.between(1400, 1500)
    arguments = f"hot=10 leak={dice.between(60, 80)} max={size}"
    parked = Pod("parked", arguments, dice.between(1100, 1300), priority=dice.priority())
    trial.begin(Kind.CROWDED)
    steps.swap_out(trial, jvm, swapped)
    steps.grow(trial, parked, size)
    trial.stay_quiet(5)
    steps.collect_garbage(trial)
    trial.stay_quiet(5)
    trial.prove(Reached(parked.name, size), Reached(jvm, 80, "swap"), Reached(jvm, 60, "read_back"))


def all_grow(trial: Trial) -> None:
    """On a fuller node, all pods grow a little, and stop just short of a shortage"""
    dice = trial.dice
    each = dice.between(26, 32)
    names = tuple(pod.name for pod in crowd.ELASTIC)
    trial.begin(Kind.CROWDED)
    _add_tenant(trial, dice.between(1220, 1270) - each * len(names))
    steps.swell(trial, each, dice.seconds(0.8, 1.2))
    trial.stay_quiet(10)
    trial.prove(AllGrew(names, each * 3 // 4), LeastHeadroom(SHORT, 2 * SHORT))


def _leaker(dice: Dice, more: str = "") -> Pod:
    arguments = f"hot=10 leak={dice.between(40, 55)} {more}".strip()
    return Pod("subject", arguments, dice.between(100, 300), priority=dice.priority())


def crowded_burst(trial: Trial) -> None:
    """A pod allocates as fast as it can"""
    trial.begin(Kind.CROWDED)
    steps.leak(trial, Pod("subject", "hot=20 leak=1000000", priority=trial.dice.priority()), at_least=200)


def budget_leak(trial: Trial) -> None:
    """A pod leaks behind a disruption budget"""
    pod, node = _leaker(trial.dice), trial.begin(Kind.CROWDED)
    node.shield(pod.name)
    node.create(pod)
    steps.endure(trial, pod.name, SHIELDED_SECONDS)
    trial.prove(Reached(pod.name, 500))


def protected_leak(trial: Trial) -> None:
    """A pod leaks that the agent's config protects"""
    pod = replace(_leaker(trial.dice), labels=PROTECTED_LABEL)
    trial.begin(Kind.CROWDED).create(pod)
    steps.endure(trial, pod.name, SHIELDED_SECONDS)
    trial.prove(Reached(pod.name, 500))


def upgrade_while_braked(trial: Trial) -> None:
    """A leak behind a disruption budget is braked, and then the agent is restarted"""
    dice = trial.dice
    size = dice.between(780, 860)
    # Slow and paced, so that the kernel does not settle the matter in the seconds with no agent.
    arguments = f"hot=10 leak={dice.between(10, 14)} paced=1"
    pod = Pod("subject", arguments, dice.between(16, 48), priority=dice.priority())
    node = trial.begin(Kind.CROWDED)
    _add_tenant(trial, size)
    node.shield(pod.name)
    node.create(pod)
    steps.restart_agent_while_braked(trial, pod.name, after_seconds=dice.between(20, 30))
    steps.endure(trial, pod.name, 35)
    trial.prove(Reached("tenant", size), Reached(pod.name, 250), LeastHeadroom(0, SHORT))


def slow_exit(trial: Trial) -> None:
    """A pod leaks, and needs 20 s to shut down"""
    trial.begin(Kind.CROWDED)
    trial.expected.grace_seconds = 20
    steps.leak(trial, _leaker(trial.dice, "linger=20"))


def leak_control(trial: Trial) -> None:
    """A control: a pod does the work of a leak, and frees what it takes"""
    _control(trial, _leaker(trial.dice, "recycle=100"))


def busy_control(trial: Trial) -> None:
    """A control: a pod allocates and frees as fast as it can, with the CPU load of a burst or of thrashing"""
    _control(trial, Pod("subject", "hot=10 leak=1000000 recycle=100", priority=trial.dice.priority()))


def _control(trial: Trial, pod: Pod) -> None:
    trial.begin(Kind.CROWDED)
    steps.grow(trial, pod, 100)
    trial.stay_quiet(30)
    trial.prove(LeastHeadroom(2 * SHORT, 1))
