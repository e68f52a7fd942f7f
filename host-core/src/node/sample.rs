//! A node at one moment: its objects joined with its raw figures. Captures store this.

use serde::{Deserialize, Serialize};

use crate::base::api::{Source, SwapBehavior};
use crate::node::kube::{KubeletConfig, NodeInfo, PodInfo};
use crate::node::readings::{ContainerCounters, Counters, Machine, PodReadings, Readings};

/// A pod with its figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSample {
    /// What the API says.
    pub info: PodInfo,
    /// The pod's own figures; `None` if no source lists it.
    #[serde(default)]
    pub counters: Option<Counters>,
    /// Its containers' figures, by name.
    #[serde(default)]
    pub containers: ContainerCounters,
}

impl PodSample {
    /// A container's figures.
    pub fn container(&self, name: &str) -> Option<&Counters> {
        self.containers.get(name).map(Box::as_ref)
    }
}

/// Everything that a decision rests on, apart from history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    /// Seconds on a clock that only goes forward.
    pub clock: f64,
    /// Unix seconds.
    #[serde(default)]
    pub unix_time: Option<f64>,
    /// Where the pods' figures come from.
    pub source: Source,
    /// The Node.
    #[serde(default)]
    pub node: NodeInfo,
    /// The kubelet's config, if it was read.
    #[serde(default)]
    pub kubelet: Option<KubeletConfig>,
    /// The machine.
    #[serde(default)]
    pub machine: Machine,
    /// The unfinished pods of this node.
    pub pods: Vec<PodSample>,
}

impl Sample {
    /// Joins objects with figures. The node's own files, `tree`, win over the kubelet's `summary`.
    pub fn join(
        node: NodeInfo,
        kubelet: Option<KubeletConfig>,
        pods: impl IntoIterator<Item = PodInfo>,
        tree: Option<Readings>,
        summary: Option<Readings>,
    ) -> Sample {
        let source = match (&tree, &summary) {
            (Some(tree), _) if tree.machine.all_pods.memory.is_some() || !tree.pods.is_empty() => {
                Source::Cgroups
            }
            (_, Some(_)) => Source::Summary,
            _ => Source::None,
        };
        let (mut tree, mut summary) = (tree.unwrap_or_default(), summary.unwrap_or_default());
        // Mirrors last, so that a forged one cannot claim the figures of a real pod.
        let (mirrors, real): (Vec<PodInfo>, Vec<PodInfo>) =
            pods.into_iter().partition(|pod| pod.mirror_of.is_some());
        let pods = real.into_iter().chain(mirrors).map(|info| {
            let in_tree = tree.pods.remove(info.stats_uid());
            let key = if info.uid.is_empty() { info.key() } else { info.stats_uid().to_owned() };
            join_pod(info, in_tree, summary.pods.remove(&key))
        });
        let mut pods: Vec<PodSample> = pods.collect();
        pods.sort_by(|a, b| a.info.sort_key().cmp(&b.info.sort_key()));
        Sample {
            clock: tree.clock,
            unix_time: tree.unix_time.or(summary.unix_time),
            source,
            node,
            kubelet,
            machine: tree.machine.or_summary(summary.machine),
            pods,
        }
    }

    /// A copy of all but the pods.
    pub fn without_pods(&self) -> Sample {
        Sample {
            node: self.node.clone(),
            kubelet: self.kubelet.clone(),
            machine: self.machine.clone(),
            pods: Vec::new(),
            ..*self
        }
    }

    /// The kubelet's config or, with none, its default thresholds and `LimitedSwap` if there is swap.
    pub fn kubelet_or_assumed(&self) -> KubeletConfig {
        self.kubelet.clone().unwrap_or_else(|| {
            let has_swap = self.node.swap_capacity.max(self.machine.swap_total) > Some(0);
            KubeletConfig::assumed(if has_swap { SwapBehavior::LimitedSwap } else { SwapBehavior::NoSwap })
        })
    }

    /// Whether the pod's cgroup holds a process. A pod with no cgroup in the tree holds none.
    pub fn has_processes(&self, pod: &PodSample) -> Option<bool> {
        match &pod.counters {
            Some(counters) => counters.populated,
            None => (self.source == Source::Cgroups).then_some(false),
        }
    }

    /// The size of a page: as read, else the usual 4 KiB.
    pub fn page_size(&self) -> u64 {
        self.machine.page_size.filter(|&size| size > 0).unwrap_or(4096)
    }
}

fn join_pod(info: PodInfo, in_tree: Option<PodReadings>, in_summary: Option<PodReadings>) -> PodSample {
    match (in_tree, in_summary) {
        (Some(mut readings), _) => {
            let containers = info.containers.iter().filter_map(|container| {
                Some((container.name.clone(), readings.containers.remove(container.id.as_ref()?)?))
            });
            let containers = containers.collect();
            PodSample { info, counters: Some(readings.counters), containers }
        }
        (None, Some(readings)) => {
            PodSample { info, counters: Some(readings.counters), containers: readings.containers }
        }
        (None, None) => PodSample { info, counters: None, containers: ContainerCounters::new() },
    }
}
