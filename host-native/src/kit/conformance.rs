//! What every policy must do, whatever it decides, checked on generated nodes.

use swapwarden_core::base::api::Wants;
use swapwarden_core::base::units::LimitChange;
use swapwarden_core::decide::config::{Offload, Selector};
use swapwarden_core::decide::decision::{ContainerDecision, Decision, PodDecision};
use swapwarden_core::decide::engine::Engine;
use swapwarden_core::decide::guard::Rails;
use swapwarden_core::decide::settings::to_json;
use swapwarden_core::tools::policy_test::generate::{self, Vocabulary};
use swapwarden_core::tools::policy_test::{PolicyTest, Scenario};

use super::candidate::{Candidate, Settings};
use crate::sandbox::Cost;

/// The pods on the node that fuel is measured on.
pub const FULL_NODE_PODS: usize = 250;
const SMALL_NODES: u64 = 39;
const MOST_SMALL_NODE_PODS: usize = 12;
/// A real node has longer names and more labels and containers than a generated one.
const MOST_FUEL_PERCENT: u64 = 50;

/// One property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// It answers, and the host accepts the answer.
    ValidOutput,
    /// It does not try files, the environment or sleep.
    Isolation,
    /// Clocks and random numbers make no difference.
    Determinism,
    /// The order of the pods makes no difference.
    InputOrder,
    /// It has fuel to spare on a full node.
    Fuel,
}

/// A generated node on which a check fails.
pub struct Violation {
    /// What went wrong.
    pub message: String,
    /// A test that repeats it.
    pub test: PolicyTest,
}

impl Check {
    /// In the order that they run. The others mean nothing once the first has failed.
    pub const ALL: [Check; 5] =
        [Check::ValidOutput, Check::Isolation, Check::Determinism, Check::InputOrder, Check::Fuel];

    /// As in reports.
    pub fn name(self) -> &'static str {
        match self {
            Check::ValidOutput => "valid-output",
            Check::Isolation => "isolation",
            Check::Determinism => "determinism",
            Check::InputOrder => "input-order",
            Check::Fuel => "fuel",
        }
    }

    /// Checks one scenario.
    pub fn run(self, candidate: &Candidate, settings: &Settings, scenario: &Scenario) -> Result<(), String> {
        candidate.observer.take();
        let usual = decide(candidate, settings, scenario, None)?;
        let seen = candidate.observer.take();
        match self {
            Check::ValidOutput => Ok(()),
            Check::Isolation => {
                seen.attempts.first().map_or(Ok(()), |attempt| Err(attempt.describe().into()))
            }
            Check::Determinism => [1, 1_234_567_891].into_iter().try_for_each(|seed| {
                let again = decide(&candidate.reseeded(seed), settings, scenario, None)?;
                let wording = || (usual != again).then(|| "its reasons or terms differ".to_owned());
                let difference = first_difference(&usual, &again).or_else(wording);
                difference.map_or(Ok(()), |what| {
                    Err(format!("with another clock and other random numbers, {what}"))
                })
            }),
            Check::InputOrder => (0..2).try_for_each(|order| {
                let difference =
                    first_difference(&usual, &decide(candidate, settings, scenario, Some(order))?);
                difference
                    .map_or(Ok(()), |what| Err(format!("with the pods listed in another order, {what}")))
            }),
            Check::Fuel => seen.costs.iter().try_for_each(has_fuel_to_spare),
        }
    }

    /// Looks for a node on which the check fails. `tests` lend their labels to the generated pods.
    pub fn search(
        self,
        candidate: &Candidate,
        tests: &[&PolicyTest],
        seed: u32,
    ) -> Result<Option<Violation>, String> {
        let chosen = candidate.configure(&Settings::new())?.chosen;
        let words = Vocabulary::new(&chosen.wants, tests.iter().copied());
        let seed_of = |number: u64| (u64::from(seed) << 32) + number;
        let nodes: Vec<PolicyTest> = match self {
            Check::Fuel => vec![generate::busy_node(seed_of(0), FULL_NODE_PODS, &words)],
            _ => (0..SMALL_NODES)
                .zip((0..=MOST_SMALL_NODE_PODS).cycle())
                .map(|(number, pods)| generate::node(seed_of(number), pods, &words))
                .collect(),
        };
        for test in nodes {
            let Err(message) = self.run(candidate, &test.settings, &Scenario::new(&test, None)?) else {
                continue;
            };
            let mut violation = Violation { message, test };
            if self != Check::Fuel {
                self.shrink(candidate, &mut violation);
            }
            let changed = chosen
                .settings
                .iter()
                .zip(&chosen.policy.description.settings)
                .filter(|(setting, spec)| setting.value != spec.default);
            violation.test.settings =
                changed.map(|(setting, _)| (setting.name.clone(), to_json(&setting.value))).collect();
            violation.test.name = Some(format!("{} holds on a generated node", self.name()));
            return Ok(Some(violation));
        }
        Ok(None)
    }

    /// Drops each pod that the failure does not need.
    fn shrink(self, candidate: &Candidate, violation: &mut Violation) {
        for name in violation.test.pods.clone().into_keys() {
            let mut test = violation.test.clone();
            test.pods.remove(&name);
            let outcome =
                Scenario::new(&test, None).map(|scenario| self.run(candidate, &test.settings, &scenario));
            if let Ok(Err(message)) = outcome {
                *violation = Violation { message, test };
            }
        }
    }
}

