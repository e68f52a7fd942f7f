//! `rank`.

use swapwarden_core::decision::{Action, Decision, PodDecision};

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
    text += &format!("{}\n\n", Cell::new(format!("Policy {} {}.", decision.policy, verdict(decision))));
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

fn standing(decision: &Decision, pod: &PodDecision) -> Cell {
    match decision.verdict.victim() {
        Some(victim) if victim.key() == pod.key() => Cell::styled("evict", BAD),
        _ if pod.protected => Cell::styled("protected", FAINT),
        _ if pod.offender => Cell::styled("offender", WARN),
        _ => Cell::styled("-", FAINT),
    }
}
