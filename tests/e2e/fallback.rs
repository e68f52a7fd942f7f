//! A round in which the policy has failed.

use swapwarden_core::base::api::Level;
use swapwarden_core::decide::decision::LimitAction;
use swapwarden_core::decide::guard::{Ledger, Rails};
use swapwarden_core::node::readings::BrakeReading;
use swapwarden_core::node::sample::Sample;

use crate::support::nodes::{node, pod};
use crate::support::{GIB, MIB, engine};

#[test]
fn the_default_does_not_inherit_the_failed_policys_timers() {
    let settings = [
        "soft-headroom=2Gi",
        "default.soft-headroom=2Gi",
        "default.minimum-reclaim=1Gi",
        "default.soft-grace-seconds=0",
    ];
    let mut engine = engine("weighted", &settings, Rails::default());
    let using =
        |mebibytes, clock| Sample { clock, ..node(8 * GIB, 0, vec![pod("big", GIB, mebibytes * MIB, 0)]) };
    assert_eq!(engine.decide(&using(7000, 0.0), &Ledger::default()).unwrap().pressure.level, Level::Soft);
    // Its minimum reclaim would hold only if it had fired itself.
    assert_eq!(engine.fall_back(&using(5500, 1.0), &Ledger::default()).unwrap().pressure.level, Level::None);
}

#[test]
fn the_default_evicts_only_under_hard_pressure_and_limits_freeze() {
    let settings = ["default.soft-headroom=2Gi", "default.soft-grace-seconds=0"];
    for (used, level, evicts) in [(7000, Level::Soft, false), (7800, Level::Hard, true)] {
        let sample = node(8 * GIB, 0, vec![pod("big", GIB, used * MIB, 0)]);
        let decision =
            engine("kubelet", &settings, Rails::default()).fall_back(&sample, &Ledger::default()).unwrap();
        assert_eq!((decision.policy.as_str(), decision.pressure.level), ("weighted", level));
        assert_eq!(decision.verdict.victim().is_some(), evicts);
        assert_eq!(decision.containers[0].action, LimitAction::Leave);
    }
}

#[test]
fn a_brake_that_keeps_the_pressure_soft_still_ends_in_an_eviction() {
    let rails = Rails::default();
    let mut engine = engine("kubelet", &[], rails);
    let mut leak = pod("leak", GIB, 7500 * MIB, 0);
    let evicts: Vec<bool> = (0..=12_u32)
        .map(|second| {
            leak.counters.as_mut().unwrap().brake =
                Some(BrakeReading { limit: 7 * GIB, hits: second.into(), ..BrakeReading::default() });
            let sample = Sample { clock: second.into(), ..node(8 * GIB, 0, vec![leak.clone()]) };
            let decision = engine.fall_back(&sample, &Ledger::default()).unwrap();
            assert_eq!(decision.pressure.level, Level::Soft);
            decision.verdict.victim().is_some()
        })
        .collect();
    assert_eq!(evicts.iter().position(|&evicts| evicts), Some(10));
}

#[test]
fn a_braked_pod_does_not_go_for_a_soft_threshold() {
    let rails = Rails::default();
    let mut engine = engine("kubelet", &["default.soft-headroom=2Gi", "default.soft-grace-seconds=0"], rails);
    let mut big = pod("big", GIB, 7000 * MIB, 0);
    big.counters.as_mut().unwrap().brake =
        Some(BrakeReading { limit: 7 * GIB, hits: 1, ..BrakeReading::default() });
    let decision = engine.fall_back(&node(8 * GIB, 0, vec![big]), &Ledger::default()).unwrap();
    assert_eq!(decision.pressure.level, Level::Soft);
    assert!(decision.verdict.victim().is_none(), "{}", decision.verdict.reason);
}
