//! Nodes and pods, from the series of kube-state-metrics.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};
use swapwarden_core::base::api::{ContainerKind, Qos};
use swapwarden_core::base::text::first_few;
use swapwarden_core::decide::config::Selector;
use swapwarden_core::node::kube::{ContainerInfo, NodeInfo, PodInfo};
use swapwarden_core::tools::plan::{APP_LABELS, PART_LABELS, POOL_LABELS};

use super::{Prometheus, Series};

/// By namespace and name.
pub type ByPod<T> = HashMap<(String, String), T>;

/// The labels by which stores usually tell clusters apart.
const CLUSTER_LABELS: [&str; 5] =
    ["cluster", "cluster_name", "k8s_cluster", "k8s_cluster_name", "clusterName"];

pub fn key(series: &Series) -> (String, String) {
    (series.label("namespace").into(), series.label("pod").into())
}

/// kube-state-metrics rewrites a label's key, so only the keys that are asked for can be found again.
fn labels<'a>(series: &Series, keys: impl Iterator<Item = &'a str>) -> BTreeMap<String, String> {
    let rewritten = |key: &str| {
        let letters = key.chars().flat_map(|one| match one {
            _ if one.is_ascii_uppercase() => vec!['_', one.to_ascii_lowercase()],
            _ => vec![if one.is_ascii_alphanumeric() { one } else { '_' }],
        });
        format!("label_{}", letters.collect::<String>())
    };
    keys.filter_map(|key| Some((key.to_owned(), series.metric.get(&rewritten(key))?.clone()))).collect()
}

fn named((namespace, name): &(String, String)) -> PodInfo {
    PodInfo { namespace: namespace.clone(), name: name.clone(), ..PodInfo::default() }
}

/// Nodes and pods of two clusters can have the same names, so their figures must not be mixed.
fn check_one_cluster(nodes: &[Series]) -> Result<()> {
    for label in CLUSTER_LABELS {
        let clusters: BTreeSet<&str> = nodes.iter().map(|series| series.label(label)).collect();
        if clusters.len() > 1 {
            bail!("it has several clusters ({}): choose one with --match {label}=NAME", first_few(clusters));
        }
    }
    Ok(())
}

impl Prometheus {
    pub(super) async fn nodes(&self, selector: Option<&Selector>) -> Result<BTreeMap<String, NodeInfo>> {
        let capacities = self.query(r#"kube_node_status_capacity{$match resource="memory"}"#).await?;
        ensure!(
            !capacities.is_empty(),
            "it has no kube_node_status_capacity: have it scrape kube-state-metrics, and check any --match"
        );
        check_one_cluster(&capacities)?;
        let node = |series: &Series| NodeInfo {
            name: Some(series.label("node").into()),
            capacity: series.amount(),
            ..NodeInfo::default()
        };
        let mut nodes: BTreeMap<String, NodeInfo> =
            capacities.iter().map(|series| (series.label("node").into(), node(series))).collect();
        let keys = || {
            POOL_LABELS
                .into_iter()
                .chain(["kubernetes.io/os"])
                .chain(selector.into_iter().flat_map(Selector::label_keys))
        };
        type Reading<'a> = (&'a str, &'a dyn Fn(&mut NodeInfo, &Series));
        let readings: [Reading; 8] = [
            (r#"kube_node_status_allocatable{$match resource="memory"}"#, &|node, series| {
                node.allocatable = series.amount()
            }),
            (r#"kube_node_status_allocatable{$match resource="cpu"} * 1000"#, &|node, series| {
                node.millicores = series.amount()
            }),
            (r#"kube_node_status_allocatable{$match resource="pods"}"#, &|node, series| {
                node.most_pods = series.amount().and_then(|pods| pods.try_into().ok());
            }),
            (
                "swapwarden_node_swap_capacity_bytes{$match} or on (node) machine_swap_bytes{$match}",
                &|node, series| {
                    node.swap_capacity = series.amount();
                },
            ),
            ("kube_node_labels{$match}", &|node, series| node.labels.extend(labels(series, keys()))),
            ("kube_node_role{$match}", &|node, series| {
                node.labels
                    .insert(format!("node-role.kubernetes.io/{}", series.label("role")), String::new());
            }),
            ("kube_node_spec_unschedulable{$match} == 1", &|node, _| node.cordoned = Some(true)),
            ("kube_node_info{$match}", &|node, series| node.os_image = Some(series.label("os_image").into())),
        ];
        for (query, take) in readings {
            for series in self.query(query).await? {
                nodes.get_mut(series.label("node")).into_iter().for_each(|node| take(node, &series));
            }
        }
        Ok(nodes)
    }

    /// Every pod that there has been, with its owner, labels and class. Those that are there now have their requests too.
    pub(super) async fn pods(&self) -> Result<ByPod<PodInfo>> {
        let mut pods: ByPod<PodInfo> = HashMap::new();
        let mut each = |all: Vec<Series>, take: &dyn Fn(&mut PodInfo, &Series)| {
            all.iter().for_each(|series| take(pods.entry(key(series)).or_insert_with_key(named), series));
        };
        each(self.ever("kube_pod_owner{$match}").await?, &|pod, series| {
            let stated = |label: &str| {
                Some(series.label(label).to_owned()).filter(|text| !["", "<none>"].contains(&text.as_str()))
            };
            (pod.owner_kind, pod.owner_name) = (stated("owner_kind"), stated("owner_name"));
            pod.is_static = pod.owner_kind.as_deref() == Some("Node");
        });
        each(self.ever("kube_pod_labels{$match}").await?, &|pod, series| {
            pod.labels = labels(series, APP_LABELS.into_iter().chain(PART_LABELS));
        });
        let of_containers = |metric: &str, resource: &str| {
            let sidecars = r#"kube_pod_init_container_info{$match restart_policy="Always"}"#;
            let of =
                |kind: &str| format!(r#"kube_pod_{kind}_resource_{metric}{{$match resource="{resource}"}}"#);
            // Before version 2.12 it does not say which init containers are sidecars, but only those still run.
            let running = "kube_pod_init_container_status_running{$match} == 1";
            let lasting = format!(
                "{} or ({} and on (namespace, pod, container) ({sidecars} or {running}))",
                of("container"),
                of("init_container")
            );
            format!("max by (namespace, pod, container) ({lasting})")
        };
        each(self.query(&of_containers("requests", "memory")).await?, &|pod, series| {
            let (name, kind) = (series.label("container").into(), ContainerKind::Regular);
            pod.containers.push(ContainerInfo {
                name,
                kind,
                request: series.amount(),
                ..ContainerInfo::default()
            });
        });
        each(self.query(&of_containers("limits", "memory")).await?, &|pod, series| {
            let own = pod.containers.iter_mut().find(|container| container.name == series.label("container"));
            own.into_iter().for_each(|container| container.limit = series.amount());
            // Unless its class is stated below, a pod that may be Guaranteed counts as that.
            pod.qos = pod.class_by_memory();
        });
        let millicores = format!("sum by (namespace, pod) ({}) * 1000", of_containers("requests", "cpu"));
        each(self.query(&millicores).await?, &|pod, series| pod.millicores = series.amount());
        each(self.query("kube_pod_status_qos_class{$match} == 1").await?, &|pod, series| {
            pod.qos = match series.label("qos_class") {
                "Guaranteed" => Qos::Guaranteed,
                "BestEffort" => Qos::BestEffort,
                _ => Qos::Burstable,
            };
        });
        Ok(pods)
    }
}
