//! Where swap is, and what can end up in it.

use super::{Outcome, Patient, remedy};
use crate::base::text::{first_few, human};
use crate::node::kube::version;
use crate::node::node_setup::SwapArea;

const TMPFS_NOSWAP_SINCE: (u32, u32) = (6, 4);

pub fn swap_present(node: &Patient) -> Outcome {
    let outcome = match node.swap_bytes() {
        None => Outcome::unknown("whether the node has swap"),
        _ if node.stays_without_swap() => Outcome::ok("the node has no swap, as suits the control plane"),
        Some(0) => Outcome::warning("the node has no swap", remedy::new_swap_device(&[])),
        Some(bytes) => Outcome::ok(format!("the node has {} of swap", human(bytes))),
    };
    outcome.with("swapBytes", node.swap_bytes())
}

pub fn control_plane(node: &Patient) -> Outcome {
    match (node.is_control_plane(), node.swap_bytes()) {
        (Some(false), _) => Outcome::ok("this is not a control-plane node"),
        (_, Some(0)) => Outcome::ok("the node has no swap"),
        (None, _) => Outcome::unknown("the Node's labels"),
        (_, None) => Outcome::unknown("whether this control-plane node has swap"),
        (Some(true), Some(bytes)) => Outcome::warning(
            format!(
                "this control-plane node has {} of swap, whose I/O can stall etcd and the API server",
                human(bytes)
            ),
            format!(
                "# What is in swap has to fit in RAM.\nswapoff -a && systemctl mask swap.target\n{}",
                remedy::RESTART_KUBELET
            ),
        ),
    }
}

/// The swap areas that reach a disk, or the outcome for a node that shows none.
fn on_disk<'a>(node: &Patient<'a>) -> Result<Vec<&'a SwapArea>, Outcome> {
    let areas = node.setup.swap_areas.as_deref().unwrap_or_default();
    let on_disk: Vec<&SwapArea> = areas.iter().filter(|area| !area.in_ram).collect();
    match node.swap_bytes() {
        _ if !on_disk.is_empty() => Ok(on_disk),
        _ if !areas.is_empty() => Err(Outcome::ok("all swap is zram, which stays in RAM")),
        Some(0) => Err(Outcome::ok("the node has no swap")),
        _ => Err(Outcome::unknown("/proc/swaps")),
    }
}

fn paths<'a>(areas: &[&'a SwapArea], wanted: impl Fn(&SwapArea) -> bool) -> Vec<&'a str> {
    areas.iter().filter(|area| wanted(area)).map(|area| area.path.as_str()).collect()
}

pub fn swap_disk(node: &Patient) -> Outcome {
    let areas = match on_disk(node) {
        Ok(areas) => areas,
        Err(outcome) => return outcome,
    };
    let problem = |area: &SwapArea| {
        let shares = |disks: &[String], what: &str| {
            let disk = area.disks.iter().find(|disk| disks.contains(disk))?;
            Some(format!("shares the disk {disk} with {what}"))
        };
        let shared = shares(&node.setup.root_disks, "the root file system")
            .or_else(|| shares(&node.setup.pod_disks, "the pods' storage"));
        let spins = (area.rotational == Some(true))
            .then(|| "is on a disk that calls itself rotational, as many virtual SSDs do too".to_owned());
        let clauses: Vec<String> = shared.into_iter().chain(spins).collect();
        (!clauses.is_empty()).then(|| format!("{} {}", area.path, clauses.join(", and ")))
    };
    let problems: Vec<String> = areas.iter().filter_map(|area| problem(area)).collect();
    let all = first_few(paths(&areas, |_| true));
    if !problems.is_empty() {
        let badly_placed = paths(&areas, |area| problem(area).is_some());
        Outcome::warning(problems.join("; "), remedy::new_swap_device(&badly_placed))
            .with("areas", badly_placed)
    } else if node.setup.root_disks.is_empty() || areas.iter().any(|area| area.disks.is_empty()) {
        Outcome::unknown(&format!("which disks hold {all} and the root file system"))
    } else if areas.iter().any(|area| area.rotational.is_none()) {
        Outcome::unknown(&format!("whether {all} is rotational; it has a disk of its own"))
    } else {
        Outcome::ok(format!("{all} has a disk of its own, which does not rotate"))
    }
}

pub fn swap_encrypted(node: &Patient) -> Outcome {
    let areas = match on_disk(node) {
        Ok(areas) => areas,
        Err(outcome) => return outcome,
    };
    let plain = paths(&areas, |area| area.encrypted == Some(false));
    let unknown = paths(&areas, |area| area.encrypted.is_none());
    if !plain.is_empty() {
        Outcome::warning(
            format!(
                "{} is not behind dm-crypt: unless the platform encrypts the disk, Secrets in a pod's memory reach it in the clear",
                first_few(&plain)
            ),
            plain.iter().map(|path| remedy::encrypt(path)).collect::<Vec<String>>().join("\n"),
        )
        .with("areas", plain)
    } else if !unknown.is_empty() {
        Outcome::unknown(&format!("the devices beneath {}", first_few(unknown)))
    } else {
        Outcome::ok("all swap on disk is behind dm-crypt")
    }
}

pub fn tmpfs_noswap(node: &Patient) -> Outcome {
    let setup = node.setup;
    if setup
        .swap_areas
        .as_ref()
        .is_some_and(|areas| !areas.is_empty() && areas.iter().all(|area| area.in_ram))
    {
        return Outcome::ok("all swap is zram, which stays in RAM");
    }
    let kernel = setup.kernel_version.as_deref().or(node.sample.node.kernel_version.as_deref());
    let too_old = kernel.and_then(version).filter(|&kernel| kernel < TMPFS_NOSWAP_SINCE);
    let remedy = match too_old {
        Some(_) => "# Boot Linux 6.4 or later, or a kernel to which tmpfs noswap was backported.",
        None => {
            "# The kubelet asks for noswap from 1.30 on, if swap was on when it started. Restart it, then drain\n\
             # the node: a volume keeps its options while its pod lives.\n\
             systemctl try-restart kubelet"
        }
    };
    let outcome = match (setup.swappable_volumes, setup.noswap_volumes, too_old) {
        (0, 1.., _) => Outcome::ok("every Secret and memory volume is mounted noswap"),
        (0, 0, Some((major, minor))) => node.risk(
            format!("Secret volumes can be swapped out: Linux {major}.{minor} has no tmpfs noswap"),
            remedy,
        ),
        (0, 0, None) => Outcome::unknown("a tmpfs volume of the kubelet's"),
        // The kubelet does not ask for noswap while there is no swap.
        (_, _, None) if node.swap_bytes() == Some(0) => Outcome::ok("the node has no swap"),
        (swappable, noswap, _) => node.risk(
            format!(
                "Secret and memory volumes can be swapped out: {swappable} of {} lack noswap",
                swappable.saturating_add(noswap)
            ),
            remedy,
        ),
    };
    outcome.with("kernelVersion", kernel)
}
