//! `rank`.

use swapwarden_core::base::text::human;
use swapwarden_core::decide::decision::{Action, Decision, PodDecision};
use swapwarden_core::decide::remedies::{BrakeAction, Braked};

use super::table::{BAD, Cell, FAINT, Table, WARN};
use super::{size, state};

/// The pressure, the verdict, and every pod in order.
pub fn rank(decision: &Decision) -> String {
    let node = decision.node.as_deref().unwrap_or("node");
    let mut text = format!(
        "{}: {}: {}\n",
        Cell::new(node),
        state(&decision.pressure),
        Cell::new(&decision.pressure.reason)
    );
    let sentences =
        [format!("Policy {} {}", decision.policy, verdict(decision))].into_iter().chain(remedies(decision));
    text.extend(sentences.map(|sentence| format!("{}.\n", Cell::new(sentence))));
    text += "\n";
    if decision.pods.is_empty() {
        return text + "The node has no pods.\n";
    }
    let mut table = Table::new([">#", "POD", "STANDING", ">REQUEST", ">RAM", ">SWAP", "REASON"]);
    for (pod, place) in decision.pods.iter().zip(decision.places()) {
        let reason =
            pod.protected_because.as_ref().map_or(pod.reason.clone(), |why| format!("{why}; {}", pod.reason));
        let figures = [Some(pod.request_bytes), pod.working_set_bytes, pod.swap_bytes].map(size);
        table.row(
            [Cell::new(place), Cell::new(pod.key()), standing(decision, pod)]
                .into_iter()
                .chain(figures)
                .chain([Cell::new(reason)]),
        );
    }
    text + &table.to_string()
}

fn verdict(decision: &Decision) -> String {
    let reason = &decision.verdict.reason;
    match &decision.verdict.action {
        Action::None => "evicts nobody; the order below is for reference".into(),
        Action::Wait => format!("waits: {reason}"),
        Action::Hold { .. } => format!("holds back: {reason}"),
        Action::Evict { victim } => {
            format!("evicts {} with {} s of grace: {reason}", victim.key(), victim.grace_seconds)
        }
    }
}

fn remedies(decision: &Decision) -> Vec<String> {
    let brakes = decision.brakes.iter().map(|brake| {
        let what = match (brake.action, brake.subject.key()) {
            (BrakeAction::Brake, who) => {
                format!("brakes {who} at {} of RAM", brake.limit_bytes.map_or("?".into(), human))
            }
            (BrakeAction::Release, who) => format!("releases {who}"),
            (BrakeAction::Refuse, who) => format!("may not brake {who}"),
        };
        format!("It {what}: {}", brake.reason)
    });
    let offload = decision.offload.iter().flat_map(|offload| {
        let steps = || offload.pods.iter().map(|pod| pod.bytes).filter(|&bytes| bytes > 0);
        let (bytes, chosen) = (human(steps().fold(0, u64::saturating_add)), offload.pods.len());
        let step = match (steps().count(), offload.pods.first()) {
            (0, None) => "No pod here is chosen for offloading".into(),
            (0, Some(pod)) => {
                format!("It would offload nothing now. For {}/{}: {}", pod.namespace, pod.name, pod.reason)
            }
            (count, _) => {
                format!("It offloads {bytes} in its next step, from {count} of the {chosen} chosen pods")
            }
        };
        [Some(step), offload.full.as_ref().map(|why| format!("The node takes no more pods: {why}"))]
    });
    brakes.chain(offload.flatten()).collect()
}

fn standing(decision: &Decision, pod: &PodDecision) -> Cell {
    let is_this = |subject: &Braked| matches!(subject, Braked::Pod { .. }) && subject.key() == pod.key();
    match decision.verdict.victim() {
        Some(victim) if victim.key() == pod.key() => Cell::styled("evict", BAD),
        _ if decision.braked().any(|(subject, _)| is_this(subject)) => Cell::styled("brake", WARN),
        _ if pod.protected => Cell::styled("protected", FAINT),
        _ if pod.offender => Cell::styled("offender", WARN),
        _ => Cell::styled("-", FAINT),
    }
}
