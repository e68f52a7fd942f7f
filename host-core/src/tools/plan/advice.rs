//! The config that carries a plan out.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::fleet::Fleet;
use super::workloads::WorkloadPlan;
use crate::decide::config::Selector;
use crate::node::input::capture::API_VERSION;

/// A config is for people to read. The rest of a large fleet follows the same pattern.
const MOST_WORKLOADS: usize = 20;
/// A smaller pod has too little to offload.
const SMALLEST_BYTES: u64 = 64 << 20;

/// `plans` are in the order of the fleet's workloads.
pub(super) fn config(fleet: &Fleet, plans: &[WorkloadPlan]) -> String {
    let gain =
        |plan: &WorkloadPlan| plan.footprint_bytes.unwrap_or(0).saturating_sub(plan.hot_bytes.unwrap_or(0));
    let is_worth_it = |plan: &WorkloadPlan| {
        gain(plan) >= SMALLEST_BYTES
            && plan.advised_swap_bytes > Some(0)
            && plan.workload.namespace != "kube-system"
    };
    let mut chosen: Vec<_> =
        fleet.workloads.iter().zip(plans).filter(|(_, plan)| is_worth_it(plan)).collect();
    chosen.sort_by_key(|(_, plan)| (Reverse(gain(plan).saturating_mul(plan.pods as u64)), &plan.workload));
    chosen.truncate(MOST_WORKLOADS);

    // Of several selectors that match a pod the smallest size holds, so a namespace has one selector or only labelled ones.
    let unlabelled = chosen.iter().filter(|(known, _)| known.label.is_none());
    let whole_namespaces: BTreeSet<&String> =
        unlabelled.map(|(known, _)| &known.workload.namespace).collect();
    let mut sizes: BTreeMap<String, u64> = BTreeMap::new();
    for (known, plan) in chosen {
        let namespace = &known.workload.namespace;
        let label = known.label.iter().filter(|_| !whole_namespaces.contains(namespace));
        let selector = label
            .fold(format!("metadata.namespace={namespace}"), |selector, label| format!("{selector},{label}"));
        if selector.parse::<Selector>().is_ok() {
            let size = sizes.entry(selector).or_default();
            *size = plan.advised_swap_bytes.unwrap_or(0).max(*size);
        }
    }
    if sizes.is_empty() {
        return String::new();
    }
    let lines = |line: fn(Value, String) -> String| -> String {
        sizes
            .iter()
            .map(|(selector, bytes)| line(selector.as_str().into(), format!("{}Mi", bytes >> 20)))
            .collect()
    };
    format!(
        "apiVersion: {API_VERSION}\nmode: enforce\neviction: {{bypassBudgets: false, killWhenApiUnreachable: false}}\n\
         offload:\n  pods:\n{}settings:\n  swap-for:\n{}swap:\n  grants:\n{}",
        lines(|selector, _| format!("    - {selector}\n")),
        lines(|selector, size| format!("    {selector}: {size}\n")),
        lines(|selector, size| format!("    - {{pods: {selector}, podCap: {size}}}\n")),
    )
}
