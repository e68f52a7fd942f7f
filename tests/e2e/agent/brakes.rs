//! Setting brakes, and leaving none behind.

use std::fs;
use std::time::{Duration, Instant};

use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::evicting::TAINT;
use crate::support::live_node::{Agent, LiveNode, enforce};
use crate::support::{MIB, eventually, swapwarden};

/// The offender may be braked and may not be evicted, so that the brake lasts.
fn braking(mode: &str) -> Value {
    let mut config = enforce();
    config["mode"] = mode.into();
    config["protect"] = json!({"pods": ["app=offender"]});
    config
}

fn becomes(node: &LiveNode, high: &str, is_braked: bool) {
    eventually(&format!("braked is {is_braked}"), || {
        let text = node.read(high);
        (if is_braked { text.parse::<u64>().is_ok() } else { text == "max" }).then_some(())
    });
}

/// Starts an agent on a node that is short, and lets the offender grow until it has logged this.
fn leak_under(node: &LiveNode, config: Value, logged: (&str, &str)) -> Agent {
    let grow_to = |mib: u64| node.set_used("offender", mib * MIB);
    grow_to(3000);
    node.set_available(300);
    let (agent, began) = (node.start_agent(config), Instant::now());
    eventually(&format!("{logged:?}"), || {
        grow_to(3400.min(3000 + 100 * began.elapsed().as_secs()));
        agent.records(&[logged]).pop()
    });
    agent
}

#[test]
fn a_brake_taints_the_node_before_there_is_pressure() {
    let node = LiveNode::with_offender();
    node.set_used("offender", 1000 * MIB);
    node.set_available(900);
    let (agent, began) = (node.start_agent(braking("enforce")), Instant::now());
    eventually("the taint", || {
        node.set_used("offender", (1000 + 100 * began.elapsed().as_secs()) * MIB);
        node.has_taint(TAINT).then_some(())
    });
    // A brake is logged in the round after its write.
    agent.logs(&[("state", "set"), ("subject", "default/offender")]);
    assert!(["soft", "hard"].iter().all(|level| agent.records(&[("pressure", level)]).is_empty()));
}

