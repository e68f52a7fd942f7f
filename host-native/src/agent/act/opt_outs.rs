//! Keeps the pods that opt out away from swap, from their first page on.
//!
//! The limit is on the pod's own cgroup. That exists before any of its containers, outlasts their restarts, and holds
//! a sandbox too. A new pod's cgroup has no swap until a round has found that the pod does not opt out. This runs on a
//! thread of its own, which the kernel wakes when a cgroup is made or such a limit is overwritten.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use swapwarden_core::base::api::Limit;
use swapwarden_core::decide::config::Mode;

use crate::agent::shared::notice::Notice;
use crate::agent::shared::{Shared, now};
use crate::node::cgroups;
use crate::node::control::Control;

const SWEEP: Duration = Duration::from_secs(5);
/// A node with many pods can run out of inotify's instances or watches.
const UNWATCHED_SWEEP: Duration = Duration::from_millis(100);
/// A runtime writes a container's limits within this time of making its cgroup.
const SETTLING: Duration = Duration::from_secs(1);

/// A pod's cgroup.
#[derive(Clone, Copy)]
struct Seen {
    /// It is to have no swap; `None` for one that was there first, and that no round has decided on.
    is_closed: Option<bool>,
    has_failed: bool,
}

struct Keeper<'a> {
    shared: &'a Shared,
    watcher: Option<OwnedFd>,
    /// After a boot, there is nothing to watch until the kubelet has started.
    has_kubepods: bool,
    /// `None` until the first sweep in a mode that writes.
    seen: Option<HashMap<PathBuf, Seen>>,
}

pub fn run(shared: &Shared) {
    let watcher = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
    let (mut keeper, mut round_at) = (Keeper { shared, watcher, has_kubepods: false, seen: None }, None);
    while !shared.is_stopping() {
        keeper.sweep();
        let pause = match round_at {
            _ if keeper.seen.is_some() && (keeper.watcher.is_none() || !keeper.has_kubepods) => {
                UNWATCHED_SWEEP
            }
            Some(_) => SETTLING,
            None => SWEEP,
        };
        shared
            .opt_outs_changed
            .wait(keeper.watcher.as_ref().map(|one| PollFd::new(one, PollFlags::IN)), pause);
        // A new container's grant must not wait for a calm node's next round.
        if round_at.take_if(|at| now() >= *at).is_some() {
            shared.waker.wake();
        }
        while keeper.watcher.as_ref().is_some_and(|one| rustix::io::read(one, &mut [0; 4096]).is_ok()) {
            round_at.get_or_insert(now() + SETTLING.as_secs_f64());
        }
    }
}

impl Keeper<'_> {
    fn sweep(&mut self) {
        let before = self.seen.take();
        if matches!(self.shared.acting_mode(), None | Some(Mode::Observe)) {
            return;
        }
        let (decided, mut seen) = (self.shared.progress().opt_outs.clone(), HashMap::new());
        let kubepods = cgroups::kubepods(&self.shared.options.root);
        self.has_kubepods = kubepods.is_some();
        // A watch comes before the look that it stands in for, so that no change falls between them.
        for parent in kubepods.iter().flat_map(|kubepods| cgroups::pods_parents(kubepods)) {
            self.watch(&parent, WatchFlags::CREATE);
        }
        for (uid, cgroup) in kubepods.iter().flat_map(|kubepods| cgroups::pods(kubepods)) {
            let earlier = before.as_ref().and_then(|before| before.get(&cgroup)).copied();
            if earlier.is_none() {
                self.watch(&cgroup, WatchFlags::CREATE);
            }
            let is_new_or_ours = || before.is_some() || Control::Swap.record(&cgroup).is_some();
            let Seen { is_closed: was_closed, has_failed } = earlier
                .unwrap_or_else(|| Seen { is_closed: is_new_or_ours().then_some(true), has_failed: false });
            let is_closed = decided.get(&uid).copied().or(was_closed);
            let outcome = match is_closed {
                Some(true) => self.close(&uid, &cgroup),
                Some(false) if was_closed != is_closed || has_failed => open(&cgroup),
                _ => Ok(()),
            };
            // A cgroup that is being made or removed can fail once.
            let error = outcome.err().filter(|_| cgroup.join(Control::Swap.file()).exists());
            if let Some(error) = error.as_ref().filter(|_| !has_failed) {
                let message =
                    format!("the opt-out of swap in {} cannot be changed: {error:#}", cgroup.display());
                tracing::error!("{message}");
                self.shared.metrics.count_limit_write("failed");
                self.shared.tell(Notice::on_node("SwapOptOutFailed", &message));
            }
            seen.insert(cgroup, Seen { is_closed, has_failed: error.is_some() });
        }
        self.seen = Some(seen);
    }

    fn close(&mut self, uid: &str, cgroup: &Path) -> Result<()> {
        self.watch(&cgroup.join(Control::Swap.file()), WatchFlags::MODIFY);
        if Control::Swap.read(cgroup)? != Some(Limit::Bytes(0)) {
            Control::Swap.set(cgroup, 0)?;
            tracing::info!(uid, "a pod is kept from swap");
        }
        Ok(())
    }

    fn watch(&mut self, path: &Path, events: WatchFlags) {
        let failure = self.watcher.as_ref().and_then(|one| inotify::add_watch(one, path, events).err());
        if let Some(error) = failure.filter(|_| path.exists()) {
            tracing::warn!(%error, "the cgroups cannot be watched, so they are read ten times a second");
            self.watcher = None;
        }
    }
}

fn open(cgroup: &Path) -> Result<()> {
    Control::Swap.record(cgroup).map_or(Ok(()), |record| Control::Swap.release(cgroup, record))
}
