//! What the agent counts as it runs.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use swapwarden_core::decide::decision::Hold;

pub type Labels = Vec<(&'static str, String)>;

pub fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.to_owned())).into()
}

pub const HOLDS: [Hold; 5] =
    [Hold::OutsideCause, Hold::NoOffender, Hold::Protected, Hold::Refused, Hold::RateLimited];

type Counters = Family<Labels, Counter>;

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
    brakes: Counters,
    holds: Counters,
    faults: Counters,
    reloads: Counters,
    limit_writes: Counters,
    disagreements: Counters,
    api_errors: Counters,
    recordings: Counters,
    config_in_force: Gauge,
    pub offloaded_bytes: Counter,
    pub rounds_unrecorded: Counter,
    pub events_dropped: Counter,
    pub decision_seconds: Histogram,
}

impl Default for Metrics {
    fn default() -> Metrics {
        Metrics {
            evictions: counters("method", &["evict", "delete", "kill", "migrate", "observed"]),
            brakes: counters("state", &["set", "released", "refused", "failed", "observed"]),
            holds: counters("reason", &HOLDS.map(Hold::as_str)),
            faults: counters("role", &["active", "shadow"]),
            reloads: counters("result", &["loaded", "refused"]),
            limit_writes: counters("reason", &["change", "drift", "failed"]),
            disagreements: counters("on", &["level", "victim", "limits"]),
            api_errors: counters("request", &["watch", "evict", "taint"]),
            recordings: counters("result", &["saved", "failed"]),
            config_in_force: Gauge::default(),
            offloaded_bytes: Counter::default(),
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

    pub fn count_brake(&self, state: &str) {
        self.brakes.get_or_create(&labels([("state", state)])).inc();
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

    pub fn register(&self, registry: &mut Registry) {
        for (name, help, family) in [
            (
                "evictions",
                "Evictions that took effect; in observe mode, pods that would have gone",
                &self.evictions,
            ),
            (
                "brakes",
                "Brakes that were set, released or refused, that failed, or that would have been set",
                &self.brakes,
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
        registry.register(
            "offloaded_bytes",
            "What offloading has written to swap",
            self.offloaded_bytes.clone(),
        );
    }
}
