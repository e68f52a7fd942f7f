//! What has grown enough to explain a shortage.

use std::mem::discriminant;

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::readings::Trend;
use swapwarden_sdk::units::{rounded, whole_bytes};

use super::headroom::Headroom;
use super::held_back::HeldBack;
use super::{Settings, excess};

/// Growers are compared by what they took within this time, so that a young leak outweighs an old warm-up.
const COMPARED_SECONDS: f64 = 600.0;
/// A climb that is still small is taken at its pace once it has lasted this long.
const PROVEN_SECONDS: f64 = 20.0;
/// That pace is carried forward by at most this many times the climb's own length.
const MOST_PROJECTION: f64 = 30.0;
/// Beside a pod that is held back, a far smaller climb is a cause if it would use up the headroom in this time.
const URGENT_SECONDS: f64 = 60.0;
/// The name of the condition for `Growth::is_past_the_brakes`.
pub const PAST_THE_BRAKES: &str = "past the brakes";

#[derive(Clone, Copy)]
pub enum Who<'a> {
    Pod(&'a Pod),
    System,
    Balloon,
    UnlistedPods,
}

#[derive(Clone, Copy)]
pub struct Grower<'a> {
    pub who: Who<'a>,
    /// What it is compared by.
    weight: u64,
    /// What it has gained.
    pub bytes: u64,
    /// For how long it has been growing; `None` if it has stopped, or grows by fits.
    seconds: Option<f64>,
    /// The rate that it had before a brake held it back.
    free_rate: Option<f64>,
}

