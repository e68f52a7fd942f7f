//! Sizes and selectors have one grammar: a slip is refused by name wherever it is typed.

use std::fs;
use std::io::Read;

use flate2::read::MultiGzDecoder;
use serde_json::{Value, json};
use swapwarden_core::base::api::Value as Kind;
use swapwarden_core::decide::config::CHART_KEYS;

use crate::support::{capture, edit_json, policy, repository, swapwarden, write};

const HEAD: &str = "apiVersion: swapwarden.io/v1\n";
const TEST: &str = "apiVersion: swapwarden.io/v1\nkind: PolicyTest\nexpect: {level: none}\n";
const SLIPS: [(&str, &str); 2] = [("512m", "fractions of a byte"), ("512", "add a unit, such as 512Mi")];

/// The default policy's settings of some kinds.
fn settings(is_wanted: fn(&Kind) -> bool) -> Vec<&'static str> {
    let specs = policy("weighted").description.settings.iter();
    let names: Vec<&str> =
        specs.filter(|spec| is_wanted(&spec.default)).map(|spec| spec.name.as_str()).collect();
    assert!(!names.is_empty());
    names
}

#[track_caller]
fn config_is_refused(text: &str, words: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    write(&folder, "config.yaml", text);
    swapwarden(&folder, "agent --check-config --config config.yaml").refused(words);
}

#[track_caller]
fn test_is_refused(text: &str, words: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    write(&folder, "test.yaml", format!("{TEST}{text}"));
    let run = swapwarden(&folder, "policy test test.yaml --policy weighted --no-conformance");
    assert!(run.status != Some(0) && words.iter().all(|word| format!("{run:?}").contains(word)), "{run:?}");
}

#[test]
fn a_size_that_nobody_means_is_refused_in_files() {
    for (size, cause) in SLIPS {
        for (text, key) in [
            ("swap: {grants: [{pods: a=b, podCap: SIZE}]}", "swap.grants[0].podCap"),
            ("swap: {nodeTotal: SIZE}", "swap.nodeTotal"),
            ("swap: {loweringMargin: SIZE}", "swap.loweringMargin"),
            ("overrides: [{nodeLabels: {a: b}, config: {offload: {maxPerDay: SIZE}}}]", "offload.maxPerDay"),
            ("settings: {swap-reserved: SIZE}", "swap-reserved"),
            ("settings: {swap-for: {a=b: SIZE}}", "swap-for"),
        ] {
            config_is_refused(&format!("{HEAD}{}", text.replace("SIZE", size)), &[key, cause]);
        }
        test_is_refused(
            &format!("node: {{ram: 8Gi}}\npods: {{web: {{ram: {size}}}}}"),
            &["pods.web.ram", cause],
        );
    }
}

#[test]
fn a_size_that_nobody_means_is_refused_in_flags() {
    for (size, cause) in SLIPS {
        for flag in
            ["plan --example --swap", "plan --example --disk-rate", "agent --print-schema --recordings-limit"]
        {
            let run = swapwarden(".", &format!("{flag} {size}"));
            assert!(run.status == Some(2) && run.stderr.contains(cause), "{run:?}");
        }
        for name in settings(|kind| matches!(kind, Kind::Size(_) | Kind::Amount(_))) {
            swapwarden(".", &format!("rank --example idle --set {name}={size}")).refused(&[name, cause]);
        }
    }
}

#[test]
fn a_pods_annotation_is_a_size_and_its_request_is_a_quantity() {
    for (size, cause) in SLIPS {
        let folder = capture("idle");
        edit_json(&folder, "pods.json", |pods| {
            pods["items"][1]["metadata"]["annotations"] = json!({"swapwarden.io/swap-limit": size});
            pods["items"][1]["spec"]["overhead"] = json!({"memory": size});
        });
        let run = swapwarden(&folder, "limits pods.json node.json -o json");
        assert_eq!(run.stderr.matches(cause).count(), 1, "{run:?}");
        assert_eq!(run.json()["containers"][1]["swapLimitBytes"], 0);
    }
}

#[test]
fn a_small_size_with_its_unit_survives_an_override() {
    let folder = tempfile::tempdir().unwrap();
    let text =
        "swap: {loweringMargin: 4Ki, nodeTotal: 1.5k}\noverrides: [{nodeLabels: {}, config: {mode: limits}}]";
    write(&folder, "config.yaml", format!("{HEAD}{text}"));
    swapwarden(&folder, "rank --example idle --config config.yaml").ok();
}

#[test]
fn a_recording_with_a_small_size_in_bytes_still_opens() {
    let (folder, mut text) = (tempfile::tempdir().unwrap(), String::new());
    let stored = fs::File::open(repository("tests/formats/recording-v1.jsonl.gz")).unwrap();
    MultiGzDecoder::new(stored).read_to_string(&mut text).unwrap();
    let small = text.replace(r#""grants":[]"#, r#""grants":[{"pods":{"namespaces":["a"]},"podCap":4096}]"#);
    assert_ne!(small, text);
    write(&folder, "small.jsonl", small);
    swapwarden(&folder, "replay small.jsonl").ok();
}

#[test]
fn a_selector_that_yaml_splits_is_refused() {
    const CAUSE: &str = "YAML splits spot,team at the comma";
    let lists =
        settings(|kind| matches!(kind, Kind::TextList(_))).into_iter().map(|name| (name, "[spot,team]"));
    let maps = settings(|kind| matches!(kind, Kind::TextMap(_) | Kind::NumberMap(_)));
    for (name, value) in lists.chain(maps.into_iter().map(|name| (name, "{spot,team: 0}"))) {
        config_is_refused(&format!("{HEAD}settings: {{{name}: {value}}}"), &["line 2", name, CAUSE]);
    }
    for text in [
        "protect: {pods: [spot,team]}",
        "offload: {pods: [spot,team]}",
        "settings: {default.expendable: [spot,team]}",
    ] {
        config_is_refused(&format!("{HEAD}{text}"), &[CAUSE]);
        config_is_refused(&format!("{HEAD}overrides: [{{nodeLabels: {{}}, config: {{{text}}}}}]"), &[CAUSE]);
        config_is_refused(&format!("config:\n  {text}"), &[CAUSE]);
        test_is_refused(&format!("example: idle\n{text}"), &[CAUSE]);
    }
    swapwarden(".", "rank --example idle --set expendable=[spot,team]").refused(&["expendable", CAUSE]);
    config_is_refused(&format!("{HEAD}settings:\n  expendable: !keep\n"), &["expendable", "!keep as a tag"]);
}

#[test]
fn helm_values_with_a_key_that_the_chart_lacks_are_refused() {
    config_is_refused("image: {tag: a}\nconfg: {mode: limits}", &["Helm values", "no value confg"]);
    config_is_refused("confg: {mode: limits}", &["apiVersion", "no value confg"]);
    config_is_refused("config:\nmode: limits", &["no value mode"]);
    config_is_refused("config: limits", &["Helm value config", "expected a map"]);

    let schema: Value =
        serde_json::from_slice(&fs::read(repository("deploy/chart/values.schema.json")).unwrap()).unwrap();
    let mut keys: Vec<&String> = schema["properties"].as_object().unwrap().keys().collect();
    keys.sort();
    assert_eq!(keys, CHART_KEYS);
}
