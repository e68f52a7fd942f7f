//! When a steady pod goes for a more important one: only if that is certain to end the shortage, and only once.

use swapwarden_sdk::prelude::*;

use super::account::Charge;
use super::need::Need;
use super::offenders::{Offender, offender};
use super::{Case, Culprit, is_first_rise};
use crate::excess;

/// Nothing is certain if others have this part of the recent growth.
const OTHERS_PART: u64 = 8;

impl Case<'_> {
    /// Pods of less importance, any one of which makes room for all that the culprits can still take.
    pub fn stand_ins(&self, culprits: &[Culprit]) -> Vec<Offender> {
        let Case { settings, snapshot, recent, .. } = self;
        let importance = |pod: &Pod| (settings.selected(pod), pod.priority);
        let least =
            culprits.iter().map(|one| one.pod).min_by_key(|pod| (importance(pod), &pod.namespace, &pod.name));
        let Some(least) = least.filter(|_| culprits.iter().all(|one| !one.pod.was_reprieved())) else {
            return Vec::new();
        };
        // What one replica has done, the others can do too.
        let is_alike =
            |pod: &Pod| culprits.iter().any(|one| one.pod.id == pod.id || excess::are_replicas(pod, one.pod));
        let alike = snapshot.pods.iter().filter(|pod| is_alike(pod));
        let room = total(alike.map(|pod| excess::room_to_limit(&settings.swap, &snapshot.node, pod)));

        let is_other =
            |one: &&Charge| !one.pod().is_some_and(is_alike) && !is_first_rise(snapshot, &self.account, one);
        let others: Vec<&Charge> = recent.charges.iter().filter(is_other).collect();
        let is_alone_without = |pod: &Pod| {
            let left = others.iter().filter(|one| one.pod().is_none_or(|one| one.id != pod.id));
            total(left.map(|one| one.bytes)) <= recent.total() / OTHERS_PART
        };
        let lesser = || {
            snapshot.pods.iter().filter(|pod| importance(pod) < importance(least) && excess::in_ram(pod) > 0)
        };
        let meeting = |need: Need| {
            let stand_in = |pod: &Pod| {
                let (frees, needed) = (self.frees(pod), total([room, need.without(pod).bytes()]));
                (frees >= needed && is_alone_without(pod)).then(|| {
                    let (frees, name, needed) = (human(frees), excess::name(least), human(needed));
                    offender(pod, format!(", and its going frees {frees} for the more important {name}, which needs {needed}"))
                })
            };
            Some(lesser().filter_map(stand_in).collect::<Vec<_>>()).filter(|pods| !pods.is_empty())
        };
        // If it proves too little, the important pod goes as well.
        let need = self.need(is_alike);
        meeting(need.with_margin(self.faults.missing)).or_else(|| meeting(need)).unwrap_or_default()
    }
}
