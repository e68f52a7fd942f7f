//! `density`, from one `helm upgrade` to the way back, against a real API server, scheduler and controllers.
//! There is no kubelet: the test runs the webhook, the agent and the sweeper with their pods' tokens.

mod admitting;
mod neighbours;

use rustix::process::Signal;
use serde_json::{Value, json};
use swapwarden_core::decide::config::FULL_TAINT;

use super::release::{TAINT, kubeconfig_of, objects_of_release, pods, run_helm, start_sweeper};
use super::{ENFORCE, confinement, items, text};
use crate::support::control_plane::free_port;
use crate::support::live_node::LiveNode;
use crate::support::{MIB, eventually, webhook};

const DENSITY: &str =
    "--set config.density[0].pods=kind=notebook,config.density[0].nodes=pool=a,config.density[0].factor=4";
const RECORD: &str = "swapwarden.io/requests";

/// node-1 is the pool `a`, and has room for ten notebooks as they are written. node-2 is ten times as large.
fn cluster() -> LiveNode {
    let node = LiveNode::new();
    node.plane.kubectl("delete clusterrolebinding/swapwarden clusterrole/swapwarden", "").ok();
    node.plane.kubectl("delete serviceaccount -n swapwarden swapwarden", "").ok();
    node.plane.create(
        &json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-2", "labels": {"pool": "b"}}}),
    );
    for (name, memory) in [("node-1", "4096Mi"), ("node-2", "40Gi")] {
        let status = json!({"status": {"allocatable": {"memory": memory, "cpu": "64", "pods": "110"}}});
        node.plane
            .kubectl(&format!("patch node {name} --subresource status --type merge -p {status}"), "")
            .ok();
        node.plane
            .kubectl(&format!(r#"patch node {name} --type merge -p {{"spec":{{"taints":null}}}}"#), "")
            .ok();
    }
    node.plane.kubectl("label nodes --all kubernetes.io/os=linux", "").ok();
    node.plane.kubectl("taint node node-1 pool=a:NoSchedule", "").ok();
    node
}

/// Returns the values that it has, but for the mode.
fn install(node: &LiveNode, more: &str) -> String {
    let values = format!("swapwarden deploy/chart --set webhook.port={}", free_port());
    run_helm(node, "deploy", &format!("install {values} {more}"));
    values
}

fn notebook(name: &str) -> Value {
    let container = json!({"name": "app", "image": "app", "resources": {"requests": {"memory": "400Mi"}}});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"kind": "notebook"}}, "spec": {"containers": [container]}})
}

fn request(pod: &Value) -> &str {
    text(&pod["spec"]["containers"][0]["resources"]["requests"]["memory"])
}

/// The pod as it would be stored, and the warnings.
fn try_out(node: &LiveNode, pod: &Value) -> (Value, String) {
    let run = node.plane.kubectl("create --dry-run=server --validate=false -o json -f -", &pod.to_string());
    let warnings = run.stderr.clone();
    (run.json(), warnings)
}

fn wait_until_it_lowers(node: &LiveNode) {
    eventually("the webhook lowers", || {
        (request(&try_out(node, &notebook("new")).0) == "100Mi").then_some(())
    });
}

