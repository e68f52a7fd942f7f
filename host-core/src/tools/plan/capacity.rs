//! What each size of swap would gain on each pool. A node is full where the default policy would taint it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Question;
use super::fleet::{Fleet, FleetNode, FleetPod};
use super::workloads::WorkloadPlan;
use crate::base::units::whole;

const MIB: f64 = (1 << 20) as f64;
/// The most of a pod that is taken to be cold where nothing has measured it.
const MOST_COLD_SHARE: f64 = 0.75;
/// What each pod costs outside its own cgroup: its shim, and its part of the kubelet and the runtime.
const RUNTIME_BYTES: f64 = 8.0 * MIB;
const USABLE_SWAP_SHARE: f64 = 0.9;

/// Both ends are the same where every pod has been measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Range {
    /// If only what is known to be cold is.
    pub least: u64,
    /// If most of the rest is cold too.
    pub most: u64,
}

/// Nodes of one kind.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolPlan {
    /// Its label's value, or the size of its nodes.
    pub name: String,
    /// How many of its nodes have figures. Only those count below.
    pub nodes: usize,
    /// The pods on them.
    pub pods: usize,
    /// Their RAM together.
    pub ram_bytes: u64,
    /// How many more pods would fit with no swap.
    pub more_pods_without_swap: u64,
    /// One for each size of swap.
    pub options: Vec<SwapOption>,
}

/// One size of swap on each node of a pool. Sizes and counts are for the whole pool.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SwapOption {
    /// The swap of one node.
    pub swap_bytes: u64,
    /// The RAM that offloading today's pods would free.
    pub freed_ram_bytes: Range,
    /// The swap that no pod could reach under LimitedSwap, with today's requests and no grant.
    pub unreachable_swap_bytes: u64,
    /// How many more pods would fit, with offloading and the advised requests.
    pub more_pods: Range,
    /// How long the fullest node would then need to read all its swap back.
    pub wake_seconds: Range,
}

/// Some pods together, in bytes.
#[derive(Clone, Copy, Default)]
struct Load {
    pods: f64,
    hot: f64,
    cold: f64,
    swapped: f64,
    request: f64,
}

impl Load {
    fn plus(self, other: Load) -> Load {
        Load {
            pods: self.pods + other.pods,
            hot: self.hot + other.hot,
            cold: self.cold + other.cold,
            swapped: self.swapped + other.swapped,
            request: self.request + other.request,
        }
    }
}

/// One guess at what is cold.
struct Guess<'a> {
    workloads: &'a [WorkloadPlan],
    /// For a pod of a workload that has not been measured.
    cold_share: f64,
}

impl Guess<'_> {
    fn load(&self, pod: &FleetPod) -> Load {
        let workload = &self.workloads[pod.workload];
        let footprint = pod.footprint.or(workload.footprint_bytes).unwrap_or(pod.request) as f64;
        let cold = match pod.hot.or(workload.hot_bytes) {
            _ if !pod.may_swap => 0.0,
            Some(hot) => (footprint - hot as f64).max(0.0),
            None => (footprint * self.cold_share).max(pod.swapped as f64),
        };
        let request = workload.advised_request_bytes.map_or(pod.request, |advised| advised.min(pod.request));
        Load { pods: 1.0, hot: footprint - cold, cold, swapped: pod.swapped as f64, request: request as f64 }
    }

    fn sum<'a>(&self, pods: impl Iterator<Item = &'a FleetPod>) -> Load {
        pods.map(|pod| self.load(pod)).fold(Load::default(), Load::plus)
    }

    /// The RAM freed, the further pods, and the most that one node then has in swap.
    fn gain(&self, nodes: &[&FleetNode], swap: f64) -> [f64; 3] {
        let usual = self.sum(movable(nodes));
        nodes.iter().fold([0.0; 3], |[freed, more, fullest], node| {
            let load = self.sum(node.pods.iter());
            let fit = more_pods(node, load, usual, swap);
            let in_swap = (load.cold + fit * usual.cold / usual.pods.max(1.0)).min(swap);
            [freed + (load.cold.min(swap) - load.swapped).max(0.0), more + fit, in_swap.max(fullest)]
        })
    }
}

fn movable<'a>(nodes: &'a [&FleetNode]) -> impl Iterator<Item = &'a FleetPod> {
    nodes.iter().flat_map(|node| &node.pods).filter(|pod| !pod.is_one_per_node)
}

