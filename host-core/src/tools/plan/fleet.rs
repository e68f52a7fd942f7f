//! A fleet, cut down to the few figures of each pod that a plan needs.

use std::collections::{BTreeMap, HashMap};

use super::Unread;
use crate::base::api::{ContainerKind, History, Limit, Source, SwapBehavior, SwapChoice, Wants};
use crate::base::text::human;
use crate::decide::config::Protect;
use crate::decide::guard::kubelet_gives;
use crate::decide::snapshot;
use crate::node::kube::{PodInfo, Workload};
use crate::node::readings::Counters;
use crate::node::sample::Sample;

/// The labels that name a node's pool. The first that it has decides.
pub const POOL_LABELS: [&str; 7] = [
    "pool",
    "karpenter.sh/nodepool",
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "node.kubernetes.io/instance-type",
];
/// The labels that name a pod's application, likewise.
const APP_LABELS: [&str; 4] = ["app.kubernetes.io/name", "app", "k8s-app", "workload"];
const DEFAULT_MOST_PODS: u32 = 110;

pub(super) struct FleetPod {
    /// An index into `Fleet::workloads`.
    pub workload: usize,
    pub request: u64,
    /// The part of the request for which LimitedSwap gives swap.
    pub eligible_request: u64,
    pub footprint: Option<u64>,
    pub swapped: u64,
    pub hot: Option<u64>,
    pub may_swap: bool,
    /// A fuller node would not have more of it.
    pub is_one_per_node: bool,
}

pub(super) struct FleetNode {
    pub pool: String,
    pub ram: u64,
    pub allocatable: u64,
    pub swap: u64,
    pub most_pods: u32,
    /// The RAM in use outside the pods, or else what the kubelet reserves for that.
    pub system: u64,
    pub allowances: u64,
    pub has_figures: bool,
    pub pods: Vec<FleetPod>,
}

pub(super) struct Known {
    pub workload: Workload,
    /// `key=value`, if all its pods have it.
    pub label: Option<String>,
    /// The footprint and the hot memory of its pods that have gone.
    pub past: Vec<(u64, Option<u64>)>,
}

/// The nodes read so far.
#[derive(Default)]
pub struct Fleet {
    pub(super) nodes: BTreeMap<String, FleetNode>,
    pub(super) workloads: Vec<Known>,
    indexes: HashMap<Workload, usize>,
    pub(super) unread: Vec<Unread>,
}

/// RAM and swap, with a page that is in both counted once.
fn footprint(counters: &Counters) -> Option<u64> {
    Some(counters.working_set?.saturating_add(swapped(counters)))
}

fn swapped(counters: &Counters) -> u64 {
    counters.swap.unwrap_or(0).saturating_sub(counters.swap_cached.unwrap_or(0))
}

impl Fleet {
    /// Whether no node has been read.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Notes a node or a file that could not be read.
    pub fn skip(&mut self, name: &str, reason: impl Into<String>) {
        self.unread.push(Unread { name: name.into(), reason: reason.into() });
    }

    /// What has been noted so.
    pub fn unread(&self) -> &[Unread] {
        &self.unread
    }

