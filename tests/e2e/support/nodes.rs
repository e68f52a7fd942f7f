//! Made-up nodes, as samples.

use swapwarden_core::base::api::{Limit, Qos, Source, SwapBehavior};
use swapwarden_core::node::kube::{ContainerInfo, KubeletConfig, NodeInfo, PodInfo};
use swapwarden_core::node::readings::{Counters, Machine};
use swapwarden_core::node::sample::{PodSample, Sample};

/// A pod of one container, `app`. Its swap limit is not known.
pub fn pod(name: &str, request: u64, ram: u64, swap: u64) -> PodSample {
    let counters = Counters {
        populated: Some(true),
        memory: Some(ram),
        working_set: Some(ram),
        anon: Some(ram),
        swap: Some(swap),
        ..Counters::default()
    };
    let info = PodInfo {
        name: name.into(),
        uid: format!("uid-{name}"),
        qos: if request > 0 { Qos::Burstable } else { Qos::BestEffort },
        containers: vec![ContainerInfo {
            name: "app".into(),
            request: Some(request),
            ..ContainerInfo::default()
        }],
        ..PodInfo::default()
    };
    PodSample { info, counters: Some(counters.clone()), containers: [("app".into(), counters.into())].into() }
}

/// A node on `LimitedSwap` whose system uses 300 MiB, and whose other figures follow from its pods.
pub fn node(ram: u64, swap: u64, pods: Vec<PodSample>) -> Sample {
    let sum = |figure: fn(&Counters) -> Option<u64>| {
        pods.iter().filter_map(|pod| figure(pod.counters.as_ref()?)).fold(0, u64::saturating_add)
    };
    let (in_ram, swapped) = (sum(|counters| counters.memory), sum(|counters| counters.swap));
    let used = in_ram.saturating_add(300 * super::MIB);
    let machine = Machine {
        total: Some(ram),
        available: Some(ram.saturating_sub(used)),
        swap_total: Some(swap),
        swap_free: Some(swap.saturating_sub(swapped)),
        root: Counters { working_set: Some(used), swap: Some(swapped), ..Counters::default() },
        all_pods: Counters {
            memory: Some(in_ram),
            working_set: Some(in_ram),
            swap: Some(swapped),
            memory_limit: Some(Limit::Bytes(ram)),
            ..Counters::default()
        },
        ..Machine::default()
    };
    Sample {
        clock: 0.0,
        unix_time: None,
        source: Source::Cgroups,
        node: NodeInfo { capacity: Some(ram), swap_capacity: Some(swap), ..NodeInfo::default() },
        kubelet: Some(KubeletConfig::assumed(SwapBehavior::LimitedSwap)),
        machine,
        pods,
    }
}
