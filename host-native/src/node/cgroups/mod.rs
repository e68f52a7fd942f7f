//! The cgroup v2 tree, as the systemd and cgroupfs drivers lay it out for containerd and CRI-O.

pub(super) mod files;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use swapwarden_core::base::api::Limit;
use swapwarden_core::node::readings::{ContainerCounters, Counters, PodReadings, Readings};

use self::files::{Cgroup, RUNTIME_LEAF};
use super::NodeRoot;
use super::kernel_file::KernelFile;

/// Where the tree is, below a node's root.
pub const MOUNT: &str = "sys/fs/cgroup";

pub(super) fn children(parent: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    Cgroup::open(parent.into()).map(Cgroup::children).unwrap_or_default().into_iter()
}

/// The kubepods cgroup: at the top, or one level down where the kubelet has a `cgroupRoot`.
pub fn kubepods(root: &NodeRoot) -> Option<PathBuf> {
    let mount = root.path(MOUNT);
    let usual = ["kubepods.slice", "kubepods"].map(|name| mount.join(name));
    let nested = || {
        let mut below = children(&mount).flat_map(|(_, path)| children(&path));
        below.find(|(name, _)| name == "kubepods" || name.ends_with("-kubepods.slice")).map(|(_, path)| path)
    };
    // After a change of driver the old one's cgroup can remain, empty.
    let present = usual.into_iter().filter(|path| path.is_dir());
    let mut present: Vec<PathBuf> = present.collect();
    if present.len() > 1 {
        present.sort_by_cached_key(|path| pods(path).len());
    }
    present.pop().or_else(nested)
}

fn qos_group(kubepods: &Path, class: &str) -> Option<PathBuf> {
    children(kubepods)
        .find(|(name, _)| name.trim_end_matches(".slice").ends_with(class))
        .map(|(_, path)| path)
}

fn pod_uid(name: &str) -> Option<String> {
    match name.strip_suffix(".slice") {
        Some(unit) => Some(unit.rsplit_once("-pod")?.1.replace('_', "-")),
        None => name.strip_prefix("pod").map(Into::into),
    }
}

/// The cgroups in which the kubelet makes those of pods.
pub fn pods_parents(kubepods: &Path) -> impl Iterator<Item = PathBuf> {
    ["burstable", "besteffort"]
        .into_iter()
        .filter_map(|class| qos_group(kubepods, class))
        .chain([kubepods.into()])
}

/// Each pod's UID and cgroup.
pub fn pods(kubepods: &Path) -> Vec<(String, PathBuf)> {
    let mut found = Vec::new();
    for (name, path) in children(kubepods) {
        match pod_uid(&name) {
            Some(uid) => found.push((uid, path)),
            None => found.extend(children(&path).filter_map(|(name, path)| Some((pod_uid(&name)?, path)))),
        }
    }
    found
}

/// The cgroups of all a node's pods.
pub fn pods_by_uid(root: &NodeRoot) -> HashMap<String, PathBuf> {
    kubepods(root).iter().flat_map(|kubepods| pods(kubepods)).collect()
}

/// The runtime ID and cgroup of each container in a pod's cgroup, the sandbox among them.
pub fn containers(pod: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    children(pod).filter_map(|(name, path)| Some((container_id(&name)?.to_owned(), path)))
}

/// The swap limit that binds a container's processes.
pub fn container_swap_limit(container: &Path) -> Option<Limit> {
    Cgroup::open(container.into()).and_then(|cgroup| cgroup.container_swap_limit()).ok().flatten()
}

/// The cgroups in which a container's limit has to be written.
pub fn limited_cgroups(container: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    [container.into()].into_iter().chain(Some(container.join(RUNTIME_LEAF)).filter(|leaf| leaf.is_dir()))
}

/// Writes one of a cgroup's files. It never creates one.
pub fn write(path: &Path, text: &str) -> io::Result<()> {
    File::options().write(true).truncate(true).open(path)?.write_all(text.as_bytes())
}

fn container_id(name: &str) -> Option<&str> {
    let unit = Some(name.trim_end_matches(".scope")).filter(|unit| !unit.starts_with("crio-conmon-"))?;
    let id = ["cri-containerd-", "crio-", "docker-"].iter().find_map(|runtime| unit.strip_prefix(runtime));
    Some(id.unwrap_or(unit))
}

/// By a pod's UID, the runtime IDs of its containers.
pub(super) type ContainerIds<'a> = HashMap<&'a str, Vec<&'a str>>;

/// Reads pods' containers. Listing a pod's cgroup costs half as much as reading all its figures, so it
/// first tries the names that the last pod's containers had around their IDs.
#[derive(Default)]
struct ContainerReader {
    affixes: (String, String),
}

