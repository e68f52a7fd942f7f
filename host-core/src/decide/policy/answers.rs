//! Checks what a policy returns before anything acts on it.

use std::collections::BTreeSet;

use crate::base::api::{
    Amount, Assessment, BrakePlan, ContainerLimit, Context, Description, Extras, Figure, Limit, OffloadPlan,
    RankedPod, Role, Snapshot, Subject, Term, Value, Wants,
};
use crate::base::text::excerpt;

const LONGEST_TEXT: usize = 2048;
const LONGEST_NAME: usize = 63;
const MOST_ENTRIES: usize = 256;
/// The host keeps these for every pod, and records them.
const MOST_CARRIED_FOR_A_POD: usize = 16;

fn count(what: &str, entries: usize) -> Result<(), String> {
    if entries > MOST_ENTRIES {
        return Err(format!("it returned {entries} {what}, and the limit is {MOST_ENTRIES}"));
    }
    Ok(())
}

fn text(what: &str, text: &str) -> Result<(), String> {
    if text.len() > LONGEST_TEXT {
        return Err(format!("it returned {what} of {} bytes, and the limit is {LONGEST_TEXT}", text.len()));
    }
    Ok(())
}

fn reason(reason: &str) -> Result<(), String> {
    if reason.trim().is_empty() {
        return Err("it gave no reason".into());
    }
    text("a reason", reason)
}

/// Names end up in metric labels and flags.
fn name(what: &str, name: &str, punctuation: &[u8]) -> Result<(), String> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte));
    if name.is_empty() || name.len() > LONGEST_NAME || !plain {
        let allowed = String::from_utf8_lossy(punctuation);
        return Err(format!(
            "{what} \"{}\" is not 1 to {LONGEST_NAME} letters, digits or {allowed}",
            excerpt(name, 70)
        ));
    }
    Ok(())
}

fn finite(what: &str, number: f64) -> Result<(), String> {
    if number.is_finite() { Ok(()) } else { Err(format!("it returned {number} for {}", excerpt(what, 70))) }
}

fn numbers(entries: &Extras) -> Result<(), String> {
    count("named numbers", entries.len())?;
    entries.iter().try_for_each(|(name, number)| text("a name", name).and_then(|()| finite(name, *number)))
}

fn terms(terms: &[Term]) -> Result<(), String> {
    count("terms", terms.len())?;
    terms.iter().try_for_each(|term| {
        text("a term's name", &term.name)?;
        if let Role::Points(points) = term.role {
            finite(&term.name, points)?;
        }
        match &term.value {
            Figure::BytesPerSecond(number)
            | Figure::Percent(number)
            | Figure::Seconds(number)
            | Figure::Number(number) => finite(&term.name, *number),
            Figure::Text(words) => text("a term", words),
            Figure::Unknown | Figure::Flag(_) | Figure::Bytes(_) => Ok(()),
        }
    })
}

pub fn check_description(description: Description) -> Result<Description, String> {
    name("its name", &description.name, b"-")?;
    name("its version", &description.version, b"-.+")?;
    text("a summary", &description.summary)?;
    count("settings", description.settings.len())?;
    let mut seen = BTreeSet::new();
    for spec in &description.settings {
        name("the setting", &spec.name, b"-")?;
        text("a setting's doc", &spec.doc)?;
        count("choices", spec.choices.len())?;
        if !seen.insert(&spec.name) {
            return Err(format!("it lists the setting {} twice", spec.name));
        }
        match &spec.default {
            Value::Number(number) | Value::Amount(Amount::Percent(number)) => finite(&spec.name, *number)?,
            Value::NumberMap(entries) => numbers(entries)?,
            _ => {}
        }
        spec.range.iter().try_for_each(|range| {
            finite(&spec.name, range.min).and_then(|()| finite(&spec.name, range.max))?;
            match spec.default {
                Value::Number(number) if !(range.min..=range.max).contains(&number) => {
                    Err(format!("the default of {} is outside its range", spec.name))
                }
                _ => Ok(()),
            }
        })?;
    }
    Ok(description)
}

pub fn check_wants(wants: &Wants) -> Result<(), String> {
    [&wants.labels, &wants.annotations, &wants.node_labels]
        .iter()
        .try_for_each(|keys| count("keys", keys.len()))
}

