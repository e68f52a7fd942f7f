//! Whom to brake: the pods and the daemons that the account charges, and a pod that thrashes.

mod limit;
mod stop;

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::remedies::Brake;
use swapwarden_sdk::sizes::Sizes;
use swapwarden_sdk::units::{per_second, whole_bytes};

pub use self::limit::room_until_it_bites;
use self::limit::{BITE, LEAD_SECONDS, Round, Suspect};
use crate::blame::{Case, still_to_load};
use crate::excess::{self, is_pressed};
use crate::pressure::paging::{self, Waiting};
use crate::pressure::thrashing;

/// A brake can be undone, so it reaches further down the account than an eviction: to this part of the largest charge.
const BRAKED: f64 = 0.125;
/// A leak gains nearly twice this much in this time, under the hardest brake.
const STOPPED: (u64, f64) = (MIB, 15.0);
/// Other pods count as suffering for this long after they last stalled.
const SUFFERING_SECONDS: f64 = 5.0;
const CALM: &str = "others-calm-seconds";
const PACED: &str = "paced-seconds";

/// One that leaks again after a restart sets no new high, so its present growth counts too.
fn grows(usage: &Usage, sizes: Option<Sizes>) -> bool {
    let lately = sizes.map_or(0, |sizes| sizes.gain(STOPPED.1));
    lately.max(whole_bytes(usage.growth_bytes_per_second.unwrap_or(0.0))) >= STOPPED.0
}

pub fn plan(case: &Case, context: &RemedyContext) -> BrakePlan {
    let Case { settings, snapshot, headroom, .. } = case;
    if headroom.ram == 0
        || (snapshot.node.window_seconds.is_none() && snapshot.history.watched_seconds().is_none())
    {
        return BrakePlan { orders: in_one_sample(case, context), carry: Vec::new() };
    }
    let suspects: Vec<Suspect> = daemons(case, &context.daemons).into_iter().chain(pods(case)).collect();
    let elapsed = context.elapsed_seconds.unwrap_or(0.0);
    let calm = context.carried(CALM).map(|calm| calm + elapsed).filter(|&calm| calm < SUFFERING_SECONDS);
    let calm = if others_stall(case, &suspects) { Some(0.0) } else { calm };
    // A load that fits has to end, and a leak has to reach the threshold that evicts it.
    let paced = context.carried(PACED).unwrap_or(0.0) + calm.map_or(0.0, |_| elapsed);
    let round = Round {
        headroom,
        weights: suspects.iter().map(Suspect::weight).sum(),
        others_suffer: calm.is_some(),
        pace: (paced < settings.brake_pace_seconds)
            .then(|| whole_bytes(settings.brake_pace.0 as f64 * elapsed)),
    };
    let carry = [(CALM, calm), (PACED, Some(paced).filter(|_| !suspects.is_empty()))];
    let (ordered, mut orders): (Vec<&Suspect>, Vec<BrakeOrder>) =
        suspects.iter().filter_map(|suspect| Some((suspect, suspect.order(&round)?))).unzip();
    stop::add(case, ordered.into_iter().zip(&mut orders));
    BrakePlan {
        orders,
        carry: carry.into_iter().filter_map(|(name, seconds)| Some((name.into(), seconds?))).collect(),
    }
}

/// The causes come first, in the order of the account.
fn pods<'a>(case: &Case<'a>) -> Vec<Suspect<'a>> {
    let Case { settings, snapshot, headroom, rising, .. } = case;
    let culprits = if headroom.lack() > 0 { case.culprits() } else { Vec::new() };
    let marks = snapshot.history.marks();
    let wants = |pod: &Pod| pod.below_peak_bytes().max(still_to_load(pod));
    let all_want = total(snapshot.pods.iter().map(wants));
    let protected_excess = total(snapshot.pods.iter().filter(|pod| pod.protected).map(excess::in_all));
    let place = |pod: &Pod| culprits.iter().position(|one| one.pod.id == pod.id && one.has_grown);
    let grown = culprits.iter().filter(|one| one.has_grown).map(|one| one.pod);
    let growers: Vec<&Pod> = grown.chain(rising.at_least(BRAKED).filter_map(|one| one.pod())).collect();
    let suspect = |pod: &'a Pod| {
        let (brake, held) = (pod.brake(), pod.held_bytes().filter(|_| excess::is_over(pod))?);
        let rate = excess::growth(&snapshot.node, pod);
        let risen = rising.of(pod, BRAKED);
        let culprit = place(pod).map(|place| &culprits[place]);
        let reads = crowding_reader(case, pod);
        let words = match (reads, risen, culprit) {
            (Some(reads), ..) => {
                format!("it reads back {}, and its swap would not fit in RAM", per_second(reads))
            }
            (_, Some(risen), _) => format!("it has grown by {}", rising.amount(risen)),
            (.., Some(culprit)) => format!("it has {}", culprit.words),
            _ if growers.iter().any(|one| excess::are_replicas(pod, one)) => {
                "it has grown too, and its replicas are the cause".into()
            }
            _ if whole_bytes(rate * LEAD_SECONDS) > headroom.bytes() => {
                format!("it grows by {}", per_second(rate))
            }
            _ if brake.is_some_and(is_pressed) => "it has not settled yet".into(),
            _ => return None,
        };
        // Nothing can be taken back from a protected pod. So it leaves the others room to return to their peaks and
        // to fill their requests, up to as much as protected pods hold above their requests.
        let for_others = all_want.saturating_sub(wants(pod)).min(protected_excess);
        // A pod that its own limits stop in time needs no brake.
        let can_take = excess::room_to_limit(&settings.swap, &snapshot.node, pod);
        (reads.is_some() || total([can_take, headroom.threshold]) >= headroom.available).then(|| Suspect {
            subject: Subject::Pod(pod.id),
            pod: Some(pod),
            is_cause: culprit.is_some(),
            held,
            page_cache: pod.usage.page_cache_bytes.unwrap_or(0),
            brake,
            words,
            growth: rate,
            rate: rate.max(risen.map_or(0.0, |risen| risen as f64 / rising.seconds)),
            reserve: total([headroom.threshold, if pod.protected { for_others } else { 0 }]),
            stands_still: reads.is_some(),
            has_stopped: brake.is_some() && !grows(&pod.usage, marks.of_pod(pod)),
        })
    };
    let mut suspects: Vec<Suspect> = snapshot.pods.iter().filter_map(suspect).collect();
    suspects.sort_by_key(|one| one.pod.and_then(place).unwrap_or(usize::MAX));
    suspects
}

