//! A model of the kernel's bookkeeping: where memory goes when a pod or a node changes size.
//! It decides nothing, and takes every swap limit as given.

use std::cmp::Reverse;

use swapwarden_core::base::api::{ContainerKind, Limit, Qos};
use swapwarden_core::node::kube::PodInfo;
use swapwarden_core::node::readings::{Counters, Machine};
use swapwarden_core::node::sample::{PodSample, Sample};

/// The kernel swaps to keep this much RAM available.
const WATERMARK: i128 = 64 << 20;

/// A node whose free RAM and swap may be overdrawn while it is being changed.
#[derive(Clone)]
pub struct Memory {
    /// The node. Its free RAM and swap are out of date until [`Memory::finish`].
    pub sample: Sample,
    available: Option<i128>,
    free: Option<i128>,
    swap_free: Option<i128>,
    watermark: i128,
}

/// A size, from a sum that may have left the range of sizes.
pub fn clamp(bytes: i128) -> u64 {
    u64::try_from(bytes.clamp(0, i64::MAX.into())).unwrap_or(0)
}

fn signed(bytes: Option<u64>) -> i128 {
    bytes.unwrap_or(0).into()
}

fn add(figure: &mut Option<u64>, bytes: i128) {
    *figure = figure.map(|before| clamp(i128::from(before) + bytes));
}

fn charge(counters: &mut Counters, ram: i128, swap: i128) {
    for figure in [&mut counters.memory, &mut counters.working_set, &mut counters.anon] {
        add(figure, ram);
    }
    add(&mut counters.swap, swap);
}

/// RAM that the kubelet takes to be left.
pub fn kubelet_available(machine: &Machine) -> Option<u64> {
    Some(machine.total?.saturating_sub(machine.root.working_set?))
}

/// RAM that is left: MemAvailable or, from a summary, what the kubelet sees.
pub fn available(machine: &Machine) -> Option<u64> {
    machine.available.or_else(|| kubelet_available(machine))
}

/// A pod's RAM and swap.
pub fn size(pod: &PodSample) -> u64 {
    pod.counters.as_ref().map_or(0, |counters| clamp(signed(counters.working_set) + signed(counters.swap)))
}

/// A pod's memory limit, if it has one as a whole.
pub fn pod_limit(pod: &PodInfo) -> Option<u64> {
    let lasting = pod.containers.iter().filter(|container| container.kind != ContainerKind::Init);
    let limits: Option<Vec<u64>> = lasting.map(|container| container.limit).collect();
    pod.pod_level_limit.or(limits.and_then(|limits| limits.into_iter().reduce(u64::saturating_add)))
}

/// The name of the regular container that holds the most.
pub fn main_container(pod: &PodSample) -> Option<String> {
    let held = |name: &str| pod.container(name).map(|one| signed(one.working_set) + signed(one.swap));
    let regular = pod.info.containers.iter().filter(|one| one.kind == ContainerKind::Regular);
    regular.min_by_key(|one| Reverse(held(&one.name))).map(|one| one.name.clone())
}

fn swap_room(counters: &Counters) -> i128 {
    match counters.swap_limit {
        Some(Limit::Bytes(limit)) => i128::from(limit) - signed(counters.swap),
        Some(Limit::Unlimited) => i64::MAX.into(),
        None => 0,
    }
}

impl Memory {
    /// The node as it is.
    pub fn new(sample: Sample) -> Memory {
        let machine = &sample.machine;
        let available = available(machine).map(i128::from);
        Memory {
            available,
            free: machine.free.map(Into::into).or(available),
            swap_free: machine.swap_free.map(Into::into),
            // A node that was measured with less does not begin to swap for being looked at.
            watermark: available.unwrap_or(0).min(WATERMARK),
            sample,
        }
    }

    /// Takes RAM and swap from what is free, or gives it back, with no cgroup charged.
    pub fn take(&mut self, ram: i128, swap: i128) {
        for (left, bytes) in [(&mut self.available, ram), (&mut self.free, ram), (&mut self.swap_free, swap)]
        {
            *left = left.map(|left| left - bytes);
        }
    }

    /// Gives the node another amount of RAM.
    pub fn set_ram(&mut self, bytes: u64) {
        let Sample { node, machine, .. } = &mut self.sample;
        let change = i128::from(bytes) - signed(machine.total.or(node.capacity));
        machine.total = machine.total.map(|_| bytes);
        node.capacity.get_or_insert(clamp(i128::from(bytes) - change));
        add(&mut node.capacity, change);
        add(&mut node.allocatable, change);
        if let Some(Limit::Bytes(limit)) = &mut machine.all_pods.memory_limit {
            *limit = clamp(i128::from(*limit) + change);
        }
        self.take(-change, 0);
    }

