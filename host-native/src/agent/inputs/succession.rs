//! Whether another agent will follow this one on its node. If so, brakes and taints stay for it.

use std::time::Duration;

use k8s_openapi::api::apps::v1::DaemonSet;
use kube::{Api, Client};
use tokio::time::timeout;

use crate::agent::shared::Shared;
use crate::cluster::placement::{is_passing, runs_on, tolerates};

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
        let pod = pod.filter(|pod| pod.is_of_daemon_set());
        let owner = pod.and_then(|pod| Some((pod.namespace.clone(), pod.owner_name.clone()?)));
        (owner, cluster.node.as_ref().map(|node| node.labels.clone()), cluster.marked.taints.clone())
    };
    let Some(((namespace, name), labels)) = owner.zip(labels) else { return Successor::Unknown };
    match timeout(PATIENCE, Api::<DaemonSet>::namespaced(client, &namespace).get(&name)).await {
        Ok(Ok(set)) => {
            let spec = set.spec.template.spec;
            let stays = set.metadata.deletion_timestamp.is_none()
                && spec.is_some_and(|spec| {
                    runs_on(&spec, &labels)
                        && taints.iter().all(|taint| is_passing(taint) || tolerates(&spec, taint))
                });
            if stays { Successor::Expected } else { Successor::None }
        }
        // Helm takes the permissions away before it deletes the DaemonSet.
        Ok(Err(kube::Error::Api(status))) if matches!(status.code, 401 | 403 | 404) => Successor::None,
        _ => Successor::Unknown,
    }
}
