//! Whether pods wait for memory to come back from disk in this round, and which pods read it.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::whole_bytes;

use super::headroom::{Headroom, pod_reachable_swap};
use crate::{Settings, excess};

/// A stall this many times the setting needs less other evidence.
pub const SEVERE: f64 = 4.0;
/// A cgroup this full is reclaiming against its own limit.
const AT_LIMIT: f64 = 0.9;
/// Paging counts if it would turn over the available RAM, beyond its first GiB, in this time.
const TURNOVER_SECONDS: f64 = 128.0;
/// The kernel swaps out in batches, and reads go on in between. A batch counts for this long.
const BATCH_SECONDS: f64 = 5.0;
const BATCH_RATE: &str = "batch-rate";
const BATCH_AGE: &str = "batch-age";

/// The pod, or the container in which it pages, is at its own memory limit. What it suffers there is not
/// the node's doing.
pub fn is_confined(pod: &Pod) -> bool {
    let in_ram = |usage: &Usage| usage.memory_bytes.or(usage.working_set_bytes);
    let at_limit = |usage: &Usage, limit: Option<u64>| {
        limit.zip(in_ram(usage)).is_some_and(|(limit, used)| used as f64 >= limit as f64 * AT_LIMIT)
    };
    // A full sidecar does not excuse the container that does the paging. The first figure that the pod has decides.
    let signs: [fn(&Usage) -> Option<u64>; 4] = [
        |usage| usage.major_faults_per_second.map(whole_bytes),
        |usage| usage.swap_bytes,
        |usage| usage.major_faults,
        in_ram,
    ];
    let does_the_paging = |usage: &Usage| {
        let mut shares =
            signs.iter().filter_map(|sign| sign(usage).zip(sign(&pod.usage).filter(|&whole| whole > 0)));
        shares.next().is_none_or(|(own, whole)| own >= whole.div_ceil(2))
    };
    at_limit(&pod.usage, excess::memory_limit(pod))
        || pod.containers.iter().any(|Container { usage, limit_bytes, .. }| {
            at_limit(usage, usage.memory_limit.map_or(*limit_bytes, Limit::bytes)) && does_the_paging(usage)
        })
}

/// Its swap would take more than this part of the RAM that the other pods could leave it by moving to theirs.
pub fn outgrows_ram(settings: &Settings, node: &Node, headroom: &Headroom, pod: &Pod, part: f64) -> bool {
    let own = pod_reachable_swap(&settings.swap, node, pod).min(headroom.swap);
    let room = whole_bytes(headroom.bytes().saturating_sub(own) as f64 * part);
    pod.swapped_out_bytes().min(pod.held_bytes().unwrap_or(0)) > room
}

/// What it suffers is the doing of its brake, and is no ground for an eviction. It has to fit with room to spare, or a
/// brake that comes and goes would hide its thrashing for ever.
fn is_squeezed_by_brake(settings: &Settings, node: &Node, headroom: &Headroom, pod: &Pod) -> bool {
    let used = pod.usage.memory_bytes.unwrap_or(0) as f64;
    pod.brake().is_some_and(|brake| used >= brake.limit_bytes as f64 * AT_LIMIT)
        && !outgrows_ram(settings, node, headroom, pod, 0.5)
}

/// The percent of the time that a confined pod waits for memory, if that is notable.
pub fn stall_at_own_limit(settings: &Settings, pod: &Pod) -> Option<f64> {
    let waiting = Waiting::of(&pod.usage, |share| share.recent.or(Some(share.avg10)))?;
    (waiting.memory >= settings.thrash_stall_percent && is_confined(pod)).then_some(waiting.memory)
}

pub fn page_size(node: &Node) -> f64 {
    node.page_size_bytes.unwrap_or(4096) as f64
}

/// What a cgroup reads back each second. The refault counter has gaps, which major faults fill.
pub fn fault_rate(node: &Node, usage: &Usage) -> Option<f64> {
    let refaults = usage
        .anon_refault_bytes_per_second
        .map(|anon| anon + usage.file_refault_bytes_per_second.unwrap_or(0.0));
    let major = usage.major_faults_per_second.map(|faults| faults * page_size(node));
    refaults.into_iter().chain(major).reduce(f64::max)
}

/// Percent of the time in which some task waited.
#[derive(Clone, Copy, Default)]
pub struct Waiting {
    pub memory: f64,
    pub io: f64,
}

impl Waiting {
    pub fn of(usage: &Usage, pick: fn(&StallShare) -> Option<f64>) -> Option<Waiting> {
        let share = |stall: Option<Stall>| {
            stall.and_then(|stall| pick(&stall.some).into_iter().chain(pick(&stall.full)).reduce(f64::max))
        };
        let (memory, io) = (share(usage.memory_stall), share(usage.io_stall));
        memory.or(io).map(|_| Waiting { memory: memory.unwrap_or(0.0), io: io.unwrap_or(0.0) })
    }

    pub fn both(self) -> f64 {
        (self.memory + self.io).min(100.0)
    }
}

/// The stall of all pods, else of the machine.
fn overall(node: &Node, pick: fn(&StallShare) -> Option<f64>) -> Option<Waiting> {
    Waiting::of(&node.all_pods, pick).or_else(|| Waiting::of(&node.usage, pick))
}

/// Percent of the last 10 s that the pod waited for memory or I/O.
pub fn average_stall(pod: &Pod) -> Option<f64> {
    Waiting::of(&pod.usage, |share| Some(share.avg10)).map(Waiting::both)
}

pub struct Paging<'a> {
    /// The pods that are held neither by their own limit nor by a brake.
    free: Vec<&'a Pod>,
    pub read_rate: f64,
    /// `None` if the pods spend their time unpacking compressed swap, which the kernel does not count as stall.
    pub stall: Option<f64>,
    /// It comes from swap, and not from files.
    pub is_swap: bool,
}

