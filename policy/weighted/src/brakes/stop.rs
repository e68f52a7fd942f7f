//! Where a suspect is stopped. A brake only slows a leak, and what is not evicted in time gets past it.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::whole_bytes;

use super::BRAKED;
use super::limit::Suspect;
use crate::blame::Case;

/// The part of the threshold that is left when a cause is stopped that still grows and may not be evicted. It is less
/// than the half at which evictions begin.
const LEFT: f64 = 0.4;
/// Likewise for any other.
const LAST_LEFT: f64 = 0.125;
/// Pods can grow for this long before the next round has acted.
const ROUND_SECONDS: f64 = 1.5;
const RESTART_SECONDS: f64 = 3.0;

/// Adds the point at which each suspect is stopped. What no eviction will end is capped, and the kernel ends the causes
/// one by one, the largest charge first. What is protected is frozen. So is what waits for an eviction, and it is capped
/// only if the last of the headroom is going all the same.
pub fn add<'a>(
    Case { snapshot, headroom, account, .. }: &Case,
    orders: impl Iterator<Item = (&'a Suspect<'a>, &'a mut BrakeOrder)>,
) {
    let wholes = [&snapshot.node.all_pods, &snapshot.node.system];
    let growth: f64 = wholes.iter().filter_map(|usage| usage.growth_bytes_per_second).sum();
    // A pod that goes for a more important one must not go in vain.
    let stand_ins = snapshot.pods.iter().filter(|pod| pod.terminating && account.of(pod, BRAKED).is_none());
    let making_room = total(stand_ins.filter_map(Pod::held_bytes));
    // One eviction ends one burst. The others must not be able to use up the rest while an agent restarts.
    let orders: Vec<_> = orders.collect();
    let rates = || orders.iter().map(|(one, _)| one.rate);
    let in_a_restart = (rates().sum::<f64>() - rates().fold(0.0, f64::max)) * RESTART_SECONDS;
    let mut freed = 0;
    for (one, order) in orders {
        let is_protected = one.pod.is_some_and(|pod| pod.protected);
        let may_be_killed = one.is_cause && !is_protected;
        let is_capped = may_be_killed && one.pod.is_none_or(Pod::is_shielded);
        let part = if (is_capped || is_protected) && !one.has_stopped { LEFT } else { LAST_LEFT };
        // A cap stops its subject by itself, and a freeze has to wait for a round.
        let unchecked = growth - if is_capped { one.growth } else { 0.0 };
        let left = whole_bytes(headroom.threshold as f64 * part + unchecked.max(0.0) * ROUND_SECONDS);
        let is_too_late = |pod: &Pod| {
            let is_going = total([headroom.bytes(), freed, making_room]) < left.min(headroom.threshold / 4);
            may_be_killed && pod.is_frozen() && !pod.terminating && growth > 0.0 && is_going
        };
        let has_to_stop = |pod: &Pod| {
            // A protected pod has no room left to shut down in, and an evicted one is killed if it takes what is left.
            let stays = pod.is_frozen() && (is_protected || (one.is_cause && !pod.terminating));
            headroom.bytes()
                < if stays {
                    one.reserve
                } else {
                    total([left, whole_bytes(in_a_restart), one.reserve - headroom.threshold])
                }
        };
        if !is_capped && one.pod.is_some_and(has_to_stop) {
            order.freeze();
        }
        if is_capped || one.pod.is_some_and(is_too_late) {
            order.cap_at(total([one.held, headroom.bytes(), freed]).saturating_sub(left));
            freed = total([freed, one.held]);
        }
    }
}
