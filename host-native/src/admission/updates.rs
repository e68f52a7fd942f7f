//! Keeps an update from undoing what a dense node needs.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Pod, ResourceRequirements, Toleration};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use swapwarden_core::decide::config::FULL_TAINT;
use swapwarden_core::node::kube::{WRITTEN, Written};

use super::view::KnownNode;
use crate::cluster::marks::{taint, toleration};
use crate::cluster::placement::{runs_on, tolerates};

/// A bare pod's manifest can be applied again. The API server would refuse it for the fields that swapwarden has
/// changed since, so those stay as they are.
pub fn keep_own_changes(pod: &mut Pod, old: &Pod) {
    let record = Written::read(old.annotations());
    if let Some(text) = old.annotations().get(WRITTEN) {
        pod.annotations_mut().entry(WRITTEN.into()).or_insert_with(|| text.clone());
    }
    let Some((spec, before)) = pod.spec.as_mut().zip(old.spec.as_ref()) else { return };
    let containers = spec.containers.iter_mut().zip(&before.containers);
    let init = spec.init_containers.iter_mut().flatten().zip(before.init_containers.iter().flatten());
    for (container, before) in containers.chain(init) {
        if let Some(written) = record.containers.get(&before.name) {
            keep_lowered(&mut container.resources, &before.resources, written);
        }
    }
    keep_lowered(&mut spec.resources, &before.resources, &record.pod);

    let but_for_time = |one: &Toleration| Toleration { toleration_seconds: None, ..one.clone() };
    let present: Vec<Toleration> = spec.tolerations.iter().flatten().map(but_for_time).collect();
    for dropped in before.tolerations.iter().flatten().filter(|one| !present.contains(&but_for_time(one))) {
        spec.tolerations.get_or_insert_default().push(dropped.clone());
    }
    // Only a pod that waits at a gate may change its affinity.
    if before.scheduling_gates.as_ref().is_none_or(Vec::is_empty)
        && let Some(required) = before.affinity.as_ref().and_then(|all| all.node_affinity.as_ref())
    {
        spec.affinity.get_or_insert_default().node_affinity = Some(required.clone());
    }
}

fn keep_lowered(
    resources: &mut Option<ResourceRequirements>,
    before: &Option<ResourceRequirements>,
    written: &BTreeMap<String, Quantity>,
) {
    let Some(requests) = resources.as_mut().and_then(|all| all.requests.as_mut()) else { return };
    for (name, lowered) in before.iter().filter_map(|all| all.requests.as_ref()).flatten() {
        if let Some(request) = requests.get_mut(name).filter(|request| written.get(name) == Some(request)) {
            request.clone_from(lowered);
        }
    }
}

/// A DaemonSet that is rolled out while a node is full would lose its pod there. So it is made to tolerate the taint,
/// but only when its template changes anyway. Returns whether it was.
pub fn keep_on_full_nodes<'a>(
    set: &mut DaemonSet,
    old: Option<&DaemonSet>,
    mut nodes: impl Iterator<Item = &'a KnownNode>,
) -> bool {
    let is_rolled_out = old.is_none_or(|old| old.spec.template != set.spec.template);
    let Some(spec) = set.spec.template.spec.as_mut().filter(|_| is_rolled_out) else { return false };
    let is_exposed = !tolerates(spec, &taint(FULL_TAINT))
        && nodes.any(|node| node.marked.is_full() && runs_on(spec, &node.labels));
    if is_exposed {
        spec.tolerations.get_or_insert_default().push(toleration(taint(FULL_TAINT)));
    }
    is_exposed
}