/// The last burst of swap-out.
pub struct Batch {
    rate: f64,
    age: f64,
}

impl Batch {
    pub fn latest(snapshot: &Snapshot) -> Batch {
        let history = &snapshot.history;
        let now = Batch { rate: snapshot.node.swap_out_bytes_per_second.unwrap_or(0.0), age: 0.0 };
        let earlier = history.carried(BATCH_RATE).zip(history.carried(BATCH_AGE));
        earlier
            .map(|(rate, age)| Batch { rate, age: age + history.elapsed_seconds.unwrap_or(0.0) })
            .filter(|earlier| earlier.age <= BATCH_SECONDS && earlier.rate / 2.0 > now.rate)
            .unwrap_or(now)
    }

    pub fn carry(&self) -> [(String, f64); 2] {
        [(BATCH_RATE.into(), self.rate), (BATCH_AGE.into(), self.age)]
    }
}

/// Whether this round looks like thrashing: memory comes back in while other memory goes out, and
/// pods that are not at their own limit wait for it.
pub fn find<'a>(settings: &Settings, snapshot: &'a Snapshot, headroom: &Headroom) -> Option<Paging<'a>> {
    let node = &snapshot.node;
    let recent: fn(&StallShare) -> Option<f64> = |share| share.recent;
    let (confined, free): (Vec<&Pod>, Vec<&Pod>) = snapshot
        .pods
        .iter()
        .partition(|pod| is_confined(pod) || is_squeezed_by_brake(settings, node, headroom, pod));
    let of_confined =
        |rate: fn(&Usage) -> Option<f64>| confined.iter().filter_map(|pod| rate(&pod.usage)).sum::<f64>();
    let swap_in = node.swap_in_bytes_per_second? - of_confined(|usage| usage.anon_refault_bytes_per_second);
    let cache_in = node.usage.file_refault_bytes_per_second.unwrap_or(0.0)
        - of_confined(|usage| usage.file_refault_bytes_per_second);
    let pushed_out = Batch::latest(snapshot).rate.max(cache_in);

    let bar = settings.thrash_stall_percent;
    let all = overall(node, recent)?;
    let faulting = free.iter().filter(|pod| {
        fault_rate(node, &pod.usage).is_none_or(|rate| rate > 0.0) || pod.usage.swap_bytes > Some(0)
    });
    let worst = faulting
        .filter_map(|pod| Waiting::of(&pod.usage, recent))
        .max_by(|a, b| a.both().total_cmp(&b.both()));
    let pods_report_stall = snapshot.pods.iter().any(|pod| Waiting::of(&pod.usage, recent).is_some());
    let worst = if pods_report_stall { worst? } else { all };
    // On a busy node, one pod's stall is diluted in the figure for all of them.
    let stalled = |one: f64, all: f64| one >= bar && (all >= bar || one >= bar * SEVERE);

    // A slow disk moves little, but then the wait for it is long.
    let least = settings.thrash_rate.0 as f64 / if worst.memory >= bar * SEVERE { SEVERE } else { 1.0 };
    // With gigabytes available, a little traffic is the kernel's routine.
    let least = least.max(headroom.available.saturating_sub(GIB) as f64 / TURNOVER_SECONDS);
    let swaps_both_ways = swap_in >= least && pushed_out >= least / 2.0;
    if swaps_both_ways && stalled(worst.both(), all.both()) {
        Some(Paging { free, read_rate: swap_in, stall: Some(worst.both()), is_swap: true })
    } else if cache_in >= least && stalled(worst.memory, all.memory) {
        Some(Paging { free, read_rate: cache_in, stall: Some(worst.both()), is_swap: false })
    } else if swaps_both_ways && node.zram.iter().chain(&node.zswap).any(|pool| pool.stored_bytes > 0) {
        let paging = Paging { free, read_rate: swap_in, stall: None, is_swap: true };
        let costly = settings.thrash_compressed_rate.0 as f64;
        readers(snapshot, &paging).iter().any(|&(_, rate)| rate >= costly).then_some(paging)
    } else {
        None
    }
}

/// What each free pod reads back each second. The kernel's counters for a cgroup miss
/// up to half of what comes from swap, so they only divide the node's figure among the pods.
pub fn readers<'a>(snapshot: &Snapshot, paging: &Paging<'a>) -> Vec<(&'a Pod, f64)> {
    let node = &snapshot.node;
    let free = || paging.free.iter().copied();
    if !paging.is_swap {
        return free().filter_map(|pod| Some((pod, pod.usage.file_refault_bytes_per_second?))).collect();
    }
    let by_faults = |usage: &Usage| {
        let major = usage.major_faults_per_second.unwrap_or(0.0) * page_size(node);
        let from_swap = major - usage.file_refault_bytes_per_second.unwrap_or(0.0);
        let rate = from_swap.max(usage.anon_refault_bytes_per_second.unwrap_or(0.0));
        if usage.swap_bytes > Some(0) { whole_bytes(rate) } else { 0 }
    };
    let by_stall = |usage: &Usage| {
        let waiting = Waiting::of(usage, |share| share.recent).filter(|_| usage.swap_bytes > Some(0));
        whole_bytes(1000.0 * waiting.unwrap_or_default().both())
    };
    let whole =
        |share: &dyn Fn(&Usage) -> u64| total(free().map(|pod| &pod.usage).chain([&node.system]).map(share));
    let share: &dyn Fn(&Usage) -> u64 = if whole(&by_faults) > 0 { &by_faults } else { &by_stall };
    let whole = whole(share).max(1) as f64;
    free().map(|pod| (pod, paging.read_rate * share(&pod.usage) as f64 / whole)).collect()
}
