//! Memory that the hypervisor takes back.

use super::{Outcome, Patient, remedy};
use crate::decide::snapshot;
use crate::node::node_setup::{BalloonDevice, BalloonDriver};
use crate::node::sample::Sample;

/// The balloon's size by every witness: the kernel's counters, MemTotal and the driver's own file.
pub fn inflated_bytes(sample: &Sample) -> Option<u64> {
    let devices = sample.machine.setup.iter().flat_map(|setup| setup.balloons.iter().flatten());
    let of_drivers = devices.filter_map(|device| device.size_bytes).max();
    snapshot::balloon(sample).map(|balloon| balloon.size_bytes).max(of_drivers)
}

pub fn balloon(node: &Patient) -> Outcome {
    let devices = node.setup.balloons.as_deref();
    let drivers: Vec<&str> = devices.into_iter().flatten().map(|device| name(device.driver)).collect();
    let size = inflated_bytes(node.sample);
    let remedy = removal(devices);
    let outcome = match (size, devices) {
        (Some(bytes @ 1..), _) => {
            let (visible, sight) = visibility(node.sample, bytes);
            let kind = drivers.first().map_or(String::new(), |driver| format!("{driver} "));
            let message = format!("a {kind}balloon holds {}Mi, {sight}", bytes.div_ceil(1 << 20));
            let outcome = match node.is_control_plane() {
                Some(true) => Outcome::error(format!("{message}; this is a control-plane node"), remedy),
                _ => Outcome::warning(message, remedy),
            };
            outcome.with("visibleToKubelet", visible)
        }
        (_, Some([_, ..])) => Outcome::warning(
            format!(
                "the {} balloon driver is present{}: the hypervisor can take RAM that pods were promised",
                drivers.join(" and "),
                if size.is_some() { ", and not inflated" } else { "" }
            ),
            remedy,
        ),
        (_, Some([])) => Outcome::ok("the node has no balloon driver"),
        (Some(0), None) => Outcome::ok("no balloon is inflated"),
        (None, None) => Outcome::unknown("the balloon's counters or drivers"),
    };
    outcome.with("sizeBytes", size).with("drivers", drivers)
}

/// The kubelet reads MemTotal once, at its start, and counts only pages that processes hold as used.
fn visibility(sample: &Sample, size: u64) -> (Option<bool>, &'static str) {
    let machine = &sample.machine;
    let lost =
        sample.node.capacity.zip(machine.total).map(|(capacity, total)| capacity.saturating_sub(total));
    if lost.is_some_and(|lost| lost > size / 2) {
        (Some(false), "which the kubelet cannot see: MemTotal has shrunk since it started")
    } else if machine.unaccounted.is_none_or(|bytes| bytes > size / 2) {
        (Some(false), "which the kubelet cannot see: it is hidden in MemTotal, and counts as available")
    } else if lost.is_some() {
        (Some(true), "which the Node's capacity already leaves out")
    } else {
        (None, "which the kubelet sees only if it started after MemTotal shrank")
    }
}

fn name(driver: BalloonDriver) -> &'static str {
    match driver {
        BalloonDriver::Virtio => "virtio",
        BalloonDriver::Vmware => "VMware",
        BalloonDriver::HyperV => "Hyper-V",
        BalloonDriver::Xen => "Xen",
    }
}

fn removal(devices: Option<&[BalloonDevice]>) -> String {
    let mut lines =
        vec!["# Best: reserve all of this VM's memory on the hypervisor, and remove its balloon.".to_owned()];
    // Only these two give their pages back when they are unloaded.
    for (driver, module) in
        [(BalloonDriver::Virtio, "virtio_balloon"), (BalloonDriver::Vmware, "vmw_balloon")]
    {
        if devices.is_none_or(|devices| devices.iter().any(|device| device.driver == driver)) {
            lines.push(format!(
                r"if [ -d /sys/module/{module} ]; then # From inside, if the host has the RAM to spare.
  echo 'blacklist {module}' > /etc/modprobe.d/swapwarden-{module}.conf
  modprobe -r {module} && {}
fi",
                remedy::RESTART_KUBELET
            ));
        }
    }
    lines.join("\n")
}
