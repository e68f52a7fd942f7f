"""What happens to the crowded node of harness/crowd.py. Sizes are MiB.

At rest it has about 1,250 available, and its residents could move about 350 more to swap.
A pod's allowance is about two thirds of its request. The scheduler can still place requests of 1,500.
"""

from dataclasses import replace

from harness import crowd
from harness.agent import PROTECTED_LABEL
from harness.workloads import IN_MEMORY, ON_DISK, Pod, steady

from .proofs import (
    SHORT,
    AllGrew,
    CameBack,
    GrewAt,
    LeastHeadroom,
    Reached,
    SmallerWhenShort,
    SystemGrew,
    Thrashed,
)
from .small_scenarios import leak
from .steps import (
    AwaitLoss,
    AwaitReadBack,
    AwaitThrashing,
    CollectGarbage,
    Deploy,
    Endure,
    Grow,
    LeakInDaemon,
    Rest,
    Shield,
    Start,
    SwapOut,
    Swell,
)
from .story import Dice, Graceful, Scenario, Shielded

IMPORTANT = 1000
# More than twice as long as a leak needs to fill the node.
SHIELDED_SECONDS = 100


def important_leak(dice: Dice) -> Scenario:
    """A pod of priority 1000 leaks, beside the steady BestEffort pod"""
    arguments = f"hot=10 leak={dice.randint(30, 50)}"
    return leak(Pod("subject", arguments, dice.randint(200, 400), priority=IMPORTANT))


def important_thrashing(dice: Dice) -> Scenario:
    """A pod of priority 1000 thrashes, on a fast disk"""
    return replace(_thrashing(dice, IMPORTANT), slow_disk=False)


def slow_thrashing(dice: Dice) -> Scenario:
    """A pod thrashes on the slow disk"""
    return _thrashing(dice, dice.choice([0, 100]))


def _thrashing(dice: Dice, priority: int) -> Scenario:
    # So far past RAM that it would still thrash without the steady pod.
    arguments = f"hot=10 leak={dice.randint(60, 80)} max={dice.randint(1950, 2050)} keep=1"
    pod = Pod("subject", arguments, dice.randint(1400, 1500), priority=priority)
    return Scenario(
        (Start(pod), AwaitThrashing(pod.name, to_the_end=False)), (Thrashed(pod.name),), (pod.name,)
    )


def fast_start(dice: Dice) -> Scenario:
    """A pod loads about 900 MiB at 150 MiB/s and stops, which fits"""
    size = dice.randint(880, 980)
    arguments = f"hot=10 leak={dice.randint(140, 160)} max={size}"
    pod = Pod("subject", arguments, dice.randint(64, 128), priority=dice.priority())
    proofs = (Reached(pod.name, size), GrewAt(pod.name, 110), LeastHeadroom(SHORT, 1))
    return Scenario((Grow(pod, size), Rest(15)), proofs)


