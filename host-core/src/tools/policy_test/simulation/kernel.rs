//! The samples of a written node: sizes summed up the cgroup tree, and rates summed over time.

use std::collections::BTreeMap;

use super::{State, total};
use crate::base::api::{CompressedSwap, ContainerKind, Limit, Qos, Source};
use crate::base::units::{Growth, Percent, Rate, Size, whole};
use crate::node::kube::{ContainerInfo, NodeInfo, PodInfo};
use crate::node::readings::{BrakeReading, ContainerCounters, Counters, Machine, Pressure, PressureLine};
use crate::node::sample::{PodSample, Sample};
use crate::tools::policy_test::spec::{ContainerSpec, PodSpec, PoolSpec, QosName};

const PAGE_SIZE: u64 = 4096;
/// The Unix time of the first round. Only ages are taken from it.
const START: f64 = 1_700_000_000.0;

/// The counters that only rise, each by its cgroup and name.
#[derive(Default)]
pub struct Kernel {
    clock: f64,
    elapsed: f64,
    pages: BTreeMap<(String, &'static str), f64>,
    stalls: BTreeMap<(String, &'static str), PressureLine>,
}

impl Kernel {
    /// The sample at `clock`, if the state's rates have held since the last one.
    pub fn sample(&mut self, state: &State, clock: f64) -> Sample {
        (self.elapsed, self.clock) = (clock - self.clock, clock);
        let node = &state.node;
        let mut pods: Vec<PodSample> = state.pods.iter().map(|(key, pod)| self.pod(key, pod)).collect();
        pods.sort_by(|a, b| a.info.sort_key().cmp(&b.info.sort_key()));
        Sample {
            clock,
            unix_time: Some(START + clock),
            source: Source::Cgroups,
            node: NodeInfo {
                name: Some("test-node".into()),
                labels: node.labels.clone(),
                capacity: Some(node.capacity.unwrap_or(node.ram).0),
                allocatable: Some(allocatable(state)),
                // A Node leaves it out when it has none.
                swap_capacity: Some(node.swap_capacity.unwrap_or(node.swap).0).filter(|&bytes| bytes > 0),
                ..NodeInfo::default()
            },
            kubelet: Some(state.kubelet.clone()),
            machine: self.machine(state, &pods),
            pods,
        }
    }

    fn machine(&mut self, state: &State, pods: &[PodSample]) -> Machine {
        let node = &state.node;
        let worst = |stall: fn(&PodSpec) -> Percent| {
            Percent(state.pods.values().map(|pod| stall(pod).0).fold(0.0, f64::max))
        };
        let of_class = |class: Option<Qos>| {
            let members = pods.iter().filter(|pod| class.is_none_or(|class| pod.info.qos == class));
            parent_of(&members.filter_map(|pod| pod.counters.as_ref()).collect::<Vec<&Counters>>())
        };
        let all_pods = Counters {
            memory_limit: Some(Limit::Bytes(allocatable(state))),
            memory_pressure: self.stall(
                "",
                "memory",
                node.memory_stall.unwrap_or(worst(|pod| pod.memory_stall)),
            ),
            io_pressure: self.stall("", "io", node.io_stall.unwrap_or(worst(|pod| pod.io_stall))),
            file_refaults: self.count("", "file", Rate(state.sum(|container| container.cache_refaults.0))),
            ..of_class(None)
        };
        let (available, cache) = (state.available(), all_pods.page_cache.unwrap_or(0));
        let held = node.ram.0.saturating_sub(total([available, state.kernel_ram()]));
        let swap_free = node.swap.0.saturating_sub(state.swap_used());
        let swap_in = node.swap_in.unwrap_or(Rate(state.sum(|container| container.swap_in.0)));
        let pool = |pool: &PoolSpec, free_bytes| CompressedSwap {
            stored_bytes: pool.stored.0,
            ram_bytes: pool.ram.0,
            free_bytes,
        };
        let system = self.container("", &ContainerSpec { ram: state.system(), ..ContainerSpec::default() });
        let brake = self.brake("", node.daemon_braked_at, state.system().0, rising(node.system_growth));
        let daemon = node
            .daemon
            .as_ref()
            .map(|unit| (format!("system.slice/{unit}"), Counters { brake, ..system.clone() }));
        Machine {
            cgroup_version: Some(node.cgroup_version.unwrap_or(2)),
            swap_accounting: Some(true),
            total: Some(node.ram.0),
            available: Some(available),
            free: Some(available.saturating_sub(cache)),
            hugepages: Some(node.hugepages.0),
            zfs_reclaimable: Some(node.zfs_cache.0).filter(|&bytes| bytes > 0),
            page_size: Some(PAGE_SIZE),
            swap_total: Some(node.swap.0),
            swap_free: Some(swap_free),
            zram: node.zram.as_ref().map(|zram| pool(zram, Some(swap_free))),
            zswap: node.zswap.as_ref().map(|zswap| pool(zswap, None)),
            balloon: Some(node.balloon.0).filter(|&bytes| bytes > 0),
            swap_ins: self.count("", "in", swap_in),
            // While swap use stays the same, as much goes out as comes in.
            swap_outs: self.count("", "out", node.swap_out.unwrap_or(swap_in)),
            root: Counters {
                memory: Some(total([held, cache])),
                working_set: Some(total([held, cache])),
                anon: Some(held.saturating_sub(all_pods.shmem.unwrap_or(0))),
                swap: Some(state.swap_used()),
                memory_limit: None,
                swap_limit: None,
                ..all_pods.clone()
            },
            all_pods,
            burstable_pods: of_class(Some(Qos::Burstable)),
            best_effort_pods: of_class(Some(Qos::BestEffort)),
            system,
            daemons: daemon.into_iter().collect(),
            ..Machine::default()
        }
    }

    fn pod(&mut self, key: &str, pod: &PodSpec) -> PodSample {
        let info = pod_info(key, pod, self.clock);
        if pod.has_stats == Some(false) {
            return PodSample { info, counters: None, containers: BTreeMap::new() };
        }
        let running = pod
            .all_containers()
            .into_iter()
            .filter(|(_, one)| one.kind != Some(ContainerKind::Init) || one.ram.0 > 0);
        let containers: ContainerCounters = running
            .map(|(name, container)| {
                (name.into(), self.container(&format!("{key}/{name}"), &container).into())
            })
            .collect();
        let lasting = info.containers.iter().filter(|container| container.kind != ContainerKind::Init);
        let limits: Option<Vec<u64>> = lasting.map(|container| container.limit).collect();
        let counters = Counters {
            idle_seconds: pod.idle.map(|idle| idle.0),
            populated: Some(pod.has_processes.unwrap_or(true)),
            memory_limit: Some(
                info.pod_level_limit.or(limits.map(total)).map_or(Limit::Unlimited, Limit::Bytes),
            ),
            brake: self
                .brake(
                    key,
                    pod.braked_at,
                    total([pod.ram.0, pod.shmem.0, pod.cache.0]),
                    total([rising(pod.growth), pod.cache_refaults.0]),
                )
                .map(|brake| BrakeReading { frozen: pod.frozen, ..brake }),
            memory_pressure: self.stall(key, "memory", pod.memory_stall),
            io_pressure: self.stall(key, "io", pod.io_stall),
            ..parent_of(&containers.values().map(Box::as_ref).collect::<Vec<&Counters>>())
        };
        PodSample { info, counters: Some(counters), containers }
    }

    fn container(&mut self, cgroup: &str, container: &ContainerSpec) -> Counters {
        let memory = total([container.ram.0, container.cache.0, container.slab.0, container.shmem.0]);
        let anon_refaults = self.count(cgroup, "anon", container.swap_in);
        let file_refaults = self.count(cgroup, "cache", container.cache_refaults);
        Counters {
            populated: Some(true),
            memory: Some(memory),
            working_set: Some(memory),
            anon: Some(container.ram.0),
            shmem: Some(container.shmem.0),
            unevictable: Some(container.unevictable.0),
            page_cache: Some(container.cache.0),
            reclaimable_slab: Some(container.slab.0).filter(|&bytes| bytes > 0),
            memory_limit: Some(container.limit.map_or(Limit::Unlimited, |limit| Limit::Bytes(limit.0))),
            swap: Some(container.swap.0),
            swap_limit: container.swap_limit.map(|limit| limit.0),
            anon_refaults,
            file_refaults,
            major_faults: Some(total([anon_refaults, file_refaults].into_iter().flatten())),
            ..Counters::default()
        }
    }

    /// What has reached its brake and still wants memory, for its page cache too, runs into it.
    fn brake(&mut self, cgroup: &str, limit: Option<Size>, used: u64, wanted: u64) -> Option<BrakeReading> {
        let Size(limit) = limit?;
        let pressing = if used >= limit { wanted } else { 0 };
        Some(BrakeReading {
            limit,
            hits: self.count(cgroup, "high", Rate(pressing))?,
            ..BrakeReading::default()
        })
    }

    fn count(&mut self, cgroup: &str, counter: &'static str, rate: Rate) -> Option<u64> {
        let pages = self.pages.entry((cgroup.into(), counter)).or_default();
        *pages += rate.0 as f64 * self.elapsed / PAGE_SIZE as f64;
        Some(whole(*pages))
    }

    /// The averages start as if the first figure had always held, then lag as the kernel's do.
    fn stall(&mut self, cgroup: &str, resource: &'static str, Percent(now): Percent) -> Option<Pressure> {
        let settled = PressureLine { avg10: now, avg60: now, avg300: now, total: 0 };
        let line = self.stalls.entry((cgroup.into(), resource)).or_insert(settled);
        for (average, seconds) in
            [(&mut line.avg10, 10.0), (&mut line.avg60, 60.0), (&mut line.avg300, 300.0)]
        {
            *average = (now + (*average - now) * (-self.elapsed / seconds).exp()).clamp(0.0, 100.0);
        }
        line.total = line.total.saturating_add(whole(now * 1e4 * self.elapsed));
        Some(Pressure { some: *line, full: *line })
    }
}

fn allocatable(state: &State) -> u64 {
    let node = &state.node;
    node.allocatable
        .map_or(node.capacity.unwrap_or(node.ram).0.saturating_sub(node.hugepages.0), |size| size.0)
}

/// A cgroup with no limits of its own that holds these.
fn parent_of(children: &[&Counters]) -> Counters {
    let sum =
        |figure: fn(&Counters) -> Option<u64>| Some(total(children.iter().filter_map(|child| figure(child))));
    Counters {
        memory: sum(|child| child.memory),
        working_set: sum(|child| child.working_set),
        anon: sum(|child| child.anon),
        shmem: sum(|child| child.shmem),
        unevictable: sum(|child| child.unevictable),
        page_cache: sum(|child| child.page_cache),
        reclaimable_slab: sum(|child| child.reclaimable_slab).filter(|&bytes| bytes > 0),
        swap: sum(|child| child.swap),
        anon_refaults: sum(|child| child.anon_refaults),
        file_refaults: sum(|child| child.file_refaults),
        major_faults: sum(|child| child.major_faults),
        memory_limit: Some(Limit::Unlimited),
        swap_limit: Some(Limit::Unlimited),
        ..Counters::default()
    }
}

fn pod_info(key: &str, pod: &PodSpec, clock: f64) -> PodInfo {
    let bytes = |size: Option<Size>| size.map(|size| size.0);
    let (namespace, name) = key.split_once('/').unwrap_or_default();
    let containers = pod.all_containers().into_iter().map(|(name, container)| ContainerInfo {
        name: name.into(),
        kind: container.kind.unwrap_or(ContainerKind::Regular),
        // As the API server fills it in.
        request: bytes(container.request.or(container.limit)),
        written: bytes(container.written_request),
        limit: bytes(container.limit),
        restarts: container.restarts,
        ..ContainerInfo::default()
    });
    let mut info = PodInfo {
        namespace: namespace.into(),
        name: name.into(),
        uid: key.into(),
        is_static: pod.is_static,
        priority: pod.priority,
        terminating: pod.terminating,
        ready: pod.ready,
        started_at: pod.age.map(|age| START + clock - age.0),
        deadline_seconds: pod.deadline.map(|deadline| u32::try_from(whole(deadline.0)).unwrap_or(u32::MAX)),
        owner_kind: pod.owner.clone(),
        owner_name: pod.owner_name.clone(),
        has_pod_level_resources: pod.pod_request.or(pod.pod_limit).is_some(),
        pod_level_request: bytes(pod.pod_request.or(pod.pod_limit)),
        pod_level_limit: bytes(pod.pod_limit),
        overhead: bytes(pod.overhead),
        containers: containers.collect(),
        labels: pod.labels.clone(),
        annotations: pod.annotations.clone(),
        ..PodInfo::default()
    };
    info.qos = match pod.qos {
        Some(QosName::Guaranteed) => Qos::Guaranteed,
        Some(QosName::Burstable) => Qos::Burstable,
        Some(QosName::BestEffort) => Qos::BestEffort,
        None => info.class_by_memory(),
    };
    info
}

fn rising(growth: Growth) -> u64 {
    growth.0.max(0).unsigned_abs()
}
