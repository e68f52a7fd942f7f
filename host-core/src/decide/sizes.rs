//! The earlier sizes of every party: each pod, the system and its cgroups, a balloon, and the pod cgroups that the
//! API does not list. The host only remembers them. What they mean is for a policy to say.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::snapshot;
use super::trends::{self, Point};
use crate::base::api::{Extras, Snapshot};
use crate::node::kube::Workload;
use crate::node::readings::Counters;
use crate::node::sample::{PodSample, Sample};

const MARK_SECONDS: f64 = 1.0;
/// Long enough to have seen yesterday's peak.
const LONGEST_SECONDS: f64 = 2.0 * 86_400.0;
/// A pod can get its cgroup this long after it has started, as when its image is pulled.
const STARTING_SECONDS: f64 = 300.0;
/// A smaller difference is not passed on, which keeps a calm node's snapshot small.
const STEP_BYTES: u64 = 512 << 10;
/// A pod is at rest if it has had fewer major faults than this in this many seconds.
const AT_REST: (u64, f64) = (500, 30.0);
/// A pod's recent peak is that of this time.
const PEAK_SECONDS: f64 = 1800.0;
/// What is outside the pods loses this part of its size between two marks only when a process ends.
const DEATH_PART: u64 = 8;

/// The sizes at marks that thin out with age: about 40 cover two days.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sizes {
    /// Oldest first.
    times: Vec<f64>,
    /// By a pod's UID, or by the prefix of a reading of the node.
    series: BTreeMap<String, Series>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Series {
    /// The largest size up to each of the last marks, since the mark before it.
    peaks: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rest: Option<Rest>,
}

/// What a pod had in swap when it was last at rest, and its count of major faults when that was last looked at.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Rest {
    swap: u64,
    faults: u64,
    at: f64,
}

impl Rest {
    /// What a pod has taken back from swap is remembered for as long as the node is short.
    fn after(self, now: Rest, is_short: bool) -> Rest {
        match now.faults.saturating_sub(self.faults) {
            _ if now.at - self.at < AT_REST.1 => self,
            faults if faults < AT_REST.0 && !(is_short && now.swap < self.swap) => now,
            _ => Rest { swap: self.swap, ..now },
        }
    }
}

/// A user of memory, in one sample.
struct Party<'a> {
    key: Cow<'a, str>,
    bytes: Option<u64>,
    /// For a pod, as if it were at rest now.
    rest: Option<Rest>,
    /// The time since it came into being. A pod whose age is unknown is taken to be new.
    age: f64,
}

fn of_pod<'a>(sample: &Sample, pod: &'a PodSample) -> Party<'a> {
    let info = &pod.info;
    Party {
        key: info.identity(),
        bytes: pod.counters.as_ref().and_then(Counters::committed),
        rest: pod.counters.as_ref().and_then(|all| {
            let swap = all.swap?.saturating_sub(all.swap_cached.unwrap_or(0));
            Some(Rest { swap, faults: all.major_faults?, at: sample.clock })
        }),
        age: sample.unix_time.zip(info.started_at).map_or(0.0, |(now, started)| now - started),
    }
}

/// Each key is also the prefix of its readings.
fn beside_pods(sample: &Sample) -> impl Iterator<Item = Party<'_>> {
    let machine = &sample.machine;
    let listed = sample.pods.iter().filter_map(|pod| pod.counters.as_ref()?.committed());
    let listed = listed.fold(0, u64::saturating_add);
    let outside = machine.outside_pods.values().copied().reduce(u64::saturating_add);
    let wholes = [
        ("system.", outside.or_else(|| machine.system.committed())),
        ("balloon.", Some(snapshot::balloon(sample).map_or(0, |balloon| balloon.size_bytes))),
        ("unlisted-pods.", machine.all_pods.committed().map(|all| all.saturating_sub(listed))),
    ];
    let tops = machine.outside_pods.iter().map(|(name, &bytes)| (name, Some(bytes)));
    let daemons = machine.daemons.iter().map(|(name, counters)| (name, counters.committed()));
    let cgroups = tops.chain(daemons).map(|(name, bytes)| (format!("/{name}/").into(), bytes));
    let parties = wholes.map(|(key, bytes)| (key.into(), bytes)).into_iter().chain(cgroups);
    parties.map(|(key, bytes)| Party { key, bytes, rest: None, age: f64::INFINITY })
}

