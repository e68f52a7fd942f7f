//! What has been done about the pressure so far. Times are on the samples' clock.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::decide::config::Eviction;
use crate::decide::decision::{Method, Victim};
use crate::node::sample::{PodSample, Sample};

/// The host gives up on a request well before this.
const REPLY_SECONDS: f64 = 45.0;
/// How long past its grace a pod may hold its memory before the next decision is made without it.
const RELEASE_SECONDS: f64 = 15.0;
/// How soon a refused eviction is tried again.
const RETRY_SECONDS: f64 = 5.0;
/// How long a pod counts as shielded after its eviction was last refused.
const SHIELDED_SECONDS: f64 = 60.0;
/// How long a pod that did not let go is left alone.
const STUCK_SECONDS: f64 = 60.0;
/// How long a VM that is slow to migrate is left alone. KubeVirt's budget would refuse meanwhile.
const MIGRATING_SECONDS: f64 = 600.0;
/// What an eviction gets under hard pressure.
pub(super) const HARD_GRACE_SECONDS: u32 = 1;
const HOUR: f64 = 3600.0;
const DURATIONS_KEPT: usize = 5;

/// How far an eviction has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// The API server has not answered yet.
    Requested,
    /// The pod is stopping.
    Accepted,
    /// KubeVirt is moving the VM away.
    Migrating,
    /// Its processes have been killed.
    Killed,
}

/// The one eviction under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InFlight {
    /// Who goes, and how.
    pub victim: Victim,
    /// How far it has come.
    pub stage: Stage,
    /// When the host last acted on it. A slow answer from the API server does not put off a kill.
    pub since: f64,
    /// The API server has accepted an earlier request for it.
    #[serde(default)]
    pub was_accepted: bool,
    /// When it was first asked to go at once.
    #[serde(default)]
    pub hurried_at: Option<f64>,
}

/// Why a pod did not go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    /// A disruption budget shields it.
    Budget(String),
    /// The API server did not answer.
    Unreachable(String),
    /// The API server denied it for another reason, such as RBAC or a webhook.
    Denied(String),
    /// The API server no longer has this pod, though its cgroup may live on.
    Gone,
    /// It was evicted, and did not release its memory in time.
    Stuck,
    /// Its processes were killed, and even that released no memory.
    Unkillable,
    /// Its VM is still migrating, past the time to wait for that.
    Migrating,
}

impl Refusal {
    fn is_shield(&self) -> bool {
        matches!(self, Refusal::Budget(_) | Refusal::Denied(_))
    }
}

/// The API server's answer to an eviction.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// Deletion has begun.
    Accepted,
    /// KubeVirt has begun a live migration.
    Migrating,
    /// The pod stays.
    Refused(Refusal),
}

/// The evictions under way, done and refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    /// More samples will follow, so a doubtful decision can wait for rates.
    pub watching: bool,
    /// When the agent first looked at the node. In its first moments it cannot tell which pod grows.
    pub started_at: Option<f64>,
    /// How long the last few evictions under hard pressure took to free their memory.
    pub durations: Vec<f64>,
    /// The eviction under way.
    pub in_flight: Option<InFlight>,
    /// When each eviction of the last minute took effect, by UID and time.
    pub recent: Vec<(String, f64)>,
    /// When the last evicted pod released its memory.
    pub released_at: Option<f64>,
    /// What offloading has written to swap in each hour of the last day, by the time at which that hour began.
    pub offloaded: Vec<(f64, u64)>,
    /// By UID: why a pod stays, and until when that holds.
    pub refused: BTreeMap<String, (Refusal, f64)>,
    /// By UID: until when a pod counts as shielded. That outlasts the moments in which its eviction is tried again.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub shielded: BTreeMap<String, f64>,
}

impl Ledger {
    /// The ledger of a host that takes sample after sample.
    pub fn watching() -> Ledger {
        Ledger { watching: true, ..Ledger::default() }
    }

    /// As the next agent takes it over. The answer to a request went with the last one, and the time without
    /// an agent says nothing of how long an eviction takes.
    pub(crate) fn handed_over(self) -> Ledger {
        let in_flight = self.in_flight.filter(|flight| flight.stage != Stage::Requested);
        let in_flight = in_flight.map(|flight| InFlight { hurried_at: None, ..flight });
        Ledger { watching: true, started_at: None, in_flight, ..self }
    }

    /// How long an eviction under hard pressure takes on this node, once there has been one.
    pub fn eviction_seconds(&self) -> Option<f64> {
        let mut durations = self.durations.clone();
        durations.sort_by(f64::total_cmp);
        durations.get(durations.len() / 2).copied()
    }

    /// Whether a disruption budget or the API server has lately kept the pod from going.
    pub fn shields(&self, uid: &str) -> bool {
        self.shielded.contains_key(uid)
            || self.refused.get(uid).is_some_and(|(refusal, _)| refusal.is_shield())
    }

