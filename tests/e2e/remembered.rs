//! What of an agent's history reaches the next one.

use std::fs;

use swapwarden_core::base::api::Level;
use swapwarden_core::decide::decision::{Action, Decision, Hold};
use swapwarden_core::decide::engine::Engine;
use swapwarden_core::decide::guard::{Ledger, Rails};
use swapwarden_core::decide::remedies::BrakeAction;
use swapwarden_core::decide::remembered::{Moment, Remembered};
use swapwarden_core::node::readings::BrakeReading;
use swapwarden_core::node::sample::Sample;

use crate::support::nodes::{node, pod};
use crate::support::{GIB, MIB, engine, repository};

const HOUR: f64 = 3600.0;

fn moment(boot: &str, clock: f64, unix_time: f64) -> Moment {
    Moment { boot: boot.into(), clock, unix_time }
}

fn new_engine() -> Engine {
    let mut rails = Rails::default();
    rails.protect.pods.push(serde_json::from_value("keep".into()).unwrap());
    engine("weighted", &[], rails)
}

/// A protected pod leaks for a minute, and then presses against a brake.
fn sample(second: u32) -> Sample {
    let mut leak = pod("leak", 256 * MIB, GIB + u64::from(second.min(60)) * 25 * MIB, 0);
    leak.info.labels.insert("keep".into(), "yes".into());
    leak.counters.as_mut().unwrap().brake = (second >= 60).then_some(BrakeReading {
        limit: 2500 * MIB,
        hits: second.into(),
        ..BrakeReading::default()
    });
    Sample { clock: second.into(), ..node(8 * GIB, 0, vec![leak, pod("steady", GIB, 5200 * MIB, 0)]) }
}

/// The history after 130 s, in which 3 GiB were offloaded.
fn stored() -> Vec<u8> {
    let (mut engine, mut ledger) = (new_engine(), Ledger::watching());
    ledger.count_offloaded(3 * GIB, 10.0);
    (0..=130).for_each(|second| drop(engine.decide(&sample(second), &ledger).unwrap()));
    serde_json::to_vec(&Remembered::new(&engine, &ledger, moment("first", 130.0, 1e9))).unwrap()
}

fn carries_on_from(bytes: &[u8]) {
    let mut engine = new_engine();
    let ledger = Remembered::read(bytes).unwrap().restore(&mut engine, &moment("first", 140.0, 1e9 + 10.0));
    assert_eq!(ledger.offloaded, [(10.0, 3 * GIB)]);
    let rounds: Vec<Decision> =
        (140..165).map(|second| engine.decide(&sample(second), &ledger).unwrap()).collect();
    for round in &rounds {
        assert_eq!(round.pressure.level, Level::Hard);
        assert_eq!(round.verdict.action, Action::Hold { hold: Hold::Protected });
    }
    let brake = &rounds[24].brakes[0];
    assert_eq!((brake.action, brake.biting_seconds), (BrakeAction::Brake, Some(103.0)));
}

#[test]
fn the_cause_a_brakes_age_and_the_days_offloading_outlast_a_restart() {
    carries_on_from(&stored());
}

/// The fixture is never made again.
#[test]
fn version_1_opens() {
    carries_on_from(&fs::read(repository("tests/formats/history-v1.json")).unwrap());
}

#[test]
fn only_the_days_offloading_outlasts_a_reboot() {
    let mut engine = new_engine();
    let ledger =
        Remembered::read(&stored()).unwrap().restore(&mut engine, &moment("second", 500.0, 1e9 + HOUR));
    assert_eq!(ledger, Ledger { offloaded: vec![(500.0 - HOUR - 120.0, 3 * GIB)], ..Ledger::watching() });
    assert_eq!(engine.checkpoint(), new_engine().checkpoint());
}

#[test]
fn a_history_with_any_one_byte_changed_is_refused_or_harmless() {
    let (whole, mut dice) = (stored(), fastrand::Rng::with_seed(1));
    let mut read = 0;
    for _ in 0..300 {
        let mut damaged = whole.clone();
        damaged[dice.usize(..whole.len())] = *dice.choice(b"0179-e.,[]x").unwrap();
        let Ok(history) = Remembered::read(&damaged) else { continue };
        let mut engine = new_engine();
        let mut ledger = history.restore(&mut engine, &moment("first", 140.0, 1e9 + 10.0));
        for second in 140..143 {
            ledger.observe(&sample(second), &engine.rails().eviction);
            engine.decide(&sample(second), &ledger).unwrap();
        }
        read += 1;
    }
    assert!((30..270).contains(&read), "{read}");
}
