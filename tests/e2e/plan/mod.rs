//! `plan` and `verdicts`, on files and against a real API server and a real Prometheus.

mod prometheus;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::control_plane::{ControlPlane, free_port};
use crate::support::{GIB, MIB, Run, command, swapwarden, write};

fn node(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"pool": &name[..1]}},
        "status": {"capacity": {"memory": "16Gi"}, "allocatable": {"memory": "15Gi", "pods": "110"}, "nodeInfo": {"swap": {"capacity": 8 * GIB}}},
    })
}

fn pod(node: &str, number: u64) -> Value {
    let name = format!("web-7d4b9c6f58-{node}-{number}");
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-7d4b9c6f58", "uid": "u", "controller": true});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": "default", "name": name, "uid": name, "labels": {"app": "web", "pod-template-hash": "7d4b9c6f58"}, "ownerReferences": [owner]},
        "spec": {"nodeName": node, "containers": [{"name": "app", "image": "app", "resources": {"requests": {"memory": "512Mi"}}}]},
    })
}

/// Four pods of 1 GiB. The last has 100 MiB in swap as well.
fn summary(node: &str) -> Value {
    let pods = (0..4).map(|number| {
        let name = &pod(node, number)["metadata"]["name"];
        json!({
            "podRef": {"namespace": "default", "name": name, "uid": name},
            "memory": {"workingSetBytes": GIB}, "swap": {"swapUsageBytes": number / 3 * 100 * MIB},
        })
    });
    json!({"node": {"nodeName": node, "memory": {"workingSetBytes": 5 * GIB, "availableBytes": 11 * GIB}}, "pods": Value::from_iter(pods)})
}

fn list(items: impl IntoIterator<Item = Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(items)}).to_string()
}

const NODES: [&str; 3] = ["a1", "a2", "b1"];

/// The same fleet in `flat`, and with a folder for each node in `nested`.
fn dumps() -> TempDir {
    let folder = TempDir::new().unwrap();
    let pods = |node: &'static str| (0..4).map(move |number| pod(node, number));
    write(&folder, "flat/nodes.json", list(NODES.map(node)));
    write(&folder, "flat/pods.json", list(NODES.into_iter().flat_map(pods)));
    for name in NODES {
        write(&folder, &format!("flat/summaries/{name}.json"), summary(name).to_string());
        write(&folder, &format!("nested/{name}/node.json"), node(name).to_string());
        write(&folder, &format!("nested/{name}/pods.json"), list(pods(name)));
        write(&folder, &format!("nested/{name}/summary.json"), summary(name).to_string());
    }
    folder
}

#[test]
fn dumps_give_each_nodes_swap_each_workloads_size_and_a_range_of_gain() {
    let folder = dumps();
    let plan = swapwarden(&folder, "plan flat --swap 8Gi,64Gi -o json").json();
    assert_eq!(plan, swapwarden(&folder, "plan nested --swap 8Gi,64Gi -o json").json());
    // Requests of an eighth of RAM reach an eighth of swap.
    assert_eq!(
        plan["nodes"][0],
        json!({"name": "a1", "pool": "a", "pods": 4, "ramBytes": 16 * GIB, "swapBytes": 8 * GIB, "unreachableSwapBytes": 7 * GIB})
    );
    let web = &plan["workloads"][0];
    assert_eq!(
        ["kind", "name", "pods", "footprintBytes", "hotBytes", "limitedSwapBytes", "limitedSwapSuffices"]
            .map(|key| web[key].clone()),
        [
            json!("Deployment"),
            json!("web"),
            json!(12),
            json!(1124 * MIB),
            Value::Null,
            json!(256 * MIB),
            json!(false)
        ]
    );
    // 16Gi less 1Gi for the system, 4Gi of pods and 15% kept free leaves 8.6Gi. The requests allow 26 more.
    let pool = &plan["pools"][1];
    assert_eq!(
        (&pool["morePodsWithoutSwap"], &pool["options"][1]["morePods"]),
        (&json!(8), &json!({"least": 8, "most": 26}))
    );
    assert!(plan["notes"][0].as_str().unwrap().starts_with("Nothing has measured what is cold"));

    write(&folder, "config.yaml", plan["config"].as_str().unwrap());
    let limits = swapwarden(&folder, "limits nested/a1 --config config.yaml -o json").json();
    assert_eq!(limits["containers"][0]["swapLimitBytes"], web["advisedSwapBytes"]);
    assert_eq!(
        swapwarden(&folder, "plan flat -l pool=b -o json").json()["nodes"].as_array().unwrap().len(),
        1
    );
}

