//! The folder of saved recordings, and the thread that writes it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use super::Line;
use crate::agent::shared::Shared;
use crate::cluster::{SavedRecording, is_recording_name};

/// A minute of rounds under pressure. The ring holds the same lines, so they cost no more memory.
const QUEUED_ORDERS: usize = 256;
/// A node that hangs may be reset, and its last seconds are the ones that matter.
const SYNC_EVERY: Duration = Duration::from_secs(2);

pub enum Order {
    Begin { cause: &'static str, lines: Vec<Line> },
    Append(Vec<Line>),
    End,
}

struct OpenFile {
    file: File,
    synced: Option<Instant>,
}

pub fn start(shared: Arc<Shared>, folder: PathBuf) -> io::Result<SyncSender<Order>> {
    let (sender, orders) = sync_channel(QUEUED_ORDERS);
    thread::Builder::new().name("recording-store".into()).spawn(move || {
        let mut open = None;
        for order in orders {
            open = carry_out(&shared, &folder, open, order).unwrap_or_else(|error| {
                shared.metrics.count_recording("failed");
                tracing::warn!(folder = %folder.display(), %error, "a recording was cut off");
                None
            });
        }
    })?;
    Ok(sender)
}

fn carry_out(
    shared: &Shared,
    folder: &Path,
    open: Option<OpenFile>,
    order: Order,
) -> io::Result<Option<OpenFile>> {
    match (order, open) {
        (Order::Begin { cause, lines }, _) => {
            let options = &shared.options.recorder;
            fs::create_dir_all(folder)?;
            shrink(folder, options.limit_bytes - options.file_bytes() as u64)?;
            let name = format!("{}-{cause}.jsonl.gz", Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"));
            let file =
                OpenOptions::new().write(true).create_new(true).mode(0o600).open(folder.join(&name))?;
            let open = append(OpenFile { file, synced: None }, &lines)?;
            shared.metrics.count_recording("saved");
            tracing::info!(recording = name, cause, "recording saved");
            Ok(Some(open))
        }
        (Order::Append(lines), Some(open)) => append(open, &lines).map(Some),
        (Order::End, Some(open)) => open.file.sync_data().map(|()| None),
        (_, None) => Ok(None),
    }
}

fn append(mut open: OpenFile, lines: &[Line]) -> io::Result<OpenFile> {
    lines.iter().try_for_each(|line| open.file.write_all(line))?;
    if open.synced.is_none_or(|synced| synced.elapsed() >= SYNC_EVERY) {
        open.file.sync_data()?;
        open.synced = Some(Instant::now());
    }
    Ok(open)
}

/// Deletes the oldest recordings until the rest fit in `bytes`.
fn shrink(folder: &Path, bytes: u64) -> io::Result<()> {
    let mut kept: u64 = 0;
    for recording in list(folder)?.iter().rev() {
        kept = kept.saturating_add(recording.size_bytes);
        if kept > bytes {
            fs::remove_file(folder.join(&recording.name))?;
        }
    }
    Ok(())
}

/// The recordings, oldest first. Other files are neither counted nor touched.
pub fn list(folder: &Path) -> io::Result<Vec<SavedRecording>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let recordings = entries.flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok().filter(|name| is_recording_name(name))?;
        Some(SavedRecording { name, size_bytes: entry.metadata().ok().filter(fs::Metadata::is_file)?.len() })
    });
    let mut recordings: Vec<SavedRecording> = recordings.collect();
    recordings.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(recordings)
}
