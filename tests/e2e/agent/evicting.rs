//! Evictions, and the refusals that they meet.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::support::eventually;
use crate::support::https::{self, Call};
use crate::support::live_node::{LiveNode, enforce};

pub const TAINT: &str = "swapwarden.io/memory-pressure";

#[test]
fn observe_only_reports_and_enforce_takes_only_the_offender() {
    let node = LiveNode::with_offender();
    let kill_file = format!("{}/cgroup.kill", node.cgroup("offender"));
    let agent = node.start_agent(json!({}));
    agent.logs(&[("message", "decision"), ("pressure", "none")]);
    agent.logs(&[("message", "PSI is missing")]);

    node.set_available(40);
    agent.logs(&[("mode", "observe"), ("action", "evict"), ("victim", "default/offender")]);
    assert_eq!(node.event("WouldEvict")["involvedObject"]["name"], "offender");
    agent.rounds(8);
    assert!(node.leaving().is_empty() && !node.has_taint(TAINT));
    assert_eq!((agent.metric("pressure_level"), agent.metric("headroom_bytes")), (2.0, f64::from(40 << 20)));

    node.configure(enforce(), &[]);
    let digest =
        agent.logs(&[("mode", "enforce"), ("action", "evict")])["digest"].as_str().unwrap()[..12].to_owned();
    let message = node.event("Evicted")["message"].as_str().unwrap().to_owned();
    assert!(
        ["weighted", &digest, "40Mi", "request 256Mi"].iter().all(|part| message.contains(part)),
        "{message}"
    );
    assert_eq!(node.get("pod offender")["metadata"]["deletionGracePeriodSeconds"], 1);
    eventually("the taint is set", || node.has_taint(TAINT).then_some(()));
    eventually("the pod that holds on is killed", || (node.read(&kill_file) == "1").then_some(()));

    node.set_available(3000);
    node.plane.kubectl("delete pod offender --force --wait=false", "").ok();
    eventually("the taint is removed", || (!node.has_taint(TAINT)).then_some(()));
    assert!(node.leaving().is_empty() && node.has_taint("example.com/other"));
    assert_eq!(agent.metric(r#"evictions_total{method="evict"}"#), 1.0);
}

fn add_budget(node: &LiveNode, name: &str) {
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "offender"}}});
    node.plane.create(&json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec}));
    let status = json!({"status": {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1, "disruptionsAllowed": 0}});
    node.plane.kubectl(&format!("patch pdb {name} --subresource status --type merge -p {status}"), "").ok();
}

#[test]
fn a_budget_refuses_and_no_bystander_is_taken() {
    let node = LiveNode::with_offender();
    add_budget(&node, "one");
    let agent = node.start_agent(enforce());
    node.set_available(40);
    let held = node.event("EvictionHeld");
    assert!(
        held["involvedObject"]["name"] == "offender"
            && held["message"].as_str().unwrap().contains("disruption budget"),
        "{held}"
    );

    add_budget(&node, "two");
    agent.logs(&[("reply", "Budget"), ("reply", "more than one")]);
    agent.rounds(8);
    assert!(node.leaving().is_empty());
    assert_eq!(node.read(&format!("{}/cgroup.kill", node.cgroup("offender"))), "");
    assert!(agent.metric(r#"holds_total{reason="refused"}"#) >= 1.0);

    node.configure(bypassing(&node), &[]);
    agent.logs(&[("method", "delete"), ("reply", "Accepted")]);
    assert_eq!(node.leaving(), ["offender"]);
    let conditions = node.get("pod offender")["status"]["conditions"].to_string();
    assert!(conditions.contains("DisruptionTarget") && conditions.contains("Ready"), "{conditions}");
}

/// Grants what the chart does for `bypassBudgets`, and returns such a config.
fn bypassing(node: &LiveNode) -> Value {
    for (verb, resource) in [("delete", "pods"), ("patch", "pods/status")] {
        node.plane
            .kubectl(&format!("create clusterrole {verb} --verb {verb} --resource {resource}"), "")
            .ok();
        let binding = format!("{verb} --clusterrole {verb} --serviceaccount swapwarden:swapwarden");
        node.plane.kubectl(&format!("create clusterrolebinding {binding}"), "").ok();
    }
    json!({"mode": "enforce", "eviction": {"bypassBudgets": true, "killWhenApiUnreachable": false}})
}

#[test]
fn the_budget_of_a_migrating_vm_is_not_bypassed_but_its_name_shields_nothing_elsewhere() {
    let node = LiveNode::with_offender();
    add_budget(&node, "kubevirt-disruption-budget-x7k2p");
    node.plane.kubectl("label node node-1 kubevirt.io/schedulable=true", "").ok();
    let config = bypassing(&node);
    node.set_available(40);
    let agent = node.start_agent(config.clone());
    agent.logs(&[("reply", "Migrating")]);
    agent.rounds(8);
    assert!(node.leaving().is_empty());
    drop(agent);

    node.plane.kubectl("label node node-1 kubevirt.io/schedulable-", "").ok();
    node.start_agent(config).logs(&[("method", "delete"), ("reply", "Accepted")]);
}

/// Puts a webhook before every eviction, and waits until the API server calls it.
fn add_webhook(node: &LiveNode) -> Receiver<Call> {
    let (port, calls) = https::serve(node.plane.folder.path());
    let authority = ByteString(std::fs::read(node.plane.folder.path().join("ca.crt")).unwrap());
    node.plane.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "evictions"},
        "webhooks": [{
            "name": "evictions.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "failurePolicy": "Ignore", "timeoutSeconds": 8,
            "clientConfig": {"url": format!("https://127.0.0.1:{port}/"), "caBundle": authority},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}],
        }],
    }));
    let dry_run = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "bystander"}, "deleteOptions": {"dryRun": ["All"]}});
    let plane = &node.plane;
    eventually("the webhook is called", || {
        let evict =
            plane.kubectl_command("create --raw /api/v1/namespaces/default/pods/bystander/eviction -f -");
        std::thread::scope(|scope| {
            scope.spawn(|| crate::support::Run::of(&mut { evict }, dry_run.to_string().as_bytes()));
            calls
                .recv_timeout(Duration::from_secs(2))
                .ok()
                .map(|call| review(&call, json!({"allowed": true})))
        })
    });
    calls
}

