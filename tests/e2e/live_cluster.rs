//! The live commands, against a real API server.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, free_port};
use crate::support::{Run, capture, command, order, swapwarden, write};

fn live(kubeconfig: &Path, arguments: &str) -> Run {
    Run::of(command().env("KUBECONFIG", kubeconfig).args(arguments.split_whitespace()), b"")
}

fn read_json(folder: &Path, name: &str) -> Value {
    serde_json::from_slice(&fs::read(folder.join(name)).unwrap()).unwrap()
}

/// The Node and the pods of a capture. Its kubelet is a closed port.
fn populate(plane: &ControlPlane, folder: &Path) {
    let mut node = read_json(folder, "node.json");
    node["metadata"] = json!({"name": "lab-node"});
    node["status"]["addresses"] = json!([{"type": "InternalIP", "address": "127.0.0.1"}]);
    node["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"] = free_port().into();
    plane.create(&node);
    let pods = read_json(folder, "pods.json");
    for pod in pods["items"].as_array().unwrap().iter().filter(|pod| pod["status"]["phase"] == "Running") {
        let (metadata, spec) = (&pod["metadata"], &pod["spec"]);
        if let Some(class) = spec["priorityClassName"].as_str().filter(|class| !class.starts_with("system-"))
        {
            plane.kubectl(&format!("create priorityclass {class} --value {}", spec["priority"]), "").ok();
        }
        let metadata =
            Value::from_iter(["namespace", "name", "annotations"].map(|key| (key, metadata[key].clone())));
        plane.create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
        let [namespace, name] = ["namespace", "name"].map(|key| metadata[key].as_str().unwrap());
        let patch = format!(
            "patch pod -n {namespace} {name} --subresource status --type merge --patch-file /dev/stdin"
        );
        plane
            .kubectl(
                &patch,
                &json!({"status": {"containerStatuses": pod["status"]["containerStatuses"]}}).to_string(),
            )
            .ok();
    }
}

fn create_all(plane: &ControlPlane, items: impl IntoIterator<Item = Value>) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(items)});
    plane.kubectl("create --validate=false -o name -f -", &list.to_string()).ok();
}

/// The API server refuses to proxy to a kubelet on loopback. So this stands in front of it: it answers
/// for the kubelet from `folder`, passes on everything else, and returns the paths that `work` asked for.
fn with_kubelet(plane: &ControlPlane, folder: &Path, work: impl FnOnce(&Path)) -> Vec<String> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let kubeconfig = json!({
        "current-context": "front",
        "contexts": [{"name": "front", "context": {"cluster": "front"}}],
        "clusters": [{"name": "front", "cluster": {"server": format!("http://{address}")}}],
    });
    write(&plane.folder, "front.conf", kubeconfig.to_string());
    let mut summary = read_json(folder, "summary.json");
    let pods = plane.kubectl("get --raw /api/v1/pods?fieldSelector=spec.nodeName=lab-node", "").json();
    for entry in summary["pods"].as_array_mut().unwrap() {
        let mut created = pods["items"].as_array().unwrap().iter().map(|pod| &pod["metadata"]);
        let same = created.find(|pod| pod["name"] == entry["podRef"]["name"]);
        if let Some(pod) = same.filter(|pod| pod["annotations"]["kubernetes.io/config.mirror"].is_null()) {
            entry["podRef"]["uid"] = pod["uid"].clone();
        }
    }
    let (paths, done) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    let folder_of_plane = plane.folder.path();
    std::thread::scope(|scope| {
        let worker = std::panic::AssertUnwindSafe(|| work(&folder_of_plane.join("front.conf")));
        scope.spawn(|| {
            for mut stream in listener.incoming().flatten().take_while(|_| !done.load(Ordering::SeqCst)) {
                let head: Vec<String> = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
                let body = match path.split_once("/proxy/") {
                    Some((_, "configz")) => read_json(folder, "configz.json").to_string(),
                    Some(_) => summary.to_string(),
                    None => plane.kubectl(&format!("get --raw {path}"), "").stdout,
                };
                paths.lock().unwrap().push(path.to_owned());
                let _ = write!(
                    stream,
                    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                );
            }
        });
        let outcome = std::panic::catch_unwind(worker);
        done.store(true, Ordering::SeqCst);
        std::net::TcpStream::connect(address).unwrap();
        outcome.unwrap();
    });
    paths.into_inner().unwrap()
}

fn severity(report: &Value, node: &str, check: &str) -> Value {
    let mut findings = report["findings"].as_array().unwrap().iter();
    findings.find(|finding| finding["node"] == node && finding["check"] == check).unwrap()["severity"].clone()
}

#[test]
fn the_live_commands_read_a_cluster_and_say_what_stops_them() {
    let (plane, node) = (ControlPlane::start(), capture("thrashing"));
    let admin = plane.folder.path().join("admin.conf");
    populate(&plane, node.path());
    let labels = json!({"node-role.kubernetes.io/control-plane": ""});
    let status = json!({"nodeInfo": {"swap": {"capacity": 1 << 30}}, "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": free_port()}}});
    plane.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "brain", "labels": labels}, "status": status}));

    with_kubelet(&plane, node.path(), |front| decisions_match_the_files(front, node.path()));
    an_unreachable_kubelet_stops_decisions_but_not_doctor(&admin);
    each_refusal_names_its_permission(&plane);
    live(&admin, "rank --node nowhere").refused(&["nowhere", "not found"]);
    live(&admin, "rank --node a/../b").refused(&["not a node's name"]);
    live(&admin, "rank --node lab-node --context other").refused(&["kubeconfig", "other"]);
    live(&admin, "rank --example idle --context tests").refused(&["--context", "no INPUT"]);
    live(&admin, "recordings list --node lab-node").refused(&["no agent runs on node lab-node"]);
    long_lists_come_in_pages(&plane, node.path());
}

