//! Sets and releases the brakes, caps and freezes that a decision asks for. A write can block for as long as the
//! kernel reclaims, so each has a thread of its own.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow, bail};
use swapwarden_core::decide::remedies::{BrakeAction, BrakeDecision, Braked};

use crate::agent::shared::notice::Notice;
use crate::agent::shared::{Shared, now};
use crate::node::control::{Control, Record};
use crate::node::{NodeRoot, cgroups, daemons};

const RETRY_SECONDS: f64 = 30.0;

/// One control of one cgroup.
type Place = (PathBuf, Control);

/// All that this agent or an earlier one has set.
fn restrained(root: &NodeRoot) -> impl Iterator<Item = (Place, Record)> + use<> {
    let all =
        cgroups::pods_by_uid(root).into_values().chain(daemons::find(root).into_iter().map(|(_, path)| path));
    let places = all.flat_map(|path| Control::RESTRAINTS.map(|control| (path.clone(), control)));
    places.filter_map(|(path, control)| control.record(&path).map(|record| ((path, control), record)))
}

/// Releases every brake on the node, and returns how many there were. One that fails does not keep the others.
pub fn release_all(root: &NodeRoot) -> Result<usize> {
    let mut released = HashSet::new();
    let outcomes: Vec<Result<()>> = restrained(root)
        .map(|((path, control), record)| {
            released.insert(path.clone());
            control.release(&path, record).map_err(|error| error.context(path.display().to_string()))
        })
        .collect();
    outcomes.into_iter().collect::<Result<()>>().map(|()| released.len())
}

type Work = JoinHandle<Result<()>>;

#[derive(Default)]
struct Held {
    write: Option<Work>,
    /// Tells a write that is under way to undo itself.
    released: Arc<AtomicBool>,
    failed_at: Option<f64>,
}

/// What is set, or on its way.
pub struct Brakes<'a> {
    shared: &'a Shared,
    held: HashMap<Place, Held>,
    /// A place gets no new value until its release has ended, or the two would undo each other.
    releases: HashMap<Place, Work>,
    /// Those whose release has failed, which is said once.
    stuck: HashSet<Place>,
}

/// Each control's wanted value, and the one in force.
fn values(decision: &BrakeDecision) -> [(Control, Option<u64>, Option<u64>); 3] {
    // A reading shows a cap or a freeze only beside a brake, so neither is set before that is in force.
    let is_braked = decision.current_limit_bytes.is_some();
    [
        (Control::Brake, decision.limit_bytes, decision.current_limit_bytes),
        (Control::Cap, decision.cap_bytes.filter(|_| is_braked), decision.current_cap_bytes),
        (Control::Freeze, (decision.freeze && is_braked).then_some(0), decision.frozen.then_some(0)),
    ]
}

