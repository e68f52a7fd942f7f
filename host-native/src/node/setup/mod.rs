//! How a node is set up, for `doctor`. Nothing here fails: what cannot be read is unknown.

mod balloons;
mod block;
pub mod kubelet;
mod mounts;

use std::fs;
use std::path::{Path, PathBuf};

use swapwarden_core::node::node_setup::{IoPriority, NodeSetup, SwapArea};

use self::block::Devices;
use self::mounts::Mounts;
use super::kernel_file::KernelFile;
use super::{NodeRoot, cgroups};

/// Where kubelets and container runtimes keep pods' files.
const POD_FOLDERS: [&str; 3] = ["/var/lib/kubelet", "/var/lib/containerd", "/var/lib/containers"];
const DEFAULT_IO_WEIGHT: u64 = 100;

/// Reads the node's set-up.
pub fn read(root: &NodeRoot) -> NodeSetup {
    let (mounts, devices) = (Mounts::read(root), Devices::new(root));
    let disks_under = |path: &str| {
        mounts
            .holding(path)
            .and_then(|mount| devices.of_mount(mount))
            .map(|stack| stack.disks)
            .unwrap_or_default()
    };
    let root_disks = disks_under("/");
    let mut pod_disks: Vec<String> = POD_FOLDERS.iter().flat_map(|folder| disks_under(folder)).collect();
    pod_disks.sort();
    pod_disks.dedup();
    let (noswap_volumes, swappable_volumes) = mounts.kubelet_tmpfs();
    let kubelet = kubelet::Invocation::find(root);
    let kubepods = cgroups::kubepods(root);
    let system = root.path(cgroups::MOUNT).join("system.slice");
    let manifests = root.path("etc/kubernetes/manifests");
    NodeSetup {
        kernel_version: text(root.path("proc/sys/kernel/osrelease")),
        swap_areas: swap_areas(root, &mounts, &devices),
        io_priority: io_priority(root, &system, kubepods.as_deref(), &root_disks),
        root_disks,
        pod_disks,
        noswap_volumes,
        swappable_volumes,
        pods_below_system: kubepods.is_some_and(|path| path.starts_with(&system)),
        kubelet_can_swap: kubelet.cgroup.as_deref().and_then(|cgroup| can_swap(root, cgroup)),
        has_memory_controller: text(root.path(cgroups::MOUNT).join("cgroup.controllers"))
            .map(|names| names.split_whitespace().any(|name| name == "memory")),
        kubelet_cgroup: kubelet.cgroup,
        balloons: balloons::read(root),
        kubelet_config_file: kubelet.config_file,
        kubelet_config_folder: kubelet.config_folder,
        runs_control_plane: ["kube-apiserver.yaml", "etcd.yaml"]
            .iter()
            .any(|name| manifests.join(name).is_file()),
        agent_grants_swap: false,
        agent_factor: None,
    }
}

/// A file's text, trimmed; `None` if it is missing or unreadable.
fn text(path: PathBuf) -> Option<String> {
    path.is_file().then(|| KernelFile::read(path).ok()).flatten().map(|file| file.text.trim().to_owned())
}

/// The names in a folder, in order.
fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

fn swap_areas(root: &NodeRoot, mounts: &Mounts, devices: &Devices) -> Option<Vec<SwapArea>> {
    let swaps = text(root.path("proc/swaps")).filter(|swaps| swaps.starts_with("Filename"))?;
    let areas = swaps.lines().skip(1).filter_map(|line| {
        let mut columns = line.split_whitespace();
        let (path, kind) = (mounts::unescape(columns.next()?), columns.next()?);
        let (stack, path) = match kind {
            "file" => (mounts.holding(&path).and_then(|mount| devices.of_mount(mount)), path),
            // Read from inside a container, a device's path can lack its /dev.
            _ if path.starts_with("/dev/") => (devices.of_path(&path), path),
            _ => (devices.of_path(&format!("/dev{path}")), format!("/dev{path}")),
        };
        let stack = stack.unwrap_or_default();
        Some(SwapArea {
            path,
            in_ram: stack.in_ram,
            disks: stack.disks,
            rotational: stack.rotational,
            encrypted: stack.encrypted,
        })
    });
    Some(areas.collect())
}

fn io_priority(
    root: &NodeRoot,
    system: &Path,
    kubepods: Option<&Path>,
    disks: &[String],
) -> Option<IoPriority> {
    let latency = text(system.join("io.latency"));
    let mut targets = latency
        .iter()
        .flat_map(|text| text.split_whitespace())
        .filter_map(|word| word.strip_prefix("target="));
    if targets.any(|target| target.parse::<u64>().is_ok_and(|micros| micros > 0)) {
        return Some(IoPriority::Latency);
    }
    let outweighs = |file: &str| {
        let weight =
            |cgroup: &Path| text(cgroup.join(file))?.lines().next()?.rsplit(' ').next()?.parse::<u64>().ok();
        weight(system) > Some(kubepods.and_then(weight).unwrap_or(DEFAULT_IO_WEIGHT))
    };
    // A weight does nothing unless the disk's scheduler or the cost controller applies it.
    let scheduled_by_bfq = |disk: &String| {
        text(root.path(format!("sys/block/{disk}/queue/scheduler")))
            .is_some_and(|choices| choices.contains("[bfq]"))
    };
    let bfq = !disks.is_empty() && disks.iter().all(scheduled_by_bfq);
    let cost =
        text(root.path(cgroups::MOUNT).join("io.cost.qos")).is_some_and(|qos| qos.contains("enable=1"));
    if (bfq && outweighs("io.bfq.weight")) || (cost && outweighs("io.weight")) {
        return Some(IoPriority::Weight);
    }
    // A copy may just have left the file out.
    (latency.is_some() || (root.is_live() && system.is_dir())).then_some(IoPriority::None)
}

fn can_swap(root: &NodeRoot, cgroup: &str) -> Option<bool> {
    let mount = root.path(cgroups::MOUNT);
    let around = Path::new(cgroup.trim_start_matches('/')).ancestors();
    let limits: Vec<String> =
        around.filter_map(|path| text(mount.join(path).join("memory.swap.max"))).collect();
    (!limits.is_empty()).then(|| limits.iter().all(|limit| limit != "0"))
}
