//! What the page draws. Sizes are bytes, and a pod is named by its index in `pods`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use swapwarden_core::base::api::{Level, Qos, SwapBehavior, Term};
use swapwarden_core::decide::account::Account;

use crate::scene::Choice;

/// A node with the user's changes, and what each policy makes of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// The node.
    pub node: Node,
    /// Its pods, the largest before the changes first.
    pub pods: Vec<Pod>,
    /// The chosen pod or, with none, the default policy's first in line.
    pub chosen: Option<usize>,
    /// Each policy's name, and its ruling or how it failed.
    pub rulings: Vec<(String, Result<Ruling, String>)>,
    /// The policy that the agent would run: the config's, else the default.
    pub leading: String,
    /// The config's settings for this node.
    pub configured: BTreeMap<String, Value>,
    /// Where the model departs from what was asked for, and what is wrong with pods' annotations.
    pub warnings: Vec<String>,
}

/// A node's memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// Its name.
    pub name: Option<String>,
    /// Its RAM before the changes.
    pub original_ram: Option<u64>,
    /// Its RAM.
    pub ram: Option<u64>,
    /// RAM that is left.
    pub available: Option<u64>,
    /// RAM that looks left to the kubelet.
    pub kubelet_available: Option<u64>,
    /// A balloon that MemTotal does not show.
    pub balloon: u64,
    /// Its swap.
    pub swap: Option<u64>,
    /// Swap that is free.
    pub swap_free: Option<u64>,
    /// The part of that which the default policy finds that pods can reach.
    pub reachable_swap: Option<u64>,
    /// The kubelet's `swapBehavior`.
    pub swap_behavior: SwapBehavior,
    /// The kubelet's thresholds on `memory.available`.
    pub ram_thresholds: Vec<(Level, u64)>,
    /// Its thresholds on `swap.available`.
    pub swap_thresholds: Vec<(Level, u64)>,
    /// By how much the changed node cannot hold its pods.
    pub shortfall: u64,
    /// How much more than its RAM is in use.
    pub overdrawn: u64,
}

/// A pod's figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pod {
    /// `namespace/name`.
    pub key: String,
    /// Its class.
    pub qos: Qos,
    /// Its priority.
    pub priority: i32,
    /// Its memory request.
    pub request: u64,
    /// Its memory limit.
    pub limit: Option<u64>,
    /// Its working set.
    pub ram: Option<u64>,
    /// Its swap use.
    pub swap: Option<u64>,
    /// How much more RAM and swap it has than before the changes.
    pub grown: i64,
    /// The swap that it may use, by the default policy.
    pub allowance: Option<u64>,
    /// Its swap annotation.
    pub choice: Choice,
    /// It is never evicted.
    pub protected: bool,
}

/// What a policy does about a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Act {
    /// Nothing.
    None,
    /// It waits.
    Wait,
    /// A guard rail holds it back.
    Hold,
    /// It evicts.
    Evict,
}

/// One policy's decision, with the terms of the chosen pod only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    /// How short memory is.
    pub level: Level,
    /// What is left by its signal.
    pub available: Option<i64>,
    /// The whole.
    pub capacity: Option<u64>,
    /// Where the signal fires.
    pub threshold: Option<u64>,
    /// Why it finds that level.
    pub pressure_reason: String,
    /// What it does.
    pub act: Act,
    /// Why.
    pub act_reason: String,
    /// The victim or, with none, the first pod that could be one. `None` where use is unknown.
    pub first: Option<usize>,
    /// The limit of each brake that it sets, by a pod's `namespace/name` or a daemon's cgroup.
    pub brakes: BTreeMap<String, u64>,
    /// Its order: each pod, its place, and whether it is an offender.
    pub order: Vec<(usize, String, bool)>,
    /// Why the chosen pod has its place.
    pub placement: Option<Placement>,
}

/// Why a pod has its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// In the policy's words.
    pub reason: String,
    /// The figures that placed it.
    pub terms: Vec<Term>,
    /// What puts the pod before it ahead or, if it is first, what puts it ahead of the second.
    pub comparison: Option<String>,
    /// The swap limit that the policy gives each of its containers, in words.
    pub limits: Vec<String>,
}

/// What happens as one pod grows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    /// The pod, as `namespace/name`.
    pub pod: String,
    /// Its RAM and swap at the start.
    pub from: u64,
    /// Each policy's name, and what happens in order or how the policy failed.
    pub stories: Vec<(String, Result<Vec<Step>, String>)>,
}