    /// Takes a node in. One whose pods have no figures is listed, and left out of the gains. `gap` tells why.
    pub fn add(&mut self, sample: &Sample, gap: Option<String>) {
        let name = sample.node.name.clone().unwrap_or("node".into());
        let Some(ram) = sample.node.capacity.or(sample.machine.total).filter(|&ram| ram > 0) else {
            return self.skip(&name, "its RAM is unknown: add its Node to the input");
        };
        if self.nodes.contains_key(&name) {
            return self.skip(&name, "it is in the input twice, and the first copy counts");
        }
        let has_figures = sample.source != Source::None && gap.is_none();
        if !has_figures {
            self.skip(
                &name,
                gap.unwrap_or("the input has no summary of it, so its pods' memory use is unknown".into()),
            );
        }
        let wants = Wants { labels: Vec::new(), annotations: Vec::new(), node_labels: Vec::new() };
        let shown = snapshot::derive(sample, None, &wants, &Protect::default(), History::default());
        // With as much swap as RAM, LimitedSwap gives each container that qualifies its request.
        let mut even = shown.node.clone();
        (even.capacity_bytes, even.swap_capacity_bytes) = (Some(ram), Some(ram));
        even.kubelet.swap_behavior = SwapBehavior::LimitedSwap;

        let (mut allowances, mut pods) = (0_u64, Vec::new());
        for (sampled, pod) in sample.pods.iter().zip(&shown.pods) {
            let mut eligible_request = 0_u64;
            let opted_out = matches!(pod.swap_choice, SwapChoice::Disabled | SwapChoice::Malformed(_));
            for container in pod.containers.iter().filter(|one| one.kind != ContainerKind::Init) {
                allowances = allowances.saturating_add(match container.usage.swap_limit {
                    Some(Limit::Bytes(bytes)) => bytes,
                    Some(Limit::Unlimited) => u64::MAX,
                    None => kubelet_gives(&shown.node, pod, container),
                });
                eligible_request = eligible_request.saturating_add(kubelet_gives(&even, pod, container));
            }
            let counters = sampled.counters.as_ref();
            pods.push(FleetPod {
                workload: self.index_of(&sampled.info),
                request: sampled.info.reserved(),
                eligible_request: if opted_out { 0 } else { eligible_request },
                footprint: counters.and_then(footprint),
                swapped: counters.map_or(0, swapped),
                hot: counters.and_then(|counters| counters.hot),
                may_swap: !opted_out && !pod.critical,
                is_one_per_node: pod.critical || pod.owner_kind.as_deref() == Some("DaemonSet"),
            });
        }
        let allocatable = sample.node.allocatable.unwrap_or(ram);
        let node = FleetNode {
            pool: pool(sample, ram),
            ram,
            allocatable,
            swap: sample.machine.swap_total.or(sample.node.swap_capacity).unwrap_or(0),
            most_pods: sample.node.most_pods.unwrap_or(DEFAULT_MOST_PODS),
            system: system(sample, ram).max(ram.saturating_sub(allocatable)),
            allowances,
            has_figures,
            pods,
        };
        self.nodes.insert(name, node);
    }

    /// Takes in a pod that has gone. It counts for its workload's size, if that still has pods, and for no node.
    pub fn add_past_pod(&mut self, pod: &PodInfo, footprint: u64, hot: Option<u64>) {
        if let Some(&index) = self.indexes.get(&Workload::of(pod)) {
            self.workloads[index].past.push((footprint, hot));
        }
    }

    fn index_of(&mut self, pod: &PodInfo) -> usize {
        let label = APP_LABELS.iter().find_map(|key| Some(format!("{key}={}", pod.labels.get(*key)?)));
        let index = *self.indexes.entry(Workload::of(pod)).or_insert_with_key(|workload| {
            self.workloads.push(Known { workload: workload.clone(), label: label.clone(), past: Vec::new() });
            self.workloads.len() - 1
        });
        self.workloads[index].label.take_if(|known| label.as_ref() != Some(known));
        index
    }
}

fn pool(sample: &Sample, ram: u64) -> String {
    let named = POOL_LABELS.iter().find_map(|key| sample.node.labels.get(*key).cloned());
    named.unwrap_or_else(|| format!("nodes of {}", human(ram.div_ceil(1 << 30).saturating_mul(1 << 30))))
}

fn system(sample: &Sample, ram: u64) -> u64 {
    let machine = &sample.machine;
    let in_use =
        machine.available.map(|available| ram.saturating_sub(available)).or(machine.root.working_set);
    let of_pods =
        sample.pods.iter().filter_map(|pod| pod.counters.as_ref()?.held()).fold(0, u64::saturating_add);
    in_use.unwrap_or(0).saturating_sub(of_pods)
}
