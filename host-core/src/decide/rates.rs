//! Rates from two readings of one cgroup, and the choice of the earlier reading.

use std::collections::VecDeque;

use crate::base::api::{Limit, Stall, StallShare, Usage};
use crate::node::kube::PodInfo;
use crate::node::readings::{Counters, Pressure, PressureLine};
use crate::node::sample::{PodSample, Sample};

/// Long enough to smooth the kernel's bursts of reclaim, short enough to follow a leak.
const WINDOW_SECONDS: f64 = 2.0;
const SHORTEST_WINDOW_SECONDS: f64 = 0.5;
/// A burst that ends a calm node's long sleep would be lost in an average over that sleep.
const LONGEST_WINDOW_SECONDS: f64 = 10.0;

/// Recent samples, spaced out so that fast rounds do not hold more memory.
#[derive(Default)]
pub struct Window(VecDeque<Sample>);

impl Window {
    /// The sample to take rates against at `now`, from no earlier than `since`.
    pub fn baseline(&mut self, now: f64, since: Option<f64>) -> Option<&Sample> {
        self.0.retain(|sample| sample.clock <= now && since.is_none_or(|since| sample.clock >= since));
        let is_better = |next: &Sample, first: &Sample| {
            let is_stale = now - first.clock > LONGEST_WINDOW_SECONDS;
            now - next.clock >= if is_stale { SHORTEST_WINDOW_SECONDS } else { WINDOW_SECONDS }
        };
        while self.0.get(1).is_some_and(|next| is_better(next, &self.0[0])) {
            self.0.pop_front();
        }
        self.0.front().filter(|sample| now - sample.clock >= SHORTEST_WINDOW_SECONDS)
    }

    pub fn remember(&mut self, sample: &Sample) {
        if self.0.back().is_none_or(|last| sample.clock - last.clock >= SHORTEST_WINDOW_SECONDS) {
            self.0.push_back(Sample {
                pods: sample.pods.iter().map(figures_of).collect(),
                ..sample.without_pods()
            });
        }
    }
}

/// All that a rate needs of an earlier pod: which one it was, and its figures.
fn figures_of(pod: &PodSample) -> PodSample {
    let PodInfo { namespace, name, uid, .. } = &pod.info;
    let info =
        PodInfo { namespace: namespace.clone(), name: name.clone(), uid: uid.clone(), ..PodInfo::default() };
    PodSample { info, counters: pod.counters.clone(), containers: pod.containers.clone() }
}

/// A size that no machine has comes from a counter that wrapped.
pub fn possible(bytes: Option<u64>) -> Option<u64> {
    bytes.filter(|&bytes| i64::try_from(bytes).is_ok())
}

/// How fast a counter rose. One that fell was reset.
pub fn per_second(now: Option<u64>, before: Option<u64>, seconds: f64) -> Option<f64> {
    Some(now?.checked_sub(before?)? as f64 / seconds)
}

/// How fast a size changed.
pub fn slope(now: Option<u64>, before: Option<u64>, seconds: f64) -> Option<f64> {
    Some((i128::from(possible(now)?) - i128::from(possible(before)?)) as f64 / seconds)
}

/// An earlier reading, if it is of the same cgroup.
pub fn comparable<'a>(now: &Counters, before: Option<(&'a Counters, f64)>) -> Option<(&'a Counters, f64)> {
    before.filter(|(before, _)| before.identity == now.identity)
}

/// A cgroup's figures, with rates where `before` gives an earlier reading and its age.
pub fn usage(now: &Counters, before: Option<(&Counters, f64)>, page_size: u64) -> Usage {
    let before = comparable(now, before);
    let rate = |counter: fn(&Counters) -> Option<u64>| {
        before.and_then(|(before, seconds)| per_second(counter(now), counter(before), seconds))
    };
    let stall = |file: fn(&Counters) -> Option<Pressure>| {
        let earlier = before.and_then(|(before, seconds)| Some((file(before)?, seconds)));
        let now = file(now)?;
        Some(Stall {
            some: share(now.some, earlier.map(|(before, seconds)| (before.some, seconds)))?,
            full: share(now.full, earlier.map(|(before, seconds)| (before.full, seconds)))?,
        })
    };
    let limit = |limit: Option<Limit>| {
        limit.filter(|limit| !matches!(limit, Limit::Bytes(bytes) if possible(Some(*bytes)).is_none()))
    };
    let below_min =
        now.memory_min.zip(now.anon).map(|(min, anon)| min.min(anon.saturating_add(now.shmem.unwrap_or(0))));
    Usage {
        memory_bytes: possible(now.memory),
        working_set_bytes: possible(now.working_set),
        anon_bytes: possible(now.anon),
        shmem_bytes: possible(now.shmem),
        unevictable_bytes: possible(now.unevictable.max(below_min)),
        page_cache_bytes: possible(now.page_cache),
        memory_limit: limit(now.memory_limit),
        swap_bytes: possible(now.swap),
        swap_limit: limit(now.swap_limit),
        growth_bytes_per_second: before
            .and_then(|(before, seconds)| slope(now.committed(), before.committed(), seconds)),
        anon_refault_bytes_per_second: rate(|counters| counters.anon_refaults)
            .map(|pages| pages * page_size as f64),
        file_refault_bytes_per_second: rate(|counters| counters.file_refaults)
            .map(|pages| pages * page_size as f64),
        major_faults_per_second: rate(|counters| counters.major_faults),
        anon_refault_bytes: possible(now.anon_refaults.and_then(|pages| pages.checked_mul(page_size))),
        major_faults: possible(now.major_faults),
        memory_stall: stall(|counters| counters.memory_pressure),
        io_stall: stall(|counters| counters.io_pressure),
    }
}

fn share(now: PressureLine, before: Option<(PressureLine, f64)>) -> Option<StallShare> {
    let recent =
        before.and_then(|(before, seconds)| per_second(Some(now.total), Some(before.total), seconds));
    let PressureLine { avg10, avg60, avg300, .. } = now;
    let sane = [avg10, avg60, avg300].iter().all(|average| (0.0..=100.0).contains(average));
    sane.then_some(StallShare {
        recent: recent.map(|micros| (micros / 1e4).min(100.0)),
        avg10,
        avg60,
        avg300,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::api::Source;

    fn baseline_after(clocks: &[f64]) -> Option<f64> {
        let mut window = Window::default();
        for &clock in clocks {
            let (node, machine, pods) = Default::default();
            let source = Source::Cgroups;
            window.remember(&Sample { clock, unix_time: None, source, node, kubelet: None, machine, pods });
        }
        window.baseline(*clocks.last()?, None).map(|sample| sample.clock)
    }

    #[test]
    fn rates_leave_a_long_sleep_out_as_soon_as_they_can() {
        assert_eq!(baseline_after(&[0.0, 30.0]), Some(0.0));
        assert_eq!(baseline_after(&[0.0, 30.0, 30.5]), Some(30.0));
        assert_eq!(baseline_after(&[0.0, 2.0, 2.5]), Some(0.0));
    }
}
