//! The agent's flags.

use std::net::SocketAddr;
use std::path::PathBuf;

use axum::http::Uri;

use crate::node::NodeRoot;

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
    /// Where its history is kept.
    pub state_folder: PathBuf,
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
    /// In this file, or where the running kubelet's flags say, with its drop-ins and those flags.
    File(Option<PathBuf>),
    /// At the kubelet's `/configz`.
    Configz {
        /// The kubelet's address, unless it is the one that the Node states.
        url: Option<Uri>,
        /// Its certificate is not checked.
        insecure: bool,
        /// The namespace and name of a service account whose token it gets, in place of the agent's own.
        reader: Option<(String, String)>,
    },
}