/// What a pod reads back each second, if it does the most of that and the kernel could not make room for it.
/// One whose swap would fit, or that holds less than it could still get, would only thrash against its brake.
fn crowding_reader(Case { settings, snapshot, headroom, .. }: &Case, pod: &Pod) -> Option<f64> {
    let node = &snapshot.node;
    let reads = |pod: &Pod| paging::fault_rate(node, &pod.usage).filter(|_| !paging::is_confined(pod));
    let rate = reads(pod).filter(|&rate| rate >= settings.thrash_rate.0 as f64 / paging::SEVERE)?;
    let is_too_large = paging::outgrows_ram(settings, node, headroom, pod, 1.0)
        && excess::in_all(pod) >= excess::material_size(node);
    (is_too_large && snapshot.pods.iter().filter_map(reads).all(|other| other <= 2.0 * rate)).then_some(rate)
}

/// A daemon is never evicted, so it is stopped early enough to leave the pods some room.
fn daemons(case: &Case, daemons: &[Daemon]) -> Vec<Suspect<'static>> {
    let (charged, marks) = (case.daemons(), case.snapshot.history.marks());
    let suspect = |daemon: &Daemon| {
        let sizes = marks.of_cgroups(&case.snapshot.node).find(|(cgroup, _)| *cgroup == daemon.cgroup);
        let (brake, grows) = (daemon.brake(), grows(&daemon.usage, sizes.map(|(_, sizes)| sizes)));
        let charge = charged.iter().find(|(cgroup, _)| *cgroup == daemon.cgroup);
        let growth = daemon.usage.growth_bytes_per_second.unwrap_or(0.0).max(0.0);
        let words = match charge {
            Some((_, bytes)) if grows || brake.is_some_and(is_pressed) || case.headroom.lack() > 0 => {
                format!("this daemon has grown by {}", human(*bytes))
            }
            _ if brake.is_some_and(is_pressed) => "it is still at its brake".into(),
            _ => return None,
        };
        Some(Suspect {
            subject: Subject::Daemon(daemon.id),
            pod: None,
            is_cause: charge.is_some(),
            held: daemon.usage.held_bytes()?,
            page_cache: daemon.usage.page_cache_bytes.unwrap_or(0),
            brake,
            words,
            growth,
            rate: growth,
            reserve: case.headroom.threshold.saturating_mul(2),
            stands_still: true,
            has_stopped: brake.is_some() && !grows,
        })
    };
    daemons.iter().filter_map(suspect).collect()
}

/// Whether RAM is short, and a pod that is no suspect waits for memory that it has lost.
fn others_stall(Case { settings, snapshot, headroom, .. }: &Case, suspects: &[Suspect]) -> bool {
    let is_suspect = |pod: &Pod| suspects.iter().any(|one| one.subject == Subject::Pod(pod.id));
    let stalls = |pod: &Pod| {
        Waiting::of(&pod.usage, |share| share.recent).unwrap_or_default().both()
            >= settings.thrash_stall_percent
            && paging::fault_rate(&snapshot.node, &pod.usage) > Some(0.0)
            && !paging::is_confined(pod)
    };
    !suspects.is_empty()
        && headroom.available < headroom.threshold.saturating_mul(2)
        && snapshot.pods.iter().any(|pod| stalls(pod) && !is_suspect(pod))
}

/// One sample shows no growth. Brakes in force stay, and under pressure the offenders get one.
fn in_one_sample(case: &Case, context: &RemedyContext) -> Vec<BrakeOrder> {
    let Case { settings, snapshot, assessment, .. } = case;
    let is_due = assessment.level != Level::None && assessment.cause == Cause::Pods;
    let offenders = if is_due { case.offenders() } else { Vec::new() };
    let bite = if assessment.signal == thrashing::SIGNAL { 1.0 } else { BITE };
    let keep = |subject, brake: Brake| BrakeOrder::new(subject, brake.limit_bytes, "it was braked before");
    let pods = snapshot.pods.iter().filter_map(|pod| {
        let is_offender = offenders.iter().any(|one| one.id == pod.id) && !settings.is_expendable(pod);
        let fresh = pod.held_bytes().filter(|_| is_offender && excess::is_over(pod));
        let fresh = fresh.map(|held| {
            BrakeOrder::new(Subject::Pod(pod.id), whole_bytes(held as f64 / bite), "it is an offender")
        });
        let mut order = pod.brake().map(|brake| keep(Subject::Pod(pod.id), brake)).or(fresh)?;
        if pod.is_frozen() {
            order.freeze();
        }
        Some(order)
    });
    let daemons = context.daemons.iter().filter_map(|one| Some(keep(Subject::Daemon(one.id), one.brake()?)));
    pods.chain(daemons).collect()
}
