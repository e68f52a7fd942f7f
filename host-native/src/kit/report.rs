//! The result of `policy test`. Its serialised form is the JSON that users rely on: only add to it.

use serde::Serialize;
use swapwarden_core::tools::policy_test::Failure;

/// A whole run.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The policy's name.
    pub policy: String,
    /// Its version.
    pub policy_version: String,
    /// The SHA-256 of its file.
    pub policy_digest: String,
    /// The seed of the generated nodes.
    pub seed: u32,
    /// Each test, then each conformance check.
    pub tests: Vec<Outcome>,
}

/// How a test ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// All that it expects held.
    Passed,
    /// Something did not.
    Failed,
    /// A conformance check that needs valid output, which the policy does not give.
    Skipped,
}

/// One test or conformance check.
#[derive(Serialize)]
pub struct Outcome {
    /// Its name.
    pub name: String,
    /// Its file or, for a failed conformance check, the test that was saved.
    pub file: Option<String>,
    /// How it ended.
    pub status: Status,
    /// How long it took.
    pub seconds: f64,
    /// What went wrong.
    pub failure: Option<Failure>,
    /// What the policy printed in the round that went wrong.
    pub output: Vec<String>,
}

impl Report {
    /// The number of tests that ended so.
    pub fn count(&self, status: Status) -> usize {
        self.tests.iter().filter(|outcome| outcome.status == status).count()
    }
}
