//! One pod's part in offloading. An idle pod gives what is asked of it. One that is never idle gives ever larger steps
//! while it reads nothing back, and then has a pause that is long enough to keep its stall within the budget.

use std::cmp::Reverse;

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::{rounded, whole_bytes};

use crate::Settings;
use crate::pressure::headroom::pod_reachable_swap;
use crate::pressure::paging::{Waiting, page_size};

/// A pod that has rested for less than the first is in use. Up to the second it is between a user's clicks, and gives
/// only where RAM is short. One that has had no rest for that long is never idle.
const IDLE_SECONDS: (f64, f64) = (10.0, 60.0);
/// The first and the largest step, as shares of what could go to swap. Each step is twice the last.
const SHARES: (f64, f64) = (0.02, 0.5);
const PAUSE_SECONDS: (f64, f64) = (30.0, 1800.0);
/// Less is the pod's housekeeping, and not a sign that hot memory has gone.
const READ_BACK_BYTES: f64 = 64.0 * 1024.0;
/// What a major fault is taken to cost where the kernel has no PSI.
const FAULT_SECONDS: f64 = 0.001;
/// A pod that is still loading is left alone.
const YOUNG_SECONDS: f64 = 15.0;
/// One read-back may be a pod that woke. This many, with no step getting further, show what it needs.
const MISSES_OF_HOT: f64 = 3.0;
/// The host leaves steps out while the disk is busy. After this many that put nothing in swap, it is something else.
const FRUITLESS_STEPS: f64 = 3.0;

const RESTARTS: &str = "restarts";
const FAULTS: &str = "faults";
const SHARE: &str = "share";
const PAUSE: &str = "pause";
const GOAL: &str = "goal";
const QUIET: &str = "quiet";
const BUSY: &str = "busy";
const FRUITLESS: &str = "fruitless";
const RETRY: &str = "retry";
const MEASURING: &str = "measuring";
const HOT: &str = "hot";
const MISSES: &str = "misses";
const MISSED_AT: &str = "missed-at";

pub struct Course<'a> {
    pod: &'a Pod,
    /// What could still go to swap.
    room: u64,
    /// The time for which it has been idle, if that is long enough for it to give what is asked.
    idle: Option<f64>,
    /// The time since it last rested.
    busy: f64,
    /// What is left of its pause, and the time since it last read back.
    pause: f64,
    quiet: f64,
    /// The steps in a row that put nothing in swap, and the time until the next is tried.
    fruitless: f64,
    retry: f64,
    is_measured_now: bool,
}

fn restarts(pod: &Pod) -> f64 {
    pod.containers.iter().map(|container| f64::from(container.restarts)).sum()
}

/// What was learnt of a container does not hold for the next.
fn carried(pod: &Pod, name: &str) -> Option<f64> {
    pod.carried(name).filter(|_| pod.carried(RESTARTS).unwrap_or(0.0) == restarts(pod))
}

