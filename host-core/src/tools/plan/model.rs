//! How many pods fit on a node: by their requests, their CPU, the pod limit, and the RAM and swap that they need.

use std::iter::Sum;
use std::ops::{Add, Mul};

use serde::Serialize;

use super::fleet::{FleetNode, FleetPod};
use super::workloads::Members;
use crate::decide::config::MOST_FACTOR;
use crate::tools::doctor::largest_factor;

const MIB: f64 = (1 << 20) as f64;
/// What each pod costs outside its own cgroup: its shim, and its part of the kubelet and the runtime.
const RUNTIME_BYTES: f64 = 8.0 * MIB;
const USABLE_SWAP_SHARE: f64 = 0.9;
/// The part of an idle pod that stays in RAM where nothing has measured that: at worst, and at best.
pub(super) const IDLE_HOT_SHARES: [f64; 2] = [0.1, 0.02];

/// What stops a pool from needing fewer nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bound {
    /// More swap would carry a larger factor.
    Swap,
    /// The memory of the pods that are in use, or that are not dense.
    HotMemory,
    /// The CPU requests.
    Cpu,
    /// The most pods on a node.
    Pods,
}

/// Some pods together.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub pods: f64,
    pub request: f64,
    pub millicores: f64,
    /// What has to be in RAM at the busiest time, and the rest.
    pub hot: f64,
    pub cold: f64,
    /// What is in swap now.
    pub swapped: f64,
}

impl Load {
    fn zip(self, other: Load, join: fn(f64, f64) -> f64) -> Load {
        Load {
            pods: join(self.pods, other.pods),
            request: join(self.request, other.request),
            millicores: join(self.millicores, other.millicores),
            hot: join(self.hot, other.hot),
            cold: join(self.cold, other.cold),
            swapped: join(self.swapped, other.swapped),
        }
    }

    /// A pod as it runs with no swap. One with no figures is taken to be like the others, or to fill its request.
    pub fn plain(pod: &FleetPod, members: &Members) -> Load {
        let (request, millicores, swapped) = (pod.request as f64, pod.millicores as f64, pod.swapped as f64);
        let hot = pod.footprint.map(|bytes| bytes as f64).or(members.footprint).unwrap_or(request);
        Load { pods: 1.0, request, millicores, hot, cold: 0.0, swapped }
    }

    /// Likewise under `density`. A pod that is in use needs all its memory, for the `active` share of the time.
    pub fn dense(
        pod: &FleetPod,
        members: &Members,
        factor: f64,
        (active, idle_hot_share): (f64, f64),
    ) -> Load {
        let plain = Load::plain(pod, members);
        let idle = members.hot.map_or(plain.hot * idle_hot_share, |hot| plain.hot.min(hot as f64));
        let cold = (1.0 - active) * (plain.hot - idle);
        Load { request: lowered(plain.request, factor), hot: plain.hot - cold, cold, ..plain }
    }

    /// One of these pods, on average.
    pub fn mean(self) -> Load {
        self * self.pods.max(1.0).recip()
    }
}

/// As the webhook rounds it.
pub(super) fn lowered(request: f64, factor: f64) -> f64 {
    ((request / factor / MIB).ceil() * MIB).min(request)
}

impl Add for Load {
    type Output = Load;

    fn add(self, other: Load) -> Load {
        self.zip(other, f64::add)
    }
}

impl Mul<f64> for Load {
    type Output = Load;

    fn mul(self, times: f64) -> Load {
        let each =
            Load { pods: times, request: times, millicores: times, hot: times, cold: times, swapped: times };
        self.zip(each, f64::mul)
    }
}

impl Sum for Load {
    fn sum<I: Iterator<Item = Load>>(loads: I) -> Load {
        loads.fold(Load::default(), Load::add)
    }
}

/// What a pool's mean node has left beside the pods that every node runs.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pods: f64,
    request: f64,
    millicores: f64,
    allocatable: f64,
    /// With the reserve in it.
    ram: f64,
    reserve: f64,
    pub swap: f64,
}

