//! Runs `doctor`'s checks on the latest round, for metrics and Events. They make no request of their own.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use swapwarden_core::decide::config::Check;
use swapwarden_core::node::node_setup::NodeSetup;
use swapwarden_core::node::sample::{PodSample, Sample};
use swapwarden_core::tools::doctor::{self, Finding, Severity};

use crate::agent::shared::notice::Notice;
use crate::agent::shared::round::{Checkup, Round};
use crate::agent::shared::{Shared, now};
use crate::node::setup;

const PAUSE: Duration = Duration::from_secs(2);
/// Reading the set-up walks the process and mount tables.
const SETUP_SECONDS: f64 = 60.0;
/// A finding that comes and goes raises an Event no more often than this.
const REPEAT_SECONDS: f64 = 600.0;

/// Reads the node's set-up, off the thread that serves the network.
pub async fn read_setup(shared: &Shared) -> NodeSetup {
    let root = shared.options.root.clone();
    tokio::task::spawn_blocking(move || setup::read(&root)).await.unwrap_or_default()
}

/// A round's sample as `doctor` needs it.
pub fn with_setup(round: &Round, setup: NodeSetup) -> Sample {
    let mut sample = round.sample.clone();
    let agent_factor = round.config.density_rules().factor_of_node(&sample.node.labels);
    sample.machine.setup =
        Some(NodeSetup { agent_grants_swap: round.config.grants_swap(), agent_factor, ..setup }.into());
    let idle: BTreeMap<&str, Option<f64>> =
        round.decision.pods.iter().map(|pod| (pod.uid.as_str(), pod.idle_seconds)).collect();
    let found = round.decision.offload.iter().flat_map(|offload| &offload.pods);
    let hot: BTreeMap<&str, Option<u64>> = found.map(|pod| (pod.uid.as_str(), pod.hot_bytes)).collect();
    for PodSample { info, counters, .. } in &mut sample.pods {
        let Some(counters) = counters else { continue };
        counters.hot = hot.get(info.uid.as_str()).copied().flatten();
        counters.idle_seconds = idle.get(info.uid.as_str()).copied().flatten();
    }
    sample
}

pub async fn run(shared: &Shared) {
    let (mut setup, mut read_at) = (NodeSetup::default(), f64::NEG_INFINITY);
    let mut examined = Weak::new();
    let mut announcer = Announcer::default();
    loop {
        let latest = shared.progress().latest.clone();
        if let Some(round) = latest.filter(|round| Arc::as_ptr(round) != examined.as_ptr()) {
            if now() - read_at >= SETUP_SECONDS {
                (setup, read_at) = (read_setup(shared).await, now());
            }
            let sample = with_setup(&round, setup.clone());
            let checkup = Checkup {
                findings: doctor::examine(&sample, &round.decision.containers, &round.config),
                balloon_bytes: doctor::inflated_bytes(&sample),
            };
            for (reason, finding) in announcer.news(&checkup, now()) {
                let (check, severity) = (finding.check.as_str(), finding.severity.as_str());
                tracing::warn!(check, severity, finding = finding.message, "doctor finding");
                let advice = format!("For the remedy: swapwarden doctor --node {}", shared.options.node);
                shared.tell(Notice::on_node(
                    reason,
                    &format!("{check} ({severity}): {}. {advice}", finding.message),
                ));
            }
            shared.progress().checkup = Arc::new(checkup);
            examined = Arc::downgrade(&round);
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// An Event's reason, and what it is about.
type Topic = (&'static str, Check, Severity);

#[derive(Default)]
struct Announcer {
    /// For how many checkups in a row each finding has been open.
    streaks: BTreeMap<Topic, u32>,
    announced_at: BTreeMap<Topic, f64>,
}

impl Announcer {
    /// The findings that have just opened, each with its Event's reason.
    fn news<'a>(&mut self, checkup: &'a Checkup, now: f64) -> Vec<(&'static str, &'a Finding)> {
        let before = std::mem::take(&mut self.streaks);
        self.announced_at.retain(|_, time| now - *time < REPEAT_SECONDS);
        let mut news = Vec::new();
        for finding in checkup.findings.iter().filter(|finding| finding.is_open()) {
            let inflated = finding.check == Check::Balloon && checkup.balloon_bytes > Some(0);
            let topic =
                (if inflated { "BalloonInflated" } else { "DoctorFinding" }, finding.check, finding.severity);
            let streak = before.get(&topic).map_or(1, |streak| streak.saturating_add(1));
            self.streaks.insert(topic, streak);
            // A new container has no swap limit for a moment.
            let needed = if finding.check == Check::SwapOvercommitted { 2 } else { 1 };
            if streak == needed && !self.announced_at.contains_key(&topic) {
                self.announced_at.insert(topic, now);
                news.push((topic.0, finding));
            }
        }
        news
    }
}
