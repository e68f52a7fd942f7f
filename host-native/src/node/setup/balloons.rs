//! The balloon drivers. virtio's size is in `/proc/vmstat`, which every sample reads.

use swapwarden_core::node::node_setup::{BalloonDevice, BalloonDriver};

use super::{names, text};
use crate::node::NodeRoot;

/// VMware and Hyper-V count in pages of this size on every architecture.
const PAGE: u64 = 4096;
const XEN: &str = "sys/devices/system/xen_memory/xen_memory0";

/// `None` for a copy that has none of the places to look in.
pub fn read(root: &NodeRoot) -> Option<Vec<BalloonDevice>> {
    // A driver's folder also holds bind, unbind and the like, whether or not it has a device.
    let is_bound =
        |driver: &str, is_device: fn(&String) -> bool| names(&root.path(driver)).iter().any(is_device);
    let pages = |file: &str, key: &str| {
        let report = text(root.path("sys/kernel/debug").join(file))?;
        let line =
            report.lines().filter_map(|line| line.split_once(':')).find(|(name, _)| name.trim() == key)?;
        line.1.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(PAGE)
    };
    let xen_bytes =
        |file: &str| text(root.path(XEN).join("info").join(file))?.parse::<u64>().ok()?.checked_mul(1024);

    let mut found = Vec::new();
    let mut add = |driver, size_bytes| found.push(BalloonDevice { driver, size_bytes });
    if is_bound("sys/bus/virtio/drivers/virtio_balloon", |name| name.starts_with("virtio")) {
        add(BalloonDriver::Virtio, None);
    }
    // It refuses to load on any other hypervisor.
    if root.path("sys/module/vmw_balloon").is_dir() {
        add(BalloonDriver::Vmware, pages("vmmemctl", "current"));
    }
    if is_bound("sys/bus/vmbus/drivers/hv_balloon", |name| name.contains('-')) {
        add(BalloonDriver::HyperV, pages("hv-balloon", "pages_ballooned"));
    }
    if root.path(XEN).is_dir() {
        add(
            BalloonDriver::Xen,
            xen_bytes("low_kb").map(|low| low.saturating_add(xen_bytes("high_kb").unwrap_or(0))),
        );
    }
    (!found.is_empty() || root.path("sys/bus").is_dir()).then_some(found)
}
