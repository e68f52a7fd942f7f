//! `doctor`: a node that passes every check, and for each check a change that fails it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use swapwarden_core::decide::config::Check;
use tempfile::TempDir;

use crate::support::{GIB, MIB, Run, capture, edit_json, swapwarden, write};

const SYSTEM: &str = "sys/fs/cgroup/system.slice";

fn replace(folder: &Path, path: &str, from: &str, to: &str) {
    let text = fs::read_to_string(folder.join(path)).unwrap();
    assert!(text.contains(from), "no {from:?} in {path}");
    write(folder, path, text.replace(from, to));
}

fn remove(folder: &Path, path: &str) {
    let path = folder.join(path);
    fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
}

fn swaps(folder: &Path, entries: &str) {
    write(folder, "proc/swaps", format!("Filename\tType\tSize\tUsed\tPriority\n{entries}"));
}

fn kubelet(folder: &Path, key: &str, value: Value) {
    edit_json(folder, "configz.json", |config| config["kubeletconfig"][key] = value);
}

fn label_control_plane(folder: &Path) {
    edit_json(folder, "node.json", |node| {
        node["metadata"]["labels"]["node-role.kubernetes.io/control-plane"] = "".into();
    });
}

fn swap_off(folder: &Path) {
    swaps(folder, "");
    replace(folder, "proc/meminfo", "2097148 kB", "0 kB");
    edit_json(folder, "node.json", |node| node["status"]["nodeInfo"]["swap"] = Value::Null);
}

/// Every `memory.swap.max` below kubepods.
fn swap_limit_files(folder: &Path) -> Vec<String> {
    let find = ["sys/fs/cgroup/kubepods.slice", "-name", "memory.swap.max"];
    let mut files: Vec<String> = Run::of(Command::new("find").current_dir(folder).args(find), b"")
        .ok()
        .lines()
        .map(Into::into)
        .collect();
    files.sort();
    files
}

/// Sets the limit of one container that has some swap.
fn set_one_limit(folder: &Path, limit: &str) {
    let has_swap = |file: &&String| {
        fs::read_to_string(folder.join(file)).unwrap().trim().parse().is_ok_and(|bytes: u64| bytes > 0)
    };
    write(folder, swap_limit_files(folder).iter().find(has_swap).unwrap(), limit);
}

/// The real idle node, put right: its swap is LVM on dm-crypt on a partition of an SSD of its own.
fn healthy() -> TempDir {
    let node = capture("idle");
    let folder = node.path();
    swaps(folder, "/dev/dm-1 partition 2097148 0 -2\n");
    for (path, content) in [
        ("sys/block/dm-1/dm/uuid", "LVM-abc"),
        ("sys/block/dm-1/slaves/dm-0", ""),
        ("sys/block/dm-0/dm/uuid", "CRYPT-LUKS2-abc"),
        ("sys/block/dm-0/slaves/nvme1n1p2", ""),
        ("sys/block/nvme1n1/nvme1n1p2/partition", "2"),
        ("sys/block/nvme1n1/queue/rotational", "0"),
        ("sys/block/vda/queue/rotational", "1"),
        ("sys/bus/virtio/drivers/virtio_balloon/bind", ""),
        ("proc/sys/vm/min_free_kbytes", "114688"),
        (&format!("{SYSTEM}/memory.swap.max"), "0"),
        (&format!("{SYSTEM}/io.latency"), "254:0 target=50000"),
    ] {
        write(folder, path, content);
    }
    kubelet(folder, "mergeDefaultEvictionSettings", true.into());
    set_one_limit(folder, &GIB.to_string());
    allocatable(folder, "1400Mi");
    node
}

fn allocatable(folder: &Path, size: &str) {
    edit_json(folder, "node.json", |node| node["status"]["allocatable"]["memory"] = size.into());
}

fn findings(run: &Run) -> Vec<Value> {
    let report: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:?}"));
    report["findings"].as_array().unwrap().clone()
}

