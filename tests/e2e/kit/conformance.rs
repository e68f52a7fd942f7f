//! Each conformance check catches the policy that breaks it, and saves a test that repeats the failure.

use std::fs;

use serde_json::Value;
use swapwarden_core::tools::policy_test::PolicyTest;

use super::{assert_contains, hostile_project};
use crate::support::swapwarden;

/// Returns the saved test.
#[track_caller]
fn assert_caught(misdeed: &str, check: &str, words: &str) -> PolicyTest {
    let project = hostile_project();
    let arguments =
        format!("policy test tests --policy hostile.wasm --set misdeed={misdeed} --filter {check} -o json");
    let run = swapwarden(&project, &arguments);
    assert_eq!(run.status, Some(1), "{run:?}");
    let outcome = serde_json::from_str::<Value>(&run.stdout).unwrap()["tests"][0].take();
    assert_eq!(outcome["name"], format!("conformance: {check}"));
    assert_contains(outcome["failure"]["error"].as_str().unwrap(), &[words]);

    // The file alone repeats it: it carries the settings too.
    let file = outcome["file"].as_str().unwrap();
    let again = swapwarden(&project, &format!("policy test {file} --policy hostile.wasm --no-conformance"));
    assert_eq!(again.status, Some(1), "{again:?}");
    assert_contains(&again.stdout, &[words]);
    PolicyTest::parse_all(&fs::read(project.path().join(file)).unwrap()).unwrap().remove(0)
}

#[test]
fn a_sound_policy_passes_every_check_and_leaves_no_file() {
    let project = hostile_project();
    let output = swapwarden(&project, "policy test tests --policy hostile.wasm --seed 7").ok();
    assert_contains(&output, &["conformance: input-order", "6 passed, 0 failed"]);
    assert_eq!(fs::read_dir(project.path().join("tests")).unwrap().count(), 1);
}

#[test]
fn invalid_output_is_caught_and_the_other_checks_are_skipped() {
    assert_eq!(assert_caught("nan", "valid-output", "returned NaN").pods.len(), 1);
    let project = hostile_project();
    for _ in 0..2 {
        let run = swapwarden(
            &project,
            "policy test tests --policy hostile.wasm --set misdeed=nan --save-failures saved",
        );
        assert_contains(&run.stdout, &["0 passed, 2 failed, 4 skipped"]);
    }
    assert_eq!(fs::read_dir(project.path().join("saved")).unwrap().count(), 1);
}

#[test]
fn a_look_outside_is_caught() {
    assert_caught("probe-environment", "isolation", "it read the environment");
}

#[test]
fn the_order_of_a_hash_set_is_caught() {
    assert_caught("hash-order", "determinism", "with another clock and other random numbers, place");
}

#[test]
fn dependence_on_input_order_is_caught_and_shrunk_to_two_pods() {
    assert_eq!(assert_caught("input-order", "input-order", "in another order, place 1 is").pods.len(), 2);
}

#[test]
fn a_policy_that_is_short_of_fuel_on_a_full_node_is_caught() {
    assert_eq!(assert_caught("burn-fuel", "fuel", "of its fuel, and should stay within 50%").pods.len(), 250);
}
