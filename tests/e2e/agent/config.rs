//! The config file, which needs no cluster.

use std::fs;

use serde_json::Value;
use swapwarden_core::decide::config::Config;

use crate::support::{repository, swapwarden, write};

const HEAD: &str = "apiVersion: swapwarden.io/v1\n";

#[test]
fn the_documented_example_and_the_stored_version_1_are_valid() {
    swapwarden(repository("deploy"), "agent --check-config --config config.example.yaml").ok();
    let stored = Config::parse(&fs::read(repository("tests/formats/config-v1.yaml")).unwrap()).unwrap();
    let gpu = stored.for_node(&[("pool".into(), "gpu".into())].into()).unwrap();
    assert_eq!(
        (stored.eviction.max_per_minute, gpu.eviction.max_per_minute, gpu.eviction.max_grace_seconds),
        (4, 1, 20)
    );
    assert_eq!((gpu.swap.grants[0].pod_cap.0, gpu.settings.len(), gpu.shadow), (2 << 30, 3, None));
}

#[test]
fn the_stored_config_with_remedies_is_valid() {
    swapwarden(repository("tests/formats"), "agent --check-config --config config-v1-remedies.yaml").ok();
    let stored =
        Config::parse(&fs::read(repository("tests/formats/config-v1-remedies.yaml")).unwrap()).unwrap();
    assert_eq!(
        (stored.brake.max_seconds, stored.offload.max_per_day.0, stored.selectors().count()),
        (600, 10 << 30, 4)
    );
}

#[test]
fn the_committed_schema_is_current() {
    let committed: Value =
        serde_json::from_slice(&fs::read(repository("deploy/config.schema.json")).unwrap()).unwrap();
    assert_eq!(swapwarden(".", "agent --print-schema").json(), committed, "run: make schemas");
}

#[test]
fn check_config_names_each_mistake() {
    let folder = tempfile::tempdir().unwrap();
    for (text, cause) in [
        ("mode: enforced", "enforced"),
        ("mode: enforce", "eviction.bypassBudgets"),
        ("protekt: {}", "protekt"),
        ("protect: {pods: [{}]}", "selector"),
        ("protect: {pods: ['app: web']}", "protect.pods[0]: \"app: web\" is not a selector"),
        ("swap: {grants: [{pods: 'a=b=c', podCap: 1Gi}]}", "swap.grants[0].pods"),
        ("offload: {pods: [{namespace: [a]}]}", "namespace"),
        (
            "density: [{pods: a, nodes: b, factor: 0.5}]",
            "density[0].factor: 0.5 is not a number from 1 to 20",
        ),
        ("density: [{pods: a, nodes: b, factor: 4, cpuFactor: 4x}]", "density[0].cpuFactor"),
        ("density: [{pods: a, factor: 4}]", "nodes"),
        ("density: [{pods: 'a b', nodes: b, factor: 4}]", "density[0].pods"),
        ("density: [{pods: a, nodes: {pool: swap}, factor: 4}]", "density[0].nodes: expected one selector"),
        ("density: [{pods: a, nodes: metadata.namespace=b, factor: 4}]", "density[0].nodes"),
        ("density: [{pods: a, nodes: pool=a/b, factor: 4}]", "\"a/b\" cannot be the value"),
        ("density: [{pods: a=b,c=d, nodes: b, factor: 4}]", "c=d"),
        ("density:\n- pods: !keep\n  nodes: b\n  factor: 4", "!keep as a tag"),
        ("overrides: [{nodeLabels: {a: b}, config: {density: []}}]", "density cannot be overridden"),
        ("brake: {pod: true}", "pod"),
        ("brake: {never: ['my*']}", "brake.never"),
        ("settings: {expendable: ['a b']}", "expendable"),
        ("settings: {swap-for: {a=b: 4GB}}", "swap-for: \"4GB\""),
        ("settings: {swap-for: {'a b': 4Gi}}", "swap-for: \"a b\""),
        ("swap: {nodeTotal: 2GB}", "swap.nodeTotal"),
        ("taint: {key: 'a b'}", "taint.key"),
        ("settings: {swap-behavior: UnlimitedSwap}", "what-ifs"),
        ("settings: {ram-weight: heavy}", "ram-weight"),
        ("policy: absent.wasm", "absent.wasm"),
        ("policySha256: abc", "64 hex"),
        ("shadow: {policy: kublet}", "shadow"),
        ("overrides: [{nodeLabels: {a: b}, config: {mood: observe}}]", "overrides[0]"),
        ("overrides: [{nodeLabels: {a: b}, config: {settings: {typo: 1}}}]", "overrides[0]"),
        ("mode: observe\nmode: observe", "duplicate"),
    ] {
        write(&folder, "config.yaml", format!("{HEAD}{text}\n"));
        swapwarden(&folder, "agent --check-config --config config.yaml").refused(&["config.yaml", cause]);
    }
    write(&folder, "config.yaml", "mode: observe\n");
    swapwarden(&folder, "agent --check-config --config config.yaml").refused(&["apiVersion"]);
}

