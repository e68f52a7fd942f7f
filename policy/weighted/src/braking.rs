//! Whom to brake: the pods and the daemons that grow or thrash.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::remedies::Brake;
use swapwarden_sdk::units::{per_second, whole_bytes};

use super::blame::Case;
use super::brake_limit::{BITE, LEAD_SECONDS, Pace, Round, Suspect};
use super::growth::{Growth, Who};
use super::headroom::Headroom;
use super::held_back::{gained, is_pressed};
use super::paging::{self, Waiting};
use super::{Settings, carried, cause, excess, trigger};

/// Other pods count as suffering for this long after they last stalled.
const SUFFERING_SECONDS: f64 = 5.0;
const CALM_SECONDS: &str = "others-calm-seconds";
/// Each takes three of the 256 numbers that a policy may carry.
const MOST_FOLLOWED: usize = 64;

struct Scene<'a> {
    settings: &'a Settings,
    snapshot: &'a Snapshot,
    headroom: Headroom,
    threshold: u64,
    growth: Growth<'a>,
}

pub fn plan(
    settings: &Settings,
    snapshot: &Snapshot,
    assessment: &Assessment,
    context: &RemedyContext,
) -> BrakePlan {
    let Some(headroom) = Headroom::measure(&settings.swap, snapshot) else {
        return BrakePlan { orders: Vec::new(), carry: Vec::new() };
    };
    let growth = cause::growth(settings, snapshot, Some(&headroom));
    let scene = Scene { settings, snapshot, threshold: settings.hard_bytes(headroom.ram), headroom, growth };
    if snapshot.node.window_seconds.is_none() && snapshot.history.watched_seconds().is_none() {
        return BrakePlan { orders: scene.in_one_sample(assessment, context), carry: Vec::new() };
    }
    let pods = snapshot.pods.iter().filter_map(|pod| scene.suspect_pod(pod));
    let suspects: Vec<Suspect> = pods.chain(scene.suspect_daemons(&context.daemons)).collect();
    let elapsed = context.elapsed_seconds.unwrap_or(0.0);
    let calm = match scene.others_stall(&suspects) {
        true => Some(0.0),
        false => {
            context.carried(CALM_SECONDS).map(|calm| calm + elapsed).filter(|&calm| calm < SUFFERING_SECONDS)
        }
    };
    let (headroom, threshold) = (scene.headroom.bytes(), scene.threshold);
    let round = Round { context, headroom, threshold, others_suffer: calm.is_some() };
    let mut plan = BrakePlan { orders: Vec::new(), carry: Vec::new() };
    for (index, suspect) in suspects.iter().enumerate() {
        let course = suspect.course(&round);
        plan.orders.extend(suspect.order(&round, &course));
        if index < MOST_FOLLOWED {
            plan.carry.extend(course.carry(&suspect.name));
        }
    }
    plan.carry.extend(calm.map(|seconds| (CALM_SECONDS.into(), seconds)));
    plan
}

