//! Raw figures, as the kernel or the kubelet gave them. What could not be read is `None`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::api::{CompressedSwap, Limit, Watermarks};
use crate::node::node_setup::NodeSetup;

/// One line of a pressure file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PressureLine {
    /// Percent over 10 s.
    pub avg10: f64,
    /// Percent over 60 s.
    pub avg60: f64,
    /// Percent over 300 s.
    pub avg300: f64,
    /// Microseconds in all.
    pub total: u64,
}

/// A pressure file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pressure {
    /// At least one task waited.
    pub some: PressureLine,
    /// All tasks waited.
    pub full: PressureLine,
}

/// A `memory.high` that the agent has written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BrakeReading {
    /// Its value.
    pub limit: u64,
    /// `high` in `memory.events`, which rises while the cgroup is over it.
    pub hits: u64,
    /// A `memory.max` that the agent has written as well.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cap: Option<u64>,
    /// The agent has frozen the cgroup as well.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub frozen: bool,
}

/// The figures of one cgroup. Sizes are bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Counters {
    /// Changes when a new cgroup takes an old one's name, so that no rate spans the two.
    pub identity: Option<u64>,
    /// Why all its figures are unknown.
    pub unreadable: Option<String>,
    /// It holds a process.
    pub populated: Option<bool>,
    /// When a summary's figures were taken, in Unix seconds.
    pub taken_at: Option<f64>,
    /// `memory.current`.
    pub memory: Option<u64>,
    /// That less inactive page cache.
    pub working_set: Option<u64>,
    /// Resident anonymous memory.
    pub anon: Option<u64>,
    /// Resident tmpfs and shared memory.
    pub shmem: Option<u64>,
    /// Locked or `noswap` memory.
    pub unevictable: Option<u64>,
    /// `memory.min`, where it is set. The kernel reclaims nothing from a cgroup that holds less.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_min: Option<u64>,
    /// Active and inactive page cache.
    pub page_cache: Option<u64>,
    /// Cached names and inodes, which the kernel can drop too.
    pub reclaimable_slab: Option<u64>,
    /// Hugepages, where the kernel counts them in `memory.current`.
    pub hugetlb: Option<u64>,
    /// Memory that is in both RAM and swap.
    pub swap_cached: Option<u64>,
    /// The lower of `memory.max` and `memory.high`, as it would be without `brake`.
    pub memory_limit: Option<Limit>,
    /// The agent's brake, if one is in force.
    pub brake: Option<BrakeReading>,
    /// The RAM that it needs in order not to stall, as an agent that offloads it has found.
    pub hot: Option<u64>,
    /// The CPU time that a pod has used, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_millis: Option<u64>,
    /// In a summary, the thousandths of a core that it has used in the last seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_millicores: Option<u64>,
    /// For how long a pod has used next to no CPU, as an agent that watches it has found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_seconds: Option<f64>,
    /// `memory.swap.current`.
    pub swap: Option<u64>,
    /// `memory.swap.max`.
    pub swap_limit: Option<Limit>,
    /// Pages read back from swap.
    pub anon_refaults: Option<u64>,
    /// Pages of cache read again.
    pub file_refaults: Option<u64>,
    /// Faults that needed I/O.
    pub major_faults: Option<u64>,
    /// `memory.pressure`.
    pub memory_pressure: Option<Pressure>,
    /// `io.pressure`.
    pub io_pressure: Option<Pressure>,
}

impl Counters {
    /// The RAM that the kernel cannot just drop.
    pub fn held(&self) -> Option<u64> {
        let in_ram = match (self.memory, self.page_cache) {
            (Some(memory), Some(cache)) => memory.saturating_sub(cache),
            _ => self.working_set?,
        };
        Some([self.reclaimable_slab, self.hugetlb].into_iter().flatten().fold(in_ram, u64::saturating_sub))
    }

