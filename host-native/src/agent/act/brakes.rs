//! Sets and releases the brakes that a decision asks for. Writing `memory.high` can block for as long as the kernel
//! reclaims, so each write has a thread of its own.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow, bail};
use swapwarden_core::decide::decision::{BrakeAction, BrakeDecision, Braked};

use crate::agent::shared::notice::Notice;
use crate::agent::shared::{Shared, now};
use crate::node::brake::{self, Record};
use crate::node::{NodeRoot, cgroups, daemons};

const RETRY_SECONDS: f64 = 30.0;
/// With no decision for this long, nobody is watching the brakes' deadlines.
const UNATTENDED_SECONDS: f64 = 60.0;

/// Every cgroup that has a brake of this agent's or of an earlier one's.
fn braked_cgroups(root: &NodeRoot) -> impl Iterator<Item = (PathBuf, Record)> + use<> {
    let all =
        cgroups::pods_by_uid(root).into_values().chain(daemons::find(root).into_iter().map(|(_, path)| path));
    all.filter_map(|path| Record::at(&path).map(|record| (path, record)))
}

/// Releases every brake on the node, and returns how many there were. One that fails does not keep the others.
pub fn release_all(root: &NodeRoot) -> Result<usize> {
    let outcomes: Vec<Result<()>> = braked_cgroups(root)
        .map(|(path, record)| {
            record.release(&path).map_err(|error| error.context(path.display().to_string()))
        })
        .collect();
    let count = outcomes.len();
    outcomes.into_iter().collect::<Result<()>>().map(|()| count)
}

type Work = JoinHandle<Result<()>>;

#[derive(Default)]
struct Held {
    write: Option<Work>,
    /// Tells a write that is under way to undo itself.
    released: Arc<AtomicBool>,
    failed_at: Option<f64>,
}

/// The brakes, by cgroup.
pub struct Brakes<'a> {
    shared: &'a Shared,
    held: HashMap<PathBuf, Held>,
    /// A cgroup gets no new brake until its release has ended, or the two would undo each other.
    releases: HashMap<PathBuf, Work>,
    /// Those whose release has failed, which is said once.
    stuck: HashSet<PathBuf>,
    decided_at: f64,
}

