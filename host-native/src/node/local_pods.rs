//! The pods as a node's own files show them, for when there is no cluster to ask.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{NodeRoot, cgroups};
use crate::sandbox::limited::read_limited;

/// What the operator has to know about such pods.
pub const CAVEAT: &str = "no pod objects in the input: names are from /var/log and requests from the kubelet's \
    checkpoint, where those can be read; priorities, labels, annotations and owners are unknown";
const MAX_CHECKPOINT_BYTES: usize = 16 << 20;

/// A PodList with a pod for each pod cgroup, and in it the containers that run.
pub fn list(root: &NodeRoot) -> Value {
    // The kubelet names these NAMESPACE_POD_UID and POD_NAMESPACE_CONTAINER-ID.log.
    let pod_names = by_suffix(&root.path("var/log/pods"), '_');
    let container_names = by_suffix(&root.path("var/log/containers"), '-');
    let allocated = allocations(root).unwrap_or_default();
    let pods = cgroups::kubepods(root).map(|kubepods| cgroups::pods(&kubepods)).unwrap_or_default();
    let pods = pods.iter().filter_map(|(uid, cgroup)| {
        let named = pod_names.get(uid).and_then(|name| name.split_once('_'));
        let (namespace, name) = named.unwrap_or(("unknown", uid));
        let containers = cgroups::containers(cgroup).filter_map(|(id, _)| match container_names.get(&id) {
            Some(log) => Some((log.rsplit('_').next()?.to_owned(), id)),
            // Where there are logs, the one container with none is the sandbox.
            None => named.is_none().then(|| (id.chars().take(12).collect(), id)),
        });
        let containers: BTreeMap<String, String> = containers.collect();
        let resources = &allocated["entries"][uid]["ContainerResources"];
        let specs = containers.keys().map(|name| json!({"name": name, "resources": resources[name]}));
        let statuses = containers.iter().map(|(name, id)| json!({"name": name, "containerID": id}));
        let group = cgroup.parent()?.file_name()?.to_string_lossy();
        let qos = [("besteffort", "BestEffort"), ("burstable", "Burstable")].into_iter().find(|(word, _)| group.contains(word));
        // A static pod's UID is a hash, with no dashes.
        let source = if uid.contains('-') { "api" } else { "file" };
        (!containers.is_empty()).then(|| {
            json!({
                "metadata": {"namespace": namespace, "name": name, "uid": uid, "annotations": {"kubernetes.io/config.source": source}},
                "spec": {"containers": specs.collect::<Value>()},
                "status": {"phase": "Running", "qosClass": qos.map_or("Guaranteed", |(_, class)| class), "containerStatuses": statuses.collect::<Value>()},
            })
        })
    });
    json!({"kind": "PodList", "items": pods.collect::<Value>()})
}

/// The names in a folder, split at their last `separator`: the front by the back.
fn by_suffix(folder: &Path, separator: char) -> BTreeMap<String, String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let pairs = entries.filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let (front, back) = name.trim_end_matches(".log").rsplit_once(separator)?;
        Some((back.into(), front.into()))
    });
    pairs.collect()
}

/// The resources that the kubelet has admitted, which it keeps from 1.33 on.
fn allocations(root: &NodeRoot) -> Option<Value> {
    let bytes =
        read_limited(&root.path("var/lib/kubelet/allocated_pods_state"), MAX_CHECKPOINT_BYTES).ok()?;
    serde_json::from_str(serde_json::from_slice::<Value>(&bytes).ok()?["data"].as_str()?).ok()
}
