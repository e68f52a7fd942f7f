//! Who causes a shortage: the pods, the system or a balloon; and among the pods, which ones.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::{per_second, rounded, whole_bytes};

use super::Settings;
use super::headroom::Headroom;
use super::thrashing::{average_stall, fault_rate, is_confined};

/// What the kernel and the daemons of a healthy node use: this much, plus a twentieth of RAM.
const SYSTEM_BASE: u64 = 400 * MIB;
/// Growth matters if it adds a material size within this time.
const GROWTH_SECONDS: f64 = 60.0;

/// Less than this over a request is never the cause.
fn material_size(ram: u64) -> u64 {
    (ram / 20).min(256 * MIB)
}

fn positive(bytes: Option<i64>) -> u64 {
    bytes.unwrap_or(0).max(0).unsigned_abs()
}

fn is_material_growth(rate: f64, ram: u64) -> bool {
    rate * GROWTH_SECONDS >= material_size(ram) as f64
}

/// How far a pod is over its request in RAM and swap, up to the RAM that its going would free. The
/// kernel can squeeze a pod's RAM below its request while the pod is still the cause.
fn overuse(pod: &Pod) -> u64 {
    positive(pod.total_excess()).min(pod.usage.held_bytes().unwrap_or(0))
}

fn is_materially_over(pod: &Pod, ram: u64) -> bool {
    positive(pod.total_excess()) >= material_size(ram).max(1)
}

/// The growth of a pod that is well over its request. Growing into a request is what it is for.
pub fn overgrowth(pod: &Pod, ram: u64) -> f64 {
    if is_materially_over(pod, ram) { pod.usage.growth_bytes_per_second.unwrap_or(0.0).max(0.0) } else { 0.0 }
}

/// Sums in whole bytes, which unlike floats gives one result in any order.
fn sum(pods: &[Pod], figure: impl Fn(&Pod) -> f64) -> f64 {
    total(pods.iter().map(|pod| whole_bytes(figure(pod)))) as f64
}

/// The cause and, where it is not the pods, a clause that says so. Growth is the better witness;
/// on a still node, whoever is furthest above its due is to blame.
pub fn cause(snapshot: &Snapshot, headroom: &Headroom) -> (Cause, Option<String>) {
    let (node, ram) = (&snapshot.node, headroom.ram);
    let pods_growth = sum(&snapshot.pods, |pod| overgrowth(pod, ram));
    let pods_excess = total(snapshot.pods.iter().map(|pod| positive(pod.held_excess())));
    let pods_overuse = total(snapshot.pods.iter().map(overuse));
    let listed = total(snapshot.pods.iter().filter_map(|pod| pod.usage.held_bytes()));
    let unlisted = node.all_pods.held_bytes().unwrap_or(0).saturating_sub(listed);
    if unlisted > pods_overuse.max(material_size(ram)) && !is_material_growth(pods_growth, ram) {
        return (Cause::System, Some(format!("pods that the API does not list hold {}", human(unlisted))));
    }
    // When only the kubepods limit binds, nothing outside it can be the cause.
    if headroom.node_available.saturating_sub(headroom.available) > material_size(ram) {
        return (Cause::Pods, None);
    }
    // A balloon that had lowered MemTotal before the kubelet started took nothing that pods were promised.
    let lost_capacity = node.capacity_bytes.unwrap_or(0).saturating_sub(ram);
    let balloon =
        node.balloon.map_or(0, |balloon| if balloon.hidden { balloon.size_bytes } else { lost_capacity });
    let inflation = node.balloon.and_then(|balloon| balloon.growth_bytes_per_second).unwrap_or(0.0);
    let system_growth = node.system.growth_bytes_per_second.unwrap_or(0.0);
    let fastest = pods_growth.max(inflation).max(system_growth);
    let (outside, system_due) = (outside_pods(snapshot, headroom), system_due(node, ram));
    let system_excess = outside.saturating_sub(system_due);

    if is_material_growth(fastest, ram) {
        if fastest == pods_growth {
            return (Cause::Pods, None);
        } else if fastest == inflation {
            return (
                Cause::Balloon,
                Some(format!("a balloon of {} inflates by {}", human(balloon), per_second(inflation))),
            );
        } else if system_excess > 0 {
            return (
                Cause::System,
                Some(format!("the system daemons grow by {}", per_second(system_growth))),
            );
        }
    }
    if balloon > pods_excess.max(system_excess).max(material_size(ram)) {
        (Cause::Balloon, Some(format!("a balloon holds {}", human(balloon))))
    } else if system_excess > pods_overuse {
        (Cause::System, Some(format!("{} of RAM is in use outside the pods", human(outside))))
    } else {
        (Cause::Pods, None)
    }
}

