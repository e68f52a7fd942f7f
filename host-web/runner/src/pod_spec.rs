//! Applies a user's changes to what a pod asks for.

use playground_model::scene::{Choice, PodEdit};
use swapwarden_core::base::api::{ContainerKind, Limit};
use swapwarden_core::node::kube::annotations::SWAP;
use swapwarden_core::node::kube::{ContainerInfo, PodInfo};
use swapwarden_core::node::sample::PodSample;

use crate::memory::{clamp, pod_limit};

pub fn edit(pod: &mut PodSample, edit: &PodEdit) {
    let info = &mut pod.info;
    info.priority = edit.priority.unwrap_or(info.priority);
    match edit.choice {
        Some(Choice::Unstated) => drop(info.annotations.remove(SWAP)),
        Some(Choice::Enabled) => drop(info.annotations.insert(SWAP.into(), "enabled".into())),
        Some(Choice::Disabled) => drop(info.annotations.insert(SWAP.into(), "disabled".into())),
        None => {}
    }
    if edit.request.or(edit.limit).is_none() {
        return;
    }
    if info.has_pod_level_resources {
        let stated =
            |bytes: Option<u64>, before| bytes.map_or(before, |bytes| Some(bytes).filter(|&bytes| bytes > 0));
        info.pod_level_request = stated(edit.request, info.pod_level_request);
        info.pod_level_limit = stated(edit.limit, info.pod_level_limit);
    } else {
        if let Some(bytes) = edit.request {
            share_out(info, bytes, |container| &mut container.request);
        }
        if let Some(bytes) = edit.limit {
            share_out(info, bytes, |container| &mut container.limit);
        }
    }
    info.qos = info.class_by_memory();
    if edit.limit.is_some() {
        let in_force = |bytes: Option<u64>| Some(bytes.map_or(Limit::Unlimited, Limit::Bytes));
        pod.counters.iter_mut().for_each(|counters| counters.memory_limit = in_force(pod_limit(info)));
        for container in &info.containers {
            pod.containers
                .entry(container.name.clone())
                .and_modify(|one| one.memory_limit = in_force(container.limit));
        }
    }
}

/// Divides a request or a limit among the lasting containers as their requests are divided.
fn share_out(pod: &mut PodInfo, bytes: u64, field: fn(&mut ContainerInfo) -> &mut Option<u64>) {
    let weight = |one: &ContainerInfo| i128::from(one.request.unwrap_or(0).max(1));
    let mut weights: i128 =
        pod.containers.iter().filter(|one| one.kind != ContainerKind::Init).map(weight).sum();
    let mut left = i128::from(bytes);
    for container in &mut pod.containers {
        let share = if container.kind == ContainerKind::Init {
            field(container).unwrap_or(0).min(bytes)
        } else {
            let share = left * weight(container) / weights;
            (left, weights) = (left - share, weights - weight(container));
            clamp(share)
        };
        *field(container) = Some(share).filter(|&share| share > 0);
    }
}
