//! The kubelet's config, and its picture of the machine.

use std::collections::BTreeMap;

use super::{Outcome, Patient, remedy};
use crate::base::api::{Amount, Level, SwapBehavior, Threshold, Value};
use crate::base::text::human;
use crate::decide::config::Check;
use crate::decide::settings::to_json;
use crate::node::kube::{KubeletConfig, states_swap};

const MEMORY: &str = "memory.available";
/// The kubelet's default threshold. It is the backstop for a dead agent, so no advice goes below it.
const BACKSTOP: u64 = 100 << 20;
/// A `vm.min_free_kbytes` a little above the backstop.
const MIN_FREE_KIBIBYTES: u64 = 112 << 10;
/// Totals that differ by less than this differ by rounding.
const TOLERANCE: u64 = 16 << 20;

fn no_config() -> Outcome {
    Outcome::unknown("the kubelet's config")
}

pub fn fail_swap_on(node: &Patient) -> Outcome {
    let Some(kubelet) = &node.sample.kubelet else { return no_config() };
    let message = "the kubelet refuses to start on a node with swap: failSwapOn is true";
    let remedy = remedy::kubelet_config(node, Check::FailSwapOn, &[("failSwapOn", "false".into())]);
    match node.swap_bytes() {
        _ if !kubelet.fail_swap_on => Outcome::ok("failSwapOn is false"),
        Some(1..) => Outcome::error(message, remedy),
        _ => node.risk(message, remedy),
    }
}

pub fn swap_behavior(node: &Patient) -> Outcome {
    let Some(kubelet) = &node.sample.kubelet else { return no_config() };
    let limited = [("memorySwap", "{swapBehavior: LimitedSwap}".into())];
    let remedy = format!(
        "{}\n# A container gets its new limit when it next starts.",
        remedy::kubelet_config(node, Check::SwapBehavior, &limited)
    );
    match (kubelet.swap_behavior, node.swap_bytes()) {
        (SwapBehavior::LimitedSwap, _) => Outcome::ok("the kubelet is on LimitedSwap"),
        (SwapBehavior::WorkloadControlledSwap, _) => Outcome::ok("the kubelet is on WorkloadControlledSwap"),
        (SwapBehavior::UnlimitedSwap, _) => node
            .risk("any pod can take all swap: the kubelet is on UnlimitedSwap, which 1.30 removed", remedy),
        (SwapBehavior::NoSwap, _) if node.grants_swap => {
            Outcome::ok("the kubelet is on NoSwap, and the agent grants swap")
        }
        (SwapBehavior::NoSwap, None) => {
            Outcome::unknown("whether the node has swap; the kubelet is on NoSwap")
        }
        (SwapBehavior::NoSwap, Some(0)) => Outcome::ok("the kubelet is on NoSwap, and the node has no swap"),
        (SwapBehavior::NoSwap, Some(bytes)) => Outcome::warning(
            format!(
                "the node has {} of swap, but the kubelet is on NoSwap and nothing grants it",
                human(bytes)
            ),
            format!("# Either add swap.grants to the config of an agent in enforce mode, or:\n{remedy}"),
        ),
    }
}

pub fn stale_capacity(node: &Patient) -> Outcome {
    let (object, machine) = (&node.sample.node, &node.sample.machine);
    let states_swap = states_swap(object.kubelet_version.as_deref());
    let pairs = [
        ("RAM", object.capacity.zip(machine.total.filter(|_| node.has_proc()))),
        ("swap", object.swap_capacity.or(states_swap.then_some(0)).zip(machine.swap_total)),
    ];
    let stale = pairs.iter().filter_map(|&(what, pair)| {
        let (stated, actual) = pair.filter(|(stated, actual)| stated.abs_diff(*actual) >= TOLERANCE)?;
        Some(format!("the Node states {} of {what}, and the machine has {}", human(stated), human(actual)))
    });
    let stale: Vec<String> = stale.collect();
    let outcome = if !stale.is_empty() {
        Outcome::warning(
            format!("{}: the kubelet works out thresholds and swap limits from old totals", stale.join("; ")),
            remedy::RESTART_KUBELET,
        )
    } else if pairs[0].1.is_none() {
        Outcome::unknown("both the Node and /proc/meminfo")
    } else if pairs[1].1.is_none() && machine.swap_total != Some(0) {
        Outcome::unknown("how much swap the kubelet counts; its figure for RAM is right")
    } else {
        Outcome::ok("the Node's RAM and swap are the machine's")
    };
    outcome
        .with("nodeRamBytes", object.capacity)
        .with("machineRamBytes", machine.total)
        .with("nodeSwapBytes", object.swap_capacity)
        .with("machineSwapBytes", machine.swap_total)
}

