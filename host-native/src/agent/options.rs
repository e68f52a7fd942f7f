//! The agent's flags.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use axum::http::Uri;
use swapwarden_core::kube::KubeletConfig;

use crate::limited::read_limited;
use crate::node::NodeRoot;
use crate::node::setup::kubelet::usual_paths;

const MOST_BYTES: usize = 1 << 20;

/// The agent's flags.
pub struct Options {
    /// The node's name.
    pub node: String,
    /// The config file.
    pub config: Option<PathBuf>,
    /// The agent's own pod.
    pub pod_uid: Option<String>,
    /// The node's `proc` and `sys`.
    pub root: NodeRoot,
    /// Where the kubelet's settings are.
    pub kubelet: KubeletSource,
    /// For metrics and health.
    pub listen: SocketAddr,
    /// For samples and recordings, on loopback.
    pub inspect_port: u16,
    /// Where recordings go.
    pub recorder: RecorderOptions,
}

/// The recorder's flags.
pub struct RecorderOptions {
    /// Where recordings are saved. With none, there is only the ring.
    pub folder: Option<PathBuf>,
    /// The most that they take there.
    pub limit_bytes: u64,
}

impl RecorderOptions {
    /// One long incident must not push out all earlier ones.
    pub(super) fn file_bytes(&self) -> usize {
        usize::try_from(self.limit_bytes / 4).unwrap_or(usize::MAX)
    }
}

/// Where the kubelet's settings are.
pub enum KubeletSource {
    /// In this file, or in one of the usual ones.
    File(Option<PathBuf>),
    /// At the kubelet's `/configz`, which also shows its flags and drop-in files.
    Configz {
        /// The kubelet's address, unless it is the one that the Node states.
        url: Option<Uri>,
        /// Its certificate is not checked.
        insecure: bool,
    },
}

impl KubeletSource {
    pub(super) fn paths(&self, root: &NodeRoot) -> Vec<PathBuf> {
        match self {
            KubeletSource::File(Some(path)) => vec![path.clone()],
            KubeletSource::File(None) => usual_paths(root),
            KubeletSource::Configz { .. } => Vec::new(),
        }
    }

    /// A file that was named must be good. A usual place may hold something else, such as a kubeconfig.
    pub(super) fn read_file(&self, root: &NodeRoot) -> Result<Option<KubeletConfig>> {
        let mut configs = self.paths(root).into_iter().map(|path| {
            KubeletConfig::parse(&read_limited(&path, MOST_BYTES)?)
                .map_err(|cause| anyhow!("{}: {cause}", path.display()))
        });
        if matches!(self, KubeletSource::File(Some(_))) {
            configs.next().transpose()
        } else {
            Ok(configs.find_map(Result::ok))
        }
    }
}
