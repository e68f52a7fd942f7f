//! How each pod's memory has grown over the last minutes and hours. Rates cover two seconds, which cannot
//! tell a leak from a busy pod's noise.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::snapshot;
use crate::base::api::{Extras, Snapshot};
use crate::node::readings::Counters;
use crate::node::sample::{PodSample, Sample};

const MARK_SECONDS: f64 = 1.0;
const LONGEST_SECONDS: f64 = 7200.0;
const RECENT_SECONDS: f64 = 300.0;
/// A climb counts only above what the pod has held in at least this time, so that a daily routine is none.
const EARLIER_PEAK_SECONDS: f64 = 600.0;
/// Less is not reported, which keeps a calm node's snapshot small.
const SMALLEST_BYTES: f64 = (4 << 20) as f64;
/// A climb has ended once the pod has stood still for this long, and for long enough to have gained that much.
const PAUSE: (f64, f64) = (10.0, (64 << 20) as f64);

/// The sizes at marks that thin out with age: about 30 cover two hours.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trends {
    /// Oldest first.
    times: Vec<f64>,
    /// By a pod's UID, or by the prefix of a reading of the node.
    series: BTreeMap<String, Series>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Series {
    /// A restarted container starts afresh.
    restarts: u64,
    /// The largest size up to each of the last marks, since the mark before it.
    peaks: Vec<u64>,
}

/// A pod or another user of memory, in one sample.
struct Subject<'a> {
    key: Cow<'a, str>,
    bytes: Option<u64>,
    restarts: u64,
    /// It cannot have been there for long before it was first seen.
    is_new: bool,
}

fn of_pod<'a>(sample: &Sample, pod: &'a PodSample) -> Subject<'a> {
    let info = &pod.info;
    let age = sample.unix_time.zip(info.started_at).map(|(now, started)| now - started);
    Subject {
        key: if info.uid.is_empty() { &info.name } else { &info.uid }.into(),
        bytes: pod.counters.as_ref().and_then(Counters::committed),
        restarts: info.containers.iter().map(|container| u64::from(container.restarts)).sum(),
        is_new: age.is_none_or(|age| age < RECENT_SECONDS),
    }
}

/// Each key is also the prefix of its readings.
fn beside_pods(sample: &Sample) -> impl Iterator<Item = Subject<'_>> {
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
    let subjects = wholes.map(|(key, bytes)| (key.into(), bytes)).into_iter().chain(cgroups);
    subjects.map(|(key, bytes)| Subject { key, bytes, restarts: 0, is_new: false })
}

impl Trends {
    /// Takes a sample in. The same one again changes nothing.
    pub fn observe(&mut self, sample: &Sample) {
        let now = sample.clock;
        match self.times.last() {
            Some(&last) if last > now => *self = Trends::default(),
            Some(&last) if now - last < MARK_SECONDS => return,
            _ => {}
        }
        let mut before = std::mem::take(&mut self.series);
        for subject in sample.pods.iter().map(|pod| of_pod(sample, pod)).chain(beside_pods(sample)) {
            let known =
                before.remove_entry(&*subject.key).filter(|(_, old)| old.restarts == subject.restarts);
            let Some(bytes) = subject.bytes.or_else(|| known.as_ref()?.1.peaks.last().copied()) else {
                continue;
            };
            let (key, mut series) = known.unwrap_or_else(|| {
                let from_nothing = subject.is_new && !self.times.is_empty();
                (
                    subject.key.into(),
                    Series { restarts: subject.restarts, peaks: vec![0; from_nothing.into()] },
                )
            });
            series.peaks.push(bytes);
            self.series.insert(key, series);
        }
        self.times.push(now);
        self.thin_out(now);
    }

    fn thin_out(&mut self, now: f64) {
        for index in (1..self.times.len().saturating_sub(1)).rev() {
            let (from, to) = (self.times[index - 1], self.times[index + 1]);
            if to - from <= (now - to) / 2.0 {
                self.merge_into_next(index);
            }
        }
        while self.times.get(1).is_some_and(|second| now - second > LONGEST_SECONDS) {
            self.merge_into_next(0);
        }
    }

