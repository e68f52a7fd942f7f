//! What an eviction has to free to end the shortage, and what it would free.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::whole_bytes;

use super::{Case, STEADY_SECONDS, may_go};
use crate::excess;
use crate::pressure::thrashing;

/// How much more of its request a pod is likely to fill, at its pace.
pub fn still_to_load(pod: &Pod) -> u64 {
    let trend = pod.trend();
    let at_its_pace = whole_bytes(trend.climb_bytes as f64 / trend.climb_seconds * STEADY_SECONDS);
    at_its_pace.min(excess::room_to_request(pod))
}

#[derive(Clone, Copy)]
pub struct Need {
    sum: u64,
    /// The pods' ups and downs do not all come at once, so they add up as squares.
    squares: f64,
}

/// A pod may return to its peak, or rise as far again as it has lately.
fn swing_squared(pod: &Pod) -> f64 {
    (pod.below_peak_bytes().max(pod.trend().recent_bytes) as f64).powi(2)
}

impl Need {
    pub fn bytes(self) -> u64 {
        total([self.sum, whole_bytes(self.squares.sqrt())])
    }

    /// What a pod might have taken next goes with it.
    pub fn without(self, pod: &Pod) -> Need {
        Need { squares: (self.squares - swing_squared(pod)).max(0.0), ..self }
    }

    /// With twice the ups and downs, and twice what thrashing pods miss. Both are estimates.
    pub fn with_margin(self, missing: u64) -> Need {
        Need { sum: total([self.sum, missing]), squares: self.squares * 4.0 }
    }
}

impl<'a> Case<'a> {
    /// RAM where the trouble is thrashing, else headroom.
    pub fn frees(&self, pod: &Pod) -> u64 {
        match self.assessment.signal == thrashing::SIGNAL {
            true => pod.held_bytes().unwrap_or(0),
            false => self.headroom.freed_by(&self.settings.swap, &self.snapshot.node, pod),
        }
    }

    /// What the node lacks now: the headroom up to its threshold, or what thrashing pods miss.
    pub fn lack(&self) -> u64 {
        let Assessment { threshold_bytes, available_bytes, .. } = *self.assessment;
        let below =
            threshold_bytes.unwrap_or(0).saturating_add_signed(available_bytes.unwrap_or(0).saturating_neg());
        below.max(self.faults.missing).max(1)
    }

    /// The lack, and what the pods that are not `left_out` are likely to take next.
    pub fn need(&self, left_out: impl Fn(&Pod) -> bool) -> Need {
        let others = || self.snapshot.pods.iter().filter(|pod| !left_out(pod));
        Need {
            sum: total(others().map(still_to_load).chain([self.lack()])),
            squares: others().map(swing_squared).sum(),
        }
    }

    /// The least that one of these pods has to free: what is needed or, if none frees that, three quarters of the most.
    pub fn enough(&self, pods: impl Iterator<Item = &'a Pod>) -> u64 {
        let most = pods.filter(|pod| may_go(pod)).map(|pod| self.frees(pod)).max().unwrap_or(0);
        let needed = if self.assessment.level == Level::None { 0 } else { self.need(|_| false).bytes() };
        if most >= needed { needed } else { most / 4 * 3 }
    }
}
