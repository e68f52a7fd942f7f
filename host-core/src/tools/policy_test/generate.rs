//! Seeded nodes for the conformance checks. Each is a test, so that a failure can be saved as one.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::spec::{ContainerSpec, NodeSpec, PodSpec, PoolSpec};
use super::{PolicyTest, pod_key};
use crate::base::api::{ContainerKind, Limit, Wants};
use crate::base::units::{Growth, Percent, Rate, Seconds, Size, SwapLimit};
use crate::node::kube::annotations::{SWAP, SWAP_LIMIT};

const MIB: u64 = 1 << 20;
const SYSTEM: u64 = 256 * MIB;

type Entries = BTreeSet<(String, String)>;

/// The namespaces, labels and annotations that generated pods get. Random ones would never reach
/// the branches of a policy that looks for its own.
pub struct Vocabulary {
    namespaces: BTreeSet<String>,
    labels: Entries,
    annotations: Entries,
}

impl Vocabulary {
    /// What the policy's own tests use, and unexpected values for each key that it reads.
    pub fn new<'a>(wants: &Wants, tests: impl IntoIterator<Item = &'a PolicyTest>) -> Vocabulary {
        let odd = |keys: &[String]| -> Entries {
            let values = ["", "true", "0", "NaN", "-1", "1e999"];
            keys.iter().flat_map(|key| values.map(|value| (key.replace('*', "x"), value.into()))).collect()
        };
        let mut words = Vocabulary {
            namespaces: ["default", "kube-system", "batch"].map(Into::into).into(),
            labels: odd(&wants.labels),
            annotations: odd(&wants.annotations),
        };
        let ours = [
            (SWAP, "enabled"),
            (SWAP, "disabled"),
            (SWAP, "maybe"),
            (SWAP_LIMIT, "64Mi"),
            (SWAP_LIMIT, "lots"),
        ];
        words.annotations.extend(ours.map(|(key, value)| (key.into(), value.into())));
        for (name, pod) in tests.into_iter().flat_map(|test| &test.pods) {
            words.namespaces.extend(pod_key(name).split('/').next().map(Into::into));
            words.labels.extend(pod.labels.clone());
            words.annotations.extend(pod.annotations.clone());
        }
        words
    }
}

/// A node with this many pods: calm or short of memory, with or without swap, seen once or over time.
pub fn node(seed: u64, pods: usize, words: &Vocabulary) -> PolicyTest {
    let mut random = Rng::with_seed(seed);
    let shape = Shape {
        swap: random.u8(..5) > 0,
        over_time: random.bool(),
        available: pick(&mut random, &[0, 50, 400, 8192]) * MIB,
    };
    build(&mut random, &shape, pods, words)
}

/// A node under pressure, with swap and rates, which gives a policy the most to do.
pub fn busy_node(seed: u64, pods: usize, words: &Vocabulary) -> PolicyTest {
    build(&mut Rng::with_seed(seed), &Shape { swap: true, over_time: true, available: 50 * MIB }, pods, words)
}

struct Shape {
    swap: bool,
    over_time: bool,
    available: u64,
}

fn build(random: &mut Rng, shape: &Shape, count: usize, words: &Vocabulary) -> PolicyTest {
    let mut pods = BTreeMap::new();
    let mut previous: Option<PodSpec> = None;
    for number in 0..count {
        // Replicas are alike, which leaves their order to the tie-break.
        let spec = previous.filter(|_| random.u8(..4) == 0).unwrap_or_else(|| pod(random, shape, words));
        let namespace = words.namespaces.iter().nth(random.usize(..words.namespaces.len()));
        pods.insert(format!("{}/pod-{number}", namespace.map_or("default", String::as_str)), spec.clone());
        previous = Some(spec);
    }
    let sum = |figure: fn(&ContainerSpec) -> u64| -> u64 {
        pods.values().flat_map(PodSpec::all_containers).map(|(_, container)| figure(&container)).sum()
    };
    let swapped = sum(|container| container.swap.0);
    let zram = (shape.swap && random.u8(..4) == 0)
        .then_some(PoolSpec { stored: Size(swapped), ram: Size(swapped / 2) });
    let in_use = SYSTEM + sum(|container| container.ram.0) + zram.as_ref().map_or(0, |zram| zram.ram.0);
    let node = NodeSpec {
        ram: Size(in_use + shape.available),
        swap: Size(if shape.swap { swapped + pick(random, &[0, 64, 4096]) * MIB } else { 0 }),
        zram,
        ..NodeSpec::default()
    };
    PolicyTest {
        node: Some(node),
        pods,
        lasts: shape.over_time.then_some(Seconds(1.0)),
        conformance: true,
        ..PolicyTest::named("a generated node")
    }
}