    /// The oldest mark is only dropped: its peak would otherwise never age.
    fn merge_into_next(&mut self, index: usize) {
        let from_end = self.times.len() - index;
        self.times.remove(index);
        for Series { peaks, .. } in self.series.values_mut() {
            if let Some(own_index) = peaks.len().checked_sub(from_end) {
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
        let mut add = |extras: &mut Extras, prefix: &str, subject: &Subject| {
            let series = self.series.get(&*subject.key).filter(|series| series.restarts == subject.restarts);
            let Some((series, bytes)) = series.zip(subject.bytes) else { return };
            let marks =
                self.times.iter().rev().zip(series.peaks.iter().rev()).filter(|(time, _)| **time < now);
            points.clear();
            points.push(Point { age: 0.0, bytes: bytes as f64 });
            points.extend(marks.map(|(time, &peak)| Point { age: now - time, bytes: peak as f64 }));
            extras.extend(readings(&points).map(|(name, figure)| (format!("{prefix}{name}"), figure)));
        };
        for (pod, shown) in sample.pods.iter().zip(&mut snapshot.pods) {
            add(&mut shown.extras, "", &of_pod(sample, pod));
        }
        for subject in beside_pods(sample) {
            add(&mut snapshot.node.extras, &subject.key, &subject);
        }
        let watched = self.times.first().map(|first| now - first).filter(|&seconds| seconds > 0.0);
        snapshot.history.extras.extend(watched.map(|seconds| ("watched-seconds".into(), seconds)));
    }
}

#[derive(Clone, Copy)]
struct Point {
    age: f64,
    bytes: f64,
}

/// `points` start with the present, and go back in time.
fn readings(points: &[Point]) -> impl Iterator<Item = (&'static str, f64)> {
    let gain_over = |earlier: &[Point]| points[0].bytes - span(earlier).0;
    let recent = gain_over(&points[..points.len().min(1 + within(points, RECENT_SECONDS).len())]);
    let starts = if gain_over(points) < SMALLEST_BYTES { 0..0 } else { 1..points.len() };
    let climbs = starts.map(|start| (climb_since(points, start), points[start].age));
    let climb = climbs.filter(|&(bytes, _)| bytes >= SMALLEST_BYTES).max_by(|a, b| a.0.total_cmp(&b.0));
    let climb = climb.map(|(bytes, seconds)| [("climb-bytes", bytes.round()), ("climb-seconds", seconds)]);
    climb.into_iter().flatten().chain((recent >= SMALLEST_BYTES).then_some(("recent-growth-bytes", recent)))
}

fn within(points: &[Point], seconds: f64) -> &[Point] {
    &points[..points.partition_point(|point| point.age <= seconds)]
}

/// The least and the most.
fn span(points: &[Point]) -> (f64, f64) {
    points
        .iter()
        .fold((f64::MAX, 0.0), |(least, most), point| (least.min(point.bytes), most.max(point.bytes)))
}

/// What it has gained at an even pace since `points[start]`: three times its least gain in a third of that
/// time. A leak sets new highs in each third. One step up does not, and nor does noise.
fn climb_since(points: &[Point], start: usize) -> f64 {
    let seconds = points[start].age;
    let (_, floor) = span(within(&points[start..], (4.0 * seconds).max(EARLIER_PEAK_SECONDS)));
    let high_at = |age: f64| {
        let next = within(points, age).len() - 1;
        let (earlier, later) = (points[next + 1], points[next]);
        let before = span(&points[next + 1..=start]).1.max(floor);
        before + (later.bytes - before).max(0.0) * (earlier.age - age) / (earlier.age - later.age)
    };
    let [first, second, third] = [2.0, 1.0, 0.0].map(|thirds| high_at(seconds * thirds / 3.0));
    let bytes = (3.0 * (first - floor).min(second - first).min(third - second)).min(points[0].bytes - floor);
    if bytes < SMALLEST_BYTES || has_paused(&points[..start], bytes / seconds, seconds / 10.0) {
        0.0
    } else {
        bytes
    }
}

fn has_paused(points: &[Point], rate: f64, least_seconds: f64) -> bool {
    (1..points.len()).any(|end| {
        let (seconds, (least, most)) = (points[end].age, span(&points[..=end]));
        seconds >= least_seconds.max(PAUSE.0)
            && rate * seconds >= PAUSE.1
            && most - least < rate * seconds / 4.0
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::api::{History, Source, Wants};
    use crate::decide::config::Protect;
    use crate::node::kube::PodInfo;

    const MIB: f64 = (1 << 20) as f64;

    /// The climb and the recent growth, in MiB, of a pod that is seen each second.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the sizes are small")]
    fn after(seconds: u32, mib_at: impl Fn(f64) -> f64) -> (f64, f64) {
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
        let mut trends = Trends::default();
        (0..=seconds).for_each(|clock| trends.observe(&sample(clock.into())));
        assert!(trends.times.len() < 40, "{} marks", trends.times.len());
        let wants = Wants { labels: Vec::new(), annotations: Vec::new(), node_labels: Vec::new() };
        let last = sample(seconds.into());
        let mut shown = snapshot::derive(&last, None, &wants, &Protect::default(), History::default());
        trends.annotate(&last, &mut shown);
        let extras: BTreeMap<String, f64> = shown.pods.remove(0).extras.into_iter().collect();
        ["climb-bytes", "recent-growth-bytes"]
            .map(|name| extras.get(name).map_or(0.0, |bytes| bytes / MIB))
            .into()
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
