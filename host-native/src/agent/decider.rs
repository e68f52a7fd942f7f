//! The loop: read the node, decide, act. It never waits on the network.

use std::sync::Arc;

use anyhow::Result;
use swapwarden_core::base::api::Level;
use swapwarden_core::decide::config::{Config, Mode};
use swapwarden_core::decide::decision::{Decision, Method, Victim};
use swapwarden_core::decide::engine::Engine;
use swapwarden_core::decide::guard::{Ledger, Rails, Refusal, Reply, Stage};
use swapwarden_core::node::kube::PodInfo;
use swapwarden_core::node::sample::Sample;
use swapwarden_core::tools::recording::Header;
use tokio::sync::mpsc;

use super::act::brakes::Brakes;
use super::act::evictor::Order;
use super::act::kill::kill;
use super::act::limits::LimitWriter;
use super::act::marks;
use super::act::offloader::Offloader;
use super::history::HistoryFile;
use super::pace::Pace;
use super::report::decisions::Reporter;
use super::report::explain::explain;
use super::report::gaps::GapReporter;
use super::report::recorder::{Entry, Recorder};
use super::report::remedies::RemedyReporter;
use super::report::shadow::ShadowReporter;
use super::setup::Setup;
use super::shared::notice::Notice;
use super::shared::round::Round;
use super::shared::{Shared, now};
use crate::node::daemons;

/// The taint outlasts the pressure by this much, so that it does not flap, and so that the evicted
/// pod's replacement goes elsewhere.
const TAINT_LINGER_SECONDS: f64 = 10.0;

/// The setup in force.
struct Active {
    config: Arc<Config>,
    engine: Engine,
    missing_policy: Option<String>,
    shadow: Option<Engine>,
}

struct Decider<'a> {
    shared: &'a Shared,
    evictions: mpsc::Sender<Order>,
    ledger: Ledger,
    limits: LimitWriter,
    brakes: Brakes<'a>,
    offloader: Offloader,
    reporter: Reporter<'a>,
    gap_reporter: GapReporter,
    remedy_reporter: RemedyReporter,
    shadow_reporter: ShadowReporter,
    recorder: Recorder,
    history: HistoryFile,
    pressed_at: Option<f64>,
    /// The rounds in a row in which another agent has acted on the node.
    rounds_beside_another: u32,
}

pub fn run(shared: &Shared, evictions: mpsc::Sender<Order>, recorder: Recorder, history: HistoryFile) {
    let reporter = Reporter::new(shared);
    let mut decider = Decider {
        shared,
        evictions,
        ledger: Ledger::watching(),
        limits: LimitWriter::default(),
        brakes: Brakes::adopt(shared),
        offloader: Offloader::default(),
        reporter,
        gap_reporter: GapReporter::default(),
        remedy_reporter: RemedyReporter::default(),
        shadow_reporter: ShadowReporter::default(),
        recorder,
        history,
        pressed_at: None,
        rounds_beside_another: 0,
    };
    let (mut active, mut pace) = (None::<Active>, Pace::retry(now()));
    let root = &shared.options.root;
    loop {
        let woken = shared.waker.sleep(pace.nap());
        shared.progress().heartbeat = now();
        let is_due = || {
            root.read_meminfo()
                .map_or(true, |glance| pace.is_due(now(), &glance, || root.read_pages_back().unwrap_or(0)))
        };
        if !woken && !is_due() && !decider.limits.has_drifted(now()) {
            continue;
        }
        std::thread::sleep(pace.rest(now()));
        if shared.is_stopping() {
            break;
        }
        let inbox = std::mem::take(&mut *shared.inbox());
        for (uid, reply) in inbox.replies {
            decider.ledger.answer(&uid, reply, now());
        }
        if let Some(setup) = inbox.setup {
            let is_first = active.is_none();
            let adopted = adopt(shared, setup, active.take());
            let Active { engine, shadow, .. } = active.insert(adopted);
            if is_first {
                decider.ledger = decider.history.restore(engine, shadow.as_mut());
                if shared.cluster().marked.is_full() {
                    engine.presume_full();
                }
            }
        }
        let Some(active) = active.as_mut().filter(|_| shared.cluster().pods.is_some()) else { continue };
        pace = decider.round(active).unwrap_or_else(|error| {
            let failure = Some(format!("{error:#}"));
            if std::mem::replace(&mut shared.progress().failure, failure.clone()) != failure {
                tracing::error!(error = failure, "round failed");
            }
            Pace::retry(now())
        });
    }
    if let Some(active) = active.filter(|_| shared.is_alone()) {
        decider.history.close(&active.engine, &decider.ledger);
    }
}

