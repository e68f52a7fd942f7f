//! Takes the steps of offloading. A write to `memory.reclaim` blocks until the pages are on disk, so a thread does it.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use rustix::process::setpriority_process;
use swapwarden_core::decide::decision::Decision;
use swapwarden_core::decide::remedies::PodOffload;

use crate::agent::shared::Shared;
use crate::agent::shared::notice::Notice;
use crate::node::cgroups;
use crate::node::kernel_file::KernelFile;

/// Behind the pods, unlike the rest of the agent: the writer does the kernel's work of reclaim.
const NICENESS: i32 = 5;

/// What the thread and the decider share.
#[derive(Default)]
struct Progress {
    written: AtomicU64,
    called_off: AtomicBool,
}

#[derive(Default)]
pub struct Offloader {
    steps: Option<JoinHandle<Result<()>>>,
    progress: Arc<Progress>,
    has_failed: bool,
}

impl Offloader {
    /// What has gone to swap since this was last asked.
    pub fn take_written(&self) -> u64 {
        self.progress.written.swap(0, Ordering::Relaxed)
    }

    /// Leaves out the steps that are still waiting.
    pub fn call_off(&self) {
        self.progress.called_off.store(true, Ordering::Relaxed);
    }

    /// While the last round's steps are under way, this round's are left out.
    pub fn apply(&mut self, shared: &Shared, decision: &Decision) {
        let finished = self.steps.take_if(|steps| steps.is_finished()).and_then(|steps| steps.join().ok());
        let mut outcome = finished.unwrap_or(Ok(()));
        let due: Vec<&PodOffload> =
            decision.offload.iter().flat_map(|all| &all.pods).filter(|pod| pod.bytes > 0).collect();
        if decision.offload.is_none() {
            self.call_off();
        } else if self.steps.is_none() && !due.is_empty() {
            let mut paths = cgroups::pods_by_uid(&shared.options.root);
            let steps: Vec<(PathBuf, u64)> =
                due.iter().filter_map(|pod| Some((paths.remove(&pod.uid)?, pod.bytes))).collect();
            let progress = self.progress.clone();
            progress.called_off.store(false, Ordering::Relaxed);
            let started =
                thread::Builder::new().name("offload".into()).spawn(move || take(&steps, &progress));
            outcome = outcome.and(started.map(|thread| self.steps = Some(thread)).map_err(Into::into));
        }
        if let Err(error) = outcome
            && !std::mem::replace(&mut self.has_failed, true)
        {
            let message = format!("cold memory cannot be offloaded: {error:#}");
            tracing::error!("{message}");
            shared.tell(Notice::on_node("OffloadFailed", &message));
        }
    }
}

/// One pod that fails does not keep the others from their steps.
fn take(steps: &[(PathBuf, u64)], progress: &Progress) -> Result<()> {
    let _ = setpriority_process(None, NICENESS);
    let swap = |cgroup: &Path| KernelFile::read(cgroup.join("memory.swap.current")).ok()?.number().ok()?;
    let mut all = Ok(());
    for (cgroup, bytes) in steps.iter().take_while(|_| !progress.called_off.load(Ordering::Relaxed)) {
        let before = swap(cgroup);
        let outcome = reclaim(cgroup, *bytes);
        let written = swap(cgroup).zip(before).map_or(0, |(after, before)| after.saturating_sub(before));
        progress.written.fetch_add(written, Ordering::Relaxed);
        match outcome {
            // The kernel fell short, or the pod has gone.
            Err(error) if error.kind() == ErrorKind::WouldBlock || !cgroup.exists() => {}
            outcome => all = all.and(outcome.context("memory.reclaim, which needs Linux 5.19")),
        }
    }
    all
}

/// The highest swappiness spares the pod's own programs in the page cache. Before Linux 6.11 it cannot be given.
fn reclaim(cgroup: &Path, bytes: u64) -> io::Result<()> {
    let write = |text: String| {
        File::options()
            .write(true)
            .truncate(true)
            .open(cgroup.join("memory.reclaim"))?
            .write_all(text.as_bytes())
    };
    match write(format!("{bytes} swappiness=200")) {
        Err(error) if error.kind() == ErrorKind::InvalidInput => write(bytes.to_string()),
        outcome => outcome,
    }
}
