//! The recording format: the agent's rounds, as lines of JSON.
//!
//! A [`Header`] line begins a segment. Its first [`Round`] is whole, and each later one is a JSON merge
//! patch (RFC 7396) on the one before. Each line is a gzip member of its own, so segments can be dropped
//! or joined as bytes, and a file that was cut off opens up to its last whole line.

mod patch;
mod read;
mod write;

use std::collections::BTreeMap;

pub use read::{Recording, Rounds};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use write::Encoder;

use crate::base::api::{Cause, Level, Limit};
use crate::decide::config::{Brake, DensityRules, Eviction, Mode, Offload, Protect, Swap};
use crate::decide::decision::{Action, Decision, LimitAction, PodWarning};
use crate::decide::engine::{Checkpoint, Engine};
use crate::decide::guard::{Ledger, Rails};
use crate::decide::policy::Configured;
use crate::decide::settings::{DEFAULT_PREFIX, to_json};
use crate::node::input::capture::API_VERSION;
use crate::node::sample::Sample;

const KIND: &str = "Recording";

/// How the agent was set up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    api_version: String,
    kind: String,
    /// Whether the agent acted on its verdicts.
    pub mode: Mode,
    /// The policy's name.
    pub policy: String,
    /// The SHA-256 of its file.
    pub policy_digest: String,
    /// The settings that were not at their defaults.
    pub settings: BTreeMap<String, Value>,
    protect: Protect,
    #[serde(default)]
    agent_uid: Option<String>,
    eviction: Eviction,
    #[serde(default = "Brake::off")]
    brake: Brake,
    #[serde(default)]
    offload: Offload,
    #[serde(default, skip_serializing_if = "DensityRules::is_empty")]
    density: DensityRules,
    #[serde(default)]
    swap: Option<Swap>,
}

impl Header {
    /// The set-up of an engine.
    pub fn new(engine: &Engine, mode: Mode) -> Header {
        let (policies, rails) = (engine.policies(), engine.rails());
        let policy = &policies.chosen.policy;
        let settings = changed(&policies.chosen, "").chain(changed(&policies.default, DEFAULT_PREFIX));
        Header {
            api_version: API_VERSION.into(),
            kind: KIND.into(),
            mode,
            policy: policy.description.name.clone(),
            policy_digest: policy.component.digest().into(),
            settings: settings.collect(),
            protect: rails.protect.clone(),
            agent_uid: rails.protect.agent_uid.clone(),
            eviction: rails.eviction.clone(),
            brake: rails.brake.clone(),
            offload: rails.offload.clone(),
            density: rails.density.clone(),
            swap: rails.caps.clone(),
        }
    }

    /// The agent's guard rails.
    pub fn rails(&self) -> Rails {
        Rails {
            protect: Protect { agent_uid: self.agent_uid.clone(), ..self.protect.clone() },
            eviction: self.eviction.clone(),
            brake: self.brake.clone(),
            offload: self.offload.clone(),
            density: self.density.clone(),
            caps: self.swap.clone(),
        }
    }
}

fn changed<'a>(configured: &'a Configured, prefix: &'a str) -> impl Iterator<Item = (String, Value)> + 'a {
    let pairs = configured.settings.iter().zip(&configured.policy.description.settings);
    pairs
        .filter(|(setting, spec)| setting.value != spec.default)
        .map(move |(setting, _)| (format!("{prefix}{}", setting.name), to_json(&setting.value)))
}

/// One round of the agent: all that it decided from, and what it decided.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Round {
    /// Counts the agent's rounds, so that a missing one shows.
    pub number: u64,
    /// The engine's history before this round.
    pub checkpoint: Checkpoint,
    /// The evictions under way, as the decision saw them.
    pub ledger: Ledger,
    /// The policy failed, and the default decided.
    #[serde(default)]
    pub fell_back: bool,
    /// What was decided.
    pub decided: Decided,
    /// The node. In a file its pods are a map beside it, so that a patch can reach into one.
    pub sample: Sample,
}

/// A [`Decision`] without the explanation of each pod and container.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decided {
    /// How short memory is.
    pub level: Level,
    /// The signal that fired or, on a calm node, the main one.
    pub signal: String,
    /// Who is to blame; `None` on a calm node.
    #[serde(default)]
    pub cause: Option<Cause>,
    /// What is left by that signal.
    #[serde(default)]
    pub available_bytes: Option<i64>,
    /// What happens.
    #[serde(flatten)]
    pub action: Action,
    /// Why: the pressure, the verdict and the victim's place.
    pub reason: String,
    /// The pods that came before the victim, each with why it stays.
    #[serde(default)]
    pub passed_over: Vec<PodWarning>,
    /// The policy's order, as indexes into the pods by namespace and name.
    pub ranking: Vec<usize>,
    /// Each container's target, by namespace, pod and name; `None` where it is left alone.
    pub swap_limits: Vec<Option<Limit>>,
    /// The limit of each brake, by a pod's `namespace/name` or a daemon's cgroup.
    #[serde(default)]
    pub brakes: BTreeMap<String, u64>,
}

impl Decided {
    /// The outline of a decision on `sample`.
    pub fn new(decision: &Decision, sample: &Sample) -> Decided {
        let (pressure, verdict) = (&decision.pressure, &decision.verdict);
        let victim =
            verdict.victim().and_then(|victim| decision.pods.iter().find(|pod| pod.uid == victim.uid));
        let reason = match (&verdict.action, victim) {
            (Action::None, _) => pressure.reason.clone(),
            (_, None) => format!("{}; {}", pressure.reason, verdict.reason),
            (_, Some(pod)) => format!("{}; {} ({})", pressure.reason, verdict.reason, pod.reason),
        };
        let ranking = decision.pods.iter().filter_map(|pod| {
            sample
                .pods
                .binary_search_by_key(&(&pod.namespace[..], &pod.name[..]), |one| one.info.sort_key())
                .ok()
        });
        let swap_limits = decision
            .containers
            .iter()
            .map(|one| one.swap_limit_bytes.filter(|_| one.action == LimitAction::Set));
        Decided {
            level: pressure.level,
            signal: pressure.signal.clone(),
            cause: pressure.cause,
            available_bytes: pressure.available_bytes,
            action: verdict.action.clone(),
            reason,
            passed_over: verdict.passed_over.clone(),
            ranking: ranking.collect(),
            swap_limits: swap_limits.collect(),
            brakes: decision.braked().map(|(subject, limit)| (subject.key(), limit)).collect(),
        }
    }

    /// Whether two decisions are the same in all but their wording.
    pub fn agrees_with(&self, other: &Decided) -> bool {
        *self
            == Decided { reason: self.reason.clone(), passed_over: self.passed_over.clone(), ..other.clone() }
    }
}
