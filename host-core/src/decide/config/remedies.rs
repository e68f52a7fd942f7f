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
    /// A brake that has bitten for this long is released, and is not set again for as long.
    pub max_seconds: u32,
}

impl Default for Brake {
    fn default() -> Brake {
        Brake { pods: false, protected: false, daemons: false, max_seconds: 1800 }
    }
}

impl Brake {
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
