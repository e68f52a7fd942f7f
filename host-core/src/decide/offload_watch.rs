//! Remembers the last answer to `offload`, which is asked less often than there are rounds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::guard::{OFFLOADABLE, may_be_offloaded};
use super::promises::Promises;
use crate::base::api::{Context, Extras, OffloadPlan, Snapshot};
use crate::decide::config::Offload;
use crate::decide::remedies::{OffloadDecision, PodOffload};
use crate::node::sample::{PodSample, Sample};

/// The least time between two steps. A pod needs some seconds to miss what the last one took.
const STEP_SECONDS: f64 = 5.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Step {
    hot: Option<u64>,
    carry: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OffloadWatch {
    asked_at: Option<f64>,
    carry: Extras,
    full: Option<String>,
    /// By a pod's UID.
    steps: BTreeMap<String, Step>,
}

impl OffloadWatch {
    pub fn is_due(&self, now: f64) -> bool {
        self.asked_at.is_none_or(|asked| !(0.0..STEP_SECONDS).contains(&(now - asked)))
    }

    pub fn presume_full(&mut self) {
        self.full.get_or_insert_with(|| "the node was full under the last agent".into());
    }

    /// Only whether the node is full means the same to every policy.
    pub fn for_another_policy(&self) -> OffloadWatch {
        OffloadWatch { full: self.full.clone(), ..OffloadWatch::default() }
    }

    /// Only a round in which a step `is_due` shows what the last one carried over.
    pub fn annotate(
        &self,
        sample: &Sample,
        rules: &Offload,
        promises: &Promises,
        is_due: bool,
        snapshot: &mut Snapshot,
    ) {
        snapshot.node.extras.extend(self.full.iter().filter(|_| is_due).map(|_| ("was-full".into(), 1.0)));
        for (pod, shown) in sample
            .pods
            .iter()
            .zip(&mut snapshot.pods)
            .filter(|(pod, _)| may_be_offloaded(&pod.info, rules, promises))
        {
            let step = self.steps.get(&pod.info.uid).filter(|_| is_due);
            let carry = step.into_iter().flat_map(|step| &step.carry);
            shown.extras.push((OFFLOADABLE.into(), 1.0));
            shown.extras.extend(carry.map(|(name, number)| (format!("carry.{name}"), *number)));
        }
    }

    /// What the question `offload` is given.
    pub fn context(&self, now: f64) -> Context {
        let elapsed_seconds = self.asked_at.map(|asked| (now - asked).max(0.0));
        Context { daemons: Vec::new(), elapsed_seconds, carry: self.carry.clone() }
    }

    /// `plan` has been checked.
    pub fn note_answer(&mut self, plan: &OffloadPlan, sample: &Sample) {
        let steps = plan.steps.iter().map(|step| {
            let uid = sample.pods[step.id as usize].info.uid.clone();
            (uid, Step { hot: step.hot_bytes, carry: step.carry.iter().cloned().collect() })
        });
        *self = OffloadWatch {
            asked_at: Some(sample.clock),
            carry: plan.carry.clone(),
            full: plan.full.clone(),
            steps: steps.collect(),
        };
    }

    /// The decision of a round in which no step is due.
    pub fn between_steps(&self, sample: &Sample) -> OffloadDecision {
        let pods = sample.pods.iter().filter_map(|PodSample { info, .. }| {
            Some(PodOffload {
                hot_bytes: self.steps.get(&info.uid)?.hot,
                namespace: info.namespace.clone(),
                name: info.name.clone(),
                uid: info.uid.clone(),
                bytes: 0,
                reason: "its next step is not due yet".into(),
            })
        });
        OffloadDecision { full: self.full.clone(), pods: pods.collect() }
    }
}