#[test]
fn a_brake_goes_with_the_shortage_the_mode_the_agent_and_a_killed_agents_successor() {
    let node = LiveNode::with_offender();
    let [high, bystander] = ["offender", "bystander"].map(|pod| format!("{}/memory.high", node.cgroup(pod)));
    let start = |config: Value| leak_under(&node, config, ("state", "set"));
    let observer = leak_under(&node, braking("observe"), ("state", "observed"));
    assert_eq!(node.event("WouldBrake")["involvedObject"]["name"], "offender");
    assert_eq!(node.read(&high), "max");
    drop(observer);

    let mut agent = start(braking("enforce"));
    becomes(&node, &high, true);
    assert_eq!(node.event("Braked")["involvedObject"]["name"], "offender");
    assert!((2399 * MIB..3400 * MIB).contains(&node.read(&high).parse().unwrap()));
    assert_eq!(
        agent
            .metric(r#"verdicts_total{namespace="default",kind="Pod",workload="offender",verdict="braked"}"#),
        1.0
    );
    node.put(&high, "max");
    agent.rounds(2);
    assert_eq!(node.read(&bystander), "max");
    agent.signal(Signal::TERM);
    agent.process.0.wait().unwrap();
    assert_eq!(node.read(&high), "max");

    let mut unbraked = braking("enforce");
    unbraked["brake"] = json!({"pods": false});
    type Ending<'a> = &'a dyn Fn();
    let endings: [Ending; 4] = [
        &|| assert_eq!(swapwarden(&node.root, "agent release --root .").ok(), "brakes released: 1\n"),
        &|| becomes_free_under(&node, &high, braking("limits"), 300),
        &|| becomes_free_under(&node, &high, unbraked.clone(), 300),
        &|| becomes_free_under(&node, &high, braking("enforce"), 2048),
    ];
    for ending in endings {
        let killed = start(braking("enforce"));
        becomes(&node, &high, true);
        killed.rounds(2);
        drop(killed);
        becomes(&node, &high, true);
        ending();
        assert_eq!(node.read(&high), "max");
    }

    let mut agent = start(braking("enforce"));
    becomes(&node, &high, true);
    agent.signal(Signal::TERM);
    agent.process.0.wait().unwrap();
    assert_eq!((node.read(&high), node.leaving()), ("max".into(), vec![]));
}

fn becomes_free_under(node: &LiveNode, high: &str, config: Value, available: u64) {
    node.set_available(available);
    let _agent = node.start_agent(config);
    becomes(node, high, false);
}

#[test]
fn without_the_control_the_agent_says_so_and_evicts_as_before() {
    let node = LiveNode::with_offender();
    fs::remove_file(node.root.path().join(node.cgroup("offender")).join("memory.high")).unwrap();
    let mut config = braking("enforce");
    let _agent = leak_under(&node, config.clone(), ("message", "no memory.high"));
    assert!(node.event("BrakeFailed")["message"].as_str().unwrap().contains("no memory.high"));
    config["protect"] = json!({});
    node.configure(config, &[]);
    node.set_available(100);
    eventually("the eviction", || (node.leaving() == ["offender"]).then_some(()));
}

#[test]
fn a_daemon_that_grows_is_braked_unless_the_node_depends_on_a_program_in_it() {
    let node = LiveNode::new();
    node.add_pod("bystander", 64, 80, json!({}));
    let [leaky, disguised] =
        ["leaky", "disguised"].map(|unit| format!("sys/fs/cgroup/system.slice/{unit}.service"));
    node.put("proc/77/comm", "kubelet\n");
    node.put("proc/77/cgroup", "0::/../../system.slice/disguised.service\n");
    let grow_to = |mib: u64| {
        for (cgroup, mib) in
            [(leaky.as_str(), mib), (&disguised, mib), ("sys/fs/cgroup/system.slice", 2 * mib)]
        {
            node.put(&format!("{cgroup}/memory.current"), (mib * MIB).to_string());
        }
        node.set_available(3500_u64.saturating_sub(2 * mib).max(600));
    };
    for cgroup in [&leaky, &disguised] {
        node.put(&format!("{cgroup}/memory.high"), "max");
    }
    grow_to(100);
    let agent = node.start_agent(enforce());
    let mut sizes = (110..).step_by(10);
    eventually("the brake", || {
        grow_to(sizes.next().unwrap());
        (node.read(&format!("{leaky}/memory.high")) != "max"
            && !agent.records(&[("message", "kubelet runs in it")]).is_empty())
        .then_some(())
    });
    assert!(node.event("Braked")["message"].as_str().unwrap().contains("system.slice/leaky.service"));
    assert_eq!((node.read(&format!("{disguised}/memory.high")), node.leaving()), ("max".into(), vec![]));
}

#[test]
fn a_brake_that_cannot_be_released_is_reported() {
    let node = LiveNode::with_offender();
    let high = format!("{}/memory.high", node.cgroup("offender"));
    let killed = leak_under(&node, braking("enforce"), ("state", "set"));
    drop(killed);
    // A folder can be neither read nor written as a file, even by root.
    let file = node.root.path().join(high);
    fs::remove_file(&file).unwrap();
    fs::create_dir(&file).unwrap();
    let agent = node.start_agent(braking("observe"));
    assert!(node.event("BrakeFailed")["message"].as_str().unwrap().contains("swapwarden agent release"));
    assert!(agent.records(&[("state", "released")]).is_empty());
}

#[test]
fn a_protected_cause_is_frozen_through_a_restart_and_thawed_when_the_node_has_room() {
    let node = LiveNode::with_offender();
    let [freeze, max] =
        ["cgroup.freeze", "memory.max"].map(|file| format!("{}/{file}", node.cgroup("offender")));
    let mut agent = leak_under(&node, braking("enforce"), ("state", "set"));
    assert!(node.event("Braked")["message"].as_str().unwrap().contains("it is frozen"));
    assert_eq!(node.read(&freeze), "0");
    node.set_available(30);
    assert_eq!(node.event("Frozen")["involvedObject"]["name"], "offender");
    assert_eq!(
        (node.read(&freeze), node.read(&max), agent.metric("stopped_causes")),
        ("1".into(), "max".into(), 1.0)
    );

    agent.signal(Signal::USR2);
    assert!(agent.process.0.wait().unwrap().success());
    assert_eq!(node.read(&freeze), "1");
    let agent = node.start_agent(braking("enforce"));
    agent.rounds(8);
    assert_eq!((node.read(&freeze), node.leaving()), ("1".into(), vec![]));
    node.set_available(2048);
    eventually("the thaw", || (node.read(&freeze) == "0").then_some(()));
}

#[test]
fn a_cause_behind_a_budget_is_capped_and_its_brake_outlasts_max_seconds() {
    let node = LiveNode::with_offender();
    node.plane.create(&json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "shield"},
        "spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "offender"}}},
    }));
    let status = json!({"status": {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1}});
    node.plane.kubectl(&format!("patch pdb shield --subresource status --type merge -p {status}"), "").ok();
    let cgroup = node.cgroup("offender");
    let [high, max] = ["memory.high", "memory.max"].map(|file| format!("{cgroup}/{file}"));
    let mut config = enforce();
    config["brake"] = json!({"maxSeconds": 1});
    let mut agent = leak_under(&node, config, ("state", "set"));
    node.set_used("offender", 3400 * MIB);
    node.put(&format!("{cgroup}/memory.events"), "high 5\n");
    node.set_available(190);
    assert!(node.event("Capped")["message"].as_str().unwrap().contains("the kernel kills in it alone"));
    eventually("a brake that has bitten for too long", || {
        (agent.metric("longest_brake_seconds") > 3.0).then_some(())
    });
    assert!((3400 * MIB..3590 * MIB).contains(&node.read(&max).parse().unwrap()));
    assert!(node.read(&high) != "max" && agent.records(&[("state", "released")]).is_empty());

    agent.signal(Signal::TERM);
    agent.process.0.wait().unwrap();
    assert_eq!([high, max].map(|file| node.read(&file)), ["max", "max"]);
}

