//! A fleet, cut down to the few figures of each pod that a plan needs.

use std::collections::{BTreeMap, HashMap};

use super::Unread;
use super::activity::{BUSY_MILLICORES, Slice};
use super::group::{Group, Likeness};
use crate::base::api::{ContainerKind, History, Source, SwapBehavior, SwapChoice, Wants};
use crate::base::text::human;
use crate::decide::config::Protect;
use crate::decide::guard::kubelet_gives;
use crate::decide::snapshot;
use crate::node::kube::PodInfo;
use crate::node::readings::Counters;
use crate::node::sample::Sample;
use crate::tools::doctor::CONTROL_PLANE_LABELS;

/// The label that `--price` goes by.
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
/// The labels that name a node's pool. The first that it has decides.
pub const POOL_LABELS: [&str; 7] = [
    "pool",
    "karpenter.sh/nodepool",
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    INSTANCE_TYPE,
];
/// A pod that has been idle for less is between a user's clicks.
const IDLE_SECONDS: f64 = 60.0;
const DEFAULT_MOST_PODS: u32 = 110;

pub(super) struct FleetPod {
    /// An index into `Fleet::groups`.
    pub group: usize,
    /// As its owner wrote it.
    pub request: u64,
    pub millicores: u64,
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
    /// The key of the label that names its pool.
    pub pool_label: Option<&'static str>,
    pub instance_type: Option<String>,
    pub millicores: Option<u64>,
    pub ram: u64,
    pub allocatable: u64,
    pub swap: u64,
    pub most_pods: u32,
    /// The RAM in use outside the pods, or else what the kubelet reserves for that.
    pub system: u64,
    pub allowances: u64,
    pub has_figures: bool,
    /// Why it can take none of the fleet's pods.
    pub closed: Option<&'static str>,
    pub pods: Vec<FleetPod>,
}

impl FleetNode {
    pub fn counts(&self) -> bool {
        self.has_figures && self.closed.is_none()
    }
}

/// The nodes read so far.
#[derive(Default)]
pub struct Fleet {
    pub(super) nodes: BTreeMap<String, FleetNode>,
    pub(super) groups: Vec<Group>,
    indexes: HashMap<Likeness, usize>,
    pub(super) unread: Vec<Unread>,
    /// What the source lacks, and how to bring it.
    pub(super) gaps: Vec<String>,
    /// Why no figure can be trusted enough to change a pod.
    pub(super) doubt: Option<&'static str>,
}

/// What could go to swap, and what is there. Page cache is neither, where the figures tell it apart.
fn footprint(counters: &Counters) -> Option<u64> {
    let own =
        counters.anon.filter(|&anon| anon > 0).map(|anon| anon.saturating_add(counters.shmem.unwrap_or(0)));
    Some(own.or(counters.working_set)?.saturating_add(swapped(counters)))
}

/// Whether the pod is in use at this moment.
fn is_in_use(counters: &Counters) -> Option<bool> {
    let by_cpu = counters.cpu_millicores.map(|used| used >= BUSY_MILLICORES);
    counters.idle_seconds.map(|idle| idle < IDLE_SECONDS).or(by_cpu)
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

    /// Notes what the source lacks. With a `doubt`, no workload is taken for `density`.
    pub fn lacks(&mut self, gap: impl Into<String>, doubt: Option<&'static str>) {
        self.gaps.push(gap.into());
        self.doubt = self.doubt.or(doubt);
    }

    /// The nodes and files that could not be read.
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
                let limit = container.usage.swap_limit.map(|limit| limit.most());
                allowances = allowances
                    .saturating_add(limit.unwrap_or_else(|| kubelet_gives(&shown.node, pod, container)));
                eligible_request = eligible_request.saturating_add(kubelet_gives(&even, pod, container));
            }
            let counters = sampled.counters.as_ref();
            let group = self.index_of(&sampled.info);
            self.groups[group].slices.extend(counters.and_then(is_in_use).map(Slice::moment));
            pods.push(FleetPod {
                group,
                request: sampled.info.claimed(),
                millicores: sampled.info.millicores.unwrap_or(0),
                eligible_request: if opted_out { 0 } else { eligible_request },
                footprint: counters.and_then(footprint),
                swapped: counters.map_or(0, swapped),
                hot: counters.and_then(|counters| counters.hot),
                may_swap: !opted_out && !pod.critical,
                is_one_per_node: pod.critical || sampled.info.is_of_daemon_set(),
            });
        }
        let allocatable = sample.node.allocatable.unwrap_or(ram);
        let labels = &sample.node.labels;
        let pool_label = POOL_LABELS.into_iter().find(|key| labels.contains_key(*key));
        let by_size = || format!("nodes of {}", human(ram.div_ceil(1 << 30).saturating_mul(1 << 30)));
        let node = FleetNode {
            pool: pool_label.map_or_else(by_size, |key| labels[key].clone()),
            pool_label,
            instance_type: labels.get(INSTANCE_TYPE).cloned(),
            millicores: sample.node.millicores,
            closed: closed(sample),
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

    /// Takes in a pod that has gone. It counts for the size of its like, if any is left, and for no node.
    pub fn add_past_pod(&mut self, pod: &PodInfo, footprint: u64, hot: Option<u64>) {
        self.like(pod).into_iter().for_each(|group| group.past.push((footprint, hot)));
    }

    /// Takes in when a pod has been in use, likewise.
    pub fn add_history(&mut self, pod: &PodInfo, slices: &[Slice]) {
        self.like(pod).into_iter().for_each(|group| group.slices.extend(slices));
    }

    fn like(&mut self, pod: &PodInfo) -> Option<&mut Group> {
        self.groups.get_mut(*self.indexes.get(&Likeness::of(pod))?)
    }

    fn index_of(&mut self, pod: &PodInfo) -> usize {
        let likeness = Likeness::of(pod);
        let index = *self.indexes.entry(likeness.clone()).or_insert_with(|| {
            self.groups.push(Group::new(pod));
            self.groups.len() - 1
        });
        self.groups[index].add(pod, &likeness);
        index
    }
}

fn closed(Sample { node, .. }: &Sample) -> Option<&'static str> {
    let is_windows = node.labels.get("kubernetes.io/os").is_some_and(|system| system != "linux")
        || node.os_image.as_deref().is_some_and(|image| image.starts_with("Windows"));
    if CONTROL_PLANE_LABELS.iter().any(|label| node.labels.contains_key(*label)) {
        Some("the control plane")
    } else if is_windows {
        Some("not Linux")
    } else {
        (node.cordoned == Some(true)).then_some("cordoned")
    }
}

pub(super) fn system(sample: &Sample, ram: u64) -> u64 {
    let machine = &sample.machine;
    let in_use =
        machine.available.map(|available| ram.saturating_sub(available)).or(machine.root.working_set);
    let of_pods =
        sample.pods.iter().filter_map(|pod| pod.counters.as_ref()?.held()).fold(0, u64::saturating_add);
    in_use.unwrap_or(0).saturating_sub(of_pods)
}
