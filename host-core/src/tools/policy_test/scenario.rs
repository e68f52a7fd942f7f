//! A test that has been found sound, as the rounds that an agent would see.

use k8s_openapi::DeepMerge;
use serde::Serialize;
use serde_json::{Map, Value};

use super::expect::{Expect, Mismatch};
use super::file::{CaptureSource, PolicyTest, Step};
use super::pod_key;
use super::simulation::{Kernel, State};
use crate::base::syntax::typed;
use crate::base::text::excerpt;
use crate::base::units::Seconds;
use crate::decide::decision::Decision;
use crate::decide::engine::Engine;
use crate::decide::guard::{Ledger, Refusal};
use crate::node::input::Inputs;
use crate::node::sample::Sample;

const MOST_STEPS: usize = 100;
const MOST_ROUNDS: u32 = 10_000;
/// Samples closer than this give no rates.
const SHORTEST_INTERVAL: f64 = 0.5;

/// A test that is ready to run.
pub struct Scenario {
    interval: f64,
    stages: Vec<Stage>,
}

/// The test's own state, or a step's.
struct Stage {
    subject: Subject,
    /// The rounds, as multiples of the interval since the state was stated.
    ticks: std::ops::RangeInclusive<u32>,
    follows_eviction: bool,
    throughout: Option<Expect>,
    expect: Option<Expect>,
}

enum Subject {
    Captured(Box<Sample>),
    Written(Box<State>),
}

/// What the host knows in one round.
pub struct Round {
    /// 0 for the test's own state, then its steps from 1.
    pub step: usize,
    /// The time since the first round.
    pub seconds: f64,
    /// The node.
    pub sample: Sample,
    /// The evictions and refusals that the test states. A verdict is never carried out.
    pub ledger: Ledger,
    ends_step: bool,
}

/// The first round in which a test went wrong.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Failure {
    /// 0 for the test's own state, then its steps from 1.
    pub step: usize,
    /// The time since the first round.
    pub seconds: f64,
    /// What the policy did wrong, other than decide otherwise.
    pub error: Option<String>,
    /// The expectations that did not hold.
    pub mismatches: Vec<Mismatch>,
    /// What was decided.
    pub decision: Option<Decision>,
}

impl Scenario {
    /// Checks a test. `captured` is the node that its `example`, or the path in its `capture`, names.
    pub fn new(test: &PolicyTest, captured: Option<Sample>) -> Result<Scenario, String> {
        let interval = test.interval.map_or(1.0, |interval| interval.0);
        if interval < SHORTEST_INTERVAL {
            return Err(format!("interval: the least is {SHORTEST_INTERVAL}s"));
        } else if test.steps.len() > MOST_STEPS {
            return Err(format!("steps: there are {}, and the limit is {MOST_STEPS}", test.steps.len()));
        }
        let first = Stage {
            subject: first_subject(test, captured)?,
            ticks: 0..=count_rounds(test.lasts, interval)?.unwrap_or(0),
            follows_eviction: false,
            throughout: test.throughout.clone(),
            expect: test.expect.clone(),
        };
        first.validate()?;
        let mut stages = vec![first];
        for (index, step) in test.steps.iter().enumerate() {
            stages.push(
                stages[index]
                    .followed_by(step, interval)
                    .map_err(|cause| format!("steps[{index}].{cause}"))?,
            );
        }
        let rounds: usize = stages.iter().map(|stage| stage.ticks.clone().count()).sum();
        if rounds > MOST_ROUNDS as usize {
            Err(too_long())
        } else if rounds == 1 && matches!(&stages[0].subject, Subject::Written(state) if state.has_rates()) {
            Err("a rate shows only as time passes: add \"for: 2s\"".into())
        } else if !test.conformance
            && stages.iter().all(|stage| stage.expect.is_none() && stage.throughout.is_none())
        {
            Err("the test expects nothing: add expect, with a key such as level or victim".into())
        } else {
            Ok(Scenario { interval, stages })
        }
    }

    /// Every round, in order.
    pub fn rounds(&self) -> impl Iterator<Item = Round> {
        let ticks = self
            .stages
            .iter()
            .enumerate()
            .flat_map(|(step, stage)| stage.ticks.clone().map(move |tick| (step, stage, tick)));
        let watching = ticks.clone().nth(1).is_some();
        let mut kernel = Kernel::default();
        let mut released_at = None;
        (0..).zip(ticks).map(move |(number, (step, stage, tick))| {
            let seconds = f64::from(number) * self.interval;
            if stage.follows_eviction && tick == *stage.ticks.start() {
                released_at = Some(seconds);
            }
            let mut ledger = Ledger { watching, released_at, ..Ledger::default() };
            let sample = match &stage.subject {
                Subject::Captured(sample) => Sample::clone(sample),
                Subject::Written(state) => {
                    for (uid, _) in state.pods.iter().filter(|(_, pod)| pod.eviction_refused) {
                        ledger
                            .refused
                            .insert(uid.clone(), (Refusal::Budget("as the test says".into()), f64::MAX));
                    }
                    ledger.durations.extend(state.node.eviction_time.map(|time| time.0));
                    kernel.sample(&state.after(f64::from(tick) * self.interval), seconds)
                }
            };
            Round { step, seconds, sample, ledger, ends_step: tick == *stage.ticks.end() }
        })
    }

