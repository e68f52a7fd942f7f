//! What else acts on a dense node: autoscalers, DaemonSets and a descheduler.

use serde_json::{Value, json};
use swapwarden_core::decide::config::FULL_TAINT;

use super::super::{items, text};
use super::{annotation, notebook};
use crate::support::live_node::LiveNode;
use crate::support::{eventually, swapwarden};

const HOLDS: [&str; 2] =
    ["karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/scale-down-disabled"];

fn daemon_set(name: &str) -> Value {
    let spec = json!({"containers": [{"name": "app", "image": "old"}], "tolerations": [{"key": "pool", "operator": "Exists"}]});
    let labels = json!({"daemon": name});
    let rollout = json!({"rollingUpdate": {"maxUnavailable": "100%"}});
    let spec = json!({"selector": {"matchLabels": labels}, "updateStrategy": rollout, "template": {"metadata": {"labels": labels}, "spec": spec}});
    json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name}, "spec": spec})
}

/// The pod of `logs` on node-1 that has this image.
fn logs_pod(node: &LiveNode, image: &str) -> Option<Value> {
    let pods = node.get("pods -l daemon=logs --field-selector spec.nodeName=node-1");
    items(&pods["items"]).find(|pod| pod["spec"]["containers"][0]["image"] == image).cloned()
}

pub fn are_safe_on_a_full_node(node: &LiveNode) {
    for name in ["logs", "metrics"] {
        assert_eq!(
            items(&node.plane.create(&daemon_set(name))["spec"]["template"]["spec"]["tolerations"]).count(),
            1
        );
    }
    let old = eventually("the DaemonSet's pod", || logs_pod(node, "old"));
    node.plane.kubectl(&format!("annotate node node-1 {}=operator", HOLDS[1]), "").ok();
    let calm = node.read("proc/meminfo");
    node.put(
        "proc/meminfo",
        "MemTotal: 4194304 kB\nMemAvailable: 900000 kB\nSwapTotal: 4194304 kB\nSwapFree: 0 kB\n",
    );
    eventually("the taint", || node.has_taint(FULL_TAINT).then_some(()));
    assert_eq!(HOLDS.map(|key| annotation(node, key)), ["true", "operator"]);

    eventually("the webhook has seen the taint", || {
        let tried = node.plane.kubectl("set image daemonset/logs app=new --dry-run=server", "");
        tried.stderr.contains("tolerate the taint").then_some(())
    });
    node.plane.kubectl("set image daemonset/logs app=new", "").ok();
    node.plane
        .kubectl(&format!("delete pod {} --force --ignore-not-found", text(&old["metadata"]["name"])), "")
        .ok();
    eventually("the DaemonSet has a pod on the full node again", || logs_pod(node, "new"));
    assert!(node.has_taint(FULL_TAINT));

    node.put(
        "proc/meminfo",
        calm.replace("SwapTotal: 4194304", "SwapTotal: 16777216")
            .replace("SwapFree: 4194304", "SwapFree: 16777216"),
    );
    eventually("the taint has gone", || (!node.has_taint(FULL_TAINT)).then_some(()));
    assert_eq!(HOLDS.map(|key| annotation(node, key)), [Value::Null, "operator".into()]);
}

pub fn are_named_by_doctor(node: &LiveNode) {
    let named = |kind: &str, name: &str, version: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let mut template = notebook("");
    template["metadata"]["labels"] = json!({"kind": "web"});
    let web = json!({"replicas": 0, "selector": {"matchLabels": {"kind": "web"}}, "template": template});
    node.plane.create(&named("Deployment", "web", "apps/v1", web));
    let target = |name: &str| json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    for (name, of, resource) in
        [("by-memory", "notebooks", "memory"), ("by-cpu", "notebooks", "cpu"), ("other", "web", "memory")]
    {
        let metric = json!({"type": "Resource", "resource": {"name": resource, "target": {"type": "Utilization", "averageUtilization": 80}}});
        let spec = json!({"scaleTargetRef": target(of), "maxReplicas": 99, "metrics": [metric]});
        node.plane.create(&named("HorizontalPodAutoscaler", name, "autoscaling/v2", spec));
    }
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "autoscaling.k8s.io", "scope": "Namespaced", "names": {"kind": "VerticalPodAutoscaler", "plural": "verticalpodautoscalers"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let mut definition = named(
        "CustomResourceDefinition",
        "verticalpodautoscalers.autoscaling.k8s.io",
        "apiextensions.k8s.io/v1",
        spec,
    );
    definition["metadata"]["annotations"] = json!({"api-approved.kubernetes.io": "unapproved"});
    node.plane.create(&definition);
    for (name, mode) in [("sizing", "Recreate"), ("advising", "Off")] {
        let spec = json!({"targetRef": target("notebooks"), "updatePolicy": {"updateMode": mode}});
        let scaler = named("VerticalPodAutoscaler", name, "autoscaling.k8s.io/v1", spec).to_string();
        eventually("the kind exists", || {
            (node.plane.kubectl("create -f -", &scaler).status == Some(0)).then_some(())
        });
    }
    for (name, scope) in [("everywhere", ""), ("elsewhere", "nodeSelector: pool=b\n")] {
        let plugins =
            "profiles: [{name: all, plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}}]";
        let data = json!({"policy.yaml": format!("kind: DeschedulerPolicy\n{scope}{plugins}")});
        node.plane.create(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}),
        );
    }

    let run = swapwarden(
        &node.plane.folder,
        "doctor --all-nodes --kubeconfig admin.conf --request-timeout 5s -o json",
    );
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    let objects: Vec<&str> =
        items(&report["findings"]).filter_map(|finding| finding["evidence"]["object"].as_str()).collect();
    assert_eq!(
        objects,
        [
            "DaemonSet default/metrics",
            "HPA default/by-memory",
            "VPA default/sizing",
            "ConfigMap default/everywhere"
        ]
    );
    let factors = items(&report["findings"]).filter(|finding| finding["check"] == "density-factor");
    let factors: Vec<_> = factors
        .map(|finding| (text(&finding["severity"]), finding["evidence"]["largestFactor"].as_f64()))
        .collect();
    // No agent speaks for the second node.
    assert_eq!(factors, [("warning", Some(1.8)), ("unknown", None)]);
}
