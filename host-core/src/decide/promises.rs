//! What `density` owes each of its pods: room, in RAM and swap together, for what its owner requested.
//!
//! A record is believed only up to the factor times the request that the scheduler has counted. An honest manifest
//! gets the same for the same price, so a forged record gains nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::config::DensityRules;
use super::snapshot::RESERVED;
use crate::base::api::Snapshot;
use crate::base::units::whole;
use crate::node::kube::{ContainerInfo, PodInfo};
use crate::node::sample::Sample;

/// A reading of each container of such a pod: the swap that it is owed.
pub const OWED_SWAP: &str = "density-swap-bytes";

/// The factor of each pod that `density` has taken. A pod with lowered requests keeps its factor for life, since it
/// needs its swap whatever becomes of the config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Promises(BTreeMap<String, f64>);

fn believed(factor: f64, request: Option<u64>, written: Option<u64>, limit: Option<u64>) -> Option<u64> {
    let most = whole(request? as f64 * factor).min(limit.unwrap_or(u64::MAX));
    written.map(|written| written.min(most)).max(request)
}

fn of_container(factor: f64, one: &ContainerInfo) -> Option<u64> {
    believed(factor, one.request, one.written, one.limit)
}

fn of_pod_level(factor: f64, pod: &PodInfo) -> Option<u64> {
    believed(factor, pod.pod_level_request, pod.pod_level_written, pod.pod_level_limit)
}

/// The request as it was written, if that is more than the pod has now.
fn written(factor: f64, pod: &PodInfo) -> Option<u64> {
    let bytes = pod.reserved_with(of_pod_level(factor, pod), |one| of_container(factor, one));
    (bytes > pod.reserved()).then_some(bytes)
}

impl Promises {
    pub fn observe(&mut self, sample: &Sample, rules: &DensityRules) {
        if self.is_empty() && rules.is_empty() {
            return;
        }
        let taken = sample.pods.iter().map(|pod| &pod.info).filter_map(|pod| {
            let entry = rules.entry(pod).filter(|entry| entry.nodes.selects(&sample.node.labels));
            let kept = self.factor(pod).filter(|&factor| written(factor, pod).is_some());
            let factor = entry.map(|entry| entry.factor.0).into_iter().chain(kept).reduce(f64::max)?;
            rules.exemption(pod).is_none().then(|| (pod.identity().into_owned(), factor))
        });
        self.0 = taken.collect();
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn factor(&self, pod: &PodInfo) -> Option<f64> {
        self.0.get(&*pod.identity()).copied()
    }

    pub fn covers(&self, pod: &PodInfo) -> bool {
        self.factor(pod).is_some()
    }

    /// The request that the pod's owner wrote, if it has been lowered.
    pub fn written(&self, pod: &PodInfo) -> Option<u64> {
        written(self.factor(pod)?, pod)
    }

    pub fn annotate(&self, sample: &Sample, snapshot: &mut Snapshot) {
        for (pod, shown) in sample.pods.iter().map(|pod| &pod.info).zip(&mut snapshot.pods) {
            let Some(factor) = self.factor(pod) else { continue };
            if let Some(bytes) = written(factor, pod) {
                shown.extras.retain(|(name, _)| name != RESERVED);
                shown.extras.push((RESERVED.into(), bytes as f64));
            }
            for (one, shown) in pod.containers.iter().zip(&mut shown.containers) {
                // Any one container may hold all of a pod-level request.
                let owed = of_container(factor, one).max(of_pod_level(factor, pod));
                shown.extras.extend(owed.map(|bytes| (OWED_SWAP.into(), bytes as f64)));
            }
        }
    }
}
