//! When the built-in policies fire, on made-up nodes.

use swapwarden_core::base::api::{Amount, Cause, Level, Limit, Threshold};
use swapwarden_core::decide::decision::{Action, Decision};
use swapwarden_core::decide::guard::{Ledger, Rails};
use swapwarden_core::node::readings::{Pressure, PressureLine};
use swapwarden_core::node::sample::Sample;

use crate::support::nodes::{node, pod};
use crate::support::{GIB, MIB, engine};

fn decide(policy: &str, sample: &Sample) -> Decision {
    engine(policy, &[], Rails::default()).decide(sample, &Ledger::default()).unwrap()
}

fn victim(decision: &Decision) -> Option<&str> {
    decision.verdict.victim().map(|victim| victim.name.as_str())
}

#[test]
fn no_ram_is_hard_pressure_with_no_stall_unless_swap_is_within_reach() {
    let level = |request, swapped, swap| {
        let decision = decide(
            "weighted",
            &node(
                8 * GIB,
                swap,
                vec![pod("big", request, 7800 * MIB, swapped), pod("idle", GIB, 8 * MIB, 0)],
            ),
        );
        (decision.pressure.level, victim(&decision).map(String::from))
    };
    let evicted = (Level::Hard, Some("big".into()));
    assert_eq!(level(4 * GIB, 0, 8 * GIB), (Level::None, None), "4 GiB of allowance is unused");
    assert_eq!(
        level(4 * GIB, 4 * GIB, 8 * GIB),
        evicted,
        "the allowance is spent, and an idle pod's is no help"
    );
    assert_eq!(level(0, 0, 8 * GIB), evicted, "it has no allowance");
    assert_eq!(level(4 * GIB, 0, 0), evicted, "there is no swap");

    let mut full = node(8 * GIB, 8 * GIB, vec![pod("big", 4 * GIB, 7800 * MIB, 0)]);
    full.machine.swap_free = Some(0);
    assert_eq!(decide("weighted", &full).pressure.level, Level::Hard, "the system has filled the swap");
    full.machine.swap_free = Some(8 * GIB);
    full.machine.all_pods.swap_limit = Some(Limit::Bytes(0));
    assert_eq!(decide("weighted", &full).pressure.level, Level::Hard, "an ancestor forbids swap");
}

/// 4 GB of RAM and 40 GB of swap. `cold` lies in swap; `hot` reads back 50 MiB each second.
fn deep_swap(second: u32) -> Sample {
    let mut hot = pod("hot", 1_000_000_000, 3_400_000_000, 2_000_000_000);
    let line = PressureLine { avg10: 35.0, avg60: 25.0, avg300: 5.0, total: 350_000 * u64::from(second) };
    let pages = 12_800 * u64::from(second + 60);
    let counters = hot.counters.as_mut().unwrap();
    (counters.memory_pressure, counters.anon_refaults) =
        (Some(Pressure { some: line, full: line }), Some(pages));
    let stall = counters.memory_pressure;
    let mut cold = pod("cold", 2_500_000_000, 60_000_000, 24_000_000_000);
    cold.info.priority = -5;
    let mut sample = node(4_000_000_000, 40_000_000_000, vec![cold, hot]);
    (sample.machine.swap_ins, sample.machine.swap_outs) = (Some(pages), Some(pages));
    sample.machine.all_pods.memory_pressure = stall;
    Sample { clock: second.into(), ..sample }
}

#[test]
fn with_ten_times_more_swap_than_ram_the_thrasher_goes_and_that_frees_ram() {
    assert_eq!(decide("accessible-swap", &deep_swap(0)).pressure.level, Level::None);
    assert_eq!(victim(&decide("weighted", &deep_swap(0))), Some("hot"), "from one sample");

    let mut engine = engine("weighted", &[], Rails::default());
    let rounds = (0..50).map(|second| engine.decide(&deep_swap(second), &Ledger::watching()).unwrap());
    let (second, decision) = rounds.enumerate().find(|(_, decision)| victim(decision).is_some()).unwrap();
    assert!(second >= 38, "at {second} s it has not yet read its 2 GB once");
    assert_eq!((victim(&decision), decision.pressure.signal.as_str()), (Some("hot"), "thrashing"));
    assert!(decision.pods[0].working_set_bytes > Some(3 * GIB));
    assert!(!decision.pods[1].offender);
}

#[test]
fn memory_used_outside_the_pods_blames_no_pod() {
    let mut sample = node(8 * GIB, 0, vec![pod("a-bit-over", GIB, 1500 * MIB, 0)]);
    sample.machine.available = Some(50 * MIB);
    let decision = decide("weighted", &sample);
    assert_eq!((decision.pressure.level, decision.pressure.cause), (Level::Hard, Some(Cause::System)));
    assert_eq!(victim(&decision), None);
}

#[test]
fn a_cgroup_that_the_api_does_not_list_blames_no_listed_pod() {
    let mut sample =
        node(16 * GIB, 0, vec![pod("tiny", 0, 5 * MIB, 0), pod("force-deleted", GIB, 13 * GIB, 0)]);
    sample.machine.all_pods.memory_limit = Some(Limit::Bytes(13 * GIB + 50 * MIB));
    sample.pods.pop();
    let decision = decide("weighted", &sample);
    assert_eq!((decision.pressure.level, victim(&decision)), (Level::Hard, None));
    assert!(decision.pressure.reason.contains("does not list hold 13Gi"));
}