fn finding(folder: impl AsRef<Path>, input: &str, check: &str) -> Value {
    let run = swapwarden(folder, &format!("doctor {input} -o json"));
    findings(&run).into_iter().find(|finding| finding["check"] == check).unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn a_healthy_node_passes_every_check() {
    let run = swapwarden(healthy(), "doctor . -o json");
    assert_eq!((run.status, findings(&run).len()), (Some(0), Check::OF_NODE.len()));
    for finding in findings(&run) {
        assert_eq!((text(&finding["severity"]), &finding["remedy"]), ("ok", &Value::Null), "{finding}");
    }
}

/// A check, what it then finds, words of its message, words of its remedy, and the change to the node.
type Case = (&'static str, &'static str, &'static str, &'static str, fn(&Path));

const FAULTS: &[Case] = &[
    ("cgroup-v2", "error", "cgroup v1", "unified_cgroup_hierarchy=1", |node| {
        remove(node, "sys/fs/cgroup");
        write(node, "sys/fs/cgroup/memory/tasks", "");
    }),
    ("density-factor", "warning", "tainted as full at a factor of 2.3", "lower the factor", |node| {
        write(node, "config.yaml", "config: {density: [{pods: app, nodes: '!gpu', factor: 4}]}");
    }),
    ("psi", "warning", "thrashing cannot be seen", "psi=1", |node| remove(node, "proc/pressure")),
    ("swap-present", "warning", "no swap", "SWAP_DEVICE", swap_off),
    ("swap-accounting", "error", "memory.swap.max", "swapaccount=1", |node| {
        for file in swap_limit_files(node) {
            remove(node, &file);
            remove(node, &file.replace(".max", ".current"));
        }
    }),
    ("fail-swap-on", "error", "refuses to start", "failSwapOn: false", |node| {
        kubelet(node, "failSwapOn", true.into())
    }),
    ("fail-swap-on", "warning", "once swap is on", "failSwapOn: false", |node| {
        kubelet(node, "failSwapOn", true.into());
        swap_off(node);
    }),
    ("swappiness", "warning", "OOM-killed", "vm.swappiness = 60", |node| {
        write(node, "proc/sys/vm/swappiness", "0")
    }),
    ("stale-capacity", "warning", "2Gi of swap, and the machine has 4Gi", "restart kubelet", |node| {
        replace(node, "proc/meminfo", "2097148 kB", "4194304 kB");
    }),
    ("stale-capacity", "warning", "states 0 of swap", "restart kubelet", |node| {
        edit_json(node, "node.json", |node| node["status"]["nodeInfo"]["swap"] = Value::Null);
    }),
    ("stale-capacity", "warning", "1.9Gi of RAM, and the machine has 8Gi", "restart kubelet", |node| {
        replace(node, "proc/meminfo", "2020944 kB", "8388608 kB");
    }),
    ("swap-behavior", "warning", "nothing grants it", "LimitedSwap", |node| {
        kubelet(node, "memorySwap", json!({}))
    }),
    ("system-swap", "warning", "can be swapped out", "system.slice MemorySwapMax=0", |node| {
        write(node, &format!("{SYSTEM}/memory.swap.max"), "max");
    }),
    ("system-swap", "warning", "below system.slice", "cgroupRoot", |node| {
        fs::rename(
            node.join("sys/fs/cgroup/kubepods.slice"),
            node.join(SYSTEM).join("system-kubepods.slice"),
        )
        .unwrap();
    }),
    ("system-swap", "warning", "outside system.slice", "MemorySwapMax=0", |node| {
        run_kubelet(node, "/runtime.slice/kubelet.service", "");
        write(node, "sys/fs/cgroup/runtime.slice/memory.swap.max", "max");
    }),
    ("io-latency", "warning", "wait behind", "IODeviceLatencyTargetSec", |node| {
        write(node, &format!("{SYSTEM}/io.latency"), "");
        // With no scheduler that applies it, a weight does nothing.
        write(node, &format!("{SYSTEM}/io.bfq.weight"), "default 500");
    }),
    ("swap-disk", "warning", "shares the disk vda with the root", "swapoff /swapfile", |node| {
        swaps(node, "/swapfile file 2097148 0 -2\n");
    }),
    ("swap-disk", "warning", "shares the disk nvme1n1 with the pods' storage", "SWAP_DEVICE", |node| {
        replace(
            node,
            "proc/self/mountinfo",
            "ext4 /dev/vda rw\n",
            "ext4 /dev/vda rw\n9 24 259:1 / /var/lib rw - xfs /dev/nvme1n1p1 rw\n",
        );
    }),
    ("swap-disk", "warning", "rotational", "SWAP_DEVICE", |node| {
        write(node, "sys/block/nvme1n1/queue/rotational", "1")
    }),
    ("swap-encrypted", "warning", "/dev/dm-1 is not behind dm-crypt", "/etc/crypttab", |node| {
        write(node, "sys/block/dm-1/slaves/sdc1", "");
    }),
    ("tmpfs-noswap", "warning", "lack noswap", "restart kubelet", |node| {
        replace(node, "proc/self/mountinfo", ",noswap", "")
    }),
    ("tmpfs-noswap", "warning", "Linux 5.15 has no tmpfs noswap", "6.4", |node| {
        remove(node, "proc/self");
        edit_json(node, "node.json", |node| node["status"]["nodeInfo"]["kernelVersion"] = "5.15.0-1".into());
    }),
    ("control-plane", "warning", "etcd", "swapoff -a", label_control_plane),
    (
        "eviction-threshold",
        "warning",
        "evicts at 100Mi available, before",
        "vm.min_free_kbytes = 114688",
        |node| {
            write(node, "proc/sys/vm/min_free_kbytes", "45056");
        },
    ),
    (
        "eviction-threshold",
        "warning",
        "evicts at 197Mi",
        r#"memory.available: "100Mi", nodefs.available: "7%""#,
        |node| {
            kubelet(node, "evictionHard", json!({"memory.available": "10%", "nodefs.available": "7%"}));
        },
    ),
    ("eviction-threshold", "warning", "evicts at 1Gi", r#"evictionSoft: {memory.available: "0%"}"#, |node| {
        kubelet(node, "evictionSoft", json!({"memory.available": "1Gi"}));
        kubelet(node, "evictionSoftGracePeriod", json!({"memory.available": "1m"}));
    }),
    ("eviction-threshold", "warning", "no hard memory threshold", r#"memory.available: "100Mi""#, |node| {
        kubelet(node, "evictionHard", json!({"memory.available": "0%"}));
    }),
    (
        "eviction-threshold",
        "warning",
        "dropped the default thresholds for nodefs.available, nodefs.inodesFree, imagefs.inodesFree",
        r#"{imagefs.available: "0%", imagefs.inodesFree: "5%", memory.available: "100Mi", nodefs.available: "10%", nodefs.inodesFree: "5%"}"#,
        |node| {
            kubelet(node, "mergeDefaultEvictionSettings", false.into());
            kubelet(node, "evictionHard", json!({"memory.available": "100Mi", "imagefs.available": "0%"}));
        },
    ),
    ("reservations", "warning", "the daemons use", "Mi to systemReserved.memory", |node| {
        allocatable(node, "1940Mi")
    }),
    ("swap-unreachable", "warning", "no pod can use 1.9Gi of the node's 2Gi", "grants", |node| {
        write(node, "sys/fs/cgroup/kubepods.slice/memory.swap.max", (100 * MIB).to_string());
    }),
    ("swap-overcommitted", "warning", "and the node has 2Gi", "nodeTotal", |node| {
        set_one_limit(node, &(3 * GIB).to_string())
    }),
    ("swap-overcommitted", "warning", "no swap limit on default/", "nodeTotal", |node| {
        set_one_limit(node, "max")
    }),
    (
        "balloon",
        "warning",
        "virtio balloon driver is present, and not inflated",
        "modprobe -r virtio_balloon",
        |node| {
            write(node, "sys/bus/virtio/drivers/virtio_balloon/virtio3", "");
        },
    ),
    ("balloon", "warning", "VMware balloon holds 512Mi", "modprobe -r vmw_balloon", |node| {
        write(node, "sys/module/vmw_balloon/refcnt", "0");
        write(
            node,
            "sys/kernel/debug/vmmemctl",
            "target                : 140000\ncurrent               : 131072\n",
        );
    }),
    (
        "balloon",
        "warning",
        "Hyper-V balloon holds 256Mi, which the Node's capacity already leaves out",
        "hypervisor",
        |node| {
            write(node, "sys/bus/vmbus/drivers/hv_balloon/1eccfd72-4b41-45ef-b73a-4a6e44c12924", "");
            write(
                node,
                "sys/kernel/debug/hv-balloon",
                "pages_added           : 0\npages_ballooned       : 65536\n",
            );
        },
    ),
    (
        "balloon",
        "error",
        "Xen balloon holds 400Mi, which the kubelet cannot see: MemTotal has shrunk",
        "hypervisor",
        |node| {
            write(node, "sys/devices/system/xen_memory/xen_memory0/info/low_kb", "409600");
            replace(node, "proc/meminfo", "2020944 kB", "1611344 kB");
            label_control_plane(node);
        },
    ),
];

