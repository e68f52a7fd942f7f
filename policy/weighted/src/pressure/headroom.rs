//! Reachable headroom: the RAM that pods can still get, plus the RAM that swapping could free.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::whole_bytes;

use crate::{Settings, excess};

/// Memory that came back from swap within this time would not stay there.
const HOT_SECONDS: f64 = 5.0;
/// The RAM that a compressed byte is taken to cost until a pool holds enough to measure it.
const ASSUMED_COMPRESSED_COST: f64 = 0.5;
const MEASURABLE_POOL: u64 = 16 * MIB;
/// zswap's default `max_pool_percent`. Past it, pages go to disk and cost no RAM.
const ZSWAP_POOL_SHARE: f64 = 0.2;

/// All 0 where the input has no memory figures for the node.
#[derive(Clone, Copy, Default)]
pub struct Headroom {
    /// The node's RAM.
    pub ram: u64,
    /// The hard threshold.
    pub threshold: u64,
    /// RAM that the node has left.
    pub node_available: u64,
    /// RAM that pods can still get.
    pub available: u64,
    /// RAM that swapping could still free.
    pub swap: u64,
    /// What the pods' allowances would let go to swap, if there were enough of it.
    allowed_swap: u64,
    free_swap: u64,
}

impl Headroom {
    pub fn measure(settings: &Settings, snapshot: &Snapshot) -> Headroom {
        let (node, ram) = (&snapshot.node, snapshot.node.ram_bytes().unwrap_or(0));
        // The kubelet's working set leaves hugepages out.
        let estimate =
            || estimate_available(ram.saturating_sub(node.hugepages_bytes.unwrap_or(0)), &node.usage);
        let Some(measured) = node.available_bytes.or_else(estimate) else { return Headroom::default() };
        let node_available = total([measured, node.zfs_reclaimable_bytes.unwrap_or(0)]);
        let under_pods_limit = node.all_pods.memory_limit.and_then(Limit::bytes).and_then(|limit| {
            estimate_available(total([limit, node.pods_reclaimable_slab_bytes()]), &node.all_pods)
        });
        let available = under_pods_limit.map_or(node_available, |room| room.min(node_available));
        // At swappiness 0, reclaim against a cgroup's limit kills rather than swap.
        let never_swaps = node.swappiness == Some(0) && available < node_available;
        let allowed_swap = if never_swaps { 0 } else { allowed_swap(&settings.swap, snapshot) };
        let free_swap = node.swap_free_bytes.unwrap_or_else(|| {
            let used = total(snapshot.pods.iter().filter_map(|pod| pod.usage.swap_bytes));
            node.swap_bytes().unwrap_or(0).saturating_sub(used)
        });
        let (swap, threshold) =
            (net_of_compression(node, allowed_swap.min(free_swap), ram), settings.hard_bytes(ram));
        Headroom { ram, threshold, node_available, available, swap, allowed_swap, free_swap }
    }

    pub fn bytes(&self) -> u64 {
        total([self.available, self.swap])
    }

    /// How far it is below the threshold.
    pub fn lack(&self) -> u64 {
        self.threshold.saturating_sub(self.bytes())
    }

    /// Whether more than half of the threshold would be left, with this much more taken.
    pub fn has_time(&self, taken: f64) -> bool {
        self.bytes() > total([self.threshold / 2, whole_bytes(taken)])
    }

    /// Nothing outside the kubepods cgroup can then be the cause.
    pub fn only_pods_limit_binds(&self, node: &Node) -> bool {
        self.node_available.saturating_sub(self.available) > excess::material_size(node)
    }

    /// The headroom without the pod, less the headroom now. Its swap counts where another pod can use it.
    pub fn freed_by(&self, swap: &SwapSettings, node: &Node, pod: &Pod) -> u64 {
        let allowed = self.allowed_swap.saturating_sub(pod_reachable_swap(swap, node, pod));
        let reachable = allowed.min(total([self.free_swap, pod.usage.swap_bytes.unwrap_or(0)]));
        total([pod.held_bytes().unwrap_or(0), net_of_compression(node, reachable, self.ram)])
            .saturating_sub(self.swap)
    }
}

