//! `plan`, as text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use swapwarden_core::base::text::{first_few, human};
use swapwarden_core::tools::plan::{Plan, PoolPlan, Range, SwapOption, WorkloadPlan};

use super::table::{Cell, Table};

/// The JSON has the rest.
const MOST_WORKLOADS: usize = 30;

pub(super) const POOL_HEADINGS: [&str; 9] = [
    "POOL",
    ">NODES",
    ">PODS",
    ">SWAP EACH",
    ">RAM FREED",
    ">UNREACHABLE",
    ">MORE PODS",
    ">WITH NO SWAP",
    ">ALL WAKE IN",
];
pub(super) const WORKLOAD_HEADINGS: [&str; 9] = [
    "WORKLOAD",
    "KIND",
    ">PODS",
    ">REQUEST",
    ">FOOTPRINT",
    ">HOT",
    ">SET REQUEST",
    ">SET SWAP",
    "LIMITEDSWAP GIVES",
];
pub(super) const LEGEND: &str = "UNREACHABLE is the swap that no pod could use under LimitedSwap alone. MORE PODS is with \
    offloading and the config below. ALL WAKE IN is the time that a full node needs to read all its swap back.";

pub(super) fn span(Range { least, most }: Range, show: impl Fn(u64) -> String) -> String {
    let (least, most) = (show(least), show(most));
    if least == most { most } else { format!("{least} to {most}") }
}

/// The answer, for the best size of swap on each pool.
pub(super) fn headline(plan: &Plan) -> String {
    if plan.pools.is_empty() {
        return format!("{} nodes, and no figures of their pods: the gain is unknown.", plan.nodes.len());
    }
    let sum = |figure: &dyn Fn(&PoolPlan) -> u64| plan.pools.iter().map(figure).fold(0, u64::saturating_add);
    let nodes = sum(&|pool| pool.nodes as u64);
    let best = |end: fn(Range) -> u64| {
        sum(&|pool| pool.options.iter().map(|option| end(option.more_pods)).max().unwrap_or(0))
    };
    format!(
        "The fleet has {} pods on {nodes} node{}. With no swap {} more fit, and with swap and offloading {}.",
        sum(&|pool| pool.pods as u64),
        if nodes == 1 { "" } else { "s" },
        sum(&|pool| pool.more_pods_without_swap),
        span(Range { least: best(|range| range.least), most: best(|range| range.most) }, |count| count
            .to_string())
    )
}

pub(super) fn pool_row(pool: &PoolPlan, option: &SwapOption) -> [String; 9] {
    [
        pool.name.clone(),
        pool.nodes.to_string(),
        pool.pods.to_string(),
        human(option.swap_bytes),
        span(option.freed_ram_bytes, human),
        human(option.unreachable_swap_bytes),
        span(option.more_pods, |count| count.to_string()),
        pool.more_pods_without_swap.to_string(),
        span(option.wake_seconds, |seconds| seconds.to_string()) + " s",
    ]
}

/// Those that hold most, and a sentence on the rest.
pub(super) fn largest_workloads(plan: &Plan) -> (Vec<&WorkloadPlan>, Option<String>) {
    let mut all: Vec<&WorkloadPlan> = plan.workloads.iter().collect();
    all.sort_by_key(|one| Reverse(one.footprint_bytes.unwrap_or(0).saturating_mul(one.pods as u64)));
    let rest = all.split_off(all.len().min(MOST_WORKLOADS)).len();
    (all, (rest > 0).then(|| format!("{rest} smaller workloads are left out here. -o json has all of them.")))
}

pub(super) fn workload_row(one: &WorkloadPlan) -> [String; 9] {
    let size = |bytes: Option<u64>| bytes.map_or("?".into(), human);
    let verdict = match one.limited_swap_suffices {
        Some(true) => ", enough",
        Some(false) => ", too little",
        None => "",
    };
    [
        format!("{}/{}", one.workload.namespace, one.workload.name),
        one.workload.kind.clone(),
        one.pods.to_string(),
        human(one.request_bytes),
        size(one.footprint_bytes),
        size(one.hot_bytes),
        one.advised_request_bytes.map_or("as it is".into(), human),
        size(one.advised_swap_bytes),
        size(one.limited_swap_bytes) + verdict,
    ]
}

/// What could not be read, with those that share a reason in one sentence.
pub fn troubles(plan: &Plan) -> Vec<String> {
    let mut names: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for one in &plan.unread {
        names.entry(one.reason.replace(&format!("\"{}\"", one.name), "NODE")).or_default().push(&one.name);
    }
    names.into_iter().map(|(reason, names)| format!("{}: {reason}", first_few(names))).collect()
}

/// The answer, the pools, the workloads, the caveats and the config.
pub fn table(plan: &Plan) -> String {
    let (mut pools, mut workloads) = (Table::new(POOL_HEADINGS), Table::new(WORKLOAD_HEADINGS));
    for pool in &plan.pools {
        pool.options.iter().for_each(|option| pools.row(pool_row(pool, option).map(Cell::new)));
    }
    let (largest, rest) = largest_workloads(plan);
    largest.into_iter().for_each(|one| workloads.row(workload_row(one).map(Cell::new)));
    let notes = rest.iter().map(String::as_str).chain([LEGEND]).chain(plan.notes.iter().map(String::as_str));
    let notes: String = notes.map(|text| format!("{}\n", Cell::new(text))).collect();
    let config = if plan.config.is_empty() {
        String::new()
    } else {
        format!("\nThe config that does it:\n\n{}", plan.config)
    };
    format!("{}\n\n{pools}\n{workloads}\n{notes}{config}", headline(plan))
}
