//! Kubernetes objects, cut down to what decisions need.

pub mod annotations;
mod kubelet_config;
mod node;
mod object;
mod pod;
mod resources;
mod summary;
mod workload;
mod written;

pub use kubelet_config::{KubeletConfig, RawKubeletConfig};
pub use node::{NodeInfo, states_swap, version};
pub use object::read_object;
pub use pod::{ContainerInfo, PodInfo};
pub use resources::at_once;
pub use summary::Summary;
pub use workload::Workload;
pub use written::{WRITTEN, Written};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

fn unix_seconds(time: &Time) -> f64 {
    time.0.as_millisecond() as f64 / 1000.0
}
