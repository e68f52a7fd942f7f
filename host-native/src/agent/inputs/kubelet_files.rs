//! Follows the kubelet's config on the node's disk, through the reader that `doctor` uses.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use swapwarden_core::node::kube::KubeletConfig;

use super::stamp::{Stamp, stamp};
use crate::agent::options::KubeletSource;
use crate::agent::shared::notice::Notice;
use crate::agent::shared::{Shared, now};
use crate::node::setup::kubelet::{Invocation, MAX_CONFIG_BYTES};
use crate::sandbox::limited::read_limited;

/// Finding the kubelet walks the process table.
const SEARCH_SECONDS: f64 = 60.0;

/// A file that the operator named has to be a kubelet's config.
pub fn check(source: &KubeletSource) -> Result<()> {
    if let KubeletSource::File(Some(path)) = source {
        KubeletConfig::parse(&read_limited(path, MAX_CONFIG_BYTES)?)
            .map_err(|cause| anyhow!("{}: {cause}", path.display()))?;
    }
    Ok(())
}

#[derive(Default)]
pub struct KubeletFiles {
    kubelet: Invocation,
    searched_at: Option<f64>,
    stamps: Vec<(PathBuf, Stamp)>,
    complaint: Option<String>,
}

impl KubeletFiles {
    /// Reads the config again if it may have changed. What cannot be read whole is unknown.
    pub fn refresh(&mut self, shared: &Shared) {
        let (KubeletSource::File(stated), root) = (&shared.options.kubelet, &shared.options.root) else {
            return;
        };
        let stamps = |kubelet: &Invocation| -> Vec<(PathBuf, Stamp)> {
            kubelet.files(root).into_iter().map(|path| (path.clone(), stamp(&path))).collect()
        };
        let is_fresh = self.searched_at.is_some_and(|time| now() - time < SEARCH_SECONDS);
        if is_fresh && stamps(&self.kubelet) == self.stamps {
            return;
        }
        let found = Invocation::find(root).with_file(stated.clone());
        // A kubelet that is restarting will have the flags that it had.
        if found.is_running() || !self.kubelet.is_running() {
            self.kubelet = found;
        }
        (self.searched_at, self.stamps) = (Some(now()), stamps(&self.kubelet));
        let read = self.kubelet.config(root);
        let complaint = read.as_ref().err().map(|error| {
            format!("the kubelet's config is unknown, so no swap limit but an opt-out is written: {error:#}")
        });
        if let Some(message) = complaint.as_ref().filter(|_| complaint != self.complaint) {
            tracing::warn!("{message}");
            shared.tell(Notice::on_node("KubeletConfigUnknown", message));
        }
        self.complaint = complaint;
        let config = read.unwrap_or_default();
        if std::mem::replace(&mut shared.cluster().kubelet, config.clone()) != config {
            shared.waker.wake();
        }
    }
}
