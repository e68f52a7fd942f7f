//! What an operator asks after an eviction: how large the victim was over time, and who would have been next.

use serde::Serialize;

use crate::decide::decision::{Action, Decision};
use crate::node::sample::{PodSample, Sample};
use crate::tools::recording::Decided;

const RUNNERS_UP: usize = 3;

/// A pod's memory in one round.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Footprint {
    /// Its working set.
    pub ram_bytes: Option<u64>,
    /// Its swap use.
    pub swap_bytes: Option<u64>,
}

impl Footprint {
    pub(super) fn of(pod: &PodSample) -> Footprint {
        let counters = pod.counters.as_ref();
        Footprint {
            ram_bytes: counters.and_then(|one| one.working_set),
            swap_bytes: counters.and_then(|one| one.swap),
        }
    }
}

/// A pod that came after the victim in the ranking.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunnerUp {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its request.
    pub request_bytes: u64,
    /// Its memory.
    #[serde(flatten)]
    pub footprint: Footprint,
    /// Why it has this place. A recording has that only for the victim, so the agent's runners-up have none.
    pub reason: Option<String>,
}

/// The next few pods after the victim. `decision` is the whole of `decided`, where that is at hand.
pub(super) fn runners_up(decided: &Decided, decision: Option<&Decision>, sample: &Sample) -> Vec<RunnerUp> {
    let Action::Evict { victim } = &decided.action else { return Vec::new() };
    let ranked = decided.ranking.iter().filter_map(|&index| sample.pods.get(index));
    let after = ranked.skip_while(|pod| pod.info.uid != victim.uid).skip(1).take(RUNNERS_UP);
    let reason = |uid: &str| Some(decision?.pods.iter().find(|pod| pod.uid == uid)?.reason.clone());
    let runner_up = |pod: &PodSample| RunnerUp {
        namespace: pod.info.namespace.clone(),
        name: pod.info.name.clone(),
        request_bytes: pod.info.request(),
        footprint: Footprint::of(pod),
        reason: reason(&pod.info.uid),
    };
    after.map(runner_up).collect()
}
