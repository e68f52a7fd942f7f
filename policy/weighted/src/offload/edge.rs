//! Whether the node should take more pods. Offloading keeps RAM free until swap is full or what is left is hot,
//! so the free RAM alone would not tell.

use swapwarden_sdk::prelude::*;

use crate::Settings;
use crate::pressure::headroom::Headroom;

/// The node is full below this share of free swap.
const LEAST_FREE_SWAP: u64 = 10;
/// It takes pods again once it has had a quarter more than it needs for this long.
const RECOVERY_SECONDS: f64 = 60.0;
const RECOVERED: &str = "recovered-seconds";
/// A pod this young may not have loaded yet, and is counted at the size of the others.
const ARRIVING_SECONDS: f64 = 30.0;

/// Why the node is full, if it is, and what to carry over. `cold` is what has yet to go to swap.
pub fn examine(
    settings: &Settings,
    snapshot: &Snapshot,
    headroom: &Headroom,
    cold: u64,
    context: &RemedyContext,
) -> (Option<String>, Extras) {
    let node = &snapshot.node;
    let least_room = settings.least_room(headroom.ram);
    let least_swap = node.swap_bytes().unwrap_or(0) / LEAST_FREE_SWAP;
    // Where swap is left, arrivals take that, or push others out to it.
    let (arriving, free_swap) =
        (arriving_bytes(snapshot), node.swap_free_bytes.map(|free| free.saturating_sub(cold)));
    let beyond_swap = arriving.saturating_sub(free_swap.unwrap_or(0).saturating_sub(least_swap));
    let room = total([headroom.available, cold]).saturating_sub(beyond_swap);
    let swap_left = free_swap.map(|free| free.saturating_sub(arriving));
    let has_swap = swap_left.is_some_and(|left| left >= least_swap);

    let lack = |margin: fn(u64) -> u64| match swap_left {
        _ if has_swap && is_full_by_requests(snapshot) => None,
        _ if room < margin(least_room) => Some(format!(
            "once the cold memory is in swap, {} of RAM is left, and the node keeps {} free",
            human(room),
            human(least_room)
        )),
        // Without swap to fall back on, it keeps twice the room. It does not leave most of its RAM unused.
        Some(left) if left < margin(least_swap) && room / 2 < margin(least_room) => Some(format!(
            "once the cold memory is in swap, {} of swap is left, and the node keeps {} free",
            human(left),
            human(least_swap)
        )),
        _ => None,
    };
    let (full, recovered) = match context.carried(RECOVERED).or(node.was_full().then_some(0.0)) {
        None => (lack(|bytes| bytes), 0.0),
        Some(seconds) => match lack(|bytes| total([bytes, bytes / 4])) {
            Some(reason) => (Some(reason), 0.0),
            None => {
                let seconds = seconds + context.elapsed_seconds.unwrap_or(0.0);
                (
                    (seconds < RECOVERY_SECONDS)
                        .then(|| "the node has had room for less than a minute".into()),
                    seconds,
                )
            }
        },
    };
    let carry = full.iter().map(|_| (RECOVERED.into(), recovered)).collect();
    (full, carry)
}

/// The scheduler would place no more of the chosen pods, so a taint would only stir up the node's neighbours.
fn is_full_by_requests(snapshot: &Snapshot) -> bool {
    let requested = total(snapshot.pods.iter().map(|pod| pod.request_bytes));
    let least = snapshot.pods.iter().filter(|pod| pod.may_be_offloaded()).map(|pod| pod.request_bytes).min();
    least
        .zip(snapshot.node.allocatable_bytes)
        .is_some_and(|(least, all)| all.saturating_sub(requested) < least)
}

/// What the pods that have just been placed will take, if they become as large as the median of the others.
pub fn arriving_bytes(snapshot: &Snapshot) -> u64 {
    let chosen = snapshot.pods.iter().filter(|pod| pod.may_be_offloaded());
    let is_new =
        |pod: &&Pod| pod.age_seconds.map_or(pod.phase == Phase::Pending, |age| age < ARRIVING_SECONDS);
    let (new, old): (Vec<&Pod>, Vec<&Pod>) = chosen.partition(is_new);
    let mut sizes: Vec<u64> = old.into_iter().filter_map(Pod::footprint_bytes).collect();
    sizes.sort_unstable();
    let usual = sizes.get(sizes.len() / 2).copied().unwrap_or(0);
    total(new.into_iter().map(|pod| usual.saturating_sub(pod.footprint_bytes().unwrap_or(0))))
}