fn run_kubelet(node: &Path, cgroup: &str, flags: &str) {
    write(node, "proc/77/comm", "kubelet\n");
    write(node, "proc/77/cgroup", format!("0::{cgroup}\n"));
    write(
        node,
        "proc/77/cmdline",
        format!("kubelet --config /etc/kubernetes/kubelet.yaml {flags}").replace(' ', "\0"),
    );
}

#[test]
fn each_fault_is_found_with_its_evidence_and_a_remedy_that_is_shell() {
    let covered: BTreeSet<&str> = FAULTS.iter().map(|case| case.0).collect();
    assert_eq!(covered, Check::OF_NODE.iter().map(|check| check.as_str()).collect());
    for &(check, severity, message, remedy, spoil) in FAULTS {
        let node = healthy();
        spoil(node.path());
        let config = if node.path().join("config.yaml").exists() { "--config config.yaml" } else { "" };
        let run = swapwarden(&node, &format!("doctor . {config} -o json"));
        let found = findings(&run).into_iter().find(|finding| finding["check"] == check).unwrap();
        assert_eq!(found["severity"], severity, "{found}");
        assert!(text(&found["message"]).contains(message), "no {message:?} in {found}");
        assert!(text(&found["remedy"]).contains(remedy), "no {remedy:?} in {found}");
        assert_eq!(run.status, Some((severity == "error").into()), "{found}");
        // -n only parses.
        Run::of(Command::new("sh").arg("-n"), text(&found["remedy"]).as_bytes()).ok();
    }
}