impl<'a> Grower<'a> {
    fn climbing(who: Who<'a>, trend: Trend, snapshot: &Snapshot) -> Option<Grower<'a>> {
        let (bytes, seconds) = (trend.climb_bytes, trend.climb_seconds);
        let is_proven = seconds >= PROVEN_SECONDS.min(snapshot.history.watched_seconds()? / 4.0);
        let projection =
            if is_proven { (COMPARED_SECONDS / seconds).clamp(1.0, MOST_PROJECTION) } else { 1.0 };
        let weight = whole_bytes(bytes as f64 * (COMPARED_SECONDS / seconds).min(1.0));
        let is_material = whole_bytes(bytes as f64 * projection) >= excess::material_size(&snapshot.node);
        is_material.then_some(Grower { who, weight, bytes, seconds: Some(seconds), free_rate: None })
    }

    fn grown(who: Who<'a>, trend: Trend, snapshot: &Snapshot) -> Option<Grower<'a>> {
        let bytes = trend.recent_bytes;
        let is_material = bytes >= excess::material_size(&snapshot.node) / 2;
        is_material.then_some(Grower { who, weight: bytes, bytes, seconds: None, free_rate: None })
    }

    /// It would go on growing without its brake.
    fn held_back(held: &HeldBack<'a>) -> Grower<'a> {
        let HeldBack { pod, bytes, rate, .. } = *held;
        Grower { who: Who::Pod(pod), weight: bytes, bytes, seconds: None, free_rate: Some(rate) }
    }

    pub fn is_braked(&self) -> bool {
        self.pod().is_some_and(|pod| pod.brake().is_some())
    }

    pub fn pod(&self) -> Option<&'a Pod> {
        if let Who::Pod(pod) = self.who { Some(pod) } else { None }
    }

    fn is(&self, other: &Grower<'a>) -> bool {
        match (self.who, other.who) {
            (Who::Pod(one), Who::Pod(other)) => one.id == other.id,
            (one, other) => discriminant(&one) == discriminant(&other),
        }
    }

    /// Bytes each second; 0 if it has stopped.
    pub fn rate(&self) -> f64 {
        self.seconds.map_or(0.0, |seconds| self.bytes as f64 / seconds)
    }

    pub fn describe(&self) -> String {
        let bytes = human(self.bytes);
        match self.seconds.map(rounded) {
            None if self.free_rate.is_some() => format!("{bytes}, until its brake held it"),
            None => format!("{bytes} in the last minutes"),
            Some(seconds @ ..180) => format!("{bytes} in {seconds} s, and rising"),
            Some(seconds) => format!("{bytes} in {} min, and rising", (seconds + 30) / 60),
        }
    }
}

pub struct Growth<'a> {
    /// Everything that still grows, rightly or not.
    pub climbers: Vec<Grower<'a>>,
    /// The few that are to blame: those that still grow or, with none, those that grew.
    pub causes: Vec<Grower<'a>>,
    pub held_back: Vec<HeldBack<'a>>,
    /// The node has lost much more than the brakes allow for: to the braked pods, or to a second cause.
    pub is_past_the_brakes: bool,
    whole: u64,
}

impl<'a> Growth<'a> {
    /// `is_past_due` tells whether something beside the listed pods can be blamed for its growth.
    pub fn find(
        settings: &Settings,
        snapshot: &'a Snapshot,
        headroom: Option<&Headroom>,
        is_past_due: impl Fn(&Grower) -> bool,
    ) -> Growth<'a> {
        let node = &snapshot.node;
        let others = [
            (Who::System, node.system_trend()),
            (Who::Balloon, node.balloon_trend()),
            (Who::UnlistedPods, node.unlisted_pods_trend()),
        ];
        let trends = || snapshot.pods.iter().map(|pod| (Who::Pod(pod), pod.trend())).chain(others);
        let blame = |growers: &[Grower<'a>]| {
            let whole = total(growers.iter().map(|grower| grower.weight));
            // Growing into a request is what the request is for.
            let may_be_blamed = |grower: &&Grower| {
                grower.pod().map_or_else(|| is_past_due(grower), |pod| excess::in_all(pod) > 0)
            };
            let suspects = || growers.iter().filter(may_be_blamed);
            let most = suspects().map(|grower| grower.weight).max().unwrap_or(0);
            let causes =
                suspects().filter(|one| one.weight >= most / 2 && settings.stands_out(one.weight, whole));
            (causes.copied().collect::<Vec<Grower>>(), whole)
        };
        let climbers: Vec<Grower> =
            trends().filter_map(|(who, trend)| Grower::climbing(who, trend, snapshot)).collect();
        let (left, threshold) =
            headroom.map_or((u64::MAX, 0), |headroom| (headroom.bytes(), settings.hard_bytes(headroom.ram)));
        let held_back = HeldBack::all(snapshot, left, threshold);
        let is_free =
            |one: &&Grower| one.pod().is_none_or(|pod| held_back.iter().all(|held| held.pod.id != pod.id));
        let free = || climbers.iter().filter(is_free).copied();
        let (mut causes, mut whole) =
            blame(&free().chain(held_back.iter().map(Grower::held_back)).collect::<Vec<Grower>>());
        let (is_past_the_brakes, history) =
            (left < threshold / 2 && !held_back.is_empty(), &snapshot.history);
        // The braked pods are tried for a round first, since the second may be only a busy pod's peak.
        if is_past_the_brakes
            && history.met_for(PAST_THE_BRAKES).is_some()
            && history.previous_level == Level::Hard
        {
            let slips: f64 = held_back.iter().filter_map(|held| held.pod.usage.growth_bytes_per_second).sum();
            let is_urgent = |one: &Grower| one.rate() > slips.max(left as f64 / URGENT_SECONDS);
            let is_new = |one: &Grower<'a>| !causes.iter().any(|cause| cause.is(one));
            let mut second = blame(&free().collect::<Vec<Grower>>()).0;
            second.retain(|one| is_urgent(one) && is_new(one));
            causes.extend(second);
        }
        if causes.is_empty() {
            let grown: Vec<Grower> =
                trends().filter_map(|(who, trend)| Grower::grown(who, trend, snapshot)).collect();
            (causes, whole) = blame(&grown);
        }
        Growth { climbers, causes, held_back, is_past_the_brakes, whole }
    }

    /// Among the causes. Of equals, one outside the pods is taken, since no eviction follows from that.
    pub fn fastest(&self) -> Option<&Grower<'a>> {
        let rate = |one: &Grower| whole_bytes(one.free_rate.unwrap_or(one.rate()));
        self.causes.iter().max_by_key(|one| (rate(one), one.weight, one.pod().is_none()))
    }

    /// Its share of all that has grown.
    pub fn percent(&self, grower: &Grower) -> u64 {
        excess::percent(grower.weight, self.whole)
    }

    /// How far the other pods may rise. Each is, on average, halfway between its recent low and its next high.
    pub fn swing(&self, snapshot: &Snapshot) -> u64 {
        let growers = || self.climbers.iter().chain(&self.causes).filter_map(Grower::pod);
        let others = snapshot.pods.iter().filter(|pod| growers().all(|grower| grower.id != pod.id));
        total(others.map(|pod| pod.trend().recent_bytes)).saturating_mul(2)
    }

    /// What the pods that still grow are likely to take next: up to their request, or for some minutes more.
    pub fn expected_bytes(&self) -> u64 {
        total(self.climbers.iter().filter_map(|grower| {
            let at_its_pace = whole_bytes(grower.rate() * COMPARED_SECONDS);
            let room = excess::room_to_request(grower.pod()?);
            Some(if room > 0 { room.min(at_its_pace) } else { at_its_pace })
        }))
    }
}
