//! Is swap worth it on a fleet, how much, and for whom? Its serialised form is the JSON that users rely on: only add
//! to it. docs/plan.md explains the model.

mod advice;
mod capacity;
mod fleet;
mod limited_swap;
mod workloads;

pub use capacity::{PoolPlan, Range, SwapOption};
pub use fleet::{Fleet, POOL_LABELS};
use serde::Serialize;
pub use workloads::WorkloadPlan;

use crate::base::text::first_few;
use crate::node::sample::Sample;

/// What the operator asks.
#[derive(Clone, Debug)]
pub struct Question {
    /// The sizes of swap to try. With none, a pool's own or, if it has none, some that fit its RAM.
    pub swap_sizes: Vec<u64>,
    /// What the swap disk reads in a second.
    pub disk_rate: u64,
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
    /// A config that offloads the workloads with the most to gain, as YAML. Empty if there are none.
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
        let mut workloads = workloads::sizes(&self);
        let pools = capacity::pools(&self, &workloads, question);
        limited_swap::judge(&mut workloads, &self, &pools);
        let config = advice::config(&self, &workloads);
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
        Plan { notes: notes(&workloads), pools, workloads, nodes, unread: self.unread, config }
    }
}

/// How many more of a node's pod would fit with each size of swap. `None` if the node has no figures.
pub fn copies(sample: &Sample, pod: usize, swap_sizes: &[u64]) -> Option<Vec<Range>> {
    let mut fleet = Fleet::default();
    fleet.add(sample, None);
    capacity::copies(&fleet, &workloads::sizes(&fleet), pod, swap_sizes)
}

fn notes(workloads: &[WorkloadPlan]) -> Vec<String> {
    let unmeasured = workloads.iter().filter(|one| one.hot_bytes.is_none()).count();
    let lowered =
        workloads.iter().filter(|one| one.advised_request_bytes.is_some_and(|new| new < one.request_bytes));
    let lowered: Vec<String> =
        lowered.map(|one| format!("{}/{}", one.workload.namespace, one.workload.name)).collect();
    let notes = [
        (unmeasured > 0).then(|| {
            format!(
                "Nothing has measured what is cold in {unmeasured} of {} workloads, so the gain is a range. Its low end \
                 takes only what is in swap now as cold, and its high end three quarters of a pod. To measure it, turn \
                 offload on for one node.",
                workloads.len()
            )
        }),
        (!lowered.is_empty()).then(|| {
            format!(
                "Under LimitedSwap, a lower request also lowers the swap allowance. Give the swap with swap-for and a \
                 grant before you lower the request of {}.",
                first_few(lowered)
            )
        }),
        Some("More pods are pods like the pool's average one. CPU, addresses and volumes may run out before memory does.".into()),
    ];
    notes.into_iter().flatten().collect()
}
