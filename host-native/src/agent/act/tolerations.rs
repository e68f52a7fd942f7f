//! Has the pods of a dense node tolerate the agent's taints. A descheduler would otherwise empty the node as soon as
//! it has one. The pods are bound already, so nothing else changes for them.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use crate::agent::shared::Shared;
use crate::cluster::marks::{taint, toleration};
use crate::cluster::placement::tolerates;

/// The longest that a taint waits for this.
const PATIENCE: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_secs(30);
/// The kubelet's own updates of a starting pod can conflict with a patch.
const ATTEMPTS: usize = 3;

#[derive(Default)]
pub struct Tolerations {
    keys: Vec<String>,
    /// The UIDs of the pods that tolerate them.
    done: BTreeSet<String>,
    failed_at: Option<Instant>,
    is_behind: bool,
}

impl Tolerations {
    /// How soon [`add`](Self::add) has more to do, if no pod changes.
    pub fn pause(&self) -> Duration {
        if self.is_behind { Duration::ZERO } else { RETRY }
    }

    pub async fn add(&mut self, shared: &Shared, client: &Client) {
        let keys = shared.progress().tolerated.clone();
        self.is_behind = false;
        if keys.is_empty() || self.failed_at.is_some_and(|failed| failed.elapsed() < RETRY) {
            return;
        } else if keys != self.keys {
            *self = Tolerations { keys, ..Tolerations::default() };
        }
        let (deadline, mut failure) = (Instant::now() + PATIENCE, None);
        for (uid, namespace, name) in self.lacking(shared) {
            let pods = Api::namespaced(client.clone(), &namespace);
            match timeout_at(deadline, add_to(&pods, &name, &self.keys)).await {
                Ok(Ok(())) => drop(self.done.insert(uid)),
                Ok(Err(error)) => failure = Some(error),
                Err(_) => {
                    self.is_behind = failure.is_none();
                    break;
                }
            }
        }
        if let Some(error) = failure {
            shared.metrics.count_api_error("taint");
            if self.failed_at.replace(Instant::now()).is_none() {
                tracing::warn!(
                    error = format!("{error:#}"),
                    "a pod cannot be made to tolerate the agent's taints"
                );
            }
        }
    }

    /// Each pod's UID, namespace and name. A descheduler spares critical pods and those of a DaemonSet.
    fn lacking(&mut self, shared: &Shared) -> Vec<(String, String, String)> {
        let cluster = shared.cluster();
        let Some(pods) = &cluster.pods else { return Vec::new() };
        self.done.retain(|uid| pods.contains_key(uid));
        let exposed =
            pods.values().filter(|pod| !(pod.is_critical() || pod.is_of_daemon_set() || pod.terminating));
        let lacking = exposed.filter(|pod| !self.done.contains(&pod.uid));
        lacking.map(|pod| (pod.uid.clone(), pod.namespace.clone(), pod.name.clone())).collect()
    }
}

async fn add_to(pods: &Api<Pod>, name: &str, keys: &[String]) -> Result<()> {
    let mut attempts = 1..;
    loop {
        let Some(Pod { metadata, spec: Some(spec), .. }) = pods.get_opt(name).await? else { return Ok(()) };
        let missing: Vec<_> =
            keys.iter().map(|key| taint(key)).filter(|taint| !tolerates(&spec, taint)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let all: Vec<_> =
            spec.tolerations.into_iter().flatten().chain(missing.into_iter().map(toleration)).collect();
        let patch =
            json!({"metadata": {"resourceVersion": metadata.resource_version}, "spec": {"tolerations": all}});
        match pods.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await {
            Err(kube::Error::Api(status)) if status.code == 409 && attempts.next() < Some(ATTEMPTS) => {}
            outcome => return Ok(outcome.map(drop)?),
        }
    }
}
