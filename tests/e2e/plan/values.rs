//! The values that `plan` prints do what its table says.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};
use swapwarden_core::decide::config::Density;
use tempfile::TempDir;

use super::list;
use crate::support::control_plane::ControlPlane;
use crate::support::{MIB, eventually, swapwarden, write};

const NODE_MIB: u64 = 16_384;
const NODES: u64 = 4;

fn node(name: &str) -> Value {
    let memory = format!("{NODE_MIB}Mi");
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"pool": "a"}},
        "status": {"capacity": {"memory": memory}, "allocatable": {"memory": memory, "cpu": "8", "pods": "110"}},
    })
}

fn pod(name: &str, mebibytes: u64, millicores: u64) -> Value {
    let requests = json!({"memory": format!("{mebibytes}Mi"), "cpu": format!("{millicores}m")});
    let container = json!({"name": "app", "image": "app", "resources": {"requests": requests}});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "default", "name": name, "uid": name}, "spec": {"containers": [container]}})
}

fn request(pod: &Value) -> u64 {
    let text = pod["spec"]["containers"][0]["resources"]["requests"]["memory"].as_str().unwrap();
    text.trim_end_matches("Mi").parse().unwrap()
}

/// Spreads the pods over the nodes. Each holds nine tenths of its request, and is in use if its name says so.
fn plan(pods: &[Value], arguments: &str) -> Value {
    let folder = TempDir::new().unwrap();
    for number in 0..NODES {
        let name = format!("a{number}");
        let mut own: Vec<Value> = pods
            .iter()
            .zip((0..NODES).cycle())
            .filter(|one| one.1 == number)
            .map(|one| one.0.clone())
            .collect();
        own.iter_mut().for_each(|pod| pod["spec"]["nodeName"] = name.clone().into());
        let figures = own.iter().map(|pod| {
            let (about, held) = (&pod["metadata"], request(pod) * MIB * 9 / 10);
            let cpu = if about["name"].as_str().unwrap().starts_with("busy") { 500_000_000 } else { 0 };
            json!({"podRef": about, "cpu": {"usageNanoCores": cpu}, "memory": {"workingSetBytes": held}})
        });
        let summary = json!({"node": {"nodeName": name, "memory": {"workingSetBytes": MIB}}, "pods": Value::from_iter(figures)});
        write(&folder, &format!("{name}/summary.json"), summary.to_string());
        write(&folder, &format!("{name}/node.json"), node(&name).to_string());
        write(&folder, &format!("{name}/pods.json"), list(own));
    }
    swapwarden(&folder, &format!("plan . -o json {arguments}")).json()
}

fn entries(plan: &Value) -> Vec<Density> {
    let mut values: Value = serde_saphyr::from_str(plan["config"].as_str().unwrap()).unwrap();
    serde_json::from_value(values["config"]["density"].take()).unwrap()
}

/// What the values leave of a pod's request, if they take it.
fn lowered(pod: &Value, entries: &[Density]) -> Option<u64> {
    let about = &pod["metadata"];
    let labels: Option<BTreeMap<String, String>> = serde_json::from_value(about["labels"].clone()).unwrap();
    let (namespace, labels) = (about["namespace"].as_str().unwrap(), labels.unwrap_or_default());
    let entry = entries.iter().find(|entry| entry.pods.selects(namespace, &labels))?;
    (1..).find(|&mebibytes| mebibytes as f64 >= request(pod) as f64 / entry.factor.0)
}

/// Idle and busy workloads that share namespaces and labels, or have none.
fn tangled_pods(dice: &mut Rng) -> Vec<Value> {
    let mut all = Vec::new();
    for letter in 'a'..='f' {
        let stem = format!("{}{letter}", if dice.u8(..3) == 0 { "busy" } else { "idle" });
        let (namespace, mebibytes) = (["lab", "shop", "team"][dice.usize(..3)], dice.u64(200..900));
        let labels = [json!({}), json!({"app": stem}), json!({"tier": "web"})][dice.usize(..3)].clone();
        for number in 0..dice.u64(1..16) {
            let mut one = pod(&format!("{stem}-{number}"), mebibytes, 10);
            (one["metadata"]["namespace"], one["metadata"]["labels"]) = (namespace.into(), labels.clone());
            all.push(one);
        }
    }
    all
}