#[test]
fn swapoff_is_safe_only_once_no_request_is_lowered_and_the_swap_fits_in_ram() {
    let verdict = |flags: &str, change: fn(&Path)| {
        let node = healthy();
        change(node.path());
        let run = swapwarden(&node, &format!("doctor . --swapoff {flags} -o json"));
        (run.status, text(&findings(&run)[0]["message"]).to_owned())
    };
    let (status, message) = verdict("", |_| {});
    assert!(status == Some(0) && message.starts_with("swapoff is safe"), "{message}");
    type Change = fn(&Path);
    let unsafe_states: [(&str, &str, Change); 3] = [
        ("", "is in swap", |node| {
            replace(node, "proc/meminfo", "SwapTotal:       2097148", "SwapTotal:       4097148")
        }),
        ("--config config.yaml", "a factor of 4", |node| {
            write(node, "config.yaml", "config: {density: [{pods: app, nodes: '!gpu', factor: 4}]}");
        }),
        ("", "are lowered", |node| {
            edit_json(node, "pods.json", |pods| {
                let pod = &mut pods["items"][0];
                let record =
                    json!({"containers": {text(&pod["spec"]["containers"][0]["name"]): {"memory": "4Gi"}}});
                pod["metadata"]["annotations"]["swapwarden.io/requests"] = record.to_string().into();
            });
        }),
    ];
    for (flags, why, change) in unsafe_states {
        let (status, message) = verdict(flags, change);
        assert!(status == Some(1) && message.contains(why), "{message}");
    }
}

