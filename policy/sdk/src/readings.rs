//! The readings that hosts pass in `extras`. A host that is older than a reading leaves it out.

use crate::api::{Assessment, Extras, History, Level, Node, Pod, RankedPod};
use crate::figures::lookup;
use crate::units::{total, whole_bytes};

const REPRIEVED: &str = "reprieved";

fn size(extras: &Extras, name: &str) -> u64 {
    lookup(extras, name).map_or(0, |&bytes| whole_bytes(bytes))
}

/// How RAM and swap together have grown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Trend {
    /// The gain, above all earlier peaks, of growth that has gone on at an even pace until now.
    pub climb_bytes: u64,
    /// How long that has lasted: at most two hours or so.
    pub climb_seconds: f64,
    /// The gain over its smallest size of the last five minutes, whether or not it still grows.
    pub recent_bytes: u64,
}

impl Trend {
    fn read(extras: &Extras, prefix: &str) -> Trend {
        let mut trend = Trend::default();
        for (name, figure) in extras {
            match name.strip_prefix(prefix) {
                Some("climb-bytes") => trend.climb_bytes = whole_bytes(*figure),
                Some("climb-seconds") => trend.climb_seconds = *figure,
                Some("recent-growth-bytes") => trend.recent_bytes = whole_bytes(*figure),
                _ => {}
            }
        }
        trend
    }
}

impl Pod {
    /// What it may hold without being over its request: what the scheduler reserved and the kubelet admitted or,
    /// where `density` has lowered that, what its owner wrote. `request_bytes` is the kubelet's own
    /// sum for eviction, which is 0 for a pod whose `spec.resources` has only CPU.
    pub fn reserved_bytes(&self) -> u64 {
        lookup(&self.extras, "reserved-bytes").map_or(self.request_bytes, |&bytes| whole_bytes(bytes))
    }

    /// The RAM that only its eviction would free: no cache of files or names, and no hugepages.
    pub fn held_bytes(&self) -> Option<u64> {
        let others = ["reclaimable-slab-bytes", "hugetlb-bytes"].map(|name| size(&self.extras, name));
        Some(self.usage.held_bytes()?.saturating_sub(total(others)))
    }

    /// Its swap, without what is in RAM as well.
    pub fn swapped_out_bytes(&self) -> u64 {
        self.usage.swap_bytes.unwrap_or(0).saturating_sub(size(&self.extras, "swap-cached-bytes"))
    }

    /// What it holds in RAM and swap together.
    pub fn footprint_bytes(&self) -> Option<u64> {
        Some(total([self.held_bytes()?, self.swapped_out_bytes()]))
    }

    /// For how long it has used next to no CPU, and read next to nothing back. It is 0 for a pod in use.
    pub fn idle_seconds(&self) -> Option<f64> {
        lookup(&self.extras, "idle-seconds").copied()
    }

    /// How its RAM and swap have grown.
    pub fn trend(&self) -> Trend {
        Trend::read(&self.extras, "")
    }

    /// Its controller, as `KIND/NAME`. Only a pod that has grown is told it.
    pub fn workload(&self) -> Option<&str> {
        self.extras.iter().find_map(|(name, _)| name.strip_prefix("workload."))
    }

    /// Whether a disruption budget or the API server has refused its eviction in the last minute.
    pub fn is_shielded(&self) -> bool {
        lookup(&self.extras, "eviction-refused").is_some()
    }

    /// Whether another pod has been evicted while this one was marked by [`RankedPod::reprieve`].
    pub fn was_reprieved(&self) -> bool {
        lookup(&self.extras, REPRIEVED).is_some()
    }
}

impl Assessment {
    /// Makes hard pressure soft for this long, since a remedy short of eviction holds the cause.
    pub fn defer(&mut self, seconds: f64) {
        (self.level, self.grace_remaining_seconds) = (Level::Soft, seconds.max(0.0));
        self.extras.push(("past-hard-threshold".into(), 1.0));
    }

    /// Makes the pressure soft, and has the host evict nobody in this round.
    pub fn watch(&mut self) {
        (self.level, self.grace_remaining_seconds) = (Level::Soft, 1.0);
        self.extras.push(("watching".into(), 1.0));
    }
}

impl RankedPod {
    /// Tells the host that the pods before this one go for its sake.
    pub fn reprieve(&mut self) {
        self.extras.push((REPRIEVED.into(), 1.0));
    }
}

impl Node {
    /// The names and inodes that all pods have cached, which the kernel can drop.
    pub fn pods_reclaimable_slab_bytes(&self) -> u64 {
        size(&self.extras, "all-pods.reclaimable-slab-bytes")
    }

    /// As [`Pod::held_bytes`], for the cgroup of all pods.
    pub fn pods_held_bytes(&self) -> Option<u64> {
        let others = [self.pods_reclaimable_slab_bytes(), size(&self.extras, "all-pods.hugetlb-bytes")];
        Some(self.all_pods.held_bytes()?.saturating_sub(total(others)))
    }

    /// The cgroup outside the pods that has grown most: a daemon's, where one explains most of the growth, else
    /// one at the top of the tree.
    pub fn growing_system_cgroup(&self) -> Option<&str> {
        let sizes = self.extras.iter().filter_map(|(name, bytes)| {
            let (cgroup, reading) = name.strip_prefix('/')?.rsplit_once('/')?;
            let weight = if cgroup.contains('/') { 2.0 } else { 1.0 };
            reading.ends_with("-bytes").then_some((whole_bytes(weight * bytes), cgroup))
        });
        sizes.max().map(|(_, cgroup)| cgroup)
    }

    /// How a daemon's cgroup has grown.
    pub fn cgroup_trend(&self, cgroup: &str) -> Trend {
        Trend::read(&self.extras, &format!("/{cgroup}/"))
    }

    /// How all that is outside the pods' cgroup has grown.
    pub fn system_trend(&self) -> Trend {
        Trend::read(&self.extras, "system.")
    }

    /// How the balloon has grown.
    pub fn balloon_trend(&self) -> Trend {
        Trend::read(&self.extras, "balloon.")
    }

    /// How the pods that the API does not list have grown.
    pub fn unlisted_pods_trend(&self) -> Trend {
        Trend::read(&self.extras, "unlisted-pods.")
    }
}

impl History {
    /// For how long the node has had pressure or brakes, with no break of ten minutes.
    pub fn short_seconds(&self) -> Option<f64> {
        lookup(&self.extras, "short-seconds").copied()
    }

    /// How far back the earlier sizes reach.
    pub fn watched_seconds(&self) -> Option<f64> {
        lookup(&self.extras, "watched-seconds").copied()
    }

    /// How long an eviction under hard pressure takes to free memory on this node, once there has been one.
    pub fn eviction_seconds(&self) -> Option<f64> {
        lookup(&self.extras, "eviction-seconds").copied()
    }
}
