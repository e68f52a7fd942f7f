//! Tells the operator when a brake begins and ends, and when the node becomes full.

use std::collections::HashMap;

use swapwarden_core::base::text::human;
use swapwarden_core::decide::config::Mode;
use swapwarden_core::decide::decision::Decision;
use swapwarden_core::decide::remedies::{BrakeAction, BrakeDecision, Braked};
use swapwarden_core::node::sample::Sample;

use crate::agent::shared::Shared;
use crate::agent::shared::notice::Notice;
use crate::agent::shared::verdicts::Verdict;

/// A brake that comes and goes raises one Event of each kind in this time. The log has every change.
const REPEAT_SECONDS: f64 = 300.0;

#[derive(Default)]
pub struct RemedyReporter {
    /// The reason of the Event that fits each subject's last state.
    states: HashMap<Braked, &'static str>,
    told_at: HashMap<(Braked, &'static str), f64>,
    was_full: bool,
}

/// The Event's reason, the counter's label, and the verb. A brake counts as set once it is in force.
fn state(mode: Mode, brake: &BrakeDecision) -> Option<(&'static str, &'static str, &'static str)> {
    match brake.action {
        BrakeAction::Brake if mode != Mode::Enforce => Some(("WouldBrake", "observed", "would be braked")),
        BrakeAction::Brake if brake.frozen && brake.freeze => Some(("Frozen", "frozen", "is braked")),
        BrakeAction::Brake if brake.current_cap_bytes.and(brake.cap_bytes).is_some() => {
            Some(("Capped", "capped", "is braked"))
        }
        BrakeAction::Brake => brake.current_limit_bytes.map(|_| ("Braked", "set", "is braked")),
        // Another mode releases at once and unasked. So a brake that it sees is stuck, which is said elsewhere.
        BrakeAction::Release if mode != Mode::Enforce => None,
        BrakeAction::Release => Some(("BrakeReleased", "released", "is released")),
        BrakeAction::Refuse => Some(("BrakeRefused", "refused", "is not braked")),
    }
}

fn next_step(decision: &Decision, subject: &Braked) -> &'static str {
    let is_protected = matches!(subject, Braked::Pod { uid, .. } if decision.pods.iter().any(|pod| pod.uid == *uid && pod.protected));
    if is_protected {
        ". If it gets past its brake, it is frozen"
    } else {
        ". If it gets past its brake and is not evicted, it is capped, and the kernel kills in it alone"
    }
}

impl RemedyReporter {
    pub fn round(&mut self, shared: &Shared, mode: Mode, sample: &Sample, decision: &Decision) {
        let before = std::mem::take(&mut self.states);
        self.told_at.retain(|_, time| sample.clock - *time < REPEAT_SECONDS);
        for brake in &decision.brakes {
            let Some((event, label, verb)) = state(mode, brake) else { continue };
            self.states.insert(brake.subject.clone(), event);
            if before.get(&brake.subject) == Some(&event) {
                continue;
            }
            let (subject, limit) = (brake.subject.key(), brake.limit_bytes);
            tracing::info!(subject, state = label, limit_bytes = limit, reason = brake.reason, "brake");
            shared.metrics.count_brake(label);
            if self.told_at.contains_key(&(brake.subject.clone(), event)) {
                continue;
            }
            self.told_at.insert((brake.subject.clone(), event), sample.clock);
            let at = limit.map_or(String::new(), |bytes| format!(" at {} of RAM", human(bytes)));
            let is_first_step = matches!(event, "Braked" | "WouldBrake");
            let next = if is_first_step { next_step(decision, &brake.subject) } else { "" };
            let message =
                format!("{subject} {verb}{at} by policy {}: {}{next}", decision.policy, brake.reason);
            shared.tell(Notice::on_braked(event, &brake.subject, &message));
            if is_first_step {
                let verdict = if mode == Mode::Enforce { Verdict::Braked } else { Verdict::WouldBrake };
                shared.verdicts.count(verdict, &brake.subject, sample);
            }
        }

        let full = decision.offload.as_ref().and_then(|offload| offload.full.as_ref());
        if std::mem::replace(&mut self.was_full, full.is_some()) != full.is_some() {
            tracing::info!(full = full.is_some(), reason = full, "room for more pods");
            let verb = if mode == Mode::Enforce { "takes" } else { "would take" };
            full.into_iter().for_each(|why| {
                shared.tell(Notice::on_node("NodeFull", &format!("The node {verb} no more pods: {why}")))
            });
        }
    }
}
