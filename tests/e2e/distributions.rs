//! `doctor` on nodes that are not kubeadm's. Their files are made up.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{GIB, swapwarden, write};

/// A node with swap whose kubelet is on NoSwap, and whose daemons can swap.
fn node(info: Value, labels: Value) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut status = json!({"capacity": {"memory": "8Gi"}, "nodeInfo": info});
    status["nodeInfo"]["swap"] = json!({"capacity": GIB});
    let node = json!({"kind": "Node", "metadata": {"name": "n", "labels": labels}, "status": status});
    write(&folder, "node.json", node.to_string());
    write(&folder, "proc/meminfo", "MemTotal: 8388608 kB\nMemAvailable: 1024 kB\nSwapTotal: 1048576 kB\n");
    write(&folder, "sys/fs/cgroup/cgroup.controllers", "io memory");
    write(&folder, "sys/fs/cgroup/system.slice/memory.swap.max", "max");
    write(&folder, "var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\nfailSwapOn: false");
    folder
}

fn start(folder: &TempDir, name: &str, arguments: &str, cgroup: &str) {
    write(folder, "proc/900/comm", name);
    write(folder, "proc/900/cmdline", arguments.replace(' ', "\0"));
    write(folder, "proc/900/cgroup", format!("0::{cgroup}"));
}

fn finding(folder: &TempDir, check: &str) -> Value {
    let report: Value = serde_json::from_str(&swapwarden(folder, "doctor . -o json").stdout).unwrap();
    report["findings"].as_array().unwrap().iter().find(|one| one["check"] == check).unwrap().clone()
}

#[test]
fn each_distribution_gets_a_remedy_in_its_own_terms_or_is_told_that_there_is_none() {
    let (version, system) = (|text| json!({"kubeletVersion": text}), |text| json!({"osImage": text}));
    for (info, labels, words, has_shell) in [
        (version("v1.34.3"), json!({}), "systemctl try-restart kubelet", true),
        (version("v1.33.4+k3s1"), json!({}), "try-restart 'k3s*.service'", true),
        (version("v1.33.4+rke2r1"), json!({}), "/rancher/rke2/agent/etc/kubelet.conf.d/99-", true),
        (version("v1.33.4-gke.100"), json!({}), "the node pool's system configuration", false),
        (json!({}), json!({"kubernetes.azure.com/cluster": "a"}), "custom node configuration", false),
        (json!({}), json!({"node.openshift.io/os_id": "rhcos"}), "a KubeletConfig", false),
        (system("Bottlerocket OS 1.40"), json!({}), "its user data", false),
        (system("Talos (v1.11.2)"), json!({}), "#       extraConfig:\n#         memorySwap:", false),
    ] {
        let folder = node(info, labels);
        let remedy = finding(&folder, "swap-behavior")["remedy"].as_str().unwrap().to_owned();
        assert!(remedy.contains(words), "no {words:?} in {remedy}");
        let script = swapwarden(&folder, "doctor . --remedies").stdout;
        assert_eq!(
            script.lines().any(|line| !line.is_empty() && !line.starts_with('#')),
            has_shell,
            "{script}"
        );
        assert_eq!(script.contains("has no remedy"), !has_shell, "{script}");
    }
}

#[test]
fn k3s_own_config_is_read_and_a_kubelets_own_slice_is_kept_out_of_swap() {
    let folder = node(json!({}), json!({}));
    start(&folder, "k3s-agent", "/usr/local/bin/k3s agent", "/system.slice/k3s-agent.service");
    let config = "failSwapOn: true\nevictionHard: {nodefs.available: 5%}";
    write(&folder, "var/lib/rancher/k3s/agent/etc/kubelet.conf.d/00-k3s-defaults.conf", config);
    assert_eq!(finding(&folder, "fail-swap-on")["severity"], "error");
    assert!(finding(&folder, "eviction-threshold")["message"].as_str().unwrap().contains("no hard memory"));

    start(&folder, "kubelet", "kubelet", "/runtime.slice/kubelet.service");
    let both =
        ["system", "runtime"].map(|name| format!("systemctl set-property {name}.slice MemorySwapMax=0"));
    assert_eq!(finding(&folder, "system-swap")["remedy"], both.join("\n"));
}

#[test]
fn a_kernel_without_its_memory_controller_is_an_error() {
    let folder = node(json!({}), json!({}));
    write(&folder, "sys/fs/cgroup/cgroup.controllers", "cpu io pids");
    let found = finding(&folder, "cgroup-v2");
    assert!(
        found["severity"] == "error" && found["remedy"].as_str().unwrap().contains("cgroup_enable=memory")
    );
}

#[test]
fn a_distribution_that_is_not_known_gets_none_of_kubeadms_paths() {
    let labelled = node(json!({}), json!({"microk8s.io/cluster": "true"}));
    let by_unit = node(json!({}), json!({}));
    start(
        &by_unit,
        "kubelet",
        "kubelet --config=/var/lib/kubelet/config.yaml",
        "/system.slice/other.service",
    );
    let bare = node(json!({}), json!({}));
    std::fs::remove_dir_all(bare.path().join("var")).unwrap();
    write(&bare, "configz.json", json!({"kubeletconfig": {"failSwapOn": false}}).to_string());
    for folder in [labelled, by_unit, bare] {
        let script = swapwarden(&folder, "doctor . --remedies").stdout;
        assert!(script.contains("#   memorySwap:"), "{script}");
        assert!(
            !script.contains("systemctl try-restart") && !script.contains("/var/lib/kubelet"),
            "{script}"
        );
    }
}