fn pod(random: &mut Rng, shape: &Shape, words: &Vocabulary) -> PodSpec {
    let mut containers = BTreeMap::from([("main".to_owned(), container(random, shape))]);
    if random.u8(..4) == 0 {
        let kind = pick(random, &[None, Some(ContainerKind::Sidecar), Some(ContainerKind::Init)]);
        containers.insert("helper".into(), ContainerSpec { kind, ..container(random, shape) });
    }
    PodSpec {
        containers,
        memory_stall: Percent(pick(random, &[0.0, 0.0, 0.0, 30.0, 100.0])),
        io_stall: Percent(pick(random, &[0.0, 0.0, 0.0, 30.0])),
        priority: pick(random, &[0, 0, 0, 0, 0, 1000, 1000, -10, i32::MIN, 2_000_001_000]),
        owner: pick(random, &[None, Some("ReplicaSet"), Some("Job"), Some("DaemonSet")]).map(Into::into),
        is_static: random.u8(..20) == 0,
        terminating: random.u8(..20) == 0,
        age: pick(random, &[None, Some(0.0), Some(3400.0), Some(86_400.0)]).map(Seconds),
        deadline: pick(random, &[None, None, Some(0.0), Some(3600.0)]).map(Seconds),
        has_stats: (random.u8(..10) == 0).then_some(false),
        labels: some_of(random, &words.labels),
        annotations: some_of(random, &words.annotations),
        ..PodSpec::default()
    }
}

fn container(random: &mut Rng, shape: &Shape) -> ContainerSpec {
    let request = pick(random, &[0, 64, 256, 1024]) * MIB;
    let ram = pick(random, &[0, 16, 64, 256, 700, 3000]) * MIB;
    let limit = pick(random, &[None, None, Some(request.max(ram)), Some(4096 * MIB)]);
    let swap = if shape.swap { pick(random, &[0, 0, 32, 512]) * MIB } else { 0 };
    let swap_limit =
        pick(random, &[None, Some(Limit::Bytes(0)), Some(Limit::Bytes(512 * MIB)), Some(Limit::Unlimited)]);
    ContainerSpec {
        request: Some(Size(request)),
        limit: limit.filter(|&bytes| bytes > 0).map(Size),
        ram: Size(ram),
        swap: Size(swap),
        swap_limit: swap_limit.map(SwapLimit),
        growth: Growth(if shape.over_time { pick(random, &[0, 0, 0, -8, 40]) << 20 } else { 0 }),
        swap_in: Rate(if shape.over_time && swap > 0 { pick(random, &[0, 20]) * MIB } else { 0 }),
        ..ContainerSpec::default()
    }
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn some_of(random: &mut Rng, entries: &Entries) -> BTreeMap<String, String> {
    let count = if entries.is_empty() { 0 } else { random.usize(..3) };
    (0..count).filter_map(|_| entries.iter().nth(random.usize(..entries.len())).cloned()).collect()
}

/// The same items in another order, which for an even seed is the reverse.
pub fn reorder<T>(items: &mut [T], seed: u64) {
    if seed.is_multiple_of(2) { items.reverse() } else { Rng::with_seed(seed).shuffle(items) }
}
