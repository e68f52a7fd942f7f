//! The size of each workload's pods, and the request and the swap to give them.

use serde::Serialize;

use super::fleet::Fleet;
use crate::node::kube::Workload;

const MIB: u64 = 1 << 20;
/// A pod that sleeps needs next to nothing, but it has to be able to wake.
const LEAST_REQUEST: u64 = 16 * MIB;

/// One workload. Sizes are those of one pod.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadPlan {
    /// Which one.
    #[serde(flatten)]
    pub workload: Workload,
    /// How many pods it has.
    pub pods: usize,
    /// The largest request among them.
    pub request_bytes: u64,
    /// RAM plus swap of the largest.
    pub footprint_bytes: Option<u64>,
    /// The RAM that one needs in order not to stall: the median of those that have been measured.
    pub hot_bytes: Option<u64>,
    /// The request to set: a fifth more than the hot memory, and at least 16Mi.
    pub advised_request_bytes: Option<u64>,
    /// The swap to give: a tenth more than the footprint, so that all of an idle pod can go.
    pub advised_swap_bytes: Option<u64>,
    /// What LimitedSwap would give it with that request, and with the first size of swap.
    pub limited_swap_bytes: Option<u64>,
    /// Whether that is as much as it should have.
    pub limited_swap_suffices: Option<bool>,
}

fn with_margin(bytes: u64, divisor: u64) -> u64 {
    bytes.saturating_add(bytes / divisor).div_ceil(MIB).saturating_mul(MIB)
}

/// In the order of the fleet's workloads.
pub(super) fn sizes(fleet: &Fleet) -> Vec<WorkloadPlan> {
    let mut members = vec![Vec::new(); fleet.workloads.len()];
    fleet.nodes.values().flat_map(|node| &node.pods).for_each(|pod| members[pod.workload].push(pod));
    let plans = fleet.workloads.iter().zip(members).map(|(known, pods)| {
        let footprints =
            pods.iter().filter_map(|pod| pod.footprint).chain(known.past.iter().map(|past| past.0));
        let footprint_bytes = footprints.max();
        let mut hot: Vec<u64> = pods
            .iter()
            .filter_map(|pod| pod.hot)
            .chain(known.past.iter().filter_map(|past| past.1))
            .collect();
        hot.sort_unstable();
        let hot_bytes = hot.get(hot.len() / 2).copied();
        let may_swap = pods.iter().any(|pod| pod.may_swap);
        WorkloadPlan {
            workload: known.workload.clone(),
            pods: pods.len(),
            request_bytes: pods.iter().map(|pod| pod.request).max().unwrap_or(0),
            footprint_bytes,
            hot_bytes,
            advised_request_bytes: hot_bytes.map(|hot| with_margin(hot, 5).max(LEAST_REQUEST)),
            advised_swap_bytes: footprint_bytes
                .map(|bytes| if may_swap { with_margin(bytes, 10) } else { 0 }),
            limited_swap_bytes: None,
            limited_swap_suffices: None,
        }
    });
    plans.collect()
}
