//! Keeps the agent running through the shortage that it watches.

use anyhow::{Result, ensure};
use rustix::mm::{MlockAllFlags, mlockall};
use rustix::process::{Resource, getrlimit, setpriority_process};
use rustix::thread::{CapabilitySet, capabilities};

/// Ahead of pods that keep every core busy, as far as the agent's cgroup allows.
const NICENESS: i32 = -10;

/// Does what its privileges allow, and says what they do not.
pub fn engage() {
    if let Err(error) = lock_memory() {
        tracing::warn!(%error, "memory is not locked, so the agent can be swapped out: give it CAP_IPC_LOCK");
    }
    if let Err(error) = std::fs::write("/proc/self/oom_score_adj", "-1000") {
        tracing::warn!(%error, "the OOM killer can take the agent: give it CAP_SYS_RESOURCE");
    }
    // Threads inherit it. Without CAP_SYS_NICE the agent merely takes its turn.
    let _ = setpriority_process(None, NICENESS);
}

fn lock_memory() -> Result<()> {
    // Under a limit the lock could succeed, and a policy's address space then fail to map.
    let unlimited = getrlimit(Resource::Memlock).current.is_none();
    ensure!(
        unlimited || capabilities(None)?.effective.contains(CapabilitySet::IPC_LOCK),
        "locked memory is limited"
    );
    // On fault: locking all at once would pin every page of the binary and of each thread's stack.
    Ok(mlockall(MlockAllFlags::CURRENT | MlockAllFlags::FUTURE | MlockAllFlags::ONFAULT)?)
}

/// Once glibc has freed a large block, such as a policy's code, it lets each thread keep twice that unused,
/// and here it would stay locked. A fixed threshold stops that.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "no safe crate sets it")]
pub fn give_back_freed_memory() {
    const OWN_MAPPING_BYTES: i32 = 128 << 10;
    // SAFETY: it takes no pointer, and the agent calls this before it starts a thread.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, OWN_MAPPING_BYTES) };
}
