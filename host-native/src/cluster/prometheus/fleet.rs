//! A fleet from the series of kube-state-metrics, of the kubelet's cAdvisor and, where it runs, of the agent.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use swapwarden_core::base::api::Source;
use swapwarden_core::decide::config::Selector;
use swapwarden_core::node::kube::{NodeInfo, PodInfo};
use swapwarden_core::node::readings::Counters;
use swapwarden_core::node::sample::{PodSample, Sample};
use swapwarden_core::tools::plan::{Fleet, POOL_LABELS};

use super::Prometheus;
use super::history::Usage;
use super::objects::key;

const RUNNING: &str = r#"max by (node, namespace, pod) (kube_pod_info{$match}
    unless on (namespace, pod) (kube_pod_status_phase{$match phase=~"Succeeded|Failed"} == 1))"#;
const NO_SWAP: &str = "The pods' use of swap is unknown, so their footprints may be far too small. Keep container_memory_swap, which \
    kube-prometheus-stack drops in kubelet.serviceMonitor.cAdvisorMetricRelabelings, or scrape the agent.";
const NO_CPU: &str = "Whether pods are idle is unknown: Prometheus has no container_cpu_usage_seconds_total.";
const NO_NODE_LABELS: &str = "The nodes' pools and types are unknown. Start kube-state-metrics with --metric-labels-allowlist=nodes=[*].";
const NO_POD_LABELS: &str = "The pods' labels are unknown, so the config can select only whole namespaces. Add \
    pods=[app,app.kubernetes.io/name,app.kubernetes.io/component,component] to kube-state-metrics' --metric-labels-allowlist.";

fn counters(usage: &Usage) -> Option<Counters> {
    let footprint = usage.footprint?;
    let swap = usage.swap.map(|swap| swap.min(footprint));
    Some(Counters {
        working_set: Some(footprint - swap.unwrap_or(0)),
        swap,
        hot: usage.hot,
        ..Counters::default()
    })
}

impl Prometheus {
    /// The nodes that `selector` chooses, with each pod at the largest that it has been.
    pub async fn fleet(&self, selector: Option<&Selector>, progress: &ProgressBar) -> Result<Fleet> {
        let nodes = self.nodes(selector).await?;
        let has_pools =
            nodes.values().any(|node| POOL_LABELS.iter().any(|key| node.labels.contains_key(*key)));
        let is_chosen = |node: &NodeInfo| selector.is_none_or(|selector| selector.selects("", &node.labels));
        ensure!(has_pools || nodes.values().any(is_chosen), "no node matches the selector. {NO_NODE_LABELS}");
        let sample = |node| Sample { source: Source::Summary, ..Sample::join(node, None, [], None, None) };
        let mut samples: BTreeMap<String, Sample> = nodes
            .into_iter()
            .filter(|(_, node)| is_chosen(node))
            .map(|(name, node)| (name, sample(node)))
            .collect();
        let (mut pods, (usages, knows_swap)) = (self.pods().await?, self.usage(progress).await?);
        ensure!(
            usages.values().any(|usage| usage.footprint.is_some()),
            "it has no container_memory_working_set_bytes: have it scrape the kubelets' cAdvisor"
        );
        let has_labels = pods.values().any(|pod| !pod.labels.is_empty());
        for series in self.query(RUNNING).await? {
            let pod = key(&series);
            let info = pods.remove(&pod).unwrap_or(PodInfo {
                namespace: pod.0.clone(),
                name: pod.1.clone(),
                ..PodInfo::default()
            });
            if let Some(sample) = samples.get_mut(series.label("node")) {
                sample.pods.push(PodSample {
                    info,
                    counters: usages.get(&pod).and_then(counters),
                    containers: BTreeMap::new(),
                });
            }
        }

        let mut fleet = Fleet::default();
        for sample in samples.values() {
            let has_none = !sample.pods.is_empty() && sample.pods.iter().all(|pod| pod.counters.is_none());
            fleet.add(sample, has_none.then(|| "Prometheus has no figures of its pods".into()));
        }
        let present = samples.values().flat_map(|sample| &sample.pods).map(|pod| (&pod.info, false));
        for (pod, has_gone) in present.chain(pods.values().map(|pod| (pod, true))) {
            let Some(usage) = usages.get(&(pod.namespace.clone(), pod.name.clone())) else { continue };
            fleet.add_history(pod, &usage.slices);
            if let Some(footprint) = usage.footprint.filter(|_| has_gone) {
                fleet.add_past_pod(pod, footprint, usage.hot);
            }
        }

        let swap_sizes = "max(machine_swap_bytes{$match} or node_memory_SwapTotal_bytes{$match})";
        let most_swap = self.query(swap_sizes).await?.first().and_then(|series| series.amount());
        let partial = self
            .warning()
            .map(|warning| format!("Its answer may be partial, so ask again. It warned: {warning}"));
        let gaps = [
            (partial.as_deref(), Some("Prometheus' answer may be partial")),
            (
                (!knows_swap && most_swap != Some(0)).then_some(NO_SWAP),
                most_swap.map(|_| "its use of swap is unknown"),
            ),
            (usages.values().all(|usage| usage.slices.is_empty()).then_some(NO_CPU), None),
            ((!has_pools).then_some(NO_NODE_LABELS), None),
            ((!has_labels).then_some(NO_POD_LABELS), None),
        ];
        for (gap, doubt) in gaps.into_iter().filter_map(|(gap, doubt)| Some((gap?, doubt))) {
            fleet.lacks(gap, doubt);
        }
        Ok(fleet)
    }
}