impl Sizes {
    /// Takes a sample in. The same one again changes nothing. The marks from before `kept_since` do not age, so
    /// what led to a shortage stays as clear as it was when the shortage began.
    pub fn observe(&mut self, sample: &Sample, kept_since: Option<f64>) {
        let now = sample.clock;
        match self.times.last() {
            Some(&last) if last > now => *self = Sizes::default(),
            Some(&last) if now - last < MARK_SECONDS => return,
            _ => {}
        }
        let unseen_seconds = self.times.last().map(|last| now - last);
        let mut before = std::mem::take(&mut self.series);
        for party in sample.pods.iter().map(|pod| of_pod(sample, pod)).chain(beside_pods(sample)) {
            let known = before.remove_entry(&*party.key);
            let Some(bytes) = party.bytes.or_else(|| known.as_ref()?.1.peaks.last().copied()) else {
                continue;
            };
            let (key, mut series) = known.unwrap_or_else(|| {
                let has_arrived = unseen_seconds.is_some_and(|unseen| party.age < unseen + STARTING_SECONDS);
                (party.key.into(), Series { peaks: vec![0; has_arrived.into()], rest: None })
            });
            // A daemon that was killed in a shortage has no claim to that size, or its next leak would not be seen.
            let has_died = series.peaks.last().is_some_and(|&last| bytes < last - last / DEATH_PART);
            if has_died && kept_since.is_some() && party.age.is_infinite() {
                series.peaks.iter_mut().for_each(|peak| *peak = bytes.min(*peak));
            }
            series.peaks.push(bytes);
            series.rest =
                party.rest.map(|now| series.rest.map_or(now, |rest| rest.after(now, kept_since.is_some())));
            self.series.insert(key, series);
        }
        self.times.push(now);
        self.thin_out(now, kept_since.unwrap_or(now));
    }

    /// Whether each party has at most one size for each mark, and the marks are in order. Stored sizes may not.
    pub fn is_sound(&self) -> bool {
        self.times.is_sorted_by(|earlier, later| earlier < later)
            && self.series.values().all(|series| series.peaks.len() <= self.times.len())
    }

    fn thin_out(&mut self, now: f64, kept_since: f64) {
        for index in (1..self.times.len().saturating_sub(1)).rev() {
            let (from, to) = (self.times[index - 1], self.times[index + 1]);
            let seen_from = if from < kept_since { kept_since } else { now };
            if to - from <= (seen_from - to) / 2.0 {
                self.merge_into_next(index);
            }
        }
        while self.times.get(1).is_some_and(|second| kept_since - second > LONGEST_SECONDS) {
            self.merge_into_next(0);
        }
    }

    /// The oldest mark is only dropped: its peak would otherwise never age.
    fn merge_into_next(&mut self, index: usize) {
        let from_end = self.times.len() - index;
        self.times.remove(index);
        for Series { peaks, .. } in self.series.values_mut() {
            // The 0 from before a pod's arrival moves to the mark before, or the pod would seem always to have been there.
            let is_kept = |own_index: usize| own_index == 0 && index > 0 && peaks[0] == 0;
            if let Some(own_index) =
                peaks.len().checked_sub(from_end).filter(|&own_index| !is_kept(own_index))
            {
                let peak = peaks.remove(own_index);
                if index > 0 {
                    peaks[own_index] = peaks[own_index].max(peak);
                }
            }
        }
    }

