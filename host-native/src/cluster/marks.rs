//! Setting and removing swapwarden's taints and annotations on one Node.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Node, Taint, Toleration};
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use swapwarden_core::decide::config::{self, FULL_TAINT};
use tokio::time::timeout;

/// Marks a taint as the agent's, so that it is still found after its key has been changed. The
/// chart's admission policy knows its taints in the same way.
const VALUE: &str = "swapwarden";
/// The largest factor for which the node's agent enforces, with swap. The webhook waits for it.
const FACTOR: &str = "swapwarden.io/density-factor";
const LOWERED: &str = "swapwarden.io/lowered-requests";
/// Autoscalers go by requests, and would drain a full node as underused.
const HOLDS: [&str; 2] =
    ["karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/scale-down-disabled"];
/// Lists those of `HOLDS` that are the agent's, and not the operator's.
const OWN_HOLDS: &str = "swapwarden.io/holds";
const ANNOTATIONS: [&str; 5] = [FACTOR, LOWERED, OWN_HOLDS, HOLDS[0], HOLDS[1]];
const PATIENCE: Duration = Duration::from_secs(5);

/// What a Node should have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    /// The keys of its taints.
    pub taints: Vec<String>,
    /// The factor that it carries.
    pub factor: Option<f64>,
    /// It runs pods with lowered requests.
    pub has_lowered_pods: bool,
    /// Autoscalers are to leave it alone.
    pub is_held: bool,
}

/// What a Node has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marked {
    /// All its taints.
    pub taints: Vec<Taint>,
    annotations: BTreeMap<String, String>,
}

/// Whether an agent has set it.
pub fn is_own(taint: &Taint) -> bool {
    taint.value.as_deref() == Some(VALUE) || taint.key == config::Taint::default().key
}

/// The agent's taint with this key.
pub fn taint(key: &str) -> Taint {
    Taint { key: key.into(), value: Some(VALUE.into()), effect: "NoSchedule".into(), time_added: None }
}

/// A toleration of just that taint.
pub fn toleration(Taint { key, value, effect, .. }: Taint) -> Toleration {
    Toleration {
        key: Some(key),
        operator: Some("Equal".into()),
        value,
        effect: Some(effect),
        toleration_seconds: None,
    }
}

impl Marked {
    /// Those of this Node.
    pub fn of(node: &Node) -> Marked {
        let known =
            ANNOTATIONS.iter().filter_map(|&key| Some((key.into(), node.annotations().get(key)?.clone())));
        let taints = node.spec.as_ref().and_then(|spec| spec.taints.clone());
        Marked { taints: taints.unwrap_or_default(), annotations: known.collect() }
    }

    /// Whether it has the taint of a full node.
    pub fn is_full(&self) -> bool {
        self.taints.iter().any(|taint| taint.key == FULL_TAINT)
    }

    /// The factor that its agent has announced.
    pub fn factor(&self) -> Option<f64> {
        self.annotations.get(FACTOR)?.parse().ok()
    }

    /// Whether the scheduler would overfill the node if no agent guarded it.
    pub fn needs_a_guard(&self) -> bool {
        self.is_full() || self.annotations.contains_key(LOWERED)
    }

    /// What it should have once no agent enforces.
    pub fn unguarded(&self) -> Marks {
        Marks {
            taints: self.needs_a_guard().then(|| FULL_TAINT.into()).into_iter().collect(),
            ..Marks::default()
        }
    }

    /// What it would have, if that is a change.
    pub fn corrected(&self, wanted: &Marks) -> Option<Marked> {
        let stays = |taint: &&Taint| !is_own(taint) || wanted.taints.contains(&taint.key);
        let is_missing = |key: &&String| {
            !self.taints.iter().any(|taint| taint.key == **key && taint.effect == "NoSchedule")
        };
        let added = wanted.taints.iter().filter(is_missing).map(|key| taint(key));
        let taints = self.taints.iter().filter(stays).cloned().chain(added).collect();
        Some(Marked { taints, annotations: self.annotations_for(wanted) })
            .filter(|corrected| corrected != self)
    }

    fn annotations_for(&self, wanted: &Marks) -> BTreeMap<String, String> {
        let was_own = |key: &str| self.annotations.get(OWN_HOLDS).is_some_and(|own| own.contains(key));
        let (foreign, own): (Vec<&str>, Vec<&str>) =
            HOLDS.into_iter().partition(|&key| self.annotations.contains_key(key) && !was_own(key));
        let own = if wanted.is_held { own } else { Vec::new() };
        let states = [
            (FACTOR, wanted.factor.map(|factor| factor.to_string())),
            (LOWERED, wanted.has_lowered_pods.then(|| "true".into())),
            (OWN_HOLDS, (!own.is_empty()).then(|| own.join(","))),
        ];
        (foreign.into_iter().map(|key| (key, self.annotations.get(key).cloned())))
            .chain(own.iter().map(|&key| (key, Some("true".into()))))
            .chain(states)
            .filter_map(|(key, value)| Some((key.into(), value?)))
            .collect()
    }
}

/// Corrects a Node, and returns what it has then. Its taints are one list, so the resource version guards those that
/// others have just added.
pub async fn correct(nodes: &Api<Node>, name: &str, wanted: impl Fn(&Marked) -> Marks) -> Result<Marked> {
    let node = timeout(PATIENCE, nodes.get(name)).await??;
    let marked = Marked::of(&node);
    let wanted = wanted(&marked);
    let Some(corrected) = marked.corrected(&wanted) else { return Ok(marked) };
    let annotations: BTreeMap<&str, Option<&String>> =
        ANNOTATIONS.into_iter().map(|key| (key, corrected.annotations.get(key))).collect();
    let patch = json!({
        "metadata": {"resourceVersion": node.metadata.resource_version, "annotations": annotations},
        "spec": {"taints": corrected.taints},
    });
    timeout(PATIENCE, nodes.patch(name, &PatchParams::default(), &Patch::Merge(patch))).await??;
    if corrected.taints != marked.taints {
        let key = Some(wanted.taints.join(",")).filter(|keys| !keys.is_empty());
        tracing::info!(node = name, key, "taint {}", if key.is_some() { "set" } else { "removed" });
    }
    Ok(corrected)
}
