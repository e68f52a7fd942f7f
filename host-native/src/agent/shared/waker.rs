//! Sleeps until a timer runs out, another thread calls, or the kernel reports a memory stall.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use crate::node::{NodeRoot, cgroups};

/// 100 ms of stall within 2 s. Without CAP_SYS_RESOURCE the window must be a multiple of 2 s.
const PSI_TRIGGER: &[u8] = b"some 100000 2000000\0";

/// Ends another thread's `poll`.
pub struct Bell(OwnedFd);

impl Bell {
    pub fn new() -> io::Result<Bell> {
        Ok(Bell(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub fn ring(&self) {
        // It fails only when it has been rung already.
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    /// Sleeps until it rings or `other` is ready. Returns what `other` is ready for, or `None` if the time ran out.
    pub fn wait(&self, other: Option<PollFd>, most: Duration) -> Option<PollFlags> {
        let mut sources: Vec<PollFd> =
            [PollFd::new(&self.0, PollFlags::IN)].into_iter().chain(other).collect();
        let woken = poll(&mut sources, Timespec::try_from(most).ok().as_ref()).is_ok_and(|ready| ready > 0);
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
        woken.then(|| sources.get(1).map_or(PollFlags::empty(), PollFd::revents))
    }
}

pub struct Waker {
    bell: Bell,
    stall: Option<File>,
}

impl Waker {
    pub fn new(root: &NodeRoot) -> Result<Waker> {
        // This machine's stalls say nothing about a copy of a node's files.
        let stall = root.is_live().then(|| psi_trigger(root)).transpose().unwrap_or_else(|error| {
            tracing::warn!(%error, "the kernel allows no PSI trigger, so only the timer wakes the agent");
            None
        });
        Ok(Waker { bell: Bell::new()?, stall })
    }

    pub fn wake(&self) {
        self.bell.ring();
    }

    /// Whether something other than the timer ended the sleep.
    pub fn sleep(&self, most: Duration) -> bool {
        let ready =
            self.bell.wait(self.stall.as_ref().map(|trigger| PollFd::new(trigger, PollFlags::PRI)), most);
        if ready.is_some_and(|ready| ready.contains(PollFlags::ERR)) {
            // A trigger whose source has gone is always ready.
            std::thread::sleep(most);
        }
        ready.is_some()
    }
}

/// A container's view of the host's `/proc` is read-only, but its own shows the same machine. AppArmor can forbid
/// that one, and then the root cgroup's file serves.
fn psi_trigger(root: &NodeRoot) -> io::Result<File> {
    let arm = |path: &Path| {
        let mut file = File::options().read(true).write(true).open(path)?;
        file.write_all(PSI_TRIGGER)?;
        tracing::info!(path = %path.display(), "the PSI trigger is armed");
        io::Result::Ok(file)
    };
    arm(Path::new("/proc/pressure/memory"))
        .or_else(|_| arm(&root.path(cgroups::MOUNT).join("memory.pressure")))
}
