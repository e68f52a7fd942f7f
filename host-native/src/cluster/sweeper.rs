//! Removes the agents' marks when the chart is uninstalled, or stops enforcing. A node that the scheduler would then
//! overfill gets the taint of a full one.
//!
//! Helm takes the agents' permissions away before their pods are told to stop, and an agent on a dead
//! node removes nothing. So one idle pod has a service account, a role and a binding that Helm keeps.
//! When its own Deployment goes, it sweeps the Nodes and then deletes those three.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Node, ServiceAccount};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use super::Cluster;
use super::marks::{self, Marked};

/// The name of the Deployment, the service account, the role and the binding.
const NAME: &str = "swapwarden-sweeper";
/// Long enough for Helm to finish, after which no agent can set a taint again.
const PAUSE: Duration = Duration::from_secs(2);
/// They fit into the pod's grace period.
const ATTEMPTS: u32 = 20;

impl Cluster {
    /// Waits for SIGTERM, and sweeps unless the pod is only being replaced.
    pub async fn sweep_at_uninstall(&self) -> Result<()> {
        let mut terminate = signal(SignalKind::terminate())?;
        tracing::info!("waiting for the Deployment {}/{NAME} to be deleted", self.agent_namespace);
        terminate.recv().await;
        for _ in 1..ATTEMPTS {
            match self.sweep().await {
                Ok(()) => return Ok(()),
                Err(error) => tracing::warn!("{error:#}; trying again"),
            }
            sleep(PAUSE).await;
        }
        self.sweep().await
    }

    async fn sweep(&self) -> Result<()> {
        if !self.is_installed().await? {
            sleep(PAUSE).await;
            self.unmark_all().await?;
            // A new release adopts what Helm has kept.
            if !self.is_installed().await? {
                return self.give_up_access().await;
            }
        }
        tracing::info!("the Deployment is still there, so its next pod takes over");
        Ok(())
    }

    async fn is_installed(&self) -> Result<bool> {
        let deployments: Api<Deployment> = Api::namespaced(self.client.clone(), &self.agent_namespace);
        let own = self.ask("get deployments", async || deployments.get_opt(NAME).await).await?;
        Ok(own.is_some_and(|own| own.metadata.deletion_timestamp.is_none()))
    }

    /// One Node that fails does not keep the others tainted.
    async fn unmark_all(&self) -> Result<()> {
        let nodes: Api<Node> = Api::all(self.client.clone());
        let if_marked = |node: Node| {
            let marked = Marked::of(&node);
            Ok(marked.corrected(&marked.unguarded()).map(|_| node.name_any()))
        };
        let mut outcome = Ok(());
        for name in self.list("list nodes", nodes.clone(), ListParams::default(), if_marked).await? {
            let removal = marks::correct(&nodes, &name, Marked::unguarded).await;
            outcome = outcome.and(removal.map(drop).with_context(|| format!("node {name}")));
        }
        outcome
    }

    /// Deleting any of the three ends the right to delete the others, so the garbage collector gets two.
    async fn give_up_access(&self) -> Result<()> {
        let bindings: Api<ClusterRoleBinding> = Api::all(self.client.clone());
        let binding = self.ask("get clusterrolebindings", async || bindings.get(NAME).await).await?;
        self.hand_to(&binding, Api::<ClusterRole>::all(self.client.clone())).await?;
        self.hand_to(&binding, Api::<ServiceAccount>::namespaced(self.client.clone(), &self.agent_namespace))
            .await?;
        let delete = async || bindings.delete(NAME, &DeleteParams::background()).await;
        self.ask("delete clusterrolebindings", delete).await?;
        tracing::info!("the nodes are swept, and the sweeper's own access is deleted");
        Ok(())
    }

    async fn hand_to<K>(&self, owner: &ClusterRoleBinding, api: Api<K>) -> Result<()>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
    {
        let owned = Patch::Merge(json!({"metadata": {"ownerReferences": [owner.owner_ref(&())]}}));
        let patch = async || api.patch(NAME, &PatchParams::default(), &owned).await;
        self.ask(&format!("patch {}", K::plural(&())), patch).await.map(drop)
    }
}
