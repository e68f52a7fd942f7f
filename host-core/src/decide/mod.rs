//! From a sample to a decision: the config, the snapshot, the policy and the guard rails.

pub mod config;
pub mod decision;
pub mod engine;
pub mod explain;
pub mod guard;
pub mod policy;
mod rates;
mod reprieves;
pub mod settings;
pub mod snapshot;
mod trends;