/// Once the scheduler has been through this many notebooks: those on node-1, and how many are Pending.
fn placed(node: &LiveNode, count: usize) -> (Vec<Value>, usize) {
    eventually("the scheduler has placed what fits", || {
        let all: Value =
            serde_json::from_str(&node.plane.fetch("/api/v1/pods?labelSelector=kind=notebook").ok()?).ok()?;
        let on_first: Vec<Value> =
            items(&all["items"]).filter(|pod| pod["spec"]["nodeName"] == "node-1").cloned().collect();
        let pending = items(&all["items"])
            .filter(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
            .count();
        (on_first.len() + pending == count).then_some((on_first, pending))
    })
}

fn annotation(node: &LiveNode, key: &str) -> Value {
    node.get("node node-1")["metadata"]["annotations"][key].take()
}

#[test]
fn one_upgrade_fits_four_times_the_pods_and_the_way_back_overfills_no_node() {
    let node = cluster();
    let _controllers =
        node.plane.start_controllers("daemonset,deployment,replicaset,garbagecollector,resourcequota");
    let _scheduler = node.plane.start_scheduler();
    let values = install(&node, &format!("{ENFORCE} --set enforceOn.pool=a,otherNodes=limits"));
    let values = format!("{values} {ENFORCE} --set enforceOn.pool=a,otherNodes=limits {DENSITY}");
    run_helm(&node, "deploy", &format!("upgrade {values}"));
    let webhook = webhook::start(&node.plane, &[]);
    let bound = |label: &str| {
        eventually(label, || pods(&node, label).into_iter().find(|pod| pod["spec"]["nodeName"].is_string()))
    };
    let [agent_access, sweeper_access] =
        ["component=enforce", "name=swapwarden-sweeper"].map(|label| kubeconfig_of(&node, &bound(label)));
    node.put(
        "volume/config.yaml",
        text(&node.get("configmap -n swapwarden swapwarden")["data"]["enforce.yaml"]),
    );
    let mut agent = node.start_agent_as(&agent_access, &[]);
    eventually("the agent announces its factor", || {
        (annotation(&node, "swapwarden.io/density-factor") == "4").then_some(())
    });
    wait_until_it_lowers(&node);

    node.plane.create(&notebook("first"));
    placed(&node, 1);
    let cgroup = node.run_pod("first", 300);
    let limit = || node.read(&format!("{cgroup}/first/memory.swap.max"));
    eventually("it has swap for all that was written", || (limit() == (400 * MIB).to_string()).then_some(()));
    eventually("it is offloaded", || {
        (!node.read(&format!("{cgroup}/memory.reclaim")).is_empty()).then_some(())
    });
    node.set_used("first", 90 * MIB);
    let spec =
        json!({"replicas": 43, "selector": {"matchLabels": {"kind": "notebook"}}, "template": notebook("")});
    node.plane.create(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "notebooks"}, "spec": spec}));
    let (on_first, pending) = placed(&node, 44);
    // The chart's own pods have 96Mi there, and up to 48Mi more.
    assert!((39..=40).contains(&on_first.len()) && pending > 0, "{} and {pending}", on_first.len());
    assert_eq!(webhook.metric("webhook_objects_total{outcome=\"changed\"}"), 44.0);
    eventually("each pod tolerates the agent's taints", || {
        let tolerates = |pod: &Value| {
            [TAINT, FULL_TAINT]
                .iter()
                .all(|key| items(&pod["spec"]["tolerations"]).any(|one| one["key"] == *key))
        };
        placed(&node, 44).0.iter().all(tolerates).then_some(())
    });
    assert!(!node.has_taint(FULL_TAINT) && annotation(&node, "karpenter.sh/do-not-disrupt").is_null());
    let far = json!({"nodeName": "node-2", "containers": [{"name": "app", "image": "app"}]});
    node.plane.create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "far"}, "spec": far}));
    confinement::holds_on_pods(&node, &agent_access, "first", "far");

    neighbours::are_safe_on_a_full_node(&node);
    neighbours::are_named_by_doctor(&node);

    let stop_sweeper = start_sweeper(&node, &sweeper_access);
    run_helm(&node, "deploy", "uninstall swapwarden");
    agent.signal(Signal::TERM);
    agent.process.0.wait().unwrap();
    assert!(!node.has_taint(FULL_TAINT), "the agent has lost its rights by now");
    stop_sweeper();
    assert!(node.has_taint(FULL_TAINT) && annotation(&node, "swapwarden.io/density-factor").is_null());
    eventually("nothing is left", || objects_of_release(&node).is_empty().then_some(()));
    node.plane.kubectl("delete pod first --force", "").ok();
    let mut late = notebook("late");
    late["spec"]["nodeSelector"] = json!({"pool": "a"});
    late["spec"]["tolerations"] = json!([{"key": "pool", "operator": "Exists"}]);
    late["spec"]["containers"][0]["resources"]["requests"]["memory"] = "50Mi".into();
    node.plane.create(&late);
    assert_eq!(placed(&node, 44).0.len(), on_first.len() - 1);
}
