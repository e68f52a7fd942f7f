//! The kubelet's `/stats/summary`. Any field of it may be missing.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;

use super::unix_seconds;
use crate::base::api::Limit;
use crate::node::readings::{Counters, Machine, PodReadings, Pressure, Readings};

/// The parts of a summary that are read.
#[derive(Debug, Deserialize)]
pub struct Summary {
    node: Entry,
    pods: Option<Vec<Entry>>,
}

/// The node, a system container, a pod, a container or a volume: they share their blocks.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    node_name: Option<String>,
    name: Option<String>,
    pod_ref: Option<PodRef>,
    system_containers: Option<Vec<Entry>>,
    containers: Option<Vec<Entry>>,
    volume: Option<Vec<Entry>>,
    used_bytes: Option<u64>,
    cpu: Option<Block>,
    memory: Option<Block>,
    swap: Option<Block>,
    io: Option<Block>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct PodRef {
    namespace: String,
    name: String,
    uid: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Block {
    time: Option<Time>,
    usage_nano_cores: Option<u64>,
    available_bytes: Option<u64>,
    usage_bytes: Option<u64>,
    working_set_bytes: Option<u64>,
    rss_bytes: Option<u64>,
    major_page_faults: Option<u64>,
    swap_available_bytes: Option<u64>,
    swap_usage_bytes: Option<u64>,
    psi: Option<Pressure>,
}

impl Entry {
    fn counters(&self) -> Counters {
        let (memory, swap) = (self.memory.clone().unwrap_or_default(), self.swap.clone().unwrap_or_default());
        // The kubelet subtracts use from the limit unsigned, so a sum that wraps back is the limit.
        let limit =
            |available: Option<u64>, used: Option<u64>| Some(Limit::Bytes(available?.wrapping_add(used?)));
        Counters {
            taken_at: memory.time.as_ref().map(unix_seconds),
            cpu_millicores: self.cpu.as_ref().and_then(|cpu| Some(cpu.usage_nano_cores? / 1_000_000)),
            memory: memory.usage_bytes,
            working_set: memory.working_set_bytes,
            anon: memory.rss_bytes,
            memory_limit: limit(memory.available_bytes, memory.working_set_bytes),
            swap: swap.swap_usage_bytes,
            swap_limit: limit(swap.swap_available_bytes, swap.swap_usage_bytes),
            major_faults: memory.major_page_faults,
            memory_pressure: memory.psi,
            io_pressure: self.io.as_ref().and_then(|io| io.psi),
            ..Counters::default()
        }
    }
}

impl Summary {
    /// The node that it describes.
    pub fn node_name(&self) -> Option<&str> {
        self.node.node_name.as_deref().filter(|name| !name.is_empty())
    }

    /// Its figures.
    pub fn readings(&self) -> Readings {
        let root = self.node.counters();
        let bytes = |limit: Option<Limit>| limit?.bytes();
        let all_pods =
            self.node.system_containers.iter().flatten().find(|entry| entry.name.as_deref() == Some("pods"));
        let mut readings = Readings { unix_time: root.taken_at, ..Readings::default() };
        for pod in self.pods.iter().flatten() {
            let Some(reference) = &pod.pod_ref else { continue };
            let containers = pod
                .containers
                .iter()
                .flatten()
                .filter_map(|entry| Some((entry.name.clone()?, entry.counters().into())));
            let volumes = pod.volume.iter().flatten().filter_map(|one| one.name.clone().zip(one.used_bytes));
            let mut found = PodReadings {
                counters: pod.counters(),
                containers: containers.collect(),
                volumes: volumes.collect(),
            };
            let of_containers =
                found.containers.values().filter_map(|counters| counters.swap).reduce(u64::saturating_add);
            found.counters.swap = found.counters.swap.or(of_containers);
            found.counters.swap_limit = None;
            readings.unix_time =
                readings.unix_time.into_iter().chain(found.counters.taken_at).reduce(f64::max);
            readings.pods.insert(format!("{}/{}", reference.namespace, reference.name), found.clone());
            readings.pods.insert(reference.uid.clone(), found);
        }
        readings.machine = Machine {
            total: bytes(root.memory_limit),
            swap_total: bytes(root.swap_limit),
            swap_free: self.node.swap.as_ref().and_then(|swap| swap.swap_available_bytes),
            all_pods: Counters { swap_limit: None, ..all_pods.map(Entry::counters).unwrap_or_default() },
            root: Counters { memory_limit: None, swap_limit: None, ..root },
            ..Machine::default()
        };
        readings
    }
}