impl<'a> Brakes<'a> {
    /// Takes over what an earlier agent has left. Releasing a leak before the first decision could end the node.
    pub fn adopt(shared: &'a Shared) -> Brakes<'a> {
        let held = braked_cgroups(&shared.options.root).map(|(path, _)| (path, Held::default())).collect();
        Brakes { shared, held, releases: HashMap::new(), stuck: HashSet::new(), decided_at: now() }
    }

    /// Releases every brake that these decisions do not keep.
    pub fn apply(&mut self, decisions: &[BrakeDecision]) {
        self.decided_at = now();
        let ended: Vec<(PathBuf, Work)> = self.releases.extract_if(|_, work| work.is_finished()).collect();
        ended.into_iter().for_each(|(path, work)| self.note_release(path, outcome(work)));
        let root = &self.shared.options.root;
        let pods = std::cell::LazyCell::new(|| cgroups::pods_by_uid(root));
        let mut before = std::mem::take(&mut self.held);
        for decision in decisions.iter().filter(|decision| decision.action != BrakeAction::Refuse) {
            let path = match &decision.subject {
                Braked::Pod { uid, .. } => pods.get(uid).cloned(),
                Braked::Daemon { cgroup } => Some(root.path(cgroups::MOUNT).join(cgroup)),
            };
            let Some(path) = path.filter(|path| !self.releases.contains_key(path)) else { continue };
            let held = before.remove(&path).unwrap_or_default();
            match decision.limit_bytes {
                Some(limit) => self.held.insert(path.clone(), self.keep(held, &path, decision, limit)),
                None => before.insert(path, held),
            };
        }
        before.into_iter().for_each(|(path, held)| self.begin_release(path, held));
    }

    fn begin_release(&mut self, path: PathBuf, held: Held) {
        held.released.store(true, Ordering::SeqCst);
        let cgroup = path.clone();
        match in_thread(move || release(&cgroup, held.write)) {
            Ok(work) => drop(self.releases.insert(path, work)),
            Err(error) => self.note_release(path, Err(error)),
        }
    }

    fn note_release(&mut self, path: PathBuf, outcome: Result<()>) {
        match outcome {
            Ok(()) => _ = self.stuck.remove(&path),
            Err(error) if self.stuck.insert(path.clone()) => {
                let message = format!(
                    "The brake on {} cannot be released: {error:#}. Run `swapwarden agent release` on the node, as root",
                    path.display()
                );
                tracing::error!("{message}");
                self.shared.metrics.count_brake("failed");
                self.shared.tell(Notice::on_node("BrakeFailed", &message));
            }
            Err(_) => {}
        }
    }

    /// Call it between rounds, which can fail or never come.
    pub fn release_if_unattended(&mut self) {
        if !self.held.is_empty() && now() - self.decided_at > UNATTENDED_SECONDS {
            tracing::warn!("the agent has not been able to decide for a minute, and releases its brakes");
            self.apply(&[]);
        }
    }

    fn keep(&self, mut held: Held, path: &Path, decision: &BrakeDecision, limit: u64) -> Held {
        let finished = held.write.take_if(|write| write.is_finished());
        let mut outcome = finished.map_or(Ok(()), outcome);
        let may_write =
            held.write.is_none() && held.failed_at.is_none_or(|failed| now() - failed > RETRY_SECONDS);
        if outcome.is_ok() && may_write && decision.current_limit_bytes != Some(limit) {
            let (root, path, released) =
                (self.shared.options.root.clone(), path.to_owned(), held.released.clone());
            let to_check = Some(decision.subject.clone()).filter(|_| decision.current_limit_bytes.is_none());
            let write = in_thread(move || set(&root, &path, to_check, limit, &released));
            outcome = write.map(|write| held.write = Some(write));
        }
        if let Err(error) = outcome
            && held.failed_at.replace(now()).is_none()
        {
            let message = format!(
                "{} cannot be braked: {error:#}. The agent goes on without that brake",
                decision.subject.key()
            );
            tracing::error!("{message}");
            self.shared.metrics.count_brake("failed");
            self.shared.tell(Notice::on_braked("BrakeFailed", &decision.subject, &message));
        }
        held
    }
}

/// The decider is ending, by a panic too. The main thread then calls [`release_all`].
impl Drop for Brakes<'_> {
    fn drop(&mut self) {
        self.held.values().for_each(|held| held.released.store(true, Ordering::SeqCst));
    }
}

fn set(
    root: &NodeRoot,
    path: &Path,
    to_check: Option<Braked>,
    limit: u64,
    released: &AtomicBool,
) -> Result<()> {
    if let Some(Braked::Daemon { cgroup }) = to_check
        && let Some(program) = daemons::vital_program(root, &cgroup)
    {
        bail!("{program} runs in it, and the node depends on that");
    }
    if released.load(Ordering::SeqCst) {
        return Ok(());
    }
    let record = brake::set(path, limit)?;
    record.filter(|_| released.load(Ordering::SeqCst)).map_or(Ok(()), |record| record.release(path))
}

/// A write that is under way has already put its value in force, so the value goes at once and the record after it.
fn release(path: &Path, write: Option<Work>) -> Result<()> {
    if let Some(write) = write {
        Record::at(path).map_or(Ok(()), |record| record.lift(path))?;
        // Whatever became of it, what it has left is undone next.
        drop(outcome(write));
    }
    Record::at(path).map_or(Ok(()), |record| record.release(path))
}

fn in_thread(work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Work> {
    Ok(thread::Builder::new().name("brake".into()).spawn(work)?)
}

fn outcome(work: Work) -> Result<()> {
    work.join().unwrap_or_else(|_| Err(anyhow!("the write panicked")))
}