#[test]
fn at_swappiness_0_swap_is_out_of_reach_under_the_pods_limit() {
    let mut sample = node(16 * GIB, 16 * GIB, vec![pod("big", 6 * GIB, 12 * GIB, 0)]);
    sample.machine.all_pods.memory_limit = Some(Limit::Bytes(12 * GIB + 20 * MIB));
    for (swappiness, level) in [(1, Level::None), (0, Level::Hard)] {
        sample.machine.swappiness = Some(swappiness);
        assert_eq!(decide("weighted", &sample).pressure.level, level);
    }
}

#[test]
fn when_no_pod_stands_out_each_one_over_its_request_is_an_offender() {
    let mut pods: Vec<_> =
        (0..20).map(|index| pod(&format!("over-{index:02}"), 300 * MIB, 370 * MIB, 0)).collect();
    pods.push(pod("within", 500 * MIB, 400 * MIB, 0));
    let decision = decide("weighted", &node(8 * GIB, 0, pods));
    assert_eq!(decision.pods.iter().filter(|pod| pod.offender).count(), 20);
    assert_eq!(victim(&decision), Some("over-00"));
    assert!(decision.pods[1].tied);
}

#[test]
fn the_pull_requests_policies_do_their_own_sums() {
    // Allowances: 1 GiB and 2 GiB. Stock available: 8192 - 300 - 5000 MiB.
    let sample = node(
        8 * GIB,
        8 * GIB,
        vec![pod("in-ram", GIB, 2000 * MIB, 0), pod("in-swap", 2 * GIB, 3000 * MIB, 7500 * MIB)],
    );
    let available = |policy| decide(policy, &sample).pressure.available_bytes.unwrap() >> 20;
    assert_eq!(available("kubelet"), 2892);
    assert_eq!(available("accessible-swap"), 2892 + 3072 - 7500);
    assert_eq!(available("memory-first"), 2892 + 3072 - 7500);
    assert_eq!(available("swap-signal"), 8192 - 7500);
    let standing = |policy| {
        decide(policy, &sample)
            .pods
            .iter()
            .map(|pod| format!("{} {}", pod.name, pod.offender))
            .collect::<Vec<_>>()
    };
    assert_eq!(standing("kubelet"), ["in-ram true", "in-swap true"]);
    assert_eq!(standing("accessible-swap"), ["in-swap true", "in-ram false"]);
    assert_eq!(standing("memory-first"), ["in-swap true", "in-ram true"]);
    assert_eq!(standing("swap-signal"), ["in-swap true", "in-ram false"]);
}

#[test]
fn a_soft_threshold_waits_out_its_grace_and_then_holds_for_its_minimum_reclaim() {
    let mut engine = engine("kubelet", &[], Rails::default());
    let mut round = |clock: f64, available_mib: u64| {
        let mut sample = node(10_000 * MIB, 0, vec![pod("over", GIB, (9700 - available_mib) * MIB, 0)]);
        sample.kubelet.as_mut().unwrap().thresholds = vec![Threshold {
            signal: "memory.available".into(),
            level: Level::Soft,
            amount: Amount::Percent(25.0),
            grace_seconds: 30.0,
            minimum_reclaim: Some(Amount::Bytes(500 * MIB)),
        }];
        let decision = engine.decide(&Sample { clock, ..sample }, &Ledger::default()).unwrap();
        match decision.verdict.action {
            Action::None => "calm",
            Action::Wait => "wait",
            _ => "evict",
        }
    };
    assert_eq!(round(0.0, 2500), "calm", "met means strictly below");
    assert_eq!(round(10.0, 2499), "wait");
    assert_eq!(round(20.0, 2600), "calm", "the reclaim applies only after firing");
    assert_eq!(round(30.0, 2499), "wait");
    assert_eq!(round(59.0, 2499), "wait", "the grace started again");
    assert_eq!(round(60.0, 2499), "evict");
    assert_eq!(round(70.0, 2999), "evict");
    assert_eq!(round(80.0, 3000), "calm");
}

#[test]
fn no_rate_spans_a_new_cgroup_or_an_eviction() {
    let growth = |identity, released_at| {
        let mut engine = engine("weighted", &[], Rails::default());
        engine.decide(&node(8 * GIB, 0, vec![pod("a", GIB, 2 * GIB, 0)]), &Ledger::default()).unwrap();
        let mut later = Sample { clock: 2.0, ..node(8 * GIB, 0, vec![pod("a", GIB, 5 * GIB, 0)]) };
        later.pods[0].counters.as_mut().unwrap().identity = identity;
        engine.decide(&later, &Ledger { released_at, ..Ledger::default() }).unwrap().pressure.signal
    };
    assert_eq!(growth(None, None), "exhaustion");
    assert_eq!(growth(Some(7), None), "headroom");
    assert_eq!(growth(None, Some(0.5)), "headroom");
}
