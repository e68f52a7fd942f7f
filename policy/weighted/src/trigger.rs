//! The three triggers: low headroom, headroom that is about to run out, and thrashing.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::pressure::{Gauge, assess_gauges};
use swapwarden_sdk::units::{per_second, rounded, whole_bytes};

use super::growth::{Grower, Growth, PAST_THE_BRAKES};
use super::headroom::Headroom;
use super::held_back::HeldBack;
use super::{Settings, brake_limit, cause, excess, thrashing};

const HEADROOM: &str = "headroom";
const EXHAUSTION: &str = "exhaustion";
pub const THRASHING: &str = "thrashing";
/// One slow eviction must not make every later start-up look like a leak.
const LONGEST_EVICTION_SECONDS: f64 = 10.0;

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
    let exhaustion = exhausting_growth(settings, snapshot, &headroom);
    if let Some((growth, lead)) = exhaustion.filter(|_| assessment.level != Level::Hard) {
        assessment.level = Level::Hard;
        assessment.signal = EXHAUSTION.into();
        assessment.grace_remaining_seconds = 0.0;
        assessment.reason = format!(
            "{left}, and pods over their request take {}: gone in {} s, and an eviction can take {} s",
            per_second(growth),
            rounded(headroom.bytes() as f64 / growth),
            rounded(lead)
        );
    }
    let growth = cause::growth(settings, snapshot, Some(&headroom));
    assessment.conditions.extend(growth.is_past_the_brakes.then(|| PAST_THE_BRAKES.into()));
    if assessment.level == Level::None {
        assessment.reason.extend(thrashing.remark.map(|remark| format!("; {remark}")));
    } else {
        let (cause, clause) = cause::find(snapshot, &headroom, &growth);
        assessment.cause = cause;
        assessment.reason.extend(clause.map(|clause| format!("; {clause}")));
        if assessment.signal == HEADROOM && cause == Cause::Pods {
            wait_behind_the_brakes(settings, snapshot, &mut assessment, &growth, &headroom);
            wait_for_a_request_to_be_reached(&mut assessment, &growth, &headroom);
        }
        let rate = snapshot.node.all_pods.growth_bytes_per_second.filter(|&rate| rate >= 1.0);
        assessment.extras.extend(rate.map(|rate| ("seconds-left".into(), headroom.bytes() as f64 / rate)));
    }
    assessment.reason.extend(unknowns(&snapshot.node).map(|unknowns| format!(" ({unknowns})")));
    let found = (assessment.level != Level::None).then_some(assessment.cause);
    let mut carry = thrashing.carry;
    if found.is_some() || headroom.bytes() / 2 < settings.hard_bytes(headroom.ram) {
        carry.extend(cause::carry(&snapshot.history, found, &growth));
    }
    carry.extend(growth.held_back.iter().flat_map(HeldBack::carry));
    Assessment { carry, ..assessment }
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

/// While every cause is braked and half of the threshold is left, there is time to wait, and to stop gracefully.
/// No brake holds the other pods, so what they would take during an eviction is not counted as left.
fn wait_behind_the_brakes(
    settings: &Settings,
    snapshot: &Snapshot,
    assessment: &mut Assessment,
    growth: &Growth,
    headroom: &Headroom,
) {
    let all_braked = !growth.causes.is_empty() && growth.causes.iter().all(Grower::is_braked);
    let braked = growth.causes.iter().filter_map(|cause| cause.pod()?.usage.growth_bytes_per_second);
    let others = snapshot.node.all_pods.growth_bytes_per_second.unwrap_or(0.0) - braked.sum::<f64>();
    let needed =
        total([settings.hard_bytes(headroom.ram) / 2, whole_bytes(others * settings.exhaustion_seconds)]);
    if assessment.level == Level::Hard && all_braked && headroom.bytes() >= needed {
        let waited = snapshot.history.met_for(&format!("hard {HEADROOM}")).unwrap_or(0.0);
        assessment.level = Level::Soft;
        assessment.grace_remaining_seconds = (settings.brake_seconds - waited).max(0.0);
        assessment.reason += "; a brake holds the cause";
    }
}

/// A pod that is about to reach its request may stop there or may be a leak, and each has another victim.
fn wait_for_a_request_to_be_reached(assessment: &mut Assessment, growth: &Growth, headroom: &Headroom) {
    let within = growth.climbers.iter().filter_map(|grower| Some((grower.pod()?, grower)));
    let nearest = within
        .filter(|(pod, _)| pod.usage.growth_bytes_per_second > Some(0.0))
        .max_by_key(|(pod, grower)| (grower.bytes, &pod.namespace, &pod.name));
    let Some((pod, grower)) =
        nearest.filter(|(_, grower)| growth.causes.iter().all(|one| one.bytes < grower.bytes))
    else {
        return;
    };
    let room = excess::room_to_request(pod);
    if excess::in_all(pod) == 0 && total([room, whole_bytes(grower.rate())]) <= headroom.bytes() / 2 {
        assessment.level = Level::Soft;
        assessment.grace_remaining_seconds = (room as f64 / grower.rate()).max(1.0);
        assessment.reason += &format!(
            "; waiting to see whether {}/{} stops at its request, in {} more",
            pod.namespace,
            pod.name,
            human(room)
        );
    }
}

/// The pods' growth and the time that an eviction needs, if the headroom would not last that long. A pod stops
/// at its own limits or somewhat past its brake, and what other pods give back meanwhile counts against it.
fn exhausting_growth(settings: &Settings, snapshot: &Snapshot, headroom: &Headroom) -> Option<(f64, f64)> {
    let node = &snapshot.node;
    let measured = snapshot.history.eviction_seconds().filter(|_| settings.exhaustion_seconds > 0.0);
    let lead = settings.exhaustion_seconds.max(measured.unwrap_or(0.0).min(LONGEST_EVICTION_SECONDS));
    let growing = snapshot.pods.iter().filter(|pod| excess::in_all(pod) > 0).filter_map(|pod| {
        let rate = pod.usage.growth_bytes_per_second.filter(|&rate| rate > 0.0)?;
        let room =
            excess::room_to_limit(&settings.swap, node, pod).min(brake_limit::room_until_it_bites(pod));
        Some(whole_bytes(rate * lead).min(room))
    });
    let net = node.all_pods.growth_bytes_per_second.map_or(u64::MAX, |growth| whole_bytes(growth * lead));
    let projected = total(growing).min(net);
    (projected > headroom.bytes()).then(|| (projected as f64 / lead, lead))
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
