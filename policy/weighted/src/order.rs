//! The order: offenders, the operator's selectors and priority as strict tiers, then the weights.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::{per_second, rounded};

use super::blame::Shares;
use super::headroom::pod_reachable_swap;
use super::{Settings, trigger};

const GROWTH_SECONDS: f64 = 30.0;

pub fn rank(settings: &Settings, snapshot: &Snapshot, assessment: &Assessment) -> Vec<RankedPod> {
    let thrashing = assessment.conditions.iter().any(|condition| condition == trigger::THRASHING);
    let shares = Shares::new(settings, snapshot, thrashing);
    let shared_cause = assessment.level != Level::None
        && assessment.cause == Cause::Pods
        // A pod can thrash within its request. Taking small bystanders would not stop that.
        && (assessment.signal != trigger::THRASHING || shares.excess_is_material())
        && snapshot.pods.iter().all(|pod| shares.standing_out(pod).is_none());

    rank_by(snapshot, |pod| {
        let (offender, standing) = match (pod.total_excess(), shares.standing_out(pod)) {
            (None, _) => (false, "use unknown".into()),
            (Some(over), Some(share)) => {
                (true, format!("RAM + swap {} over request with {share}", human(over)))
            }
            (Some(over), None) if over <= 0 => {
                (false, format!("RAM + swap {} within request", human(over.unsigned_abs())))
            }
            (Some(over), None) if shared_cause => {
                (true, format!("RAM + swap {} over request, and no pod stands out", human(over)))
            }
            (Some(over), None) => {
                (false, format!("RAM + swap {} over request, but not the cause", human(over)))
            }
        };
        let selected = |selectors: &[Selector]| selectors.iter().any(|selector| selector.matches(pod));
        let last = selected(&settings.evict_last);
        let first = !last && selected(&settings.evict_first);
        let place = Place::new()
            .offender(offender)
            .first_if("evict-first", first)
            .last_if("evict-last", last)
            .lowest_first("priority", pod.priority);
        let mut reason = vec![standing];
        reason.extend(first.then(|| "evict-first".into()));
        reason.extend(last.then(|| "evict-last".into()));
        reason.push(format!("priority {}", pod.priority));
        let (place, scored) = weigh(settings, &snapshot.node, pod, place);
        reason.extend(scored);
        place
            .context("swap-allowance", Figure::size(Some(settings.swap.allowance(&snapshot.node, pod))))
            .context(
                "reachable-swap",
                Figure::size(Some(pod_reachable_swap(&settings.swap, &snapshot.node, pod))),
            )
            .because(reason.join("; "))
    })
}

/// Adds the weighted terms, and words for the score and for what the table's columns do not show.
fn weigh(settings: &Settings, node: &Node, pod: &Pod, place: Place) -> (Place, Vec<String>) {
    let percent_of_ram = |bytes: f64| 100.0 * bytes / node.ram_bytes().unwrap_or(16 * GIB).max(1) as f64;
    let excess = pod.held_excess();
    // Uncapped, a pod that lies cold in a large swap would go first, and its going would free no RAM.
    let counted_swap = pod.usage.swap_bytes.min(pod.usage.held_bytes()).unwrap_or(0);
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
    let terms = terms
        .into_iter()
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
    words.extend(growth.filter(|&rate| rate >= MIB as f64).map(|rate| format!("grows {}", per_second(rate))));
    words.extend(
        io_stall.filter(|&percent| percent >= 1.0).map(|percent| format!("I/O stall {}%", rounded(percent))),
    );
    (place, words)
}