    /// Gives the node another amount of swap.
    pub fn set_swap(&mut self, bytes: u64) {
        let Sample { node, machine, .. } = &mut self.sample;
        let used = signed(machine.swap_total) - self.swap_free.unwrap_or(signed(machine.swap_total));
        machine.swap_total = Some(bytes);
        node.swap_capacity = Some(bytes).filter(|&bytes| bytes > 0);
        self.swap_free = Some(i128::from(bytes) - used);
    }

    /// Charges a pod, one of its containers if that is named, and the cgroups above it.
    pub fn charge(&mut self, pod: usize, container: Option<&str>, ram: i128, swap: i128) {
        let Sample { pods, machine, .. } = &mut self.sample;
        let pod = &mut pods[pod];
        let class = match pod.info.qos {
            Qos::Guaranteed => None,
            Qos::Burstable => Some(&mut machine.burstable_pods),
            Qos::BestEffort => Some(&mut machine.best_effort_pods),
        };
        let own = container
            .and_then(|name| pod.containers.get_mut(name))
            .map(Box::as_mut)
            .into_iter()
            .chain(&mut pod.counters);
        for counters in own.chain(class).chain([&mut machine.all_pods, &mut machine.root]) {
            charge(counters, ram, swap);
        }
        self.take(ram, swap);
    }

    /// Changes a pod's use. Its main container takes what is added, and is the first to give.
    pub fn resize(&mut self, pod: usize, mut ram: i128, mut swap: i128) {
        for name in self.main_container_first(pod) {
            let Some(counters) = self.sample.pods[pod].container(&name) else { continue };
            let share = (ram.max(-signed(counters.working_set)), swap.max(-signed(counters.swap)));
            self.charge(pod, Some(&name), share.0, share.1);
            (ram, swap) = (ram - share.0, swap - share.1);
        }
        self.charge(pod, None, ram, swap);
    }

    /// Frees all that a pod holds.
    pub fn remove(&mut self, pod: usize) {
        let counters = self.sample.pods[pod].counters.clone().unwrap_or_default();
        let held =
            signed(counters.working_set) - signed(counters.page_cache).min(signed(counters.working_set));
        self.charge(pod, None, -held, -signed(counters.swap));
        self.sample.pods.remove(pod);
    }

    /// Brings back to RAM what a pod has in swap above its containers' limits.
    pub fn obey_swap_limits(&mut self, pod: usize) {
        let containers = self.sample.pods[pod].containers.iter();
        let excesses: Vec<(String, i128)> =
            containers.map(|(name, one)| (name.clone(), -swap_room(one))).collect();
        for (name, excess) in excesses.into_iter().filter(|&(_, excess)| excess > 0) {
            self.charge(pod, Some(&name), excess, -excess);
        }
    }

    /// Brings back the little that a pod has in swap outside its containers, which no allowance covers.
    pub fn gather_stray_swap(&mut self, pod: usize) {
        let subject = &self.sample.pods[pod];
        let of_containers: Option<i128> =
            subject.containers.values().map(|one| one.swap.map(i128::from)).sum();
        let whole = signed(subject.counters.as_ref().and_then(|counters| counters.swap));
        let stray = of_containers.filter(|_| !subject.containers.is_empty()).map_or(0, |known| whole - known);
        self.charge(pod, None, stray.max(0), -stray.max(0));
    }

    /// Brings back to RAM what the node's swap no longer holds, from each pod in proportion.
    pub fn obey_swap_size(&mut self) {
        let Some(size) = self.sample.machine.swap_total else { return };
        let swap = |pod: &PodSample| signed(pod.counters.as_ref().and_then(|counters| counters.swap));
        let mut all: i128 = self.sample.pods.iter().map(swap).sum();
        let mut left = (all - i128::from(size)).max(-self.swap_free.unwrap_or(0)).min(all);
        for pod in 0..self.sample.pods.len() {
            let own = swap(&self.sample.pods[pod]);
            if left > 0 && own > 0 {
                let share = left * own / all;
                self.resize(pod, share, -share);
                (left, all) = (left - share, all - own);
            }
        }
    }

    /// Gives a pod more in swap, as far as its allowance and the node's swap go. Returns what did not fit.
    pub fn add_swap(&mut self, pod: usize, bytes: u64) -> u64 {
        let mut left = i128::from(bytes);
        for name in self.main_container_first(pod) {
            let room = self.sample.pods[pod].container(&name).map_or(0, swap_room);
            let share = left.min(room).min(self.swap_left()).max(0);
            self.charge(pod, Some(&name), 0, share);
            left -= share;
        }
        clamp(left)
    }

