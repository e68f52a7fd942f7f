//! Where a cause is stopped. A brake only slows a leak, and what may not be evicted would get past it.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::whole_bytes;

use super::limit::Suspect;
use crate::blame::Case;

/// The part of the threshold that is left when a cause is stopped that still grows and may not be evicted. It is less
/// than the half at which evictions begin.
const LEFT: f64 = 0.4;
/// Likewise for any other cause. Its end is only brought forward from the moment when the kernel would choose.
const LAST_LEFT: f64 = 0.125;
/// The others can grow for this long before the next round has acted.
const ROUND_SECONDS: f64 = 1.0;

/// The RAM at which each suspect is stopped, if it is a cause. They go one by one, the largest charge first.
pub fn points(Case { snapshot, headroom, .. }: &Case, suspects: &[Suspect]) -> Vec<Option<u64>> {
    let wholes = [&snapshot.node.all_pods, &snapshot.node.system];
    let growth: f64 = wholes.iter().filter_map(|usage| usage.growth_bytes_per_second).sum();
    let mut freed = 0;
    let point = |one: &Suspect| {
        let is_leaving = one.pod.is_some_and(|pod| pod.terminating);
        if one.pod.is_some_and(Pod::is_frozen) && headroom.lack() > 0 && !is_leaving {
            return Some(0);
        }
        let is_protected = one.pod.is_some_and(|pod| pod.protected);
        let is_stuck = is_protected || one.pod.is_none_or(Pod::is_shielded);
        if !one.is_cause || (!is_stuck && headroom.has_time(growth * ROUND_SECONDS)) {
            return None;
        }
        let part = if is_stuck && !one.has_stopped && !is_leaving { LEFT } else { LAST_LEFT };
        // A cap stops its subject by itself, and a freeze has to wait for a round.
        let unchecked = growth - if is_protected { 0.0 } else { one.growth };
        let left = whole_bytes(headroom.threshold as f64 * part + unchecked.max(0.0) * ROUND_SECONDS);
        let point = total([one.held, headroom.bytes(), freed]).saturating_sub(left);
        freed = total([freed, if is_protected { 0 } else { one.held }]);
        Some(point)
    };
    suspects.iter().map(point).collect()
}
