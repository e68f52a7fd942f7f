//! What a round concludes. Its serialised form is the JSON that users rely on: only add to it.

use serde::{Deserialize, Serialize};

use crate::base::api::{Cause, Level, Limit, Qos, Term};
use crate::decide::remedies::{BrakeDecision, Braked, OffloadDecision};

/// The outcome of one round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    /// The policy's name.
    pub policy: String,
    /// Its version.
    pub policy_version: String,
    /// The SHA-256 of its file.
    pub policy_digest: String,
    /// The node's name.
    pub node: Option<String>,
    /// Whether memory is short.
    pub pressure: Pressure,
    /// What the guard rails make of it.
    pub verdict: Verdict,
    /// Every pod, in the policy's order.
    pub pods: Vec<PodDecision>,
    /// Every container, by namespace, pod and name.
    pub containers: Vec<ContainerDecision>,
    /// The brakes that are wanted, released or refused.
    #[serde(default)]
    pub brakes: Vec<BrakeDecision>,
    /// `None` unless the config chooses pods to offload.
    #[serde(default)]
    pub offload: Option<OffloadDecision>,
    /// Malformed annotations.
    pub warnings: Vec<PodWarning>,
}

impl Decision {
    /// Who is braked after this round, and at what limit.
    pub fn braked(&self) -> impl Iterator<Item = (&Braked, u64)> {
        self.brakes.iter().filter_map(|brake| Some((&brake.subject, brake.limit_bytes?)))
    }

    /// Whether the node should take no new pods. A brake leaves only the threshold free, which one arrival could use up.
    pub fn keeps_pods_out(&self) -> bool {
        self.pressure.level != Level::None || self.braked().next().is_some()
    }

    /// Each pod's place. Pods that only their names tell apart share one, marked `=`.
    pub fn places(&self) -> Vec<String> {
        let mut places = Vec::new();
        for group in self.pods.chunk_by(|_, next| next.tied) {
            let place = format!("{}{}", if group.len() > 1 { "=" } else { "" }, places.len() + 1);
            places.extend(std::iter::repeat_n(place, group.len()));
        }
        places
    }

    /// The index in `pods` of the victim or, with none, of the first pod that could be one.
    pub fn first_in_line(&self) -> Option<usize> {
        let victim = self.verdict.victim().map(Victim::key);
        self.pods.iter().position(|pod| victim.as_ref().map_or(!pod.protected, |victim| *victim == pod.key()))
    }
}

/// The policy's assessment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pressure {
    /// How short memory is.
    pub level: Level,
    /// The signal that fired or, on a calm node, the main one.
    pub signal: String,
    /// Who is to blame; `None` on a calm node.
    pub cause: Option<Cause>,
    /// What is left by that signal.
    pub available_bytes: Option<i64>,
    /// The whole.
    pub capacity_bytes: Option<u64>,
    /// Where the signal fires.
    pub threshold_bytes: Option<u64>,
    /// Why.
    pub reason: String,
    /// The figures behind it.
    pub terms: Vec<Term>,
}

/// A pod's place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodDecision {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// Its class.
    pub qos: Qos,
    /// Its priority.
    pub priority: i32,
    /// It is never evicted.
    pub protected: bool,
    /// Why not.
    pub protected_because: Option<String>,
    /// It is a cause of the shortage.
    pub offender: bool,
    /// Only its name puts it after the pod before it.
    pub tied: bool,
    /// Its request as the kubelet counts it.
    pub request_bytes: u64,
    /// The request that its owner wrote, if `density` has lowered it.
    pub written_request_bytes: Option<u64>,
    /// For how long it has used next to no CPU.
    pub idle_seconds: Option<f64>,
    /// Its working set.
    pub working_set_bytes: Option<u64>,
    /// Its swap use.
    pub swap_bytes: Option<u64>,
    /// Why it has this place.
    pub reason: String,
    /// The figures that placed it.
    pub terms: Vec<Term>,
}

impl PodDecision {
    /// `namespace/name`.
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

/// What to do about the pressure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    /// What happens.
    #[serde(flatten)]
    pub action: Action,
    /// Why.
    pub reason: String,
    /// The pods that came earlier in the ranking, each with why it stays.
    pub passed_over: Vec<PodWarning>,
}

/// What happens in a round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Action {
    /// The node is calm.
    None,
    /// Something is under way that should end the pressure, or it has not lasted long enough.
    Wait,
    /// A guard rail forbids every eviction that would help. The operator should know.
    Hold {
        /// Which one.
        hold: Hold,
    },
    /// One pod goes.
    Evict {
        /// Which one, and how.
        victim: Victim,
    },
}

