//! The history that one agent leaves to the next.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::live_node::{Agent, LiveNode, enforce};
use crate::support::{MIB, eventually};

const FILE: &str = "var/lib/swapwarden/history.json";

/// A protected pod takes the last of the memory and stops, beside a larger pod that is far over its request.
fn short_node() -> (LiveNode, Agent, Value) {
    let node = LiveNode::new();
    node.add_pod("steady", 64, 2400, json!({}));
    node.add_pod("leak", 64, 100, json!({}));
    node.set_available(1200);
    let mut config = enforce();
    config["protect"] = json!({"pods": ["app=leak"]});
    let agent = node.start_agent(config.clone());
    agent.rounds(1);
    node.set_used("leak", 1200 * MIB);
    node.set_available(100);
    agent.logs(&[("hold", "protected")]);
    (node, agent, config)
}

#[test]
fn a_successor_knows_the_cause_whether_its_predecessor_was_stopped_or_killed() {
    let (node, mut agent, config) = short_node();
    for signal in [Signal::TERM, Signal::KILL] {
        agent.signal(signal);
        agent.process.0.wait().unwrap();
        agent = node.start_agent(config.clone());
        agent.logs(&[("hold", "protected")]);
        agent.rounds(4);
        assert_eq!(node.leaving(), [""; 0]);
    }
}

/// The eviction also shows that it is the history which spares `steady` above.
#[test]
fn a_damaged_history_costs_only_the_history() {
    let (node, mut agent, config) = short_node();
    agent.signal(Signal::TERM);
    agent.process.0.wait().unwrap();
    let whole = node.read(FILE);
    node.put(FILE, &whole[..whole.len() / 2]);
    let agent = node.start_agent(config);
    agent.logs(&[("message", "the history is damaged")]);
    eventually("an eviction", || (node.leaving() == ["steady"]).then_some(()));
    eventually("a new history", || serde_json::from_str::<Value>(&node.read(FILE)).ok());
}

#[test]
fn an_agent_that_cannot_save_says_so_and_goes_on() {
    let node = LiveNode::with_offender();
    fs::write(node.root.path().join("var/lib/swapwarden"), "").unwrap();
    let agent = node.start_agent(enforce());
    agent.logs(&[("message", "the history is not saved")]);
    node.set_available(40);
    eventually("the eviction", || (node.leaving() == ["offender"]).then_some(()));
}
