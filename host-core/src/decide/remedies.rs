//! What a round concludes about brakes and offloading. It is part of the JSON that users rely on: only add to it.

use serde::{Deserialize, Serialize};

/// A brake that is wanted, in force, or refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BrakeDecision {
    /// Whom it is for.
    #[serde(flatten)]
    pub subject: Braked,
    /// What happens.
    pub action: BrakeAction,
    /// With `brake`, the RAM above which it is slowed down.
    pub limit_bytes: Option<u64>,
    /// The limit of the brake that is in force.
    pub current_limit_bytes: Option<u64>,
    /// With `brake`, the RAM above which the kernel kills in it.
    #[serde(default)]
    pub cap_bytes: Option<u64>,
    /// The cap that is in force.
    #[serde(default)]
    pub current_cap_bytes: Option<u64>,
    /// With `brake`, its processes are to be frozen.
    #[serde(default)]
    pub freeze: bool,
    /// They are frozen now.
    #[serde(default)]
    pub frozen: bool,
    /// For how long that brake has been slowing it down.
    pub biting_seconds: Option<f64>,
    /// Why.
    pub reason: String,
}

/// A pod or a daemon.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Braked {
    /// A pod.
    Pod {
        /// Its namespace.
        namespace: String,
        /// Its name.
        name: String,
        /// Its UID.
        uid: String,
    },
    /// A cgroup outside the pods.
    Daemon {
        /// Its path below the root of the tree.
        cgroup: String,
    },
}

impl Braked {
    /// `namespace/name`, or the cgroup's path.
    pub fn key(&self) -> String {
        match self {
            Braked::Pod { namespace, name, .. } => format!("{namespace}/{name}"),
            Braked::Daemon { cgroup } => cgroup.clone(),
        }
    }

    /// What tells it from an earlier one of the same name.
    pub(crate) fn identity(&self) -> String {
        match self {
            Braked::Pod { uid, .. } if !uid.is_empty() => uid.clone(),
            _ => self.key(),
        }
    }
}

/// What happens to a brake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BrakeAction {
    /// It is set, or kept.
    Brake,
    /// It is in force, and is taken off.
    Release,
    /// The policy wants it, and a guard rail forbids it.
    Refuse,
}

/// The state of offloading.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OffloadDecision {
    /// Why the node should get no more pods, if that is so.
    pub full: Option<String>,
    /// The chosen pods, in the order in which their steps are taken.
    pub pods: Vec<PodOffload>,
}

/// One pod's part in offloading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodOffload {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// What is pushed out to swap in this round.
    pub bytes: u64,
    /// The RAM that it needs in order not to stall, once that has been found.
    pub hot_bytes: Option<u64>,
    /// Why.
    pub reason: String,
}
