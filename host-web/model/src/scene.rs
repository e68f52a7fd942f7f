//! What a user has changed. Links store these types, so only add to them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use swapwarden_core::base::api::SwapBehavior;
use swapwarden_core::tools::plan::Intent;

/// Everything but the node itself that a decision rests on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    /// Changes to the node.
    pub edits: Edits,
    /// By name, over those of the config. Each policy takes those that it has, as with `--set`.
    pub settings: BTreeMap<String, Value>,
    /// The agent's config. Its overrides apply to whichever node is shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Value>,
    /// What "Fit more" is asked.
    #[serde(skip_serializing_if = "is_unset")]
    pub density: Intent,
}

fn is_unset(intent: &Intent) -> bool {
    *intent == Intent::default()
}

/// Changes to a node. Sizes are bytes, and `None` leaves a figure as it was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Edits {
    /// Its RAM.
    pub ram: Option<u64>,
    /// Its swap.
    pub swap: Option<u64>,
    /// A balloon that MemTotal does not show.
    pub balloon: Option<u64>,
    /// The kubelet's `swapBehavior`.
    pub swap_behavior: Option<SwapBehavior>,
    /// The kubelet's hard threshold on `memory.available`; 0 is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubelet_threshold: Option<u64>,
    /// By `namespace/name`. A name that the node does not have adds a pod.
    pub pods: BTreeMap<String, PodEdit>,
}

/// Changes to a pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PodEdit {
    /// It is gone.
    pub removed: bool,
    /// Its memory request; 0 is none.
    pub request: Option<u64>,
    /// Its memory limit; 0 is none.
    pub limit: Option<u64>,
    /// Its priority.
    pub priority: Option<i32>,
    /// Its working set.
    pub ram: Option<u64>,
    /// Its swap use.
    pub swap: Option<u64>,
    /// Its swap annotation.
    pub choice: Option<Choice>,
}

/// What a pod's annotation says about swap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Choice {
    /// Nothing.
    Unstated,
    /// It opts in.
    Enabled,
    /// It opts out.
    Disabled,
}