def parked_read_back(dice: Dice) -> Scenario:
    """A parked pod reads a third of its swapped memory back, once"""
    size = dice.randint(1950, 2050)
    # About this much of it stays in RAM.
    wake = (size - 1350) // 3
    arguments = f"hot=10 leak={dice.randint(50, 65)} max={size} wake={wake}"
    pod = Pod("subject", arguments, dice.randint(1400, 1500), priority=dice.priority())
    steps = (Grow(pod, size - 10), AwaitReadBack(pod.name, wake * 9 // 10), Rest(5))
    return Scenario(
        steps, (Reached(pod.name, 2 * wake, "swap"), Reached(pod.name, wake * 3 // 4, "read_back"))
    )


def daemon_leak(dice: Dice) -> Scenario:
    """A system daemon leaks"""
    daemon = LeakInDaemon(f"hot=10 leak={dice.randint(40, 55)}", dice.randint(100, 300), seconds=75)
    return Scenario((daemon,), (SystemGrew(500),))


def _tenant(size: int) -> Grow:
    """Makes the node fuller, with a pod that stays inside its request."""
    return Grow(Pod("tenant", steady(size), limit=size + 64, guaranteed=True, priority=100), size)


def young_leak(dice: Dice) -> Scenario:
    """On a fuller node, a leak makes a shortage while it is smaller than the steady pod"""
    tenant = _tenant(dice.randint(1070, 1110))
    pod = Pod("subject", f"hot=10 leak={dice.randint(7, 11)}", dice.randint(16, 32))
    proofs = (
        Reached(tenant.pod.name, tenant.mib),
        Reached(pod.name, 60),
        SmallerWhenShort(pod.name, crowd.STEADY.name),
    )
    return Scenario((tenant, Rest(5), Start(pod), AwaitLoss((pod.name,))), proofs, (pod.name,))


def growth_to_limit(dice: Dice) -> Scenario:
    """An important pod grows to its limit, and a batch pod holds more than it can still take"""
    held, limit = dice.randint(780, 860), dice.randint(1100, 1160)
    batch = Pod("batch", steady(held), dice.randint(64, 128), priority=-10)
    size = limit - 50
    arguments = f"hot=10 leak={dice.randint(20, 30)} max={size}"
    grower = Pod(
        "grower", arguments, dice.randint(100, 150), limit, priority=dice.choice([IMPORTANT, 100000])
    )
    steps = (Grow(batch, held), Rest(10), Grow(grower, size))
    return Scenario(steps, (Reached(batch.name, held), Reached(grower.name, size * 3 // 4)), (batch.name,))


def tmpfs_leak(dice: Dice) -> Scenario:
    """A pod leaks into an emptyDir that is backed by memory"""
    arguments = f"hot=20 leak={dice.randint(30, 50)} tmpfs=1"
    pod = Pod("subject", arguments, dice.randint(100, 300), priority=dice.priority(), scratch=IN_MEMORY)
    return replace(leak(pod), proofs=(Reached(pod.name, 500, "shmem"),))


def returning_leak(dice: Dice) -> Scenario:
    """A Deployment brings a leak back each time that it goes"""
    pod = Pod(
        "subject", f"hot=10 leak={dice.randint(55, 70)}", dice.randint(64, 128), priority=dice.priority()
    )
    causes = (pod.name,) * 2
    proofs = (Reached(pod.name, 500), CameBack(pod.name, len(causes)))
    return Scenario((Deploy(pod), AwaitLoss(causes)), proofs, causes)


def dentry_cache(dice: Dice) -> Scenario:
    """A job fills the node's free memory with dentries, which the kernel can drop"""
    size = dice.randint(1050, 1200)
    pod = Pod(
        "subject", f"hot=20 dentries={size}", dice.randint(32, 64), priority=dice.priority(), scratch=ON_DISK
    )
    # The kernel drops some while the job runs.
    filled = size * 3 // 4
    return Scenario((Grow(pod, filled), Rest(25)), (Reached(pod.name, filled, "slab"),))


def full_collection(dice: Dice) -> Scenario:
    """On a full node, the JVM collects a heap that is partly in swap"""
    jvm, swapped, size = crowd.JVM.name, dice.randint(100, 125), dice.randint(1400, 1500)
    arguments = f"hot=10 leak={dice.randint(60, 80)} max={size}"
    parked = Pod("parked", arguments, dice.randint(1100, 1300), priority=dice.priority())
    steps = (SwapOut(jvm, swapped), Grow(parked, size), Rest(5), CollectGarbage(), Rest(5))
    return Scenario(
        steps, (Reached(parked.name, size), Reached(jvm, 80, "swap"), Reached(jvm, 60, "read_back"))
    )


def all_grow(dice: Dice) -> Scenario:
    """On a fuller node, all pods grow a little, and stop just short of a shortage"""
    each = dice.randint(26, 32)
    names = tuple(pod.name for pod in crowd.ELASTIC)
    tenant = _tenant(dice.randint(1220, 1270) - each * len(names))
    steps = (tenant, Rest(5), Swell(each, round(dice.uniform(0.8, 1.2), 2)), Rest(10))
    return Scenario(steps, (AllGrew(names, each * 3 // 4), LeastHeadroom(SHORT, 2 * SHORT)))


def _leaker(dice: Dice, more: str = "") -> Pod:
    arguments = f"hot=10 leak={dice.randint(40, 55)} {more}".strip()
    return Pod("subject", arguments, dice.randint(100, 300), priority=dice.priority())


def crowded_burst(dice: Dice) -> Scenario:
    """A pod allocates as fast as it can"""
    return leak(Pod("subject", "hot=20 leak=1000000", priority=dice.priority()), at_least=200)


def budget_leak(dice: Dice) -> Scenario:
    """A pod leaks behind a disruption budget"""
    pod = _leaker(dice)
    steps = (Shield(pod.name), Start(pod), Endure(pod.name, SHIELDED_SECONDS))
    return Shielded(steps, (Reached(pod.name, 500),), leak=pod.name)


def protected_leak(dice: Dice) -> Scenario:
    """A pod leaks that the agent's config protects, and lets it brake"""
    pod = replace(_leaker(dice), labels=PROTECTED_LABEL)
    return Shielded(
        (Start(pod), Endure(pod.name, SHIELDED_SECONDS)), (Reached(pod.name, 500),), leak=pod.name
    )


def slow_exit(dice: Dice) -> Scenario:
    """A pod leaks, and needs 20 s to shut down"""
    story = leak(_leaker(dice, "linger=20"))
    return Graceful(story.steps, story.proofs, story.causes, seconds=20)


def leak_control(dice: Dice) -> Scenario:
    """A control: a pod does the work of a leak, and frees what it takes"""
    pod = _leaker(dice, "recycle=100")
    return Scenario((Grow(pod, 100), Rest(30)), (LeastHeadroom(2 * SHORT, 1),))


def busy_control(dice: Dice) -> Scenario:
    """A control: a pod allocates and frees as fast as it can, with the CPU load of a burst or of thrashing"""
    pod = Pod("subject", "hot=10 leak=1000000 recycle=100", priority=dice.priority())
    return Scenario((Grow(pod, 100), Rest(30)), (LeastHeadroom(2 * SHORT, 1),))
