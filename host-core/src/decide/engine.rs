//! One round: sample to snapshot, policy, guard rails, decision. It keeps the history between rounds.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::base::api::{
    Assessment, BrakeOrder, BrakePlan, ContainerKind, ContainerLimit, History, Level, OffloadPlan, RankedPod,
    Snapshot, Source, Wants,
};
use crate::decide::brake_watch::BrakeWatch;
use crate::decide::consultation::Consultation;
use crate::decide::decision::{Action, Decision, PodDecision, PodWarning, Pressure, Verdict};
use crate::decide::guard::{self, Candidate, Ledger, Rails};
use crate::decide::idleness::{IDLE, Idleness};
use crate::decide::offload_watch::OffloadWatch;
pub use crate::decide::policies::Policies;
use crate::decide::policy::{Fault, Policy};
use crate::decide::promises::Promises;
use crate::decide::rates::Window;
use crate::decide::remedies::OffloadDecision;
use crate::decide::reprieves::Reprieves;
use crate::decide::shortage::Shortage;
use crate::decide::sizes::Sizes;
use crate::decide::snapshot;
use crate::node::kube::annotations;
use crate::node::sample::Sample;

/// What the previous round left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Previous {
    clock: f64,
    level: Level,
    /// When each condition was first met.
    conditions: BTreeMap<String, f64>,
    carry: Vec<(String, f64)>,
    /// It was the default's, after the chosen policy had failed.
    #[serde(default)]
    fell_back: bool,
}

/// An engine's history between two rounds. With the samples since its baseline, another engine can
/// carry on from there. Recordings store this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Checkpoint {
    /// It has seen a sample.
    started: bool,
    /// The clock of the sample that the last rates were taken against.
    baseline: Option<f64>,
    previous: Option<Previous>,
    reprieves: Reprieves,
    brakes: BrakeWatch,
    offload: OffloadWatch,
    shortage: Shortage,
    idleness: Idleness,
    promises: Promises,
    #[serde(rename = "trends")]
    sizes: Option<Sizes>,
}

impl Checkpoint {
    /// Without its largest part, which an engine that has [watched](Engine::watch) every round since the last
    /// whole checkpoint has too.
    pub fn abridged(self) -> Checkpoint {
        Checkpoint { sizes: None, ..self }
    }

    /// Whether an engine could have made it. One that was stored may have been damaged.
    pub fn is_sound(&self) -> bool {
        self.sizes.as_ref().is_none_or(Sizes::is_sound)
    }
}

/// Decides for one node, round after round.
pub struct Engine {
    policies: Policies,
    rails: Rails,
    window: Window,
    started: bool,
    baseline: Option<f64>,
    previous: Option<Previous>,
    reprieves: Reprieves,
    brakes: BrakeWatch,
    offload: OffloadWatch,
    shortage: Shortage,
    idleness: Idleness,
    promises: Promises,
    sizes: Sizes,
}

struct Answers {
    snapshot: Snapshot,
    assessment: Assessment,
    ranking: Vec<RankedPod>,
    limits: Vec<ContainerLimit>,
    brakes: Vec<BrakeOrder>,
    /// `None` if no step is due.
    offload: Option<OffloadPlan>,
}

impl Engine {
    /// An engine with no history.
    pub fn new(policies: Policies, rails: Rails) -> Engine {
        Engine {
            policies,
            rails,
            window: Window::default(),
            started: false,
            baseline: None,
            previous: None,
            reprieves: Reprieves::default(),
            brakes: BrakeWatch::default(),
            offload: OffloadWatch::default(),
            shortage: Shortage::default(),
            idleness: Idleness::default(),
            promises: Promises::default(),
            sizes: Sizes::default(),
        }
    }

    /// The policies in use.
    pub fn policies(&self) -> &Policies {
        &self.policies
    }

    /// The rails in use.
    pub fn rails(&self) -> &Rails {
        &self.rails
    }

    /// Changes the policy and the rails, and keeps the rates. One policy's history means nothing to another.
    pub fn reconfigure(&mut self, policies: Policies, rails: Rails) {
        if policies.chosen.policy.component.digest() != self.policies.chosen.policy.component.digest() {
            (self.previous, self.offload) = (None, self.offload.for_another_policy());
        }
        (self.policies, self.rails) = (policies, rails);
    }

    /// Tells it that the node has the taint of a full node, which an earlier agent has left.
    pub fn presume_full(&mut self) {
        self.offload.presume_full();
    }

