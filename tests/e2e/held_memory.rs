//! What counts as a pod's use and as its request, from kubectl's files and a node's own.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{GIB, MIB, swapwarden, write};

/// A node of 16 GiB that is nearly full, with `leak` far over its request and the pod `other`.
fn node_with(spec: Value, status: Value, stat: &str, held: u64) -> TempDir {
    let folder = TempDir::new().unwrap();
    let leak = json!({"containers": [{"name": "app", "resources": {"requests": {"memory": "1Gi"}}}]});
    let pods = [("leak", leak, json!({}), "", 4 * GIB), ("other", spec, status, stat, held)].map(
        |(name, spec, status, stat, bytes)| {
            write(&folder, &format!("sys/fs/cgroup/kubepods/pod{name}/memory.current"), bytes.to_string());
            let stat = format!("active_file 0\ninactive_file 0\n{stat}");
            write(&folder, &format!("sys/fs/cgroup/kubepods/pod{name}/memory.stat"), stat);
            json!({"kind": "Pod", "metadata": {"name": name, "uid": name}, "spec": spec, "status": status})
        },
    );
    write(&folder, "pods.json", json!(pods).to_string());
    write(&folder, "proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 300000 kB\n");
    folder
}

fn other_offends(folder: &TempDir, policy: &str) -> bool {
    let result = swapwarden(folder, &format!("rank . --policy {policy} -o json")).json();
    result["pods"].as_array().unwrap().iter().any(|pod| pod["name"] == "other" && pod["offender"] == true)
}

fn asking(requests: Value) -> Value {
    json!([{"name": "app", "resources": {"requests": requests}}])
}

#[test]
fn only_what_an_eviction_would_free_is_held_and_swap_cache_counts_once() {
    let spec = || json!({"containers": asking(json!({"memory": "1Gi"}))});
    for (stat, offends) in [("anon", true), ("slab_reclaimable", false), ("hugetlb", false)] {
        let folder = node_with(spec(), json!({}), &format!("{stat} {}", 10 * GIB), 11 * GIB);
        assert_eq!(other_offends(&folder, "weighted"), offends, "{stat}");
    }
    let folder = node_with(spec(), json!({}), &format!("swapcached {}", 512 * MIB), GIB);
    write(&folder, "sys/fs/cgroup/kubepods/podother/memory.swap.current", (768 * MIB).to_string());
    assert!(swapwarden(&folder, "rank .").ok().contains("RAM + swap 256Mi over request"));
}

#[test]
fn the_request_is_what_was_reserved_and_admitted() {
    let (large, small, cpu) = (json!({"memory": "11Gi"}), json!({"memory": "1Gi"}), json!({"cpu": "1"}));
    let offends = |spec, status| other_offends(&node_with(spec, status, "", 11 * GIB), "weighted");
    let pod_level =
        |requests: &Value| json!({"containers": asking(json!({})), "resources": {"requests": requests}});
    assert!(offends(pod_level(&large), json!({"allocatedResources": small})), "a pending rise");
    assert!(!offends(pod_level(&small), json!({"allocatedResources": large})), "a pending cut");
    let adding = json!({"containerStatuses": [{"name": "app", "allocatedResources": cpu}]});
    assert!(offends(json!({"containers": asking(large.clone())}), adding), "a pending first request");

    let cpu_only = json!({"containers": asking(large), "resources": {"requests": cpu}});
    let folder = node_with(cpu_only, json!({}), "", 11 * GIB);
    assert_eq!(["weighted", "kubelet"].map(|policy| other_offends(&folder, policy)), [false, true]);
}

/// `rank` on kubectl's files alone, for a node of 16 GiB whose one pod has a volume in RAM.
fn from_summary(working_set: u64, volume: u64, hugepages: &str) -> (Value, String) {
    let folder = TempDir::new().unwrap();
    let volumes = json!([{"name": "scratch", "emptyDir": {"medium": "Memory"}}]);
    let spec = json!({"containers": asking(json!({"memory": "1Gi"})), "volumes": volumes});
    let capacity = json!({"memory": "16Gi", "hugepages-2Mi": hugepages});
    let left = (16 * GIB).saturating_sub(working_set);
    let memory = json!({"workingSetBytes": working_set, "rssBytes": GIB, "availableBytes": left});
    let volume = json!([{"name": "scratch", "usedBytes": volume}]);
    let documents = json!([
        {"kind": "Pod", "metadata": {"name": "app", "uid": "app"}, "spec": spec},
        {"kind": "Node", "metadata": {"name": "n"}, "status": {"capacity": capacity}},
        {
            "node": {"nodeName": "n", "memory": memory},
            "pods": [{"podRef": {"name": "app", "uid": "app"}, "memory": memory, "volume": volume}],
        },
    ]);
    write(&folder, "all.json", documents.to_string());
    let run = swapwarden(&folder, "rank all.json -o json");
    let notes = run.stderr.clone();
    (run.json()["pressure"]["availableBytes"].take(), notes)
}

#[test]
fn a_summarys_volumes_and_the_nodes_hugepages_count_and_an_impossible_figure_does_not() {
    assert_eq!(from_summary(15 * GIB, 0, "0").0, 7 * GIB, "what is not stated is taken for cache");
    assert_eq!(from_summary(15 * GIB, 14 * GIB, "0").0, GIB);
    assert_eq!(from_summary(2 * GIB, 0, "12Gi").0, 2 * GIB);
    let (available, notes) = from_summary(1 << 60, 0, "0");
    assert!(available.is_null() && notes.contains("workingSetBytes of the node is 1Ei"), "{notes}");
}
