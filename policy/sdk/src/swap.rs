//! Swap limits: the four behaviours, the reserve, and what pods say through annotations.

use crate::api::{
    Container, ContainerLimit, Limit, Node, Pod, Qos, Snapshot, Source, SwapAsk, SwapBehavior, SwapChoice,
};
use crate::figures::lookup;
use crate::settings::Size;
use crate::units::{human, total, whole_bytes};
use crate::{choice, settings};

choice! {
    /// How swap is handed out.
    pub enum Behavior {
        /// As the node's kubelet is set.
        Node = "node",
        /// None to anyone.
        NoSwap = "NoSwap",
        /// To Burstable pods, in proportion to their requests.
        LimitedSwap = "LimitedSwap",
        /// All of it to everyone.
        UnlimitedSwap = "UnlimitedSwap",
        /// What each container asks for.
        WorkloadControlledSwap = "WorkloadControlledSwap",
    }
}

choice! {
    /// What holds for a pod with no annotation.
    pub enum PodDefault {
        /// It has swap.
        OptOut = "opt-out",
        /// It has none.
        OptIn = "opt-in",
    }
}

settings! {
    /// The swap settings that every built-in policy shares.
    pub struct SwapSettings {
        /// How swap is handed out; `node` follows the kubelet. UnlimitedSwap is for what-ifs only.
        swap_behavior: Behavior = Behavior::Node;
        /// Swap that LimitedSwap sets aside before it shares out the rest.
        swap_reserved: Size = Size(0);
        /// With opt-out, a pod with no annotation has swap. With opt-in, it has none.
        pod_default: PodDefault = PodDefault::OptOut;
    }
}

