//! Tells thrashing from harmless swap-out, from one read-back, and from a pod at its own limit.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::{per_second, rounded, whole_bytes};

use super::Settings;
use super::headroom::Headroom;

const SECONDS: &str = "thrash-seconds";
const BYTES: &str = "thrash-bytes";
/// A stall this many times the setting needs less other evidence.
const SEVERE: f64 = 4.0;
/// A cgroup this full is reclaiming against its own limit.
const AT_LIMIT: f64 = 0.9;
/// After an eviction the kernel's averages describe the pod that has left, for about this long.
const AVERAGES_LAG_SECONDS: f64 = 120.0;
/// A round that comes late cannot vouch for all the time since the last one.
const LONGEST_STEP_SECONDS: f64 = 5.0;

#[derive(Default)]
pub struct Finding {
    /// Why the node is thrashing, if it is.
    pub reason: Option<String>,
    pub carry: Extras,
}

pub fn examine(settings: &Settings, snapshot: &Snapshot, headroom: &Headroom) -> Finding {
    let short = headroom.available < settings.thrash_ram_available.of(headroom.ram);
    if snapshot.node.swap_in_bytes_per_second.is_some() {
        return follow_episode(
            settings,
            &snapshot.history,
            headroom.ram,
            paging(settings, snapshot).filter(|_| short),
        );
    }
    let averages_hold =
        snapshot.history.seconds_since_eviction.is_none_or(|seconds| seconds > AVERAGES_LAG_SECONDS);
    let reason = (short && averages_hold).then(|| judge_by_averages(settings, snapshot, headroom)).flatten();
    Finding { reason, carry: Vec::new() }
}

/// The pod, or a container of it that swaps or faults, is at its own memory limit. What it suffers
/// there is not the node's doing.
pub fn is_confined(pod: &Pod) -> bool {
    let at_limit = |usage: &Usage, stated: Option<u64>| {
        let limit = usage.memory_limit.map_or(stated, Limit::bytes);
        let used = usage.memory_bytes.or(usage.working_set_bytes);
        limit.zip(used).is_some_and(|(limit, used)| used as f64 >= limit as f64 * AT_LIMIT)
    };
    let stated: Option<Vec<u64>> = pod.lasting_containers().map(|container| container.limit_bytes).collect();
    // A small full sidecar does not excuse the container that does the swapping.
    let matters = |usage: &Usage| usage.swap_bytes.unwrap_or(0) >= pod.usage.swap_bytes.unwrap_or(0) / 2;
    at_limit(&pod.usage, pod.pod_level_limit_bytes.or(stated.map(total)))
        || pod
            .containers
            .iter()
            .any(|container| matters(&container.usage) && at_limit(&container.usage, container.limit_bytes))
}

fn page_size(node: &Node) -> f64 {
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
struct Waiting {
    memory: f64,
    io: f64,
}

impl Waiting {
    fn of(usage: &Usage, pick: fn(&StallShare) -> Option<f64>) -> Option<Waiting> {
        let share = |stall: Option<Stall>| {
            stall.and_then(|stall| pick(&stall.some).into_iter().chain(pick(&stall.full)).reduce(f64::max))
        };
        let (memory, io) = (share(usage.memory_stall), share(usage.io_stall));
        memory.or(io).map(|_| Waiting { memory: memory.unwrap_or(0.0), io: io.unwrap_or(0.0) })
    }

    fn both(self) -> f64 {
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

struct Paging {
    read_rate: f64,
    stall: f64,
}

/// Whether this round looks like thrashing: memory comes back in while other memory goes out, and
/// pods that are not at their own limit wait for it.
fn paging(settings: &Settings, snapshot: &Snapshot) -> Option<Paging> {
    let node = &snapshot.node;
    let recent: fn(&StallShare) -> Option<f64> = |share| share.recent;
    let (confined, free): (Vec<&Pod>, Vec<&Pod>) = snapshot.pods.iter().partition(|pod| is_confined(pod));
    let of_confined =
        |rate: fn(&Usage) -> Option<f64>| confined.iter().filter_map(|pod| rate(&pod.usage)).sum::<f64>();
    let swap_in = node.swap_in_bytes_per_second? - of_confined(|usage| usage.anon_refault_bytes_per_second);
    let cache_in = node.usage.file_refault_bytes_per_second.unwrap_or(0.0)
        - of_confined(|usage| usage.file_refault_bytes_per_second);
    let pushed_out = node.swap_out_bytes_per_second.unwrap_or(0.0).max(cache_in);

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
    if swap_in >= least && pushed_out >= least / 2.0 && stalled(worst.both(), all.both()) {
        Some(Paging { read_rate: swap_in, stall: worst.both() })
    } else if cache_in >= least && stalled(worst.memory, all.memory) {
        Some(Paging { read_rate: cache_in, stall: worst.both() })
    } else {
        None
    }
}

/// Real thrashing has lulls, so evidence drains in a quiet round instead of starting over.
fn follow_episode(settings: &Settings, history: &History, ram: u64, now: Option<Paging>) -> Finding {
    let step = history.elapsed_seconds.unwrap_or(0.0).min(LONGEST_STEP_SECONDS);
    let (before, read_before) =
        (history.carried(SECONDS).unwrap_or(0.0), history.carried(BYTES).unwrap_or(0.0));
    let long = settings.thrash_seconds * 3.0;
    let (seconds, read) = match &now {
        Some(paging) => ((before + step).min(long), read_before + paging.read_rate * step),
        None if before > step => (before - step, read_before * (before - step) / before),
        None => return Finding::default(),
    };
    let confirmed = seconds >= long
        || (seconds >= settings.thrash_seconds && whole_bytes(read) >= settings.thrash_read_back.of(ram));
    let reason = now.filter(|_| confirmed).map(|paging| {
        format!(
            "thrashing for {} s or more: {} comes back from disk and pods stall {}% of the time",
            rounded(seconds),
            per_second(paging.read_rate),
            rounded(paging.stall)
        )
    });
    Finding { reason, carry: vec![(SECONDS.into(), seconds), (BYTES.into(), read)] }
}

/// One sample has no rates. The 60 s average shows that a stall has lasted, and a pod's fault counts
/// show that it reads back rather than only swaps out.
fn judge_by_averages(settings: &Settings, snapshot: &Snapshot, headroom: &Headroom) -> Option<String> {
    let node = &snapshot.node;
    let bar = settings.thrash_stall_percent;
    let averages = |usage: &Usage| {
        Waiting::of(usage, |share| Some(share.avg10)).zip(Waiting::of(usage, |share| Some(share.avg60)))
    };
    let all = averages(&node.all_pods).or_else(|| averages(&node.usage))?;
    let confined_swaps = snapshot.pods.iter().any(|pod| is_confined(pod) && pod.usage.swap_bytes > Some(0));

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
        let deep_in_swap = swapped >= headroom.ram / 20 && headroom.available < headroom.ram / 10;
        lasting && swapped > 0 && (reads_back || both_kinds) && (now.memory >= bar || deep_in_swap)
    };
    let pod = snapshot.pods.iter().filter(|pod| !is_confined(pod)).filter(thrashes);
    let stall = pod.map(|pod| average_stall(pod).unwrap_or(all.0.both())).reduce(f64::max)?;
    Some(format!(
        "thrashing by the kernel's averages: pods that use swap stall {}% of the time",
        rounded(stall)
    ))
}
