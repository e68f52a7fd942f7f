//! Follows what the decider needs beside the node's own figures: pods, the Node, the kubelet's settings and the config.

pub mod configz;
pub mod kubelet_files;
pub mod loader;
mod stamp;
pub mod succession;
pub mod watch;
