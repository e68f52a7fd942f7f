//! `policy inspect`.

use std::fs;

use serde_json::json;
use swapwarden::sandbox::digest;

use super::{assert_contains, component, hostile_project};
use crate::support::swapwarden;

#[test]
fn it_shows_what_a_component_is_reads_and_costs() {
    let file = component("policy-template");
    let folder = file.parent().unwrap();
    let all = swapwarden(folder, "policy inspect policy_template.wasm -o json").json();
    assert_eq!(
        [&all["name"], &all["version"], &all["wit"]],
        ["my-policy", env!("CARGO_PKG_VERSION"), "swapwarden:policy/decide@1.0.0"]
    );
    assert_eq!(all["digest"], digest(&fs::read(&file).unwrap()));
    assert_eq!(all["reads"], json!({"labels": ["tier"], "annotations": [], "nodeLabels": []}));
    assert_eq!(all["settings"][1]["range"], json!({"min": 0.0, "max": 100.0}));
    let calls = all["cost"]["calls"].as_array().unwrap();
    assert_eq!(
        calls.iter().map(|call| &call["export"]).collect::<Vec<_>>(),
        ["describe", "validate", "assess", "rank", "swap-limits", "brakes", "offload"]
    );
    let fuel = |index: usize| calls[index]["fuel"].as_u64().unwrap();
    assert!(0 < fuel(2) && fuel(2) < fuel(3), "ranking costs more than answering use-default: {calls:?}");

    let table = swapwarden(folder, "policy inspect policy_template.wasm").ok();
    assert_contains(
        &table,
        &["wasi:cli/stderr", "offender-excess", "128Mi", "0 to 100", &fuel(3).to_string()],
    );
}

#[test]
fn the_labels_that_a_policy_reads_follow_its_settings() {
    let all = swapwarden(".", "policy inspect weighted --set evict-first=tier=batch -o json").json();
    assert_eq!(all["reads"]["labels"], json!(["tier"]));
}

#[test]
fn a_policy_that_fails_is_still_described() {
    let run = swapwarden(hostile_project(), "policy inspect hostile.wasm --set misdeed=nan");
    assert_eq!(run.status, Some(2));
    assert_contains(&run.stdout, &["wasi:sockets/", r"Misbehaves \u{1b}[31m"]);
    assert_contains(&run.stderr, &["hostile.wasm", "returned NaN"]);
}