impl Room {
    pub fn of(nodes: &[&FleetNode], members: &[Members]) -> Room {
        let mean = |figure: &dyn Fn(&FleetNode) -> f64| {
            nodes.iter().map(|node| figure(node)).sum::<f64>() / nodes.len() as f64
        };
        let fixed = nodes.iter().flat_map(|node| &node.pods).filter(|pod| pod.is_one_per_node);
        let fixed = fixed.map(|pod| Load::plain(pod, &members[pod.group])).sum::<Load>()
            * (nodes.len() as f64).recip();
        let (ram, allocatable) = (mean(&|node| node.ram as f64), mean(&|node| node.allocatable as f64));
        Room {
            pods: mean(&|node| node.most_pods.into()) - fixed.pods,
            request: allocatable - fixed.request,
            millicores: mean(&|node| node.millicores.map_or(f64::INFINITY, |amount| amount as f64))
                - fixed.millicores,
            allocatable,
            ram: ram - mean(&|node| node.system as f64) - fixed.hot,
            // The defaults of full-below and hard-headroom.
            reserve: (0.15 * ram).max(2.0 * (0.1 * ram).min(512.0 * MIB)),
            swap: 0.0,
        }
    }

    pub fn with_swap(self, swap: u64) -> Room {
        Room { swap: swap as f64, ..self }
    }

    /// Pods that wake may use half of the reserve, which is what it is for.
    pub fn for_hot(&self) -> f64 {
        self.ram - if self.swap > 0.0 { self.reserve / 2.0 } else { self.reserve }
    }

    /// How many nodes the load fills by each measure. A node holds only whole pods of the `usual` size.
    fn fills(&self, load: Load, usual: Load) -> [(f64, Option<Bound>); 5] {
        let share = |amount: f64, room: f64| if amount > 0.0 { amount / room.max(1.0) } else { 0.0 };
        let whole_pods = |room: f64, each: f64| {
            if each > 0.0 && room >= each { (room / each).floor() * each } else { room }
        };
        let hot = load.hot + load.pods * RUNTIME_BYTES;
        [
            (share(load.request, whole_pods(self.request, usual.request)), None),
            (share(hot + load.cold, self.for_hot() + USABLE_SWAP_SHARE * self.swap), Some(Bound::Swap)),
            (share(hot, self.for_hot()), Some(Bound::HotMemory)),
            (share(load.millicores, whole_pods(self.millicores, usual.millicores)), Some(Bound::Cpu)),
            (share(load.pods, self.pods), Some(Bound::Pods)),
        ]
    }

    /// The nodes that the load needs, and what binds unless it is the memory requests.
    pub fn nodes_for(&self, load: Load, usual: Load) -> (f64, Option<Bound>) {
        self.fills(load, usual).into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    }

    /// How many more `usual` pods fit beside the load, on so many nodes.
    pub fn more(&self, nodes: usize, load: Load, usual: Load) -> f64 {
        let measures = self.fills(load, usual).into_iter().zip(self.fills(usual, usual));
        let each = measures
            .filter(|(_, (one, _))| *one > 0.0)
            .map(|((all, _), (one, _))| (nodes as f64 - all) / one);
        each.reduce(f64::min).map_or(0.0, |count| (count + 1e-6).floor().max(0.0))
    }

    /// The largest factor, in tenths, at which a node that the scheduler fills with such pods still holds them.
    /// `pod` has its written request.
    pub fn factor_for(&self, pod: Load) -> (f64, Bound) {
        let [_, (in_all, _), (hot, _), ..] = self.fills(pod, Load::default());
        let by_request = pod.request / self.request.max(1.0);
        let of_swap = largest_factor(self.swap, self.allocatable).min(by_request / in_all);
        let (factor, bound) = if of_swap < by_request / hot {
            (of_swap, Bound::Swap)
        } else {
            (by_request / hot, Bound::HotMemory)
        };
        ((factor.clamp(1.0, MOST_FACTOR) * 10.0).floor() / 10.0, bound)
    }
}
