//! What holds for every built-in policy on any node.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use swapwarden::sandbox::policies::BUILT_INS;
use swapwarden_core::base::api::{History, Limit, RankAnswer};
use swapwarden_core::decide::config::Config;
use swapwarden_core::decide::decision::Decision;
use swapwarden_core::decide::guard::{Ledger, Rails};
use swapwarden_core::decide::snapshot;
use swapwarden_core::node::input::Inputs;
use swapwarden_core::node::sample::{PodSample, Sample};

use crate::support::{GIB, MIB, engine, nodes};

/// Mostly plausible, often equal so that ties occur, and sometimes at the edge of 64 bits.
fn size() -> impl Strategy<Value = u64> {
    prop_oneof![
        4 => (0..4_u64).prop_map(|gibibytes| gibibytes * GIB),
        6 => 0..8 * GIB,
        1 => prop::sample::select(vec![1 << 53, (1 << 63) - 1, 1 << 63, u64::MAX]),
    ]
}

fn any_pod() -> impl Strategy<Value = PodSample> {
    let swap_limit = prop::option::of(prop_oneof![size().prop_map(Limit::Bytes), Just(Limit::Unlimited)]);
    let priority = prop::sample::select(vec![i32::MIN, 0, 0, 0, 1000, 2_000_000_000]);
    let choice = prop::option::of(prop::sample::select(vec!["enabled", "disabled", "maybe"]));
    let flags = (prop::bool::weighted(0.1), prop::bool::weighted(0.1));
    ([size(), size(), size()], swap_limit, priority, choice, prop::option::of(size()), flags).prop_map(
        |([request, ram, swap], swap_limit, priority, choice, ask, (no_stats, is_static))| {
            let mut pod = nodes::pod("", request, ram, swap);
            (pod.info.priority, pod.info.is_static) = (priority, is_static);
            pod.info.annotations.extend(choice.map(|choice| ("swapwarden.io/swap".into(), choice.into())));
            pod.info
                .annotations
                .extend(ask.map(|bytes| ("swapwarden.io/swap-limit".into(), bytes.to_string())));
            pod.containers.get_mut("app").unwrap().swap_limit = swap_limit;
            pod.counters.take_if(|_| no_stats);
            pod
        },
    )
}

fn any_node() -> impl Strategy<Value = Sample> {
    (size(), size(), prop::collection::vec(any_pod(), 0..12)).prop_map(|(ram, swap, mut pods)| {
        for (index, pod) in pods.iter_mut().enumerate() {
            (pod.info.name, pod.info.uid) = (format!("p{index:02}"), format!("u{index}"));
        }
        nodes::node(ram.saturating_add(400 * MIB), swap, pods)
    })
}

fn any_setup() -> impl Strategy<Value = (&'static str, String, bool)> {
    let behavior = prop::sample::select(vec![
        "node",
        "NoSwap",
        "LimitedSwap",
        "UnlimitedSwap",
        "WorkloadControlledSwap",
    ]);
    (
        prop::sample::select(BUILT_INS.map(|(name, _)| name).to_vec()),
        behavior.prop_map(|name| format!("swap-behavior={name}")),
        any::<bool>(),
    )
}

/// Two rounds, so that rates between unrelated figures are covered too. An overflow traps in a
/// policy and panics in the host.
fn decide((policy, setting, capped): &(&str, String, bool), before: &Sample, now: &Sample) -> Decision {
    let config =
        br#"{apiVersion: swapwarden.io/v1, swap: {grants: [{pods: {namespaces: ["*"]}, podCap: 7Ei}]}}"#;
    let rails = if *capped { Rails::from(&Config::parse(config).unwrap()) } else { Rails::default() };
    let mut engine = engine(policy, &[setting], rails);
    engine.decide(before, &Ledger::default()).unwrap();
    engine.decide(&Sample { clock: 2.0, ..now.clone() }, &Ledger::default()).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(2400), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_decision_keeps_the_promises(setup in any_setup(), before in any_node(), now in any_node()) {
        let decision = decide(&setup, &before, &now);
        let mut ranked: Vec<_> = decision.pods.iter().map(|pod| &pod.name).collect();
        ranked.sort();
        prop_assert_eq!(ranked, now.pods.iter().map(|pod| &pod.info.name).collect::<Vec<_>>());
        for (pod, container) in now.pods.iter().map(|pod| &pod.info).zip(&decision.containers) {
            if pod.annotations.get("swapwarden.io/swap").is_some_and(|choice| choice == "disabled") {
                prop_assert_eq!(container.swap_limit_bytes, Some(Limit::Bytes(0)));
                prop_assert!(!container.pending);
            }
            if decision.verdict.victim().is_some_and(|victim| victim.uid == pod.uid) {
                prop_assert!(!pod.is_static && pod.priority < 2_000_000_000);
                prop_assert!(decision.pods.iter().all(|pod| !pod.offender) || decision.pods.iter().any(|ranked| ranked.uid == pod.uid && ranked.offender));
            }
        }
    }

    #[test]
    fn a_ranking_does_not_depend_on_the_order_of_its_input((policy, setting, _) in any_setup(), node in any_node(), order in Just((0..12_u32).collect::<Vec<_>>()).prop_shuffle()) {
        let engine = engine(policy, &[&setting], Rails::default());
        let configured = &engine.policies().chosen;
        let rank = |snapshot| {
            let mut instance = configured.policy.component.instantiate().unwrap();
            let swapwarden_core::base::api::AssessAnswer::Decided(assessment) = instance.assess(&configured.settings, snapshot).unwrap() else { panic!() };
            let RankAnswer::Decided(ranking) = instance.rank(&configured.settings, snapshot, &assessment).unwrap() else { panic!() };
            (assessment, ranking)
        };
        let sorted = snapshot::derive(&node, None, &configured.wants, &Rails::default().protect, History::default());
        let mut shuffled = sorted.clone();
        shuffled.pods.sort_by_key(|pod| order[pod.id as usize]);
        prop_assert_eq!(rank(&sorted), rank(&shuffled));
    }

    #[test]
    fn no_damage_to_a_file_panics(cut in 0..100_usize, at in any::<prop::sample::Index>(), byte in any::<u8>()) {
        let mut bytes = b"apiVersion: v1\nitems:\n- kind: Pod\n  metadata: {name: a, annotations: {swapwarden.io/swap-limit: 1Gi}}\n  spec:\n    containers:\n    - {name: a, resources: {requests: {memory: 1.5e3, cpu: 5m}}}\n- kubeletconfig: {evictionHard: {memory.available: 5%}}\nkind: List\n".to_vec();
        *at.get_mut(&mut bytes) = byte;
        bytes.truncate(bytes.len() - cut / 90 * cut);
        let mut inputs = Inputs::default();
        let outcome = inputs.add_file("input", &bytes).map_err(|error| error.to_string()).and_then(|()| inputs.assemble(None));
        prop_assert!(outcome.err().is_none_or(|message| !message.is_empty()));
    }
}
