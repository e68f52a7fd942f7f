//! Is swap worth it on a fleet, how much, and for whom? Its serialised form is the JSON that users rely on: only add
//! to it. docs/plan.md explains the model.

mod activity;
mod advice;
mod capacity;
mod choice;
mod fleet;
mod group;
mod limited_swap;
mod model;
mod workloads;

use std::collections::BTreeMap;

pub use activity::{BUSY_MILLICORES, STEPS_IN_A_SLICE, Slice};
pub use capacity::{PoolPlan, Range, SwapOption};
pub use fleet::{Fleet, POOL_LABELS};
pub use group::{APP_LABELS, PART_LABELS};
pub use model::Bound;
use serde::Serialize;
pub use workloads::WorkloadPlan;

use self::workloads::Members;
use crate::base::text::first_few;
use crate::node::sample::Sample;

/// What the operator asks.
#[derive(Clone, Debug)]
pub struct Question {
    /// The sizes of swap to try. With none, a pool's own or, if it has none, some that fit its RAM.
    pub swap_sizes: Vec<u64>,
    /// What the swap disk reads in a second.
    pub disk_rate: u64,
    /// The share of dense pods that is in use at once, in place of what the fleet shows.
    pub active: Option<f64>,
    /// What a node costs in an hour, by its instance type or its pool.
    pub prices: BTreeMap<String, f64>,
}

/// The answer for a whole fleet.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Nodes of one kind, by name.
    pub pools: Vec<PoolPlan>,
    /// By namespace, kind and name.
    pub workloads: Vec<WorkloadPlan>,
    /// By name.
    pub nodes: Vec<NodePlan>,
    /// The nodes and files that could not be read, in whole or in part.
    pub unread: Vec<Unread>,
    /// What the figures rest on, and what to beware of.
    pub notes: Vec<String>,
    /// The Helm values that do it, as YAML.
    pub config: String,
}

/// One node as it is.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodePlan {
    /// Its name.
    pub name: String,
    /// Its pool.
    pub pool: String,
    /// How many pods it has.
    pub pods: usize,
    /// Its RAM.
    pub ram_bytes: u64,
    /// Its swap.
    pub swap_bytes: u64,
    /// The part of that which its pods' allowances together do not reach.
    pub unreachable_swap_bytes: u64,
}

/// Something that was left out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unread {
    /// A node or a file.
    pub name: String,
    /// Why.
    pub reason: String,
}

impl Fleet {
    /// Works the plan out.
    pub fn plan(mut self, question: &Question) -> Plan {
        self.unread.sort();
        let (mut workloads, members) = workloads::sizes(&self);
        let (entries, left_out) = choice::choose(&self, &members);
        workloads.iter_mut().zip(left_out).for_each(|(plan, why)| plan.left_out = why);
        let pools = capacity::pools(&self, &members, &entries, question);
        let config = advice::values(&entries, &pools, &mut workloads);
        limited_swap::judge(&mut workloads, &self, &pools);
        let dense = entries.iter().flat_map(|entry| &entry.groups).map(|&group| &members[group]);
        let notes = notes(&self, &dense.collect::<Vec<_>>(), &pools, question);
        let nodes = self.nodes.iter().map(|(name, node)| NodePlan {
            name: name.clone(),
            pool: node.pool.clone(),
            pods: node.pods.len(),
            ram_bytes: node.ram,
            swap_bytes: node.swap,
            unreachable_swap_bytes: node.swap.saturating_sub(node.allowances),
        });
        let nodes = nodes.collect();
        workloads.sort_by(|a, b| a.workload.cmp(&b.workload));
        Plan { notes, pools, workloads, nodes, unread: self.unread, config }
    }
}

/// How a pod and its like would run under `density`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Intent {
    /// `None` is the largest that the node carries.
    pub factor: Option<f64>,
    /// The share of them that is in use at once; `None` is a guess.
    pub active: Option<f64>,
}

/// What one size of swap makes room for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Copies {
    /// How many more pods fit.
    pub more: Range,
    /// The factor with which the least of those do.
    pub factor: f64,
    /// The share that is taken to be in use at once.
    pub active: f64,
}

/// How many more of a node's pod would fit with each size of swap. `None` if the node has no figures. A modelled
/// node can be `overdrawn`: its pods then hold so much more than its RAM.
pub fn copies(
    sample: &Sample,
    overdrawn: u64,
    pod: usize,
    intent: Intent,
    swap_sizes: &[u64],
) -> Option<Vec<Copies>> {
    let mut fleet = Fleet::default();
    fleet.add(sample, None);
    for node in fleet.nodes.values_mut() {
        node.system = node.system.max(fleet::system(sample, node.ram.saturating_add(overdrawn)));
    }
    capacity::copies(&fleet, &workloads::sizes(&fleet).1, pod, intent, swap_sizes)
}

fn notes(fleet: &Fleet, dense: &[&Members], pools: &[PoolPlan], question: &Question) -> Vec<String> {
    let listed = |names: Vec<String>, words: fn(String) -> String| {
        (!names.is_empty()).then(|| words(first_few(names)))
    };
    let closed = fleet.nodes.iter().filter_map(|(name, node)| Some(format!("{name} ({})", node.closed?)));
    let unmeasured = fleet.nodes.values().filter(|node| node.counts()).flat_map(|node| &node.pods);
    let unmeasured = unmeasured.filter(|pod| pod.footprint.is_none()).count();
    let unpriced = pools.iter().filter(|pool| pool.price_per_hour.is_none() && !question.prices.is_empty());
    let by_cpu = pools
        .iter()
        .filter(|pool| pool.dense_pods > 0 && pool.advised().is_some_and(|one| one.limited_by == Bound::Cpu));
    let is_a_moment = dense.iter().any(|one| one.activity.is_none_or(|activity| activity.steps == 1));
    let notes = [
        listed(closed.collect(), |names| format!("These nodes can take no such pods, and are not counted: {names}.")),
        (unmeasured > 0).then(|| {
            format!("The memory of {unmeasured} pods is unknown. Each is taken to be like the others of its workload, or else to fill its request.")
        }),
        listed(unpriced.map(|pool| pool.name.clone()).collect(), |names| {
            format!("--price names neither the instance types nor the pool of {names}, so the money leaves that out.")
        }),
        (is_a_moment && question.active.is_none()).then(|| {
            "One moment does not show the busiest hour, so at least a fifth of the dense pods is taken to be in use at once. \
             Give --prometheus to measure that, or --active to state it."
                .into()
        }),
        dense.iter().any(|one| one.hot.is_none()).then(|| {
            "Nothing has measured what an idle pod keeps in RAM. It is taken to be a tenth at worst and a fiftieth at best, and \
             the config allows for the worst."
                .into()
        }),
        listed(by_cpu.map(|pool| pool.name.clone()).collect(), |names| {
            format!("The CPU requests fill the nodes of {names} first. A cpuFactor in their entries would lower those too.")
        }),
        Some("The count knows nothing of addresses, volumes or affinities, and the money nothing of the disks for swap.".into()),
    ];
    fleet.gaps.iter().cloned().chain(notes.into_iter().flatten()).collect()
}
