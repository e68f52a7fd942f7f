//! How much of each pod's memory to push out: ever larger steps while it reads nothing back, and then a pause that
//! is long enough to keep its stall within the budget.

mod edge;

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::{rounded, whole_bytes};

use crate::Settings;
use crate::pressure::headroom::{Headroom, pod_reachable_swap};
use crate::pressure::paging::{Waiting, page_size};

/// The first and the largest step, as shares of what could go to swap. Each step is twice the last.
const SHARES: (f64, f64) = (0.02, 0.5);
const PAUSE_SECONDS: (f64, f64) = (30.0, 1800.0);
/// Less is the pod's housekeeping, and not a sign that hot memory has gone.
const READ_BACK_BYTES: f64 = 64.0 * 1024.0;
/// What a major fault is taken to cost where the kernel has no PSI.
const FAULT_SECONDS: f64 = 0.001;
/// A pod that is still loading is left alone.
const YOUNG_SECONDS: f64 = 15.0;
/// One read-back may be a pod that woke. This many, with no step getting further, show what it needs.
const MISSES_OF_HOT: f64 = 3.0;

const FAULTS: &str = "faults";
const SHARE: &str = "share";
const PAUSE: &str = "pause";
const GOAL: &str = "goal";
const QUIET: &str = "quiet";
const HOT: &str = "hot";
const MISSES: &str = "misses";
const MISSED_AT: &str = "missed-at";

/// The smallest step comes first, so that no probe waits behind a large step.
pub fn plan(settings: &Settings, snapshot: &Snapshot, context: &RemedyContext) -> OffloadPlan {
    let (headroom, elapsed) = (Headroom::measure(settings, snapshot), context.elapsed_seconds.unwrap_or(0.0));
    let mut chosen: Vec<&Pod> = snapshot.pods.iter().filter(|pod| pod.may_be_offloaded()).collect();
    chosen.sort_by_key(|pod| (&pod.namespace, &pod.name));
    let is_short = headroom.available / 2 < settings.least_room(headroom.ram);
    let mut steps: Vec<OffloadStep> =
        chosen.into_iter().map(|pod| step(settings, &snapshot.node, pod, elapsed, is_short)).collect();
    steps.sort_by_key(|step| step.bytes);
    let has_backed_off = |step: &OffloadStep| {
        step.carry.iter().any(|(name, seconds)| name == QUIET && *seconds < PAUSE_SECONDS.0)
    };
    let still_going = steps.iter().filter(|step| !has_backed_off(step));
    let pods = still_going.filter_map(|step| snapshot.pods.iter().find(|pod| pod.id == step.id));
    let cold =
        total(pods.map(|pod| pod_reachable_swap(&settings.swap, &snapshot.node, pod))).min(headroom.swap);
    let (full, carry) = edge::examine(settings, snapshot, &headroom, cold, context);
    OffloadPlan { steps, full, carry }
}

/// Where RAM `is_short`, the kernel would soon choose for itself, so a pause lasts only while the pod reads back.
fn step(settings: &Settings, node: &Node, pod: &Pod, elapsed: f64, is_short: bool) -> OffloadStep {
    let (faults, held) = (pod.usage.major_faults.unwrap_or(0) as f64, pod.held_bytes().unwrap_or(0));
    let left = (pod.carried(PAUSE).unwrap_or(0.0) - elapsed).max(0.0);
    let (pause, quiet) =
        match stalled_seconds(node, pod, faults - pod.carried(FAULTS).unwrap_or(faults), elapsed) {
            // Each second of stall has to be earned back at the rate of the budget.
            Some(stalled) => {
                let owed = left + stalled * 100.0 / settings.offload_stall_percent;
                (owed.clamp(PAUSE_SECONDS.0, PAUSE_SECONDS.1), 0.0)
            }
            None => (
                left,
                pod.carried(QUIET).map_or(PAUSE_SECONDS.0, |quiet| (quiet + elapsed).min(PAUSE_SECONDS.0)),
            ),
        };
    let pause = if is_short && quiet >= PAUSE_SECONDS.0 { 0.0 } else { pause };
    let (swappable, swapped) = (pod.usage.swappable_bytes().unwrap_or(0), pod.swapped_out_bytes());
    let is_drained = swappable <= (2 * MIB).max(swapped / 50);
    let is_loading = pod.age_seconds.is_some_and(|age| age < YOUNG_SECONDS)
        || pod.usage.growth_bytes_per_second > Some(MIB as f64);
    let room = pod_reachable_swap(&settings.swap, node, pod);

    let (share, reason) = if pause > 0.0 {
        (0.0, format!("it has read memory back, and is left alone for {} s", rounded(pause)))
    } else if is_drained {
        (0.0, "all that can go to swap has gone".into())
    } else if is_loading {
        (0.0, "it is still starting or growing".into())
    } else if room < MIB {
        (0.0, "its swap allowance leaves no room".into())
    } else {
        // The host leaves steps out while the disk is busy, and those have shown nothing.
        let was_taken = pod.carried(GOAL).is_some_and(|goal| swapped as f64 >= goal);
        let share =
            (if was_taken { 2.0 } else { 1.0 } * pod.carried(SHARE).unwrap_or(0.0)).clamp(SHARES.0, SHARES.1);
        (share, format!("it has read nothing back, so {}% of its memory goes", rounded(100.0 * share)))
    };
    let bytes = if share > 0.0 { whole_bytes(share * swappable as f64).clamp(MIB, room) } else { 0 };
    let (misses, missed_at) = misses(pod, held as f64, quiet == 0.0);
    let is_measured = misses >= MISSES_OF_HOT || pod.carried(HOT).is_some();
    let is_settled = swapped > 0 && (is_drained || (pause > 0.0 && is_measured));
    let hot_bytes =
        if is_settled { Some(held) } else { pod.carried(HOT).map(|hot| whole_bytes(hot).min(held)) };
    let carry = [
        (FAULTS, Some(faults)),
        (SHARE, Some(share)),
        (PAUSE, Some(pause)),
        (QUIET, Some(quiet)),
        (MISSES, Some(misses)),
        (MISSED_AT, missed_at),
        (GOAL, Some(total([swapped, bytes / 2]) as f64)),
        (HOT, hot_bytes.map(|hot| hot as f64)),
    ];
    let carry = carry.into_iter().filter_map(|(name, number)| Some((name.into(), number?))).collect();
    OffloadStep { id: pod.id, bytes, hot_bytes, reason, carry }
}

/// How often the pod has read back since it was last a tenth larger, and its RAM at the first of those times.
fn misses(pod: &Pod, held: f64, has_read_back: bool) -> (f64, Option<f64>) {
    match (pod.carried(MISSED_AT).filter(|&then| held >= 0.9 * then), has_read_back) {
        (Some(then), _) => {
            (pod.carried(MISSES).unwrap_or(0.0) + f64::from(u8::from(has_read_back)), Some(then))
        }
        (None, true) => (1.0, Some(held)),
        (None, false) => (0.0, None),
    }
}

/// For how long the pod has waited since the last step, if it has read memory back.
fn stalled_seconds(node: &Node, pod: &Pod, faults: f64, elapsed: f64) -> Option<f64> {
    // A pod with nothing in swap faults on its files, as it does when it starts.
    let reads_back = faults * page_size(node) >= READ_BACK_BYTES && pod.usage.swap_bytes > Some(0);
    let waiting = Waiting::of(&pod.usage, |share| share.recent);
    reads_back.then(|| waiting.map_or(faults * FAULT_SECONDS, |one| one.memory.max(one.io) / 100.0 * elapsed))
}
