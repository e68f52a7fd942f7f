//! From the steps of offloading that a policy wants to the ones that may be taken.

use super::ledger::Ledger;
use crate::base::api::{Level, Limit, OffloadStep, SwapChoice};
use crate::base::text::human;
use crate::decide::config::Offload;
use crate::decide::remedies::PodOffload;
use crate::node::kube::annotations;
use crate::node::readings::Counters;
use crate::node::sample::{PodSample, Sample};

/// All steps of one round together take at most this, or a hundredth of RAM if that is more.
const ROUND_BYTES: u64 = 256 << 20;

/// Whether the config chooses the pod, and nothing speaks against it.
pub fn may_be_offloaded(pod: &PodSample, rules: &Offload) -> bool {
    let info = &pod.info;
    rules.pods.iter().any(|selector| selector.matches(info))
        && matches!(annotations::swap_choice(info), SwapChoice::Unstated | SwapChoice::Enabled)
        && !(info.is_critical() || info.terminating)
}

/// What the limits in force still let the pod move to swap. An unknown limit allows nothing.
fn allowance_left(pod: &PodSample) -> u64 {
    let room = |counters: &Counters| match counters.swap_limit {
        Some(Limit::Bytes(limit)) => Some(limit.saturating_sub(counters.swap.unwrap_or(0))),
        Some(Limit::Unlimited) => Some(u64::MAX),
        None => None,
    };
    let of_containers = pod.containers.values().filter_map(|one| room(one)).fold(0, u64::saturating_add);
    pod.counters.as_ref().and_then(room).map_or(of_containers, |own| own.min(of_containers))
}

/// Cuts each checked step to the pod's allowance, and all of them to what the round and the day have left.
pub fn bound_offload(
    sample: &Sample,
    steps: &[OffloadStep],
    level: Level,
    rules: &Offload,
    ledger: &Ledger,
) -> Vec<PodOffload> {
    let written = ledger.offloaded.iter().map(|&(_, bytes)| bytes).fold(0, u64::saturating_add);
    let bounds = [
        (if level == Level::None { u64::MAX } else { 0 }, "the node is under pressure"),
        (rules.max_per_day.0.saturating_sub(written), "offload.maxPerDay is used up"),
        (sample.machine.swap_free.unwrap_or(0), "the node's swap is full"),
        (ROUND_BYTES.max(sample.machine.total.unwrap_or(0) / 100), "other pods come first"),
    ];
    let (mut left, why_no_more) = bounds.into_iter().min_by_key(|&(bytes, _)| bytes).unwrap_or_default();
    let chosen = steps.iter().filter_map(|step| Some((step, sample.pods.get(step.id as usize)?)));
    let bounded = chosen.filter(|(_, pod)| may_be_offloaded(pod, rules)).map(|(step, pod)| {
        let own = allowance_left(pod);
        let why = if own < left { "its swap allowance has no more room" } else { why_no_more };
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
