//! A whole cluster's pods, and little address space.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Run, command, order, write};

/// Runs the binary under `ulimit`, whose flag and size in MiB come first.
fn limited(folder: &TempDir, (flag, mebibytes): (&str, u64), arguments: &str) -> Run {
    let (mut shell, plain) = (Command::new("sh"), command());
    shell.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?)))).current_dir(folder);
    shell.args(["-c", &format!("ulimit {flag} {} && exec \"$0\" {arguments}", mebibytes << 10)]);
    Run::of(shell.arg(plain.get_program()), b"")
}

#[test]
fn policies_run_in_2_gib_of_address_space() {
    let folder = TempDir::new().unwrap();
    for arguments in ["compare --example thrashing", "replay --example leak", "policy inspect weighted"] {
        limited(&folder, ("-v", 2048), arguments).ok();
    }
}

#[test]
fn one_nodes_pods_are_found_among_many_without_holding_them_all() {
    let pod = |number: usize| {
        let container = json!({"name": "app", "image": "app", "resources": {"requests": {"memory": "64Mi"}}});
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": format!("web-{number}"), "namespace": "shop", "labels": {"app": "web"}},
            "spec": {"nodeName": format!("node-{}", number / 2), "containers": [container]},
        })
    };
    let pods: Vec<Value> = (0..20_000).map(pod).collect();
    let folder = TempDir::new().unwrap();
    write(&folder, "pods.json", json!({"apiVersion": "v1", "items": pods, "kind": "List"}).to_string());
    let entries: String = pods.iter().map(|pod| format!("- {pod}\n")).collect();
    write(&folder, "pods.yaml", format!("apiVersion: v1\nitems:\n{entries}kind: List\n"));
    Run::of(command().args(["rank", "--example", "idle"]), b"").ok();
    for file in ["pods.json", "pods.yaml"] {
        // A tree of values for these takes over 100 MiB.
        let result = limited(&folder, ("-d", 64), &format!("rank {file} --node node-7 -o json")).json();
        assert_eq!(order(&result), ["shop/web-14", "shop/web-15"]);
    }
}
