//! Reads a node's `/proc` and cgroup v2 tree, live or from a copy in a folder.

pub mod cgroups;
pub mod control;
pub mod daemons;
pub mod input;
pub mod kernel_file;
pub mod local_pods;
mod procfs;
pub mod setup;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use cgroups::ContainerIds;
use kernel_file::KernelFile;
use swapwarden_core::node::kube::{KubeletConfig, NodeInfo, PodInfo};
use swapwarden_core::node::readings::{Machine, Readings};
use swapwarden_core::node::sample::Sample;

/// A folder that holds a node's `proc` and `sys`.
#[derive(Clone, Debug)]
pub struct NodeRoot {
    root: PathBuf,
}

impl NodeRoot {
    /// `/` on a node itself.
    pub fn new(root: impl Into<PathBuf>) -> NodeRoot {
        NodeRoot { root: root.into() }
    }

    /// A path below the root.
    pub fn path(&self, below: impl AsRef<Path>) -> PathBuf {
        self.root.join(below)
    }

    /// Whether there is anything to read.
    pub fn exists(&self) -> bool {
        self.path("proc/meminfo").is_file() || self.path(cgroups::MOUNT).is_dir()
    }

    /// Whether `proc` is the running kernel's, and not a copy.
    pub fn is_live(&self) -> bool {
        rustix::fs::statfs(self.path("proc")).is_ok_and(|stat| stat.f_type == rustix::fs::PROC_SUPER_MAGIC)
    }

    /// Every figure. A missing file leaves its figures unknown; a malformed one is an error.
    pub fn read(&self) -> Result<Readings> {
        self.read_containers(None)
    }

    /// The node with these pods. Cgroups of other containers, such as sandboxes, are not read.
    pub fn sample(
        &self,
        node: NodeInfo,
        kubelet: Option<KubeletConfig>,
        pods: Vec<PodInfo>,
    ) -> Result<Sample> {
        let mut listed = ContainerIds::new();
        for pod in &pods {
            let ids = pod.containers.iter().filter_map(|container| container.id.as_deref());
            listed.entry(pod.stats_uid()).or_default().extend(ids);
        }
        let readings = self.read_containers(Some(&listed))?;
        readings.machine.total.context("there is no proc/meminfo below --root")?;
        Ok(Sample::join(node, kubelet, pods, Some(readings), None))
    }

    fn read_containers(&self, wanted: Option<&ContainerIds>) -> Result<Readings> {
        let mut readings = Readings::default();
        if self.is_live() {
            readings.machine.page_size = Some(rustix::param::page_size() as u64);
            readings.unix_time = SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| since.as_secs_f64());
        }
        procfs::read(self, &mut readings)?;
        cgroups::read(self, &mut readings, wanted)?;
        Ok(readings)
    }

    /// Only what `/proc/meminfo` shows, which is cheap enough to read ten times a second.
    pub fn read_meminfo(&self) -> Result<Machine> {
        let mut machine = Machine::default();
        procfs::meminfo(self, &mut machine)?;
        Ok(machine)
    }

    /// Pages that the machine has read back since boot, from swap or into the page cache.
    pub fn read_pages_back(&self) -> Result<u64> {
        let counts = KernelFile::read(self.path("proc/vmstat"))?.keyed([
            "pswpin",
            "zswpin",
            "workingset_refault_file",
        ])?;
        Ok(counts.into_iter().flatten().fold(0, u64::saturating_add))
    }
}