pub fn check_assessment(assessment: &Assessment) -> Result<(), String> {
    name("the signal", &assessment.signal, b"-._")?;
    reason(&assessment.reason)?;
    finite("grace-remaining-seconds", assessment.grace_remaining_seconds)?;
    count("conditions", assessment.conditions.len())?;
    assessment.conditions.iter().try_for_each(|condition| text("a condition", condition))?;
    numbers(&assessment.carry)?;
    numbers(&assessment.extras)?;
    terms(&assessment.terms)
}

/// Marks each id once. Returns which were named. `name_of` is asked only for a known id.
fn named_once(
    what: &str,
    known: usize,
    ids: impl Iterator<Item = u32>,
    name_of: impl Fn(u32) -> Option<String>,
) -> Result<Vec<bool>, String> {
    let mut named = vec![false; known];
    for id in ids {
        let slot =
            named.get_mut(id as usize).ok_or_else(|| format!("it named an unknown {what}, with id {id}"))?;
        if std::mem::replace(slot, true) {
            return Err(format!("it named the {what} {} twice", name_of(id).unwrap_or_default()));
        }
    }
    Ok(named)
}

fn pods_named_once(ids: impl Iterator<Item = u32>, snapshot: &Snapshot) -> Result<Vec<bool>, String> {
    let name_of = |id| snapshot.pods.get(id as usize).map(|pod| format!("{}/{}", pod.namespace, pod.name));
    named_once("pod", snapshot.pods.len(), ids, name_of)
}

pub fn check_ranking(ranking: &[RankedPod], snapshot: &Snapshot) -> Result<(), String> {
    let named = pods_named_once(ranking.iter().map(|pod| pod.id), snapshot)?;
    if let Some(missing) = snapshot.pods.iter().find(|pod| named.get(pod.id as usize) != Some(&true)) {
        return Err(format!("it left out the pod {}/{}", missing.namespace, missing.name));
    }
    ranking.iter().try_for_each(|pod| {
        reason(&pod.reason).and_then(|()| terms(&pod.terms)).and_then(|()| numbers(&pod.extras))
    })
}

pub fn check_limits(limits: &[ContainerLimit], snapshot: &Snapshot) -> Result<(), String> {
    let containers = snapshot.pods.iter().map(|pod| pod.containers.len()).sum();
    let name_of = |id| {
        snapshot.pods.iter().find_map(|pod| {
            let container = pod.containers.iter().find(|container| container.id == id)?;
            Some(format!("{} of {}/{}", container.name, pod.namespace, pod.name))
        })
    };
    named_once("container", containers, limits.iter().map(|limit| limit.id), name_of)?;
    limits.iter().try_for_each(|limit| match limit.limit {
        Some(Limit::Bytes(bytes)) if i64::try_from(bytes).is_err() => {
            Err(format!("it returned a limit of {bytes} bytes; for no limit, return unlimited"))
        }
        _ => reason(&limit.reason).and_then(|()| numbers(&limit.extras)),
    })
}

pub fn check_brakes(plan: &BrakePlan, snapshot: &Snapshot, context: &Context) -> Result<(), String> {
    let subjects = || plan.orders.iter().map(|order| order.subject);
    pods_named_once(
        subjects().filter_map(|one| if let Subject::Pod(id) = one { Some(id) } else { None }),
        snapshot,
    )?;
    let daemons = subjects().filter_map(|one| if let Subject::Daemon(id) = one { Some(id) } else { None });
    named_once("daemon", context.daemons.len(), daemons, |id| {
        Some(context.daemons.get(id as usize)?.cgroup.clone())
    })?;
    numbers(&plan.carry)?;
    plan.orders.iter().try_for_each(|order| match i64::try_from(order.limit_bytes) {
        Ok(_) => reason(&order.reason).and_then(|()| numbers(&order.extras)),
        Err(_) => {
            Err(format!("it returned a brake at {} bytes; for no brake, leave it out", order.limit_bytes))
        }
    })
}

pub fn check_offload(plan: &OffloadPlan, snapshot: &Snapshot) -> Result<(), String> {
    pods_named_once(plan.steps.iter().map(|step| step.id), snapshot)?;
    plan.full.iter().try_for_each(|why| reason(why))?;
    numbers(&plan.carry)?;
    plan.steps.iter().try_for_each(|step| match step.carry.len() {
        ..=MOST_CARRIED_FOR_A_POD => reason(&step.reason).and_then(|()| numbers(&step.carry)),
        count => {
            Err(format!("it carried {count} numbers for a pod, and the limit is {MOST_CARRIED_FOR_A_POD}"))
        }
    })
}