fn decisions_match_the_files(front: &Path, folder: &Path) {
    let from_files = swapwarden(folder, "rank pods.json node.json summary.json configz.json -o json").json();
    let run = live(front, "rank --node lab-node -o json");
    assert!(
        run.stderr.contains("from the kubelet's summary, up to") && run.stderr.contains(" s old"),
        "{run:?}"
    );
    let ranked = run.json();
    assert_eq!((&ranked["pressure"]["signal"], order(&ranked)), (&json!("thrashing"), order(&from_files)));
    assert_eq!(
        live(front, "compare --node lab-node --policy kubelet --policy weighted -o json").json()["policies"]
            [1],
        ranked
    );
    assert_eq!(live(front, "limits --node lab-node -o json").json()["containers"], ranked["containers"]);
    let captured = live(front, "capture --node lab-node --out -").ok();
    assert_eq!(Run::of(command().args(["rank", "-", "-o", "json"]), captured.as_bytes()).json(), ranked);
    assert_eq!(
        severity(&live(front, "doctor --node lab-node -o json").json(), "lab-node", "eviction-threshold"),
        "warning"
    );
}

fn an_unreachable_kubelet_stops_decisions_but_not_doctor(admin: &Path) {
    live(admin, "rank --node lab-node").refused(&["node lab-node", "cannot read the kubelet's summary"]);
    let run = live(admin, "doctor --all-nodes --context tests -o json");
    assert!(run.stderr.contains("cannot read the kubelet's summary"), "{run:?}");
    assert!(run.status == Some(2) && run.stderr.contains("only the Node objects were checked"), "{run:?}");
    let report = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(severity(&report, "lab-node", "fail-swap-on"), "unknown");
    assert_eq!(
        [severity(&report, "lab-node", "control-plane"), severity(&report, "brain", "control-plane")],
        ["ok", "warning"]
    );
    assert!(live(admin, "doctor --all-nodes").stdout.starts_with("2 nodes: 0 errors, 1 warning,"));
}

fn each_refusal_names_its_permission(plane: &ControlPlane) {
    plane.kubectl("create serviceaccount viewer", "").ok();
    let viewer = plane.kubeconfig_for("default", "viewer");
    live(&viewer, "doctor --all-nodes").refused(&["missing permission \"list nodes\"", "viewer"]);
    for (verb, resource) in [("get", "nodes"), ("list", "pods")] {
        let words = format!("missing permission \"{verb} {resource}\"");
        live(&viewer, "rank --node lab-node").refused(&[&words]);
        plane.kubectl(&format!("create clusterrole {resource} --verb {verb} --resource {resource}"), "").ok();
        plane.kubectl(&format!("create clusterrolebinding {resource} --clusterrole {resource} --serviceaccount default:viewer"), "").ok();
        crate::support::eventually("RBAC takes effect", || {
            (!live(&viewer, "rank --node lab-node").stderr.contains(&words)).then_some(())
        });
    }
    live(&viewer, "capture --node lab-node --out -").refused(&["missing permission \"get nodes/proxy\""]);
    let run = live(&viewer, "doctor --node lab-node");
    assert!(run.status == Some(0) && run.stderr.contains("get nodes/proxy"), "{run:?}");
}

fn long_lists_come_in_pages(plane: &ControlPlane, folder: &Path) {
    let spec = json!({"nodeName": "brain", "containers": [{"name": "app", "image": "hog"}]});
    let pod = |number: u32| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("pod-{number}")}, "spec": spec});
    create_all(plane, (0..501).map(pod));
    let paths = with_kubelet(plane, folder, |front| {
        assert_eq!(order(&live(front, "rank --node brain -o json").json()).len(), 501);
    });
    let pages: Vec<&String> = paths.iter().filter(|path| path.starts_with("/api/v1/pods")).collect();
    assert!(pages.len() == 2 && pages[1].contains("continue="), "{pages:?}");
}

#[test]
fn an_api_server_that_is_down_or_silent_is_named() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = tempfile::TempDir::new().unwrap();
    for (port, words) in [
        (silent.local_addr().unwrap().port(), "no answer from"),
        (free_port(), "cannot reach the API server"),
    ] {
        let cluster = json!({"name": "it", "cluster": {"server": format!("http://127.0.0.1:{port}")}});
        let config = json!({"current-context": "it", "contexts": [{"name": "it", "context": {"cluster": "it"}}], "clusters": [cluster]});
        write(&folder, "config", config.to_string());
        swapwarden(&folder, "rank --node any --kubeconfig config --request-timeout 2s")
            .refused(&[words, &port.to_string()]);
    }
    swapwarden(&folder, "rank --node any").refused(&["cannot use the kubeconfig"]);
}
