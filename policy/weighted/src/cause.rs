//! What causes a shortage: the pods, the system or a balloon.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::per_second;

use super::Settings;
use super::excess::{self, material_size};
use super::growth::{Grower, Growth, Who};
use super::headroom::Headroom;

/// What the kernel and the daemons of a healthy node use: this much, plus a twentieth of RAM.
const SYSTEM_BASE: u64 = 400 * MIB;
const OUTSIDE: [(Cause, &str); 2] = [(Cause::System, "the system"), (Cause::Balloon, "a balloon")];

/// What has grown, of all that can be the cause on this node.
pub fn growth<'a>(settings: &Settings, snapshot: &'a Snapshot, headroom: Option<&Headroom>) -> Growth<'a> {
    let node = &snapshot.node;
    Growth::find(settings, snapshot, headroom, |grower| {
        headroom.is_some_and(|headroom| match grower.who {
            Who::Pod(_) | Who::UnlistedPods => true,
            _ if only_pods_limit_binds(node, headroom) => false,
            Who::Balloon => true,
            Who::System => grower.bytes >= 2 * material_size(node) || system_excess(snapshot, headroom) > 0,
        })
    })
}

/// The cause and, where it is not the pods, a clause that says so. Growth is the better witness;
/// on a still node, whoever is furthest above its due is to blame.
pub fn find(snapshot: &Snapshot, headroom: &Headroom, growth: &Growth) -> (Cause, Option<String>) {
    let Some(grower) = growth.fastest() else {
        return match outside_grower(&snapshot.history) {
            Some((cause, what)) => {
                (cause, Some(format!("{what} took the memory, and has not given it back")))
            }
            None => by_size(snapshot, headroom),
        };
    };
    match grower.who {
        Who::Pod(_) => (Cause::Pods, None),
        Who::System => {
            let place =
                snapshot.node.growing_system_cgroup().map_or(String::new(), |name| format!(" in {name}"));
            (Cause::System, Some(clause(&format!("the system daemons{place}"), "grow", "grew", grower)))
        }
        Who::UnlistedPods => {
            (Cause::System, Some(clause("pods that the API does not list", "grow", "grew", grower)))
        }
        Who::Balloon => {
            let balloon = format!("a balloon of {}", human(balloon(&snapshot.node, headroom)));
            (Cause::Balloon, Some(clause(&balloon, "inflates", "inflated", grower)))
        }
    }
}

fn outside_grower(history: &History) -> Option<(Cause, &'static str)> {
    OUTSIDE.into_iter().find(|(_, what)| history.carried(what).is_some())
}

/// What to remember while a shortage lasts. Once an outside grower stops, its growth soon ages out of the
/// trends, and loose requests would take the blame.
pub fn carry(history: &History, found: Option<Cause>, growth: &Growth) -> Option<(String, f64)> {
    let cause =
        found.filter(|_| growth.fastest().is_some()).or(outside_grower(history).map(|(cause, _)| cause))?;
    OUTSIDE.into_iter().find(|(outside, _)| *outside == cause).map(|(_, what)| (what.into(), 1.0))
}

fn clause(subject: &str, grows: &str, grew: &str, grower: &Grower) -> String {
    if grower.rate() > 0.0 {
        format!("{subject} {grows} by {}: {}", per_second(grower.rate()), grower.describe())
    } else {
        format!("{subject} {grew} by {}", grower.describe())
    }
}

fn by_size(snapshot: &Snapshot, headroom: &Headroom) -> (Cause, Option<String>) {
    let (node, pods) = (&snapshot.node, &snapshot.pods);
    let pods_overuse = total(pods.iter().map(excess::overuse));
    let listed = total(pods.iter().filter_map(Pod::held_bytes));
    let unlisted = node.pods_held_bytes().unwrap_or(0).saturating_sub(listed);
    let (balloon, system_excess) = (balloon(node, headroom), system_excess(snapshot, headroom));
    if unlisted > pods_overuse.max(material_size(node)) {
        (Cause::System, Some(format!("pods that the API does not list hold {}", human(unlisted))))
    } else if only_pods_limit_binds(node, headroom) {
        (Cause::Pods, None)
    } else if balloon > total(pods.iter().map(excess::in_ram)).max(system_excess).max(material_size(node)) {
        (Cause::Balloon, Some(format!("a balloon holds {}", human(balloon))))
    } else if system_excess > pods_overuse {
        let outside = human(outside_pods(snapshot, headroom));
        (Cause::System, Some(format!("{outside} of RAM is in use outside the pods")))
    } else {
        (Cause::Pods, None)
    }
}

/// Nothing outside the kubepods cgroup can then be the cause.
fn only_pods_limit_binds(node: &Node, headroom: &Headroom) -> bool {
    headroom.node_available.saturating_sub(headroom.available) > material_size(node)
}

/// A balloon that had lowered MemTotal before the kubelet started took nothing that pods were promised.
fn balloon(node: &Node, headroom: &Headroom) -> u64 {
    let lost_capacity = node.capacity_bytes.unwrap_or(0).saturating_sub(headroom.ram);
    node.balloon.map_or(0, |balloon| if balloon.hidden { balloon.size_bytes } else { lost_capacity })
}

fn system_excess(snapshot: &Snapshot, headroom: &Headroom) -> u64 {
    let node = &snapshot.node;
    let hugepages = node.hugepages_bytes.unwrap_or(0);
    let reserved =
        node.capacity_bytes.zip(node.allocatable_bytes).map_or(0, |(all, pods)| all.saturating_sub(pods));
    let due = reserved.saturating_sub(hugepages).max(SYSTEM_BASE + headroom.ram / 20);
    outside_pods(snapshot, headroom).saturating_sub(due)
}

/// RAM in use that no listed pod, balloon, hugepage or compressed swap accounts for.
fn outside_pods(snapshot: &Snapshot, headroom: &Headroom) -> u64 {
    let node = &snapshot.node;
    let accounted = [
        Some(headroom.node_available),
        node.balloon.filter(|balloon| balloon.hidden).map(|balloon| balloon.size_bytes),
        node.hugepages_bytes,
        node.zram.map(|pool| pool.ram_bytes),
    ];
    let pods = snapshot.pods.iter().map(Pod::held_bytes);
    headroom.ram.saturating_sub(total(accounted.into_iter().chain(pods).flatten()))
}