fn system_due(node: &Node, ram: u64) -> u64 {
    let hugepages = node.hugepages_bytes.unwrap_or(0);
    let reserved =
        node.capacity_bytes.zip(node.allocatable_bytes).map_or(0, |(all, pods)| all.saturating_sub(pods));
    reserved.saturating_sub(hugepages).max(SYSTEM_BASE + ram / 20)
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
    let pods = snapshot.pods.iter().map(|pod| pod.usage.held_bytes());
    headroom.ram.saturating_sub(total(accounted.into_iter().chain(pods).flatten()))
}

/// Finds the pods that stand out as the cause.
pub struct Shares<'a> {
    node: &'a Node,
    ram: u64,
    least_percent: f64,
    excess: f64,
    /// The last resort, for when all of the excess has gone to swap and nothing else points to a pod.
    overuse: Option<f64>,
    growth: Option<f64>,
    faults: Option<f64>,
}

impl<'a> Shares<'a> {
    /// Faults count only while the node thrashes: near exhaustion, the victims fault too.
    pub fn new(settings: &Settings, snapshot: &'a Snapshot, thrashing: bool) -> Shares<'a> {
        let (node, pods) = (&snapshot.node, &snapshot.pods);
        let ram = node.ram_bytes().unwrap_or(16 * GIB);
        let growth = sum(pods, |pod| pod.usage.growth_bytes_per_second.unwrap_or(0.0));
        let mut shares = Shares {
            node,
            ram,
            least_percent: settings.offender_share_percent,
            excess: sum(pods, |pod| positive(pod.held_excess()) as f64),
            overuse: None,
            growth: Some(growth).filter(|&growth| is_material_growth(growth, ram)),
            faults: thrashing.then(|| sum(pods, |pod| faults(node, pod))),
        };
        if shares.excess < material_size(ram) as f64
            && pods.iter().all(|pod| shares.standing_out(pod).is_none())
        {
            shares.overuse = Some(sum(pods, |pod| overuse(pod) as f64));
        }
        shares
    }

    /// Whether evicting the pods that are over their request would free a material amount of RAM.
    pub fn excess_is_material(&self) -> bool {
        self.overuse.is_none_or(|overuse| overuse >= material_size(self.ram) as f64)
    }

    /// The pod's largest share, in words, if that makes it stand out.
    pub fn standing_out(&self, pod: &Pod) -> Option<String> {
        if !is_materially_over(pod, self.ram) {
            return None;
        }
        let own_excess = positive(pod.held_excess());
        let shares = [
            (
                "RAM excess",
                own_excess as f64,
                Some(self.excess).filter(|_| own_excess >= material_size(self.ram)),
            ),
            ("excess", overuse(pod) as f64, self.overuse.filter(|_| overuse(pod) >= material_size(self.ram))),
            ("growth", overgrowth(pod, self.ram), self.growth),
            ("faults", faults(self.node, pod), self.faults),
        ];
        let percents = shares.into_iter().filter(|(_, own, _)| *own > 0.0).filter_map(|(name, own, all)| {
            Some((name, (100.0 * own / all.filter(|&all| all > 0.0)?).min(100.0)))
        });
        let (name, percent) = percents.max_by(|a, b| a.1.total_cmp(&b.1))?;
        (percent >= self.least_percent).then(|| format!("{}% of the pods' {name}", rounded(percent)))
    }
}

/// A pod's part in the thrashing. One sample has no fault rates, so its stall stands in.
fn faults(node: &Node, pod: &Pod) -> f64 {
    if is_confined(pod) {
        return 0.0;
    }
    let by_stall =
        || average_stall(pod).filter(|_| node.window_seconds.is_none()).map(|percent| percent * MIB as f64);
    fault_rate(node, &pod.usage).or_else(by_stall).unwrap_or(0.0)
}
