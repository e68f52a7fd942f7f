//! What the webhook counts.

use std::fmt;

use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use super::review::Outcome;

type Counters = Family<[(&'static str, &'static str); 1], Counter>;

pub struct Metrics {
    registry: Registry,
    objects: Counters,
    bytes: Counters,
}

impl Metrics {
    pub fn new() -> Metrics {
        let (mut registry, objects, bytes) =
            (Registry::with_prefix("swapwarden_webhook"), Counters::default(), Counters::default());
        registry.register(
            "objects",
            "Objects that were changed, would have been, or were left as they are",
            objects.clone(),
        );
        registry.register(
            "lowered_bytes",
            "What was taken off memory requests, or would have been",
            bytes.clone(),
        );
        Metrics { registry, objects, bytes }
    }

    pub fn count(&self, outcome: &Outcome, enforces: bool) {
        let name = match outcome {
            Outcome::Left(_) => "left",
            _ if enforces => "changed",
            _ => "would-change",
        };
        let labels = [("outcome", name)];
        self.objects.get_or_create(&labels).inc();
        if let Outcome::Lowered(from, to) = *outcome {
            self.bytes.get_or_create(&labels).inc_by(from.saturating_sub(to));
        }
    }

    pub fn page(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        encode(&mut text, &self.registry).map(|()| text)
    }
}
