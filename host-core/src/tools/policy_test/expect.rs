//! What a test expects of a decision, and where a decision differs.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::spec::section;
use super::{is_default, pod_key};
use crate::base::api::{Cause, Level, Limit};
use crate::base::syntax::typed;
use crate::base::text::{excerpt, first_few};
use crate::base::units::{LimitChange, SignedSize};
use crate::decide::decision::{Action, ContainerDecision, Decision, LimitAction, PodDecision, Victim};
use crate::decide::explain::why_ahead;
use crate::decide::remedies::BrakeDecision;
use crate::node::sample::Sample;

/// As a victim: nobody. A pod of this name is `default/none`.
const NOBODY: &str = "none";

section! {
    /// What must hold of a decision. A key that is left out is not checked.
    pub struct Expect {
        /// The level of pressure.
        pub level: Option<Level>,
        /// The signal.
        pub signal: Option<String>,
        /// Who is to blame.
        pub cause: Option<Cause>,
        /// What is left by the signal, to the byte.
        pub available: Option<SignedSize>,
        /// What the guard rails do.
        pub action: Option<ActionKind>,
        /// The pod that goes, or `none`.
        pub victim: Option<String>,
        /// Pods that do not go.
        pub spared: Vec<String>,
        /// Pods in the order of the ranking. Others may come between.
        pub order: Vec<String>,
        /// All the offenders.
        pub offenders: Option<Vec<String>>,
        /// All that are braked: pods, and daemons by their cgroup.
        pub braked: Option<Vec<String>>,
        /// All of those that are capped as well.
        pub capped: Option<Vec<String>>,
        /// All of those that are frozen as well.
        pub frozen: Option<Vec<String>>,
        /// All pods that have memory offloaded in this round.
        pub offloaded: Option<Vec<String>>,
        /// Whether the node should get no more pods.
        pub full: Option<bool>,
        /// The targets of swap limits, by pod.
        pub limits: BTreeMap<String, PerContainer>,
        /// What is written in this round, by pod.
        pub writes: BTreeMap<String, PerContainer>,
        /// Words in the explanations.
        pub reasons: Reasons,
    }
}

section! {
    /// Words that explanations must contain.
    pub struct Reasons {
        /// Of the pressure.
        pub pressure: Option<String>,
        /// Of the action.
        pub action: Option<String>,
        /// Of any brake that is set, released or refused.
        pub brakes: Option<String>,
        /// Of any pod's offloading, or of why the node is full.
        pub offload: Option<String>,
        /// Of a pod's place, by pod.
        pub pods: BTreeMap<String, String>,
        /// Of the limit of any container, by pod.
        pub limits: BTreeMap<String, String>,
    }
}

/// An [`Action`] without its details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "as in Action")]
pub enum ActionKind {
    None,
    Wait,
    Hold,
    Evict,
}

/// The limits of one pod.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum PerContainer {
    /// The same for each container.
    Each(LimitChange),
    /// By container.
    Named(BTreeMap<String, LimitChange>),
}

// Deriving it would replace the reason why a size is invalid with "no variant matches".
impl<'de> Deserialize<'de> for PerContainer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<PerContainer, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let read = if value.is_object() {
            typed(value).map(PerContainer::Named)
        } else {
            typed(value).map(PerContainer::Each)
        };
        read.map_err(D::Error::custom)
    }
}

/// One expectation that did not hold.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Mismatch {
    /// Its key, such as `victim`.
    pub key: String,
    /// What the test says.
    pub expected: String,
    /// What was decided.
    pub actual: String,
    /// What decided it.
    pub because: Option<String>,
}

#[derive(Default)]
struct Mismatches(Vec<Mismatch>);

impl Mismatches {
    fn add(&mut self, key: &str, expected: String, actual: String, because: Option<String>) {
        self.0.push(Mismatch { key: key.into(), expected, actual, because });
    }

    fn compare<T: Serialize + PartialEq>(&mut self, key: &str, expected: Option<T>, actual: Option<T>) {
        let spell = |value: Option<T>| {
            let written = serde_json::to_value(value).unwrap_or_default();
            written.as_str().unwrap_or(NOBODY).to_owned()
        };
        if expected.is_some() && expected != actual {
            self.add(key, spell(expected), spell(actual), None);
        }
    }

    fn search(&mut self, key: &str, words: Option<&String>, reason: &str) {
        if let Some(words) = words.filter(|words| !reason.contains(words.as_str())) {
            self.add(key, format!("the words \"{words}\""), reason.into(), None);
        }
    }
}

impl Expect {
    /// The level, victim and order of a decision.
    pub fn like(decision: &Decision) -> Expect {
        let order: Vec<String> = decision.pods.iter().map(PodDecision::key).collect();
        Expect {
            level: Some(decision.pressure.level),
            victim: Some(decision.verdict.victim().map_or(NOBODY.into(), Victim::key)),
            order: if order.len() > 1 { order } else { Vec::new() },
            ..Expect::default()
        }
    }