#[test]
fn stuck_rounds_keep_no_brake_past_a_minute_and_no_taint_past_a_change_of_mode() {
    let node = LiveNode::with_offender();
    let high = format!("{}/memory.high", node.cgroup("offender"));
    let _agent = leak_under(&node, braking("enforce"), ("state", "set"));
    eventually("the taint", || node.has_taint(TAINT).then_some(()));
    // Nobody writes to this pipe, so the next look at the node never ends.
    let pipe = node.root.path().join("pipe");
    mknodat(CWD, &pipe, FileType::Fifo, Mode::RWXU, 0).unwrap();
    fs::rename(pipe, node.root.path().join("proc/meminfo")).unwrap();
    std::thread::sleep(Duration::from_secs(30));
    assert_ne!(node.read(&high), "max");
    becomes(&node, &high, false);
    assert!(node.has_taint(TAINT));
    node.configure(braking("observe"), &[]);
    eventually("the taint has gone", || (!node.has_taint(TAINT)).then_some(()));
}

#[test]
fn a_second_agent_touches_nothing_until_the_first_has_stopped() {
    let node = LiveNode::with_offender();
    let high = format!("{}/memory.high", node.cgroup("offender"));
    let mut first = leak_under(&node, braking("enforce"), ("state", "set"));
    eventually("the taint", || node.has_taint(TAINT).then_some(()));
    let version = || node.get("node node-1")["metadata"]["resourceVersion"].clone();
    let (before, mut other) = (version(), braking("enforce"));
    other["taint"] = json!({"key": "example.com/second"});
    // The first agent would reload a changed config, so the second has its own file.
    other["apiVersion"] = "swapwarden.io/v1".into();
    node.put("second.yaml", other.to_string());
    node.put("observe.yaml", "apiVersion: swapwarden.io/v1");
    let second = node.start_agent_with(&["--config", "second.yaml"]);
    let mut observer = node.start_agent_with(&["--config", "observe.yaml"]);
    node.event("AnotherAgent");
    observer.rounds(4);
    observer.signal(Signal::TERM);
    observer.process.0.wait().unwrap();
    assert!(version() == before && node.read(&high) != "max");

    first.signal(Signal::USR2);
    first.process.0.wait().unwrap();
    eventually("the second's taint", || {
        (node.has_taint("example.com/second") && !node.has_taint(TAINT)).then_some(())
    });
    drop(second);
}
