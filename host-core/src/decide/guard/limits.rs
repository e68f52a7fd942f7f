//! From the limits that a policy wants to the ones that may be written.

use crate::base::api::{
    Container, ContainerKind, ContainerLimit, Limit, Node, Pod, Qos, Snapshot, SwapBehavior, SwapChoice,
};
use crate::base::text::{human, human_limit};
use crate::decide::config::Swap;
use crate::decide::decision::{ContainerDecision, LimitAction};
use crate::node::kube::states_swap;
use crate::node::sample::Sample;

/// The end of the reason of a limit that was cut for want of a grant.
pub(crate) const NO_GRANT: &str = "no grant in the config allows more than the kubelet gives";

const UNBOUND: &str = "no process is in its cgroup, as under gVisor and Kata, so no limit can be set";

/// One container's target while the rails work on it.
struct Target<'a> {
    container: &'a Container,
    limit: Option<Limit>,
    unbound: bool,
    reason: String,
}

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
    let mut node_room = caps
        .and_then(|caps| caps.node_total)
        .map(|total| total.0)
        .or(node.swap_total_bytes)
        .or(node.swap_capacity_bytes)
        .unwrap_or(0);

    // Oldest first, so that a newcomer cannot take swap that a running pod relies on.
    let mut pods: Vec<_> = sample.pods.iter().zip(&snapshot.pods).collect();
    pods.sort_by(|(a, _), (b, _)| {
        a.info.started_at.unwrap_or(f64::MAX).total_cmp(&b.info.started_at.unwrap_or(f64::MAX))
    });
    let mut decisions = Vec::new();
    for (sampled, pod) in pods {
        let opted_out = opts_out(pod, &wanted) && node.swap_accounting != Some(false);
        let targets = pod.containers.iter().zip(&sampled.info.containers).map(|(container, info)| {
            target(pod, container, &wanted, opted_out, sampled.runs_outside_its_cgroup(info))
        });
        let mut targets: Vec<Target> = targets.collect();
        if let Some(caps) = caps {
            let grant = caps.grants.iter().find(|grant| grant.pods.matches(&sampled.info));
            cap(node, pod, &mut targets, grant.map(|grant| grant.pod_cap.0), &mut node_room);
        }
        decisions.extend(targets.into_iter().map(|Target { container, limit, unbound, reason }| {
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
                kubelet_limit_bytes: Some(match kubelet_gives(node, pod, container) {
                    u64::MAX => Limit::Unlimited,
                    bytes => Limit::Bytes(bytes),
                }),
                write_bytes: step.filter(|&step| Some(step) != current),
                pending: step.zip(limit).is_some_and(|(step, limit)| size(step) > size(limit)),
                unbound,
                opted_out,
                swap_bytes: used,
                reason,
            }
        }));
    }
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
    let containers = snapshot
        .pods
        .iter()
        .flat_map(|pod| pod.containers.iter().map(move |one| (&pod.namespace, &pod.name, &one.name)));
    let planned = containers.map(|key| {
        let index =
            decided.binary_search_by_key(&key, |one| (&one.namespace, &one.pod, &one.container)).ok()?;
        Some(size(decided[index].swap_limit_bytes?) as f64)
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
        answer_for(container, wanted)
            .is_some_and(|answer| answer.extras.iter().any(|(name, _)| name == "opt-out"))
    };
    matches!(pod.swap_choice, SwapChoice::Disabled | SwapChoice::Malformed(_))
        || pod.containers.iter().any(is_marked)
}

