//! The kernel, and the system daemons' cgroup.

use super::{Outcome, Patient, remedy};
use crate::base::api::Limit;
use crate::base::text::{human, human_limit};
use crate::node::node_setup::IoPriority;

pub fn cgroup_v2(node: &Patient) -> Outcome {
    match node.sample.machine.cgroup_version {
        None => Outcome::unknown("/sys/fs/cgroup"),
        Some(2) if node.setup.has_memory_controller == Some(false) => Outcome::error(
            "the kernel's memory controller is off, so no pod's memory can be measured or limited",
            format!(
                "# On a Raspberry Pi, add the two words to /boot/firmware/cmdline.txt instead.\n{}",
                remedy::kernel_argument("cgroup_memory=1 cgroup_enable=memory")
            ),
        ),
        Some(2) => Outcome::ok("the node uses cgroup v2"),
        Some(version) => Outcome::error(
            format!("the node uses cgroup v{version}, on which the kubelet gives pods no swap"),
            remedy::kernel_argument("systemd.unified_cgroup_hierarchy=1"),
        ),
    }
}

pub fn psi(node: &Patient) -> Outcome {
    match node.sample.machine.root.memory_pressure {
        Some(_) => Outcome::ok("the kernel reports pressure stall information"),
        None if node.has_proc() => Outcome::warning(
            "/proc/pressure/memory cannot be read, so thrashing cannot be seen",
            remedy::kernel_argument("psi=1"),
        ),
        None => Outcome::unknown("/proc/pressure"),
    }
}

pub fn swap_accounting(node: &Patient) -> Outcome {
    let machine = &node.sample.machine;
    // Until the kubelet has made kubepods, system.slice is the only witness.
    let of_system = machine.system.memory.map(|_| machine.system.swap_limit.is_some());
    let message = "cgroups have no memory.swap.max, so no pod's swap can be limited or measured";
    let remedy = remedy::kernel_argument("swapaccount=1");
    match machine.swap_accounting.or(of_system) {
        None => Outcome::unknown("a cgroup v2 tree with the memory controller"),
        Some(true) => Outcome::ok("cgroups have memory.swap.max"),
        Some(false) if node.swap_bytes() == Some(0) => node.risk(message, remedy),
        Some(false) => Outcome::error(message, remedy),
    }
}

pub fn swappiness(node: &Patient) -> Outcome {
    let Some(swappiness) = node.sample.machine.swappiness else { return Outcome::unknown("vm.swappiness") };
    let outcome = match swappiness {
        0 => node.risk(
            "vm.swappiness 0 gets a container at its memory limit OOM-killed with its swap unused",
            remedy::sysctl(node, "vm.swappiness", 60),
        ),
        _ => Outcome::ok(format!("vm.swappiness is {swappiness}")),
    };
    outcome.with("swappiness", swappiness)
}

pub fn system_swap(node: &Patient) -> Outcome {
    let system = &node.sample.machine.system;
    // The unit at the top of the kubelet's cgroup, where that is not system.slice.
    let own_slice = node.setup.kubelet_cgroup.as_deref().and_then(|path| path.split('/').nth(1));
    let own_slice =
        own_slice.filter(|name| name.ends_with(".slice") && *name != "system.slice").and_then(remedy::inert);
    let keep_out = |slice: &str| format!("systemctl set-property {slice} MemorySwapMax=0");
    let outcome = match system.swap_limit {
        _ if node.setup.pods_below_system => node.risk(
            "kubepods lies below system.slice, so the daemons cannot be kept out of swap without the pods",
            "# Drain the node, remove cgroupRoot from the kubelet's config, and reboot.",
        ),
        Some(Limit::Bytes(0)) | None if node.setup.kubelet_can_swap == Some(true) => node.risk(
            "the kubelet runs outside system.slice, and can be swapped out",
            keep_out(own_slice.unwrap_or("\"$(systemctl show -P Slice kubelet)\"")),
        ),
        None => return Outcome::unknown("memory.swap.max of system.slice"),
        Some(Limit::Bytes(0)) => Outcome::ok("system.slice cannot swap"),
        Some(limit) => {
            let swapped = system.swap.filter(|&bytes| bytes > 0);
            node.risk(
                format!(
                    "the kubelet and the system daemons can be swapped out: memory.swap.max of system.slice is {}{}",
                    human_limit(limit),
                    swapped.map_or(String::new(), |bytes| format!(", and {} is in swap", human(bytes)))
                ),
                ["system.slice"].into_iter().chain(own_slice).map(keep_out).collect::<Vec<String>>().join("\n"),
            )
        }
    };
    outcome.with("systemSwapBytes", system.swap)
}

pub fn io_latency(node: &Patient) -> Outcome {
    match node.setup.io_priority {
        None => Outcome::unknown("io.latency of system.slice"),
        Some(IoPriority::Latency) => Outcome::ok("system.slice has an io.latency target"),
        Some(IoPriority::Weight) => Outcome::ok("system.slice has more I/O weight than the pods"),
        Some(IoPriority::None) => node.risk(
            "the system daemons wait behind the pods' I/O: system.slice has no io.latency target and no weight in force",
            io_remedy(&node.setup.root_disks),
        ),
    }
}

fn io_remedy(root_disks: &[String]) -> String {
    let latency = "systemctl set-property system.slice IOWeight=1000 'IODeviceLatencyTargetSec=/ 50ms'";
    let disks: Vec<&str> = root_disks.iter().filter_map(|disk| remedy::inert(disk)).collect();
    if disks.is_empty() {
        return latency.into();
    }
    format!(
        r#"{latency}
# Some kernels, such as Debian's, have no io.latency. The BFQ scheduler honours the weight.
if [ ! -e /sys/fs/cgroup/system.slice/io.latency ]; then
  echo 'ACTION=="add|change", KERNEL=="{}", ATTR{{queue/scheduler}}="bfq"' > /etc/udev/rules.d/99-swapwarden.rules
  modprobe bfq && udevadm control --reload && udevadm trigger --settle --subsystem-match=block
fi"#,
        disks.join("|")
    )
}
