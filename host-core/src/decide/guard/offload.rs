//! From the steps of offloading that a policy wants to the ones that may be taken.

use super::ledger::Ledger;
use crate::base::api::{Level, OffloadStep, Snapshot, SwapChoice};
use crate::base::text::human;
use crate::decide::config::Offload;
use crate::decide::idleness::IDLE;
use crate::decide::promises::Promises;
use crate::decide::remedies::PodOffload;
use crate::decide::snapshot::reading;
use crate::node::kube::{PodInfo, annotations};
use crate::node::readings::Counters;
use crate::node::sample::{PodSample, Sample};

/// All steps of one round together take at most this, or a hundredth of RAM if that is more.
const ROUND_BYTES: u64 = 256 << 20;

/// Under pressure only a pod that has been idle for this long is offloaded. Any other would read it back.
const IDLE_SECONDS: f64 = 10.0;
/// The reading that marks each pod for which [`may_be_offloaded`] holds.
pub const OFFLOADABLE: &str = "offloadable";

/// Whether the config chooses the pod, and nothing speaks against it.
pub fn may_be_offloaded(pod: &PodInfo, rules: &Offload, promises: &Promises) -> bool {
    (promises.covers(pod) || rules.pods.iter().any(|selector| selector.matches(pod)))
        && matches!(annotations::swap_choice(pod), SwapChoice::Unstated | SwapChoice::Enabled)
        && !(pod.is_critical() || pod.terminating)
}

/// What the limits in force still let the pod move to swap. An unknown limit allows nothing.
fn allowance_left(pod: &PodSample) -> u64 {
    let room =
        |counters: &Counters| Some(counters.swap_limit?.most().saturating_sub(counters.swap.unwrap_or(0)));
    let of_containers = pod.containers.values().filter_map(|one| room(one)).fold(0, u64::saturating_add);
    let is_sandboxed = pod.info.containers.iter().any(|one| pod.runs_outside_its_cgroup(one));
    let own = pod.counters.as_ref().and_then(room);
    own.map_or(of_containers, |own| if is_sandboxed { own } else { own.min(of_containers) })
}

/// Cuts each checked step to the pod's allowance, and all of them to what the round and the day have left.
pub fn bound_offload(
    sample: &Sample,
    snapshot: &Snapshot,
    steps: &[OffloadStep],
    level: Level,
    rules: &Offload,
    ledger: &Ledger,
) -> Vec<PodOffload> {
    let written = ledger.offloaded.iter().map(|&(_, bytes)| bytes).fold(0, u64::saturating_add);
    let bounds = [
        (rules.max_per_day.0.saturating_sub(written), "offload.maxPerDay is used up"),
        (sample.machine.swap_free.unwrap_or(0), "the node's swap is full"),
        (ROUND_BYTES.max(sample.machine.total.unwrap_or(0) / 100), "other pods come first"),
    ];
    let (mut left, why_no_more) = bounds.into_iter().min_by_key(|&(bytes, _)| bytes).unwrap_or_default();
    let reading = |step: &OffloadStep, name| reading(&snapshot.pods[step.id as usize].extras, name);
    let bounded = steps.iter().filter(|step| reading(step, OFFLOADABLE).is_some()).map(|step| {
        let pod = &sample.pods[step.id as usize];
        let (own, why) = match level == Level::None || reading(step, IDLE) >= Some(IDLE_SECONDS) {
            true => (allowance_left(pod), "its swap allowance has no more room"),
            false => (0, "the node is under pressure, and it is not idle"),
        };
        let why = if own < left { why } else { why_no_more };
        let bytes = step.bytes.min(own).min(left);
        left -= bytes;
        let cut = (bytes < step.bytes).then(|| format!("; cut from {}: {why}", human(step.bytes)));
        PodOffload {
            namespace: pod.info.namespace.clone(),
            name: pod.info.name.clone(),
            uid: pod.info.uid.clone(),
            bytes,
            hot_bytes: step.hot_bytes,
            reason: step.reason.clone() + &cut.unwrap_or_default(),
        }
    });
    bounded.collect()
}
