//! What thrashing says about its cause. Pods that wake take RAM from the others as they read their memory back.
//! Otherwise something else has squeezed them.

use swapwarden_sdk::prelude::*;

use super::STEADY_SECONDS;
use super::books::Books;
use crate::excess;
use crate::pressure::paging;
use crate::pressure::thrashing::{self, Faulter};

/// Empty unless the node thrashes: near exhaustion, the victims fault too.
#[derive(Default)]
pub struct Faults<'a> {
    pub faulters: Vec<Faulter<'a>>,
    pub are_squeezed: bool,
    /// What seems to have squeezed them may be no more than ups and downs that the agent sees for the first time.
    pub is_in_doubt: bool,
    /// They have taken back enough RAM to leave no doubt that they have woken.
    pub have_regained: bool,
    /// The only trouble is that more chosen pods are at work than fit. They wait, and nobody goes for that.
    pub is_busy: bool,
    /// The RAM that would end the thrashing.
    pub missing: u64,
}

impl<'a> Faults<'a> {
    /// `unit` is the least that a shortage is taken to be.
    pub fn find(snapshot: &'a Snapshot, assessment: &Assessment, books: &Books, unit: u64) -> Faults<'a> {
        if assessment.conditions.iter().all(|condition| condition != thrashing::SIGNAL) {
            return Faults::default();
        }
        let (node, faulters) = (&snapshot.node, thrashing::faulters(snapshot, &assessment.carry));
        let lost = total(snapshot.pods.iter().map(Pod::swap_gain_bytes));
        let regained = total(faulters.iter().map(|one| one.pod.swap_fall_bytes()));
        // The others' ups and downs take a little from any pod on a full node.
        let much = excess::material_size(node).max(total(faulters.iter().map(|one| one.missing))) / 4;
        let is_explained_by = |grown: u64| lost >= much || grown >= lost.max(unit) / 2;
        let grown = books.within(STEADY_SECONDS);
        let are_squeezed =
            regained < lost / 4 && is_explained_by(total([grown.total(), grown.into_requests]));

        let readers = snapshot.pods.iter().filter(|pod| paging::fault_rate(node, &pod.usage) > Some(0.0));
        let missing = match are_squeezed {
            // Much of what they have lost is cold. They lack no more than was taken since they began to wait.
            true => total(readers.map(Pod::swap_gain_bytes))
                .min(thrashing::swapped_since_calm(node, &assessment.carry)),
            false => total(faulters.iter().map(Faulter::wants)),
        };
        Faults {
            are_squeezed,
            is_in_doubt: are_squeezed && !is_explained_by(books.surely_grown(STEADY_SECONDS)),
            have_regained: regained >= much,
            is_busy: assessment.signal == thrashing::SIGNAL && faulters.iter().any(Faulter::has_to_wait),
            missing,
            faulters,
        }
    }

    /// What they want beyond their requests.
    pub fn beyond_requests(&self) -> u64 {
        total(self.faulters.iter().map(|one| one.wants().min(excess::in_all(one.pod))))
    }
}
