//! The API server, the watch, the containers and the agent itself go away.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;
use serde_json::json;

use super::evicting::TAINT;
use crate::support::live_node::{LiveNode, enforce};
use crate::support::{eventually, write};

#[test]
fn it_keeps_deciding_while_the_api_server_is_away_and_evicts_when_it_returns() {
    let mut node = LiveNode::with_offender();
    let (offender, bystander) = (node.cgroup("offender"), node.cgroup("bystander"));
    let agent = node.start_agent(enforce());
    node.plane.stop_api_server();
    node.set_available(40);
    agent.logs(&[("action", "hold"), ("verdict", "unreachable")]);
    let limit = format!("{bystander}/bystander/memory.swap.max");
    node.put(&limit, "max");
    eventually("drift is repaired", || (node.read(&limit) == "0").then_some(()));
    assert!(agent.get("/healthz").unwrap().contains(" 200 "));
    assert_eq!(node.read(&format!("{offender}/cgroup.kill")), "");

    node.plane.start_api_server();
    agent.logs(&[("victim", "default/offender"), ("reply", "Accepted")]);
    assert_eq!(node.leaving(), ["offender"]);
}

#[test]
fn with_the_operators_leave_it_kills_while_the_api_server_is_away() {
    let mut node = LiveNode::with_offender();
    let [offender, bystander] =
        ["offender", "bystander"].map(|pod| format!("{}/cgroup.kill", node.cgroup(pod)));
    let _agent = node.start_agent(
        json!({"mode": "enforce", "eviction": {"bypassBudgets": false, "killWhenApiUnreachable": true}}),
    );
    node.plane.stop_api_server();
    node.set_available(40);
    eventually("the kill", || (node.read(&offender) == "1").then_some(()));
    assert_eq!(node.read(&bystander), "");
}

#[test]
fn a_long_outage_does_not_lengthen_the_pause_before_it_asks_again() {
    let mut node = LiveNode::new();
    let agent = node.start_agent(enforce());
    node.plane.stop_api_server();
    // A pause that doubled would be past 30 s by then.
    let failures = eventually("ten failures", || {
        Some(agent.records(&[("message", "watch failed"), ("kind", "Pod")])).filter(|all| all.len() >= 10)
    });
    let pauses: Vec<f64> = failures.iter().map(|record| record["retry_seconds"].as_f64().unwrap()).collect();
    assert!(pauses.iter().all(|pause| (1.0..=2.0).contains(pause)), "{pauses:?}");
    assert_ne!(pauses[0], pauses[1], "without jitter a cluster's agents all return at once");

    node.plane.start_api_server();
    node.add_pod("newcomer", 256, 3400, json!({}));
    node.set_available(40);
    assert_eq!(agent.logs(&[("reply", "Accepted")])["victim"], "default/newcomer");
}

#[test]
fn an_expired_watch_is_listed_again() {
    let mut node = LiveNode::with_offender();
    let agent = node.start_agent(enforce());
    // A restarted API server remembers no changes from before its start.
    agent.signal(Signal::STOP);
    node.plane.stop_api_server();
    node.plane.start_api_server();
    node.plane.kubectl("delete pod offender --force --wait=false", "").ok();
    node.add_pod("newcomer", 256, 3400, json!({}));
    node.plane.stop_api_server();
    node.plane.start_api_server();
    agent.signal(Signal::CONT);

    agent.logs(&[("kind", "Pod"), ("error", "too old resource version")]);
    eventually("a second list", || (agent.records(&[("message", "pods listed")]).len() == 2).then_some(()));
    node.set_available(40);
    assert_eq!(agent.logs(&[("message", "eviction answered")])["victim"], "default/newcomer");
}

#[test]
fn containers_that_vanish_in_mid_read_fail_no_round() {
    let node = LiveNode::with_offender();
    let cgroup =
        node.root.path().join(node.add_pod("flicker", 64, 10, json!({"swapwarden.io/swap": "disabled"})));
    let mut config = enforce();
    config["protect"] = json!({"pods": [{"labels": {"app": "offender"}}]});
    let agent = node.start_agent(config);
    node.set_available(40);

    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in (0..1_000_000).take_while(|_| !done.load(Ordering::Relaxed)) {
                fs::remove_dir_all(&cgroup).unwrap();
                for file in [
                    "memory.current",
                    "flicker/memory.current",
                    "flicker/memory.swap.current",
                    "flicker/memory.swap.max",
                ] {
                    write(&cgroup, file, "4096");
                }
            }
        });
        agent.rounds(30);
        done.store(true, Ordering::Relaxed);
    });
    assert_eq!(agent.records(&[("level", "ERROR")]), Vec::<serde_json::Value>::new());
    agent.logs(&[("action", "hold"), ("hold", "protected")]);
    assert!(node.leaving().is_empty());
}

#[test]
fn no_taint_outlasts_a_crash_in_mid_eviction_or_a_shutdown() {
    let node = LiveNode::with_offender();
    let mut config = enforce();
    config["taint"] = json!({"key": "example.com/short"});
    let agent = node.start_agent(config);
    node.set_available(40);
    eventually("the taint and the eviction", || {
        (node.has_taint("example.com/short") && node.leaving() == ["offender"]).then_some(())
    });
    drop(agent);

    node.set_available(3000);
    let mut agent = node.start_agent(enforce());
    eventually("the stale taint is removed", || (!node.has_taint("example.com/short")).then_some(()));
    assert_eq!(node.leaving(), ["offender"]);

    node.set_available(40);
    eventually("the taint", || node.has_taint(TAINT).then_some(()));
    agent.signal(Signal::TERM);
    assert!(agent.process.0.wait().unwrap().success());
    assert!(!node.has_taint(TAINT) && node.has_taint("example.com/other"));
    assert_eq!(node.leaving(), ["offender"]);
}

#[test]
fn no_pod_blinds_it_and_it_is_not_ready_while_its_view_is_stale() {
    let mut node = LiveNode::with_offender();
    let entry = json!({
        "manager": "odd", "operation": "Update", "apiVersion": "v1", "time": "9999-12-31T23:59:59Z",
        "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:labels": {"f:app": {}}}},
    });
    let patch = json!({"metadata": {"managedFields": [entry]}});
    node.plane.kubectl(&format!("patch pod offender --type merge -p {patch}"), "").ok();
    let agent = node.start_agent(enforce());
    agent.logs(&[("pod", "default/offender"), ("message", "out of range")]);

    node.plane.stop_api_server();
    eventually("it is not ready", || agent.get("/readyz").filter(|answer| answer.contains("has failed for")));
    node.plane.start_api_server();
    eventually("it is ready again", || agent.get("/readyz").filter(|answer| answer.contains(" 200 ")));
    node.set_available(40);
    assert_eq!(agent.logs(&[("reply", "Accepted")])["victim"], "default/offender");
}
