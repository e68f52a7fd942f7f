//! `plan` and `verdicts`, on files and against a real API server and a real Prometheus.

mod prometheus;
mod values;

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

/// Four idle pods of 1 GiB. The last has 100 MiB in swap as well.
fn summary(node: &str) -> Value {
    let pods = (0..4).map(|number| {
        let name = &pod(node, number)["metadata"]["name"];
        json!({
            "podRef": {"namespace": "default", "name": name, "uid": name},
            "cpu": {"usageNanoCores": 1_000_000}, "memory": {"workingSetBytes": GIB}, "swap": {"swapUsageBytes": number / 3 * 100 * MIB},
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
            json!(web["advisedRequestBytes"].as_u64().unwrap() / 2),
            json!(false)
        ]
    );
    // 16Gi less 1Gi for the system, 4Gi of pods and 15% kept free leaves 8.6Gi.
    assert_eq!(plan["pools"][1]["morePodsWithoutSwap"], 8);
    let (pool, more) = (&plan["pools"][0], &plan["pools"][0]["options"][1]["morePods"]);
    assert_eq!(pool["densePods"], 12);
    assert!(more["least"].as_u64() > Some(30) && more["most"].as_u64() > more["least"].as_u64(), "{pool}");
    assert!(plan["notes"].to_string().contains("Nothing has measured what an idle pod keeps in RAM"));

    write(&folder, "config.yaml", plan["config"].as_str().unwrap());
    let limits = swapwarden(&folder, "limits nested/a1 --config config.yaml -o json").json();
    assert_eq!(limits["containers"][0]["swapLimitBytes"], web["advisedSwapBytes"]);
    assert_eq!(
        swapwarden(&folder, "plan flat -l pool=b -o json").json()["nodes"].as_array().unwrap().len(),
        1
    );
}

#[test]
fn the_example_answers_in_nodes_and_money_and_leaves_the_database_alone() {
    let folder = TempDir::new().unwrap();
    let ask = |more: &str| {
        swapwarden(&folder, &format!("plan --example --swap 256Gi --price r6id.2xlarge=0.5 {more}"))
    };
    let plan = ask("-o json").json();
    let (notebooks, option) = (&plan["pools"][0], &plan["pools"][0]["options"][0]);
    let then = option["nodesNeeded"]["most"].as_f64().unwrap();
    assert!(
        notebooks["densePods"] == 900 && notebooks["nodesNeededNow"] == 30 && then <= 15.0,
        "{notebooks}"
    );
    assert_eq!(option["savedPerMonth"], (30.0 - then) * 0.5 * 730.0);
    let busy = ask("--active 100% -o json").json();
    assert!(busy["pools"][0]["options"][0]["nodesNeeded"]["least"].as_u64() >= Some(24), "{busy}");

    let values = ask("-o values").ok();
    assert!(values.contains("# Not shop/postgres: ") && !values.contains("enforce"), "{values}");
    write(&folder, "values.yaml", values);
    swapwarden(&folder, "agent --check-config --config values.yaml").ok();
    let table = ask("").ok();
    let answer = table.lines().next().unwrap();
    assert!(answer.starts_with("Give swap to notebooks") && answer.ends_with(" a month."), "{answer}");
    assert!(ask("-o html").ok().contains(&format!("{answer}</h1>")));
}

#[test]
fn nodes_that_can_take_no_such_pods_add_nothing() {
    let folder = dumps();
    let pools = || swapwarden(&folder, "plan nested -o json").json()["pools"].take();
    let before = pools();
    for (name, part, key, value) in [
        ("a3", "/spec", "unschedulable", json!(true)),
        ("a4", "/metadata/labels", "node-role.kubernetes.io/control-plane", json!("")),
        ("a5", "/metadata/labels", "kubernetes.io/os", json!("windows")),
    ] {
        let mut closed = node(name);
        closed["spec"] = json!({});
        closed.pointer_mut(part).unwrap()[key] = value;
        write(&folder, &format!("nested/{name}/node.json"), closed.to_string());
        write(&folder, &format!("nested/{name}/pods.json"), list([pod(name, 0)]));
        write(&folder, &format!("nested/{name}/summary.json"), summary(name).to_string());
    }
    let after = pools();
    for figure in ["/0/nodes", "/0/morePodsWithoutSwap", "/0/options/0/morePods"] {
        assert_eq!(after.pointer(figure).unwrap(), before.pointer(figure).unwrap(), "{figure}");
    }
}

#[test]
fn files_are_known_by_their_content_at_any_depth_and_a_huge_list_is_refused() {
    let folder = dumps();
    write(&folder, "nested/w/x/y/z/node.txt", node("c1").to_string());
    write(&folder, "nested/w/x/y/z/pods", list([pod("c1", 0)]));
    write(&folder, "nested/w/x/y/z/summary.out", summary("c1").to_string());
    write(&folder, "nested/w/notes.txt", "These are from Tuesday.");
    let plan = swapwarden(&folder, "plan nested -o json").json();
    assert_eq!((&plan["pools"][2]["pods"], &plan["unread"]), (&json!(1), &json!([])));
    write(&folder, "huge.json", format!("[{}{{}}]", "{},".repeat(1_000_000)));
    swapwarden(&folder, "plan huge.json").refused(&["huge.json", "1000000"]);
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
        tenant["metadata"]["labels"] = json!({});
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