    /// Refuses what could never fail, or names what the node does not have.
    pub(super) fn validate(&self, sample: &Sample) -> Result<(), String> {
        if is_default(self) {
            return Err("it is empty".into());
        }
        if self.order.len() == 1 {
            return Err("order needs two pods or more; for the pod that goes, use victim".into());
        }
        let find = |name: &str| {
            let pods = || sample.pods.iter().map(|pod| &pod.info);
            pods().find(|pod| pod.key() == pod_key(name)).ok_or_else(|| {
                let known = if sample.pods.is_empty() {
                    NOBODY.into()
                } else {
                    first_few(pods().map(|pod| pod.key()))
                };
                format!("there is no pod {}; the node has {known}", excerpt(&pod_key(name), 100))
            })
        };
        let named = (self.victim.iter().filter(|name| *name != NOBODY))
            .chain(self.spared.iter().chain(&self.order).chain(self.offenders.iter().flatten()))
            .chain(self.offloaded.iter().chain(&self.frozen).flatten())
            .chain(
                self.braked
                    .iter()
                    .chain(&self.capped)
                    .flatten()
                    .filter(|name| !sample.machine.daemons.contains_key(*name)),
            )
            .chain(self.reasons.pods.keys().chain(self.reasons.limits.keys()));
        for name in named {
            find(name)?;
        }
        for (name, limits) in self.limits.iter().chain(&self.writes) {
            let pod = find(name)?;
            let PerContainer::Named(limits) = limits else { continue };
            let unknown = |name: &&String| pod.containers.iter().all(|container| container.name != **name);
            if let Some(container) = limits.keys().find(unknown) {
                return Err(format!("pod {} has no container {}", pod.key(), excerpt(container, 100)));
            } else if limits.is_empty() {
                return Err(format!("no limit is given for pod {}", pod.key()));
            }
        }
        Ok(())
    }

    /// Where a decision differs.
    pub fn mismatches(&self, decision: &Decision) -> Vec<Mismatch> {
        let mut found = Mismatches::default();
        let pressure = &decision.pressure;
        let action = match decision.verdict.action {
            Action::None => ActionKind::None,
            Action::Wait => ActionKind::Wait,
            Action::Hold { .. } => ActionKind::Hold,
            Action::Evict { .. } => ActionKind::Evict,
        };
        found.compare("level", self.level, Some(pressure.level));
        found.compare("signal", self.signal.as_ref(), Some(&pressure.signal));
        found.compare("cause", self.cause, pressure.cause);
        found.compare("available", self.available, pressure.available_bytes.map(SignedSize));
        found.compare("action", self.action, Some(action));
        self.check_victim(decision, &mut found);
        self.check_ranking(decision, &mut found);
        check_limits("limits", &self.limits, decision, &mut found, |container| {
            container.swap_limit_bytes.filter(|_| container.action == LimitAction::Set)
        });
        check_limits("writes", &self.writes, decision, &mut found, |container| container.write_bytes);
        self.check_remedies(decision, &mut found);
        self.check_reasons(decision, &mut found);
        found.0
    }

    fn check_victim(&self, decision: &Decision, found: &mut Mismatches) {
        let actual = decision.verdict.victim().map_or(NOBODY.into(), Victim::key);
        let expected =
            self.victim.as_ref().map(|name| if name == NOBODY { name.clone() } else { pod_key(name) });
        if let Some(expected) = expected.filter(|expected| *expected != actual) {
            let mut passed_over = decision.verdict.passed_over.iter();
            let passed = passed_over.find(|pod| format!("{}/{}", pod.namespace, pod.name) == expected);
            let because = match (passed, ranked(decision, &actual), ranked(decision, &expected)) {
                (Some(passed), ..) => format!("{expected} was passed over: {}", passed.reason),
                (_, Some((first, ahead)), Some((second, behind))) if first < second => {
                    why_ahead(ahead, behind)
                }
                _ => decision.verdict.reason.clone(),
            };
            found.add("victim", expected, actual.clone(), Some(because));
        }
        if self.spared.iter().any(|name| pod_key(name) == actual) {
            let because = ranked(decision, &actual).map(|(_, pod)| pod.reason.clone());
            found.add("spared", format!("{actual} stays"), format!("{actual} is evicted"), because);
        }
    }

