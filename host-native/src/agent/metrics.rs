//! Prometheus metrics. Counters live here; gauges are made from the latest round at each scrape, so
//! that a pod which has gone leaves no series behind.

use std::fmt;
use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use swapwarden_core::api::{Level, Limit};
use swapwarden_core::decision::{Action, Hold};

use super::round::{Checkup, Round};

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.to_owned())).into()
}

/// Counters that start at 0, so that `increase()` sees the first event.
fn counters(label: &'static str, values: &[&str]) -> Counters {
    let family = Counters::default();
    for value in values {
        let _ = family.get_or_create(&labels([(label, value)]));
    }
    family
}

pub struct Metrics {
    evictions: Counters,
    holds: Counters,
    faults: Counters,
    reloads: Counters,
    limit_writes: Counters,
    disagreements: Counters,
    api_errors: Counters,
    recordings: Counters,
    config_in_force: Gauge,
    pub rounds_unrecorded: Counter,
    pub events_dropped: Counter,
    pub decision_seconds: Histogram,
}

const HOLDS: [Hold; 5] =
    [Hold::OutsideCause, Hold::NoOffender, Hold::Protected, Hold::Refused, Hold::RateLimited];

impl Default for Metrics {
    fn default() -> Metrics {
        Metrics {
            evictions: counters("method", &["evict", "delete", "kill", "migrate", "observed"]),
            holds: counters("reason", &HOLDS.map(Hold::as_str)),
            faults: counters("role", &["active", "shadow"]),
            reloads: counters("result", &["loaded", "refused"]),
            limit_writes: counters("reason", &["change", "drift", "failed"]),
            disagreements: counters("on", &["level", "victim", "limits"]),
            api_errors: counters("request", &["watch", "evict", "taint"]),
            recordings: counters("result", &["saved", "failed"]),
            config_in_force: Gauge::default(),
            rounds_unrecorded: Counter::default(),
            events_dropped: Counter::default(),
            decision_seconds: Histogram::new(exponential_buckets(0.0005, 2.0, 13)),
        }
    }
}

impl Metrics {
    pub fn count_eviction(&self, method: &str) {
        self.evictions.get_or_create(&labels([("method", method)])).inc();
    }

    pub fn count_hold(&self, hold: Hold) {
        self.holds.get_or_create(&labels([("reason", hold.as_str())])).inc();
    }

    pub fn count_fault(&self, role: &str) {
        self.faults.get_or_create(&labels([("role", role)])).inc();
    }

    pub fn count_reload(&self, loaded: bool) {
        self.reloads.get_or_create(&labels([("result", if loaded { "loaded" } else { "refused" })])).inc();
        self.config_in_force.set(loaded.into());
    }

    pub fn count_limit_write(&self, reason: &str) {
        self.limit_writes.get_or_create(&labels([("reason", reason)])).inc();
    }

    pub fn count_disagreement(&self, on: &str) {
        self.disagreements.get_or_create(&labels([("on", on)])).inc();
    }

    pub fn count_api_error(&self, request: &str) {
        self.api_errors.get_or_create(&labels([("request", request)])).inc();
    }

    pub fn count_recording(&self, result: &str) {
        self.recordings.get_or_create(&labels([("result", result)])).inc();
    }

    /// Everything, in Prometheus's text format.
    pub fn render(&self, latest: Option<&Round>, checkup: &Checkup) -> Result<String, fmt::Error> {
        let mut registry = Registry::with_prefix("swapwarden");
        for (name, help, family) in [
            (
                "evictions",
                "Evictions that took effect; in observe mode, pods that would have gone",
                &self.evictions,
            ),
            ("holds", "Times that a guard rail began to hold back under pressure", &self.holds),
            ("policy_faults", "Rounds in which a policy failed", &self.faults),
            ("reloads", "Attempts to load the config and its policy", &self.reloads),
            ("swap_limit_writes", "Writes of a container's swap limit", &self.limit_writes),
            ("shadow_disagreements", "Rounds in which the shadow policy disagreed", &self.disagreements),
            ("api_errors", "Requests that the API server refused or did not answer", &self.api_errors),
            (
                "recordings",
                "Recordings that were begun on disk, and that failed or were cut off",
                &self.recordings,
            ),
        ] {
            registry.register(name, help, family.clone());
        }
        registry.register(
            "config_in_force",
            "1 unless the last reload was refused",
            self.config_in_force.clone(),
        );
        registry.register(
            "events_dropped",
            "Kubernetes Events that could not be sent",
            self.events_dropped.clone(),
        );
        registry.register(
            "decision_seconds",
            "Time to read the node and decide",
            self.decision_seconds.clone(),
        );
        registry.register(
            "rounds_unrecorded",
            "Rounds that the recorder dropped rather than delay the next",
            self.rounds_unrecorded.clone(),
        );
        register_checkup(&mut registry, checkup);
        if let Some(round) = latest {
            register_gauges(&mut registry, round);
        }
        let mut text = String::new();
        encode(&mut text, &registry).map(|()| text)
    }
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

fn register_checkup(registry: &mut Registry, checkup: &Checkup) {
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

fn register_gauges(registry: &mut Registry, Round { mode, sample, decision, .. }: &Round) {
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
