//! The file in which the agent leaves its history for its successor. A file that cannot be read or written costs
//! only the history.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use anyhow::Error;
use k8s_openapi::jiff::Timestamp;
use swapwarden_core::decide::engine::Engine;
use swapwarden_core::decide::guard::Ledger;
use swapwarden_core::decide::remembered::{Moment, Remembered};

use super::options::Options;
use super::shared::now;
use crate::sandbox::limited::read_limited;

const FILE: &str = "history.json";
/// That of a node with 250 pods takes about 200 KiB.
const MOST_BYTES: usize = 16 << 20;

pub struct HistoryFile {
    path: PathBuf,
    boot: String,
    saved_at: f64,
    /// A disk that hangs must not hold up a round, so a thread does the writing.
    queue: SyncSender<Remembered>,
    writer: JoinHandle<()>,
}

impl HistoryFile {
    pub fn open(options: &Options) -> io::Result<HistoryFile> {
        let path = options.state_folder.join(FILE);
        let boot =
            fs::read_to_string(options.root.path("proc/sys/kernel/random/boot_id")).unwrap_or_default();
        let (queue, queued) = sync_channel(1);
        let target = path.clone();
        let writer = thread::Builder::new().name("history".into()).spawn(move || {
            let mut has_failed = false;
            for history in queued {
                let failure = write(&target, &history).err();
                if let Some(error) = failure.as_ref().filter(|_| !has_failed) {
                    tracing::warn!(file = %target.display(), %error, "the history is not saved, so a restart loses it");
                }
                has_failed = failure.is_some();
            }
        })?;
        Ok(HistoryFile { path, boot: boot.trim().into(), saved_at: f64::NEG_INFINITY, queue, writer })
    }

    /// Gives new engines the last agent's history, and returns the ledger to go on with.
    pub fn restore(&self, engine: &mut Engine, shadow: Option<&mut Engine>) -> Ledger {
        if !self.path.exists() {
            return Ledger::watching();
        }
        match read_limited(&self.path, MOST_BYTES)
            .and_then(|bytes| Remembered::read(&bytes).map_err(Error::msg))
        {
            Ok(history) => {
                tracing::info!(file = %self.path.display(), "history read");
                if let Some(shadow) = shadow {
                    history.restore(shadow, &self.moment());
                }
                history.restore(engine, &self.moment())
            }
            Err(error) => {
                let error = format!("{error:#}");
                tracing::warn!(file = %self.path.display(), error, "the history is damaged, so it starts anew");
                Ledger::watching()
            }
        }
    }

    pub fn save_if_due(&mut self, engine: &Engine, ledger: &Ledger, is_short: bool) {
        if now() - self.saved_at >= Remembered::saved_every(is_short)
            && self.queue.try_send(Remembered::new(engine, ledger, self.moment())).is_ok()
        {
            self.saved_at = now();
        }
    }

    /// Saves once more, and waits for that.
    pub fn close(self, engine: &Engine, ledger: &Ledger) {
        let _ = self.queue.send(Remembered::new(engine, ledger, self.moment()));
        drop(self.queue);
        let _ = self.writer.join();
    }

    fn moment(&self) -> Moment {
        Moment { boot: self.boot.clone(), clock: now(), unix_time: Timestamp::now().as_second() as f64 }
    }
}

/// Whole or not at all. A crash of the node leaves little worth keeping, so nothing is synced.
fn write(path: &Path, history: &Remembered) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = path.with_extension("new");
    let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(&serde_json::to_vec(history)?)?;
    fs::rename(draft, path)
}