    fn check_ranking(&self, decision: &Decision, found: &mut Mismatches) {
        let mut listed: Vec<_> =
            self.order.iter().filter_map(|name| ranked(decision, &pod_key(name))).collect();
        let spell = |pods: &[(usize, &PodDecision)]| list(pods.iter().map(|(_, pod)| pod.key()));
        if let Some(pair) = listed.windows(2).find(|pair| pair[0].0 >= pair[1].0) {
            let (expected, because) = (spell(&listed), why_ahead(pair[1].1, pair[0].1));
            listed.sort_by_key(|(place, _)| *place);
            listed.dedup_by_key(|(place, _)| *place);
            found.add("order", expected, spell(&listed), Some(because));
        }
        let Some(offenders) = &self.offenders else { return };
        let expected: BTreeSet<String> = offenders.iter().map(|name| pod_key(name)).collect();
        if let Some(odd) = decision.pods.iter().find(|pod| pod.offender != expected.contains(&pod.key())) {
            let actual: BTreeSet<String> =
                decision.pods.iter().filter(|pod| pod.offender).map(PodDecision::key).collect();
            found.add(
                "offenders",
                list(expected),
                list(actual),
                Some(format!("{}: {}", odd.key(), odd.reason)),
            );
        }
    }

    fn check_remedies(&self, decision: &Decision, found: &mut Mismatches) {
        let (offload, joined) =
            (decision.offload.clone().unwrap_or_default(), |all: Vec<String>| all.join(" | "));
        let of_brakes = joined(
            decision.brakes.iter().map(|one| format!("{}: {}", one.subject.key(), one.reason)).collect(),
        );
        let of_steps =
            offload.pods.iter().map(|one| format!("{}/{}: {}", one.namespace, one.name, one.reason));
        let of_offload = joined(offload.full.clone().into_iter().chain(of_steps).collect());
        let those = |is: fn(&BrakeDecision) -> bool| -> BTreeSet<String> {
            decision.brakes.iter().filter(|one| is(one)).map(|one| one.subject.key()).collect()
        };
        let stepping = offload.pods.iter().filter(|one| one.bytes > 0);
        let offloaded = stepping.map(|one| format!("{}/{}", one.namespace, one.name)).collect();
        for (key, expected, actual, because) in [
            ("braked", &self.braked, those(|one| one.limit_bytes.is_some()), &of_brakes),
            ("capped", &self.capped, those(|one| one.cap_bytes.is_some()), &of_brakes),
            ("frozen", &self.frozen, those(|one| one.freeze), &of_brakes),
            ("offloaded", &self.offloaded, offloaded, &of_offload),
        ] {
            let expected: Option<BTreeSet<String>> =
                expected.as_ref().map(|names| names.iter().map(|name| pod_key(name)).collect());
            if let Some(expected) = expected.filter(|expected| *expected != actual) {
                found.add(
                    key,
                    list(expected),
                    list(actual),
                    Some(because.clone()).filter(|words| !words.is_empty()),
                );
            }
        }
        if let Some(expected) = self.full.filter(|&full| full != offload.full.is_some()) {
            found.add("full", expected.to_string(), (!expected).to_string(), offload.full);
        }
        found.search("reasons.brakes", self.reasons.brakes.as_ref(), &of_brakes);
        found.search("reasons.offload", self.reasons.offload.as_ref(), &of_offload);
    }

    fn check_reasons(&self, decision: &Decision, found: &mut Mismatches) {
        let reasons = &self.reasons;
        found.search("reasons.pressure", reasons.pressure.as_ref(), &decision.pressure.reason);
        found.search("reasons.action", reasons.action.as_ref(), &decision.verdict.reason);
        for (name, words) in &reasons.pods {
            let reason = ranked(decision, &pod_key(name)).map_or("", |(_, pod)| &pod.reason);
            found.search(&format!("reasons.pods.{name}"), Some(words), reason);
        }
        for (name, words) in &reasons.limits {
            let all: Vec<&str> =
                containers(decision, name).map(|container| container.reason.as_str()).collect();
            found.search(&format!("reasons.limits.{name}"), Some(words), &all.join(" | "));
        }
    }
}

fn check_limits(
    key: &str,
    expected: &BTreeMap<String, PerContainer>,
    decision: &Decision,
    found: &mut Mismatches,
    figure: impl Fn(&ContainerDecision) -> Option<Limit>,
) {
    for (name, limits) in expected {
        for container in containers(decision, name) {
            let expected = match limits {
                PerContainer::Each(limit) => Some(limit),
                PerContainer::Named(limits) => limits.get(&container.container),
            };
            let actual = LimitChange(figure(container));
            if let Some(expected) = expected.filter(|expected| **expected != actual) {
                let key = format!("{key}.{name}.{}", container.container);
                found.add(&key, expected.to_string(), actual.to_string(), Some(container.reason.clone()));
            }
        }
    }
}

fn ranked<'a>(decision: &'a Decision, key: &str) -> Option<(usize, &'a PodDecision)> {
    let wanted = key.split_once('/')?;
    decision.pods.iter().enumerate().find(|(_, pod)| (pod.namespace.as_str(), pod.name.as_str()) == wanted)
}

fn containers<'a>(decision: &'a Decision, pod: &str) -> impl Iterator<Item = &'a ContainerDecision> {
    let key = pod_key(pod);
    decision.containers.iter().filter(move |one| key.split_once('/') == Some((&one.namespace, &one.pod)))
}

fn list(names: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", names.into_iter().collect::<Vec<String>>().join(", "))
}
