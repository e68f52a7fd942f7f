//! From the brakes that a policy wants to the ones that may be set.

use crate::base::api::{BrakeOrder, Limit, Subject};
use crate::base::text::human;
use crate::decide::config::{Brake, Protect, protection};
use crate::decide::remedies::{BrakeAction, BrakeDecision, Braked};
use crate::node::kube::PodInfo;
use crate::node::readings::Counters;
use crate::node::sample::Sample;

const MOST_BRAKES: usize = 16;
const LOWEST_LIMIT: u64 = 16 << 20;
/// Units that begin with one of these keep the node, its network or the control plane alive, or let its operator in.
const VITAL_UNITS: [&str; 27] = [
    "NetworkManager",
    "apid",
    "apiserver",
    "containerd",
    "cri-docker",
    "crio",
    "dbus",
    "docker",
    "etcd",
    "init",
    "k0s",
    "k3s",
    "kube-",
    "kubelet",
    "machined",
    "ovs",
    "rke2",
    "runtime",
    "session-",
    "snap.k8s",
    "snap.microk8s",
    "ssh",
    "swapwarden",
    "systemd-",
    "trustd",
    "udevd",
    "user@",
];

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

/// What becomes of each order, and of each brake in force that no order keeps.
pub fn bound_brakes(
    candidates: Vec<Brakeable>,
    orders: &[BrakeOrder],
    rules: &Brake,
    protect: &Protect,
    page_size: u64,
) -> Vec<BrakeDecision> {
    let mut places = MOST_BRAKES;
    let decisions = candidates.into_iter().filter_map(|one| {
        let is_on = if one.pod.is_some() { rules.pods } else { rules.daemons };
        let current = one.counters.and_then(|counters| counters.brake).map(|brake| brake.limit);
        let order = orders.iter().find(|order| order.subject == one.id && is_on);
        let outcome = order.map(|order| {
            let limit = limit(&one, order, rules, protect, page_size)?;
            places = places.checked_sub(1).ok_or(format!("{MOST_BRAKES} brakes are set already"))?;
            Ok::<_, String>(limit)
        });
        let (action, limit_bytes, reason) = match (order, outcome) {
            (Some(order), Some(Ok(limit))) if limit > order.limit_bytes => {
                let reason =
                    format!("{}; raised from {} by the guard rails", order.reason, human(order.limit_bytes));
                (BrakeAction::Brake, Some(limit), reason)
            }
            (Some(order), Some(Ok(limit))) => (BrakeAction::Brake, Some(limit), order.reason.clone()),
            (Some(order), Some(Err(why))) => {
                let action = if current.is_some() { BrakeAction::Release } else { BrakeAction::Refuse };
                (action, None, format!("{}; but {why}", order.reason))
            }
            _ if is_on => current
                .map(|_| (BrakeAction::Release, None, "the node has room, or it has settled".into()))?,
            _ => current
                .map(|_| (BrakeAction::Release, None, "the config does not allow this brake".into()))?,
        };
        Some(BrakeDecision {
            subject: one.subject,
            action,
            limit_bytes,
            current_limit_bytes: current,
            biting_seconds: one.biting_seconds,
            reason,
        })
    });
    decisions.collect()
}

/// A brake takes at most a fifth of the RAM that its subject has held, and none that a pod has requested.
fn limit(
    one: &Brakeable,
    order: &BrakeOrder,
    rules: &Brake,
    protect: &Protect,
    page_size: u64,
) -> Result<u64, String> {
    let figures = one.counters.and_then(|counters| Some((counters, counters.held()?, counters.committed()?)));
    let (counters, held, footprint) = figures.ok_or("its memory use is unknown")?;
    let request = one.pod.map_or(0, PodInfo::reserved);
    match (one.pod, &one.subject) {
        (Some(pod), _) => check_pod(pod, footprint, rules, protect)?,
        (None, subject) => check_daemon(&subject.key())?,
    }
    if one.is_resting {
        return Err(format!(
            "it has been braked for the {} s that brake.maxSeconds allows",
            rules.max_seconds
        ));
    }
    let floor = (one.most_held.max(held) / 5 * 4).max(request).max(LOWEST_LIMIT);
    let limit = order.limit_bytes.max(floor);
    match counters.memory_limit {
        Some(Limit::Bytes(own)) if own <= limit => {
            Err(format!("its own limit of {} stops it first", human(own)))
        }
        _ => Ok(limit - limit % page_size),
    }
}

fn check_pod(pod: &PodInfo, footprint: u64, rules: &Brake, protect: &Protect) -> Result<(), String> {
    let only_the_agent = Protect { pods: Vec::new(), daemon_set_namespaces: Vec::new(), ..protect.clone() };
    if let Some(why) = protection(pod, &only_the_agent) {
        Err(format!("it is never braked: {why}"))
    } else if let Some(why) = protection(pod, protect).filter(|_| !rules.protected) {
        Err(format!("it is protected ({why}), and brake.protected is off"))
    } else if footprint <= pod.reserved() {
        Err("it is within its request".into())
    } else {
        Ok(())
    }
}

fn check_daemon(cgroup: &str) -> Result<(), String> {
    let unit = cgroup.rsplit('/').next().unwrap_or(cgroup);
    if VITAL_UNITS.iter().any(|vital| unit.starts_with(vital)) {
        return Err("the node depends on it, so it is never braked".into());
    }
    Ok(())
}
