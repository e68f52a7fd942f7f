//! The order: offenders, the operator's selectors and priority as strict tiers, then the weights.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::{per_second, rounded};

use super::Case;
use super::offenders::Offender;
use crate::pressure::headroom::pod_reachable_swap;
use crate::pressure::paging;
use crate::{Settings, excess};

const GROWTH_SECONDS: f64 = 30.0;
/// A day. A pod of unknown age counts as this old.
const AGE_OF_NO_POINTS: f64 = 86_400.0;

pub fn rank(case: &Case) -> Vec<RankedPod> {
    let (&Case { settings, snapshot, assessment, .. }, node) = (case, &case.snapshot.node);
    let mut charges = case.offenders();
    // A stable sort keeps a pod's first charge, which is the one that decided.
    charges.sort_by_key(|charge| charge.id);
    charges.dedup_by_key(|charge| charge.id);
    let charge =
        |id: u32| charges.binary_search_by_key(&id, |charge| charge.id).ok().map(|index| &charges[index]);
    let charged = case.account.charges.iter().filter(|_| assessment.level != Level::None);
    let mut gains: Vec<(u32, u64)> = charged.filter_map(|one| Some((one.pod()?.id, one.bytes))).collect();
    gains.sort_unstable();
    // With no offender, hard pressure takes the first pod.
    let enough =
        (charges.is_empty() && assessment.level == Level::Hard).then(|| case.enough(snapshot.pods.iter()));

    let mut ranking = rank_by(snapshot, |pod| {
        let (charge, selected) = (charge(pod.id), settings.selected(pod));
        let mut place = Place::new().offender(charge.is_some());
        let mut reason = standing(pod, charge);
        if let Some(frees_too_little) = enough.map(|enough| case.frees(pod) < enough) {
            place = place.last_if("frees-too-little", frees_too_little);
            reason.extend(frees_too_little.then_some("; its going frees too little"));
        }
        if !settings.expendable.is_empty() {
            place = place.first_if("expendable", settings.is_expendable(pod));
        }
        let place = place
            .first_if("evict-first", selected < 0)
            .last_if("evict-last", selected > 0)
            .lowest_first("priority", pod.priority);
        reason.extend((selected < 0).then_some("; evict-first"));
        reason.extend((selected > 0).then_some("; evict-last"));
        reason += "; priority ";
        reason += &pod.priority.to_string();
        let (place, scored) = weigh(settings, node, pod, place);
        let at_limit = paging::stall_at_own_limit(settings, pod)
            .map(|percent| format!("stalls {}% at its own limit", rounded(percent)));
        scored.iter().chain(&at_limit).for_each(|words| reason.extend(["; ", words]));
        gains
            .binary_search_by_key(&pod.id, |&(id, _)| id)
            .into_iter()
            .fold(place, |place, index| place.context("charge", Figure::size(Some(gains[index].1))))
            .context("swap-allowance", Figure::size(Some(settings.swap.allowance(node, pod))))
            .context("reachable-swap", Figure::size(Some(pod_reachable_swap(&settings.swap, node, pod))))
            .because(reason)
    });
    ranking
        .iter_mut()
        .filter(|pod| charge(pod.id).is_some_and(|charge| charge.reprieved))
        .for_each(RankedPod::reprieve);
    ranking
}

fn standing(pod: &Pod, charge: Option<&Offender>) -> String {
    let Some(over) = pod.total_excess() else { return "use unknown".into() };
    let (side, why) = match charge {
        Some(charge) => (if over > 0 { "over" } else { "within" }, charge.words.as_str()),
        None if over <= 0 => ("within", ""),
        None => ("over", ", but not the cause"),
    };
    let mut words = format!("RAM + swap {} {side} request", human(over.unsigned_abs()));
    if pod.reserved_bytes() != pod.request_bytes {
        let how = if pod.request_bytes == 0 { "scheduled" } else { "written" };
        words += &format!(" ({} as {how})", human(pod.reserved_bytes()));
    }
    words + why
}

/// Adds the weighted terms, and words for the score and for what the table's columns do not show.
fn weigh(settings: &Settings, node: &Node, pod: &Pod, place: Place) -> (Place, Vec<String>) {
    let percent_of_ram = |bytes: f64| 100.0 * bytes / excess::ram(node).max(1) as f64;
    let excess = pod.held_excess();
    // Uncapped, a pod that lies cold in a large swap would go first, and its going would free no RAM.
    let counted_swap = pod.usage.swap_bytes.min(pod.held_bytes()).unwrap_or(0);
    let growth = pod.usage.growth_bytes_per_second;
    let io_stall = pod.usage.io_stall.map(|stall| stall.some.recent.unwrap_or(stall.some.avg10));
    let boosts = settings.boosts.iter().filter(|(selector, _)| selector.matches(pod));

    let terms = [
        (
            "ram-excess",
            excess.map_or(Figure::Unknown, Figure::Bytes),
            settings.ram_weight * percent_of_ram(excess.unwrap_or(0) as f64),
        ),
        (
            "swap",
            Figure::size(pod.usage.swap_bytes),
            settings.swap_weight * percent_of_ram(counted_swap as f64),
        ),
        (
            "growth",
            Figure::rate(growth),
            settings.growth_weight * percent_of_ram(growth.unwrap_or(0.0).max(0.0) * GROWTH_SECONDS),
        ),
        ("io-stall", Figure::share(io_stall), settings.io_stall_weight * io_stall.unwrap_or(0.0)),
    ];
    let age = pod.age_seconds.map_or(Figure::Unknown, Figure::Seconds);
    let youth = (AGE_OF_NO_POINTS / pod.age_seconds.unwrap_or(AGE_OF_NO_POINTS).max(1.0)).log2();
    let idle = pod.idle_seconds().map_or(Figure::Unknown, Figure::Seconds);
    let rest = pod.idle_seconds().unwrap_or(0.0).max(1.0).log2();
    let terms = terms
        .into_iter()
        .chain((settings.age_weight > 0.0).then_some(("age", age, settings.age_weight * 100.0 * youth)))
        .chain((settings.idle_weight > 0.0).then_some(("idle", idle, settings.idle_weight * 100.0 * rest)))
        .chain(boosts.map(|(selector, points)| ("boost", Figure::Text(selector.as_str().into()), *points)));
    let (place, score) = terms.fold((place, 0.0), |(place, score), (name, value, points)| {
        (place.points(name, value, points), score + points)
    });

    let tenths = rounded(f64::abs(score) * 10.0);
    let mut words = vec![format!(
        "score {}{}.{}",
        if score < 0.0 && tenths > 0 { "-" } else { "" },
        tenths / 10,
        tenths % 10
    )];
    let weighed_age = pod.age_seconds.filter(|_| settings.age_weight > 0.0);
    words.extend(weighed_age.map(|seconds| format!("{} min old", rounded(seconds / 60.0))));
    let weighed_rest = pod.idle_seconds().filter(|_| settings.idle_weight > 0.0);
    words.extend(weighed_rest.map(|seconds| format!("idle for {} min", rounded(seconds / 60.0))));
    words.extend(growth.filter(|&rate| rate >= MIB as f64).map(|rate| format!("grows {}", per_second(rate))));
    words.extend(
        io_stall.filter(|&percent| percent >= 1.0).map(|percent| format!("I/O stall {}%", rounded(percent))),
    );
    (place, words)
}