impl Action {
    /// Its name in JSON.
    pub fn as_str(&self) -> &'static str {
        match self {
            Action::None => "none",
            Action::Wait => "wait",
            Action::Hold { .. } => "hold",
            Action::Evict { .. } => "evict",
        }
    }
}

/// Why nobody goes although the node is under pressure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hold {
    /// The system or a balloon is the cause.
    OutsideCause,
    /// No pod is an offender.
    NoOffender,
    /// Every candidate is protected or has no process.
    Protected,
    /// The API server refused, or did not answer.
    Refused,
    /// The budget of evictions for this minute is spent.
    RateLimited,
}

impl Hold {
    /// As in JSON and in metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Hold::OutsideCause => "outside-cause",
            Hold::NoOffender => "no-offender",
            Hold::Protected => "protected",
            Hold::Refused => "refused",
            Hold::RateLimited => "rate-limited",
        }
    }
}

impl Cause {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Cause::Pods => "pods",
            Cause::System => "system",
            Cause::Balloon => "balloon",
        }
    }
}

impl Level {
    /// As in JSON and in metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Level::None => "none",
            Level::Soft => "soft",
            Level::Hard => "hard",
        }
    }
}

/// The pod that goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Victim {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID: a new pod of the same name is not meant.
    pub uid: String,
    /// How it goes.
    pub method: Method,
    /// How long it gets to stop.
    pub grace_seconds: u32,
}

impl Victim {
    /// `namespace/name`.
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

/// How a pod goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Through the Eviction API.
    Evict,
    /// By deletion, past its disruption budget.
    Delete,
    /// Through `cgroup.kill`.
    Kill,
}

impl Method {
    /// As in JSON and in metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Method::Evict => "evict",
            Method::Delete => "delete",
            Method::Kill => "kill",
        }
    }
}

impl Verdict {
    /// The pod that goes, if one does.
    pub fn victim(&self) -> Option<&Victim> {
        match &self.action {
            Action::Evict { victim } => Some(victim),
            _ => None,
        }
    }
}

/// A remark on one pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PodWarning {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The remark.
    pub reason: String,
}

/// Whether a container's limit is the policy's business.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LimitAction {
    /// Keep it at the target.
    Set,
    /// Leave it as it is.
    Leave,
}

/// A container's swap limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerDecision {
    /// Its pod's namespace.
    pub namespace: String,
    /// Its pod's name.
    pub pod: String,
    /// Its name.
    pub container: String,
    /// Whether to set the limit.
    pub action: LimitAction,
    /// The target, before gradual lowering and page rounding; with `leave`, the limit in force.
    #[serde(with = "bytes_or_max")]
    pub swap_limit_bytes: Option<Limit>,
    /// The limit in force.
    #[serde(with = "bytes_or_max")]
    pub current_limit_bytes: Option<Limit>,
    /// What the node's kubelet gives it, as far as its config is known.
    #[serde(default, with = "bytes_or_max")]
    pub kubelet_limit_bytes: Option<Limit>,
    /// What to write now, if anything: the target, or a step down towards it.
    #[serde(with = "bytes_or_max")]
    pub write_bytes: Option<Limit>,
    /// After that write, the limit is still above the target.
    pub pending: bool,
    /// No process is in its cgroup, as under gVisor and Kata, so it can have no limit of its own.
    #[serde(default)]
    pub unbound: bool,
    /// Its pod must never swap. That is set on the pod's own cgroup, which binds under every runtime.
    #[serde(default)]
    pub opted_out: bool,
    /// Its swap use.
    pub swap_bytes: Option<u64>,
    /// Why it has this limit.
    pub reason: String,
}

/// A limit as an integer, `"max"` or null.
mod bytes_or_max {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::base::api::Limit;

    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Written {
        Max,
        #[serde(untagged)]
        Bytes(u64),
    }

    pub fn serialize<S: Serializer>(limit: &Option<Limit>, serializer: S) -> Result<S::Ok, S::Error> {
        limit
            .map(|limit| if let Limit::Bytes(bytes) = limit { Written::Bytes(bytes) } else { Written::Max })
            .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Limit>, D::Error> {
        let written = Option::<Written>::deserialize(deserializer)?;
        Ok(written.map(|written| {
            if let Written::Bytes(bytes) = written { Limit::Bytes(bytes) } else { Limit::Unlimited }
        }))
    }
}