impl ContainerReader {
    fn read(&mut self, pod: Cgroup, of_pod: &Counters, wanted: Option<&[&str]>) -> Result<ContainerCounters> {
        let (prefix, suffix) = &self.affixes;
        let mut found = ContainerCounters::new();
        for id in wanted.into_iter().flatten().filter(|id| is_runtime_id(id)) {
            if let Some(cgroup) = pod.child(&format!("{prefix}{id}{suffix}"))? {
                found.insert((*id).to_owned(), cgroup.container_counters(of_pod)?.into());
            }
        }
        if wanted.is_some_and(|ids| ids.len() == found.len()) {
            return Ok(found);
        }
        for (name, path) in pod.children() {
            let is_missing =
                |id: &&str| wanted.is_none_or(|ids| ids.contains(id)) && !found.contains_key(*id);
            if let Some(id) = container_id(&name).filter(is_missing) {
                self.affixes = name.split_once(id).map(|(a, b)| (a.into(), b.into())).unwrap_or_default();
                found.insert(id.into(), Cgroup::open(path)?.container_counters(of_pod)?.into());
            }
        }
        Ok(found)
    }
}

/// An ID comes from the API, and must not lead out of the pod's cgroup.
fn is_runtime_id(id: &str) -> bool {
    (1..=128).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// What each cgroup at the top of the tree takes, apart from the pods.
fn outside_pods(mount: &Path, kubepods: &Path, all_pods: &Counters) -> BTreeMap<String, u64> {
    let sizes = children(mount).filter(|(_, path)| path != kubepods).filter_map(|(name, path)| {
        let of_pods = all_pods.committed().filter(|_| kubepods.starts_with(&path)).unwrap_or(0);
        let bytes = Cgroup::open(path).and_then(|cgroup| cgroup.committed()).ok()??;
        Some((name, bytes.saturating_sub(of_pods)))
    });
    sizes.collect()
}

/// 1 or 2.
pub fn version(root: &NodeRoot) -> Option<u32> {
    let mount = root.path(MOUNT);
    if mount.join("cgroup.controllers").exists() {
        Some(2)
    } else {
        mount.join("memory").is_dir().then_some(1)
    }
}

pub(super) fn read(root: &NodeRoot, readings: &mut Readings, wanted: Option<&ContainerIds>) -> Result<()> {
    let mount = root.path(MOUNT);
    let machine = &mut readings.machine;
    machine.cgroup_version = version(root);
    if machine.cgroup_version == Some(1) {
        return Ok(());
    }
    // The kubelet's own figure for the node, which leaves kernel memory out.
    let [anon, file, inactive_file] =
        KernelFile::read(mount.join("memory.stat"))?.keyed(["anon", "file", "inactive_file"])?;
    if let Some(usage) = anon.zip(file).and_then(|(anon, file)| anon.checked_add(file)) {
        machine.root.working_set = Some(usage.saturating_sub(inactive_file.unwrap_or(0)));
    }
    let with_stall = |path: PathBuf| Cgroup::open(path)?.counters_with_stall();
    machine.system = with_stall(mount.join("system.slice"))?;
    let Some(kubepods) = kubepods(root) else { return Ok(()) };
    machine.all_pods = with_stall(kubepods.clone())?;
    machine.outside_pods = outside_pods(&mount, &kubepods, &machine.all_pods);
    for (class, slot) in
        [("burstable", &mut machine.burstable_pods), ("besteffort", &mut machine.best_effort_pods)]
    {
        *slot = qos_group(&kubepods, class).map(with_stall).transpose()?.unwrap_or_default();
    }

    let mut reader = ContainerReader::default();
    for (uid, path) in pods(&kubepods) {
        let ids = wanted.map(|wanted| wanted.get(uid.as_str()).map_or(&[][..], Vec::as_slice));
        let read = Cgroup::open(path).and_then(|cgroup| {
            let counters = cgroup.pod_counters()?;
            Ok(PodReadings {
                containers: reader.read(cgroup, &counters, ids)?,
                counters,
                ..PodReadings::default()
            })
        });
        let pod = match read {
            // An agent has to go on protecting the other pods.
            Err(error) if wanted.is_some() => {
                let counters = Counters { unreadable: Some(format!("{error:#}")), ..Counters::default() };
                PodReadings { counters, ..PodReadings::default() }
            }
            read => read?,
        };
        readings.pods.insert(uid, pod);
    }
    let below = readings
        .pods
        .values()
        .flat_map(|pod| pod.containers.values().map(Box::as_ref).chain([&pod.counters]));
    let limits_swap = below
        .chain([&machine.all_pods])
        .any(|counters| counters.swap_limit.is_some() || counters.swap.is_some());
    machine.swap_accounting = (limits_swap || machine.all_pods.memory.is_some()).then_some(limits_swap);
    Ok(())
}
