//! The level of pressure, from the headroom, the time that is left and the time that a remedy takes.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::pressure::{Gauge, assess_gauges};
use swapwarden_sdk::units::{per_second, rounded, whole_bytes};

use crate::blame::Case;
use crate::pressure::headroom::Headroom;
use crate::pressure::thrashing;
use crate::{Settings, brakes, excess};

const HEADROOM: &str = "headroom";
const EXHAUSTION: &str = "exhaustion";
const UNKNOWN: &str = "; the cause is not known yet";
/// How long thrashing may go on while the pods give memory back.
const EASING_SECONDS: f64 = 60.0;
/// One slow eviction must not make every later start-up look like a leak.
const LONGEST_EVICTION_SECONDS: f64 = 10.0;

pub fn assess(settings: &Settings, snapshot: &Snapshot) -> Assessment {
    let (node, headroom) = (&snapshot.node, Headroom::measure(settings, snapshot));
    if headroom.ram == 0 {
        return Assessment::calm(HEADROOM, "the input has no memory figures for the node");
    }
    let measured = snapshot.history.eviction_seconds().filter(|_| settings.exhaustion_seconds > 0.0);
    let lead = settings.exhaustion_seconds.max(measured.unwrap_or(0.0).min(LONGEST_EVICTION_SECONDS));
    let taken = taken_within(lead, settings, snapshot);
    let thrashing = thrashing::examine(settings, snapshot, &headroom);

    let mut found = Assessment { carry: thrashing.carry, ..at_thresholds(settings, snapshot, &headroom) };
    found.conditions.extend(thrashing.reason.as_ref().map(|_| thrashing::SIGNAL.into()));
    let is_exhausted = taken > headroom.bytes();
    let mut fire = |level: Level, signal: &str, reason: String| {
        if found.level != Level::Hard {
            (found.level, found.signal, found.reason) = (level, signal.into(), reason);
            found.grace_remaining_seconds = 0.0;
        }
    };
    if is_exhausted {
        let (left, rate) = (human(headroom.bytes()), taken as f64 / lead);
        let reason = format!(
            "{left} of reachable headroom is left, and pods over their request take {}: gone in {} s, and an eviction can take {} s",
            per_second(rate),
            rounded(headroom.bytes() as f64 / rate),
            rounded(lead)
        );
        fire(Level::Hard, EXHAUSTION, reason);
    } else if let Some(reason) = thrashing.reason {
        fire(
            Level::Soft,
            thrashing::SIGNAL,
            format!("{reason}, with {} of RAM available", human(headroom.available)),
        );
    }

    let mut assessment = found.clone();
    if found.level == Level::None {
        assessment.reason.extend(thrashing.remark.map(|remark| format!("; {remark}")));
        // The room that is left is kept for the other pods, and not for new ones.
        if snapshot.pods.iter().any(Pod::is_frozen) {
            assessment.watch();
            assessment.reason += "; that is only because a pod is frozen";
        }
    } else {
        let case = Case::new(settings, snapshot, &found);
        let (cause, clause) = case.cause();
        assessment.cause = cause;
        assessment.terms.extend(case.account.terms());
        assessment.reason.extend(clause.map(|clause| format!("; {clause}")));
        if found.level == Level::Hard && cause == Cause::Pods && !is_exhausted {
            use_the_time(&case, lead, &mut assessment);
        } else if found.signal == thrashing::SIGNAL {
            wait_out_thrashing(&case, &mut assessment);
        }
        let rate = node.all_pods.growth_bytes_per_second.filter(|&rate| rate >= 1.0);
        assessment.extras.extend(rate.map(|rate| ("seconds-left".into(), headroom.bytes() as f64 / rate)));
    }
    assessment.reason.extend(unknowns(node).map(|unknowns| format!(" ({unknowns})")));
    assessment
}

