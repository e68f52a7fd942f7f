//! What the agent's threads share. No lock here is ever held across I/O.

pub mod metrics;
pub mod notice;
pub mod round;
mod tenure;
pub mod verdicts;
mod waker;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};
use swapwarden_core::decide::config::Mode;
use swapwarden_core::decide::guard::Reply;
use swapwarden_core::node::kube::{KubeletConfig, NodeInfo, PodInfo};
use tokio::sync::{Notify, mpsc};

use self::metrics::Metrics;
use self::notice::Notice;
use self::round::{Checkup, Round};
use self::tenure::Tenure;
use self::verdicts::Verdicts;
pub use self::waker::Bell;
use self::waker::Waker;
use super::options::Options;
use super::setup::Setup;
use crate::cluster::marks::{Marked, Marks};

/// Seconds on the clock that samples use.
pub fn now() -> f64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// What the API server and the kubelet last said. It outlasts their absence.
#[derive(Default)]
pub struct Cluster {
    /// By UID; `None` until the first list is complete.
    pub pods: Option<BTreeMap<String, PodInfo>>,
    pub node: Option<NodeInfo>,
    pub marked: Marked,
    pub kubelet: Option<KubeletConfig>,
    /// By the kind that is watched.
    pub outages: BTreeMap<String, Outage>,
}

/// A watch's run of failures. One that resumes on a quiet node gives no sign, so the run ends when they stop.
#[derive(Clone, Copy)]
pub struct Outage {
    first: f64,
    last: f64,
}

impl Outage {
    /// Longer than the pause between two attempts, with the time that one can hang.
    const GAP_SECONDS: f64 = 40.0;
    /// An expired watch is listed again well within this.
    const TOLERATED_SECONDS: f64 = 10.0;

    pub fn after(earlier: Option<&Outage>, now: f64) -> Outage {
        let earlier = earlier.filter(|earlier| now - earlier.last < Outage::GAP_SECONDS);
        Outage { first: earlier.map_or(now, |earlier| earlier.first), last: now }
    }

    /// For how long the agent's view has been stale, if it is.
    pub fn stale_seconds(&self, now: f64) -> Option<f64> {
        let is_stale = self.last - self.first >= Outage::TOLERATED_SECONDS
            && now - self.last < Outage::TOLERATED_SECONDS;
        is_stale.then_some(now - self.first)
    }
}

/// What waits for the decider's next round.
#[derive(Default)]
pub struct Inbox {
    pub setup: Option<Setup>,
    /// The API server's answers, each with the pod's UID.
    pub replies: Vec<(String, Reply)>,
}

/// How the decider is doing.
#[derive(Default)]
pub struct Progress {
    pub heartbeat: f64,
    pub latest: Option<Arc<Round>>,
    /// Why the last round gave no decision.
    pub failure: Option<String>,
    /// When the last round ended in a decision, or the agent started.
    pub decided_at: f64,
    /// That of the config in force. It changes at once, though a round may be stuck.
    pub mode: Option<Mode>,
    /// What the Node should have. Until that is known, what it has stays.
    pub marks: Option<Marks>,
    /// The keys of the taints that the node's pods should tolerate.
    pub tolerated: Vec<String>,
    /// Whether each pod opts out of swap, by the UID in its cgroup's name.
    pub opt_outs: Arc<HashMap<String, bool>>,
    pub checkup: Arc<Checkup>,
}

pub struct Shared {
    pub options: Options,
    pub metrics: Metrics,
    pub verdicts: Verdicts,
    /// Starts a round.
    pub waker: Waker,
    /// The marks that the Node has or should have, or its pods, have changed.
    pub marks_changed: Notify,
    /// The mode has changed, or the pods that opt out have.
    pub opt_outs_changed: Bell,
    tenure: Tenure,
    events: mpsc::Sender<Notice>,
    cluster: Mutex<Cluster>,
    inbox: Mutex<Inbox>,
    progress: Mutex<Progress>,
    stopping: AtomicBool,
    handing_over: AtomicBool,
}

/// A thread that panics ends the agent, which still needs the state to remove its taint.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    pub fn new(options: Options, events: mpsc::Sender<Notice>) -> Result<Shared> {
        Ok(Shared {
            waker: Waker::new(&options.root)?,
            opt_outs_changed: Bell::new()?,
            tenure: Tenure::new(&options.root),
            options,
            metrics: Metrics::default(),
            verdicts: Verdicts::default(),
            marks_changed: Notify::new(),
            events,
            cluster: Mutex::default(),
            inbox: Mutex::default(),
            progress: Mutex::new(Progress { heartbeat: now(), decided_at: now(), ..Progress::default() }),
            stopping: AtomicBool::new(false),
            handing_over: AtomicBool::new(false),
        })
    }

    pub fn cluster(&self) -> MutexGuard<'_, Cluster> {
        lock(&self.cluster)
    }

    pub fn inbox(&self) -> MutexGuard<'_, Inbox> {
        lock(&self.inbox)
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    /// Queues a Kubernetes Event, or counts it as dropped.
    pub fn tell(&self, notice: Notice) {
        if self.events.try_send(notice).is_err() {
            self.metrics.events_dropped.inc();
        }
    }

    /// The mode in which the agent may touch the node; `None` before it has a config, and while another agent acts.
    pub fn acting_mode(&self) -> Option<Mode> {
        let mode = self.progress().mode;
        mode.filter(|_| self.is_alone())
    }

    /// Whether no other agent acts on the node.
    pub fn is_alone(&self) -> bool {
        let acts = self.progress().mode.is_some_and(|mode| mode != Mode::Observe);
        self.tenure.is_alone(acts)
    }

    pub fn want_marks(&self, wanted: Option<Marks>) {
        if std::mem::replace(&mut self.progress().marks, wanted.clone()) != wanted {
            self.marks_changed.notify_one();
        }
    }

    /// Whether it stops and leaves its brakes to the next agent.
    pub fn is_handing_over(&self) -> bool {
        self.handing_over.load(Ordering::Relaxed)
    }

    pub fn stop(&self, hands_over: bool) {
        self.handing_over.store(hands_over, Ordering::Relaxed);
        self.stopping.store(true, Ordering::Relaxed);
        self.waker.wake();
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }
}
