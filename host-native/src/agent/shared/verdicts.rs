//! Counts whom the agent has braked or evicted, or would have, by workload. An Event lasts only an hour.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use swapwarden_core::decide::remedies::Braked;
use swapwarden_core::node::kube::Workload;
use swapwarden_core::node::sample::Sample;

use crate::cluster::Tally;

/// Each is a series in Prometheus. Past this many, new workloads are counted together.
const MOST_TALLIES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    WouldBrake,
    Braked,
    WouldEvict,
    Evicted,
}

impl Verdict {
    fn as_str(self) -> &'static str {
        match self {
            Verdict::WouldBrake => "would-brake",
            Verdict::Braked => "braked",
            Verdict::WouldEvict => "would-evict",
            Verdict::Evicted => "evicted",
        }
    }
}

/// How many there were, and the Unix time of the last one.
type Count = (u64, Option<f64>);

#[derive(Default)]
pub struct Verdicts(Mutex<BTreeMap<(Workload, Verdict), Count>>);

impl Verdicts {
    pub fn count(&self, verdict: Verdict, subject: &Braked, sample: &Sample) {
        let outside = |kind: &str, name: &str| Workload {
            namespace: String::new(),
            kind: kind.into(),
            name: name.into(),
        };
        let workload = match subject {
            Braked::Pod { uid, .. } => {
                sample.pods.iter().find(|pod| pod.info.uid == *uid).map(|pod| Workload::of(&pod.info))
            }
            Braked::Daemon { cgroup } => Some(outside("Daemon", cgroup)),
        };
        let mut tallies = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = workload
            .map(|one| (one, verdict))
            .filter(|key| tallies.len() < MOST_TALLIES || tallies.contains_key(key));
        let (count, last) =
            tallies.entry(key.unwrap_or_else(|| (outside("Other", "other"), verdict))).or_default();
        (*count, *last) = (*count + 1, sample.unix_time);
    }

    pub fn tallies(&self) -> Vec<Tally> {
        let tallies = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let each = tallies.iter().map(|((workload, verdict), &(count, last_at))| Tally {
            workload: workload.clone(),
            verdict: verdict.as_str().into(),
            count,
            last_at,
        });
        each.collect()
    }
}
