//! A node as it was read: its Kubernetes objects and its raw figures, joined as a sample.

pub mod input;
pub mod kube;
pub mod node_setup;
pub mod readings;
pub mod sample;
