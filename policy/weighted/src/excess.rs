//! A pod's use against its request, its limit and its brake.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::remedies::Brake;
use swapwarden_sdk::units::rounded;

/// What has not run into its brake for this long has settled.
const SETTLED_SECONDS: f64 = 10.0;

/// The node's RAM, or a common size where the input has none.
pub fn ram(node: &Node) -> u64 {
    node.ram_bytes().unwrap_or(16 * GIB)
}

/// Less than this is too little to explain a shortage.
pub fn material_size(node: &Node) -> u64 {
    (ram(node) / 20).clamp(1, 256 * MIB)
}

fn positive(bytes: Option<i64>) -> u64 {
    bytes.unwrap_or(0).max(0).unsigned_abs()
}

/// Its RAM above its request.
pub fn in_ram(pod: &Pod) -> u64 {
    positive(pod.held_excess())
}

/// Its RAM and swap above its request.
pub fn in_all(pod: &Pod) -> u64 {
    positive(pod.total_excess())
}

/// Likewise, up to the RAM that its going would free. The kernel can squeeze a pod's RAM below its request
/// while the pod is still the cause.
pub fn overuse(pod: &Pod) -> u64 {
    in_all(pod).min(pod.held_bytes().unwrap_or(0))
}

pub fn is_over(pod: &Pod) -> bool {
    in_all(pod) > 0
}

/// Bytes each second. A pod that has only just appeared has no rate yet, and has gained all that it holds.
pub fn growth(node: &Node, pod: &Pod) -> f64 {
    let since_it_appeared = || {
        Some(pod.held_bytes().filter(|&held| pod.trend().recent_bytes >= held)? as f64 / node.window_seconds?)
    };
    pod.usage.growth_bytes_per_second.or_else(since_it_appeared).unwrap_or(0.0).max(0.0)
}

/// What it can still take within its request.
pub fn room_to_request(pod: &Pod) -> u64 {
    positive(pod.total_excess().map(|excess| -excess))
}

/// What it can still take before its own limits stop it.
pub fn room_to_limit(swap: &SwapSettings, node: &Node, pod: &Pod) -> u64 {
    memory_limit(pod).map_or(u64::MAX, |limit| {
        total([limit, swap.allowance(node, pod)]).saturating_sub(pod.footprint_bytes().unwrap_or(0))
    })
}

/// The limit on the whole pod: the one in force, else the one that it states.
pub fn memory_limit(pod: &Pod) -> Option<u64> {
    let stated = || {
        let mut limits = pod.lasting_containers().map(|container| container.limit_bytes);
        pod.pod_level_limit_bytes.or(limits.try_fold(0, |sum, limit| Some(total([sum, limit?]))))
    };
    pod.usage.memory_limit.map_or_else(stated, Limit::bytes)
}

pub fn is_pressed(brake: Brake) -> bool {
    brake.idle_seconds < SETTLED_SECONDS
}

/// Only a pod that has grown is known to be of a workload.
pub fn are_replicas(one: &Pod, other: &Pod) -> bool {
    one.workload().is_some() && (&one.namespace, one.workload()) == (&other.namespace, other.workload())
}

pub fn name(pod: &Pod) -> String {
    format!("{}/{}", pod.namespace, pod.name)
}

pub fn percent(part: u64, whole: u64) -> u64 {
    rounded(100.0 * part as f64 / whole.max(part).max(1) as f64)
}
