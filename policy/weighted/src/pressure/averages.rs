//! Thrashing in a single sample.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::{rounded, whole_bytes};

use super::headroom::Headroom;
use super::paging::{SEVERE, Waiting, average_stall, is_confined, page_size};
use crate::Settings;

/// One sample has no rates. The 60 s average shows that a stall has lasted, and a pod's fault counts
/// show that it reads back rather than only swaps out.
pub fn thrashing(settings: &Settings, snapshot: &Snapshot, headroom: &Headroom) -> Option<String> {
    let node = &snapshot.node;
    let bar = settings.thrash_stall_percent;
    let averages = |usage: &Usage| {
        Waiting::of(usage, |share| Some(share.avg10)).zip(Waiting::of(usage, |share| Some(share.avg60)))
    };
    let all = averages(&node.all_pods).or_else(|| averages(&node.usage))?;
    let confined_swaps = snapshot.pods.iter().any(|pod| is_confined(pod) && pod.usage.swap_bytes > Some(0));
    let is_full = headroom.available < headroom.ram / 10;

    let thrashes = |pod: &&Pod| {
        // A stall that no pod owns may be a confined pod's.
        let Some((now, minute)) = averages(&pod.usage).or((!confined_swaps).then_some(all)) else {
            return false;
        };
        let lasting = now.both() >= bar
            && minute.both() >= bar * 0.6
            && (all.0.both() >= bar || now.both() >= bar * SEVERE);
        let swapped = pod.usage.swap_bytes.unwrap_or(0);
        let faulted = pod.usage.major_faults.map(|faults| whole_bytes(faults as f64 * page_size(node)));
        let reads_back = match pod.usage.anon_refault_bytes.max(faulted) {
            Some(bytes) => bytes >= (headroom.ram / 100).min(64 * MIB),
            None => now.memory >= bar * SEVERE,
        };
        let both_kinds = now.memory >= bar * SEVERE && now.io >= bar;
        // I/O stall alone is also what a busy database shows.
        let deep_in_swap = swapped >= headroom.ram / 20 && is_full;
        // With no swap to go to, the kernel drops the pods' own programs from the page cache.
        let starved = reads_back && minute.memory.min(all.1.memory) >= bar * SEVERE && is_full;
        let swaps = swapped > 0 && (reads_back || both_kinds) && (now.memory >= bar || deep_in_swap);
        lasting && (swaps || starved)
    };
    let pod = snapshot.pods.iter().filter(|pod| !is_confined(pod)).filter(thrashes);
    let stall = pod.map(|pod| average_stall(pod).unwrap_or(all.0.both())).reduce(f64::max)?;
    Some(format!(
        "thrashing by the kernel's averages: pods that read back from disk stall {}% of the time",
        rounded(stall)
    ))
}