/// A container's limit and the rule that gave it. The words are made only when someone reads them.
enum Grant<'a> {
    Nothing(&'static str),
    Malformed(&'a str),
    Undecided(&'static str),
    Unlimited,
    Asked(u64),
    Lowered(u64),
    Share { bytes: u64, request: u64, ram: u64, pool: u64 },
}

impl Grant<'_> {
    fn limit(&self) -> Option<Limit> {
        match *self {
            Grant::Nothing(_) | Grant::Malformed(_) => Some(Limit::Bytes(0)),
            Grant::Undecided(_) => None,
            Grant::Unlimited => Some(Limit::Unlimited),
            Grant::Asked(bytes) | Grant::Lowered(bytes) | Grant::Share { bytes, .. } => {
                Some(Limit::Bytes(bytes))
            }
        }
    }

    fn reason(&self) -> String {
        match *self {
            Grant::Nothing(reason) | Grant::Undecided(reason) => reason.into(),
            Grant::Malformed(why) => format!("a malformed annotation grants nothing: {why}"),
            Grant::Unlimited => "UnlimitedSwap: no limit".into(),
            Grant::Asked(bytes) => format!("WorkloadControlledSwap: asks for {}", human(bytes)),
            Grant::Lowered(bytes) => format!("lowered to {} by its swap-limit annotation", human(bytes)),
            Grant::Share { request, ram, pool, .. } => {
                format!("LimitedSwap: request {} / RAM {} x swap {}", human(request), human(ram), human(pool))
            }
        }
    }
}

impl SwapSettings {
    /// The limit of every container.
    pub fn limits(&self, snapshot: &Snapshot) -> Vec<ContainerLimit> {
        let containers =
            snapshot.pods.iter().flat_map(|pod| pod.containers.iter().map(move |container| (pod, container)));
        containers.map(|(pod, container)| self.limit(&snapshot.node, pod, container)).collect()
    }

    /// The limit of one container.
    pub fn limit(&self, node: &Node, pod: &Pod, container: &Container) -> ContainerLimit {
        let grant = self.grant(node, pod, container);
        ContainerLimit { id: container.id, limit: grant.limit(), reason: grant.reason(), extras: Vec::new() }
    }

    /// The swap that a container may use: the limit in force where that is known, else the one that the chosen
    /// policy would give. If the input has no cgroup files and these settings are not the defaults, the limit in
    /// force is ignored.
    pub fn container_allowance(&self, node: &Node, pod: &Pod, container: &Container) -> Limit {
        let what_if = node.source != Source::Cgroups && *self != SwapSettings::default();
        let in_force = container.usage.swap_limit.filter(|_| !what_if);
        let planned = || {
            let bytes = whole_bytes(*lookup(&container.extras, "planned-swap-limit-bytes")?);
            Some(if bytes == u64::MAX { Limit::Unlimited } else { Limit::Bytes(bytes) })
        };
        in_force
            .or_else(planned)
            .or_else(|| self.grant(node, pod, container).limit())
            .unwrap_or(Limit::Bytes(0))
    }

    /// The allowance of a pod's regular containers and sidecars. Unlimited is all of the node's swap.
    pub fn allowance(&self, node: &Node, pod: &Pod) -> u64 {
        self.total_allowance(node, std::slice::from_ref(pod))
    }

    /// The allowance of several pods together.
    pub fn total_allowance(&self, node: &Node, pods: &[Pod]) -> u64 {
        let limits = pods.iter().flat_map(|pod| {
            pod.lasting_containers()
                .map(move |container| self.container_allowance(node, pod, container).bytes())
        });
        limits.collect::<Option<Vec<u64>>>().map_or(node.swap_bytes().unwrap_or(0), total)
    }

    fn behavior(&self, node: &Node) -> SwapBehavior {
        match self.swap_behavior {
            Behavior::Node => node.kubelet.swap_behavior,
            Behavior::NoSwap => SwapBehavior::NoSwap,
            Behavior::LimitedSwap => SwapBehavior::LimitedSwap,
            Behavior::UnlimitedSwap => SwapBehavior::UnlimitedSwap,
            Behavior::WorkloadControlledSwap => SwapBehavior::WorkloadControlledSwap,
        }
    }

    fn grant<'a>(&self, node: &Node, pod: &'a Pod, container: &'a Container) -> Grant<'a> {
        if node.cgroup_version == Some(1) {
            return Grant::Nothing("cgroup v1 gives no swap");
        }
        if node.swap_accounting == Some(false) {
            return Grant::Undecided("the kernel has no swap controller");
        }
        let annotated = match (&pod.swap_choice, &container.swap_ask) {
            (SwapChoice::Disabled, _) => {
                return Grant::Nothing("the pod opts out: swapwarden.io/swap is disabled");
            }
            (SwapChoice::Malformed(why), _) | (_, SwapAsk::Malformed(why)) => return Grant::Malformed(why),
            (_, SwapAsk::Bytes(bytes)) => Some(*bytes),
            (_, SwapAsk::Unstated) => None,
        };
        let shut_out = self.pod_default == PodDefault::OptIn
            && pod.swap_choice != SwapChoice::Enabled
            && annotated.is_none();
        let grant = match self.behavior(node) {
            SwapBehavior::NoSwap => return Grant::Nothing("NoSwap"),
            SwapBehavior::WorkloadControlledSwap => {
                let none = Grant::Nothing(
                    "WorkloadControlledSwap: asks for no amount with swapwarden.io/swap-limit",
                );
                return annotated.or(container.swap_resource_bytes).map_or(none, Grant::Asked);
            }
            _ if shut_out => return Grant::Nothing("pod-default is opt-in, and the pod has not opted in"),
            SwapBehavior::UnlimitedSwap => Grant::Unlimited,
            SwapBehavior::LimitedSwap => self.limited_share(node, pod, container),
        };
        match (annotated, grant.limit()) {
            (Some(asked), Some(limit)) if limit.bytes().is_none_or(|bytes| asked < bytes) => {
                Grant::Lowered(asked)
            }
            _ => grant,
        }
    }

    fn limited_share(&self, node: &Node, pod: &Pod, container: &Container) -> Grant<'static> {
        let request = container.request_bytes.unwrap_or(0);
        let refusal = match pod.qos {
            _ if pod.critical => Some("LimitedSwap: none for a critical pod"),
            Qos::Guaranteed => Some("LimitedSwap: none for a Guaranteed pod"),
            Qos::BestEffort => Some("LimitedSwap: none for a BestEffort pod"),
            _ if request == 0 && pod.pod_level_request_bytes.is_some() => {
                Some("LimitedSwap: a pod-level request grants none, and the container has no request")
            }
            _ if request == 0 => Some("LimitedSwap: none without a memory request"),
            _ if container.limit_bytes == Some(request) => {
                Some("LimitedSwap: none when the request equals the limit")
            }
            Qos::Burstable => None,
        };
        if let Some(reason) = refusal {
            return Grant::Nothing(reason);
        }
        let Some(ram) = node.capacity_bytes.or(node.total_bytes) else {
            return Grant::Undecided("LimitedSwap needs the node's RAM and swap: add the Node to the input");
        };
        if request > ram {
            return Grant::Nothing("LimitedSwap: none when the request exceeds the node's RAM");
        }
        // A Node leaves its swap capacity out when it has none.
        let Some(swap) = node.swap_capacity_bytes.or(node.swap_total_bytes).filter(|&swap| swap > 0) else {
            return Grant::Nothing("the node reports no swap");
        };
        let pool = swap.saturating_sub(self.swap_reserved.0);
        // The kubelet divides first, in floating point, and the last byte depends on it.
        let bytes = whole_bytes(request as f64 / ram as f64 * pool as f64);
        Grant::Share { bytes, request, ram, pool }
    }
}