    /// Notes what offloading has written to swap.
    pub fn count_offloaded(&mut self, bytes: u64, now: f64) {
        match self.offloaded.last_mut() {
            Some((began, sum)) if now - *began < HOUR => *sum = sum.saturating_add(bytes),
            _ => self.offloaded.extend((bytes > 0).then_some((now, bytes))),
        }
    }

    /// Notes that the host has acted on a verdict.
    pub fn begin(&mut self, victim: &Victim, now: f64) {
        let stage = if victim.method == Method::Kill { Stage::Killed } else { Stage::Requested };
        let earlier = self.in_flight.as_ref().and_then(|flight| flight.hurried_at);
        let was_accepted = self.in_flight.as_ref().is_some_and(|flight| flight.stage == Stage::Accepted);
        let hurried_at = earlier.or((victim.grace_seconds <= HARD_GRACE_SECONDS).then_some(now));
        self.in_flight =
            Some(InFlight { victim: victim.clone(), stage, since: now, was_accepted, hurried_at });
        self.refused.remove(&victim.uid);
        if stage == Stage::Killed {
            self.count(&victim.uid, now);
        }
    }

    /// Notes the API server's answer about the pod `uid`. A late answer is ignored.
    pub fn answer(&mut self, uid: &str, reply: Reply, now: f64) {
        let Some(flight) =
            self.in_flight.take_if(|flight| flight.victim.uid == uid && flight.stage == Stage::Requested)
        else {
            return;
        };
        let stage = match reply {
            Reply::Accepted => Stage::Accepted,
            Reply::Migrating => Stage::Migrating,
            // Only the shorter grace was refused. The pod is still on its way out.
            Reply::Refused(_) if flight.was_accepted => Stage::Accepted,
            Reply::Refused(refusal) => {
                self.shielded.extend(refusal.is_shield().then(|| (uid.into(), now + SHIELDED_SECONDS)));
                self.refused.insert(uid.into(), (refusal, now + RETRY_SECONDS));
                return;
            }
        };
        self.in_flight = Some(InFlight { stage, ..flight });
        self.count(uid, now);
    }

    /// Brings the ledger up to a new sample. Call it before each decision.
    pub fn observe(&mut self, sample: &Sample, rules: &Eviction) {
        let now = sample.clock;
        self.recent.retain(|(_, time)| now - time < 60.0);
        self.offloaded.retain(|(began, _)| now - began < 25.0 * HOUR);
        self.refused.retain(|_, (_, until)| now < *until);
        self.shielded.retain(|_, until| now < *until);
        let Some(flight) = self.in_flight.take() else { return };
        let pod = sample.pods.iter().find(|pod| pod.info.uid == flight.victim.uid);
        let (patience, refusal, pause) = match flight.stage {
            Stage::Requested => (REPLY_SECONDS, Refusal::Unreachable("no answer".into()), RETRY_SECONDS),
            Stage::Migrating => (rules.migration_wait_seconds.into(), Refusal::Migrating, MIGRATING_SECONDS),
            Stage::Accepted => {
                (f64::from(flight.victim.grace_seconds) + RELEASE_SECONDS, Refusal::Stuck, STUCK_SECONDS)
            }
            Stage::Killed => (RELEASE_SECONDS, Refusal::Unkillable, STUCK_SECONDS),
        };
        if pod.is_none_or(|pod| has_let_go(sample, pod, flight.stage)) {
            self.count(&flight.victim.uid, now);
            self.released_at = Some(now);
            let hurried_at = flight.hurried_at.filter(|_| flight.stage != Stage::Migrating);
            self.durations.extend(hurried_at.map(|began| now - began));
            self.durations.drain(..self.durations.len().saturating_sub(DURATIONS_KEPT));
        } else if now - flight.since > patience {
            self.refused.insert(flight.victim.uid, (refusal, now + pause));
        } else {
            self.in_flight = Some(flight);
        }
    }

    fn count(&mut self, uid: &str, now: f64) {
        if self.recent.iter().all(|(recent, _)| recent != uid) {
            self.recent.push((uid.into(), now));
        }
    }
}

/// The sandbox outlives the containers, and after a kill the kubelet starts a new one at once.
fn has_let_go(sample: &Sample, pod: &PodSample, stage: Stage) -> bool {
    const RESIDUE: u64 = 4 << 20;
    const VOLUME: u64 = 64 << 20;
    let holds_little = pod.counters.as_ref().is_some_and(|counters| {
        let held = [counters.anon, counters.shmem, counters.swap.or(Some(0))];
        held.iter()
            .try_fold(0_u64, |sum, bytes| Some(sum.saturating_add((*bytes)?)))
            .is_some_and(|held| held < RESIDUE)
    });
    // A memory-backed volume is freed only when the kubelet unmounts it.
    let holds_volume = pod.counters.as_ref().and_then(|counters| counters.shmem) > Some(VOLUME);
    (sample.has_processes(pod) == Some(false) && !holds_volume) || (stage != Stage::Requested && holds_little)
}