fn target<'a>(
    pod: &Pod,
    container: &'a Container,
    wanted: &[ContainerLimit],
    opted_out: bool,
    unbound: bool,
) -> Target<'a> {
    let none = Some(Limit::Bytes(0));
    let (limit, reason) = match answer_for(container, wanted) {
        _ if opted_out && pod.swap_choice == SwapChoice::Disabled => {
            (none, "the pod opts out: swapwarden.io/swap is disabled".into())
        }
        Some(answer) if opted_out && answer.limit == none => (none, answer.reason.clone()),
        _ if opted_out => (none, "the pod opts out".into()),
        _ if unbound => (None, UNBOUND.into()),
        Some(answer) => (answer.limit, answer.reason.clone()),
        None => (None, "the policy leaves it alone".into()),
    };
    Target { container, limit, unbound: unbound && !opted_out, reason }
}

fn size(limit: Limit) -> u64 {
    match limit {
        Limit::Bytes(bytes) => bytes,
        Limit::Unlimited => u64::MAX,
    }
}

/// Cuts what a pod wants above the kubelet's own limits to what the operator allows, in proportion.
fn cap(node: &Node, pod: &Pod, targets: &mut [Target], pod_cap: Option<u64>, node_room: &mut u64) {
    let base = |target: &Target| target.limit.map_or(0, size).min(kubelet_gives(node, pod, target.container));
    let extra = |target: &Target| u128::from(target.limit.map_or(0, size) - base(target));
    // An init container that is not running takes nothing from the others.
    let counts = |target: &Target| {
        target.container.kind != ContainerKind::Init || target.container.usage.swap_limit.is_some()
    };
    let base_total = targets.iter().filter(|target| counts(target)).map(base).fold(0, u64::saturating_add);
    let extra_total: u128 = targets.iter().filter(|target| counts(target)).map(extra).sum();
    let pod_room = pod_cap.unwrap_or(0).saturating_sub(base_total);
    let room = u128::from(pod_room.min(*node_room));
    let why = match pod_cap {
        None => NO_GRANT.into(),
        Some(_) if *node_room < pod_room => "the node's total for grants is used up".into(),
        Some(cap) => format!("the grant allows {} for the pod", human(cap)),
    };
    for target in targets {
        let wanted = extra(target);
        let allowed =
            if counts(target) && extra_total > room { wanted * room / extra_total } else { wanted.min(room) };
        let allowed = u64::try_from(allowed).unwrap_or(u64::MAX);
        if counts(target) {
            *node_room = node_room.saturating_sub(allowed);
        }
        if let Some(limit) = target.limit.filter(|_| u128::from(allowed) < wanted) {
            target.reason = format!("{}; cut from {}: {why}", target.reason, human_limit(limit));
            target.limit = Some(Limit::Bytes(base(target).saturating_add(allowed)));
        }
    }
}

/// What the node's own kubelet writes. A policy has the same formula, but a guard rail cannot ask
/// the policy that it guards against.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the kubelet truncates too")]
pub fn kubelet_gives(node: &Node, pod: &Pod, container: &Container) -> u64 {
    let request = container.request_bytes.unwrap_or(0);
    let ram = node.capacity_bytes.or(node.total_bytes).unwrap_or(0);
    // A kubelet that states no swap, and would, started before swap was turned on.
    let unstated = node.swap_total_bytes.filter(|_| !states_swap(node.kubelet.version.as_deref()));
    let swap = node.swap_capacity_bytes.or(unstated).unwrap_or(0);
    let eligible = pod.qos == Qos::Burstable
        && !pod.critical
        && container.limit_bytes != Some(request)
        && (1..=ram).contains(&request);
    match node.kubelet.swap_behavior {
        SwapBehavior::LimitedSwap if eligible => (request as f64 / ram as f64 * swap as f64) as u64,
        SwapBehavior::NoSwap | SwapBehavior::LimitedSwap => 0,
        SwapBehavior::WorkloadControlledSwap => container.swap_resource_bytes.unwrap_or(0),
        SwapBehavior::UnlimitedSwap => u64::MAX,
    }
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
    match size(target).max(floor.min(size(current))) {
        u64::MAX => Limit::Unlimited,
        bytes => Limit::Bytes(bytes - bytes % page_size.max(1)),
    }
}