    /// Its history so far.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            started: self.started,
            baseline: self.baseline,
            previous: self.previous.clone(),
            reprieves: self.reprieves.clone(),
            brakes: self.brakes.clone(),
            offload: self.offload.clone(),
            shortage: self.shortage,
            idleness: self.idleness.clone(),
            promises: self.promises.clone(),
            sizes: Some(self.sizes.clone()),
        }
    }

    /// Takes in a recorded round on which it does not decide.
    pub fn watch(&mut self, checkpoint: &Checkpoint, sample: &Sample) {
        self.adopt_sizes(checkpoint);
        self.sizes.observe(sample, checkpoint.shortage.began());
    }

    fn adopt_sizes(&mut self, checkpoint: &Checkpoint) {
        if let Some(sizes) = &checkpoint.sizes {
            self.sizes.clone_from(sizes);
        }
    }

    /// Carries on from a checkpoint, or returns false if `earlier`, the unbroken run of samples that led
    /// up to it, does not reach back far enough. Only the `same_policy` inherits more than the rates.
    pub fn resume(&mut self, checkpoint: &Checkpoint, earlier: &[Sample], same_policy: bool) -> bool {
        let baseline = earlier.iter().position(|sample| Some(sample.clock) == checkpoint.baseline);
        let Some(first) = baseline.or((!checkpoint.started).then_some(earlier.len())) else { return false };
        self.window = Window::default();
        earlier[first..].iter().for_each(|sample| self.window.remember(sample));
        (self.started, self.baseline) = (checkpoint.started, checkpoint.baseline);
        self.inherit(checkpoint, same_policy);
        true
    }

    /// Takes over all of an earlier engine's history but its rates, as after a restart of the agent. Only the
    /// `same_policy` gets back the conditions and the numbers of the last assessment.
    pub fn inherit(&mut self, checkpoint: &Checkpoint, same_policy: bool) {
        self.previous = checkpoint.previous.clone().filter(|_| same_policy);
        self.reprieves.clone_from(&checkpoint.reprieves);
        self.brakes.clone_from(&checkpoint.brakes);
        self.offload.clone_from(&checkpoint.offload);
        self.shortage = checkpoint.shortage;
        self.idleness.clone_from(&checkpoint.idleness);
        self.inherit_promises(checkpoint);
        self.adopt_sizes(checkpoint);
    }

    /// Takes over what `density` owes to pods, which outlasts a reboot as they do.
    pub fn inherit_promises(&mut self, checkpoint: &Checkpoint) {
        self.promises.clone_from(&checkpoint.promises);
    }

    fn offloads(&self, sample: &Sample) -> bool {
        !(self.rails.offload.pods.is_empty() && self.promises.is_empty())
            || self.rails.density.factor_of_node(&sample.node.labels).is_some()
    }

    /// Decides on a sample, or says how the policy failed.
    pub fn decide(&mut self, sample: &Sample, ledger: &Ledger) -> Result<Decision, Fault> {
        let answers = self.ask(sample, ledger, false)?;
        let reprieved = Reprieves::asked_by(&answers.ranking, sample);
        let decision = self.conclude(sample, ledger, answers, &self.policies.chosen.policy);
        self.offer_reprieves(reprieved, &decision, sample, ledger);
        Ok(decision)
    }

    /// Decides a round in which the policy failed: limits freeze, and the default policy evicts
    /// only under hard pressure, or at the end of a brake that has kept the pressure soft.
    pub fn fall_back(&mut self, sample: &Sample, ledger: &Ledger) -> Result<Decision, Fault> {
        let answers = self.ask(sample, ledger, true)?;
        let reprieved = Reprieves::asked_by(&answers.ranking, sample);
        let is_past_hard_threshold =
            snapshot::reading(&answers.assessment.extras, "past-hard-threshold").is_some();
        let mut decision = self.conclude(sample, ledger, answers, &self.policies.default.policy);
        if decision.pressure.level == Level::Soft && !is_past_hard_threshold {
            let reason = "the policy failed, and the default evicts only under hard pressure".into();
            decision.verdict = Verdict { action: Action::Wait, reason, passed_over: Vec::new() };
        }
        self.offer_reprieves(reprieved, &decision, sample, ledger);
        Ok(decision)
    }

    fn offer_reprieves(
        &mut self,
        asked: BTreeSet<String>,
        decision: &Decision,
        sample: &Sample,
        ledger: &Ledger,
    ) {
        if let Some(victim) = decision.verdict.victim().filter(|_| ledger.in_flight.is_none()) {
            self.reprieves.offer(asked, victim, sample.clock);
        }
    }

    fn ask(&mut self, sample: &Sample, ledger: &Ledger, default_only: bool) -> Result<Answers, Fault> {
        let previous = self.previous.as_ref().filter(|previous| previous.fell_back == default_only);
        let mut history = history(previous, sample.clock, ledger);
        let short_since = self.shortage.began();
        history
            .extras
            .extend(short_since.map(|since| ("short-seconds".into(), (sample.clock - since).max(0.0))));
        self.sizes.observe(sample, short_since);
        self.reprieves.observe(sample, ledger);
        self.promises.observe(sample, &self.rails.density);
        let offloads = !default_only && self.offloads(sample) && self.offload.is_due(sample.clock);
        self.window.remember(sample);
        let before = self.window.baseline(sample.clock, ledger.released_at);
        (self.started, self.baseline) = (true, before.map(|before| before.clock));
        self.brakes.observe(sample, &self.rails.brake);
        self.idleness.observe(sample, before);
        let derive = |wants: &Wants| {
            let mut snapshot = snapshot::derive(sample, before, wants, &self.rails.protect, history.clone());
            self.sizes.annotate(sample, &mut snapshot);
            self.idleness.annotate(sample, &mut snapshot);
            self.promises.annotate(sample, &mut snapshot);
            show_refusals(sample, ledger, &mut snapshot);
            self.reprieves.annotate(sample, &mut snapshot);
            self.brakes.annotate(sample, &mut snapshot);
            self.offload.annotate(sample, &self.rails.offload, &self.promises, offloads, &mut snapshot);
            snapshot
        };
        let chosen = (!default_only).then_some(&self.policies.chosen);
        let mut policies = Consultation::new(chosen.into_iter().chain([&self.policies.default]), &derive);

        let mut limits = default_only.then(Vec::new);
        if limits.is_none() && lacks_limits(policies.snapshot()) {
            let wanted = limits.insert(policies.swap_limits()?).clone();
            let planned =
                guard::planned_limits(sample, policies.snapshot(), wanted, self.rails.caps.as_ref());
            policies.plan_limits(planned);
        }
        let assessment = policies.assess()?;
        let ranking = policies.rank(&assessment)?;
        let limits = limits.map_or_else(|| policies.swap_limits(), Ok)?;
        let brakes = self
            .rails
            .brake
            .is_on()
            .then(|| policies.brakes(&assessment, &self.brakes.context(sample, before)));
        let brakes = brakes.transpose()?;
        let offload = offloads
            .then(|| policies.offload(&assessment, &self.offload.context(sample.clock)))
            .transpose()?;
        let snapshot = policies.into_snapshot();

        let brakes = brakes.map_or_else(Vec::new, |BrakePlan { orders, carry }| {
            self.brakes.note_answer(carry, sample.clock);
            orders
        });
        self.shortage.note(assessment.level != Level::None || !brakes.is_empty(), sample.clock);
        offload.iter().for_each(|plan| self.offload.note_answer(plan, sample));
        let first_met = |name: &String| previous.and_then(|previous| previous.conditions.get(name).copied());
        let conditions = assessment
            .conditions
            .iter()
            .map(|name| (name.clone(), first_met(name).unwrap_or(sample.clock)))
            .collect();
        self.previous = Some(Previous {
            clock: sample.clock,
            level: assessment.level,
            conditions,
            carry: assessment.carry.clone(),
            fell_back: default_only,
        });
        Ok(Answers { snapshot, assessment, ranking, limits, brakes, offload })
    }

    fn conclude(&self, sample: &Sample, ledger: &Ledger, answers: Answers, policy: &Policy) -> Decision {
        let Answers { snapshot, assessment, ranking, limits, brakes, offload } = answers;
        let has_rates = snapshot.node.window_seconds.is_some();
        let mut candidates = self.brakes.candidates(sample, &brakes);
        // One sample cannot tell a leak from a large steady pod, and the next will.
        candidates.retain(|one| has_rates || !ledger.watching || one.is_braked());
        let findings = guard::Findings {
            assessment: &assessment,
            ranking: &ranking,
            orders: &brakes,
            promises: &self.promises,
        };
        let brakes = guard::bound_brakes(candidates, &findings, &self.rails, sample.page_size());
        let containers = guard::container_limits(sample, &snapshot, limits, self.rails.caps.as_ref());
        let offload = self.offloads(sample).then(|| match offload {
            Some(OffloadPlan { mut steps, full, .. }) => {
                let opted_out: BTreeSet<(&str, &str)> = containers
                    .iter()
                    .filter(|one| one.opted_out)
                    .map(|one| (&*one.namespace, &*one.pod))
                    .collect();
                steps.retain(|step| !opted_out.contains(&sample.pods[step.id as usize].info.sort_key()));
                let pods = guard::bound_offload(
                    sample,
                    &snapshot,
                    &steps,
                    assessment.level,
                    &self.rails.offload,
                    ledger,
                );
                OffloadDecision { full, pods }
            }
            None => self.offload.between_steps(sample),
        });
        let (candidates, pods): (Vec<Candidate>, Vec<PodDecision>) = ranking
            .into_iter()
            .map(|ranked| {
                // `check_ranking` has seen that each id is an index.
                let (pod, shown) =
                    (&sample.pods[ranked.id as usize].info, &snapshot.pods[ranked.id as usize]);
                let protection = crate::decide::config::protection(pod, &self.rails.protect);
                let decision = PodDecision {
                    namespace: pod.namespace.clone(),
                    name: pod.name.clone(),
                    uid: pod.uid.clone(),
                    qos: pod.qos,
                    priority: pod.priority,
                    protected: protection.is_some(),
                    protected_because: protection.map(Into::into),
                    offender: ranked.offender,
                    tied: ranked.tied,
                    request_bytes: shown.request_bytes,
                    written_request_bytes: self.promises.written(pod),
                    idle_seconds: snapshot::reading(&shown.extras, IDLE),
                    working_set_bytes: shown.usage.working_set_bytes,
                    swap_bytes: shown.usage.swap_bytes,
                    reason: ranked.reason,
                    terms: ranked.terms,
                };
                (
                    Candidate {
                        pod,
                        offender: ranked.offender,
                        protection,
                        has_processes: shown.has_processes,
                    },
                    decision,
                )
            })
            .unzip();
        let warnings = sample.pods.iter().map(|pod| &pod.info).flat_map(|pod| {
            annotations::problems(pod).into_iter().map(|reason| PodWarning {
                namespace: pod.namespace.clone(),
                name: pod.name.clone(),
                reason,
            })
        });
        Decision {
            policy: policy.description.name.clone(),
            policy_version: policy.description.version.clone(),
            policy_digest: policy.component.digest().into(),
            node: sample.node.name.clone(),
            verdict: guard::verdict(
                &assessment,
                &candidates,
                &self.rails.eviction,
                ledger,
                sample.clock,
                has_rates,
            ),
            pressure: Pressure {
                level: assessment.level,
                signal: assessment.signal,
                cause: Some(assessment.cause).filter(|_| assessment.level != Level::None),
                available_bytes: assessment.available_bytes,
                capacity_bytes: assessment.capacity_bytes,
                threshold_bytes: assessment.threshold_bytes,
                reason: assessment.reason,
                terms: assessment.terms,
            },
            pods,
            containers,
            brakes,
            offload,
            warnings: warnings.collect(),
        }
    }
}

