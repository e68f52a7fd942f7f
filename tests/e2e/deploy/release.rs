//! One release from `helm install` to `helm uninstall`, against a real API server and its controllers.
//! There is no kubelet: the test runs the agent and the sweeper with their pods' tokens.

use std::fs;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{ENFORCE, STORED_VALUES, confinement, helm, items, monitoring, template, text};
use crate::support::control_plane::Process;
use crate::support::live_node::{Agent, LiveNode};
use crate::support::{Run, command, eventually, https};

pub const TAINT: &str = "status-taint.cluster-autoscaler.kubernetes.io/swapwarden-pressure";
/// No controller takes the test's nodes out of not-ready.
const TOLERATIONS: &str = "--set tolerations[0].key=example.com/other,tolerations[0].operator=Exists,\
    tolerations[1].key=node.kubernetes.io/not-ready,tolerations[1].operator=Exists";
const KINDS: &str = "daemonsets,deployments,configmaps,resourcequotas,serviceaccounts,clusterroles,\
    clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings,\
    services,poddisruptionbudgets,mutatingwebhookconfigurations";

pub fn run_helm(node: &LiveNode, set: &'static str, arguments: &str) -> String {
    Run::of(helm(set, arguments).env("KUBECONFIG", node.plane.folder.path().join("admin.conf")), b"").ok()
}

pub fn pods(node: &LiveNode, label: &str) -> Vec<Value> {
    let pods = node.get(&format!("pods -n swapwarden -l app.kubernetes.io/{label}"));
    items(&pods["items"]).filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).cloned().collect()
}

/// Waits until the DaemonSets have made exactly these pods, each as `NODE=MODE`.
fn agents_become(node: &LiveNode, expected: &[&str]) {
    eventually(&format!("agents {expected:?}"), || {
        let place = |pod: &Value| {
            let required =
                &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
            let node = text(&required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0]);
            format!("{node}={}", text(&pod["metadata"]["labels"]["app.kubernetes.io/component"]))
        };
        let mut placed: Vec<String> = pods(node, "name=swapwarden").iter().map(place).collect();
        placed.sort();
        (placed == expected).then_some(())
    });
}

/// Schedules the one pod with this label on node-1, and returns a kubeconfig with its token.
fn schedule(node: &LiveNode, label: &str) -> PathBuf {
    let pod = eventually(label, || pods(node, label).pop());
    let name = text(&pod["metadata"]["name"]);
    let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": "node-1"}});
    let bind = format!("create --raw /api/v1/namespaces/swapwarden/pods/{name}/binding -f -");
    node.plane.kubectl(&bind, &binding.to_string()).ok();
    kubeconfig_of(node, &pod)
}

pub fn kubeconfig_of(node: &LiveNode, pod: &Value) -> PathBuf {
    let (name, account) = (text(&pod["metadata"]["name"]), text(&pod["spec"]["serviceAccountName"]));
    let token =
        format!("create token -n swapwarden {account} --bound-object-kind Pod --bound-object-name {name}");
    node.plane.kubeconfig(name, node.plane.kubectl(&token, "").ok().trim())
}

/// Starts the sweeper as its pod would. The result stops it, and returns its log.
pub fn start_sweeper(node: &LiveNode, kubeconfig: &PathBuf) -> impl FnOnce() -> String + use<> {
    let deployment = node.get("deployment -n swapwarden swapwarden-sweeper");
    let arguments = items(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]).map(text);
    let log = node.root.path().join("sweeper.log");
    let mut sweeper = command();
    sweeper.args(arguments).env("KUBECONFIG", kubeconfig).stderr(fs::File::create(&log).unwrap());
    let mut sweeper = Process(sweeper.spawn().unwrap());
    eventually("the sweeper waits", || fs::read_to_string(&log).unwrap().contains("waiting").then_some(()));
    move || {
        kill_process(Pid::from_child(&sweeper.0), Signal::TERM).unwrap();
        let (status, log) = (sweeper.0.wait().unwrap(), fs::read_to_string(&log).unwrap());
        assert!(status.success(), "{log}");
        log
    }
}