/// One thing that happens as a pod grows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The growing pod's RAM and swap by then.
    pub size: u64,
    /// What happens.
    pub event: Event,
    /// Why.
    pub reason: String,
}

/// What can happen as a pod grows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// The policy evicts this pod.
    Evict(String),
    /// The policy fires, and a guard rail holds it back.
    Hold,
    /// The pod is gone, and the node is calm.
    Calm,
    /// The kernel's OOM killer comes first.
    OutOfMemory,
    /// The model has gone as far as it goes.
    Unfinished,
}

/// A recording, replayed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// Each round's time from the start, and what happened on the node since the round before.
    pub rounds: Vec<(f64, Vec<String>)>,
    /// What the agent decided, with its policy's name.
    pub agent: Track,
    /// The agent acted on its decisions.
    pub is_enforced: bool,
    /// What each policy decides.
    pub tracks: Vec<Track>,
    /// The pods and daemons that grew most, and then the largest steady pods.
    pub courses: Vec<Course>,
    /// How many pods were steady in all.
    pub steady_pods: usize,
    /// The policies that failed, and what is missing from the recording.
    pub notes: Vec<String>,
}

impl Timeline {
    /// The time of a round.
    pub fn seconds(&self, round: usize) -> f64 {
        self.rounds.get(round).or(self.rounds.last()).map_or(0.0, |(seconds, _)| *seconds)
    }

    /// The time of a track's first round in which `pick` finds something, and that.
    pub fn first<'a, T>(&self, track: &'a Track, pick: impl Fn(&'a Stance) -> Option<T>) -> Option<(f64, T)> {
        let mut stances = self.rounds.iter().zip(&track.stances);
        stances.find_map(|((seconds, _), stance)| Some((*seconds, pick(stance.as_ref()?)?)))
    }

    /// The last round up to a time. A browser rounds a slider's value, which must still reach the last round.
    pub fn round_at(&self, now: f64) -> usize {
        self.rounds.partition_point(|(seconds, _)| *seconds <= now + 1e-6).saturating_sub(1)
    }
}

/// The size of a pod or a daemon over time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Course {
    /// `namespace/name`, or a cgroup.
    pub subject: String,
    /// Its RAM and swap in each round.
    pub sizes: Vec<Option<u64>>,
    /// How far it rose; `None` if it is steady.
    pub grown: Option<u64>,
}

/// What is hot and what is cold, and how many more of one pod would fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    /// The pod, as `namespace/name`.
    pub pod: String,
    /// For evenly spaced sizes of swap, and the node's own.
    pub copies: Vec<Copies>,
    /// The share of its like that is taken to be in use at once.
    pub active: f64,
    /// The largest first.
    pub pods: Vec<Warmth>,
}

/// How many more pods one size of swap makes room for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Copies {
    /// The size.
    pub swap: u64,
    /// The low end.
    pub least: u64,
    /// The high end.
    pub most: u64,
    /// What their requests are divided by.
    pub factor: f64,
}

/// A pod's memory, by how much it is used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warmth {
    /// `namespace/name`.
    pub key: String,
    /// What offloading has found it to need in RAM.
    pub hot: u64,
    /// What it does without.
    pub cold: u64,
    /// What nothing has measured.
    pub unknown: u64,
}

/// The decisions of one policy over time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Track {
    /// Its name.
    pub policy: String,
    /// One for each round; `None` in a round that only supplies history.
    pub stances: Vec<Option<Stance>>,
    /// The time and reason of its first eviction or, with none, its first hold.
    pub first_action: Option<(f64, String)>,
    /// From then on the recording is not this policy's future.
    pub diverges_at: Option<f64>,
}

/// One decision, in short.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stance {
    /// How short memory is.
    pub level: Level,
    /// What is left by its signal.
    pub available: Option<i64>,
    /// What it does.
    pub act: Act,
    /// The pod that goes, as `namespace/name`.
    pub victim: Option<String>,
    /// Who took the memory since when.
    pub account: Option<Account>,
    /// The limit of each brake, by a pod's `namespace/name` or a daemon's cgroup.
    pub brakes: BTreeMap<String, u64>,
}

impl From<&swapwarden_core::decide::decision::Action> for Act {
    fn from(action: &swapwarden_core::decide::decision::Action) -> Act {
        use swapwarden_core::decide::decision::Action;
        match action {
            Action::None => Act::None,
            Action::Wait => Act::Wait,
            Action::Hold { .. } => Act::Hold,
            Action::Evict { .. } => Act::Evict,
        }
    }
}