    /// A cgroup also counts what is on its way to swap, so the pods can add up to more than the node has in use.
    fn swap_left(&self) -> i128 {
        let of_pods: i128 =
            self.sample.pods.iter().map(|pod| signed(pod.counters.as_ref().and_then(|all| all.swap))).sum();
        let by_size = self.sample.machine.swap_total.map_or(i128::MAX, |size| i128::from(size) - of_pods);
        self.swap_free.unwrap_or(0).min(by_size)
    }

    fn main_container_first(&self, pod: usize) -> Vec<String> {
        let subject = &self.sample.pods[pod];
        main_container(subject).into_iter().chain(subject.containers.keys().cloned()).collect()
    }

    /// Swaps out what a pod's main container holds above a memory limit. Returns what is still above it.
    pub fn obey_memory_limit(&mut self, pod: usize) -> u64 {
        let subject = &self.sample.pods[pod];
        let Some(name) = main_container(subject) else { return 0 };
        let Some(counters) = subject.container(&name) else { return 0 };
        let own_limit = subject.info.containers.iter().find(|one| one.name == name).and_then(|one| one.limit);
        let above =
            |limit: Option<u64>, held: Option<u64>| limit.map_or(0, |limit| signed(held) - i128::from(limit));
        let of_pod =
            above(pod_limit(&subject.info), subject.counters.as_ref().and_then(|all| all.working_set));
        let excess = above(own_limit, counters.working_set).max(of_pod).max(0);
        if excess == 0 {
            return 0;
        }
        let moved =
            excess.min(signed(counters.working_set)).min(swap_room(counters)).min(self.swap_left()).max(0);
        self.charge(pod, Some(&name), -moved, moved);
        clamp(excess - moved)
    }

    /// How much RAM has to be freed, for the node's sake or for the limit on all pods.
    pub fn overdraft(&self) -> i128 {
        let pods = &self.sample.machine.all_pods;
        let above_limit = match pods.memory_limit {
            Some(Limit::Bytes(limit)) => {
                signed(pods.working_set) - signed(pods.page_cache) - i128::from(limit)
            }
            _ => 0,
        };
        let no_longer_in_swap = (-self.swap_free.unwrap_or(0)).max(0);
        self.available.map_or(0, |left| self.watermark - left + no_longer_in_swap).max(above_limit).max(0)
    }

    /// Swaps out until RAM is not overdrawn, from each container in proportion to what it could move.
    pub fn reclaim(&mut self) {
        let wanted = self.overdraft().min(self.swap_left());
        if wanted <= 0 {
            return;
        }
        let mut movable = Vec::new();
        for (index, pod) in self.sample.pods.iter().enumerate() {
            for (name, one) in &pod.containers {
                movable.push((
                    index,
                    name.clone(),
                    signed(one.anon.or(one.working_set)).min(swap_room(one)).max(0),
                ));
            }
        }
        let mut all: i128 = movable.iter().map(|(.., bytes)| bytes).sum();
        let mut left = wanted.min(all);
        for (pod, name, bytes) in movable.into_iter().filter(|&(.., bytes)| bytes > 0) {
            let share = left * bytes / all;
            self.charge(pod, Some(&name), -share, share);
            (left, all) = (left - share, all - bytes);
        }
    }

    /// How much more than the node's RAM is in use, which no sample can show.
    pub fn overdrawn(&self) -> u64 {
        clamp((-self.swap_free.unwrap_or(0)).max(0) - self.available.unwrap_or(0))
    }

    /// The node, with page cache dropped to make room.
    pub fn finish(mut self) -> Sample {
        let no_longer_in_swap = (-self.swap_free.unwrap_or(0)).max(0);
        charge(&mut self.sample.machine.root, no_longer_in_swap, -no_longer_in_swap);
        self.take(no_longer_in_swap, -no_longer_in_swap);
        let machine = &mut self.sample.machine;
        let root = &mut machine.root;
        let dropped = (-self.free.unwrap_or(0)).clamp(0, signed(root.page_cache));
        add(&mut root.page_cache, -dropped);
        add(&mut root.memory, -dropped);
        if dropped > 0 {
            root.working_set = root.working_set.min(root.memory.or(root.working_set));
        }
        machine.available = machine.available.and(self.available).map(clamp);
        machine.free = machine.free.and(self.free).map(clamp);
        machine.swap_free =
            self.swap_free.map(|free| clamp(free).min(machine.swap_total.unwrap_or(u64::MAX)));
        self.sample
    }
}
