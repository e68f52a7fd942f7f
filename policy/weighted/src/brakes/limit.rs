//! Where a suspect's brake stands. The brakes let the suspects share all that fits, so they change how a shortage ends
//! and not whether there is one. They are tighter only while other pods wait for their memory.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::remedies::Brake;
use swapwarden_sdk::units::whole_bytes;

use crate::pressure::headroom::Headroom;

/// A brake is set when the room would be gone in this time: three times the lead of an eviction.
pub const LEAD_SECONDS: f64 = 7.5;
/// The kernel's delay rises with the square of the overshoot. This far over, a thread gains about 1 MiB a second.
pub const BITE: f64 = 1.06;
/// This far over, the delay is at its longest.
const HARDEST_BITE: f64 = 1.2;

/// What would be braked.
pub struct Suspect<'a> {
    pub subject: Subject,
    /// `None` is a daemon.
    pub pod: Option<&'a Pod>,
    /// It leads the account.
    pub is_cause: bool,
    pub held: u64,
    pub page_cache: u64,
    pub brake: Option<Brake>,
    /// What it has done.
    pub words: String,
    /// Bytes each second: now, and at the pace that it has kept up.
    pub growth: f64,
    pub rate: f64,
    /// The headroom that it has to leave.
    pub reserve: u64,
    /// It may gain nothing while others suffer.
    pub stands_still: bool,
    pub has_stopped: bool,
}

/// The node in this round.
pub struct Round<'a> {
    pub headroom: &'a Headroom,
    /// Of all suspects together.
    pub weights: f64,
    pub others_suffer: bool,
    /// What those that grow may gain in this round while others suffer; `None` once the time for that is used up.
    pub pace: Option<u64>,
}

impl Suspect<'_> {
    /// Suspects share the room by their pace, and alike if none has any.
    pub fn weight(&self) -> f64 {
        self.rate + 1.0
    }

    pub fn order(&self, round: &Round) -> Option<BrakeOrder> {
        let Suspect { subject, held, brake, reserve, ref words, .. } = *self;
        let (left, quarter) = (round.headroom.bytes(), round.headroom.threshold / 4);
        let part = |bytes: u64| whole_bytes(bytes as f64 * self.weight() / round.weights);
        let (room, lack) = (left.saturating_sub(reserve), reserve.saturating_sub(left));
        let ceiling = total([held, part(room)]).saturating_sub(part(lack));
        // The kernel counts page cache against the limit, though it takes no headroom.
        let cache = self.page_cache.min(2 * quarter);
        let lead = whole_bytes(round.weights * LEAD_SECONDS).max(quarter);
        let is_near = room < lead.saturating_mul(if brake.is_some() { 2 } else { 1 });
        let gain = if self.stands_still { Some(0) } else { round.pace };
        let (limit, why) = if room == 0 && !self.has_stopped {
            let bite = BITE + (HARDEST_BITE - BITE) * (lack as f64 / quarter.max(1) as f64).min(1.0);
            (whole_bytes(ceiling as f64 / bite), "the node has no more room for it")
        } else if let Some(gain) = gain.filter(|_| round.others_suffer) {
            let has = total([held, cache]);
            let reached = brake.map_or(has, |brake| brake.limit_bytes.min(whole_bytes(has as f64 * BITE)));
            (total([reached, part(gain)]).min(total([ceiling, cache])), "other pods wait for their memory")
        } else if room == 0 {
            // Above its limit each allocation sleeps, even one that only replaces another.
            (total([held, cache, part(quarter)]), "it has stopped growing, and may keep what it has")
        } else if is_near || (brake.is_some() && self.pod.is_some_and(|pod| pod.terminating)) {
            // An evicted pod must not use its grace period to grow.
            (total([ceiling, cache]), "it may take what the node has room for")
        } else {
            return None;
        };
        Some(BrakeOrder::new(subject, limit, format!("{words}; {why}")))
    }
}

/// What a pod can still take at speed. For a large pod, that can be more than the node has left.
pub fn room_until_it_bites(pod: &Pod) -> u64 {
    let bites_at = |brake: Brake| whole_bytes(brake.limit_bytes as f64 * BITE);
    pod.brake().map_or(u64::MAX, |brake| bites_at(brake).saturating_sub(pod.held_bytes().unwrap_or(0)))
}
