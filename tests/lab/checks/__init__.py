"""Every check, in the order in which they run. Each gets a fresh node, and its docstring is its help."""

from harness.trial import Check

from . import crowded, diagnosis, eviction, helm, observe, policy_files, restart, swap_limits, variants

ALL: dict[str, Check] = {
    "A": eviction.cold_growth,
    "B": eviction.leak_through_swap,
    "C": eviction.leak_without_swap,
    "D": eviction.thrashing,
    "E": eviction.thrashing_at_own_limit,
    "F": eviction.one_read_back,
    "ignores-sigterm": eviction.ignores_sigterm,
    "crowded": crowded.important_leak,
    "restart": restart.first_decision,
    "observe-B": observe.leak,
    "observe-D": observe.thrashing,
    "swap-opt-out": swap_limits.opt_out,
    "swap-opt-in": swap_limits.opt_in_then_lower,
    "crun": variants.crun,
    "gvisor": variants.gvisor,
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
