//! Setting and removing swapwarden's taints on one Node.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Node, Taint};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use swapwarden_core::decide::config;
use tokio::time::timeout;

/// Marks a taint as the agent's, so that it is still found after its key has been changed. The
/// chart's admission policy knows its taints in the same way.
const VALUE: &str = "swapwarden";
const PATIENCE: Duration = Duration::from_secs(5);

/// The taints that a node should have, if they differ from those that it has. `wanted` are keys.
pub fn corrected(taints: &[Taint], wanted: &[String]) -> Option<Vec<Taint>> {
    let default_key = config::Taint::default().key;
    let is_stale = |taint: &Taint| {
        (taint.value.as_deref() == Some(VALUE) || taint.key == default_key) && !wanted.contains(&taint.key)
    };
    let is_missing =
        |key: &&String| !taints.iter().any(|taint| taint.key == **key && taint.effect == "NoSchedule");
    let added = wanted.iter().filter(is_missing).map(|key| Taint {
        key: key.clone(),
        value: Some(VALUE.into()),
        effect: "NoSchedule".into(),
        time_added: None,
    });
    let corrected: Vec<Taint> =
        taints.iter().filter(|taint| !is_stale(taint)).cloned().chain(added).collect();
    (corrected != taints).then_some(corrected)
}

/// Corrects a Node, and returns its taints. They are one list, so the resource version guards those
/// that others have just added.
pub async fn correct(nodes: &Api<Node>, name: &str, wanted: &[String]) -> Result<Vec<Taint>> {
    let node = timeout(PATIENCE, nodes.get(name)).await??;
    let taints = node.spec.and_then(|spec| spec.taints).unwrap_or_default();
    let Some(corrected) = corrected(&taints, wanted) else { return Ok(taints) };
    let patch = json!({"metadata": {"resourceVersion": node.metadata.resource_version}, "spec": {"taints": corrected}});
    timeout(PATIENCE, nodes.patch(name, &PatchParams::default(), &Patch::Merge(patch))).await??;
    let key = Some(wanted.join(",")).filter(|keys| !keys.is_empty());
    tracing::info!(node = name, key, "taint {}", if key.is_some() { "set" } else { "removed" });
    Ok(corrected)
}