#[test]
fn the_command_line_previews_a_config() {
    let folder = tempfile::tempdir().unwrap();
    write(
        &folder,
        "config.yaml",
        format!("{HEAD}protect:\n  pods: [{{namespaces: [default]}}]\nswap:\n  # grants: []\n"),
    );
    let result = swapwarden(&folder, "rank --example thrashing --config config.yaml -o json").json();
    assert_eq!(
        (&result["pods"][0]["protected"], &result["verdict"]["hold"]),
        (&true.into(), &"protected".into())
    );
}

#[test]
fn a_preview_takes_helm_values_and_names_what_does_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let values = "image: {repository: x}\nconfig:\n  protect: {pods: ['metadata.namespace in (default)', app=none]}\n  \
        settings: {expendable: [role=ci], hard-headroom: 50%}\n  swap: {grants: [{pods: metadata.namespace=default, podCap: 1Mi}]}\n";
    write(&folder, "values.yaml", values);
    let run = swapwarden(&folder, "rank --example thrashing --config values.yaml -o json");
    for words in [
        "protect.pods: the selector app=none",
        "expendable: the selector role=ci",
        "hard-headroom-cap holds it",
        "podCap of 1Mi",
    ] {
        assert_eq!(run.stderr.matches(words).count(), 1, "{words} in {}", run.stderr);
    }
    assert_eq!(run.stderr.lines().count(), 4, "{}", run.stderr);
    assert_eq!(run.json()["verdict"]["hold"], "protected");
    write(&folder, "values.yaml", "config: {mood: observe}");
    swapwarden(&folder, "rank --example thrashing --config values.yaml")
        .refused(&["Helm value config", "mood"]);
}

#[test]
fn the_example_of_a_rule_is_short_and_passes_the_test_that_the_defaults_fail() {
    let examples = repository("deploy/examples");
    assert!(fs::read_to_string(examples.join("ci-notebooks-jvms.yaml")).unwrap().lines().count() <= 15);
    let test = "policy test ci-notebooks-jvms.test.yaml --no-conformance";
    swapwarden(&examples, &format!("{test} --config ci-notebooks-jvms.yaml")).ok();
    assert_eq!(swapwarden(&examples, &format!("{test} --policy weighted")).status, Some(1));
}

#[test]
fn enforce_is_refused_on_cgroup_v1() {
    let folder = tempfile::tempdir().unwrap();
    write(&folder, "sys/fs/cgroup/memory/memory.usage_in_bytes", "1");
    write(
        &folder,
        "config.yaml",
        format!("{HEAD}mode: enforce\neviction: {{bypassBudgets: false, killWhenApiUnreachable: false}}"),
    );
    swapwarden(&folder, "agent --node n --root . --config config.yaml").refused(&["cgroup v1", "observe"]);
}