/// `usual` holds the pods whose average is added.
fn more_pods(node: &FleetNode, load: Load, usual: Load, swap: f64) -> f64 {
    if usual.pods == 0.0 {
        return 0.0;
    }
    let fit = |room: f64, all: f64| if all > 0.0 { room / (all / usual.pods) } else { f64::INFINITY };
    let ram = node.ram as f64;
    // The defaults of full-below and hard-headroom.
    let kept_free = (0.15 * ram).max(2.0 * (0.1 * ram).min(512.0 * MIB));
    let (for_hot, hot) = (ram - node.system as f64 - load.hot, usual.hot + usual.pods * RUNTIME_BYTES);
    let while_swap_lasts =
        fit(for_hot - kept_free, hot).min(fit(USABLE_SWAP_SHARE * swap - load.cold, usual.cold));
    // A node with no swap left keeps twice as much RAM free. One that never had any is not offloaded.
    let kept_free = if swap > 0.0 { 2.0 * kept_free } else { kept_free };
    let beyond =
        fit(for_hot - kept_free, hot).min(fit(for_hot - kept_free + swap - load.cold, hot + usual.cold));
    let scheduled =
        fit(node.allocatable as f64 - load.request, usual.request).min(f64::from(node.most_pods) - load.pods);
    while_swap_lasts.max(beyond).min(scheduled).max(0.0).floor()
}

/// How many more of one pod would fit on the fleet's only node, with each size of swap.
pub(super) fn copies(
    fleet: &Fleet,
    workloads: &[WorkloadPlan],
    pod: usize,
    sizes: &[u64],
) -> Option<Vec<Range>> {
    let node = fleet.nodes.values().find(|node| node.has_figures)?;
    let pod = node.pods.get(pod)?;
    let fit = |cold_share, swap: u64| {
        let guess = Guess { workloads, cold_share };
        whole(more_pods(node, guess.sum(node.pods.iter()), guess.load(pod), swap as f64))
    };
    let range = |&swap| Range {
        least: fit(0.0, swap).min(fit(MOST_COLD_SHARE, swap)),
        most: fit(MOST_COLD_SHARE, swap),
    };
    Some(sizes.iter().map(range).collect())
}

/// By name.
pub(super) fn pools(fleet: &Fleet, workloads: &[WorkloadPlan], question: &Question) -> Vec<PoolPlan> {
    let mut members: BTreeMap<&String, Vec<&FleetNode>> = BTreeMap::new();
    for node in fleet.nodes.values().filter(|node| node.has_figures) {
        members.entry(&node.pool).or_default().push(node);
    }
    members.into_iter().map(|(name, nodes)| pool(name, &nodes, workloads, question)).collect()
}

fn pool(name: &str, nodes: &[&FleetNode], workloads: &[WorkloadPlan], question: &Question) -> PoolPlan {
    let guess = |cold_share| Guess { workloads, cold_share };
    let is_measured = |pod: &&FleetPod| workloads[pod.workload].hot_bytes.is_some();
    let measured = guess(0.0).sum(movable(nodes).filter(is_measured));
    let share = measured.cold / (measured.hot + measured.cold).max(1.0);
    // Where most pods have been measured, the rest are taken to be like them.
    let is_typical = 2.0 * measured.pods > movable(nodes).count() as f64;
    let (low, high) = (guess(0.0), guess(if is_typical { share } else { share.max(MOST_COLD_SHARE) }));

    let option = |swap_bytes: u64| {
        let swap = swap_bytes as f64;
        let (least, most) = (low.gain(nodes, swap), high.gain(nodes, swap));
        let range = |index: usize, unit: f64| Range {
            least: whole(least[index].min(most[index]) / unit),
            most: whole(most[index] / unit),
        };
        let unreachable = nodes.iter().map(|node| {
            let eligible: f64 = node.pods.iter().map(|pod| pod.eligible_request as f64).sum();
            swap * (1.0 - eligible / node.ram as f64).max(0.0)
        });
        SwapOption {
            swap_bytes,
            freed_ram_bytes: range(0, 1.0),
            unreachable_swap_bytes: whole(unreachable.sum()),
            more_pods: range(1, 1.0),
            wake_seconds: range(2, question.disk_rate.max(1) as f64),
        }
    };
    let largest = |size: fn(&FleetNode) -> u64| nodes.iter().map(|node| size(node)).max().unwrap_or(0);
    let ram = largest(|node| node.ram).div_ceil(1 << 30).saturating_mul(1 << 30);
    let sizes = match largest(|node| node.swap) {
        _ if !question.swap_sizes.is_empty() => question.swap_sizes.clone(),
        0 => vec![ram / 2, ram, ram.saturating_mul(2)],
        own => vec![own],
    };
    PoolPlan {
        name: name.into(),
        nodes: nodes.len(),
        pods: nodes.iter().map(|node| node.pods.len()).sum(),
        ram_bytes: nodes.iter().map(|node| node.ram).fold(0, u64::saturating_add),
        more_pods_without_swap: whole(low.gain(nodes, 0.0)[1]),
        options: sizes.into_iter().map(option).collect(),
    }
}
