//! `plan`, as text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use swapwarden_core::base::text::{first_few, human, printable};
use swapwarden_core::base::units::whole;
use swapwarden_core::tools::plan::{Bound, Plan, PoolPlan, Range, SwapOption, WorkloadPlan};

use super::table::{Cell, Table};

/// The JSON has the rest.
const MOST_WORKLOADS: usize = 30;

pub(super) const POOL_HEADINGS: [&str; 9] = [
    "POOL",
    ">NODES",
    ">NEEDED NOW",
    ">SWAP EACH",
    ">NEEDED THEN",
    "LIMITED BY",
    ">SAVED A MONTH",
    ">ONE WAKES IN",
    ">ACTIVE AT ONCE",
];
pub(super) const WORKLOAD_HEADINGS: [&str; 8] =
    ["WORKLOAD", "KIND", ">PODS", ">REQUEST", ">FOOTPRINT", ">HOT", ">IN USE", "DENSITY"];
pub(super) const LEGEND: &str = "The values are for the size with a *. ONE WAKES IN is the time to read a whole pod back from swap. \
    ACTIVE AT ONCE is how many dense pods fit in the RAM of one node; more have to wait.";

pub(super) fn span(Range { least, most }: Range, show: impl Fn(u64) -> String) -> String {
    let (least, most) = (show(least), show(most));
    if least == most { most } else { format!("{least} to {most}") }
}

fn counted(count: u64, what: &str) -> String {
    format!("{} {what}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// `12,345`.
fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

fn money(amount: f64) -> String {
    format!("{}{}", if amount < 0.0 { "-" } else { "" }, grouped(whole(amount.abs())))
}

/// One sentence to act on, for the advised size of swap on each pool.
pub(super) fn headline(plan: &Plan) -> String {
    let advised = || plan.pools.iter().filter_map(|pool| Some((pool, pool.advised()?)));
    let sum =
        |figure: fn((&PoolPlan, &SwapOption)) -> u64| advised().map(figure).fold(0, u64::saturating_add);
    let (now, then) = (sum(|(pool, _)| pool.nodes_needed_now), sum(|(_, option)| option.nodes_needed.most));
    let (dense, more) = (
        sum(|(pool, _)| pool.dense_pods as u64),
        sum(|(pool, option)| {
            if pool.dense_pods > 0 {
                option.more_pods.least.saturating_sub(pool.more_pods_without_swap)
            } else {
                0
            }
        }),
    );
    let pools =
        first_few(advised().filter(|(pool, _)| pool.dense_pods > 0).map(|(pool, _)| printable(&pool.name)));
    let saved = advised().filter_map(|(_, option)| option.saved_per_month).reduce(|sum, one| sum + one);
    let saved = saved.map_or(String::new(), |saved| format!(", which saves about {} a month", money(saved)));
    if plan.pools.is_empty() {
        format!(
            "The gain is unknown, since none of the {} has figures and can take pods.",
            counted(plan.nodes.len() as u64, "node")
        )
    } else if dense == 0 {
        "Leave the fleet as it is for now: nothing shows a workload that is idle enough to gain from swap."
            .into()
    } else if then < now {
        format!(
            "Give swap to {pools} and apply the values below, and the same pods need {} instead of {now}{saved}.",
            counted(then, "node")
        )
    } else if more > 0 {
        format!(
            "Give swap to {pools} and apply the values below: that frees no node yet, but makes room for {}.",
            counted(more, "more pod")
        )
    } else {
        format!(
            "Swap would free no node, since something else limits the {} that could use it.",
            counted(dense, "idle pod")
        )
    }
}

pub(super) fn pool_row(pool: &PoolPlan, option: &SwapOption) -> [String; 9] {
    let if_dense = |text: String| if pool.dense_pods > 0 { text } else { "-".into() };
    let is_advised = pool.dense_pods > 0 && option.swap_bytes == pool.advised_swap_bytes;
    let bound = match option.limited_by {
        Bound::Swap => "swap",
        Bound::HotMemory => "hot memory",
        Bound::Cpu => "CPU",
        Bound::Pods => "the pod limit",
    };
    [
        pool.name.clone(),
        pool.nodes.to_string(),
        pool.nodes_needed_now.to_string(),
        format!("{}{}", if is_advised { "* " } else { "" }, human(option.swap_bytes)),
        span(option.nodes_needed, |count| count.to_string()),
        bound.into(),
        option.saved_per_month.map_or("-".into(), money),
        if_dense(format!("{} s", option.one_wake_seconds)),
        if_dense(option.active_at_once.to_string()),
    ]
}

/// Those that hold most, and a sentence on the rest.
pub(super) fn largest_workloads(plan: &Plan) -> (Vec<&WorkloadPlan>, Option<String>) {
    let mut all: Vec<&WorkloadPlan> = plan.workloads.iter().collect();
    all.sort_by_key(|one| Reverse(one.footprint_bytes.unwrap_or(0).saturating_mul(one.pods as u64)));
    let rest = all.split_off(all.len().min(MOST_WORKLOADS)).len();
    (all, (rest > 0).then(|| format!("{rest} smaller workloads are left out here. -o json has all of them.")))
}

pub(super) fn workload_row(one: &WorkloadPlan) -> [String; 8] {
    let size = |bytes: Option<u64>| bytes.map_or("?".into(), human);
    let taken = one.factor.map(|factor| format!("factor {factor}"));
    [
        format!("{}/{}", one.workload.namespace, one.workload.name),
        one.workload.kind.clone(),
        one.pods.to_string(),
        human(one.request_bytes),
        size(one.footprint_bytes),
        size(one.hot_bytes),
        one.active_share.map_or("?".into(), |share| format!("{}%", whole(100.0 * share))),
        taken.unwrap_or_else(|| format!("no: {}", one.left_out.as_deref().unwrap_or_default())),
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
    format!(
        "{}\n\n{pools}\n{workloads}\n{notes}\nThe Helm values, which -o values prints alone:\n\n{}",
        headline(plan),
        plan.config
    )
}
