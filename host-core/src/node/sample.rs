//! A node at one moment: its objects joined with its raw figures. Captures store this.

use serde::{Deserialize, Serialize};

use crate::base::api::{ContainerKind, Source, SwapBehavior};
use crate::base::text::human;
use crate::node::kube::{ContainerInfo, KubeletConfig, NodeInfo, PodInfo};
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

    /// Whether the pod runs and the container's own cgroup holds no process, so that no limit there binds it.
    /// gVisor leaves that cgroup empty, and Kata makes none.
    pub fn runs_outside_its_cgroup(&self, container: &ContainerInfo) -> bool {
        let pod_runs = self.counters.as_ref().is_some_and(|counters| counters.populated == Some(true));
        let is_elsewhere = match self.container(&container.name) {
            Some(counters) => counters.populated == Some(false),
            None => self.info.runtime_class.is_some() && container.id.is_some(),
        };
        pod_runs && is_elsewhere && container.kind != ContainerKind::Init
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
        let mut machine = tree.machine.or_summary(summary.machine);
        machine.hugepages = machine.hugepages.or(node.hugepages);
        if source == Source::Summary {
            let volumes =
                pods.iter().filter_map(|pod| pod.counters.as_ref()?.shmem).reduce(u64::saturating_add);
            for group in [&mut machine.root, &mut machine.all_pods] {
                group.shmem = group.shmem.or(volumes);
            }
        }
        Sample {
            clock: tree.clock,
            unix_time: tree.unix_time.or(summary.unix_time),
            source,
            node,
            kubelet,
            machine,
            pods,
        }
    }

    /// Makes unknown each size in a summary that is more than the node could hold, and says which they were.
    pub fn drop_impossible_figures(&mut self) -> Vec<String> {
        let Some(ram) = self.node.capacity.filter(|_| self.source == Source::Summary) else {
            return Vec::new();
        };
        let mut notes = Vec::new();
        let mut check = |whose: &str, counters: &mut Counters| {
            let Counters { working_set, memory, anon, .. } = counters;
            for (field, figure) in
                [("workingSetBytes", working_set), ("usageBytes", memory), ("rssBytes", anon)]
            {
                // Twice, since the Node's capacity can be stale.
                if let Some(bytes) = figure.take_if(|bytes| *bytes / 2 > ram) {
                    let (bytes, ram) = (human(bytes), human(ram));
                    notes.push(format!(
                        "{field} of {whose} is {bytes} on a node of {ram}, and counts as unknown"
                    ));
                }
            }
        };
        check("the node", &mut self.machine.root);
        check("all pods", &mut self.machine.all_pods);
        for PodSample { info, counters, containers } in &mut self.pods {
            counters.iter_mut().for_each(|counters| check(&format!("pod {}", info.key()), counters));
            for (name, counters) in containers {
                check(&format!("container {name} of {}", info.key()), counters);
            }
        }
        // A summary's total is a sum that has the working set in it.
        self.machine.total.take_if(|bytes| *bytes / 2 > ram && self.machine.available.is_none());
        notes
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

fn join_pod(mut info: PodInfo, in_tree: Option<PodReadings>, in_summary: Option<PodReadings>) -> PodSample {
    let memory_volumes = std::mem::take(&mut info.memory_volumes);
    match (in_tree, in_summary) {
        (Some(mut readings), _) => {
            let containers = info.containers.iter().filter_map(|container| {
                Some((container.name.clone(), readings.containers.remove(container.id.as_ref()?)?))
            });
            let containers = containers.collect();
            PodSample { info, counters: Some(readings.counters), containers }
        }
        (None, Some(mut readings)) => {
            let volumes = memory_volumes.iter().filter_map(|name| readings.volumes.get(name).copied());
            // The kubelet mounts them with `noswap`.
            readings.counters.shmem = volumes.reduce(u64::saturating_add);
            readings.counters.unevictable = readings.counters.shmem;
            PodSample { info, counters: Some(readings.counters), containers: readings.containers }
        }
        (None, None) => PodSample { info, counters: None, containers: ContainerCounters::new() },
    }
}
