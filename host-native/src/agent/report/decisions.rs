//! Tells the operator what the policy decided and why, in the log and in Events. It reports what changes.

use swapwarden_core::base::api::{Cause, Level};
use swapwarden_core::decide::config::Mode;
use swapwarden_core::decide::decision::{Action, Decision, Victim};
use swapwarden_core::decide::remedies::Braked;
use swapwarden_core::node::sample::Sample;

use super::explain::{explain, find, subject};
use super::repeats::Said;
use crate::agent::shared::Shared;
use crate::agent::shared::notice::Notice;
use crate::agent::shared::verdicts::Verdict;

/// What is worth a new log record when it changes.
#[derive(PartialEq)]
struct Outcome {
    mode: Mode,
    digest: String,
    level: Level,
    signal: String,
    cause: Option<Cause>,
    action: Action,
}

pub struct Reporter<'a> {
    shared: &'a Shared,
    last: Option<Outcome>,
    said: Said,
}

impl<'a> Reporter<'a> {
    pub fn new(shared: &'a Shared) -> Reporter<'a> {
        Reporter { shared, last: None, said: Said::default() }
    }

    pub fn round(&mut self, mode: Mode, sample: &Sample, decision: &Decision) {
        self.said.forget_old(sample.clock);
        for warning in &decision.warnings {
            let Some(pod) = find(decision, &warning.namespace, &warning.name) else { continue };
            // Once for as long as it lasts: a typo must not make a calm agent talk to the API server.
            if self.said.has_begun("annotation", format!("{} {}", pod.uid, warning.reason), sample.clock) {
                tracing::warn!(pod = pod.key(), reason = warning.reason, "malformed annotation");
                self.shared.tell(Notice::on_pod("SwapAnnotationInvalid", pod, &warning.reason));
            }
        }

        let (pressure, action) = (&decision.pressure, &decision.verdict.action);
        let digest = decision.policy_digest.clone();
        let outcome = Some(Outcome {
            mode,
            digest,
            level: pressure.level,
            signal: pressure.signal.clone(),
            cause: pressure.cause,
            action: action.clone(),
        });
        if outcome == self.last {
            return;
        }
        self.last = outcome;
        log(mode, decision);
        match action {
            Action::Evict { victim }
                if mode != Mode::Enforce && self.said.is_news("WouldEvict", &victim.uid) =>
            {
                self.shared.metrics.count_eviction("observed");
                self.count(Verdict::WouldEvict, victim, sample);
                self.shared.tell(Notice::on_victim("WouldEvict", victim, &explain(decision)));
            }
            Action::Hold { hold } => {
                self.shared.metrics.count_hold(*hold);
                let pod = subject(decision);
                if self.said.is_news(hold.as_str(), pod.map_or("", |pod| &pod.uid)) {
                    let message = explain(decision);
                    self.shared.tell(pod.map_or_else(
                        || Notice::on_node("EvictionHeld", &message),
                        |pod| Notice::on_pod("EvictionHeld", pod, &message),
                    ));
                }
            }
            _ => {}
        }
    }

    /// The pod has been told to go, or killed. That can take several steps, which count as one.
    pub fn evicted(&mut self, victim: &Victim, sample: &Sample) {
        if self.said.is_news("Evicted", &victim.uid) {
            self.count(Verdict::Evicted, victim, sample);
        }
    }

    fn count(&self, verdict: Verdict, victim: &Victim, sample: &Sample) {
        let Victim { namespace, name, uid, .. } = victim.clone();
        self.shared.verdicts.count(verdict, &Braked::Pod { namespace, name, uid }, sample);
    }

    pub fn fault(&mut self, export: &'static str, error: &str) {
        self.shared.metrics.count_fault("active");
        if self.said.is_news("fault", export) {
            tracing::error!(export, error, "policy fault");
            let message = format!(
                "{error}. While that lasts, swap limits are frozen and the default policy evicts only under hard pressure."
            );
            self.shared.tell(Notice::on_node("PolicyFault", &message));
        }
    }
}

fn log(mode: Mode, decision: &Decision) {
    let (pressure, verdict, pod) = (&decision.pressure, &decision.verdict, subject(decision));
    let passed_over =
        verdict.passed_over.iter().map(|pod| format!("{}/{}: {}", pod.namespace, pod.name, pod.reason));
    tracing::info!(
        mode = mode.as_str(),
        policy = decision.policy,
        digest = decision.policy_digest,
        pressure = pressure.level.as_str(),
        signal = pressure.signal,
        cause = pressure.cause.map(Cause::as_str),
        available_bytes = pressure.available_bytes,
        threshold_bytes = pressure.threshold_bytes,
        reason = pressure.reason,
        action = verdict.action.as_str(),
        hold = if let Action::Hold { hold } = verdict.action { Some(hold.as_str()) } else { None },
        verdict = verdict.reason,
        victim = verdict.victim().map(Victim::key),
        method = verdict.victim().map(|victim| victim.method.as_str()),
        grace_seconds = verdict.victim().map(|victim| victim.grace_seconds),
        request_bytes = pod.map(|pod| pod.request_bytes),
        working_set_bytes = pod.and_then(|pod| pod.working_set_bytes),
        swap_bytes = pod.and_then(|pod| pod.swap_bytes),
        pod_reason = pod.map(|pod| pod.reason.as_str()),
        passed_over = Some(passed_over.collect::<Vec<String>>().join("; ")).filter(|pods| !pods.is_empty()),
        "decision"
    );
}
