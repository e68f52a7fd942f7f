//! Tells the operator why, in the log and in Events. Rounds repeat, so it reports what changes.

use std::collections::HashMap;

use swapwarden_core::base::api::{Cause, Level, Source};
use swapwarden_core::base::text::human;
use swapwarden_core::decide::config::Mode;
use swapwarden_core::decide::decision::{Action, Braked, Decision, PodDecision, Victim};
use swapwarden_core::decide::policy::Fault;
use swapwarden_core::node::sample::Sample;

use super::notice::Notice;
use super::shared::{Shared, now};
use super::verdicts::Verdict;

/// How soon the same Event may be sent again.
const REPEAT_SECONDS: f64 = 300.0;

fn find<'a>(decision: &'a Decision, namespace: &str, name: &str) -> Option<&'a PodDecision> {
    decision.pods.iter().find(|pod| pod.namespace == namespace && pod.name == name)
}

/// The pod that a verdict is about: the victim, or the first offender that it held back from.
fn subject(decision: &Decision) -> Option<&PodDecision> {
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
    last_disagreement: Option<String>,
    gaps: Vec<&'static str>,
    /// When each thing was last said.
    said: HashMap<(&'static str, String), f64>,
}

impl<'a> Reporter<'a> {
    pub fn new(shared: &'a Shared) -> Reporter<'a> {
        Reporter { shared, last: None, last_disagreement: None, gaps: Vec::new(), said: HashMap::new() }
    }

    fn is_news(&mut self, kind: &'static str, what: &str) -> bool {
        let key = (kind, what.to_owned());
        let is_news = !self.said.contains_key(&key);
        self.said.entry(key).or_insert_with(now);
        is_news
    }

    pub fn round(&mut self, mode: Mode, sample: &Sample, decision: &Decision) {
        self.said.retain(|_, time| sample.clock - *time < REPEAT_SECONDS);
        self.missing_inputs(sample);
        for pod in &sample.pods {
            let error = pod.counters.as_ref().and_then(|counters| counters.unreadable.as_ref());
            if let Some(error) = error.filter(|_| self.is_news("unreadable", &pod.info.uid)) {
                tracing::warn!(
                    pod = pod.info.key(),
                    error,
                    "a pod's figures are unreadable, and count as unknown"
                );
            }
        }
        for warning in &decision.warnings {
            let Some(pod) = find(decision, &warning.namespace, &warning.name) else { continue };
            // Once for as long as it lasts: a typo must not make a calm agent talk to the API server.
            let first_seen = self
                .said
                .insert(("annotation", format!("{} {}", pod.uid, warning.reason)), sample.clock)
                .is_none();
            if first_seen {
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
            Action::Evict { victim } if mode != Mode::Enforce && self.is_news("WouldEvict", &victim.uid) => {
                self.shared.metrics.count_eviction("observed");
                self.count(Verdict::WouldEvict, victim, sample);
                self.shared.tell(Notice::on_victim("WouldEvict", victim, &explain(decision)));
            }
            Action::Hold { hold } => {
                self.shared.metrics.count_hold(*hold);
                let pod = subject(decision);
                if self.is_news(hold.as_str(), pod.map_or("", |pod| &pod.uid)) {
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
        if self.is_news("Evicted", &victim.uid) {
            self.count(Verdict::Evicted, victim, sample);
        }
    }

    fn count(&self, verdict: Verdict, victim: &Victim, sample: &Sample) {
        let Victim { namespace, name, uid, .. } = victim.clone();
        self.shared.verdicts.count(verdict, &Braked::Pod { namespace, name, uid }, sample);
    }

    pub fn fault(&mut self, export: &'static str, error: &str) {
        self.shared.metrics.count_fault("active");
        if self.is_news("fault", export) {
            tracing::error!(export, error, "policy fault");
            let message = format!(
                "{error}. While that lasts, swap limits are frozen and the default policy evicts only under hard pressure."
            );
            self.shared.tell(Notice::on_node("PolicyFault", &message));
        }
    }

    pub fn shadow(&mut self, active: &Decision, shadow: Result<Decision, Fault>) {
        let shadow = match shadow {
            Ok(shadow) => shadow,
            Err(fault) => {
                self.shared.metrics.count_fault("shadow");
                if self.is_news("shadow fault", fault.export) {
                    tracing::warn!(error = %fault, "shadow fault");
                }
                return;
            }
        };
        let victim = |decision: &Decision| decision.verdict.victim().map_or("nobody".into(), Victim::key);
        let limits = active
            .containers
            .iter()
            .zip(&shadow.containers)
            .filter(|(ours, theirs)| ours.swap_limit_bytes != theirs.swap_limit_bytes)
            .count();
        let differences = [
            (
                "level",
                (active.pressure.level != shadow.pressure.level)
                    .then(|| format!("pressure {}", shadow.pressure.level.as_str())),
            ),
            (
                "victim",
                (victim(active) != victim(&shadow)).then(|| format!("it would evict {}", victim(&shadow))),
            ),
            ("limits", (limits > 0).then(|| format!("other swap limits for {limits} containers"))),
        ];
        let differences = differences
            .into_iter()
            .filter_map(|(on, words)| words.inspect(|_| self.shared.metrics.count_disagreement(on)));
        let disagreement =
            Some(differences.collect::<Vec<String>>().join("; ")).filter(|words| !words.is_empty());
        if disagreement.is_some() && disagreement != self.last_disagreement {
            tracing::info!(
                shadow = shadow.policy,
                disagreement,
                reason = explain(&shadow),
                active_victim = victim(active),
                "shadow disagrees"
            );
        }
        self.last_disagreement = disagreement;
    }

    /// Says once what the node does not show, and what that costs.
    fn missing_inputs(&mut self, sample: &Sample) {
        let machine = &sample.machine;
        let gaps = [
            (
                machine.cgroup_version == Some(1),
                "this node has cgroup v1, so the pods' memory use is unknown",
            ),
            (
                machine.cgroup_version != Some(1) && sample.source != Source::Cgroups,
                "there is no kubepods cgroup below --root, so the pods' memory use is unknown",
            ),
            (
                machine.root.memory_pressure.is_none(),
                "PSI is missing, so thrashing cannot be seen: boot with psi=1",
            ),
            (
                machine.swap_accounting == Some(false),
                "swap accounting is missing, so swap use is unknown and no limit is written: boot without swapaccount=0",
            ),
            (
                sample.kubelet.is_none(),
                "the kubelet's config is unknown, so no swap limit but an opt-out is written: give --kubelet-config or --kubelet-url",
            ),
        ];
        let gaps: Vec<&str> = gaps.into_iter().filter_map(|(missing, gap)| missing.then_some(gap)).collect();
        for gap in gaps.iter().filter(|gap| !self.gaps.contains(gap)) {
            tracing::warn!("{gap}");
        }
        self.gaps = gaps;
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
