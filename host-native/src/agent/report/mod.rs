//! Tells the operator what the agent found and did: the log, Events and recordings.

pub mod checkup;
pub mod decisions;
pub mod events;
pub mod explain;
pub mod gaps;
pub mod recorder;
pub mod remedies;
mod repeats;
pub mod shadow;
