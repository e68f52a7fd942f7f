//! From a sample to a decision: the config, the snapshot, the policy and the guard rails.

pub mod account;
mod brake_watch;
pub mod config;
mod consultation;
pub mod decision;
pub mod engine;
pub mod explain;
pub mod guard;
mod idleness;
mod offload_watch;
mod policies;
pub mod policy;
pub mod preview;
mod promises;
mod rates;
pub mod remedies;
pub mod remembered;
mod reprieves;
pub mod settings;
mod shortage;
mod sizes;
pub mod snapshot;
mod trends;
pub(crate) mod unquoted;
