//! Where a suspect's brake stands. A brake lets it take all that fits, so it changes how a shortage ends and not
//! whether there is one. It is tighter only while other pods wait for their memory.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::remedies::Brake;
use swapwarden_sdk::units::whole_bytes;

use super::carried::Fields;

/// A brake is set when the room would be gone in this time: three times the lead of an eviction.
pub const LEAD_SECONDS: f64 = 7.5;
/// The kernel's delay rises with the square of the overshoot. This far over, a thread gains about 1 MiB a second.
pub const BITE: f64 = 1.06;
/// This far over the delay is at its longest, and a thread gains an eighth of that.
const HARDEST_BITE: f64 = 1.2;
/// A leak gains twice this much in this time, under the hardest brake.
const STOPPED: (u64, f64) = (MIB, 20.0);

/// What would be braked.
pub struct Suspect {
    pub subject: Subject,
    /// `namespace/name`, or a daemon's cgroup.
    pub name: String,
    pub held: u64,
    /// With its swap.
    pub footprint: u64,
    pub page_cache: u64,
    pub brake: Option<Brake>,
    /// What it has done.
    pub words: String,
    /// Bytes each second.
    pub rate: f64,
    /// The headroom that it has to leave.
    pub reserve: u64,
    pub pace: Pace,
    /// It has been evicted, and must not use its grace period to grow.
    pub stays_braked: bool,
}

/// What a suspect may gain while others suffer.
pub struct Pace {
    pub bytes_per_second: u64,
    /// For how long in all. A load that fits has to end, and a leak has to reach the threshold that evicts it.
    pub seconds: f64,
}

impl Pace {
    pub const STANDSTILL: Pace = Pace { bytes_per_second: 0, seconds: f64::INFINITY };
}

/// How a suspect has fared since it became one.
pub struct Course {
    /// Its largest footprint under the brake, and the time since it reached that.
    peak: u64,
    peak_age: f64,
    paced_seconds: f64,
}

impl Course {
    const FIELDS: Fields<3> = Fields(["peak", "peak-age", "paced"]);

    pub fn carry(&self, name: &str) -> impl Iterator<Item = (String, f64)> {
        Course::FIELDS.write(name, [self.peak as f64, self.peak_age, self.paced_seconds])
    }
}

/// The node in this round.
pub struct Round<'a> {
    pub context: &'a RemedyContext,
    pub headroom: u64,
    pub threshold: u64,
    pub others_suffer: bool,
}

impl Suspect {
    pub fn order(&self, round: &Round, course: &Course) -> Option<BrakeOrder> {
        let Suspect { subject, held, brake, reserve, ref words, .. } = *self;
        let room = round.headroom.saturating_sub(reserve);
        let ceiling = total([held, round.headroom]).saturating_sub(reserve);
        // The kernel counts page cache against the limit, though it takes no headroom.
        let cache = self.page_cache.min(round.threshold / 2);
        let lead = whole_bytes(self.rate * LEAD_SECONDS).max(round.threshold / 4);
        let is_near = room < lead.saturating_mul(if brake.is_some() { 2 } else { 1 });
        let (limit, why) = if room == 0 && course.peak_age < STOPPED.1 {
            let lack = (reserve - round.headroom) as f64 / (round.threshold as f64 / 4.0).max(1.0);
            let bite = BITE + (HARDEST_BITE - BITE) * lack.min(1.0);
            (whole_bytes(ceiling as f64 / bite), "the node has no more room for it")
        } else if round.others_suffer && course.paced_seconds < self.pace.seconds {
            let has = total([held, cache]);
            let reached = brake.map_or(has, |brake| brake.limit_bytes.min(total([has, held / 20])));
            let gain =
                whole_bytes(self.pace.bytes_per_second as f64 * round.context.elapsed_seconds.unwrap_or(0.0));
            (total([reached, gain]).min(total([ceiling, cache])), "other pods wait for their memory")
        } else if room == 0 {
            // Above its limit each allocation sleeps, even one that only replaces another.
            (total([held, cache, round.threshold / 4]), "it has stopped growing, and may keep what it has")
        } else if is_near || self.stays_braked {
            (total([ceiling, cache]), "it may take what the node has room for")
        } else {
            return None;
        };
        Some(BrakeOrder::new(subject, limit, format!("{words}; {why}")))
    }

    pub fn course(&self, round: &Round) -> Course {
        let [peak, peak_age, paced] = Course::FIELDS.keys(&self.name).map(|key| round.context.carried(&key));
        let elapsed = round.context.elapsed_seconds.unwrap_or(0.0);
        let stands = |peak: &u64| self.brake.is_some() && self.footprint < total([*peak, STOPPED.0]);
        let standing = peak.map(whole_bytes).filter(stands).zip(peak_age.map(|age| age + elapsed));
        let (peak, peak_age) = standing.unwrap_or((self.footprint, 0.0));
        let is_paced = round.others_suffer && self.brake.is_some();
        Course { peak, peak_age, paced_seconds: paced.unwrap_or(0.0) + if is_paced { elapsed } else { 0.0 } }
    }
}

/// What a pod can still take at speed. For a large pod, that can be more than the node has left.
pub fn room_until_it_bites(pod: &Pod) -> u64 {
    let bites_at = |brake: Brake| whole_bytes(brake.limit_bytes as f64 * BITE);
    pod.brake().map_or(u64::MAX, |brake| bites_at(brake).saturating_sub(pod.held_bytes().unwrap_or(0)))
}
