//! From the brakes that a policy wants to the ones that may be set.

use super::{Rails, is_vital};
use crate::base::api::{Assessment, BrakeOrder, Cause, Level, Limit, RankedPod, Subject};
use crate::base::text::human;
use crate::base::units::whole;
use crate::decide::config::{Brake, Protect, protection};
use crate::decide::promises::Promises;
use crate::decide::remedies::{BrakeAction, BrakeDecision, Braked};
use crate::decide::snapshot::reading;
use crate::node::kube::PodInfo;
use crate::node::readings::Counters;
use crate::node::sample::Sample;

/// As many as a node has pods, since a bad release can make a cause of each.
const MOST_BRAKES: usize = 256;
const LOWEST_LIMIT: u64 = 16 << 20;

/// A pod or a daemon, as the guard rails see it.
pub struct Brakeable<'a> {
    pub id: Subject,
    pub subject: Braked,
    pod: Option<&'a PodInfo>,
    pub counters: Option<&'a Counters>,
    /// For how long its brake has bitten.
    pub biting_seconds: Option<f64>,
    /// The most RAM that it has held under its brake.
    pub most_held: u64,
    /// It has been braked for as long as the config allows.
    pub is_resting: bool,
}

impl Brakeable<'_> {
    pub fn is_braked(&self) -> bool {
        self.counters.is_some_and(|counters| counters.brake.is_some())
    }
}

/// Those that are braked, or that one of the orders names. They have no history yet.
pub fn brakeables<'a>(sample: &'a Sample, orders: &[BrakeOrder]) -> Vec<Brakeable<'a>> {
    let matters = |id: Subject, counters: Option<&Counters>| {
        counters.is_some_and(|counters| counters.brake.is_some())
            || orders.iter().any(|order| order.subject == id)
    };
    let new = |id, subject, pod, counters| Brakeable {
        id,
        subject,
        pod,
        counters,
        biting_seconds: None,
        most_held: 0,
        is_resting: false,
    };
    let pods =
        (0..).map(Subject::Pod).zip(&sample.pods).filter(|(id, pod)| matters(*id, pod.counters.as_ref()));
    let pods = pods.map(|(id, pod)| {
        let PodInfo { namespace, name, uid, .. } = pod.info.clone();
        new(id, Braked::Pod { namespace, name, uid }, Some(&pod.info), pod.counters.as_ref())
    });
    let daemons = (0..).map(Subject::Daemon).zip(&sample.machine.daemons);
    let daemons = daemons.filter(|(id, (_, counters))| matters(*id, Some(counters)));
    let daemons = daemons.map(|(id, (cgroup, counters))| {
        new(id, Braked::Daemon { cgroup: cgroup.clone() }, None, Some(counters))
    });
    pods.chain(daemons).collect()
}

/// What the policy has found in this round.
pub struct Findings<'a> {
    pub assessment: &'a Assessment,
    pub ranking: &'a [RankedPod],
    pub orders: &'a [BrakeOrder],
    pub promises: &'a Promises,
}

/// What may be done to one subject.
struct Restraint {
    limit: u64,
    cap: Option<u64>,
    freeze: bool,
}

/// What becomes of each order, and of each brake in force that no order keeps.
pub fn bound_brakes(
    candidates: Vec<Brakeable>,
    findings: &Findings,
    rails: &Rails,
    page_size: u64,
) -> Vec<BrakeDecision> {
    let mut places = MOST_BRAKES;
    let decisions = candidates.into_iter().filter_map(|one| {
        let is_on = if one.pod.is_some() { rails.brake.pods } else { rails.brake.daemons };
        let current = one.counters.and_then(|counters| counters.brake);
        let order = findings.orders.iter().find(|order| order.subject == one.id && is_on);
        let outcome = order.map(|order| {
            let restraint = restraint(&one, order, findings, rails, page_size)?;
            places = places.checked_sub(1).ok_or(format!("{MOST_BRAKES} brakes are set already"))?;
            Ok::<_, String>(restraint)
        });
        let (action, restraint, reason) = match order.zip(outcome) {
            Some((order, Ok(restraint))) => {
                let reason = restraint.explain(order);
                (BrakeAction::Brake, Some(restraint), reason)
            }
            Some((order, Err(why))) => {
                let action = if current.is_some() { BrakeAction::Release } else { BrakeAction::Refuse };
                (action, None, format!("{}; but {why}", order.reason))
            }
            None if is_on => current
                .map(|_| (BrakeAction::Release, None, "the node has room, or it has settled".into()))?,
            None => current
                .map(|_| (BrakeAction::Release, None, "the config does not allow this brake".into()))?,
        };
        Some(BrakeDecision {
            subject: one.subject,
            action,
            limit_bytes: restraint.as_ref().map(|restraint| restraint.limit),
            current_limit_bytes: current.map(|brake| brake.limit),
            cap_bytes: restraint.as_ref().and_then(|restraint| restraint.cap),
            current_cap_bytes: current.and_then(|brake| brake.cap),
            freeze: restraint.is_some_and(|restraint| restraint.freeze),
            frozen: current.is_some_and(|brake| brake.frozen),
            biting_seconds: one.biting_seconds,
            reason,
        })
    });
    decisions.collect()
}