/// Whether a policy would have to work out some container's swap limit, for want of the one in force.
fn lacks_limits(snapshot: &Snapshot) -> bool {
    let mut containers = snapshot.pods.iter().flat_map(|pod| &pod.containers);
    snapshot.node.source != Source::Cgroups
        || containers.any(|one| one.kind != ContainerKind::Init && one.usage.swap_limit.is_none())
}

fn show_refusals(sample: &Sample, ledger: &Ledger, snapshot: &mut Snapshot) {
    for (pod, shown) in sample.pods.iter().zip(&mut snapshot.pods) {
        shown.extras.extend(ledger.shields(&pod.info.uid).then(|| ("eviction-refused".into(), 1.0)));
    }
}

fn history(previous: Option<&Previous>, now: f64, ledger: &Ledger) -> History {
    let fresh = History {
        seconds_since_eviction: ledger.released_at.map(|released| (now - released).max(0.0)),
        extras: ledger
            .eviction_seconds()
            .map(|seconds| ("eviction-seconds".into(), seconds))
            .into_iter()
            .collect(),
        ..History::default()
    };
    let Some(previous) = previous.filter(|previous| previous.clock <= now) else { return fresh };
    let evicted_since = ledger.released_at.is_some_and(|released| released > previous.clock);
    History {
        elapsed_seconds: Some(now - previous.clock),
        previous_level: previous.level,
        conditions: previous.conditions.iter().map(|(name, first)| (name.clone(), now - first)).collect(),
        carry: if evicted_since { Vec::new() } else { previous.carry.clone() },
        ..fresh
    }
}
