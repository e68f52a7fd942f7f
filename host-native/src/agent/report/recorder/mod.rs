//! The flight recorder: the last minutes of rounds, saved around each brake, eviction, hold and kernel OOM kill.
//!
//! The decider only queues its round. One thread encodes rounds into the ring, and another writes
//! files, so that a stalled disk costs neither a decision nor the ring. A full queue drops.

mod incident;
mod ring;
pub mod store;

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use anyhow::Result;
use incident::Incidents;
use ring::Ring;
use swapwarden_core::decide::engine::Checkpoint;
use swapwarden_core::decide::guard::Ledger;
use swapwarden_core::node::input::capture::trim_pod;
use swapwarden_core::tools::recording::{self, Decided, Encoder, Header};

use crate::agent::shared::Shared;
use crate::agent::shared::round::Round;

const QUEUED_ROUNDS: usize = 8;
/// The ring's share of the agent's locked memory.
const RING_BYTES: usize = 2 << 20;

/// One gzip member of a recording.
pub type Line = Arc<[u8]>;

/// A round, with what else a replay needs.
pub struct Entry {
    pub round: Arc<Round>,
    pub header: Header,
    /// The engine's history before the round.
    pub checkpoint: Checkpoint,
    /// The ledger as the decision saw it.
    pub ledger: Ledger,
    pub fell_back: bool,
}

/// The decider's end.
pub struct Recorder {
    queue: SyncSender<(u64, Entry)>,
    rounds: u64,
}

impl Recorder {
    /// Never waits.
    pub fn record(&mut self, shared: &Shared, entry: Entry) {
        if self.queue.try_send((self.rounds, entry)).is_err() {
            shared.metrics.rounds_unrecorded.inc();
        }
        self.rounds += 1;
    }
}

/// The last minutes, for the server.
#[derive(Clone)]
pub struct Recent(Arc<Mutex<Ring>>);

impl Recent {
    fn with<T>(&self, work: impl FnOnce(&mut Ring) -> T) -> T {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Joined, they are a recording.
    pub fn lines(&self) -> Vec<Line> {
        self.with(|ring| ring.lines())
    }
}

pub fn start(shared: &Arc<Shared>) -> Result<(Recorder, Recent)> {
    let options = &shared.options.recorder;
    let recent = Recent(Arc::new(Mutex::new(Ring::new(RING_BYTES.min(options.file_bytes() / 2)))));
    let incidents = options.folder.clone().map(|folder| store::start(shared.clone(), folder)).transpose()?;
    let incidents = incidents.map(|store| Incidents::new(store, options.file_bytes()));
    let (queue, entries) = sync_channel(QUEUED_ROUNDS);
    let (shared, ring) = (shared.clone(), recent.clone());
    thread::Builder::new().name("recorder".into()).spawn(move || {
        if let Err(error) = run(&shared, entries, &ring, incidents) {
            tracing::error!(%error, "the recorder stopped");
        }
    })?;
    Ok((Recorder { queue, rounds: 0 }, recent))
}

fn run(
    shared: &Shared,
    entries: Receiver<(u64, Entry)>,
    recent: &Recent,
    mut incidents: Option<Incidents>,
) -> Result<()> {
    let mut encoder = Encoder::default();
    let (mut segment_header, mut expected) = (None, 0);
    for (number, Entry { round, header, checkpoint, ledger, fell_back }) in entries {
        let (mut sample, clock) = (round.sample.clone(), round.sample.clock);
        sample.pods.iter_mut().for_each(|pod| trim_pod(&mut pod.info, &round.annotations));
        let mut lines: Vec<Line> = Vec::new();
        // Only a segment's first round has the whole history, which a replay needs again after a gap.
        let follows_gap = std::mem::replace(&mut expected, number + 1) != number;
        let begins_segment = follows_gap
            || segment_header.as_ref() != Some(&header)
            || recent.with(|ring| ring.wants_segment(clock));
        if begins_segment {
            lines.push(encoder.header(&header)?.into());
            segment_header = Some(header);
        }
        let checkpoint = if begins_segment { checkpoint } else { checkpoint.abridged() };
        let decided = Decided::new(&round.decision, &sample);
        lines.push(
            encoder
                .round(recording::Round { number, checkpoint, ledger, fell_back, decided, sample })?
                .into(),
        );
        recent.with(|ring| ring.add(clock, begins_segment, &lines));
        if incidents.as_mut().is_some_and(|incidents| !incidents.follow(&round, lines, recent)) {
            shared.metrics.count_recording("failed");
        }
    }
    Ok(())
}