    /// Has a fresh engine decide each round, until an expectation does not hold.
    pub fn run(&self, mut engine: Engine) -> Result<(), Box<Failure>> {
        for round in self.rounds() {
            let failure = Failure { step: round.step, seconds: round.seconds, ..Failure::default() };
            let decision = match engine.decide(&round.sample, &round.ledger) {
                Ok(decision) => decision,
                Err(fault) => return Err(Failure { error: Some(fault.to_string()), ..failure }.into()),
            };
            let stage = &self.stages[round.step];
            let due = stage.throughout.iter().chain(stage.expect.iter().filter(|_| round.ends_step));
            let mismatches: Vec<Mismatch> = due.flat_map(|expect| expect.mismatches(&decision)).collect();
            if !mismatches.is_empty() {
                return Err(Failure { mismatches, decision: Some(decision), ..failure }.into());
            }
        }
        Ok(())
    }
}

impl Stage {
    fn followed_by(&self, step: &Step, interval: f64) -> Result<Stage, String> {
        let Subject::Written(before) = &self.subject else {
            return Err("node: a capture is one moment, and cannot change".into());
        };
        let state = change(before.after(f64::from(*self.ticks.end()) * interval), step)?;
        let stage = Stage {
            subject: Subject::Written(state.into()),
            ticks: 1..=count_rounds(step.lasts, interval)?.unwrap_or(1),
            follows_eviction: step.evicted.is_some(),
            throughout: step.throughout.clone(),
            expect: step.expect.clone(),
        };
        stage.validate().map(|()| stage)
    }

    fn validate(&self) -> Result<(), String> {
        let sample = match &self.subject {
            Subject::Captured(sample) => Sample::clone(sample),
            Subject::Written(state) => Kernel::default().sample(state, 0.0),
        };
        for (key, expect) in [("throughout", &self.throughout), ("expect", &self.expect)] {
            expect
                .iter()
                .try_for_each(|expect| expect.validate(&sample))
                .map_err(|cause| format!("{key}: {cause}"))?;
        }
        Ok(())
    }
}

fn first_subject(test: &PolicyTest, captured: Option<Sample>) -> Result<Subject, String> {
    let sample = match (&test.node, &test.capture, &test.example) {
        (Some(node), None, None) => {
            return Ok(Subject::Written(State::new(node.clone(), test.pods.clone())?.into()));
        }
        (None, Some(CaptureSource::Inline(capture)), None) => {
            read_inline(capture).map_err(|cause| format!("capture: {cause}"))?
        }
        (None, Some(_), None) | (None, None, Some(_)) => {
            captured.ok_or("this host cannot read the capture")?
        }
        _ => return Err("a test needs exactly one of node, capture and example".into()),
    };
    if !test.pods.is_empty() || !test.steps.is_empty() || test.lasts.is_some() {
        return Err("a capture is one moment of a whole node: it cannot have pods, for or steps".into());
    }
    Ok(Subject::Captured(sample.into()))
}

fn read_inline(capture: &Map<String, Value>) -> Result<Sample, String> {
    let mut inputs = Inputs::default();
    let bytes = serde_json::to_vec(capture).map_err(|error| error.to_string())?;
    inputs.add_file("capture", &bytes).map_err(|error| error.to_string())?;
    Ok(inputs.assemble(None)?.sample)
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the range is checked")]
fn count_rounds(lasts: Option<Seconds>, interval: f64) -> Result<Option<u32>, String> {
    let Some(Seconds(seconds)) = lasts else { return Ok(None) };
    let rounds = (seconds / interval).round();
    if rounds > f64::from(MOST_ROUNDS) {
        Err(too_long())
    } else if rounds < 1.0 || (rounds * interval - seconds).abs() > 1e-6 {
        Err(format!("for: {seconds}s is not a whole number of rounds of {interval}s"))
    } else {
        Ok(Some(rounds as u32))
    }
}

fn too_long() -> String {
    format!("for: a test has at most {MOST_ROUNDS} rounds; set a longer interval")
}

fn change(State { node, mut pods, .. }: State, step: &Step) -> Result<State, String> {
    if let Some(name) = &step.evicted {
        pods.remove(&pod_key(name))
            .ok_or_else(|| format!("evicted: there is no pod {}", excerpt(name, 100)))?;
    }
    for (name, changes) in &step.pods {
        let fault = |cause: &str| format!("pods.{}: {cause}", excerpt(name, 100));
        let pod = match pods.remove(&pod_key(name)) {
            Some(_) if changes.is_null() => continue,
            Some(pod) => pod,
            // Otherwise a misspelt name would quietly add a pod.
            None if changes.get("request").or(changes.get("containers")).is_some() => Default::default(),
            None => return Err(fault("there is no such pod; to add one, give its request")),
        };
        pods.insert(pod_key(name), merged(&pod, changes.clone()).map_err(|cause| fault(&cause))?);
    }
    State::new(merged(&node, step.node.clone().into()).map_err(|cause| format!("node: {cause}"))?, pods)
}

fn merged<T: Serialize + serde::de::DeserializeOwned>(base: &T, changes: Value) -> Result<T, String> {
    let mut value = serde_json::to_value(base).map_err(|error| error.to_string())?;
    // Merging drops a null, so a misspelt key would pass unseen.
    let mut removed = changes.as_object().into_iter().flatten().filter(|(_, change)| change.is_null());
    if let Some((key, _)) = removed.find(|(key, _)| value.get(key).is_none()) {
        return Err(format!("{} is not set, so null cannot remove it", excerpt(key, 80)));
    }
    value.merge_from(changes);
    typed(value)
}