fn tainted(node: &LiveNode) -> Vec<String> {
    let nodes = node.get("nodes");
    let has_taint = |node: &&Value| items(&node["spec"]["taints"]).any(|taint| taint["key"] == TAINT);
    items(&nodes["items"]).filter(has_taint).map(|node| text(&node["metadata"]["name"]).into()).collect()
}

pub fn objects_of_release(node: &LiveNode) -> String {
    node.plane.kubectl(&format!("get -A -o name {KINDS} -l app.kubernetes.io/part-of=swapwarden"), "").ok()
}

/// node-1 is in pool a, as is the control plane. node-2's agent has died and left its taint.
fn cluster() -> LiveNode {
    let node = LiveNode::with_offender();
    node.plane.kubectl("delete clusterrolebinding/swapwarden clusterrole/swapwarden", "").ok();
    node.plane.kubectl("delete serviceaccount -n swapwarden swapwarden", "").ok();
    for (name, labels) in [
        ("node-2", json!({"pool": "b"})),
        ("brain", json!({"pool": "a", "node-role.kubernetes.io/control-plane": ""})),
    ] {
        node.plane.create(
            &json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}),
        );
    }
    node.plane.kubectl("label nodes --all kubernetes.io/os=linux", "").ok();
    node.plane.kubectl(&format!("taint node node-2 {TAINT}=swapwarden:NoSchedule"), "").ok();
    node
}

fn upgrades_have_no_traps(node: &LiveNode) {
    let custom = "--set policies.mine=AGFzbQ0AAQA=,config.policy=mine.wasm";
    let notes = run_helm(
        node,
        "helm3",
        &format!("upgrade swapwarden deploy/chart {custom} --set tolerations[0].key=a"),
    );
    assert!(notes.contains("get no agent: node-1 (example.com/other)"), "{notes}");
    let upgrade = format!("upgrade swapwarden deploy/chart {TOLERATIONS}");
    let dropping =
        Run::of(helm("helm3", &upgrade).env("KUBECONFIG", node.plane.folder.path().join("admin.conf")), b"");
    assert!(
        dropping.status == Some(1) && dropping.stderr.contains("mine.wasm, and these values would drop it"),
        "{dropping:?}"
    );
    run_helm(node, "helm3", &format!("{upgrade} --set config.policy=weighted,config.mode=limits"));
    agents_become(node, &["node-1=limits", "node-2=limits"]);
}

fn the_kubelets_token_can_only_read_its_config(node: &LiveNode, token: &str) {
    let kubeconfig = node.plane.kubeconfig("reader", token);
    let may = |what: &str| {
        let answer =
            node.plane.kubectl(&format!("--kubeconfig {} auth can-i {what}", kubeconfig.display()), "");
        answer.stdout.trim() == "yes"
    };
    assert_eq!(["get nodes --subresource configz", "list pods", "get nodes"].map(may), [true, false, false]);
}

