//! A round in which the policy has failed.

use swapwarden_core::api::Level;
use swapwarden_core::decision::LimitAction;
use swapwarden_core::guard::{Ledger, Rails};
use swapwarden_core::sample::Sample;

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