impl<'a> Brakes<'a> {
    /// Takes over what an earlier agent has left. Releasing a leak before the first decision could end the node.
    pub fn adopt(shared: &'a Shared) -> Brakes<'a> {
        let held = restrained(&shared.options.root).map(|(place, _)| (place, Held::default())).collect();
        Brakes { shared, held, releases: HashMap::new(), stuck: HashSet::new() }
    }

    /// Releases all that these decisions do not keep.
    pub fn apply(&mut self, decisions: &[BrakeDecision]) {
        let ended: Vec<(Place, Work)> = self.releases.extract_if(|_, work| work.is_finished()).collect();
        ended.into_iter().for_each(|(place, work)| self.note_release(place, outcome(work)));
        let root = &self.shared.options.root;
        let pods = std::cell::LazyCell::new(|| cgroups::pods_by_uid(root));
        let mut before = std::mem::take(&mut self.held);
        for decision in decisions.iter().filter(|decision| decision.action != BrakeAction::Refuse) {
            let path = match &decision.subject {
                Braked::Pod { uid, .. } => pods.get(uid).cloned(),
                Braked::Daemon { cgroup } => Some(root.path(cgroups::MOUNT).join(cgroup)),
            };
            let Some(path) = path else { continue };
            for (control, wanted, current) in values(decision) {
                let place = (path.clone(), control);
                if self.releases.contains_key(&place) {
                    continue;
                } else if let Some(wanted) = wanted {
                    let held = before.remove(&place).unwrap_or_default();
                    let held =
                        self.keep(held, &place, decision, Some(wanted).filter(|_| current != Some(wanted)));
                    self.held.insert(place, held);
                } else if current.is_some() {
                    before.entry(place).or_default();
                }
            }
        }
        before.into_iter().for_each(|(place, held)| self.begin_release(place, held));
    }

    fn begin_release(&mut self, place: Place, held: Held) {
        held.released.store(true, Ordering::SeqCst);
        let own = place.clone();
        match in_thread(move || release(&own, held.write)) {
            Ok(work) => drop(self.releases.insert(place, work)),
            Err(error) => self.note_release(place, Err(error)),
        }
    }

    /// One that has failed is tried again in the next round.
    fn note_release(&mut self, place: Place, outcome: Result<()>) {
        if outcome.is_err() {
            self.held.entry(place.clone()).or_default();
        }
        match outcome {
            Ok(()) => _ = self.stuck.remove(&place),
            Err(error) if self.stuck.insert(place.clone()) => {
                let message = format!(
                    "The brake on {} cannot be released: {error:#}. Run `swapwarden agent release` on the node, as root",
                    place.0.display()
                );
                tracing::error!("{message}");
                self.shared.metrics.count_brake("failed");
                self.shared.tell(Notice::on_node("BrakeFailed", &message));
            }
            Err(_) => {}
        }
    }

    /// `change` is the value to write, unless it is in force.
    fn keep(&self, mut held: Held, place: &Place, decision: &BrakeDecision, change: Option<u64>) -> Held {
        let finished = held.write.take_if(|write| write.is_finished());
        let mut outcome = finished.map_or(Ok(()), outcome);
        let may_write =
            held.write.is_none() && held.failed_at.is_none_or(|failed| now() - failed > RETRY_SECONDS);
        if let Some(limit) = change.filter(|_| outcome.is_ok() && may_write) {
            let (root, place, released) =
                (self.shared.options.root.clone(), place.clone(), held.released.clone());
            let to_check = Some(decision.subject.clone()).filter(|_| decision.current_limit_bytes.is_none());
            let write = in_thread(move || set(&root, &place, to_check, limit, &released));
            outcome = write.map(|write| held.write = Some(write));
        }
        if let Err(error) = outcome
            && held.failed_at.replace(now()).is_none()
        {
            let message = format!(
                "{} cannot be braked: {error:#}. The agent goes on without that",
                decision.subject.key()
            );
            tracing::error!("{message}");
            self.shared.metrics.count_brake("failed");
            self.shared.tell(Notice::on_braked("BrakeFailed", &decision.subject, &message));
        }
        held
    }
}

/// The decider is ending, by a panic too. Unless it hands over, the main thread then calls [`release_all`].
impl Drop for Brakes<'_> {
    fn drop(&mut self) {
        let is_released = !self.shared.is_handing_over();
        self.held.values().for_each(|held| held.released.store(is_released, Ordering::SeqCst));
    }
}

fn set(
    root: &NodeRoot,
    (path, control): &Place,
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
    let record = control.set(path, limit)?;
    record.filter(|_| released.load(Ordering::SeqCst)).map_or(Ok(()), |record| control.release(path, record))
}

/// A write that is under way has already put its value in force, so the value goes at once and the record after it.
fn release((path, control): &Place, write: Option<Work>) -> Result<()> {
    if let Some(write) = write {
        control.record(path).map_or(Ok(()), |record| control.lift(path, record))?;
        // Whatever became of it, what it has left is undone next.
        drop(outcome(write));
    }
    control.record(path).map_or(Ok(()), |record| control.release(path, record))
}

fn in_thread(work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Work> {
    Ok(thread::Builder::new().name("brake".into()).spawn(work)?)
}

fn outcome(work: Work) -> Result<()> {
    work.join().unwrap_or_else(|_| Err(anyhow!("the write panicked")))
}