    /// Adds its readings to the snapshot of a sample that it has observed.
    pub fn annotate(&self, sample: &Sample, snapshot: &mut Snapshot) {
        let now = sample.clock;
        let mut points = Vec::new();
        let mut add = |extras: &mut Extras, prefix: &str, party: &Party| {
            let Some((series, bytes)) = self.series.get(&*party.key).zip(party.bytes) else { return false };
            let marks =
                self.times.iter().rev().zip(series.peaks.iter().rev()).filter(|(time, _)| **time < now);
            points.clear();
            points.push(Point { age: 0.0, bytes: bytes as f64 });
            points.extend(marks.map(|(time, &peak)| Point { age: now - time, bytes: peak as f64 }));
            extras
                .extend(trends::readings(&points).map(|(name, figure)| (format!("{prefix}{name}"), figure)));
            let recent = points.iter().take_while(|point| point.age <= PEAK_SECONDS);
            let fall = recent.map(|point| point.bytes - bytes as f64).fold(0.0, f64::max);
            let swapped =
                party.rest.zip(series.rest).map_or(0.0, |(now, rest)| now.swap as f64 - rest.swap as f64);
            let changes = [("below-peak-bytes", fall), ("swap-gain-bytes", swapped)];
            let notable = changes
                .into_iter()
                .filter(|(_, bytes)| prefix.is_empty() && bytes.abs() >= STEP_BYTES as f64);
            extras.extend(notable.map(|(name, bytes)| (name.into(), bytes)));
            add_highs(extras, prefix, &points)
        };
        for (pod, shown) in sample.pods.iter().zip(&mut snapshot.pods) {
            if add(&mut shown.extras, "", &of_pod(sample, pod)) && pod.info.owner_name.is_some() {
                let Workload { kind, name, .. } = Workload::of(&pod.info);
                shown.extras.push((format!("workload.{kind}/{name}"), 1.0));
            }
        }
        for party in beside_pods(sample) {
            add(&mut snapshot.node.extras, &party.key, &party);
        }
        let ages = || self.times.iter().rev().filter(|time| **time < now).map(|time| now - time);
        let extras = &mut snapshot.history.extras;
        extras.extend(ages().next_back().map(|seconds| ("watched-seconds".into(), seconds)));
        extras.extend(ages().enumerate().map(|(mark, age)| (format!("mark.{mark}"), age)));
    }
}

