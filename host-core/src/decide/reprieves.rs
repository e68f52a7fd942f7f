//! Remembers for which pods another has been evicted, so that a policy can do a pod that favour only once.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::decision::Victim;
use super::guard::Ledger;
use crate::base::api::{RankedPod, Snapshot};
use crate::node::sample::Sample;

/// A policy sets it on a ranked pod for whose sake others go first, and later finds it on that pod.
const REPRIEVED: &str = "reprieved";

/// Pods by UID.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reprieves {
    granted: BTreeSet<String>,
    /// Those of the last verdict, which may yet be refused.
    offered: BTreeSet<String>,
    offered_at: f64,
}

impl Reprieves {
    /// The pods that a ranking spares.
    pub fn asked_by(ranking: &[RankedPod], sample: &Sample) -> BTreeSet<String> {
        let asked = ranking.iter().filter(|pod| pod.extras.iter().any(|(name, _)| name == REPRIEVED));
        asked.filter_map(|pod| Some(sample.pods.get(pod.id as usize)?.info.uid.clone())).collect()
    }

    pub fn offer(&mut self, mut asked: BTreeSet<String>, victim: &Victim, now: f64) {
        asked.remove(&victim.uid);
        (self.offered, self.offered_at) = (asked, now);
    }

    pub fn observe(&mut self, sample: &Sample, ledger: &Ledger) {
        if ledger.released_at.is_some_and(|released| released > self.offered_at) {
            self.granted.append(&mut self.offered);
        }
        self.granted.retain(|uid| sample.pods.iter().any(|pod| pod.info.uid == *uid));
    }

    pub fn annotate(&self, sample: &Sample, snapshot: &mut Snapshot) {
        for (pod, shown) in sample.pods.iter().zip(&mut snapshot.pods) {
            shown.extras.extend(self.granted.contains(&pod.info.uid).then(|| (REPRIEVED.into(), 1.0)));
        }
    }
}
