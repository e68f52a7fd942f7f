//! The pods that a brake has kept from growing. Their growth soon ages out of the trends, and loose requests
//! would take the blame, so it is carried from round to round.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::readings::Trend;
use swapwarden_sdk::remedies::Brake;
use swapwarden_sdk::units::whole_bytes;

use super::carried::{self, Fields};
use super::excess;

/// What has not run into its brake for this long has settled.
const SETTLED_SECONDS: f64 = 10.0;
/// By then, the growth that led to a brake is fading from the trend.
const LONG_BRAKED_SECONDS: f64 = 60.0;
/// A pod that is released while it still presses needs this long to show its growth again.
const RELEASED_SECONDS: f64 = 60.0;
/// As many as the host brakes at once.
const MOST_PODS: usize = 16;

#[derive(Clone, Copy)]
pub struct HeldBack<'a> {
    pub pod: &'a Pod,
    /// What it has gained.
    pub bytes: u64,
    /// Bytes each second, before the brake.
    pub rate: f64,
    /// The time since its brake was released.
    free_seconds: f64,
}

impl<'a> HeldBack<'a> {
    const FIELDS: Fields<3> = Fields(["held-bytes", "held-rate", "held-free"]);

    /// One stays while it presses against its brake, and for as long as the shortage lasts.
    pub fn all(snapshot: &'a Snapshot, headroom: u64, threshold: u64) -> Vec<HeldBack<'a>> {
        let mut all = HeldBack::carried(snapshot);
        for pod in &snapshot.pods {
            if all.iter().all(|one| one.pod.id != pod.id) {
                all.extend(HeldBack::newly(pod, &snapshot.history));
            }
        }
        all.iter_mut().for_each(|one| one.advance(&snapshot.history));
        all.retain(|one| {
            let presses = match one.pod.brake() {
                Some(brake) => is_pressed(brake),
                None => one.free_seconds < RELEASED_SECONDS && headroom / 2 < threshold,
            };
            (presses || headroom <= threshold) && excess::in_all(one.pod) > 0
        });
        all.sort_by_key(|one| (std::cmp::Reverse(one.bytes), &one.pod.namespace, &one.pod.name));
        all.truncate(MOST_PODS);
        all
    }

    pub fn carry(&self) -> impl Iterator<Item = (String, f64)> {
        HeldBack::FIELDS.write(&carried::name(self.pod), [self.bytes as f64, self.rate, self.free_seconds])
    }

    fn carried(snapshot: &'a Snapshot) -> Vec<HeldBack<'a>> {
        let known = HeldBack::FIELDS.read(snapshot, &snapshot.history.carry).into_iter();
        let held = known.filter_map(|(pod, [bytes, rate, free_seconds])| {
            // A container that has restarted has given back what it had gained.
            let bytes = whole_bytes(bytes).min(pod.footprint_bytes()?);
            Some(HeldBack { pod, bytes, rate, free_seconds })
        });
        held.collect()
    }

    /// Where its growth is lost, as after a restart of the agent, its whole excess stands for that.
    fn newly(pod: &'a Pod, history: &History) -> Option<HeldBack<'a>> {
        let unwatched = history.watched_seconds().is_none().then_some(0.0);
        let is_old = pod.brake()?.biting_seconds.or(unwatched)? > LONG_BRAKED_SECONDS;
        let bytes = if is_old || gained(pod.trend()) == 0 { excess::in_all(pod) } else { 0 };
        Some(HeldBack { pod, bytes, rate: 0.0, free_seconds: 0.0 })
    }

    fn advance(&mut self, history: &History) {
        let trend = self.pod.trend();
        self.bytes = self.bytes.max(gained(trend));
        self.rate = self.rate.max(trend.climb_bytes as f64 / trend.climb_seconds.max(1.0));
        self.free_seconds = match self.pod.brake() {
            Some(_) => 0.0,
            None => self.free_seconds + history.elapsed_seconds.unwrap_or(0.0),
        };
    }
}

/// Whether what is under this brake has yet to settle.
pub fn is_pressed(brake: Brake) -> bool {
    brake.idle_seconds < SETTLED_SECONDS
}

pub fn gained(trend: Trend) -> u64 {
    trend.climb_bytes.max(trend.recent_bytes)
}
