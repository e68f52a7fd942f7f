//! How long each step of a round takes, on nodes of four sizes.
#![allow(clippy::unwrap_used, dead_code, missing_docs, reason = "it borrows some of the tests' helpers")]

mod busy_node;
mod native;
#[path = "../e2e/support/mod.rs"]
mod support;

use std::path::Path;
use std::time::Duration;

use busy_node::Saved;
use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use native::ToGuest;
use swapwarden::sandbox::policies::{BUILT_INS, PolicyFile};
use swapwarden_core::base::api::{AssessAnswer, History, RankAnswer, Snapshot};
use swapwarden_core::decide::config::Protect;
use swapwarden_core::decide::guard::{Ledger, Rails};
use swapwarden_core::decide::policy::Configured;
use swapwarden_core::decide::settings::GivenSettings;
use swapwarden_core::decide::snapshot;

type Native = fn(&swapwarden_sdk::api::Snapshot) -> Vec<u32>;

const POLICIES: [(&str, Native); 5] = [
    ("kubelet", native::decide::<native::kubelet::Kubelet>),
    ("accessible-swap", native::decide::<native::accessible_swap::AccessibleSwap>),
    ("memory-first", native::decide::<native::memory_first::MemoryFirst>),
    ("swap-signal", native::decide::<native::swap_signal::SwapSignal>),
    ("weighted", native::decide::<native_weighted::Weighted>),
];

/// Asks a fresh instance all three questions, and returns the pods' ids in its order.
fn decide(Configured { policy, settings, .. }: &Configured, snapshot: &Snapshot) -> Vec<u32> {
    let mut instance = policy.component.instantiate().unwrap();
    let AssessAnswer::Decided(assessment) = instance.assess(settings, snapshot).unwrap() else { panic!() };
    instance.swap_limits(settings, snapshot).unwrap();
    let RankAnswer::Decided(pods) = instance.rank(settings, snapshot, &assessment).unwrap() else { panic!() };
    pods.iter().map(|pod| pod.id).collect()
}

fn round(criterion: &mut Criterion) {
    let wants = support::engine("weighted", &[], Rails::default()).policies().chosen.wants.clone();
    for pods in [10, 110, 250, 2500] {
        let id = |step: &str| BenchmarkId::new(step, pods);
        let node = Saved::new(pods);
        let (before, now) = (node.sample(0.0), node.sample(2.0));
        let derive =
            || snapshot::derive(&now, Some(&before), &wants, &Protect::default(), History::default());

        let mut group = criterion.benchmark_group("round");
        group.bench_function(id("bare-reads"), |bench| bench.iter(|| node.read_bare()));
        group.bench_function(id("read"), |bench| bench.iter(|| node.sample(0.0)));
        group.bench_function(id("snapshot"), |bench| bench.iter(derive));
        let (mut engine, mut clocks) =
            (support::engine("weighted", &[], Rails::default()), (0..).map(f64::from));
        group.bench_function(id("whole"), |bench| {
            bench.iter(|| engine.decide(&node.sample(clocks.next().unwrap()), &Ledger::watching()).unwrap())
        });
        group.finish();

        let (snapshot, copy) = (derive(), derive().to_guest());
        for (name, native) in POLICIES {
            let component = support::policy(name).configure(&GivenSettings::default()).unwrap();
            assert_eq!(decide(&component, &snapshot), native(&copy), "the two builds of {name} differ");
            let mut group = criterion.benchmark_group(name);
            group.bench_function(id("wasmtime"), |bench| bench.iter(|| decide(&component, &snapshot)));
            group.bench_function(id("native"), |bench| bench.iter(|| native(&copy)));
        }
    }
}

fn load(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("load");
    for (name, _) in BUILT_INS {
        let file = PolicyFile::find(name, Path::new("")).unwrap();
        // From the cache, after the first time.
        group.bench_function(name, |bench| bench.iter(|| file.load().unwrap()));
    }
}

fn brisk() -> Criterion {
    let (warm_up, measurement) = (Duration::from_millis(200), Duration::from_secs(1));
    Criterion::default().sample_size(10).nresamples(2000).warm_up_time(warm_up).measurement_time(measurement)
}

criterion_group!(name = steps; config = brisk(); targets = round, load);
criterion_main!(steps);
