//! The size of each group's pods, and what is known of their use.

use std::collections::BTreeMap;

use serde::Serialize;

use super::activity::Activity;
use super::fleet::Fleet;
use crate::node::kube::Workload;

const MIB: u64 = 1 << 20;

/// One workload, or several that are alike. Sizes are those of one pod.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadPlan {
    /// Which one. A `*` stands where its pods differ.
    #[serde(flatten)]
    pub workload: Workload,
    /// How many pods it has.
    pub pods: usize,
    /// The largest request among them, as it was written.
    pub request_bytes: u64,
    /// RAM plus swap of the largest, without page cache.
    pub footprint_bytes: Option<u64>,
    /// The RAM that one needs in order not to stall: the median of those that have been measured.
    pub hot_bytes: Option<u64>,
    /// The share of their time in which its pods have been in use.
    pub active_share: Option<f64>,
    /// The factor that the config gives it, if that takes it.
    pub factor: Option<f64>,
    /// Why the config does not.
    pub left_out: Option<String>,
    /// The request that the factor leaves.
    pub advised_request_bytes: Option<u64>,
    /// The swap to give: a tenth more than the footprint, so that all of an idle pod can go.
    pub advised_swap_bytes: Option<u64>,
    /// What LimitedSwap would give it with that request, and with the first size of swap.
    pub limited_swap_bytes: Option<u64>,
    /// Whether that is as much as it should have.
    pub limited_swap_suffices: Option<bool>,
}

/// A group's pods on the nodes that count.
#[derive(Clone, Default)]
pub(super) struct Members<'a> {
    pub count: usize,
    /// The pool that has most of them.
    pub home: &'a str,
    /// The mean of those that have figures.
    pub footprint: Option<f64>,
    pub hot: Option<u64>,
    pub activity: Option<Activity>,
}

/// Both are in the order of the fleet's groups.
pub(super) fn sizes(fleet: &Fleet) -> (Vec<WorkloadPlan>, Vec<Members<'_>>) {
    let mut placed = vec![Vec::new(); fleet.groups.len()];
    for node in fleet.nodes.values() {
        node.pods.iter().for_each(|pod| placed[pod.group].push((node, pod)));
    }
    let both = fleet.groups.iter().zip(placed).map(|(group, placed)| {
        let pods = || placed.iter().map(|(_, pod)| pod);
        let footprints = || pods().filter_map(|pod| pod.footprint);
        let footprint_bytes = footprints().chain(group.past.iter().map(|past| past.0)).max();
        let mut hot: Vec<u64> =
            pods().filter_map(|pod| pod.hot).chain(group.past.iter().filter_map(|past| past.1)).collect();
        hot.sort_unstable();
        let mut by_pool: BTreeMap<&str, usize> = BTreeMap::new();
        placed
            .iter()
            .filter(|(node, _)| node.counts())
            .for_each(|(node, _)| *by_pool.entry(&node.pool).or_default() += 1);
        let measured = footprints().count();
        let members = Members {
            count: by_pool.values().sum(),
            home: by_pool.iter().max_by_key(|&(_, count)| count).map_or("", |(pool, _)| pool),
            footprint: (measured > 0)
                .then(|| footprints().map(|bytes| bytes as f64).sum::<f64>() / measured as f64),
            hot: hot.get(hot.len() / 2).copied(),
            activity: Activity::of(group.slices.iter()),
        };
        let with_margin = |bytes: u64| bytes.saturating_add(bytes / 10).div_ceil(MIB).saturating_mul(MIB);
        let plan = WorkloadPlan {
            workload: group.workload.clone(),
            pods: placed.len(),
            request_bytes: pods().map(|pod| pod.request).max().unwrap_or(0),
            footprint_bytes,
            hot_bytes: members.hot,
            active_share: members.activity.map(|activity| (activity.mean * 1000.0).round() / 1000.0),
            factor: None,
            left_out: None,
            advised_request_bytes: None,
            advised_swap_bytes: footprint_bytes
                .map(|bytes| if pods().any(|pod| pod.may_swap) { with_margin(bytes) } else { 0 }),
            limited_swap_bytes: None,
            limited_swap_suffices: None,
        };
        (plan, members)
    });
    both.unzip()
}
