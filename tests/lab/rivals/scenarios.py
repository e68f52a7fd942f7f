"""Every scenario, by name. Sizes, rates and priorities are drawn from a seed."""

from collections.abc import Callable
from dataclasses import replace

from harness.saved_node import Kind

from . import crowded_scenarios as crowded
from . import small_scenarios as small
from .story import Dice, Scenario

Draw = Callable[[Dice], Scenario]

SMALL: dict[str, Draw] = {
    "A": small.cold_growth,
    "B": small.leak_through_swap,
    "C": small.leak_without_swap,
    "D": small.thrashing,
    "E": small.own_limit,
    "F": small.one_read_back,
    "burst": small.burst(1_000_000),
    "two-leakers": small.two_leakers,
    "page-cache": small.page_cache,
    "system-leak": small.system_leak,
    "balloon": small.balloon,
    "zram": small.zram,
    "large-swap": small.large_swap,
}
CROWDED: dict[str, Draw] = {
    "important-leak": crowded.important_leak,
    "important-thrash": crowded.important_thrashing,
    "fast-start": crowded.fast_start,
    "read-back": crowded.parked_read_back,
    "slow-thrash": crowded.slow_thrashing,
    "daemon-leak": crowded.daemon_leak,
    "young-leak": crowded.young_leak,
    "grow-to-limit": crowded.growth_to_limit,
    "tmpfs-leak": crowded.tmpfs_leak,
    "returning-leak": crowded.returning_leak,
    "dentries": crowded.dentry_cache,
    "full-gc": crowded.full_collection,
    "all-grow": crowded.all_grow,
    "crowded-burst": crowded.crowded_burst,
    "budget-leak": crowded.budget_leak,
    "protected-leak": crowded.protected_leak,
    "slow-exit": crowded.slow_exit,
}
USUAL = SMALL | CROWDED
# They show what a CPU load alone costs, and test no mechanism. They run only when they are named.
CONTROLS: dict[str, Draw] = {"leak-control": crowded.leak_control, "busy-control": crowded.busy_control}
ON_CROWDED_NODE = CROWDED | CONTROLS
# Slower bursts, in MiB/s, to find the fastest that is caught. They run only when they are named.
LADDER = {f"burst-{rate}": small.burst(rate) for rate in (100, 200, 400)}
ALL = USUAL | CONTROLS | LADDER
DAILY = [
    "important-leak",
    "important-thrash",
    "fast-start",
    "read-back",
    "slow-thrash",
    "young-leak",
    "grow-to-limit",
]


def draw(name: str, seed: int) -> Scenario:
    scenario = ALL[name](Dice(f"{name} {seed}"))
    return replace(scenario, node=Kind.CROWDED) if name in ON_CROWDED_NODE else scenario
