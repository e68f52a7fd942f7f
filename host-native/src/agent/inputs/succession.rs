//! Whether another agent will follow this one on its node. If so, brakes and taints stay for it.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{NodeSelectorRequirement, PodSpec, Taint};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::core::{Selector, SelectorExt};
use kube::{Api, Client};
use tokio::time::timeout;

use crate::agent::shared::Shared;

const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Successor {
    Expected,
    /// The agent runs in no DaemonSet, or the API server is away.
    Unknown,
    None,
}

/// Asks the DaemonSet of the agent's own pod.
pub async fn of_this_agent(shared: &Shared, client: Client) -> Successor {
    let (owner, labels, taints) = {
        let cluster = shared.cluster();
        let pod =
            cluster.pods.as_ref().zip(shared.options.pod_uid.as_ref()).and_then(|(pods, uid)| pods.get(uid));
        let pod = pod.filter(|pod| pod.owner_kind.as_deref() == Some("DaemonSet"));
        let owner = pod.and_then(|pod| Some((pod.namespace.clone(), pod.owner_name.clone()?)));
        (owner, cluster.node.as_ref().map(|node| node.labels.clone()), cluster.taints.clone())
    };
    let Some(((namespace, name), labels)) = owner.zip(labels) else { return Successor::Unknown };
    match timeout(PATIENCE, Api::<DaemonSet>::namespaced(client, &namespace).get(&name)).await {
        Ok(Ok(set)) => {
            let spec = set.spec.template.spec;
            let stays = set.metadata.deletion_timestamp.is_none()
                && spec.is_some_and(|spec| tolerates(&spec, &taints) && runs_on(spec, &labels));
            if stays { Successor::Expected } else { Successor::None }
        }
        // Helm takes the permissions away before it deletes the DaemonSet.
        Ok(Err(kube::Error::Api(status))) if matches!(status.code, 401 | 403 | 404) => Successor::None,
        _ => Successor::Unknown,
    }
}

/// A DaemonSet tolerates Kubernetes' own taints unasked.
fn tolerates(spec: &PodSpec, taints: &[Taint]) -> bool {
    let fits = |wanted: &Option<String>, text: &str| {
        wanted.as_deref().is_none_or(|wanted| [text, ""].contains(&wanted))
    };
    let mut binding = taints
        .iter()
        .filter(|one| one.effect != "PreferNoSchedule" && !one.key.starts_with("node.kubernetes.io/"));
    binding.all(|taint| {
        spec.tolerations.iter().flatten().any(|one| {
            let has_value = one.operator.as_deref() == Some("Exists") || one.value == taint.value;
            has_value && fits(&one.key, &taint.key) && fits(&one.effect, &taint.effect)
        })
    })
}

/// A condition that a label selector cannot state, such as `Gt`, counts as not met.
fn runs_on(spec: PodSpec, labels: &BTreeMap<String, String>) -> bool {
    let meets = |conditions: Option<Vec<NodeSelectorRequirement>>| {
        let as_labels = |NodeSelectorRequirement { key, operator, values }| LabelSelectorRequirement {
            key,
            operator,
            values,
        };
        let selector = LabelSelector {
            match_labels: spec.node_selector.clone(),
            match_expressions: conditions.map(|all| all.into_iter().map(as_labels).collect()),
        };
        Selector::try_from(selector).is_ok_and(|selector| selector.matches(labels))
    };
    let required =
        spec.affinity.and_then(|all| all.node_affinity?.required_during_scheduling_ignored_during_execution);
    required.map_or_else(
        || meets(None),
        |required| required.node_selector_terms.into_iter().any(|term| meets(term.match_expressions)),
    )
}
