//! A fleet from the series of kube-state-metrics, of the kubelet's cAdvisor and, where it runs, of the agent.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use swapwarden_core::base::api::{Qos, Source};
use swapwarden_core::decide::config::Selector;
use swapwarden_core::node::kube::{ContainerInfo, NodeInfo, PodInfo};
use swapwarden_core::node::readings::Counters;
use swapwarden_core::node::sample::{PodSample, Sample};
use swapwarden_core::tools::plan::{Fleet, POOL_LABELS};

use super::{Prometheus, Series};

/// By namespace and name.
type ByPod<T> = HashMap<(String, String), T>;

const QUERIES: u64 = 12;

fn key(series: &Series) -> (String, String) {
    (series.label("namespace").into(), series.label("pod").into())
}

/// Each container counts once, though two jobs may scrape it.
fn of_pod(metric: &str) -> String {
    format!(
        r#"sum by (namespace, pod) (max by (namespace, pod, container) ({metric}{{container!="", container!="POD"}}))"#
    )
}

impl Prometheus {
    /// The nodes that `selector` chooses, with each pod at the largest that it has been.
    pub async fn fleet(&self, selector: Option<&Selector>, progress: &ProgressBar) -> Result<Fleet> {
        progress.set_length(QUERIES);
        let ask = async |query: &str| self.query(query).await.inspect(|_| progress.inc(1));
        let amounts = async |query: &str| -> Result<ByPod<u64>> {
            Ok(ask(query).await?.iter().filter_map(|series| Some((key(series), series.amount()?))).collect())
        };
        let mut samples = nodes(&ask, selector).await?;
        let (ram, swap) = (of_pod("container_memory_working_set_bytes"), of_pod("container_memory_swap"));
        let both = format!("({ram} + {swap} or {ram})");
        let (mut footprints, swapped) =
            (amounts(&format!("max_over_time({both}[$history:5m])")).await?, amounts(&swap).await?);
        for (pod, now) in amounts(&both).await? {
            footprints.entry(pod).and_modify(|peak| *peak = now.max(*peak)).or_insert(now);
        }
        ensure!(
            !footprints.is_empty(),
            "it has no container_memory_working_set_bytes: have it scrape the kubelets' cAdvisor"
        );
        let hot = "max by (namespace, pod, container) (quantile_over_time(0.95, swapwarden_container_hot_bytes[$history]))";
        let hot = amounts(&format!("sum by (namespace, pod) ({hot})")).await?;

        let mut pods = pods(&ask).await?;
        let running = r#"kube_pod_info unless on (namespace, pod) (kube_pod_status_phase{phase=~"Succeeded|Failed"} == 1)"#;
        for series in ask(&format!("max by (node, namespace, pod) ({running})")).await? {
            let (pod, Some(sample)) = (key(&series), samples.get_mut(series.label("node"))) else { continue };
            let info = pods.remove(&pod).unwrap_or_else(|| named(&pod));
            let counters = footprints.remove(&pod).map(|footprint| {
                let swap = swapped.get(&pod).map(|&swap| swap.min(footprint));
                Counters {
                    working_set: Some(footprint - swap.unwrap_or(0)),
                    swap,
                    hot: hot.get(&pod).copied(),
                    ..Counters::default()
                }
            });
            sample.pods.push(PodSample { info, counters, containers: BTreeMap::new() });
        }
        let mut fleet = Fleet::default();
        for sample in samples.values() {
            let has_none = !sample.pods.is_empty() && sample.pods.iter().all(|pod| pod.counters.is_none());
            fleet.add(sample, has_none.then(|| "Prometheus has no figures of its pods".into()));
        }
        for (pod, footprint) in footprints {
            pods.get(&pod)
                .into_iter()
                .for_each(|info| fleet.add_past_pod(info, footprint, hot.get(&pod).copied()));
        }
        Ok(fleet)
    }
}

