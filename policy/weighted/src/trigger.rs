//! The three triggers: low headroom, headroom that is about to run out, and thrashing.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::pressure::{Gauge, assess_gauges};
use swapwarden_sdk::units::{per_second, rounded, whole_bytes};

use super::headroom::Headroom;
use super::{Settings, blame, thrashing};

const HEADROOM: &str = "headroom";
const EXHAUSTION: &str = "exhaustion";
pub const THRASHING: &str = "thrashing";

pub fn assess(settings: &Settings, snapshot: &Snapshot) -> Assessment {
    let Some(headroom) = Headroom::measure(&settings.swap, snapshot) else {
        return Assessment::calm(HEADROOM, "the input has no memory figures for the node");
    };
    let mut assessment = assess_headroom(settings, snapshot, &headroom);
    let thrashing = thrashing::examine(settings, snapshot, &headroom);
    let left = format!("{} of reachable headroom is left", human(headroom.bytes()));
    if let Some(reason) = &thrashing.reason {
        assessment.conditions.push(THRASHING.into());
        if assessment.level != Level::Hard {
            assessment.level = Level::Soft;
            assessment.signal = THRASHING.into();
            assessment.grace_remaining_seconds = 0.0;
            assessment.reason = format!("{reason}, with {} of RAM available", human(headroom.available));
        }
    }
    if let Some(growth) =
        exhausting_growth(settings, snapshot, &headroom).filter(|_| assessment.level != Level::Hard)
    {
        assessment.level = Level::Hard;
        assessment.signal = EXHAUSTION.into();
        assessment.grace_remaining_seconds = 0.0;
        let seconds = rounded(headroom.bytes() as f64 / growth);
        assessment.reason =
            format!("{left}, and pods over their request take {}: gone in {seconds} s", per_second(growth));
    }
    if assessment.level != Level::None {
        let (cause, clause) = blame::cause(snapshot, &headroom);
        assessment.cause = cause;
        assessment.reason.extend(clause.map(|clause| format!("; {clause}")));
    }
    assessment.reason.extend(unknowns(&snapshot.node).map(|unknowns| format!(" ({unknowns})")));
    Assessment { carry: thrashing.carry, ..assessment }
}

fn assess_headroom(settings: &Settings, snapshot: &Snapshot, headroom: &Headroom) -> Assessment {
    let node = &snapshot.node;
    let threshold = |level: Level, bytes: u64, grace_seconds: f64| Threshold {
        signal: HEADROOM.into(),
        level,
        amount: Amount::Bytes(bytes),
        grace_seconds,
        minimum_reclaim: Some(settings.minimum_reclaim),
    };
    let thresholds = [
        threshold(Level::Hard, settings.hard_bytes(headroom.ram), 0.0),
        threshold(Level::Soft, settings.soft_headroom.of(headroom.ram), settings.soft_grace_seconds),
    ];
    let unreachable = node.swap_free_bytes.map(|free| free.saturating_sub(headroom.swap));
    let gauge = Gauge {
        signal: HEADROOM,
        label: format!(
            "reachable headroom (RAM {} + swap {})",
            human(headroom.available),
            human(headroom.swap)
        ),
        available: signed(headroom.bytes()),
        capacity: headroom.ram,
        terms: vec![
            Term::context("ram-available", Figure::size(Some(headroom.available))),
            Term::context("reachable-swap", Figure::size(Some(headroom.swap))),
            Term::context("unreachable-swap", Figure::size(unreachable)),
            Term::context("growth", Figure::rate(node.all_pods.growth_bytes_per_second)),
            Term::context("swap-in", Figure::rate(node.swap_in_bytes_per_second)),
            Term::context("swap-out", Figure::rate(node.swap_out_bytes_per_second)),
        ],
    };
    assess_gauges(HEADROOM, &[gauge], &thresholds, &snapshot.history)
}

/// The pods' growth, if it would use up the headroom in time. A pod stops at its own limits, and
/// what other pods give back meanwhile counts against it.
fn exhausting_growth(settings: &Settings, snapshot: &Snapshot, headroom: &Headroom) -> Option<f64> {
    let node = &snapshot.node;
    let horizon = settings.exhaustion_seconds;
    let projected = total(snapshot.pods.iter().map(|pod| {
        let own_ceiling = pod
            .usage
            .memory_limit
            .and_then(Limit::bytes)
            .map(|limit| total([limit, settings.swap.allowance(node, pod)]));
        let used = total([pod.usage.held_bytes().unwrap_or(0), pod.usage.swap_bytes.unwrap_or(0)]);
        whole_bytes(blame::overgrowth(pod, headroom.ram) * horizon)
            .min(own_ceiling.map_or(u64::MAX, |ceiling| ceiling.saturating_sub(used)))
    }));
    let net = node.all_pods.growth_bytes_per_second.map_or(u64::MAX, |growth| whole_bytes(growth * horizon));
    let projected = projected.min(net);
    (projected > headroom.bytes()).then(|| projected as f64 / horizon)
}

fn unknowns(node: &Node) -> Option<&'static str> {
    let has_stall = node.all_pods.memory_stall.or(node.usage.memory_stall).is_some();
    match (node.available_bytes.is_some(), node.window_seconds.is_some(), has_stall) {
        (false, _, true) => Some(
            "from the kubelet's summary, which can be 30 s old: growth, swap traffic, page cache and kernel memory unknown",
        ),
        (false, _, false) => Some(
            "from the kubelet's summary, which can be 30 s old: growth, swap traffic, stall, page cache and kernel memory unknown",
        ),
        (true, false, true) => Some("one sample: growth and swap traffic unknown"),
        (true, false, false) => Some("one sample: growth, swap traffic and stall unknown"),
        (true, true, false) => Some("stall unknown, so thrashing cannot be seen"),
        (true, true, true) => None,
    }
}