#[test]
fn a_release_observes_enforces_on_one_pool_and_leaves_nothing_behind() {
    let node = cluster();
    let _controllers =
        node.plane.start_controllers("daemonset,deployment,replicaset,garbagecollector,resourcequota");
    // The operator's two kinds are not installed here.
    let stored =
        format!("{STORED_VALUES} --set monitoring.podMonitor.enabled=false,monitoring.alerts.enabled=false");
    node.plane
        .kubectl("create --dry-run=server --validate=strict -f -", &template("deploy", &stored).ok())
        .ok();

    let notes = run_helm(&node, "helm3", &format!("install swapwarden deploy/chart {TOLERATIONS}"));
    assert!(notes.contains("changes nothing") && notes.contains("WARNING: no registry has"), "{notes}");
    assert!(!notes.contains("does not tolerate"), "{notes}");
    agents_become(&node, &["node-1=observe", "node-2=observe"]);
    upgrades_have_no_traps(&node);

    let on_pool = format!("swapwarden deploy/chart {TOLERATIONS} {ENFORCE} --set enforceOn.pool={{a,c}}");
    run_helm(&node, "helm3", &format!("upgrade {on_pool}"));
    agents_become(&node, &["node-1=enforce", "node-2=observe"]);
    let sweeper = schedule(&node, "name=swapwarden-sweeper");
    assert!(start_sweeper(&node, &sweeper)().contains("its next pod takes over"));
    assert_eq!(tainted(&node), ["node-2"]);

    // Going back to observe takes the right to remove a taint away, just as uninstalling does.
    let stop_sweeper = start_sweeper(&node, &sweeper);
    run_helm(&node, "helm3", &format!("upgrade swapwarden deploy/chart {TOLERATIONS}"));
    stop_sweeper();
    assert!(tainted(&node).is_empty());
    eventually("the sweeper's access has gone", || {
        (!objects_of_release(&node).contains("sweeper")).then_some(())
    });
    run_helm(&node, "helm3", "uninstall swapwarden");
    assert_eq!(objects_of_release(&node), "");

    run_helm(&node, "deploy", &format!("install {on_pool} --set config.eviction.bypassBudgets=true"));
    agents_become(&node, &["node-1=enforce", "node-2=observe"]);
    let (agent, sweeper) = (schedule(&node, "component=enforce"), schedule(&node, "name=swapwarden-sweeper"));
    let spec = &pods(&node, "component=enforce")[0]["spec"];
    let granted = &spec["containers"][0]["securityContext"]["capabilities"]["add"];
    assert_eq!(granted, &json!(["IPC_LOCK", "SYS_NICE", "SYS_RESOURCE"]));
    confinement::holds(&node, &agent, &sweeper);

    node.put(
        "volume/config.yaml",
        text(&node.get("configmap -n swapwarden swapwarden")["data"]["enforce.yaml"]),
    );
    let uid = pods(&node, "component=enforce")[0]["metadata"]["uid"].clone();
    let (port, calls) = https::serve(node.plane.folder.path());
    node.state_kubelet_port(port);
    let flags = ["--pod-uid", text(&uid), "--ask-kubelet", "--kubelet-reader=swapwarden/swapwarden-configz"];
    let start = || node.start_agent_as(&agent, &flags);
    let calm = ["some", "full"].map(|line| format!("{line} avg10=0.00 avg60=0.00 avg300=0.00 total=0\n"));
    node.put(&format!("{}/memory.pressure", node.cgroup("offender")), calm.concat());
    let mut agent = start();
    the_kubelets_token_can_only_read_its_config(&node, &calls.recv().unwrap().token.unwrap());
    let stop_sweeper = start_sweeper(&node, &sweeper);
    node.set_available(40);
    eventually("the eviction and the taint", || {
        (node.leaving() == ["offender"] && node.has_taint(TAINT)).then_some(())
    });
    monitoring::promtool_accepts_the_metrics_that_are_queried(&agent);
    monitoring::idle_connections_are_dropped_and_probes_get_through(&agent);

    let stop = |agent: &mut Agent| {
        agent.signal(Signal::TERM);
        agent.process.0.wait().unwrap();
        node.has_taint(TAINT)
    };
    assert!(stop(&mut agent), "the DaemonSet replaces the agent, so the taint stays for the next");
    agent = start();
    node.plane.kubectl("label node node-1 --overwrite pool=b", "").ok();
    agent.rounds(4);
    assert!(!stop(&mut agent), "no agent follows");
    agent = start();
    eventually("the taint", || node.has_taint(TAINT).then_some(()));

    run_helm(&node, "deploy", "uninstall swapwarden");
    agent.signal(Signal::TERM);
    agent.process.0.wait().unwrap();
    assert_eq!(tainted(&node), ["node-1", "node-2"], "the agents alone cannot do it");
    stop_sweeper();
    assert!(tainted(&node).is_empty() && node.has_taint("example.com/other"));
    eventually("nothing is left", || objects_of_release(&node).is_empty().then_some(()));
}
