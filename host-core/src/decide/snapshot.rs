//! Derives what a policy is shown from a sample and an earlier one.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};

use crate::base::api::{self, Balloon, Extras, History, Level, Metadata, Snapshot, Source, Usage, Wants};
use crate::decide::config::{Protect, protection};
use crate::decide::rates::{self, possible};
use crate::node::kube::annotations;
use crate::node::readings::{Counters, Machine};
use crate::node::sample::{PodSample, Sample};

/// MemTotal this far below the Node's capacity is a balloon, not rounding.
const SMALLEST_BALLOON: u64 = 16 << 20;
/// A smaller size is left out of the extras, which cost far more to pass than a field.
const SMALLEST_EXTRA: u64 = 1 << 20;

/// The reading of what a pod may hold without being over its request.
pub(crate) const RESERVED: &str = "reserved-bytes";

/// One of the extras of a snapshot or an answer.
pub(crate) fn reading(extras: &Extras, name: &str) -> Option<f64> {
    extras.iter().find(|(key, _)| key == name).map(|&(_, number)| number)
}

impl Default for History {
    fn default() -> History {
        History {
            elapsed_seconds: None,
            previous_level: Level::None,
            conditions: Vec::new(),
            carry: Vec::new(),
            seconds_since_eviction: None,
            extras: Vec::new(),
        }
    }
}

/// The snapshot of `now`, with rates against `before`. A pod's `id` is its index in the sample, and
/// containers are numbered through in the same order.
pub fn derive(
    now: &Sample,
    before: Option<&Sample>,
    wants: &Wants,
    protect: &Protect,
    history: History,
) -> Snapshot {
    let before =
        before.map(|before| (before, now.clock - before.clock)).filter(|&(_, seconds)| seconds > 0.0);
    let earlier_pods = before.map_or(&[][..], |(before, _)| &before.pods);
    // Only a round in which pods have come or gone needs this.
    let by_identity =
        LazyCell::new(|| earlier_pods.iter().map(|pod| (identity(pod), pod)).collect::<HashMap<_, _>>());
    let mut container_ids = 0..;
    let pods = (0..).zip(&now.pods).map(|(id, pod)| {
        let in_place = earlier_pods.get(id as usize).filter(|earlier| identity(earlier) == identity(pod));
        let earlier = in_place.or_else(|| by_identity.get(&identity(pod)).copied());
        let earlier = earlier.zip(before.map(|(_, seconds)| seconds));
        api::Pod {
            id,
            protected: protection(&pod.info, protect).is_some(),
            labels: wanted(&pod.info.labels, &wants.labels),
            annotations: wanted(&pod.info.annotations, &wants.annotations),
            ..derive_pod(now, pod, earlier, &mut container_ids)
        }
    });
    Snapshot { pods: pods.collect(), node: derive_node(now, before, wants), history }
}

fn identity(pod: &PodSample) -> (&str, (&str, &str)) {
    (&pod.info.uid, pod.info.sort_key())
}