/// For a party that is larger than it was at first: its size, its largest fall, and the largest that it had been by each
/// mark at which that changes. `points` start with the present. Returns whether there was anything to add.
fn add_highs(extras: &mut Extras, prefix: &str, points: &[Point]) -> bool {
    let [now, marks @ ..] = points else { return false };
    if marks.last().is_none_or(|first| now.bytes - first.bytes < STEP_BYTES as f64) {
        return false;
    }
    let highs = marks.iter().rev().scan(0.0, |high: &mut f64, mark| {
        *high = high.max(mark.bytes);
        Some(*high)
    });
    let highs: Vec<f64> = highs.collect();
    let fall = highs.iter().zip(points.iter().rev().skip(1)).map(|(high, next)| high - next.bytes);
    let fall = Some(fall.fold(0.0, f64::max)).filter(|&bytes| bytes >= STEP_BYTES as f64);
    extras.push((format!("{prefix}size"), now.bytes));
    extras.extend(fall.map(|bytes| (format!("{prefix}largest-fall"), bytes)));
    let mut told = now.bytes;
    for (mark, high) in highs.into_iter().rev().enumerate() {
        if (high - told).abs() >= STEP_BYTES as f64 {
            extras.push((format!("{prefix}high.{mark}"), high));
            told = high;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::api::{History, Source, Wants};
    use crate::decide::config::Protect;
    use crate::node::kube::PodInfo;

    const MIB: f64 = (1 << 20) as f64;

    /// The readings of a pod that is seen each second, with sizes in MiB, and those of the history.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the sizes are small")]
    fn watch(seconds: u32, short_from: f64, mib_at: impl Fn(f64) -> f64) -> BTreeMap<String, f64> {
        let sample = |clock: f64| {
            let counters =
                Counters { working_set: Some((mib_at(clock) * MIB) as u64), ..Counters::default() };
            let pod = PodSample { info: PodInfo::default(), counters: Some(counters), containers: [].into() };
            let (node, machine) = Default::default();
            Sample {
                clock,
                unix_time: None,
                source: Source::Cgroups,
                node,
                kubelet: None,
                machine,
                pods: vec![pod],
            }
        };
        let mut sizes = Sizes::default();
        for clock in (0..=seconds).map(f64::from) {
            sizes.observe(&sample(clock), (clock >= short_from).then_some(short_from));
        }
        assert!(sizes.is_sound() && sizes.times.len() < 70, "{} marks", sizes.times.len());
        let wants = Wants { labels: Vec::new(), annotations: Vec::new(), node_labels: Vec::new() };
        let last = sample(seconds.into());
        let mut shown = snapshot::derive(&last, None, &wants, &Protect::default(), History::default());
        sizes.annotate(&last, &mut shown);
        let of_pod = shown.pods.remove(0).extras.into_iter().map(|(name, bytes)| (name, bytes / MIB));
        of_pod.chain(shown.history.extras).collect()
    }

    /// The climb and the recent growth.
    fn after(seconds: u32, mib_at: impl Fn(f64) -> f64) -> (f64, f64) {
        let readings = watch(seconds, f64::INFINITY, mib_at);
        ["climb-bytes", "recent-growth-bytes"].map(|name| readings.get(name).copied().unwrap_or(0.0)).into()
    }

    fn highs(readings: &BTreeMap<String, f64>) -> Vec<f64> {
        (0..100).filter_map(|mark| readings.get(&format!("high.{mark}")).copied()).collect()
    }

    #[test]
    fn only_a_pod_that_has_been_smaller_has_highs() {
        assert_eq!(highs(&watch(3, f64::INFINITY, |time| 100.0 + 10.0 * time)), [120.0, 110.0, 100.0]);
        assert_eq!(highs(&watch(600, f64::INFINITY, |time| 100.0 - time % 60.0)), [0.0; 0]);
    }

    #[test]
    fn what_led_to_a_shortage_does_not_blur_while_it_lasts() {
        let leak = |time: f64| 100.0 + 10.0 * (time - 1000.0).clamp(0.0, 100.0);
        let at_first = highs(&watch(1100, 1100.0, leak));
        assert_eq!(highs(&watch(20_000, 1100.0, leak)), at_first);
        assert!(highs(&watch(20_000, f64::INFINITY, leak)).len() < 3 && at_first.len() > 10);
    }

    #[test]
    fn a_leak_climbs_whether_it_is_young_slow_noisy_or_stepwise() {
        assert_eq!(after(2, |time| 1000.0 + 20.0 * time).0, 40.0);
        let young = after(1000, |time| 1000.0 + 20.0 * (time - 940.0).max(0.0)).0;
        let slow = after(20_000, |time| 1000.0 + 0.1 * time).0;
        let noisy = after(3000, |time| 1000.0 + 0.5 * time + 100.0 * (time / 7.0).sin()).0;
        let stepwise = after(600, |time| 1000.0 + 200.0 * (time / 60.0).floor()).0;
        for (climb, whole) in [(young, 1200.0), (slow, 900.0), (noisy, 1500.0), (stepwise, 2000.0)] {
            assert!((0.6..=1.2).contains(&(climb / whole)), "{climb} of {whole}");
        }
    }

    #[test]
    fn a_load_that_has_ended_is_recent_growth_and_then_nothing() {
        let load = |time: f64| 100.0 + 150.0 * (time - 100.0).clamp(0.0, 20.0);
        assert_eq!([140, 900].map(|seconds| after(seconds, load)), [(0.0, 3000.0), (0.0, 0.0)]);
        assert_eq!(after(720, |time| 10.0 * time.min(600.0)).0, 0.0);
    }

    #[test]
    fn a_sawtooth_does_not_climb() {
        assert_eq!(after(1199, |time| 500.0 + 10.0 * (time % 120.0)).0, 0.0);
    }
}