#[test]
fn the_values_take_no_pod_by_accident_and_the_pods_then_fit_the_promised_nodes() {
    let mut taken_in_all = 0;
    for seed in 0..25 {
        let pods = tangled_pods(&mut Rng::with_seed(seed));
        let plan = plan(&pods, "--swap 64Gi");
        let (entries, pool) = (entries(&plan), &plan["pools"][0]);
        let taken: Vec<&Value> = pods.iter().filter(|pod| lowered(pod, &entries).is_some()).collect();
        assert_eq!(pool["densePods"], taken.len(), "seed {seed}: {}", plan["config"]);
        assert!(
            taken.iter().all(|pod| pod["metadata"]["name"].as_str().unwrap().starts_with("idle")),
            "seed {seed}"
        );
        let requested: u64 = pods.iter().map(|pod| lowered(pod, &entries).unwrap_or(request(pod))).sum();
        let promised = pool["options"][0]["nodesNeeded"]["most"].as_u64().unwrap();
        assert!(requested <= promised * NODE_MIB, "seed {seed}: {requested}Mi on {promised} nodes");
        taken_in_all += taken.len();
    }
    assert!(taken_in_all > 100, "{taken_in_all}");
}

#[test]
fn the_real_scheduler_places_what_was_promised() {
    let plane = ControlPlane::start();
    let _scheduler = plane.start_scheduler();
    // What binds is the swap, the hot memory and the CPU.
    for (fleet, mebibytes, millicores, swap) in
        [("x", 2000, 10, "16Gi"), ("y", 3000, 10, "128Gi"), ("z", 1000, 400, "64Gi")]
    {
        let like = |number: u64, mebibytes: u64| {
            let mut one = pod(&format!("idle-{fleet}{number}"), mebibytes, millicores);
            one["metadata"]["labels"] = json!({"app": fleet});
            one["spec"]["nodeSelector"] = json!({"fleet": fleet});
            one
        };
        let today: Vec<Value> = (0..16).map(|number| like(number, mebibytes)).collect();
        let plan = plan(&today, &format!("--swap {swap}"));
        let promised = 16 + plan["pools"][0]["options"][0]["morePods"]["least"].as_u64().unwrap();
        let nodes = (0..NODES).map(|number| {
            let mut one = node(&format!("{fleet}{number}"));
            one["metadata"]["labels"]["fleet"] = fleet.into();
            one
        });
        plane.kubectl("create --validate=false -f -", &list(nodes)).ok();
        plane.kubectl(&format!("taint nodes -l fleet={fleet} node.kubernetes.io/not-ready-"), "").ok();
        let (request, asked) = (lowered(&today[0], &entries(&plan)).unwrap(), promised * 11 / 10);
        plane
            .kubectl("create --validate=false -f -", &list((0..asked).map(|number| like(number, request))))
            .ok();
        let placed = eventually("the scheduler has been through them", || {
            let all: Value =
                serde_json::from_str(&plane.fetch(&format!("/api/v1/pods?labelSelector=app={fleet}")).ok()?)
                    .ok()?;
            let pods = || all["items"].as_array().into_iter().flatten();
            let placed = pods().filter(|pod| pod["spec"]["nodeName"].is_string()).count() as u64;
            let is_refused =
                |pod: &&Value| pod["status"]["conditions"][0]["message"].to_string().contains("Insufficient");
            (placed + pods().filter(is_refused).count() as u64 == asked).then_some(placed)
        });
        assert!(placed > 32 && 20 * placed.abs_diff(promised) <= promised, "{fleet}: {placed} of {promised}");
    }
}