/// What is left of `capacity`. A summary does not tell active page cache from tmpfs, but tmpfs stops
/// at half of RAM by default, or at the volumes that it shows. What is neither that nor anonymous is cache.
fn estimate_available(capacity: u64, usage: &Usage) -> Option<u64> {
    let held = usage.held_bytes()?;
    let surely_cache = match (usage.page_cache_bytes, usage.anon_bytes) {
        (None, Some(anon)) if anon > 0 => {
            held.saturating_sub(anon).saturating_sub(usage.shmem_bytes.unwrap_or(0).max(capacity / 2))
        }
        _ => 0,
    };
    Some(capacity.saturating_sub(held - surely_cache))
}

fn within(bytes: u64, ancestor: &Usage) -> u64 {
    ancestor.swap_room_bytes().map_or(bytes, |room| room.min(bytes))
}

fn allowed_swap(swap: &SwapSettings, snapshot: &Snapshot) -> u64 {
    let node = &snapshot.node;
    let of_class = |qos: Qos| {
        total(
            snapshot.pods.iter().filter(|pod| pod.qos == qos).map(|pod| pod_reachable_swap(swap, node, pod)),
        )
    };
    let classes = [
        of_class(Qos::Guaranteed),
        within(of_class(Qos::Burstable), &node.burstable_pods),
        within(of_class(Qos::BestEffort), &node.best_effort_pods),
    ];
    within(total(classes), &node.all_pods)
}

/// How much of the pod's resident memory could move to swap and stay there.
pub fn pod_reachable_swap(swap: &SwapSettings, node: &Node, pod: &Pod) -> u64 {
    let room =
        |container: &Container| swap.container_allowance(node, pod, container).bytes().unwrap_or(u64::MAX);
    let (mut reachable, mut unmeasured_room) = (0_u64, 0_u64);
    let (mut rest_resident, mut rest_swapped) =
        (pod.usage.swappable_bytes().unwrap_or(0), pod.usage.swap_bytes.unwrap_or(0));
    for container in &pod.containers {
        if let Some(resident) = container.usage.swappable_bytes() {
            let swapped = container.usage.swap_bytes.unwrap_or(0);
            let movable = room(container).saturating_sub(swapped).min(resident);
            reachable = reachable.saturating_add(discount(movable, &container.usage));
            rest_resident = rest_resident.saturating_sub(resident);
            rest_swapped = rest_swapped.saturating_sub(swapped);
        } else if container.kind != ContainerKind::Init {
            unmeasured_room = unmeasured_room.saturating_add(room(container));
        }
    }
    // A pod's status can name a new container many seconds late. Its memory shows in the pod's own figures.
    let unmeasured = discount(unmeasured_room.saturating_sub(rest_swapped).min(rest_resident), &pod.usage);
    within(total([reachable, unmeasured]).min(pod.usage.swappable_bytes().unwrap_or(u64::MAX)), &pod.usage)
}

/// At most by half: one fast read-back of cold memory must not look like the end of all headroom.
fn discount(movable: u64, usage: &Usage) -> u64 {
    let hot = whole_bytes(usage.anon_refault_bytes_per_second.unwrap_or(0.0) * HOT_SECONDS);
    movable - hot.min(movable / 2)
}

/// The RAM that swapping out `bytes` would free, less what compressed swap takes. zram is used before any disk.
fn net_of_compression(node: &Node, bytes: u64, ram: u64) -> u64 {
    let cost_per_byte = |pool: &CompressedSwap| {
        if pool.stored_bytes < MEASURABLE_POOL {
            ASSUMED_COMPRESSED_COST
        } else {
            (pool.ram_bytes as f64 / pool.stored_bytes as f64).min(1.0)
        }
    };
    let to_zram = node.zram.map_or(0, |zram| bytes.min(zram.free_bytes.unwrap_or(bytes)));
    let zram = node.zram.map_or(0.0, |zram| to_zram as f64 * cost_per_byte(&zram));
    let zswap = node.zswap.map_or(0.0, |pool| {
        let pool_room = (ram as f64 * ZSWAP_POOL_SHARE - pool.ram_bytes as f64).max(0.0);
        ((bytes - to_zram) as f64 * cost_per_byte(&pool)).min(pool_room)
    });
    bytes.saturating_sub(whole_bytes(zram + zswap))
}
