//! How a node is set up for swap. Only `doctor` reads this; no policy sees it.

use serde::{Deserialize, Serialize};

/// What a node's own files show. What they do not show is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSetup {
    /// As `uname -r` prints it.
    pub kernel_version: Option<String>,
    /// The entries of `/proc/swaps`.
    pub swap_areas: Option<Vec<SwapArea>>,
    /// The disks under `/`.
    pub root_disks: Vec<String>,
    /// The disks under the kubelet's and the container runtime's folders.
    pub pod_disks: Vec<String>,
    /// How many tmpfs volumes the kubelet has mounted with `noswap`.
    pub noswap_volumes: u32,
    /// How many it has mounted without.
    pub swappable_volumes: u32,
    /// What puts the I/O of `system.slice` before the pods'.
    pub io_priority: Option<IoPriority>,
    /// kubepods lies below `system.slice`, whose swap limit then binds every pod.
    pub pods_below_system: bool,
    /// `cgroup.controllers` lists `memory`.
    pub has_memory_controller: Option<bool>,
    /// The cgroup that the kubelet runs in.
    pub kubelet_cgroup: Option<String>,
    /// No cgroup around the running kubelet forbids it to swap.
    pub kubelet_can_swap: Option<bool>,
    /// The balloon drivers that have a device.
    pub balloons: Option<Vec<BalloonDevice>>,
    /// The kubelet's `--config`.
    pub kubelet_config_file: Option<String>,
    /// The kubelet's `--config-dir`.
    pub kubelet_config_folder: Option<String>,
    /// There is a static pod manifest for the API server or etcd.
    pub runs_control_plane: bool,
    /// The agent that took this sample enforces grants of swap.
    pub agent_grants_swap: bool,
    /// The largest factor of the entries of its `density` that name the node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_factor: Option<f64>,
}

/// One swap device or file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SwapArea {
    /// The device or the file.
    pub path: String,
    /// It is zram, with no disk behind it.
    pub in_ram: bool,
    /// The disks beneath it; empty if they are unknown.
    pub disks: Vec<String>,
    /// One of them says that it spins.
    pub rotational: Option<bool>,
    /// dm-crypt lies between it and each of them.
    pub encrypted: Option<bool>,
}

/// How the kernel favours the system daemons' I/O.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IoPriority {
    /// It does not.
    None,
    /// `io.latency` has a target.
    Latency,
    /// They have more weight than the pods, under BFQ or `io.cost`.
    Weight,
}

/// A balloon that the hypervisor can inflate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BalloonDevice {
    /// Whose it is.
    pub driver: BalloonDriver,
    /// Its size, where the driver has a file of its own for that.
    #[serde(default)]
    pub size_bytes: Option<u64>,
}

/// The balloon drivers of Linux.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BalloonDriver {
    /// KVM and others.
    Virtio,
    /// ESXi.
    Vmware,
    /// Dynamic Memory.
    HyperV,
    /// Xen.
    Xen,
}
