//! One node of the live cluster, as a sample.

use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::{Context, Error, Result, anyhow};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{Api, ListParams};
use swapwarden_core::base::syntax::{single_document, typed};
use swapwarden_core::node::input::capture;
use swapwarden_core::node::kube::{KubeletConfig, NodeInfo, PodInfo, RawKubeletConfig, Summary};
use swapwarden_core::node::readings::Readings;
use swapwarden_core::node::sample::Sample;

use super::Cluster;
use super::agent::AgentPod;
use super::api::check_node_name;
use super::lenient::Lenient;

const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// The pods of one node, each with the agent if it is that.
pub type Listed = Result<Vec<(PodInfo, Option<AgentPod>)>>;

/// As much of a node as the cluster would show.
pub struct LiveNode {
    /// The node.
    pub sample: Sample,
    /// Where the figures are from, and how old they are.
    pub origin: Option<String>,
    /// What failed, and was done without.
    pub notes: Vec<String>,
    /// Why the pods or their figures are missing. No decision can be made then, though `doctor` can run.
    pub gaps: Vec<String>,
}

impl Cluster {
    /// One Node.
    pub async fn node(&self, name: &str) -> Result<NodeInfo> {
        check_node_name(name)?;
        let nodes: Api<Lenient<Node>> = Api::all(self.client.clone());
        node_info(self.ask("get nodes", async || nodes.get(name).await).await?)
    }

    /// Every Node, by name.
    pub async fn nodes(&self) -> Result<Vec<NodeInfo>> {
        self.list("list nodes", Api::all(self.client.clone()), ListParams::default(), |node| {
            node_info(node).map(Some)
        })
        .await
    }

    /// Reads a node from its agent where one answers, and otherwise from its kubelet.
    pub async fn read(&self, node: NodeInfo) -> LiveNode {
        let pods = self.pods_on(node.name.as_deref().unwrap_or_default()).await;
        self.read_with(node, pods).await
    }

    /// As [`read`](Self::read), where its pods have been listed.
    pub async fn read_with(&self, node: NodeInfo, pods: Listed) -> LiveNode {
        let name = node.name.clone().unwrap_or_default();
        let (mut notes, mut gaps) = (Vec::new(), Vec::new());
        let listed = pods.map_err(|error| gaps.push(format!("{error:#}")));
        let (pods, agents): (Vec<PodInfo>, Vec<Option<AgentPod>>) =
            listed.unwrap_or_default().into_iter().unzip();
        if let Some(agent) = agents.iter().flatten().next() {
            match self.agent_sample(agent, &pods).await {
                Ok(sample) => {
                    let origin =
                        format!("the figures are from the agent {}{}", agent.name, age(sample.unix_time));
                    return LiveNode { sample, origin: Some(origin), notes, gaps };
                }
                Err(error) => notes.push(format!("the agent gave no sample: {error:#}")),
            }
        }
        let (summary, config) = futures::join!(self.summary(&name), self.configz(&name));
        let summary =
            summary.map_err(|error| gaps.push(format!("cannot read the kubelet's summary: {error:#}"))).ok();
        // The two mostly fail together, and for one reason.
        let config = config.map_err(|error| {
            notes.extend(summary.is_some().then(|| {
                format!("cannot read the kubelet's config, so its defaults are assumed: {error:#}")
            }));
        });
        let origin = summary.as_ref().map(|summary| {
            let times = summary.pods.values().filter_map(|pod| pod.counters.taken_at);
            let oldest = times.chain(summary.machine.root.taken_at).reduce(f64::min);
            format!("the figures are from the kubelet's summary{}", age(oldest))
        });
        let mut sample = Sample::join(node, config.ok(), pods, None, summary);
        notes.extend(sample.drop_impossible_figures());
        LiveNode { sample, origin, notes, gaps }
    }

    async fn pods_on(&self, node: &str) -> Listed {
        let params = ListParams::default().fields(&format!("spec.nodeName={node},{UNFINISHED}"));
        self.list("list pods", Api::all(self.client.clone()), params, |pod| self.read_pod(pod)).await
    }

    /// Every node's pods, from one listing. A pod that cannot be read spoils only its own node.
    pub async fn pods_by_node(&self) -> Result<BTreeMap<String, Listed>> {
        let keep = |pod: Lenient<Pod>| {
            let node = pod.object.as_ref().ok().and_then(|pod| pod.spec.as_ref()?.node_name.clone());
            let read = self.read_pod(pod).map(|read| {
                read.map(|(mut info, agent)| {
                    info.annotations.retain(|key, _| key.starts_with("swapwarden.io/"));
                    (info, agent)
                })
            });
            Ok(node.zip(read.transpose()))
        };
        let params = ListParams::default().fields(UNFINISHED);
        let mut nodes: BTreeMap<String, Listed> = BTreeMap::new();
        for (node, pod) in self.list("list pods", Api::all(self.client.clone()), params, keep).await? {
            match (nodes.entry(node).or_insert(Ok(Vec::new())), pod) {
                (Ok(pods), Ok(pod)) => pods.push(pod),
                (listed, Err(error)) => *listed = Err(error),
                (Err(_), Ok(_)) => {}
            }
        }
        Ok(nodes)
    }

    fn read_pod(&self, pod: Lenient<Pod>) -> Result<Option<(PodInfo, Option<AgentPod>)>> {
        let name = pod.key();
        let pod = pod.object.map_err(|cause| anyhow!("pod {name}: {cause}"))?;
        let agent = self.as_agent(&pod);
        let info = PodInfo::from_pod(pod).map_err(|cause| anyhow!("pod {name}: {cause}"))?;
        Ok(info.map(|info| (info, agent)))
    }

    async fn agent_sample(&self, agent: &AgentPod, pods: &[PodInfo]) -> Result<Sample> {
        let page = self.agent_page(agent, "/v1/sample").await?;
        let mut sample = single_document(&page).and_then(capture::read).map_err(Error::msg)?;
        // The agent serves only the annotations that its own policy reads.
        let listed: BTreeMap<&str, &PodInfo> = pods.iter().map(|pod| (pod.uid.as_str(), pod)).collect();
        for pod in &mut sample.pods {
            if let Some(listed) = listed.get(pod.info.uid.as_str()) {
                (pod.info.labels, pod.info.annotations) = (listed.labels.clone(), listed.annotations.clone());
            }
        }
        Ok(sample)
    }

    async fn summary(&self, node: &str) -> Result<Readings> {
        let page = self.kubelet_page(node, "stats/summary").await?;
        Ok(single_document(&page).and_then(typed::<Summary>).map_err(Error::msg)?.readings())
    }

    async fn configz(&self, node: &str) -> Result<KubeletConfig> {
        let mut page = single_document(&self.kubelet_page(node, "configz").await?).map_err(Error::msg)?;
        let config = page.get_mut("kubeletconfig").context("the answer has no kubeletconfig")?.take();
        typed::<RawKubeletConfig>(config).and_then(KubeletConfig::try_from).map_err(Error::msg)
    }
}

fn node_info(node: Lenient<Node>) -> Result<NodeInfo> {
    let name = node.key();
    node.object.and_then(NodeInfo::try_from).map_err(|cause| anyhow!("node {name}: {cause}"))
}

/// By this machine's clock, which may differ from the node's.
fn age(unix_time: Option<f64>) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    unix_time.map_or(", of unknown age".into(), |time| {
        format!(", up to {:.0} s old", (now - time).max(0.0).ceil())
    })
}