fn review(call: &Call, mut response: Value) {
    response["uid"] = call.body["request"]["uid"].clone();
    call.answer
        .send(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
        .unwrap();
}

#[test]
fn a_live_migration_is_awaited_and_not_bypassed() {
    let node = LiveNode::new();
    let cgroup = node.add_pod("vm", 256, 2000, json!({}));
    node.add_pod("second-offender", 256, 1400, json!({}));
    node.add_pod("bystander", 64, 80, json!({}));
    let calls = add_webhook(&node);
    let agent = node.start_agent(
        json!({"mode": "enforce", "eviction": {"bypassBudgets": true, "killWhenApiUnreachable": true}}),
    );
    node.set_available(40);

    let call = eventually("an eviction", || calls.try_recv().ok());
    assert_eq!(call.body["request"]["name"], "vm");
    review(
        &call,
        json!({"allowed": false, "status": {"code": 429, "message": "Eviction triggered evacuation of VMI \"default/vm\""}}),
    );
    assert_eq!(node.event("Evacuating")["involvedObject"]["name"], "vm");
    // Longer than both the wait before a kill and the pause before a retry.
    agent.rounds(28);
    assert!(calls.try_recv().is_err() && node.leaving().is_empty());
    assert_eq!(node.read(&format!("{cgroup}/cgroup.kill")), "");

    node.set_available(2000);
    node.put(&format!("{cgroup}/cgroup.events"), "populated 0\n");
    eventually("calm", || (agent.metric("pressure_level") == 0.0).then_some(()));
    assert!(calls.try_recv().is_err());
}

#[test]
fn a_new_pod_with_the_same_name_is_not_evicted() {
    let node = LiveNode::with_offender();
    let calls = add_webhook(&node);
    let agent = node.start_agent(enforce());
    node.set_available(40);

    // The request is held at the webhook while the pod is replaced.
    let call = eventually("an eviction", || calls.try_recv().ok());
    node.set_available(3000);
    node.plane.kubectl("delete pod offender --force --wait=false", "").ok();
    node.add_pod("offender", 256, 100, json!({}));
    review(&call, json!({"allowed": true}));
    agent.logs(&[("message", "eviction answered"), ("reply", "Gone")]);
    agent.rounds(4);
    assert!(node.leaving().is_empty());
}

#[test]
fn a_slow_webhook_is_no_absent_api_server_and_one_that_hangs_is_outlasted() {
    let node = LiveNode::with_offender();
    let kill_file = format!("{}/cgroup.kill", node.cgroup("offender"));
    add_budget(&node, "one");
    let calls = add_webhook(&node);
    let mut config = enforce();
    config["eviction"]["killWhenApiUnreachable"] = true.into();
    let agent = node.start_agent(config);
    node.set_available(40);

    let call = eventually("an eviction", || calls.try_recv().ok());
    agent.rounds(14);
    review(&call, json!({"allowed": true}));
    agent.logs(&[("reply", "Budget")]);
    assert_eq!(node.read(&kill_file), "");

    // The next call is never answered.
    node.plane.kubectl("delete pdb one", "").ok();
    agent.logs(&[("reply", "Accepted")]);
    assert!(node.leaving() == ["offender"] && agent.records(&[("reply", "Unreachable")]).is_empty());
}

#[test]
fn a_leaking_kubelet_is_named_and_a_refused_shorter_grace_takes_no_second_pod() {
    let node = LiveNode::new();
    node.add_pod("first", 256, 1800, json!({}));
    node.add_pod("second", 256, 1400, json!({}));
    let set_runtime = |mebibytes: u64| {
        node.put("sys/fs/cgroup/runtime.slice/memory.current", (mebibytes << 20).to_string());
    };
    set_runtime(100);
    let calls = add_webhook(&node);
    let agent = node.start_agent(enforce());
    agent.rounds(2);
    set_runtime(800);
    node.set_available(40);
    agent.logs(&[("hold", "outside-cause"), ("reason", "is in runtime.slice")]);
    assert!(calls.try_recv().is_err());
    drop(agent);

    std::fs::remove_dir_all(node.root.path().join("var/lib/swapwarden")).unwrap();
    node.set_available(1000);
    let mut config = enforce();
    config["settings"] = json!({"soft-headroom": "2Gi", "soft-grace-seconds": 0});
    let agent = node.start_agent(config);
    review(&eventually("an eviction", || calls.try_recv().ok()), json!({"allowed": true}));
    agent.logs(&[("reply", "Accepted")]);
    node.set_available(40);
    let refusal = json!({"allowed": false, "status": {"code": 429, "message": "too many"}});
    review(&eventually("a shorter grace", || calls.try_recv().ok()), refusal);
    agent.logs(&[("method", "kill"), ("victim", "default/first")]);
    assert!(calls.try_recv().is_err() && node.leaving() == ["first"]);
}
