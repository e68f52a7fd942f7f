//! The chart's admission policies: what they let the agent and the sweeper do, and what they refuse.

use std::path::Path;

use serde_json::{Value, json};

use super::release::TAINT;
use crate::support::live_node::LiveNode;
use crate::support::{Run, eventually};

/// `kubectl cordon` exits with 0 even if it is refused.
const CORDON: &str = r#"--patch {"spec":{"unschedulable":true}}"#;

struct User<'a> {
    node: &'a LiveNode,
    kubeconfig: &'a Path,
}

impl User<'_> {
    fn kubectl(&self, arguments: &str, stdin: &str) -> Run {
        self.node.plane.kubectl(&format!("--kubeconfig {} {arguments}", self.kubeconfig.display()), stdin)
    }

    fn dry_run(&self, arguments: &str) -> Run {
        self.kubectl(&format!("{arguments} --dry-run=server"), "")
    }

    fn evict(&self, pod: &str, labels: &Value) -> Run {
        let eviction = json!({
            "apiVersion": "policy/v1", "kind": "Eviction",
            "metadata": {"name": pod, "labels": labels}, "deleteOptions": {"dryRun": ["All"]},
        });
        self.kubectl(
            &format!("create --raw /api/v1/namespaces/default/pods/{pod}/eviction -f -"),
            &eviction.to_string(),
        )
    }
}

/// A new policy takes a moment to come into force.
#[track_caller]
fn refused(cause: &str, request: impl Fn() -> Run) {
    let run = eventually(cause, || Some(request()).filter(|run| run.status != Some(0)));
    assert!(
        run.stderr.contains("ValidatingAdmissionPolicy") && run.stderr.contains(cause),
        "{cause}: {run:?}"
    );
}

/// The agent's pod is on node-1. This leaves node-2 tainted.
pub fn holds(node: &LiveNode, agent: &Path, sweeper: &Path) {
    let spec = json!({"nodeName": "node-2", "containers": [{"name": "app", "image": "app"}]});
    node.plane.create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "far"}, "spec": spec}));
    let own = format!("{TAINT}=swapwarden:NoSchedule");
    node.plane.kubectl(&format!("taint node node-2 {own}"), "").ok();
    let unbound = node.plane.kubeconfig_for("swapwarden", "swapwarden-enforce");
    let admin = node.plane.folder.path().join("admin.conf");
    let [agent, sweeper, unbound, admin] =
        [agent, sweeper, &unbound, &admin].map(|kubeconfig| User { node, kubeconfig });

    // kubectl reads a status before it patches it. The agent does not, and has no such right.
    admin.kubectl("create role status-reader --verb get --resource pods/status", "").ok();
    admin
        .kubectl("create rolebinding status-reader --role status-reader --group system:authenticated", "")
        .ok();
    eventually("the role is in force", || {
        (agent.kubectl("get pod far --subresource status", "").status == Some(0)).then_some(())
    });
    let mark = |pod: &str, kind: &str| {
        let status = json!({"status": {"conditions": [{"type": kind, "status": "Unknown"}]}});
        format!("patch pod {pod} --subresource status --patch {status}")
    };
    let relabel = r#"patch pod bystander --subresource status --patch {"metadata":{"labels":{"a":"b"}}}"#;

    for (user, request, cause) in [
        (&agent, mark("far", "DisruptionTarget"), "only mark pods of its own node"),
        (&agent, mark("bystander", "Ready"), "only mark pods of its own node"),
        (&agent, relabel.into(), "only mark pods of its own node"),
        (&agent, format!("taint node brain {own}"), "only the Node that its pod runs on"),
        (&agent, format!("taint node node-2 {TAINT}-"), "only the Node that its pod runs on"),
        (&unbound, format!("taint node node-1 {own}"), "only the Node that its pod runs on"),
        (&agent, "label node node-1 new=label".into(), "nothing on a Node but its taints"),
        (&agent, "label node node-1 pool-".into(), "nothing on a Node but its taints"),
        (&agent, "annotate node node-1 new=note".into(), "nothing on a Node but its taints"),
        (&agent, format!("patch node node-1 {CORDON}"), "nothing on a Node but its taints"),
        (&agent, "taint node node-1 example.com/other-".into(), "no taint but its own"),
        (&agent, "taint node node-1 example.com/new:NoSchedule".into(), "no taint but its own"),
        (&agent, "taint node node-1 example.com/new=swapwarden:NoSchedule".into(), "taint of its config"),
        (&agent, format!("taint node node-1 {TAINT}=swapwarden:NoExecute"), "taint of its config"),
        (&agent, "delete pod far".into(), "delete only pods of its own node"),
        (&sweeper, format!("taint node node-1 {own}"), "only an agent may add"),
        (&sweeper, "label node node-2 new=label".into(), "nothing on a Node but its taints"),
        (&sweeper, "delete clusterrolebinding swapwarden-sweeper".into(), "only after the release has gone"),
    ] {
        refused(cause, || user.dry_run(&request));
    }
    let (labelled, bare) = (json!({"swapwarden.io/evictor": "agent"}), json!({}));
    refused("evict only pods of its own node", || agent.evict("far", &labelled));
    refused("evict only pods of its own node", || unbound.evict("bystander", &labelled));
    refused("has to label its evictions", || agent.evict("far", &bare));

    agent.dry_run(&format!("taint node node-1 {own}")).ok();
    agent.dry_run("delete pod bystander").ok();
    agent.dry_run(&mark("bystander", "DisruptionTarget")).ok();
    agent.evict("bystander", &labelled).ok();
    sweeper.dry_run(&format!("taint node node-2 {TAINT}-")).ok();
    admin.dry_run(&format!("patch node node-2 {CORDON}")).ok();
    admin.evict("far", &bare).ok();
}

/// With `density`. The pod `near` is on the agent's node, and `far` on another.
pub fn holds_on_pods(node: &LiveNode, agent: &Path, near: &str, far: &str) {
    let agent = User { node, kubeconfig: agent };
    let tolerate = |pod: &str, key: &str| {
        let added = json!([{"op": "add", "path": "/spec/tolerations/-", "value": {"key": key, "effect": "NoSchedule"}}]);
        format!("patch pod {pod} --type json --patch {added}")
    };
    let other_image = format!("set image pod/{near} app=other");
    for request in [
        tolerate(far, TAINT),
        tolerate(near, "example.com/other"),
        other_image,
        format!("label pod {near} a=b"),
    ] {
        refused("tolerate its own taints", || agent.dry_run(&request));
    }
    agent.dry_run(&tolerate(near, TAINT)).ok();
}
