//! Reaches the agent's loopback port by port-forward.

use anyhow::{Context, Result, anyhow, bail};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::Request;
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, ListParams};
use swapwarden_core::base::syntax::MAX_FILE_BYTES;
use swapwarden_core::base::text::excerpt;
use tokio::io::{AsyncRead, AsyncWrite};

use super::Cluster;
use super::api::check_node_name;

/// The label of the agent's pods.
const AGENT_LABEL: (&str, &str) = ("app.kubernetes.io/name", "swapwarden");
/// Where the agent serves samples and recordings, unless its pod has a port named `inspect`.
pub const INSPECT_PORT: u16 = 9736;

/// A running agent.
pub struct AgentPod {
    pub name: String,
    port: u16,
}

impl Cluster {
    /// The agent, if this pod is it. Any tenant can set the label, so the namespace has to match too.
    pub(super) fn as_agent(&self, pod: &Pod) -> Option<AgentPod> {
        let (metadata, (key, value)) = (&pod.metadata, AGENT_LABEL);
        let is_agent = metadata.namespace.as_ref() == Some(&self.agent_namespace)
            && metadata.labels.as_ref()?.get(key)? == value
            && metadata.deletion_timestamp.is_none()
            && pod.status.as_ref()?.phase.as_deref() == Some("Running");
        let mut ports =
            pod.spec.iter().flat_map(|spec| &spec.containers).flat_map(|one| one.ports.iter().flatten());
        let named = ports.find(|port| port.name.as_deref() == Some("inspect"));
        let port = named.and_then(|port| port.container_port.try_into().ok()).unwrap_or(INSPECT_PORT);
        Some(AgentPod { name: metadata.name.clone().filter(|_| is_agent)?, port })
    }

    /// One of the pages of the agent on a node.
    pub async fn page_of_agent_on(&self, node: &str, path: &str) -> Result<Bytes> {
        check_node_name(node)?;
        let pods = Api::namespaced(self.client.clone(), &self.agent_namespace);
        let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
        let agents = self.list("list pods", pods, on_node, |pod| Ok(self.as_agent(&pod))).await?;
        let agent = agents.first().with_context(|| {
            let (key, value) = AGENT_LABEL;
            format!(
                "no agent runs on node {node}: no pod in namespace {} there has the label {key}={value}",
                self.agent_namespace
            )
        })?;
        self.agent_page(agent, path).await
    }

    pub(super) async fn agent_page(&self, agent: &AgentPod, path: &str) -> Result<Bytes> {
        let pods: Api<Pod> = Api::namespaced(self.client.clone(), &self.agent_namespace);
        let open = async || pods.portforward(&agent.name, &[agent.port]).await;
        let mut forwarder = self.ask("get and create pods/portforward", open).await?;
        let stream = forwarder.take_stream(agent.port).context("the port was not forwarded")?;
        let page = tokio::time::timeout(self.timeout, get(stream, path)).await;
        forwarder.abort();
        let page = page
            .unwrap_or_else(|_| Err(anyhow!("no answer in {:?}; --request-timeout sets that", self.timeout)));
        page.with_context(|| format!("the agent {} on port {}", agent.name, agent.port))
    }
}

async fn get(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, path: &str) -> Result<Bytes> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let request = Request::get(path).header("host", "localhost").body(Empty::<Bytes>::new())?;
    let (head, body) = sender.send_request(request).await?.into_parts();
    let body = Limited::new(body, MAX_FILE_BYTES).collect().await.map_err(|error| anyhow!(error))?.to_bytes();
    if !head.status.is_success() {
        bail!("{} ({})", excerpt(String::from_utf8_lossy(&body).trim(), 300), head.status);
    }
    Ok(body)
}