#[test]
fn a_node_that_cannot_be_read_is_named_and_the_rest_goes_on() {
    let folder = dumps();
    write(&folder, "flat/summaries/a2.json", &summary("a2").to_string()[..90]);
    let run = swapwarden(&folder, "plan flat -o json");
    assert!(
        run.stderr.contains("a2.json") && run.stderr.contains("a2: the input has no summary"),
        "{}",
        run.stderr
    );
    let plan = run.json();
    assert_eq!((plan["nodes"].as_array().unwrap().len(), &plan["pools"][0]["nodes"]), (3, &json!(1)));
    swapwarden(&folder, "plan flat/summaries/a2.json").refused(&["no node could be read", "truncated"]);
    swapwarden(&folder, "plan absent").refused(&["absent"]);
    swapwarden(&folder, "plan flat -l pool=c").refused(&["no node matches"]);
    assert!(swapwarden(&folder, "plan flat --swap 16").stderr.contains("add a unit"));
}

#[test]
fn the_page_stands_alone_and_names_stay_text() {
    let folder = dumps();
    let mut hostile = node("a1");
    hostile["metadata"]["labels"]["pool"] = "<script>alert(1)</script>".into();
    write(&folder, "nested/a1/node.json", hostile.to_string());
    let page = swapwarden(&folder, "plan nested -o html").ok();
    assert!(page.contains("&lt;script&gt;") && page.contains("<rect"), "{page}");
    assert!(["<script", "src=", "href=", "url("].iter().all(|word| !page.contains(word)), "{page}");
}

#[test]
fn no_name_adds_an_element_to_any_part_of_the_page() {
    let page_with = |name: &str| {
        let (folder, mut host, mut tenant) = (dumps(), node("a1"), pod("a1", 0));
        host["metadata"]["labels"]["pool"] = format!("pool{name}").into();
        let owner = &mut tenant["metadata"]["ownerReferences"][0];
        (owner["kind"], owner["name"]) = (format!("Kind{name}").into(), format!("owner{name}").into());
        write(&folder, "nested/a1/node.json", host.to_string());
        write(&folder, "nested/a1/pods.json", list([tenant]));
        write(&folder, &format!("nested/file{name}.json"), &summary("a2").to_string()[..90]);
        swapwarden(&folder, "plan nested -o html").ok()
    };
    let (plain, hostile) = (page_with("-plain"), page_with("\"><img alt=x>&lt;"));
    assert_eq!(hostile.matches('<').count(), plain.matches('<').count(), "{hostile}");
    let shown = "&quot;&gt;&lt;img alt=x&gt;&amp;lt;";
    for (before, after) in [
        ("<span>pool", ", no swap</span>"),
        ("<td>pool", "</td>"),
        ("<span>default/owner", "</span>"),
        ("<td>default/owner", "</td>"),
        ("<td>Kind", "</td>"),
        ("<li>nested/file", ".json"),
    ] {
        assert!(hostile.contains(&format!("{before}{shown}{after}")), "no {before} in {hostile}");
    }
}

#[test]
fn a_live_cluster_is_listed_once_and_its_silent_kubelets_are_named() {
    let plane = ControlPlane::start();
    for name in NODES {
        let mut node = node(name);
        node["status"]["addresses"] = json!([{"type": "InternalIP", "address": "127.0.0.1"}]);
        node["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"] = free_port().into();
        plane.create(&node);
        plane.create(&pod(name, 0));
    }
    let listings = || {
        let metrics = plane.kubectl("get --raw /metrics", "").ok();
        let lists = metrics.lines().filter(|line| {
            line.starts_with("apiserver_request_total{")
                && line.contains(r#"resource="pods""#)
                && line.contains(r#"verb="LIST""#)
        });
        lists.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum::<u32>()
    };
    let live = |arguments: &str| {
        Run::of(
            command().env("KUBECONFIG", plane.folder.path().join("admin.conf")).args(arguments.split(' ')),
            b"",
        )
    };
    let before = listings();
    let plan = live("plan -l pool=a -o json").json();
    assert_eq!(listings() - before, 1);
    assert_eq!(
        Value::from_iter([0, 1].map(|index| plan["unread"][index]["name"].clone())),
        json!(["a1", "a2"])
    );
    assert_eq!(plan["nodes"][1]["unreachableSwapBytes"], 8 * GIB - 256 * MIB);
    live("verdicts --all-nodes").refused(&["no agent answered", "a1"]);
}
