//! A decision in a few sentences, for an Event or the log.

use swapwarden_core::base::text::human;
use swapwarden_core::decide::decision::{Decision, PodDecision};

pub fn find<'a>(decision: &'a Decision, namespace: &str, name: &str) -> Option<&'a PodDecision> {
    decision.pods.iter().find(|pod| pod.namespace == namespace && pod.name == name)
}

/// The pod that a verdict is about: the victim, or the first offender that it held back from.
pub fn subject(decision: &Decision) -> Option<&PodDecision> {
    match decision.verdict.victim() {
        Some(victim) => find(decision, &victim.namespace, &victim.name),
        None => decision
            .verdict
            .passed_over
            .iter()
            .filter_map(|pod| find(decision, &pod.namespace, &pod.name))
            .min_by_key(|pod| !pod.offender),
    }
}

/// A verdict with its figures and its policy.
pub fn explain(decision: &Decision) -> String {
    let size = |bytes: Option<u64>| bytes.map_or("unknown".into(), human);
    let pod = subject(decision).map_or(String::new(), |pod| {
        format!(
            " Pod: request {}, RAM {}, swap {}; {}.",
            human(pod.request_bytes),
            size(pod.working_set_bytes),
            size(pod.swap_bytes),
            pod.reason
        )
    });
    let (pressure, digest) = (&decision.pressure, decision.policy_digest.get(..12).unwrap_or_default());
    format!(
        "Policy {} (sha256:{digest}) found {} pressure: {}. Verdict: {}.{pod}",
        decision.policy,
        pressure.level.as_str(),
        pressure.reason,
        decision.verdict.reason
    )
}
