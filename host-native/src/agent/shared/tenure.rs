//! Lets one agent at a time act on a node. Two would evict twice, and undo each other's brakes and taints.

use std::fs::{File, TryLockError};

use crate::node::{NodeRoot, cgroups};

/// A lock on the top of the cgroup tree, which every agent sees, in a pod or outside. It ends with its process.
pub struct Tenure(Option<File>);

impl Tenure {
    pub fn new(root: &NodeRoot) -> Tenure {
        Tenure(File::open(root.path(cgroups::MOUNT)).ok())
    }

    /// Whether no other agent acts on the node. One that `acts` keeps the others out from then on.
    pub fn is_alone(&self, acts: bool) -> bool {
        let Some(lock) = &self.0 else { return true };
        let is_taken = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        if !acts {
            let _ = lock.unlock();
        }
        !is_taken
    }
}