async fn nodes(
    ask: &impl AsyncFn(&str) -> Result<Vec<Series>>,
    selector: Option<&Selector>,
) -> Result<BTreeMap<String, Sample>> {
    let mut nodes: BTreeMap<String, NodeInfo> = BTreeMap::new();
    for series in ask(r#"kube_node_status_capacity{resource="memory"}"#).await? {
        let name = series.label("node");
        nodes.insert(
            name.into(),
            NodeInfo { name: Some(name.into()), capacity: series.amount(), ..NodeInfo::default() },
        );
    }
    ensure!(!nodes.is_empty(), "it has no kube_node_status_capacity: have it scrape kube-state-metrics");
    let queries = [
        r#"kube_node_status_allocatable{resource=~"memory|pods"}"#,
        "swapwarden_node_swap_capacity_bytes or on (node) machine_swap_bytes",
        "kube_node_labels",
    ];
    for (index, query) in queries.into_iter().enumerate() {
        for series in ask(query).await? {
            let Some(node) = nodes.get_mut(series.label("node")) else { continue };
            match (index, series.label("resource")) {
                (0, "memory") => node.allocatable = series.amount(),
                (0, _) => node.most_pods = series.amount().and_then(|pods| pods.try_into().ok()),
                (1, _) => node.swap_capacity = series.amount(),
                _ => node.labels = labels(&series, selector),
            }
        }
    }
    nodes.retain(|_, node| selector.is_none_or(|selector| selector.selects("", &node.labels)));
    let sample = |node| Sample { source: Source::Summary, ..Sample::join(node, None, [], None, None) };
    Ok(nodes.into_iter().map(|(name, node)| (name, sample(node))).collect())
}

/// kube-state-metrics rewrites a label's key, so only the keys that are asked for can be found again.
fn labels(series: &Series, selector: Option<&Selector>) -> BTreeMap<String, String> {
    let keys = POOL_LABELS.into_iter().chain(selector.into_iter().flat_map(Selector::label_keys));
    let rewritten =
        |key: &str| format!("label_{}", key.replace(|one: char| !one.is_ascii_alphanumeric(), "_"));
    keys.filter_map(|key| Some((key.to_owned(), series.metric.get(&rewritten(key))?.clone()))).collect()
}

fn named((namespace, name): &(String, String)) -> PodInfo {
    PodInfo { namespace: namespace.clone(), name: name.clone(), qos: Qos::BestEffort, ..PodInfo::default() }
}

/// Every pod that there has been, with its owner and, if it is still there, its requests and limits.
async fn pods(ask: &impl AsyncFn(&str) -> Result<Vec<Series>>) -> Result<ByPod<PodInfo>> {
    let mut pods: ByPod<PodInfo> = HashMap::new();
    for series in
        ask("max by (namespace, pod, owner_kind, owner_name) (last_over_time(kube_pod_owner[$history]))")
            .await?
    {
        let pod = pods.entry(key(&series)).or_insert_with_key(named);
        let stated = |label: &str| {
            Some(series.label(label).to_owned()).filter(|text| !["", "<none>"].contains(&text.as_str()))
        };
        (pod.owner_kind, pod.owner_name) = (stated("owner_kind"), stated("owner_name"));
    }
    for kind in ["requests", "limits"] {
        let query = format!(
            r#"max by (namespace, pod, container) (kube_pod_container_resource_{kind}{{resource="memory"}})"#
        );
        for series in ask(&query).await? {
            let (pod, name) = (pods.entry(key(&series)).or_insert_with_key(named), series.label("container"));
            // A container whose limit equals its request gets no swap in either of the other classes.
            pod.qos = Qos::Burstable;
            match pod.containers.iter_mut().find(|container| container.name == name) {
                Some(container) => container.limit = series.amount(),
                None => pod.containers.push(ContainerInfo {
                    name: name.into(),
                    request: series.amount(),
                    ..ContainerInfo::default()
                }),
            }
        }
    }
    Ok(pods)
}