#[test]
fn other_good_set_ups_pass() {
    let passes = |checks: &[&str], flags: &str, change: fn(&Path)| {
        let node = healthy();
        change(node.path());
        for finding in findings(&swapwarden(&node, &format!("doctor . {flags} -o json"))) {
            let is_meant = checks.is_empty() || checks.contains(&text(&finding["check"]));
            assert!(!is_meant || finding["severity"] == "ok", "{finding}");
        }
    };
    passes(&["swap-disk", "swap-encrypted", "tmpfs-noswap"], "", |node| {
        swaps(node, "/dev/zram0 partition 2097148 0 100\n");
        replace(node, "proc/self/mountinfo", ",noswap", "");
    });
    passes(&["io-latency"], "", |node| {
        remove(node, &format!("{SYSTEM}/io.latency"));
        write(node, &format!("{SYSTEM}/io.bfq.weight"), "default 181");
        write(node, "sys/block/vda/queue/scheduler", "none [bfq]");
    });
    passes(&["swap-behavior"], "--config agent.conf", |node| {
        kubelet(node, "memorySwap", json!({}));
        let eviction = json!({"bypassBudgets": false, "killWhenApiUnreachable": false});
        let swap = json!({"grants": [{"pods": {"namespaces": ["*"]}, "podCap": "1Gi"}]});
        let config =
            json!({"apiVersion": "swapwarden.io/v1", "mode": "enforce", "eviction": eviction, "swap": swap});
        write(node, "agent.conf", config.to_string());
    });
    // A control-plane node with no swap need not be ready for any.
    passes(&[], "", |node| {
        label_control_plane(node);
        swap_off(node);
        kubelet(node, "failSwapOn", true.into());
        write(node, &format!("{SYSTEM}/memory.swap.max"), "max");
        write(node, "proc/sys/vm/min_free_kbytes", "45056");
    });
}

#[test]
fn the_real_hidden_balloon_is_reported_and_the_idle_node_has_none() {
    for input in [".", "--example balloon-hidden"] {
        let hidden = finding(capture("balloon-hidden"), input, "balloon");
        assert_eq!(hidden["severity"], "warning");
        assert!(text(&hidden["message"]).contains("1048Mi, which the kubelet cannot see"), "{hidden}");
        assert_eq!(
            hidden["evidence"],
            json!({"sizeBytes": 1048 * MIB, "visibleToKubelet": false, "drivers": []})
        );
    }
    let idle = finding(capture("idle"), ".", "balloon");
    assert_eq!((text(&idle["severity"]), &idle["evidence"]["sizeBytes"]), ("ok", &json!(0)));
}

#[test]
fn what_the_input_cannot_show_is_unknown() {
    let node = capture("idle");
    let known = |input: &str| {
        let all = findings(&swapwarden(&node, &format!("doctor {input} -o json")));
        let known = all.iter().filter(|finding| finding["severity"] != "unknown");
        known.map(|finding| text(&finding["check"]).to_owned()).collect::<Vec<String>>().join(" ")
    };
    assert_eq!(known("pods.json"), "");
    assert_eq!(known("node.json"), "swap-present control-plane");
    assert_eq!(known("pods.json node.json"), "swap-present control-plane");
    assert_eq!(known("configz.json"), "fail-swap-on swap-behavior eviction-threshold");
    assert_eq!(
        known("pods.json node.json summary.json configz.json"),
        "psi fail-swap-on swap-present control-plane swap-behavior eviction-threshold swap-unreachable swap-overcommitted"
    );
}

