//! The page that Prometheus scrapes. The series about the node are made anew each time, so that a pod which has
//! gone leaves none behind.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use swapwarden_core::base::api::{Level, Limit};
use swapwarden_core::decide::decision::Action;
use swapwarden_core::decide::remedies::Braked;
use swapwarden_core::node::readings::Counters;

use crate::agent::shared::metrics::{HOLDS, Labels, Metrics, labels};
use crate::agent::shared::round::{Checkup, Round};
use crate::cluster::Tally;

/// Everything, in Prometheus's text format.
pub fn page(
    metrics: &Metrics,
    latest: Option<&Round>,
    checkup: &Checkup,
    tallies: &[Tally],
) -> Result<String, fmt::Error> {
    let mut registry = Registry::with_prefix("swapwarden");
    metrics.register(&mut registry);
    of_checkup(&mut registry, checkup);
    of_tallies(&mut registry, tallies);
    if let Some(round) = latest {
        of_round(&mut registry, round);
        of_remedies(&mut registry, round);
        of_pods(&mut registry, round);
    }
    let mut text = String::new();
    encode(&mut text, &registry).map(|()| text)
}

/// What is unknown has no series.
fn gauge(
    registry: &mut Registry,
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = (Labels, Option<f64>)>,
) {
    let family: Family<Labels, Gauge<f64, AtomicU64>> = Family::default();
    for (labels, value) in series.into_iter().filter_map(|(labels, value)| Some((labels, value?))) {
        family.get_or_create(&labels).set(value);
    }
    registry.register(name, help, family);
}

/// Likewise, for a total that is kept elsewhere.
fn counter(
    registry: &mut Registry,
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = (Labels, Option<f64>)>,
) {
    let family: Family<Labels, Counter<f64, AtomicU64>> = Family::default();
    for (labels, value) in series.into_iter().filter_map(|(labels, value)| Some((labels, value?))) {
        family.get_or_create(&labels).inc_by(value);
    }
    registry.register(name, help, family);
}

fn of_checkup(registry: &mut Registry, checkup: &Checkup) {
    let findings = checkup.findings.iter().map(|finding| {
        let (check, severity) = (finding.check.as_str(), finding.severity.as_str());
        (
            labels([("check", check), ("severity", severity), ("accepted", &finding.accepted.to_string())]),
            Some(1.0),
        )
    });
    gauge(registry, "doctor_finding", "1 for the present result of each of doctor's checks", findings);
    let balloon = checkup.balloon_bytes.map(|bytes| bytes as f64);
    gauge(
        registry,
        "node_balloon_bytes",
        "RAM that the hypervisor has taken back",
        [(Labels::new(), balloon)],
    );
}

fn of_round(registry: &mut Registry, Round { mode, sample, decision, .. }: &Round) {
    let bytes = |bytes: Option<u64>| bytes.map(|bytes| bytes as f64);
    let pressure = &decision.pressure;
    let level = match pressure.level {
        Level::None => 0.0,
        Level::Soft => 1.0,
        Level::Hard => 2.0,
    };
    let pending = decision.containers.iter().filter(|container| container.pending).count();
    for (name, help, value) in [
        ("pressure_level", "0 calm, 1 soft, 2 hard", Some(level)),
        (
            "headroom_bytes",
            "What is left by the policy's signal",
            pressure.available_bytes.map(|bytes| bytes as f64),
        ),
        ("threshold_bytes", "The headroom below which that signal fires", bytes(pressure.threshold_bytes)),
        ("node_swap_used_bytes", "Swap in use on the node", bytes(sample.machine.root.swap)),
        ("node_swap_capacity_bytes", "Swap on the node", bytes(sample.machine.swap_total)),
        (
            "kubelet_config_known",
            "0 while the kubelet's swap behaviour is unknown",
            Some(f64::from(sample.kubelet.is_some())),
        ),
        ("swap_limits_pending", "Containers whose swap limit is still being lowered", Some(pending as f64)),
    ] {
        gauge(registry, name, help, [(Labels::new(), value)]);
    }
    let holding = HOLDS.map(|hold| {
        (
            labels([("reason", hold.as_str())]),
            Some(f64::from(decision.verdict.action == Action::Hold { hold })),
        )
    });
    gauge(registry, "holding", "1 while a guard rail holds back under pressure", holding);
    let policy = labels([
        ("policy", &decision.policy),
        ("version", &decision.policy_version),
        ("digest", &decision.policy_digest),
        ("mode", mode.as_str()),
    ]);
    gauge(registry, "policy_info", "The policy that decided the last round", [(policy, Some(1.0))]);

    let containers = || {
        let running = decision.containers.iter().filter(|container| container.current_limit_bytes.is_some());
        running.map(|container| {
            (
                labels([
                    ("namespace", &container.namespace),
                    ("pod", &container.pod),
                    ("container", &container.container),
                ]),
                container,
            )
        })
    };
    let limit = |limit: Option<Limit>| {
        limit.map(|limit| if let Limit::Bytes(bytes) = limit { bytes as f64 } else { f64::INFINITY })
    };
    gauge(
        registry,
        "container_swap_used_bytes",
        "Swap in use",
        containers().map(|(labels, container)| (labels, bytes(container.swap_bytes))),
    );
    gauge(
        registry,
        "container_swap_limit_bytes",
        "The swap limit in force",
        containers().map(|(labels, container)| (labels, limit(container.current_limit_bytes))),
    );
    gauge(
        registry,
        "container_swap_target_bytes",
        "The swap limit that the policy wants",
        containers().map(|(labels, container)| (labels, limit(container.swap_limit_bytes))),
    );
}

