//! The Helm values that carry a plan out.

use std::cmp::Reverse;

use serde_json::Value;

use super::capacity::PoolPlan;
use super::choice::Entry;
use super::model::lowered;
use super::workloads::WorkloadPlan;
use crate::base::text::{first_few, human, printable};
use crate::base::units::whole;

const MOST_COMMENTS: usize = 10;

fn name(plan: &WorkloadPlan) -> String {
    printable(&format!("{}/{}", plan.workload.namespace, plan.workload.name))
}

/// Gives each workload its factor, and returns the values. `plans` are in the order of the fleet's groups.
pub(super) fn values(entries: &[Entry], pools: &[PoolPlan], plans: &mut [WorkloadPlan]) -> String {
    let (mut density, mut swap_for, mut grants) = (String::new(), String::new(), String::new());
    for (index, entry) in entries.iter().enumerate() {
        let Some(option) = pools.iter().find(|pool| pool.name == entry.pool).and_then(PoolPlan::advised)
        else {
            continue;
        };
        let factor =
            option.factors[entries[..index].iter().filter(|earlier| earlier.pool == entry.pool).count()];
        for &group in &entry.groups {
            let plan = &mut plans[group];
            (plan.factor, plan.advised_request_bytes) =
                (Some(factor), Some(whole(lowered(plan.request_bytes as f64, factor))));
        }
        let own = || entry.groups.iter().map(|&group| &plans[group]);
        let [pods, nodes] = [&entry.pods, &entry.nodes].map(|selector| Value::from(selector.as_str()));
        let (names, swap) = (first_few(own().map(name)), human(option.swap_bytes));
        density += &format!("    # {names}. Each of its nodes needs {swap} of swap.\n");
        density += &format!("    - {{pods: {pods}, nodes: {nodes}, factor: {factor}}}\n");
        // density gives a pod as much swap as it requested, which is too little for one that holds more.
        if own().any(|plan| plan.footprint_bytes > Some(plan.request_bytes)) {
            let mebibytes = own().filter_map(|plan| plan.advised_swap_bytes).max().unwrap_or(0) >> 20;
            swap_for += &format!("      {pods}: {mebibytes}Mi\n");
            grants += &format!("      - {{pods: {pods}, podCap: {mebibytes}Mi}}\n");
        }
    }
    let mut doubtful: Vec<&WorkloadPlan> = plans.iter().filter(|plan| plan.left_out.is_some()).collect();
    doubtful.sort_by_key(|plan| {
        (Reverse(plan.footprint_bytes.unwrap_or(0).saturating_mul(plan.pods as u64)), &plan.workload)
    });
    let comment = |plan: &&WorkloadPlan| {
        format!("    # Not {}: {}.\n", name(plan), printable(plan.left_out.as_deref().unwrap_or("")))
    };
    let comments: String = doubtful.iter().take(MOST_COMMENTS).map(comment).collect();
    let mut values =
        format!("config:\n  density:{}\n{density}{comments}", if density.is_empty() { " []" } else { "" });
    if !grants.is_empty() {
        values +=
            &format!("  # These pods hold more than they request.\n  settings:\n    swap-for:\n{swap_for}");
        values += &format!(
            "  swap:\n    # This list replaces any other, so add your own grants to it.\n    grants:\n{grants}"
        );
    }
    values
}
