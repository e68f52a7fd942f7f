//! What really happened between two rounds.

use std::collections::BTreeSet;
use std::fmt;
use std::mem::discriminant;

use serde::Serialize;

use crate::decide::guard::{Refusal, Stage, brakeables};
use crate::node::sample::{PodSample, Sample};
use crate::tools::recording::Round;

/// Something that happened on the node. `pod` is `namespace/name`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the fields are described with their events")]
pub enum Event {
    /// The kernel's OOM killer ran.
    KernelOomKill,
    /// The agent's eviction of a pod took effect.
    Evicted { pod: String },
    /// The agent's eviction of a pod did not.
    Refused { pod: String, reason: String },
    /// A brake came into force on a pod, or on a daemon's cgroup.
    Braked { subject: String },
    /// It was taken off.
    Released { subject: String },
    /// A pod's first process appeared.
    Started { pod: String },
    /// A pod's last process went, for any reason.
    Stopped { pod: String },
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Event::KernelOomKill => write!(formatter, "kernel OOM kill"),
            Event::Evicted { pod } => write!(formatter, "{pod} evicted"),
            Event::Refused { pod, reason } => write!(formatter, "{pod} stays: {reason}"),
            Event::Braked { subject } => write!(formatter, "{subject} braked"),
            Event::Released { subject } => write!(formatter, "{subject} released"),
            Event::Started { pod } => write!(formatter, "{pod} started"),
            Event::Stopped { pod } => write!(formatter, "{pod} stopped"),
        }
    }
}

pub fn between(before: &Round, now: &Round) -> Vec<Event> {
    let name = |uid: &str| {
        let mut pods = now.sample.pods.iter().chain(&before.sample.pods);
        pods.find(|pod| pod.info.uid == uid).map_or(uid.into(), |pod| pod.info.key())
    };
    let mut events = Vec::new();
    if before
        .sample
        .machine
        .oom_kills
        .zip(now.sample.machine.oom_kills)
        .is_some_and(|(before, now)| now > before)
    {
        events.push(Event::KernelOomKill);
    }
    let was_under_way = |uid: &str| {
        let flight = before.ledger.in_flight.as_ref();
        flight.is_some_and(|flight| flight.victim.uid == uid && flight.stage != Stage::Requested)
    };
    for (uid, _) in &now.ledger.recent {
        if before.ledger.recent.iter().all(|(earlier, _)| earlier != uid) && !was_under_way(uid) {
            events.push(Event::Evicted { pod: name(uid) });
        }
    }
    for (uid, (refusal, _)) in &now.ledger.refused {
        if before
            .ledger
            .refused
            .get(uid)
            .is_none_or(|(earlier, _)| discriminant(earlier) != discriminant(refusal))
        {
            events.push(Event::Refused { pod: name(uid), reason: explain(refusal) });
        }
    }
    let (were, are) = (braked(&before.sample), braked(&now.sample));
    events.extend(are.difference(&were).map(|subject| Event::Braked { subject: subject.clone() }));
    events.extend(were.difference(&are).map(|subject| Event::Released { subject: subject.clone() }));
    events.extend(running_only_in(&before.sample, &now.sample).map(|pod| Event::Stopped { pod }));
    events.extend(running_only_in(&now.sample, &before.sample).map(|pod| Event::Started { pod }));
    events
}

fn braked(sample: &Sample) -> BTreeSet<String> {
    brakeables(sample, &[]).iter().map(|one| one.subject.key()).collect()
}

fn running_only_in<'a>(sample: &'a Sample, other: &'a Sample) -> impl Iterator<Item = String> + 'a {
    let runs = |sample: &Sample, pod: &PodSample| sample.has_processes(pod) != Some(false);
    let runs_in_other = move |pod: &PodSample| {
        let index = other.pods.binary_search_by_key(&pod.info.sort_key(), |one| one.info.sort_key());
        index.is_ok_and(|index| other.pods[index].info.uid == pod.info.uid && runs(other, &other.pods[index]))
    };
    sample.pods.iter().filter(move |pod| runs(sample, pod) && !runs_in_other(pod)).map(|pod| pod.info.key())
}

fn explain(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Budget(message) | Refusal::Denied(message) | Refusal::Unreachable(message) => {
            message.clone()
        }
        Refusal::Gone => "the API server no longer has it".into(),
        Refusal::Stuck => "it has not released its memory".into(),
        Refusal::Migrating => "its VM is still migrating".into(),
        Refusal::Unkillable => "its processes could not be killed".into(),
    }
}
