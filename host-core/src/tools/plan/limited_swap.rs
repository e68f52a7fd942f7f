//! Whether the kubelet's LimitedSwap alone would give each workload the swap that it should have.

use super::capacity::PoolPlan;
use super::fleet::Fleet;
use super::workloads::WorkloadPlan;

/// Of a workload's pods, the one that would get least counts.
pub(super) fn judge(plans: &mut [WorkloadPlan], fleet: &Fleet, pools: &[PoolPlan]) {
    for node in fleet.nodes.values() {
        let pool = pools.binary_search_by_key(&&node.pool, |pool| &pool.name).ok().map(|index| &pools[index]);
        let swap = pool.and_then(|pool| pool.options.first()).map_or(node.swap, |option| option.swap_bytes);
        for pod in &node.pods {
            let plan = &mut plans[pod.group];
            let request = plan
                .advised_request_bytes
                .filter(|_| pod.eligible_request > 0)
                .unwrap_or(pod.eligible_request);
            let given = u64::try_from(u128::from(request) * u128::from(swap) / u128::from(node.ram))
                .unwrap_or(u64::MAX);
            let least = plan.limited_swap_bytes.map_or(given, |other| other.min(given));
            plan.limited_swap_bytes = Some(least);
            plan.limited_swap_suffices = plan.advised_swap_bytes.map(|advised| least >= advised);
        }
    }
}