pub fn eviction_threshold(node: &Patient) -> Outcome {
    let Some(kubelet) = &node.sample.kubelet else { return no_config() };
    let ram = node.sample.node.capacity.or(node.sample.machine.total);
    let of_level = |level: Level| {
        let mut thresholds = kubelet.thresholds.iter();
        thresholds.find(|threshold| threshold.signal == MEMORY && threshold.level == level)
    };
    let [hard, soft] =
        [Level::Hard, Level::Soft].map(|level| of_level(level).and_then(|one| bytes(one, ram)));
    let highest = hard.max(soft);
    // The kernel puts `low` at least a quarter above `min`.
    let watermarks = node.sample.machine.watermarks.as_ref();
    let swaps_at = watermarks.map(|marks| marks.low_bytes.unwrap_or(marks.min_bytes.saturating_mul(5) / 4));
    let comes_first = |threshold: Option<u64>| {
        let first = |bytes| swaps_at.map_or(bytes > BACKSTOP, |swaps_at| bytes >= swaps_at);
        threshold.is_some_and(first) && !node.stays_without_swap()
    };

    let mut problems = Vec::new();
    if let Some(threshold) = highest.filter(|_| comes_first(highest)) {
        let kernel = swaps_at.map_or(String::new(), |bytes| format!(" at {} free", human(bytes)));
        problems.push(format!(
            "the kubelet evicts at {} available, before the kernel starts to swap{kernel}",
            human(threshold)
        ));
    }
    let has_backstop = of_level(Level::Hard).is_some();
    if !has_backstop {
        problems
            .push("the kubelet has no hard memory threshold, so nothing evicts if the agent is down".into());
    }
    let dropped: Vec<&str> =
        kubelet.dropped_defaults.iter().map(String::as_str).filter(|&name| name != MEMORY).collect();
    if !dropped.is_empty() {
        problems
            .push(format!("setting evictionHard dropped the default thresholds for {}", dropped.join(", ")));
    }

    let outcome = if !problems.is_empty() {
        let too_high = |threshold| comes_first(threshold) && threshold > Some(BACKSTOP);
        let reset = !has_backstop || too_high(hard);
        let mut keys = Vec::new();
        if reset || !dropped.is_empty() {
            keys.push(("evictionHard", hard_thresholds(kubelet, reset)));
        }
        if too_high(soft) {
            let mut entries = stated(kubelet, Level::Soft);
            entries.insert(MEMORY, "0%".into());
            keys.push(("evictionSoft", flow_map(&entries)));
        }
        let raise = !node.stays_without_swap() && swaps_at.is_none_or(|bytes| bytes <= BACKSTOP);
        let steps = [
            raise.then(|| raise_watermarks(node, swaps_at.is_some())),
            (!keys.is_empty()).then(|| remedy::kubelet_config(node, Check::EvictionThreshold, &keys)),
        ];
        Outcome::warning(problems.join("; "), steps.into_iter().flatten().collect::<Vec<String>>().join("\n"))
    } else if node.stays_without_swap() {
        Outcome::ok("the kubelet has its memory and disk thresholds")
    } else if let Some((threshold, swaps_at)) = highest.zip(swaps_at) {
        Outcome::ok(format!(
            "the kernel starts to swap at {} free, before the kubelet evicts at {}",
            human(swaps_at),
            human(threshold)
        ))
    } else {
        Outcome::unknown("the kernel's watermarks, and so whether it swaps before the kubelet evicts")
    };
    outcome
        .with("thresholdBytes", highest)
        .with("swapStartsAtBytes", swaps_at)
        .with("droppedDefaults", dropped)
}

/// A large node's watermarks are high enough already, and must not be lowered.
fn raise_watermarks(node: &Patient, known_to_be_low: bool) -> String {
    let raise = remedy::sysctl(node, "vm.min_free_kbytes", MIN_FREE_KIBIBYTES);
    if known_to_be_low {
        return raise;
    } else if node.distribution.managed_through().is_some() {
        return format!("# Unless vm.min_free_kbytes is higher already:\n{raise}");
    }
    format!(
        "if [ \"$(sysctl -n vm.min_free_kbytes)\" -lt {MIN_FREE_KIBIBYTES} ]; then\n  {}\nfi",
        raise.replace('\n', "\n  ")
    )
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a part of a u64")]
fn bytes(threshold: &Threshold, ram: Option<u64>) -> Option<u64> {
    match threshold.amount {
        Amount::Bytes(bytes) => Some(bytes),
        Amount::Percent(percent) => Some((ram? as f64 * percent / 100.0) as u64),
    }
}

/// The thresholds of one level as a config file states them. The kubelet derives the allocatable one.
fn stated(kubelet: &KubeletConfig, level: Level) -> BTreeMap<&str, String> {
    let thresholds = kubelet.thresholds.iter().filter(|threshold| {
        threshold.level == level
            && !threshold.signal.starts_with("allocatable")
            && remedy::inert(&threshold.signal).is_some()
    });
    let spelled = |amount| to_json(&Value::Amount(amount)).as_str().unwrap_or_default().to_owned();
    thresholds.map(|threshold| (threshold.signal.as_str(), spelled(threshold.amount))).collect()
}

/// Every key, since stating one drops the rest. What the operator turned off stays off.
fn hard_thresholds(kubelet: &KubeletConfig, reset_memory: bool) -> String {
    let defaults = KubeletConfig::assumed(kubelet.swap_behavior);
    let mut entries = stated(kubelet, Level::Hard);
    if reset_memory {
        entries.remove(MEMORY);
    }
    for (signal, default) in stated(&defaults, Level::Hard) {
        let restore = signal == MEMORY || kubelet.dropped_defaults.iter().any(|dropped| dropped == signal);
        entries.entry(signal).or_insert(if restore { default } else { "0%".into() });
    }
    flow_map(&entries)
}

fn flow_map(entries: &BTreeMap<&str, String>) -> String {
    let entries: Vec<String> = entries.iter().map(|(key, value)| format!("{key}: \"{value}\"")).collect();
    format!("{{{}}}", entries.join(", "))
}
