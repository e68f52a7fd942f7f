//! Who may go: the culprits, and the three kinds of pod that can go without having done anything.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::whole_bytes;

use super::{Case, Culprit, may_go};
use crate::excess;
use crate::pressure::{paging, thrashing};
use crate::settings::Priority;

pub struct Offender {
    pub id: u32,
    /// What follows "over request" in its reason.
    pub words: String,
    /// Other pods go first for its sake.
    pub reprieved: bool,
}

pub fn offender(pod: &Pod, words: String) -> Offender {
    Offender { id: pod.id, words, reprieved: false }
}

impl<'a> Case<'a> {
    /// A pod can be named twice. The first time decides.
    pub fn offenders(&self) -> Vec<Offender> {
        let (culprits, is_strict) = (self.culprits(), self.settings.priority == Priority::Strict);
        let others = match (culprits.is_empty(), is_strict) {
            (true, _) if self.account.charges.is_empty() && !self.faults.is_busy => self.over_their_request(),
            (true, _) => Vec::new(),
            (false, true) => self.standing_out(self.snapshot.pods.iter()),
            (false, false) => self.stand_ins(&culprits),
        };
        let spare = self.expendables(&culprits);
        let reprieved = (!is_strict && !others.is_empty()) || !spare.is_empty();
        let causes = culprits.into_iter().map(|Culprit { pod, words, .. }| {
            let again = if pod.was_reprieved() { "; another pod has gone for it already" } else { "" };
            Offender { id: pod.id, words: format!(" with {words}{again}"), reprieved }
        });
        causes.chain(others).chain(spare).collect()
    }

    /// Where nobody is charged: pods over their request whose going would end the shortage.
    fn over_their_request(&self) -> Vec<Offender> {
        let Case { snapshot, assessment, .. } = *self;
        let over = || snapshot.pods.iter().filter(|pod| excess::is_over(pod));
        if assessment.signal == thrashing::SIGNAL {
            // One that reads its memory back may be what squeezes the others, and is about to show as a cause.
            if over().any(|pod| {
                pod.swap_fall_bytes() > 0 && paging::fault_rate(&snapshot.node, &pod.usage) > Some(0.0)
            }) {
                return Vec::new();
            }
            let (needed, most) = (self.lack(), self.enough(over()));
            let enough = over().filter(|pod| excess::in_ram(pod) > 0 && self.frees(pod) >= needed.max(most));
            let words = |frees| {
                format!(
                    ", and its going frees {} for thrashing pods that lack {}",
                    human(frees),
                    human(needed)
                )
            };
            return enough.map(|pod| offender(pod, words(self.frees(pod)))).collect();
        }
        let enough = if self.settings.priority == Priority::Strict { 0 } else { self.enough(over()) };
        // One that may not go stays an offender, so that lesser pods do not go in its place.
        let helpful = || over().filter(|pod| !may_go(pod) || self.frees(pod) >= enough);
        let mut offenders = self.standing_out(helpful());
        if assessment.level == Level::None {
            return offenders;
        } else if offenders.is_empty() && assessment.cause == Cause::Pods {
            offenders.extend(helpful().map(|pod| offender(pod, ", and no pod stands out".into())));
        }
        let watched = snapshot.history.watched_seconds().map(|seconds| {
            format!("; no pod has grown past its request in {} s of watching", whole_bytes(seconds))
        });
        offenders.iter_mut().for_each(|one| one.words += watched.as_deref().unwrap_or(""));
        offenders
    }

    /// Those of the pods that have a large share of the excess, in RAM or in swap that other pods could use.
    fn standing_out(&self, pods: impl Iterator<Item = &'a Pod>) -> Vec<Offender> {
        let over = |pod: &Pod| {
            let usable_swap = self.frees(pod).saturating_sub(pod.held_bytes().unwrap_or(0));
            excess::in_all(pod).min(total([excess::in_ram(pod), usable_swap]))
        };
        let whole = total(self.snapshot.pods.iter().map(over));
        let least = whole_bytes(whole as f64 * self.settings.offender_share_percent / 100.0);
        let large = pods.filter(|pod| over(pod) >= least.max(excess::material_size(&self.snapshot.node)));
        large
            .map(|pod| {
                offender(pod, format!(" with {}% of the pods' excess", excess::percent(over(pod), whole)))
            })
            .collect()
    }

    /// Expendable pods whose going ends the shortage: each alone where one can, else together. For a culprit that
    /// could go itself, only one goes, and only if it frees what the culprit is likely to take next.
    fn expendables(&self, culprits: &[Culprit]) -> Vec<Offender> {
        let Case { settings, snapshot, assessment, .. } = *self;
        let evictable = || culprits.iter().filter(|one| may_go(one.pod));
        let is_own_fault = evictable().any(|one| settings.is_expendable(one.pod) || one.pod.was_reprieved());
        if assessment.level == Level::None || assessment.cause != Cause::Pods || is_own_fault {
            return Vec::new();
        }
        let next = |pod| excess::room_to_limit(&settings.swap, &snapshot.node, pod).min(excess::in_all(pod));
        let needed =
            total(evictable().filter(|one| one.has_grown).map(|one| next(one.pod)).chain([self.lack()]));
        let all = || snapshot.pods.iter().filter(|pod| settings.is_expendable(pod) && may_go(pod));
        let most = all().map(|pod| self.frees(pod)).max().unwrap_or(0);
        let (least, how) = match most >= needed {
            true => (needed, ""),
            false if evictable().next().is_none() && total(all().map(|pod| self.frees(pod))) >= needed => {
                (0, " together with others")
            }
            false => return Vec::new(),
        };
        // The operator's order decides among those that are of about the same use.
        let least = least.max(total([needed, excess::material_size(&snapshot.node)]).min(most / 2));
        let cause =
            culprits.first().map_or(String::new(), |one| format!(" caused by {}", excess::name(one.pod)));
        let words = |frees| {
            format!(
                "; it is expendable, and its going frees {}, which ends{how} a lack of {}{cause}",
                human(frees),
                human(needed)
            )
        };
        all()
            .filter(|pod| self.frees(pod) >= least)
            .map(|pod| offender(pod, words(self.frees(pod))))
            .collect()
    }
}
