//! For how long each pod has used next to no CPU.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::base::api::Snapshot;
use crate::node::sample::{PodSample, Sample};

/// The name of the reading.
pub const IDLE: &str = "idle-seconds";
/// Heartbeats and probes take less than this many milliseconds of CPU time each second, and this many at once.
const HOUSEKEEPING_MILLIS: (f64, f64) = (10.0, 10.0);

/// By each idle pod, when it was last in use or first seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Idleness(BTreeMap<String, f64>);

/// A pod that waits for the disk gets to use no CPU, so each major fault counts as a millisecond.
fn work_millis(pod: &PodSample) -> Option<u64> {
    let counters = pod.counters.as_ref()?;
    Some(counters.cpu_millis?.saturating_add(counters.major_faults.unwrap_or(0)))
}

impl Idleness {
    /// With no earlier sample, as after a restart of the agent, each pod stays as it was.
    pub fn observe(&mut self, sample: &Sample, before: Option<&Sample>) {
        let Some(before) = before else { return };
        let earlier: HashMap<&str, Option<u64>> =
            before.pods.iter().map(|pod| (pod.info.uid.as_str(), work_millis(pod))).collect();
        let allowed = HOUSEKEEPING_MILLIS.0 * (sample.clock - before.clock) + HOUSEKEEPING_MILLIS.1;
        let idle = sample.pods.iter().filter_map(|pod| {
            let uid = &pod.info.uid;
            let used = work_millis(pod)?.checked_sub((*earlier.get(uid.as_str())?)?)?;
            (used as f64 <= allowed)
                .then(|| self.0.remove_entry(uid).unwrap_or_else(|| (uid.clone(), before.clock)))
        });
        self.0 = idle.collect();
    }

    /// `None` where nothing shows it, as in a single sample.
    pub fn seconds(&self, sample: &Sample, pod: &PodSample, has_rates: bool) -> Option<f64> {
        let watched = self.0.get(&pod.info.uid).map(|since| (sample.clock - since).max(0.0));
        let counters = pod.counters.as_ref()?;
        counters.idle_seconds.or(watched).or(counters.cpu_millis.filter(|_| has_rates).map(|_| 0.0))
    }

    pub fn annotate(&self, sample: &Sample, snapshot: &mut Snapshot) {
        let has_rates = snapshot.node.window_seconds.is_some();
        for (pod, shown) in sample.pods.iter().zip(&mut snapshot.pods) {
            shown.extras.extend(self.seconds(sample, pod, has_rates).map(|seconds| (IDLE.into(), seconds)));
        }
    }
}