/// The engine stays, so that a reload loses no rates.
fn adopt(shared: &Shared, setup: Setup, before: Option<Active>) -> Active {
    let Setup { config, policies, missing_policy, shadow } = setup;
    let mut rails = Rails::from(&config);
    rails.protect.agent_uid.clone_from(&shared.options.pod_uid);
    if missing_policy.is_none() {
        let policy = &policies.chosen.policy;
        let shadow = shadow.as_ref().map(|shadow| shadow.chosen.policy.description.name.as_str());
        tracing::info!(
            policy = policy.description.name,
            digest = policy.component.digest(),
            mode = config.mode.as_str(),
            shadow,
            "policy loaded"
        );
    }
    let renew = |engine: Option<Engine>, policies| match engine {
        Some(mut engine) => {
            engine.reconfigure(policies, rails.clone());
            engine
        }
        None => Engine::new(policies, rails.clone()),
    };
    let (engine, shadow_engine) = before.map_or((None, None), |before| (Some(before.engine), before.shadow));
    Active {
        engine: renew(engine, policies),
        shadow: shadow.map(|policies| renew(shadow_engine, policies)),
        config: config.into(),
        missing_policy,
    }
}

impl Decider<'_> {
    fn round(&mut self, active: &mut Active) -> Result<Pace> {
        let mut sample = self.sense(&active.config)?;
        if active.config.mode != Mode::Observe && self.limits.restore_grants(self.shared, &sample) {
            sample = self.sense(&active.config)?;
        }
        let offloaded = self.offloader.take_written();
        self.shared.metrics.offloaded_bytes.inc_by(offloaded);
        self.ledger.count_offloaded(offloaded, sample.clock);
        self.ledger.started_at.get_or_insert(sample.clock);
        if let Some(flight) = self.ledger.in_flight.as_ref().filter(|flight| flight.stage != Stage::Requested)
        {
            self.reporter.evicted(&flight.victim, &sample);
        }
        self.ledger.observe(&sample, &active.config.eviction);
        let checkpoint = active.engine.checkpoint();
        let (decision, fell_back) = self.decide(active, &sample)?;
        let cost = now() - sample.clock;
        let ledger_before = self.ledger.clone();
        // The mode may have changed while the round was stuck.
        let acting = self.shared.acting_mode().filter(|&mode| mode == active.config.mode);
        let mode = acting.unwrap_or(Mode::Observe);
        self.note_other_agent(acting.is_none() && active.config.mode != Mode::Observe);
        if acting.is_some() {
            self.act(&active.config, &sample, &decision, fell_back);
            let is_short = self.pressed_at.is_some() || !decision.brakes.is_empty();
            self.history.save_if_due(&active.engine, &self.ledger, is_short);
        } else {
            self.shared.want_marks(None);
        }

        self.shared.metrics.decision_seconds.observe(cost);
        self.gap_reporter.round(&sample);
        self.reporter.round(mode, &sample, &decision);
        self.remedy_reporter.round(self.shared, mode, &sample, &decision);
        if let Some(shadow) = &mut active.shadow {
            let theirs = shadow.decide(&sample, &ledger_before);
            self.shadow_reporter.round(self.shared, sample.clock, &decision, theirs);
        }
        let pace = Pace::after(
            &sample,
            &decision,
            cost,
            self.ledger.in_flight.is_some() || self.pressed_at.is_some(),
        );
        let annotations = active.engine.policies().chosen.wants.annotations.clone();
        let round = Arc::new(Round { mode, sample, decision, config: active.config.clone(), annotations });
        let header = Header::new(&active.engine, mode);
        let entry = Entry { round: round.clone(), header, checkpoint, ledger: ledger_before, fell_back };
        self.recorder.record(self.shared, entry);
        let mut progress = self.shared.progress();
        (progress.latest, progress.failure, progress.decided_at) = (Some(round), None, now());
        Ok(pace)
    }

    /// One round proves nothing, since an agent that observes takes the lock for a moment too.
    fn note_other_agent(&mut self, is_kept_out: bool) {
        self.rounds_beside_another =
            if is_kept_out { self.rounds_beside_another.saturating_add(1) } else { 0 };
        if self.rounds_beside_another == 2 {
            let message = "another agent acts on this node, so this one only observes until that has stopped";
            tracing::warn!("{message}");
            self.shared.tell(Notice::on_node("AnotherAgent", message));
        }
    }

    fn act(&mut self, config: &Config, sample: &Sample, decision: &Decision, fell_back: bool) {
        if config.mode == Mode::Enforce {
            self.brakes.apply(&decision.brakes);
            if let Some(victim) = decision.verdict.victim() {
                self.remove(victim, decision, config);
            }
            self.offloader.apply(self.shared, decision);
        } else {
            self.brakes.apply(&[]);
            self.offloader.call_off();
        }
        if config.mode == Mode::Observe {
            self.limits = LimitWriter::default();
        } else {
            self.limits.apply(self.shared, sample, decision, fell_back);
        }
        let lingering = self.pressed_at.filter(|pressed| sample.clock - pressed < TAINT_LINGER_SECONDS);
        self.pressed_at = if decision.keeps_pods_out() { Some(sample.clock) } else { lingering };
        marks::steer(self.shared, config, sample, decision, self.pressed_at.is_some());
    }

    fn sense(&self, config: &Config) -> Result<Sample> {
        let clock = now();
        let (node, kubelet, pods) = {
            let cluster = self.shared.cluster();
            let pods: Vec<PodInfo> = cluster.pods.iter().flat_map(|pods| pods.values().cloned()).collect();
            (cluster.node.clone().unwrap_or_default(), cluster.kubelet.clone(), pods)
        };
        let root = &self.shared.options.root;
        let mut sample = Sample { clock, ..root.sample(node, kubelet, pods)? };
        if config.brake.daemons {
            sample.machine.daemons = daemons::read(root);
        }
        Ok(sample)
    }

    /// The decision, and whether it is the fallback's.
    fn decide(&mut self, active: &mut Active, sample: &Sample) -> Result<(Decision, bool)> {
        let (export, error) = match &active.missing_policy {
            Some(error) => ("load", error.clone()),
            None => match active.engine.decide(sample, &self.ledger) {
                Ok(decision) => return Ok((decision, false)),
                Err(fault) => (fault.export, fault.to_string()),
            },
        };
        self.reporter.fault(export, &error);
        Ok((active.engine.fall_back(sample, &self.ledger)?, true))
    }

    fn remove(&mut self, victim: &Victim, decision: &Decision, config: &Config) {
        let kill_may_follow =
            decision.pressure.level == Level::Hard && config.eviction.kill_when_api_unreachable == Some(true);
        let explanation = explain(decision);
        self.ledger.begin(victim, now());
        if victim.method == Method::Kill {
            match kill(&self.shared.options.root, victim) {
                Ok(()) => {
                    self.shared.metrics.count_eviction(Method::Kill.as_str());
                    self.shared.tell(Notice::on_victim("Killed", victim, &explanation));
                }
                Err(error) => {
                    tracing::error!(victim = victim.key(), error = format!("{error:#}"), "the kill failed")
                }
            }
        } else if self
            .evictions
            .try_send(Order { victim: victim.clone(), explanation, kill_may_follow })
            .is_err()
        {
            self.ledger.answer(
                &victim.uid,
                Reply::Refused(Refusal::Unreachable("earlier requests are unanswered".into())),
                now(),
            );
        }
    }
}