impl Restraint {
    fn explain(&self, order: &BrakeOrder) -> String {
        let raised = (self.limit > order.limit_bytes)
            .then(|| format!("; raised from {} by the guard rails", human(order.limit_bytes)));
        let stop = match self.cap {
            Some(cap) => format!("; it is capped at {}, where the kernel kills in it alone", human(cap)),
            None if self.freeze => "; it is frozen until the node has room".into(),
            None => String::new(),
        };
        format!("{}{}{stop}", order.reason, raised.unwrap_or_default())
    }
}

/// A brake or a cap takes at most a fifth of the RAM that its subject has held, and none that a pod has requested.
fn restraint(
    one: &Brakeable,
    order: &BrakeOrder,
    findings: &Findings,
    Rails { brake: rules, protect, .. }: &Rails,
    page_size: u64,
) -> Result<Restraint, String> {
    let figures = one.counters.and_then(|counters| Some((counters, counters.held()?, counters.committed()?)));
    let (counters, held, footprint) = figures.ok_or("its memory use is unknown")?;
    match (one.pod, &one.subject) {
        (Some(pod), _) => {
            check_pod(pod, rules, protect)?;
            if footprint <= findings.promises.written(pod).unwrap_or_else(|| pod.reserved()) {
                return Err("it is within its request".into());
            }
        }
        (None, subject) => check_daemon(&subject.key(), rules)?,
    }
    let result = |name: &str| reading(&order.extras, name);
    let (cap, freeze) = (result("cap-bytes").map(whole), result("freeze").is_some() && one.pod.is_some());
    let is_calm = findings.assessment.level == Level::None;
    if one.is_resting && is_calm && cap.is_none() && !freeze {
        return Err(format!(
            "it has been braked for the {} s that brake.maxSeconds allows, and the node can do without",
            rules.max_seconds
        ));
    }
    let least = |held: u64| (held / 5 * 4).max(one.pod.map_or(0, PodInfo::reserved)).max(LOWEST_LIMIT);
    let in_pages = |bytes: u64| bytes - bytes % page_size;
    let limit = order.limit_bytes.max(least(one.most_held.max(held)));
    let own = counters.memory_limit.and_then(Limit::bytes);
    if let Some(own) = own.filter(|&own| own <= limit) {
        return Err(format!("its own limit of {} stops it first", human(own)));
    }
    // A cap can kill, so the policy must blame its subject as it would a victim.
    let may_be_killed = || match one.id {
        Subject::Pod(id) => {
            findings.ranking.iter().any(|pod| pod.id == id && pod.offender)
                && one.pod.is_some_and(|pod| protection(pod, protect).is_none())
        }
        Subject::Daemon(_) => findings.assessment.cause != Cause::Balloon,
    };
    let cap = cap.filter(|_| !is_calm && may_be_killed()).map(|cap| cap.max(least(held)));
    let cap = cap.filter(|&cap| own.is_none_or(|own| cap < own)).map(in_pages);
    Ok(Restraint { limit: in_pages(limit), cap, freeze })
}

fn check_pod(pod: &PodInfo, rules: &Brake, protect: &Protect) -> Result<(), String> {
    let only_the_agent = Protect { pods: Vec::new(), daemon_set_namespaces: Vec::new(), ..protect.clone() };
    if let Some(why) = protection(pod, &only_the_agent) {
        Err(format!("it is never braked: {why}"))
    } else if let Some(why) = protection(pod, protect).filter(|_| !rules.protected) {
        Err(format!("it is protected ({why}), and brake.protected is off"))
    } else {
        Ok(())
    }
}

fn check_daemon(cgroup: &str, rules: &Brake) -> Result<(), String> {
    if is_vital(cgroup.rsplit('/').next().unwrap_or(cgroup)) {
        Err("the node depends on it, so it is never braked".into())
    } else if rules.spares(cgroup) {
        Err("brake.never names it".into())
    } else {
        Ok(())
    }
}