fn wanted(all: &BTreeMap<String, String>, keys: &[String]) -> Metadata {
    let asked = |key: &str| {
        keys.iter()
            .any(|wanted| wanted.strip_suffix('*').map_or(wanted == key, |prefix| key.starts_with(prefix)))
    };
    all.iter().filter(|(key, _)| asked(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn derive_pod(
    sample: &Sample,
    pod: &PodSample,
    earlier: Option<(&PodSample, f64)>,
    container_ids: &mut std::ops::RangeFrom<u32>,
) -> api::Pod {
    let info = &pod.info;
    let usage = |now: Option<&Counters>, before: Option<(&Counters, f64)>| {
        now.map_or_else(Usage::default, |now| rates::usage(now, before, sample.page_size()))
    };
    // With no `zip`, the list is made at its exact size and not at four times that.
    let containers = info.containers.iter().map(|container| api::Container {
        id: container_ids.next().unwrap_or(u32::MAX),
        name: container.name.clone(),
        kind: container.kind,
        request_bytes: possible(container.request),
        limit_bytes: possible(container.limit),
        swap_ask: annotations::swap_ask(info, &container.name),
        swap_resource_bytes: possible(container.swap_resource),
        restarts: container.restarts,
        usage: usage(
            // Its empty cgroup would say that it holds nothing.
            pod.container(&container.name).filter(|_| !pod.runs_outside_its_cgroup(container)),
            earlier.and_then(|(earlier, seconds)| Some((earlier.container(&container.name)?, seconds))),
        ),
        extras: Vec::new(),
    });
    let before = earlier.and_then(|(earlier, seconds)| Some((earlier.counters.as_ref()?, seconds)));
    let since = |time: Option<f64>| Some((sample.unix_time? - time?).max(0.0));
    api::Pod {
        id: 0,
        namespace: info.namespace.clone(),
        name: info.name.clone(),
        qos: info.qos,
        priority: info.priority,
        phase: info.phase,
        terminating: info.terminating,
        ready: info.ready,
        age_seconds: since(info.started_at),
        deadline_seconds: info.deadline_seconds.map(f64::from),
        owner_kind: info.owner_kind.clone(),
        critical: info.is_critical(),
        protected: false,
        has_stats: pod.counters.is_some(),
        has_processes: sample.has_processes(pod),
        request_bytes: info.request(),
        pod_level_request_bytes: possible(info.pod_level_request),
        pod_level_limit_bytes: possible(info.pod_level_limit),
        overhead_bytes: possible(info.overhead),
        swap_choice: annotations::swap_choice(info),
        usage: usage(pod.counters.as_ref(), before),
        sample_age_seconds: pod.counters.as_ref().and_then(|counters| {
            since(counters.taken_at).or((sample.source == Source::Cgroups).then_some(0.0))
        }),
        window_seconds: pod
            .counters
            .as_ref()
            .and_then(|now| rates::comparable(now, before))
            .map(|(_, seconds)| seconds),
        containers: containers.collect(),
        labels: Vec::new(),
        annotations: Vec::new(),
        extras: pod_extras(pod),
    }
}

fn pod_extras(PodSample { info, counters, .. }: &PodSample) -> Extras {
    let sizes = counters.iter().flat_map(|counters| {
        [
            ("reclaimable-slab-bytes", counters.reclaimable_slab),
            ("hugetlb-bytes", counters.hugetlb),
            ("swap-cached-bytes", counters.swap_cached),
        ]
    });
    let reserved = Some(info.reserved()).filter(|&reserved| reserved != info.request());
    sizes.filter_map(size_extra).chain(reserved.map(|bytes| (RESERVED.into(), bytes as f64))).collect()
}

fn size_extra((name, bytes): (&str, Option<u64>)) -> Option<(String, f64)> {
    possible(bytes).filter(|&bytes| bytes >= SMALLEST_EXTRA).map(|bytes| (name.into(), bytes as f64))
}

fn derive_node(sample: &Sample, before: Option<(&Sample, f64)>, wants: &Wants) -> api::Node {
    let machine = &sample.machine;
    let page_size = sample.page_size();
    let usage = |group: fn(&Machine) -> &Counters| {
        rates::usage(
            group(machine),
            before.map(|(before, seconds)| (group(&before.machine), seconds)),
            page_size,
        )
    };
    let traffic = |pages: fn(&Machine) -> Option<u64>| {
        let (before, seconds) = before?;
        Some(rates::per_second(pages(machine), pages(&before.machine), seconds)? * page_size as f64)
    };
    let kubelet = sample.kubelet_or_assumed();
    api::Node {
        name: sample.node.name.clone(),
        source: sample.source,
        cgroup_version: machine.cgroup_version,
        swap_accounting: machine.swap_accounting,
        capacity_bytes: possible(sample.node.capacity),
        allocatable_bytes: possible(sample.node.allocatable),
        swap_capacity_bytes: possible(sample.node.swap_capacity),
        total_bytes: possible(machine.total),
        available_bytes: possible(machine.available),
        free_bytes: possible(machine.free),
        hugepages_bytes: possible(machine.hugepages),
        zfs_reclaimable_bytes: possible(machine.zfs_reclaimable),
        watermarks: machine.watermarks.clone(),
        page_size_bytes: possible(machine.page_size),
        swappiness: machine.swappiness,
        swap_total_bytes: possible(machine.swap_total),
        swap_free_bytes: possible(machine.swap_free),
        zram: machine.zram.clone(),
        zswap: machine.zswap.clone(),
        balloon: balloon(sample).map(|balloon| Balloon {
            growth_bytes_per_second: before.and_then(|(before, seconds)| {
                rates::slope(
                    Some(balloon.size_bytes),
                    Some(self::balloon(before).map_or(0, |earlier| earlier.size_bytes)),
                    seconds,
                )
            }),
            ..balloon
        }),
        swap_in_bytes_per_second: traffic(|machine| machine.swap_ins),
        swap_out_bytes_per_second: traffic(|machine| machine.swap_outs),
        oom_kills: machine.oom_kills,
        usage: usage(|machine| &machine.root),
        all_pods: usage(|machine| &machine.all_pods),
        burstable_pods: usage(|machine| &machine.burstable_pods),
        best_effort_pods: usage(|machine| &machine.best_effort_pods),
        system: usage(|machine| &machine.system),
        window_seconds: before.map(|(_, seconds)| seconds),
        kubelet: api::Kubelet {
            version: sample.node.kubelet_version.clone(),
            swap_behavior: kubelet.swap_behavior,
            thresholds: kubelet.thresholds,
        },
        labels: wanted(&sample.node.labels, &wants.node_labels),
        extras: [
            ("all-pods.reclaimable-slab-bytes", machine.all_pods.reclaimable_slab),
            ("all-pods.hugetlb-bytes", machine.all_pods.hugetlb),
        ]
        .into_iter()
        .filter_map(size_extra)
        .collect(),
    }
}

/// Some drivers count their balloon, and some only lower MemTotal.
pub fn balloon(sample: &Sample) -> Option<Balloon> {
    let machine = &sample.machine;
    let measured_total = machine.total.filter(|_| machine.available.is_some());
    let lost =
        sample.node.capacity.zip(measured_total).map(|(capacity, total)| capacity.saturating_sub(total));
    let lost = lost.filter(|&lost| lost >= SMALLEST_BALLOON);
    let size_bytes = possible(machine.balloon.max(lost))?;
    let half = size_bytes / 2;
    let hidden =
        size_bytes > 0 && lost.unwrap_or(0) <= half && machine.unaccounted.is_none_or(|bytes| bytes > half);
    Some(Balloon { size_bytes, hidden, growth_bytes_per_second: None })
}