/// Has the policy decide on a full node, for its observer to measure.
pub fn exercise(candidate: &Candidate, wants: &Wants) -> Result<(), String> {
    let test = generate::busy_node(0, FULL_NODE_PODS, &Vocabulary::new(wants, []));
    decide(candidate, &test.settings, &Scenario::new(&test, None)?, None).map(drop)
}

fn has_fuel_to_spare(cost: &Cost) -> Result<(), String> {
    let percent = (100 * cost.fuel).div_ceil(cost.budget.fuel);
    if percent > MOST_FUEL_PERCENT {
        return Err(format!(
            "{} used {percent}% of its fuel, and should stay within {MOST_FUEL_PERCENT}%",
            cost.export
        ));
    }
    Ok(())
}

fn with_every_remedy() -> Rails {
    let every_pod = Selector::every_pod();
    Rails { offload: Offload { pods: vec![every_pod], ..Offload::default() }, ..Rails::default() }
}

fn decide(
    candidate: &Candidate,
    settings: &Settings,
    scenario: &Scenario,
    order: Option<u64>,
) -> Result<Vec<Decision>, String> {
    // The operator's caps could hide a difference, and are not the policy's doing.
    let mut engine = Engine::new(candidate.configure(settings)?, with_every_remedy());
    let decisions = scenario.rounds().map(|mut round| {
        if let Some(seed) = order {
            generate::reorder(&mut round.sample.pods, seed);
        }
        engine.decide(&round.sample, &round.ledger).map_err(|fault| fault.to_string())
    });
    decisions.collect()
}

/// Compares only what the host acts on: a sum of floats may differ in its last digit.
fn first_difference(usual: &[Decision], other: &[Decision]) -> Option<String> {
    let facts = |decision: &Decision| -> Vec<(String, String)> {
        let pressure = &decision.pressure;
        let cause = pressure.cause.map_or(String::new(), |cause| format!(", cause {cause:?}").to_lowercase());
        let place = |(number, pod): (usize, &PodDecision)| {
            (format!("place {number}"), pod.key() + if pod.offender { " (offender)" } else { "" })
        };
        let limit = |one: &ContainerDecision| {
            let what = format!("the limit of {} in {}/{}", one.container, one.namespace, one.pod);
            (what, LimitChange(one.swap_limit_bytes).to_string())
        };
        [("the pressure".into(), format!("{} by {}{cause}", pressure.level.as_str(), pressure.signal))]
            .into_iter()
            .chain((1..).zip(&decision.pods).map(place))
            .chain([(
                "the victim".into(),
                decision.verdict.victim().map_or("none".into(), |victim| victim.key()),
            )])
            .chain(decision.containers.iter().map(limit))
            .collect()
    };
    let mut pairs = usual.iter().flat_map(facts).zip(other.iter().flat_map(facts));
    pairs
        .find(|(one, other)| one != other)
        .map(|((what, one), (_, other))| format!("{what} is {other} instead of {one}"))
}