fn of_tallies(registry: &mut Registry, tallies: &[Tally]) {
    let series = tallies.iter().map(|Tally { workload, verdict, count, .. }| {
        let of = [
            ("namespace", &workload.namespace),
            ("kind", &workload.kind),
            ("workload", &workload.name),
            ("verdict", verdict),
        ];
        (labels(of.map(|(name, value)| (name, value.as_str()))), Some(*count as f64))
    });
    counter(registry, "verdicts", "Times that a workload was braked or evicted, or would have been", series);
}

fn of_remedies(registry: &mut Registry, Round { decision, .. }: &Round) {
    let in_force = || {
        decision.brakes.iter().filter(|brake| brake.current_limit_bytes.is_some()).map(|brake| {
            match &brake.subject {
                Braked::Pod { namespace, name, .. } => {
                    (labels([("namespace", namespace), ("pod", name)]), brake)
                }
                Braked::Daemon { cgroup } => (labels([("cgroup", cgroup)]), brake),
            }
        })
    };
    let limits =
        in_force().map(|(labels, brake)| (labels, brake.current_limit_bytes.map(|bytes| bytes as f64)));
    gauge(registry, "brake_limit_bytes", "The RAM above which a braked pod or daemon is slowed down", limits);
    let caps = in_force().map(|(labels, brake)| (labels, brake.current_cap_bytes.map(|bytes| bytes as f64)));
    gauge(
        registry,
        "brake_cap_bytes",
        "The RAM above which the kernel kills in a braked pod or daemon",
        caps,
    );
    let frozen = in_force().map(|(labels, brake)| (labels, brake.frozen.then_some(1.0)));
    gauge(registry, "brake_frozen", "1 for a braked pod that is frozen", frozen);
    let stopped = in_force().filter(|(_, brake)| brake.frozen || brake.current_cap_bytes.is_some()).count();
    gauge(
        registry,
        "stopped_causes",
        "How many are capped or frozen",
        [(Labels::new(), Some(stopped as f64))],
    );
    let biting = in_force().map(|(labels, brake)| (labels, brake.biting_seconds.or(Some(0.0))));
    gauge(registry, "brake_biting_seconds", "For how long a brake has been slowing it down", biting);
    let longest = in_force().filter_map(|(_, brake)| brake.biting_seconds).fold(0.0, f64::max);
    gauge(
        registry,
        "longest_brake_seconds",
        "The largest of those times, or 0",
        [(Labels::new(), Some(longest))],
    );
    let full = Some(f64::from(decision.offload.as_ref().is_some_and(|offload| offload.full.is_some())));
    gauge(registry, "node_full", "1 while the node should get no more pods", [(Labels::new(), full)]);
}

fn of_pods(registry: &mut Registry, Round { sample, decision, .. }: &Round) {
    let pods = |figure: &dyn Fn(&Counters) -> Option<f64>| {
        let each = sample.pods.iter().map(|pod| {
            (
                labels([("namespace", &pod.info.namespace), ("pod", &pod.info.name)]),
                pod.counters.as_ref().and_then(figure),
            )
        });
        each.collect::<Vec<(Labels, Option<f64>)>>()
    };
    let swap_in = pods(&|counters| Some(counters.anon_refaults? as f64 * sample.page_size() as f64));
    counter(
        registry,
        "pod_swap_in_bytes",
        "Read back from swap. The kernel misses pages that lay there long",
        swap_in,
    );
    counter(
        registry,
        "pod_major_faults",
        "Page faults that waited for a disk",
        pods(&|counters| Some(counters.major_faults? as f64)),
    );
    let stall = pods(&|counters| Some(counters.memory_pressure?.some.total as f64 / 1e6));
    counter(registry, "pod_memory_stall_seconds", "Time in which a task of the pod waited for memory", stall);

    let idle = decision
        .pods
        .iter()
        .map(|pod| (labels([("namespace", &pod.namespace), ("pod", &pod.name)]), pod.idle_seconds));
    gauge(registry, "pod_idle_seconds", "For how long the pod has used next to no CPU", idle);

    let found = decision.offload.iter().flat_map(|offload| &offload.pods);
    let hot: HashMap<&str, u64> = found.filter_map(|pod| Some((pod.uid.as_str(), pod.hot_bytes?))).collect();
    // A pod is offloaded as a whole, so its containers share its figure by the RAM that each holds.
    let containers =
        sample.pods.iter().filter_map(|pod| Some((pod, *hot.get(pod.info.uid.as_str())?))).flat_map(
            |(pod, hot)| {
                let whole: f64 =
                    pod.containers.values().filter_map(|counters| Some(counters.held()? as f64)).sum();
                pod.containers.iter().map(move |(name, counters)| {
                    let labels = labels([
                        ("namespace", &pod.info.namespace),
                        ("pod", &pod.info.name),
                        ("container", name),
                    ]);
                    (labels, counters.held().map(|held| (hot as f64 * held as f64 / whole.max(1.0)).round()))
                })
            },
        );
    gauge(
        registry,
        "container_hot_bytes",
        "The RAM that an offloaded container needs in order not to stall",
        containers,
    );
}
