//! From the limits that a policy wants to the ones that may be written.

use super::grants::{self, Target, kubelet_gives};
use crate::base::api::{Container, ContainerLimit, Limit, Pod, Snapshot, SwapChoice};
use crate::base::text::human;
use crate::base::units::whole;
use crate::decide::config::Swap;
use crate::decide::decision::{ContainerDecision, LimitAction};
use crate::decide::promises::OWED_SWAP;
use crate::decide::snapshot::reading;
use crate::node::sample::Sample;

const UNBOUND: &str = "no process is in its cgroup, as under gVisor and Kata, so no limit can be set";

/// Applies opt-outs, the operator's caps and gradual lowering to a policy's checked answer.
pub fn container_limits(
    sample: &Sample,
    snapshot: &Snapshot,
    mut wanted: Vec<ContainerLimit>,
    caps: Option<&Swap>,
) -> Vec<ContainerDecision> {
    let node = &snapshot.node;
    wanted.sort_by_key(|limit| limit.id);
    let margin = caps.map_or(Swap::default().lowering_margin, |caps| caps.lowering_margin).0;

    // Oldest first, so that a newcomer cannot take swap that a running pod relies on.
    let mut pods: Vec<_> = sample.pods.iter().zip(&snapshot.pods).collect();
    pods.sort_by(|(a, _), (b, _)| {
        a.info.started_at.unwrap_or(f64::MAX).total_cmp(&b.info.started_at.unwrap_or(f64::MAX))
    });
    let mut targets = Vec::new();
    for (sampled, pod) in pods {
        let (first, opted_out) =
            (targets.len(), opts_out(pod, &wanted) && node.swap_accounting != Some(false));
        targets.extend(pod.containers.iter().zip(&sampled.info.containers).map(|(container, info)| {
            target(pod, container, &wanted, opted_out, sampled.runs_outside_its_cgroup(info))
        }));
        if let Some(caps) = caps {
            let grant = caps.grants.iter().find(|grant| grant.pods.matches(&sampled.info));
            grants::cap_pod(node, &mut targets[first..], grant.map(|grant| grant.pod_cap.0));
        }
    }
    if let Some(caps) = caps {
        grants::share_node_total(node, &mut targets, caps);
    }
    let decisions =
        targets.into_iter().map(|Target { pod, container, limit, unbound, opted_out, reason }| {
            let (current, used) = (container.usage.swap_limit, container.usage.swap_bytes);
            let used_for_lowering = if opted_out { Some(0) } else { used };
            let step = limit.zip(current).map(|(limit, current)| {
                next_write(limit, current, used_for_lowering, margin, sample.page_size())
            });
            ContainerDecision {
                namespace: pod.namespace.clone(),
                pod: pod.name.clone(),
                container: container.name.clone(),
                action: if limit.is_some() { LimitAction::Set } else { LimitAction::Leave },
                swap_limit_bytes: limit.or(current),
                current_limit_bytes: current,
                kubelet_limit_bytes: Some(Limit::up_to(kubelet_gives(node, pod, container))),
                write_bytes: step.filter(|&step| Some(step) != current),
                pending: step.zip(limit).is_some_and(|(step, limit)| step.most() > limit.most()),
                unbound,
                opted_out,
                swap_bytes: used,
                reason,
            }
        });
    let mut decisions: Vec<ContainerDecision> = decisions.collect();
    decisions.sort_by(|a, b| (&a.namespace, &a.pod, &a.container).cmp(&(&b.namespace, &b.pod, &b.container)));
    decisions
}

/// The limit that each container of the snapshot is going to get, in their order. No limit is 2^64.
pub fn planned_limits(
    sample: &Sample,
    snapshot: &Snapshot,
    wanted: Vec<ContainerLimit>,
    caps: Option<&Swap>,
) -> Vec<Option<f64>> {
    let decided = container_limits(sample, snapshot, wanted, caps);
    let containers = snapshot.pods.iter().flat_map(|pod| pod.containers.iter().map(move |one| (pod, one)));
    let planned = containers.map(|(pod, container)| {
        let key = (&pod.namespace, &pod.name, &container.name);
        let one = &decided
            [decided.binary_search_by_key(&key, |one| (&one.namespace, &one.pod, &one.container)).ok()?];
        // Only the pod's own limit binds a sandboxed container.
        Some(if one.unbound { pod.usage.swap_limit } else { one.swap_limit_bytes }?.most() as f64)
    });
    planned.collect()
}

fn answer_for<'a>(container: &Container, wanted: &'a [ContainerLimit]) -> Option<&'a ContainerLimit> {
    wanted.binary_search_by_key(&container.id, |limit| limit.id).ok().map(|index| &wanted[index])
}

/// By its annotation, or by the policy's word for one of its containers. A misspelt `disabled` must not let a
/// secret reach the disk.
fn opts_out(pod: &Pod, wanted: &[ContainerLimit]) -> bool {
    let is_marked = |container| {
        answer_for(container, wanted).is_some_and(|answer| reading(&answer.extras, "opt-out").is_some())
    };
    matches!(pod.swap_choice, SwapChoice::Disabled | SwapChoice::Malformed(_))
        || pod.containers.iter().any(is_marked)
}

/// A lowered request is safe only with swap, so `density` gives that whatever the policy answers, unless the operator
/// has chosen the amount with `swap-for`.
fn target<'a>(
    pod: &'a Pod,
    container: &'a Container,
    wanted: &[ContainerLimit],
    opted_out: bool,
    unbound: bool,
) -> Target<'a> {
    let none = Some(Limit::Bytes(0));
    let answer = answer_for(container, wanted);
    let is_less = |owed: &u64| {
        answer.is_none_or(|answer| {
            reading(&answer.extras, "by-selector").is_none()
                && answer.limit.is_none_or(|limit| limit.most() < *owed)
        })
    };
    let owed = reading(&container.extras, OWED_SWAP).map(whole).filter(is_less);
    let (limit, reason) = match answer {
        _ if opted_out && pod.swap_choice == SwapChoice::Disabled => {
            (none, "the pod opts out: swapwarden.io/swap is disabled".into())
        }
        Some(answer) if opted_out && answer.limit == none => (none, answer.reason.clone()),
        _ if opted_out => (none, "the pod opts out".into()),
        _ if unbound => (None, UNBOUND.into()),
        _ if let Some(bytes) = owed => {
            (Some(Limit::Bytes(bytes)), format!("density: the {} that its owner requested", human(bytes)))
        }
        Some(answer) => (answer.limit, answer.reason.clone()),
        None => (None, "the policy leaves it alone".into()),
    };
    Target { pod, container, limit, unbound: unbound && !opted_out, opted_out, reason }
}

/// The limit that should be in force after this round, rounded to pages as the kernel will.
///
/// A limit below the swap in use stops all swap-out, which can get the container OOM-killed. So a
/// lower target is approached by following the use down, and never by raising the limit.
pub fn next_write(target: Limit, current: Limit, used: Option<u64>, margin: u64, page_size: u64) -> Limit {
    let floor = match used {
        Some(0) => 0,
        Some(used) => used.saturating_add(margin),
        None => u64::MAX,
    };
    Limit::up_to(target.most().max(floor.min(current.most()))).in_pages(page_size)
}