/// Below the threshold, there is time while half of it would be left after an eviction. No pod then has to go at once
/// if brakes hold the causes, if the cause is not known yet, or if its own limits stop it in time.
fn use_the_time(case: &Case, lead: f64, assessment: &mut Assessment) {
    let (Case { snapshot, headroom, .. }, culprits) = (case, case.culprits());
    let rate = |usage: &Usage| usage.growth_bytes_per_second.unwrap_or(0.0);
    let all = (rate(&snapshot.node.all_pods) + rate(&snapshot.node.system)) * lead;
    let others = all - culprits.iter().map(|one| rate(&one.pod.usage) * lead).sum::<f64>();
    let (room, has_grown) = (case.room_to_limits(&culprits), culprits.iter().any(|one| one.has_grown));
    if !case.is_known() && snapshot.history.watched_seconds().is_some() && headroom.has_time(all) {
        assessment.watch();
        assessment.reason += UNKNOWN;
    } else if has_grown && headroom.has_time(room as f64) {
        assessment.watch();
        assessment.reason += &format!("; limits stop that within {} more, which fits", human(room));
    } else if has_grown && culprits.iter().all(|one| one.pod.brake().is_some()) && headroom.has_time(others) {
        let waited = snapshot.history.met_for(&format!("hard {HEADROOM}")).unwrap_or(0.0);
        assessment.defer(case.settings.brake_seconds - waited);
        assessment.reason += "; a brake holds the cause";
    }
}

/// Thrashing kills nobody. Before growth is blamed for it, there is time to be sure, and to see whether it ends by itself.
fn wait_out_thrashing(case: &Case, assessment: &mut Assessment) {
    let snapshot = case.snapshot;
    let is_new = snapshot.history.met_for(thrashing::SIGNAL) < Some(EASING_SECONDS);
    let blames_growth = !case.account.charges.is_empty();
    if case.faults.is_in_doubt || (blames_growth && !case.is_known()) {
        assessment.watch();
        assessment.reason += UNKNOWN;
    } else if blames_growth
        && is_new
        && snapshot.node.all_pods.growth_bytes_per_second.is_some_and(|rate| rate < 0.0)
    {
        assessment.watch();
        assessment.reason += "; the pods are giving memory back";
    }
}

/// What pods over their request would take in this time. A pod stops at its own limits or somewhat past its brake,
/// and what other pods give back meanwhile counts against it.
fn taken_within(seconds: f64, settings: &Settings, snapshot: &Snapshot) -> u64 {
    let node = &snapshot.node;
    let growing = snapshot.pods.iter().filter(|pod| excess::is_over(pod)).map(|pod| {
        let room = excess::room_to_limit(&settings.swap, node, pod).min(brakes::room_until_it_bites(pod));
        whole_bytes(excess::growth(node, pod) * seconds).min(room)
    });
    total(growing)
        .min(node.all_pods.growth_bytes_per_second.map_or(u64::MAX, |net| whole_bytes(net * seconds)))
}

fn at_thresholds(settings: &Settings, snapshot: &Snapshot, headroom: &Headroom) -> Assessment {
    let node = &snapshot.node;
    let threshold = |level: Level, bytes: u64, grace_seconds: f64| Threshold {
        signal: HEADROOM.into(),
        level,
        amount: Amount::Bytes(bytes),
        grace_seconds,
        minimum_reclaim: Some(settings.minimum_reclaim),
    };
    let thresholds = [
        threshold(Level::Hard, headroom.threshold, 0.0),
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

fn unknowns(node: &Node) -> Option<String> {
    let has_stall = node.all_pods.memory_stall.or(node.usage.memory_stall).is_some();
    match (node.available_bytes.is_some(), node.window_seconds.is_some(), has_stall) {
        (false, ..) => Some(format!(
            "from the kubelet's summary, which can be 30 s old: growth, swap traffic, {}page cache and kernel memory unknown",
            if has_stall { "" } else { "stall, " }
        )),
        (true, false, true) => Some("one sample: growth and swap traffic unknown".into()),
        (true, false, false) => Some("one sample: growth, swap traffic and stall unknown".into()),
        (true, true, false) => Some("stall unknown, so thrashing cannot be seen".into()),
        (true, true, true) => None,
    }
}
