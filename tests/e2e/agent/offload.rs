//! Offloading, the taint of a full node, and the mode that only writes limits.

use std::fs;

use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::process::Signal;
use serde_json::{Value, json};
use swapwarden_core::decide::config::FULL_TAINT;

use crate::support::live_node::{LiveNode, enforce};
use crate::support::{MIB, eventually};

fn offloading(mode: &str) -> Value {
    let mut config = enforce();
    config["mode"] = mode.into();
    config["offload"] = json!({"pods": ["app=idle"]});
    config["settings"] = json!({"swap-for": {"app=idle": "200Mi"}});
    config["swap"] = json!({"grants": [{"pods": "app=idle", "podCap": "1Gi"}]});
    config
}

#[test]
fn mode_limits_writes_swap_limits_and_nothing_else() {
    let node = LiveNode::with_offender();
    let idle = node.add_pod("idle", 64, 500, json!({}));
    let shy = node.add_pod("shy", 64, 50, json!({"swapwarden.io/swap": "disabled"})) + "/shy/memory.swap.max";
    node.put(&shy, "max");
    let agent = node.start_agent(offloading("limits"));
    let limits = || [format!("{idle}/idle/memory.swap.max"), shy.clone()].map(|file| node.read(&file));
    eventually("the limits", || (limits() == [(200 * MIB).to_string(), "0".into()]).then_some(()));
    agent.rounds(4);
    node.set_available(1);
    assert_eq!(node.event("WouldEvict")["involvedObject"]["name"], "offender");
    agent.rounds(3);
    let untouched = [format!("{idle}/memory.reclaim"), format!("{}/memory.high", node.cgroup("offender"))];
    assert_eq!(untouched.map(|file| node.read(&file)), ["", "max"]);
    assert!(
        node.leaving().is_empty()
            && !node.has_taint("swapwarden.io/memory-pressure")
            && !node.has_taint(FULL_TAINT)
    );
}

#[test]
fn chosen_pods_are_offloaded_a_write_that_blocks_holds_up_no_round_and_a_full_node_is_tainted() {
    let node = LiveNode::new();
    let [idle, other] =
        ["idle", "other"].map(|pod| format!("{}/memory.reclaim", node.add_pod(pod, 64, 500, json!({}))));
    let agent = node.start_agent(offloading("enforce"));
    eventually("a step", || (node.read(&idle) == format!("{} swappiness=200", 10 * MIB)).then_some(()));
    assert!(node.read(&other).is_empty() && !node.has_taint(FULL_TAINT));

    // Nobody reads this pipe, so the next step never ends.
    let pipe = node.root.path().join("pipe");
    mknodat(CWD, &pipe, FileType::Fifo, Mode::RWXU, 0).unwrap();
    fs::rename(pipe, node.root.path().join(idle)).unwrap();
    agent.rounds(4);
    node.set_available(500);
    eventually("the taint", || node.has_taint(FULL_TAINT).then_some(()));
    assert!(node.event("NodeFull")["message"].as_str().unwrap().contains("takes no more pods"));
    assert_eq!((agent.metric("pressure_level"), agent.metric("node_full")), (0.0, 1.0));
    node.configure(enforce(), &[]);
    eventually("offloading is off", || (agent.metric("node_full") == 0.0).then_some(()));
    agent.rounds(2);
    assert!(node.has_taint(FULL_TAINT), "the way back must not open a node that is still full");
    node.set_available(2048);
    eventually("the taint has gone", || (!node.has_taint(FULL_TAINT)).then_some(()));
}

#[test]
fn a_full_node_keeps_its_taint_through_a_restart_even_inside_the_band_of_recovery() {
    let node = LiveNode::new();
    node.add_pod("other", 64, 500, json!({}));
    node.set_available(700);
    let mut agent = node.start_agent(offloading("enforce"));
    eventually("the taint", || node.has_taint(FULL_TAINT).then_some(()));
    let version = || node.get("node node-1")["metadata"]["resourceVersion"].clone();
    // It needs 819Mi to stay open, and a quarter more to open again.
    node.set_available(900);
    for signal in [Signal::USR2, Signal::TERM] {
        let before = version();
        agent.signal(signal);
        agent.process.0.wait().unwrap();
        assert!(node.has_taint(FULL_TAINT));
        fs::remove_file(node.root.path().join("var/lib/swapwarden/history.json")).unwrap();
        agent = node.start_agent(offloading("enforce"));
        agent.rounds(4);
        assert!(
            agent.metric("node_full") == 1.0 && agent.records(&[("message", "taint removed")]).is_empty()
        );
        // An agent that expects no successor takes its annotations off.
        assert!(version() == before || signal == Signal::TERM);
    }
}

#[test]
fn a_pod_that_is_in_use_keeps_its_ram_and_one_that_fails_does_not_hold_up_the_next() {
    let node = LiveNode::new();
    let [broken, busy, idle] = ["broken", "busy", "idle"].map(|pod| node.add_pod(pod, 600, 500, json!({})));
    fs::remove_file(node.root.path().join(format!("{broken}/memory.reclaim"))).unwrap();
    let work = |cgroup: &str, millis: u64| {
        node.put(&format!("{cgroup}/cpu.stat"), format!("usage_usec {millis}000\n"))
    };
    [&broken, &busy, &idle].iter().for_each(|cgroup| work(cgroup, 1));
    node.set_available(100);
    let mut config = enforce();
    config["density"] = json!([{"pods": "app", "nodes": "pool=a", "factor": 1}]);
    let (agent, mut millis) = (node.start_agent(config), (1..).step_by(50));
    eventually("a step of the idle pod", || {
        work(&busy, millis.next()?);
        (!node.read(&format!("{idle}/memory.reclaim")).is_empty()).then_some(())
    });
    assert_eq!(node.read(&format!("{busy}/memory.reclaim")), "");
    let idleness =
        |pod: &str| agent.metric(&format!("pod_idle_seconds{{namespace=\"default\",pod=\"{pod}\"}}"));
    assert!(idleness("busy") == 0.0 && idleness("idle") >= 10.0);
    node.event("OffloadFailed");
}
