//! Carries out a decision, in the node's cgroups and through the API server.

pub mod brakes;
pub mod evictor;
pub mod kill;
pub mod limits;
pub mod marks;
pub mod offloader;
pub mod opt_outs;
mod tolerations;
pub mod watchdog;
