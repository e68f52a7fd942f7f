//! The config of the remedies short of eviction.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::selector::Selector;
use crate::base::units::Size;

/// The taint of a node that should get no more pods. The Cluster Autoscaler knows its prefix, and needs no flag.
pub const FULL_TAINT: &str = "status-taint.cluster-autoscaler.kubernetes.io/swapwarden-full";

/// Slowing the cause of a shortage down before anyone is evicted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Brake {
    /// Brake pods that are over their request.
    pub pods: bool,
    /// With pods: also those that `protect` lists. Critical and static pods are never braked.
    pub protected: bool,
    /// Brake a system daemon that leaks.
    pub daemons: bool,
    /// More daemons that are never braked, each by its unit's name or its cgroup's path.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub never: Vec<String>,
    /// A brake that has bitten for this long is released, unless the node still needs it.
    pub max_seconds: u32,
}

impl Default for Brake {
    fn default() -> Brake {
        Brake { pods: true, protected: true, daemons: true, ..Brake::off() }
    }
}

impl Brake {
    /// No brake of any kind.
    pub fn off() -> Brake {
        Brake { pods: false, protected: false, daemons: false, never: Vec::new(), max_seconds: 1800 }
    }

    /// Whether `never` names this cgroup, or a slice that it lies in. A name may leave out `.service`.
    pub fn spares(&self, cgroup: &str) -> bool {
        let path = format!("/{cgroup}/");
        self.never
            .iter()
            .map(|name| name.trim_start_matches("/sys/fs/cgroup").trim_matches('/'))
            .any(|name| path.contains(&format!("/{name}/")) || path.contains(&format!("/{name}.service/")))
    }

    /// Whether anything may be braked.
    pub fn is_on(&self) -> bool {
        self.pods || self.daemons
    }
}

/// Pushing cold memory out to swap before there is a shortage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Offload {
    /// Pods that any of these selects.
    pub pods: Vec<Selector>,
    /// The most that offloading writes to swap in 24 hours.
    pub max_per_day: Size,
}

impl Default for Offload {
    fn default() -> Offload {
        Offload { pods: Vec::new(), max_per_day: Size(100 << 30) }
    }
}
