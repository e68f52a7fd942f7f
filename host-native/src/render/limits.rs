//! `limits`.

use swapwarden_core::base::api::Limit;
use swapwarden_core::base::text::{human, human_limit};
use swapwarden_core::decide::decision::{ContainerDecision, Decision, LimitAction};

use super::size;
use super::table::{Cell, FAINT, Table};

/// How much swap is handed out, and each container's share.
pub fn limits(decision: &Decision) -> String {
    let containers = &decision.containers;
    let granted: Vec<Limit> = containers
        .iter()
        .filter_map(|container| container.swap_limit_bytes)
        .filter(|&limit| limit != Limit::Bytes(0))
        .collect();
    let sizes = granted.iter().map(|&limit| limit.bytes().map(i128::from));
    let total = sizes
        .sum::<Option<i128>>()
        .map_or("some with no limit".into(), |bytes| format!("{} in all", human(bytes)));
    let unknown = match containers.iter().filter(|container| container.swap_limit_bytes.is_none()).count() {
        0 => String::new(),
        count => format!("; unknown for {count}"),
    };
    let node = decision.node.as_deref().unwrap_or("node");
    let headline = format!(
        "{node}: policy {} lets {} of {} containers swap, {total}{unknown}",
        decision.policy,
        granted.len(),
        containers.len()
    );

    let mut table = Table::new(["POD", "CONTAINER", ">LIMIT", ">IN FORCE", ">IN USE", "REASON"]);
    for container in containers {
        let limit = match container.action {
            LimitAction::Set => limit(container.swap_limit_bytes),
            LimitAction::Leave => Cell::styled("leave", FAINT),
        };
        let pod = Cell::new(format!("{}/{}", container.namespace, container.pod));
        table.row([
            pod,
            Cell::new(&container.container),
            limit,
            self::limit(container.current_limit_bytes),
            size(container.swap_bytes),
            reason(container),
        ]);
    }
    format!("{}\n\n{table}", Cell::new(headline))
}

fn limit(limit: Option<Limit>) -> Cell {
    Cell::new(limit.map_or("?".into(), human_limit))
}

fn reason(container: &ContainerDecision) -> Cell {
    let pending = if container.pending { "; lowered gradually, as its swap use falls" } else { "" };
    Cell::new(format!("{}{pending}", container.reason))
}
