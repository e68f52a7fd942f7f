//! Checks what a policy returns before anything acts on it.

use std::collections::BTreeSet;

use crate::base::api::{
    Amount, Assessment, ContainerLimit, Description, Extras, Figure, Limit, RankedPod, Role, Snapshot, Term,
    Value, Wants,
};
use crate::base::text::excerpt;

const LONGEST_TEXT: usize = 2048;
const LONGEST_NAME: usize = 63;
const MOST_ENTRIES: usize = 256;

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

pub fn check_ranking(ranking: &[RankedPod], snapshot: &Snapshot) -> Result<(), String> {
    let name_of = |id| snapshot.pods.get(id as usize).map(|pod| format!("{}/{}", pod.namespace, pod.name));
    let named = named_once("pod", snapshot.pods.len(), ranking.iter().map(|pod| pod.id), name_of)?;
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