impl Scene<'_> {
    fn suspect_pod(&self, pod: &Pod) -> Option<Suspect> {
        let (brake, held) = (pod.brake(), pod.held_bytes().filter(|_| excess::in_all(pod) > 0)?);
        let rate = pod.usage.growth_bytes_per_second.unwrap_or(0.0).max(0.0);
        let blamed = self.growth.causes.iter().find(|one| one.pod().is_some_and(|one| one.id == pod.id));
        let is_short = self.headroom.bytes() <= self.threshold;
        let is_active = brake.is_some_and(is_pressed);
        let bursts = whole_bytes(rate * LEAD_SECONDS) > self.headroom.bytes();
        let reader = self.crowding_reader(pod);
        let words = match (reader, blamed) {
            (Some(reads), _) => {
                format!("it reads back {}, and its swap would not fit in RAM", per_second(reads))
            }
            (None, Some(grower)) if grower.rate() > 0.0 || is_active || is_short => {
                format!("it has grown by {}", grower.describe())
            }
            _ if bursts => format!("it grows by {}", per_second(rate)),
            _ if is_active => "it has not settled yet".into(),
            _ => return None,
        };
        // A pod that its own limits stop in time needs no brake.
        let can_take = excess::room_to_limit(&self.settings.swap, &self.snapshot.node, pod);
        let is_harmless = reader.is_none() && total([can_take, self.threshold]) < self.headroom.available;
        let pace =
            Pace { bytes_per_second: self.settings.brake_pace.0, seconds: self.settings.brake_pace_seconds };
        (!is_harmless).then(|| Suspect {
            subject: Subject::Pod(pod.id),
            name: carried::name(pod),
            held,
            footprint: pod.footprint_bytes().unwrap_or(held),
            page_cache: pod.usage.page_cache_bytes.unwrap_or(0),
            brake,
            words,
            rate: rate.max(blamed.map_or(0.0, |grower| grower.rate())),
            reserve: self.threshold,
            pace: if reader.is_some() { Pace::STANDSTILL } else { pace },
            stays_braked: brake.is_some() && pod.terminating,
        })
    }

    /// What a pod reads back each second, if it does the most of that and the kernel could not make room for it.
    /// One whose swap would fit, or that holds less than it could still get, would only thrash against its brake.
    fn crowding_reader(&self, pod: &Pod) -> Option<f64> {
        let node = &self.snapshot.node;
        let reads = |pod: &Pod| paging::fault_rate(node, &pod.usage).filter(|_| !paging::is_confined(pod));
        let rate = reads(pod).filter(|&rate| rate >= self.settings.thrash_rate.0 as f64 / 4.0)?;
        let is_too_large = paging::outgrows_ram(self.settings, node, &self.headroom, pod);
        let is_worst = || self.snapshot.pods.iter().filter_map(reads).all(|other| other <= 2.0 * rate);
        (is_too_large && excess::is_material(node, pod) && is_worst()).then_some(rate)
    }

    /// A daemon is never evicted, so it is stopped early enough to leave the pods some room.
    fn suspect_daemons(&self, daemons: &[Daemon]) -> Vec<Suspect> {
        let node = &self.snapshot.node;
        let system = self.growth.causes.iter().find(|one| matches!(one.who, Who::System));
        let reserve = self.threshold.saturating_mul(2);
        let suspect = |daemon: &Daemon| {
            let (brake, trend) = (daemon.brake(), node.cgroup_trend(&daemon.cgroup));
            let gained = gained(trend);
            let least = |all: u64| (all / 3).max(excess::material_size(node));
            let grows = trend.climb_bytes > 0 && system.is_some_and(|all| gained >= least(all.bytes));
            let is_active = brake.is_some_and(is_pressed);
            let words = match gained {
                0 => "it is still at its brake".into(),
                _ => format!("this daemon has grown by {}", human(gained)),
            };
            let held = daemon.usage.held_bytes().filter(|_| grows || is_active)?;
            Some(Suspect {
                subject: Subject::Daemon(daemon.id),
                name: daemon.cgroup.clone(),
                held,
                footprint: total([held, daemon.usage.swap_bytes.unwrap_or(0)]),
                page_cache: daemon.usage.page_cache_bytes.unwrap_or(0),
                brake,
                words,
                rate: daemon.usage.growth_bytes_per_second.unwrap_or(0.0),
                reserve,
                pace: Pace::STANDSTILL,
                stays_braked: false,
            })
        };
        daemons.iter().filter_map(suspect).collect()
    }

    /// Whether RAM is short, and a pod that is no suspect waits for memory that it has lost.
    fn others_stall(&self, suspects: &[Suspect]) -> bool {
        let is_suspect = |pod: &Pod| suspects.iter().any(|one| one.subject == Subject::Pod(pod.id));
        let stalls = |pod: &Pod| {
            let waiting = Waiting::of(&pod.usage, |share| share.recent).unwrap_or_default();
            waiting.both() >= self.settings.thrash_stall_percent
                && paging::fault_rate(&self.snapshot.node, &pod.usage) > Some(0.0)
                && !paging::is_confined(pod)
        };
        !suspects.is_empty()
            && self.headroom.available < self.threshold.saturating_mul(2)
            && self.snapshot.pods.iter().any(|pod| stalls(pod) && !is_suspect(pod))
    }

    /// One sample shows no growth. Brakes in force stay, and under pressure the offenders get one.
    fn in_one_sample(&self, assessment: &Assessment, context: &RemedyContext) -> Vec<BrakeOrder> {
        let is_due = assessment.level != Level::None && assessment.cause == Cause::Pods;
        let charges =
            if is_due { Case::new(self.settings, self.snapshot, assessment).charges() } else { Vec::new() };
        let keep =
            |subject, brake: Brake| BrakeOrder::new(subject, brake.limit_bytes, "it was braked before");
        let pods = self.snapshot.pods.iter().filter_map(|pod| {
            let is_offender =
                charges.iter().any(|charge| charge.id == pod.id) && !self.settings.is_expendable(pod);
            let fresh = pod.held_bytes().filter(|_| is_offender && excess::in_all(pod) > 0).map(|held| {
                let bite = if assessment.signal == trigger::THRASHING { 1.0 } else { BITE };
                BrakeOrder::new(Subject::Pod(pod.id), whole_bytes(held as f64 / bite), "it is an offender")
            });
            pod.brake().map(|brake| keep(Subject::Pod(pod.id), brake)).or(fresh)
        });
        let daemons =
            context.daemons.iter().filter_map(|one| Some(keep(Subject::Daemon(one.id), one.brake()?)));
        pods.chain(daemons).collect()
    }
}