impl<'a> Course<'a> {
    /// Where RAM `is_short`, the kernel would soon choose for itself, so a pause lasts only while the pod reads back.
    pub fn follow(
        settings: &Settings,
        node: &Node,
        pod: &'a Pod,
        elapsed: f64,
        is_short: bool,
    ) -> Course<'a> {
        let count = |name| carried(pod, name).unwrap_or(0.0);
        let faults = pod.usage.major_faults.unwrap_or(0) as f64;
        let left = (count(PAUSE) - elapsed).max(0.0);
        let (pause, quiet) =
            match stalled_seconds(node, pod, faults - carried(pod, FAULTS).unwrap_or(faults), elapsed) {
                // Each second of stall has to be earned back at the rate of the budget.
                Some(stalled) => (
                    (left + stalled * 100.0 / settings.offload_stall_percent)
                        .clamp(PAUSE_SECONDS.0, PAUSE_SECONDS.1),
                    0.0,
                ),
                None => (
                    left,
                    carried(pod, QUIET)
                        .map_or(PAUSE_SECONDS.0, |quiet| (quiet + elapsed).min(PAUSE_SECONDS.0)),
                ),
            };
        let (fruitless, retry) = match carried(pod, GOAL).map(|goal| pod.swapped_out_bytes() as f64 >= goal) {
            None => (count(FRUITLESS), (count(RETRY) - elapsed).max(0.0)),
            Some(true) => (0.0, 0.0),
            Some(false) => {
                let beyond = count(FRUITLESS) + 1.0 - FRUITLESS_STEPS;
                let retry =
                    if beyond < 0.0 { 0.0 } else { (PAUSE_SECONDS.0 * beyond.exp2()).min(PAUSE_SECONDS.1) };
                (count(FRUITLESS) + 1.0, retry)
            }
        };
        let least_idle = if is_short { IDLE_SECONDS.0 } else { IDLE_SECONDS.1 };
        Course {
            pod,
            room: pod_reachable_swap(&settings.swap, node, pod),
            idle: pod.idle_seconds().filter(|&idle| idle >= least_idle),
            busy: match pod.idle_seconds() {
                None => IDLE_SECONDS.1,
                Some(idle) if idle < IDLE_SECONDS.0 => (count(BUSY) + elapsed).min(IDLE_SECONDS.1),
                Some(_) => 0.0,
            },
            pause: if is_short && quiet >= PAUSE_SECONDS.0 { 0.0 } else { pause },
            quiet,
            fruitless,
            retry,
            is_measured_now: carried(pod, MEASURING).is_some(),
        }
    }

    /// The longest idle comes first.
    pub fn turn(&self) -> (Reverse<u64>, &'a str, &'a str) {
        (Reverse(rounded(self.pod.idle_seconds().unwrap_or(0.0))), &self.pod.namespace, &self.pod.name)
    }

    /// What is likely to go to swap when the node needs it. Of a pod in use, only steps that get through can show that.
    pub fn cold_bytes(&self) -> u64 {
        let yields = self.quiet >= PAUSE_SECONDS.0 && self.fruitless < FRUITLESS_STEPS;
        if yields || self.pod.idle_seconds() >= Some(IDLE_SECONDS.1) { self.room } else { 0 }
    }

    /// Returns whether it has begun.
    pub fn begin_to_measure(&mut self) -> bool {
        let begins = !self.is_measured_now && carried(self.pod, HOT).is_none() && self.why_not().is_none();
        self.is_measured_now |= begins;
        begins
    }

    fn is_drained(&self) -> bool {
        self.pod.usage.swappable_bytes().unwrap_or(0) <= (2 * MIB).max(self.pod.swapped_out_bytes() / 50)
    }

    fn why_not(&self) -> Option<String> {
        let Course { pod, pause, retry, .. } = *self;
        let is_loading = pod.age_seconds.is_some_and(|age| age < YOUNG_SECONDS)
            || pod.usage.growth_bytes_per_second > Some(MIB as f64);
        Some(if pause > 0.0 && self.idle.is_none() {
            format!("it has read memory back, and is left alone for {} s", rounded(pause))
        } else if self.is_drained() {
            "all that can go to swap has gone".into()
        } else if is_loading {
            "it is still starting or growing".into()
        } else if self.room < MIB {
            "its swap allowance leaves no room".into()
        } else if retry > 0.0 {
            format!("its last steps put nothing in swap, so it is left alone for {} s", rounded(retry))
        } else if self.idle.is_none() && self.busy < IDLE_SECONDS.1 {
            "it is in use".into()
        } else {
            return None;
        })
    }

    /// `lack` is what the node's reserve is still short of. `is_crowded_out` tells that earlier pods have filled this round.
    pub fn step(&self, lack: u64, is_crowded_out: bool) -> OffloadStep {
        let Course { pod, room, .. } = *self;
        let swapped = pod.swapped_out_bytes();
        let unneeded =
            (lack == 0 && !self.is_measured_now).then(|| "the node has its reserve without it".into());
        let later = is_crowded_out.then(|| "other pods come first".into());
        let (bytes, share, reason) = match (self.why_not().or(unneeded).or(later), self.idle) {
            (Some(reason), _) => (0, 0.0, reason),
            (None, Some(idle)) if lack > 0 => (
                lack,
                0.0,
                format!("it has been idle for {} s, and the reserve lacks {}", rounded(idle), human(lack)),
            ),
            (None, _) => {
                let rise = if self.fruitless == 0.0 { 2.0 } else { 1.0 };
                let share = (rise * carried(pod, SHARE).unwrap_or(0.0)).clamp(SHARES.0, SHARES.1);
                let bytes = whole_bytes(share * pod.usage.swappable_bytes().unwrap_or(0) as f64);
                let reason =
                    format!("it has read nothing back, so {}% of its memory goes", rounded(100.0 * share));
                (if self.is_measured_now { bytes } else { bytes.min(lack) }.max(1), share, reason)
            }
        };
        let bytes = if bytes > 0 { bytes.clamp(MIB, room) } else { 0 };

        let held = pod.held_bytes().unwrap_or(0);
        let (misses, missed_at) = misses(pod, held as f64, self.quiet == 0.0);
        let is_known = misses >= MISSES_OF_HOT || carried(pod, HOT).is_some();
        let is_settled = swapped > 0 && (self.is_drained() || (self.pause > 0.0 && is_known));
        let hot_bytes =
            if is_settled { Some(held) } else { carried(pod, HOT).map(|hot| whole_bytes(hot).min(held)) };
        let counts = [
            (RESTARTS, restarts(pod)),
            (SHARE, share),
            (PAUSE, self.pause),
            (BUSY, if pod.idle_seconds().is_some() { self.busy } else { 0.0 }),
            (FRUITLESS, self.fruitless),
            (RETRY, self.retry),
            (MEASURING, f64::from(self.is_measured_now && hot_bytes.is_none())),
            (MISSES, misses),
        ];
        let figures = [
            (FAULTS, Some(pod.usage.major_faults.unwrap_or(0) as f64)),
            (QUIET, Some(self.quiet)),
            (MISSED_AT, missed_at),
            (GOAL, (bytes > 0).then(|| total([swapped, (bytes / 2).min(MIB)]) as f64)),
            (HOT, hot_bytes.map(|hot| hot as f64)),
        ];
        let carry = (counts.into_iter().filter(|&(_, count)| count > 0.0))
            .chain(figures.into_iter().filter_map(|(name, figure)| Some((name, figure?))));
        OffloadStep {
            id: pod.id,
            bytes,
            hot_bytes,
            reason,
            carry: carry.map(|(name, number)| (name.into(), number)).collect(),
        }
    }
}

/// How often the pod has read back since it was last a tenth larger, and its RAM at the first of those times.
fn misses(pod: &Pod, held: f64, has_read_back: bool) -> (f64, Option<f64>) {
    match (carried(pod, MISSED_AT).filter(|&then| held >= 0.9 * then), has_read_back) {
        (Some(then), _) => {
            (carried(pod, MISSES).unwrap_or(0.0) + f64::from(u8::from(has_read_back)), Some(then))
        }
        (None, true) => (1.0, Some(held)),
        (None, false) => (0.0, None),
    }
}

/// For how long the pod has waited since the last step, if it has read memory back.
fn stalled_seconds(node: &Node, pod: &Pod, faults: f64, elapsed: f64) -> Option<f64> {
    // A pod with nothing in swap faults on its files, as it does when it starts.
    let reads_back = faults * page_size(node) >= READ_BACK_BYTES && pod.usage.swap_bytes > Some(0);
    let waiting = Waiting::of(&pod.usage, |share| share.recent);
    reads_back.then(|| waiting.map_or(faults * FAULT_SECONDS, |one| one.memory.max(one.io) / 100.0 * elapsed))
}
