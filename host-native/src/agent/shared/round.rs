//! What the agent last found, for its metrics, its servers and its recorder.

use std::sync::Arc;

use swapwarden_core::decide::config::{Config, Mode};
use swapwarden_core::decide::decision::Decision;
use swapwarden_core::node::sample::Sample;
use swapwarden_core::tools::doctor::Finding;

/// A finished round.
pub struct Round {
    pub mode: Mode,
    pub sample: Sample,
    pub decision: Decision,
    pub config: Arc<Config>,
    /// The pod annotations that the policy reads.
    pub annotations: Vec<String>,
}

/// The last results of doctor's checks.
#[derive(Default)]
pub struct Checkup {
    pub findings: Vec<Finding>,
    pub balloon_bytes: Option<u64>,
}
