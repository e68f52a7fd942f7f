//! A made-up fleet of 40 nodes for `plan --example`. Its pods request about what they hold.

use swapwarden_core::base::api::{Qos, Source};
use swapwarden_core::node::kube::{ContainerInfo, NodeInfo, PodInfo};
use swapwarden_core::node::readings::Counters;
use swapwarden_core::node::sample::{PodSample, Sample};

const MIB: u64 = 1 << 20;
const NODE_MIB: (u64, u64) = (65_536, 62_464);
const SEED: u64 = 1;

/// In a namespace or a name, `#` stands for the pod's number.
struct Kind {
    pool: &'static str,
    namespace: &'static str,
    owner: Option<&'static str>,
    name: &'static str,
    app: &'static str,
    on_each_node: usize,
    /// The request, and what a pod holds on average.
    mebibytes: (u64, u64),
    millicores: u64,
    /// The share of its pods that is in use.
    active: f64,
}

/// Each with its nodes, their type and their cores.
const POOLS: [(&str, usize, &str, u64); 3] = [
    ("notebooks", 30, "r6id.2xlarge", 8),
    ("sandboxes", 6, "r6id.2xlarge", 8),
    ("services", 4, "m6i.4xlarge", 16),
];

#[rustfmt::skip]
const KINDS: [Kind; 6] = [
    Kind { pool: "notebooks", namespace: "notebooks", owner: None, name: "jupyter-#", app: "jupyter", on_each_node: 30, mebibytes: (2048, 1536), millicores: 50, active: 0.12 },
    Kind { pool: "sandboxes", namespace: "preview-#", owner: Some("Deployment"), name: "sandbox", app: "sandbox", on_each_node: 20, mebibytes: (3072, 2400), millicores: 100, active: 0.1 },
    Kind { pool: "services", namespace: "shop", owner: Some("Deployment"), name: "web", app: "web", on_each_node: 12, mebibytes: (2048, 1700), millicores: 750, active: 1.0 },
    Kind { pool: "services", namespace: "shop", owner: Some("StatefulSet"), name: "postgres", app: "postgres", on_each_node: 1, mebibytes: (24_576, 20_480), millicores: 4000, active: 0.0 },
    Kind { pool: "services", namespace: "shop", owner: Some("Deployment"), name: "reports", app: "reports", on_each_node: 1, mebibytes: (4096, 3000), millicores: 500, active: 0.0 },
    Kind { pool: "", namespace: "kube-system", owner: Some("DaemonSet"), name: "network", app: "network", on_each_node: 1, mebibytes: (256, 180), millicores: 100, active: 1.0 },
];

fn pod(kind: &Kind, number: usize, dice: &mut fastrand::Rng) -> PodSample {
    let numbered = |text: &str| text.replace('#', &number.to_string());
    let (request, held) = kind.mebibytes;
    let info = PodInfo {
        namespace: numbered(kind.namespace),
        name: if kind.owner.is_some() { format!("{}-{number}", kind.name) } else { numbered(kind.name) },
        qos: if kind.owner == Some("StatefulSet") { Qos::Guaranteed } else { Qos::Burstable },
        owner_kind: kind.owner.map(Into::into),
        owner_name: kind.owner.map(|_| kind.name.into()),
        millicores: Some(kind.millicores),
        containers: vec![ContainerInfo {
            name: "app".into(),
            request: Some(request * MIB),
            ..ContainerInfo::default()
        }],
        labels: [("app".into(), kind.app.into())].into(),
        ..PodInfo::default()
    };
    let counters = Counters {
        working_set: Some(dice.u64(held * 9 / 10..=held * 11 / 10) * MIB),
        cpu_millicores: Some(if dice.f64() < kind.active { kind.millicores } else { 1 }),
        ..Counters::default()
    };
    PodSample { info, counters: Some(counters), containers: Default::default() }
}

/// Its nodes, as their kubelets would show them at one moment.
pub fn nodes() -> Vec<Sample> {
    let (mut dice, mut numbers) = (fastrand::Rng::with_seed(SEED), 1..);
    let each = POOLS.into_iter().flat_map(|pool| (1..=pool.1).map(move |number| (pool, number)));
    let samples = each.map(|((pool, _, instance_type, cores), number)| {
        let labels = [("pool", pool), ("node.kubernetes.io/instance-type", instance_type)];
        let node = NodeInfo {
            name: Some(format!("{pool}-{number}")),
            labels: labels.map(|(key, value)| (key.into(), value.into())).into(),
            capacity: Some(NODE_MIB.0 * MIB),
            allocatable: Some(NODE_MIB.1 * MIB),
            millicores: Some(cores * 1000),
            ..NodeInfo::default()
        };
        let kinds = KINDS.iter().filter(|kind| [pool, ""].contains(&kind.pool));
        let pods = kinds.flat_map(|kind| vec![kind; kind.on_each_node]).zip(&mut numbers);
        let pods = pods.map(|(kind, number)| pod(kind, number, &mut dice)).collect();
        Sample { source: Source::Summary, pods, ..Sample::join(node, None, [], None, None) }
    });
    samples.collect()
}
