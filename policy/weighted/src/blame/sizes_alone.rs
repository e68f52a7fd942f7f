//! The cause where no growth has been seen, as in a single sample: whoever is furthest above its share.

use swapwarden_sdk::prelude::*;

use super::Case;
use crate::excess;

/// What the kernel and the daemons of a healthy node use: this much, plus a twentieth of RAM.
const SYSTEM_BASE: u64 = 400 * MIB;

pub fn cause(Case { snapshot, headroom, .. }: &Case) -> (Cause, Option<String>) {
    let (node, pods) = (&snapshot.node, &snapshot.pods);
    let (overuse, material) = (total(pods.iter().map(excess::overuse)), excess::material_size(node));
    let listed = total(pods.iter().filter_map(Pod::held_bytes));
    let unlisted = node.pods_held_bytes().unwrap_or(0).saturating_sub(listed);

    let (capacity, hugepages) = (node.capacity_bytes.unwrap_or(0), node.hugepages_bytes.unwrap_or(0));
    let hidden = node.balloon.filter(|balloon| balloon.hidden).map(|balloon| balloon.size_bytes);
    // A balloon that had lowered MemTotal before the kubelet started took nothing that pods were promised.
    let balloon = hidden.or(node.balloon.map(|_| capacity.saturating_sub(headroom.ram))).unwrap_or(0);
    let zram = node.zram.map_or(0, |pool| pool.ram_bytes);
    let outside = headroom.ram.saturating_sub(total([
        headroom.node_available,
        hidden.unwrap_or(0),
        hugepages,
        zram,
        listed,
    ]));
    let reserved =
        capacity.saturating_sub(node.allocatable_bytes.unwrap_or(capacity)).saturating_sub(hugepages);
    let system_excess = outside.saturating_sub(reserved.max(SYSTEM_BASE + headroom.ram / 20));

    if unlisted > overuse.max(material) {
        (Cause::System, Some(format!("pods that the API does not list hold {}", human(unlisted))))
    } else if headroom.only_pods_limit_binds(node) {
        (Cause::Pods, None)
    } else if balloon > total(pods.iter().map(excess::in_ram)).max(system_excess).max(material) {
        (Cause::Balloon, Some(format!("a balloon holds {}", human(balloon))))
    } else if system_excess > overuse {
        (Cause::System, Some(format!("{} of RAM is in use outside the pods", human(outside))))
    } else {
        (Cause::Pods, None)
    }
}
