"""Every scenario, by its name on the command line."""

from harness.trial import Scenario

from . import (
    brakes,
    crowded,
    density,
    diagnosis,
    eviction,
    helm,
    observe,
    offload,
    policy_files,
    restart,
    rule,
    small,
    swap_limits,
    unevictable,
    variants,
    working_day,
)

# What `run` runs, in this order.
CHECKS: dict[str, Scenario] = {
    "A": eviction.cold_growth,
    "B": eviction.leak_through_swap,
    "C": eviction.leak_without_swap,
    "D": eviction.thrashing,
    "E": eviction.thrashing_at_own_limit,
    "F": eviction.one_read_back,
    "ignores-sigterm": eviction.ignores_sigterm,
    "crowded": eviction.important_leak,
    "rule": rule.ci_notebooks_and_jvms,
    "brake-crash": brakes.crash,
    "brake-systemd": brakes.daemon_under_systemd,
    "brake-uninstall": brakes.uninstall,
    "cap-daemon": unevictable.daemon,
    "cap-budget": unevictable.behind_a_budget,
    "freeze": unevictable.protected,
    "offload": offload.to_the_reserve,
    "density-no-swap": density.without_swap,
    "density-kubelet": density.with_limited_swap,
    "density": density.with_density,
    "density-steep": density.with_steep_density,
    "day": working_day.with_density,
    "day-kubelet": working_day.with_limited_swap,
    "restart": restart.first_decision,
    "observe-B": observe.leak,
    "observe-D": observe.thrashing,
    "swap-opt-out": swap_limits.opt_out,
    "swap-opt-in": swap_limits.opt_in_then_lower,
    "crun": variants.crun,
    "gvisor": variants.gvisor,
    "first-page": variants.opt_outs_from_the_first_page,
    "cgroupfs": variants.cgroupfs,
    "drop-in": variants.drop_in,
    "linux-6.1": variants.old_kernel,
    "zswap": variants.zswap,
    "policy-files": policy_files.refused_looping_and_replaced,
    "remedies": diagnosis.remedies,
    "balloon": diagnosis.balloon,
    "recorded-B": diagnosis.recorded_leak,
    "helm": helm.release,
}

# The rest is what `run-rivals` runs, with sizes from a seed.
SMALL: dict[str, Scenario] = {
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
CROWDED: dict[str, Scenario] = {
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
# Those of the published table.
USUAL = SMALL | CROWDED
# They run only when they are named, and only under swapwarden.
AGENT_ONLY: dict[str, Scenario] = {
    "bad-release": crowded.bad_release,
    "important-young-leak": crowded.important_young_leak,
    "upgrade-while-braked": crowded.upgrade_while_braked,
}
# They show what a CPU load alone costs, and test no mechanism. They run only when they are named.
CONTROLS: dict[str, Scenario] = {"leak-control": crowded.leak_control, "busy-control": crowded.busy_control}
ON_CROWDED_NODE = CROWDED | AGENT_ONLY | CONTROLS
# Slower bursts, in MiB/s, to find the fastest that is caught. They run only when they are named.
LADDER = {f"burst-{rate}": small.burst(rate) for rate in (100, 200, 400)}
SEEDED = USUAL | AGENT_ONLY | CONTROLS | LADDER
DAILY = [
    "important-leak",
    "important-thrash",
    "fast-start",
    "read-back",
    "slow-thrash",
    "young-leak",
    "grow-to-limit",
]