#[test]
fn an_accepted_error_keeps_its_severity_and_fails_nothing() {
    let node = healthy();
    kubelet(node.path(), "failSwapOn", true.into());
    write(&node, "agent.conf", "apiVersion: swapwarden.io/v1\ndoctor: {accept: [fail-swap-on]}\n");
    assert_eq!(swapwarden(&node, "doctor .").status, Some(1));
    for flags in ["--accept psi,fail-swap-on", "--config agent.conf"] {
        let run = swapwarden(&node, &format!("doctor . {flags} -o json"));
        let accepted: Vec<Value> =
            findings(&run).into_iter().filter(|finding| finding["accepted"] == true).collect();
        assert_eq!((run.status, accepted.len(), text(&accepted[0]["severity"])), (Some(0), 1, "error"));
        assert!(!swapwarden(&node, &format!("doctor . {flags} --remedies")).ok().contains("failSwapOn"));
    }
    assert_eq!(swapwarden(&node, "doctor . --accept swap-on").status, Some(2));
    write(&node, "agent.conf", "apiVersion: swapwarden.io/v1\ndoctor: {accept: [swap-on]}\n");
    swapwarden(&node, "doctor . --config agent.conf").refused(&["agent.conf", "doctor.accept[0]", "swap-on"]);
}

#[test]
fn names_from_the_node_never_become_commands() {
    let node = capture("idle");
    swaps(node.path(), "/swap$(marker)\\012marker\x1b[2J file 2097148 0 -2\n");
    run_kubelet(node.path(), "/system.slice/kubelet.service", "--config-dir=/etc/;marker");
    let script = swapwarden(&node, "doctor . --remedies").ok();
    let naming: Vec<&str> = script.lines().filter(|line| line.contains("marker")).collect();
    assert_eq!(naming.len(), 2, "{script}");
    assert!(naming.iter().all(|line| line.starts_with("# swap-")), "{script}");
    assert!(!swapwarden(&node, "doctor .").ok().contains('\x1b') && !script.contains('\x1b'));
}

#[test]
fn the_running_kubelets_drop_ins_and_flags_count() {
    let node = capture("idle");
    run_kubelet(
        node.path(),
        "/system.slice/kubelet.service",
        "--config-dir=/etc/kubelet.d --fail-swap-on=true",
    );
    write(
        &node,
        "etc/kubelet.d/10-swap.conf",
        "kind: KubeletConfiguration\nmemorySwap: {swapBehavior: NoSwap}\n",
    );
    write(&node, "etc/kubelet.d/20-swap.conf.old", "memorySwap: {swapBehavior: LimitedSwap}\n");
    assert_eq!(finding(&node, ".", "fail-swap-on")["severity"], "error");
    let behavior = finding(&node, ".", "swap-behavior");
    assert!(
        text(&behavior["remedy"]).contains("> /etc/kubelet.d/99-swapwarden-swap-behavior.conf"),
        "{behavior}"
    );
}

#[test]
fn a_nodes_own_files_name_its_pods_when_there_is_no_cluster() {
    let node = capture("thrashing");
    let with_cluster = swapwarden(&node, "rank . -o json").json();
    let pods: Value = serde_json::from_slice(&fs::read(node.path().join("pods.json")).unwrap()).unwrap();
    let mut entries = json!({});
    for pod in pods["items"].as_array().unwrap() {
        let [namespace, name, uid] = ["namespace", "name", "uid"].map(|key| text(&pod["metadata"][key]));
        write(&node, &format!("var/log/pods/{namespace}_{name}_{uid}/0.log"), "");
        for status in pod["status"]["containerStatuses"].as_array().into_iter().flatten() {
            let (container, id) =
                (text(&status["name"]), text(&status["containerID"]).trim_start_matches("containerd://"));
            write(&node, &format!("var/log/containers/{name}_{namespace}_{container}-{id}.log"), "");
            entries[uid]["ContainerResources"][container] = status["resources"].clone();
        }
    }
    write(
        &node,
        "var/lib/kubelet/allocated_pods_state",
        json!({"data": json!({"entries": entries}).to_string()}).to_string(),
    );
    for file in ["pods.json", "node.json", "summary.json", "configz.json"] {
        remove(node.path(), file);
    }
    let run = swapwarden(&node, "rank . -o json");
    assert!(run.stderr.contains("priorities, labels, annotations and owners are unknown"), "{run:?}");
    let alone = run.json();
    assert_eq!(alone["verdict"]["victim"], with_cluster["verdict"]["victim"]);
    assert_eq!(alone["pods"][0]["requestBytes"], with_cluster["pods"][0]["requestBytes"]);
}
