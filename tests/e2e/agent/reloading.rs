//! Custom policies on a node.

use std::io::Read;
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;
use swapwarden::sandbox::digest;
use swapwarden::sandbox::policies::BUILT_INS;

use crate::support::control_plane::free_port;
use crate::support::eventually;
use crate::support::live_node::{LiveNode, enforce};

const KUBELET: &[u8] = BUILT_INS[0].1;
const WEIGHTED: &[u8] = BUILT_INS[4].1;

#[test]
fn a_good_policy_replaces_the_running_one_and_a_bad_one_does_not() {
    let node = LiveNode::with_offender();
    node.put("sys/fs/cgroup/memory.stat", "anon 4280000000\nfile 0\ninactive_file 0\n");
    node.set_available(40);
    let config = || json!({"policy": "mine.wasm", "settings": {}});
    node.configure(config(), &[("mine.wasm", WEIGHTED)]);
    let agent = node.start_agent_with(&[]);
    agent.logs(&[("policy", "weighted"), ("action", "evict"), ("victim", "default/offender")]);
    let decisions = agent.records(&[("message", "decision")]).len();

    let mut pinned = config();
    pinned["policySha256"] = digest(WEIGHTED).into();
    let mut misspelled = config();
    misspelled["settings"]["ram-wieght"] = 2.into();
    for (config, bytes, cause) in [
        (config(), &KUBELET[..9000], "damaged"),
        (pinned, KUBELET, "the config pins"),
        (misspelled, WEIGHTED, "ram-wieght"),
    ] {
        node.configure(config, &[("mine.wasm", bytes)]);
        agent.logs(&[("message", "reload refused"), ("error", cause)]);
    }
    agent.rounds(2);
    assert_eq!(agent.records(&[("message", "decision")]).len(), decisions, "nothing has changed");
    assert_eq!(agent.metric("config_in_force"), 0.0);

    node.configure(config(), &[("mine.wasm", KUBELET)]);
    agent.logs(&[
        ("message", "decision"),
        ("policy", "kubelet"),
        ("digest", &digest(KUBELET)),
        ("pressure", "hard"),
    ]);
    assert_eq!(agent.metric("config_in_force"), 1.0);
}

#[test]
fn the_code_of_a_replaced_policy_is_freed() {
    let node = LiveNode::with_offender();
    let agent = node.start_agent(json!({}));
    // Machine code that belongs to no file is a compiled policy.
    let compiled = || {
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", agent.process.0.id())).unwrap();
        maps.lines().filter(|line| line.contains(" r-xp ") && line.split_whitespace().count() == 5).count()
    };
    for (name, bytes, held) in [("kubelet", KUBELET, 2), ("weighted", WEIGHTED, 1)] {
        node.configure(json!({"policy": "mine.wasm"}), &[("mine.wasm", bytes)]);
        agent.logs(&[("message", "policy loaded"), ("policy", name)]);
        eventually("only the chosen and the default policy remain", || (compiled() == held).then_some(()));
    }
}

#[test]
fn a_policy_that_is_corrupt_at_start_leaves_the_node_protected() {
    let node = LiveNode::with_offender();
    let limit = node.cgroup("bystander") + "/bystander/memory.swap.max";
    node.put(&limit, "max");
    let mut config = enforce();
    config["policy"] = "mine.wasm".into();
    node.configure(config, &[("mine.wasm", b"oops")]);
    let agent = node.start_agent_with(&[]);
    assert!(node.event("PolicyFault")["message"].as_str().unwrap().contains("mine.wasm"));
    node.set_available(40);
    agent.logs(&[("reply", "Accepted")]);
    assert_eq!(node.leaving(), ["offender"]);
    assert_eq!(node.read(&limit), "max", "limits are frozen");
}

#[test]
fn a_shadow_only_reports_and_an_override_follows_the_nodes_labels() {
    let node = LiveNode::with_offender();
    let eager = json!({"hard-headroom": "5Gi"});
    let mut config = enforce();
    config["shadow"] = json!({"policy": "weighted", "settings": eager});
    config["overrides"] = json!([{"nodeLabels": {"pool": "b"}, "config": {"settings": eager}}]);
    let agent = node.start_agent(config);
    agent.logs(&[("message", "shadow disagrees"), ("disagreement", "it would evict default/offender")]);
    agent.rounds(1);
    assert!(agent.metric(r#"shadow_disagreements_total{on="victim"}"#) >= 1.0 && node.leaving().is_empty());

    node.plane.kubectl("label node node-1 --overwrite pool=b", "").ok();
    eventually("the override evicts", || (node.leaving() == ["offender"]).then_some(()));
}

#[test]
fn nested_aliases_are_refused_before_they_grow_and_the_inspect_port_drops_old_connections() {
    let node = LiveNode::with_offender();
    let port = free_port();
    node.configure(json!({}), &[]);
    let agent = node.start_agent_with(&["--inspect-port", &port.to_string()]);
    let levels =
        (1..5).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(10)));
    let bomb = format!("a0: &a0 [1, 2, 3, 4, 5]\n{}", levels.collect::<String>());
    node.put("volume/..data/config.yaml", bomb);
    agent.logs(&[("message", "reload refused"), ("error", "alias")]);

    let mut sockets: Vec<_> = (0..40).map(|_| TcpStream::connect(("127.0.0.1", port)).unwrap()).collect();
    sockets[0].set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    assert_eq!(sockets[0].read(&mut [0]).unwrap(), 0);
}
