//! The questions of WIT 1.1.0: who answers them, and what the host lets an answer do.

use serde_json::{Value, json};
use swapwarden_core::base::api::{Limit, Source};
use swapwarden_core::node::input::capture;
use swapwarden_core::node::sample::PodSample;
use tempfile::TempDir;

use super::{component, hostile_project};
use crate::support::nodes::{node, pod};
use crate::support::{GIB, MIB, Run, command, repository, swapwarden, write};

fn project(config: Value, pods: Vec<PodSample>) -> TempDir {
    let (folder, mut config) = (hostile_project(), config);
    (config["apiVersion"], config["policy"]) = ("swapwarden.io/v1".into(), "hostile.wasm".into());
    write(&folder, "config.yaml", config.to_string());
    write(&folder, "node.json", capture::to_text(&node(64 * GIB, 64 * GIB, pods)).unwrap());
    folder
}

fn by_name(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|one| (one["name"].as_str().unwrap(), one[field].clone())).collect()
}

#[test]
fn the_default_brakes_and_offloads_for_a_policy_of_the_first_release() {
    let policy = component("released-policy");
    let inspected = swapwarden(".", &format!("policy inspect {} -o json", policy.display())).json();
    assert_eq!(inspected["remedies"], Value::Null);
    let mut test = command();
    test.args(["policy", "test", "--no-conformance", "--policy"]).arg(policy);
    let report = Run::of(test.arg(repository("policy/weighted/tests/brakes.yaml")), b"").ok();
    assert!(report.contains("a leak is braked before the threshold"), "{report}");
}

#[test]
fn no_answer_brakes_a_critical_pod_or_one_within_its_request_or_takes_much_from_another() {
    let mut critical = pod("critical", GIB, 5 * GIB, 0);
    critical.info.priority = 2_000_000_000;
    let mut limited = pod("limited", GIB, 5 * GIB, 0);
    limited.counters.as_mut().unwrap().memory_limit = Some(Limit::Bytes(4 * GIB));
    let pods = vec![
        critical,
        limited,
        pod("over", GIB, 5 * GIB, 0),
        pod("near", 9 * GIB, 10 * GIB, 0),
        pod("swapped", 4 * GIB, 3 * GIB, 3 * GIB),
        pod("within", 2 * GIB, GIB, GIB),
    ];
    let folder = project(
        json!({"brake": {"pods": true, "protected": true}, "settings": {"misdeed": "strangle"}}),
        pods,
    );
    let decision = swapwarden(&folder, "rank node.json --config config.yaml -o json").json();
    assert_eq!(
        by_name(&decision["brakes"], "limitBytes"),
        json!({"critical": null, "limited": null, "over": 4 * GIB, "near": 9 * GIB, "swapped": 4 * GIB, "within": null})
    );
    let text = swapwarden(&folder, "rank node.json --config config.yaml").ok();
    assert!(
        text.contains("It brakes default/over at 4Gi") && text.contains("it is within its request"),
        "{text}"
    );
    swapwarden(&folder, "rank node.json --config config.yaml --set misdeed=unknown-daemon")
        .refused(&["failed in brakes", "unknown daemon"]);
}

#[test]
fn no_answer_offloads_a_pod_that_is_not_chosen_or_past_its_allowance_or_the_cap() {
    let with_room = |name: &str, room: u64| {
        let mut pod = pod(name, GIB, 5 * GIB, GIB);
        pod.containers.get_mut("app").unwrap().swap_limit = Some(Limit::Bytes(GIB + room));
        pod.info.labels.insert("chosen".into(), (name != "other").to_string());
        pod
    };
    let mut shy = with_room("shy", GIB);
    shy.info.annotations.insert("swapwarden.io/swap".into(), "disabled".into());
    let pods = vec![with_room("a-tight", 10 * MIB), with_room("b-roomy", GIB), with_room("other", GIB), shy];
    let config = json!({"offload": {"pods": ["chosen=true"], "maxPerDay": "100Mi"}, "settings": {"misdeed": "strangle"}});
    let decision = swapwarden(project(config, pods), "rank node.json --config config.yaml -o json").json();
    assert_eq!(
        by_name(&decision["offload"]["pods"], "bytes"),
        json!({"a-tight": 10 * MIB, "b-roomy": 90 * MIB})
    );
}

#[test]
fn where_the_limits_are_unknown_the_headroom_has_the_swap_that_the_chosen_policy_gives() {
    let folder = hostile_project();
    let mut sample = node(64 * GIB, 64 * GIB, vec![pod("large", 16 * GIB, 20 * GIB, 0)]);
    sample.source = Source::Summary;
    write(&folder, "node.json", capture::to_text(&sample).unwrap());
    let reason = |flags: &str| {
        swapwarden(&folder, &format!("rank node.json -o json {flags}")).json()["pressure"]["reason"]
            .to_string()
    };
    assert!(reason("").contains("+ swap 16Gi)"));
    assert!(reason("--policy hostile.wasm --set misdeed=generous").contains("+ swap 1Gi)"));
    assert!(reason("--set swap-for=metadata.namespace=default=2Gi").contains("+ swap 2Gi)"));
}