    /// What it takes of the RAM and swap that all pods compete for. A page that is in both counts once, or
    /// swapping would look like growth.
    pub fn committed(&self) -> Option<u64> {
        let committed =
            self.held()?.checked_add(self.swap.unwrap_or(0))?.saturating_sub(self.swap_cached.unwrap_or(0));
        i64::try_from(committed).is_ok().then_some(committed)
    }
}

/// The figures of the machine and of the cgroups above the pods. Sizes are bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Machine {
    /// 1 or 2.
    pub cgroup_version: Option<u32>,
    /// Cgroups have `memory.swap.max`.
    pub swap_accounting: Option<bool>,
    /// MemTotal.
    pub total: Option<u64>,
    /// MemAvailable.
    pub available: Option<u64>,
    /// MemFree.
    pub free: Option<u64>,
    /// The part of MemTotal that no line of meminfo explains. A hidden balloon shows here.
    pub unaccounted: Option<u64>,
    /// Hugetlb.
    pub hugepages: Option<u64>,
    /// The ZFS cache above its minimum.
    pub zfs_reclaimable: Option<u64>,
    /// The kernel's watermarks.
    pub watermarks: Option<Watermarks>,
    /// The size of a page.
    pub page_size: Option<u64>,
    /// `vm.swappiness`.
    pub swappiness: Option<u32>,
    /// SwapTotal.
    pub swap_total: Option<u64>,
    /// SwapFree.
    pub swap_free: Option<u64>,
    /// The zram swap devices together.
    pub zram: Option<CompressedSwap>,
    /// The zswap pool.
    pub zswap: Option<CompressedSwap>,
    /// The balloon, as its driver counts it.
    pub balloon: Option<u64>,
    /// Pages read from swap or zswap.
    pub swap_ins: Option<u64>,
    /// Pages written to swap or zswap.
    pub swap_outs: Option<u64>,
    /// `oom_kill` in vmstat.
    pub oom_kills: Option<u64>,
    /// The whole machine.
    pub root: Counters,
    /// The kubepods cgroup.
    pub all_pods: Counters,
    /// Its child for Burstable pods.
    pub burstable_pods: Counters,
    /// Its child for BestEffort pods.
    pub best_effort_pods: Counters,
    /// `system.slice`.
    pub system: Counters,
    /// By each cgroup at the top of the tree, the RAM and swap that it takes apart from the pods.
    pub outside_pods: BTreeMap<String, u64>,
    /// The larger cgroups below those, by their path. They are read only where daemons may be braked.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub daemons: BTreeMap<String, Counters>,
    /// How the node is set up. It is slow to read and to change, so the agent's rounds go without.
    pub setup: Option<Box<NodeSetup>>,
}

impl Machine {
    /// Fills from a summary what the node's own files did not show.
    pub(crate) fn or_summary(mut self, summary: Machine) -> Machine {
        if self.total.is_none() {
            (self.total, self.swap_total, self.swap_free) =
                (summary.total, summary.swap_total, summary.swap_free);
            self.root = summary.root.clone();
        }
        self.root.working_set = self.root.working_set.or(summary.root.working_set);
        if self.all_pods.memory.is_none() {
            self.all_pods = summary.all_pods;
        }
        self
    }
}

/// The figures of a pod's containers. They are boxed, since the smallest map has room for eleven.
pub type ContainerCounters = BTreeMap<String, Box<Counters>>;

/// The figures of a pod and its containers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodReadings {
    /// The pod's own cgroup.
    pub counters: Counters,
    /// By runtime ID in a cgroup tree; by name in a summary.
    pub containers: ContainerCounters,
    /// What a summary shows in each of its volumes.
    pub volumes: BTreeMap<String, u64>,
}

/// All that one source shows at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Readings {
    /// Seconds on a clock that only goes forward.
    pub clock: f64,
    /// Unix seconds.
    pub unix_time: Option<f64>,
    /// The machine.
    pub machine: Machine,
    /// By the UID that the kubelet uses. A summary also lists each as `namespace/name`.
    pub pods: BTreeMap<String, PodReadings>,
}
