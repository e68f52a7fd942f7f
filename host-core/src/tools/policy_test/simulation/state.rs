//! A written node that has been checked, and how it grows.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::total;
use crate::base::syntax::typed;
use crate::base::text::{excerpt, human};
use crate::base::units::{Growth, Seconds, Size};
use crate::node::kube::{KubeletConfig, RawKubeletConfig};
use crate::tools::policy_test::pod_key;
use crate::tools::policy_test::spec::{APP, ContainerSpec, NodeSpec, PodSpec};

const MOST_PODS: usize = 1000;
const DEFAULT_SYSTEM: Size = Size(256 << 20);
/// A real config has many more, which would do nothing here.
const KUBELET_KEYS: [&str; 7] = [
    "evictionHard",
    "evictionSoft",
    "evictionSoftGracePeriod",
    "evictionMinimumReclaim",
    "mergeDefaultEvictionSettings",
    "enforceNodeAllocatable",
    "memorySwap",
];

/// A node and its pods at one moment.
#[derive(Clone)]
pub struct State {
    /// The machine.
    pub node: NodeSpec,
    /// By `namespace/name`, which is also the UID.
    pub pods: BTreeMap<String, PodSpec>,
    /// The settings of its kubelet.
    pub kubelet: KubeletConfig,
}

impl State {
    /// Refuses a node that could not exist.
    pub fn new(node: NodeSpec, named: BTreeMap<String, PodSpec>) -> Result<State, String> {
        if named.len() > MOST_PODS {
            return Err(format!("pods: there are {}, and the limit is {MOST_PODS}", named.len()));
        }
        let mut pods = BTreeMap::new();
        for (name, pod) in named {
            let fault = |cause: &str| Err(format!("pods.{}: {cause}", excerpt(&name, 100)));
            let key = pod_key(&name);
            if key.split('/').map(str::is_empty).ne([false, false]) {
                return fault("write NAME or NAMESPACE/NAME");
            } else if pod.containers.contains_key(APP) && pod.has_implicit_app() {
                return fault("its own figures describe the container app, which containers lists too");
            } else if pods.insert(key, pod).is_some() {
                return fault("the pod is listed twice");
            }
        }
        let kubelet = kubelet_config(&node).map_err(|cause| format!("node.kubelet: {cause}"))?;
        let state = State { node, pods, kubelet };
        state.check_sizes().map(|()| state)
    }

    fn check_sizes(&self) -> Result<(), String> {
        let node = &self.node;
        let fits = |key: &str, what: &str, used: u64, Size(size): Size| {
            if used > size {
                return Err(format!("node.{key}: {} is less than {what}, {}", human(size), human(used)));
            }
            Ok(())
        };
        if node.ram.0 == 0 {
            return Err("node.ram: the node needs RAM, such as 8Gi".into());
        } else if !matches!(node.cgroup_version, None | Some(1 | 2)) {
            return Err("node.cgroupVersion: expected 1 or 2".into());
        }
        let rest = node.available.unwrap_or(self.system());
        let what = if node.available.is_some() {
            "what is in use and available"
        } else {
            "what the pods and the system use"
        };
        fits("ram", what, total([self.pods_ram(), self.kernel_ram(), rest.0]), node.ram)?;
        fits("swap", "the swap in use", self.swap_used(), node.swap)
    }

    /// The state after its growth has gone on for a time.
    pub fn after(&self, seconds: f64) -> State {
        #[expect(clippy::cast_possible_truncation, reason = "a float cast saturates")]
        let grow = |size: &mut Size, growth: Growth| {
            let grown = size.0.saturating_add_signed((growth.0 as f64 * seconds) as i64);
            size.0 = grown.min(i64::MAX.unsigned_abs());
        };
        let mut later = self.clone();
        for pod in later.pods.values_mut() {
            let ceiling = pod.braked_at.map(|limit| limit.0.max(pod.ram.0));
            grow(&mut pod.ram, pod.growth);
            pod.ram.0 = pod.ram.0.min(ceiling.unwrap_or(u64::MAX));
            pod.containers.values_mut().for_each(|container| grow(&mut container.ram, container.growth));
            // A pod that is in use stays so.
            pod.idle = pod.idle.map(|idle| Seconds(if idle.0 > 0.0 { idle.0 + seconds } else { 0.0 }));
            pod.age = pod.age.map(|age| Seconds(age.0 + seconds));
        }
        grow(&mut later.node.balloon, self.node.balloon_growth);
        let system = later.node.system.get_or_insert(DEFAULT_SYSTEM);
        grow(system, self.node.system_growth);
        system.0 =
            system.0.min(self.node.daemon_braked_at.map_or(u64::MAX, |limit| limit.0.max(self.system().0)));
        let (before, after) = (self.in_use(), later.in_use());
        later.node.available =
            self.node.available.map(|left| Size(total([left.0, before]).saturating_sub(after)));
        later
    }

    pub(crate) fn has_rates(&self) -> bool {
        let node = &self.node;
        let moves = |one: &ContainerSpec| one.growth.0 != 0 || one.swap_in.0 > 0 || one.cache_refaults.0 > 0;
        self.sum(|container| moves(container).into()) > 0
            || [node.swap_in, node.swap_out].iter().flatten().any(|rate| rate.0 > 0)
            || [node.system_growth, node.balloon_growth].iter().any(|growth| growth.0 != 0)
    }

    /// A figure summed over all containers.
    pub fn sum(&self, figure: impl Fn(&ContainerSpec) -> u64) -> u64 {
        total(self.pods.values().flat_map(PodSpec::all_containers).map(|(_, container)| figure(&container)))
    }

    pub(super) fn system(&self) -> Size {
        self.node.system.unwrap_or(DEFAULT_SYSTEM)
    }

    /// MemAvailable.
    pub fn available(&self) -> u64 {
        self.node.available.map_or_else(|| self.node.ram.0.saturating_sub(self.in_use()), |left| left.0)
    }

    pub(super) fn swap_used(&self) -> u64 {
        self.node.swap_used.map_or_else(|| self.sum(|container| container.swap.0), |used| used.0)
    }

    /// RAM that is in no cgroup, and so looks free to the kubelet.
    pub fn kernel_ram(&self) -> u64 {
        let node = &self.node;
        let pools = [&node.zram, &node.zswap].into_iter().flatten().map(|pool| pool.ram.0);
        total(pools.chain([node.hugepages.0, node.zfs_cache.0, node.balloon.0]))
    }

    fn pods_ram(&self) -> u64 {
        self.sum(|container| total([container.ram.0, container.shmem.0]))
    }

    fn in_use(&self) -> u64 {
        total([self.pods_ram(), self.kernel_ram(), self.system().0])
    }
}

fn kubelet_config(node: &NodeSpec) -> Result<KubeletConfig, String> {
    if let Some(unknown) = node.kubelet.keys().find(|key| !KUBELET_KEYS.contains(&key.as_str())) {
        return Err(format!(
            "unknown key {}; expected one of {}",
            excerpt(unknown, 80),
            KUBELET_KEYS.join(", ")
        ));
    }
    let mut config = node.kubelet.clone();
    let assumed = if node.swap.0 > 0 { "LimitedSwap" } else { "NoSwap" };
    let swap = config.entry("memorySwap").or_insert_with(|| json!({"swapBehavior": assumed}));
    if swap.as_object().is_none_or(|keys| keys.keys().ne(["swapBehavior"])) {
        return Err("memorySwap: expected a map with the one key swapBehavior".into());
    }
    typed::<RawKubeletConfig>(Value::Object(config))?.try_into()
}
