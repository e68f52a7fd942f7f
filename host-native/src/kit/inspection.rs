//! What a policy is, reads and costs.

use swapwarden_core::base::api::Wants;
use swapwarden_core::decide::policy::Policy;

use super::candidate::{Candidate, Settings};
use super::conformance::exercise;
use crate::sandbox::Observations;

/// All that can be learned of a policy with no test.
pub struct Inspection {
    /// The policy.
    pub policy: Policy,
    /// The size of its file.
    pub file_bytes: usize,
    /// Whether it exports the questions of WIT 1.1.0.
    pub has_remedies: bool,
    /// Its imports.
    pub imports: Vec<String>,
    /// The keys that it reads with these settings, if it accepts them.
    pub wants: Option<Wants>,
    /// What it cost and tried on a full node.
    pub seen: Observations,
    /// Why it refused the settings, or how it failed on that node.
    pub error: Option<String>,
}

/// In the order of the WIT, which is not always the order of the calls.
const EXPORTS: [&str; 7] = ["describe", "validate", "assess", "rank", "swap-limits", "brakes", "offload"];

impl Inspection {
    /// Runs the policy on a full node. One that fails there is still described.
    pub fn of(candidate: &Candidate) -> Inspection {
        let wants = candidate.configure(&Settings::new()).map(|policies| policies.chosen.wants);
        let error = wants.clone().and_then(|wants| exercise(candidate, &wants)).err();
        let mut seen = candidate.observer.take();
        seen.costs.sort_by_key(|cost| EXPORTS.iter().position(|&export| export == cost.export));
        Inspection {
            policy: candidate.policy.clone(),
            file_bytes: candidate.file_bytes,
            has_remedies: candidate.sandboxed.has_remedies(),
            imports: candidate.sandboxed.imports(),
            wants: wants.ok(),
            seen,
            error,
        }
    }
}
