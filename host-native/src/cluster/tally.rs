//! What an agent serves at `/v1/verdicts`.

use serde::{Deserialize, Serialize};
use swapwarden_core::node::kube::Workload;

/// How often one workload on one node has had one verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    /// The workload, or a daemon's cgroup.
    #[serde(flatten)]
    pub workload: Workload,
    /// `would-brake`, `braked`, `would-evict` or `evicted`.
    pub verdict: String,
    /// How often.
    pub count: u64,
    /// The Unix time of the last one.
    pub last_at: Option<f64>,
}
