//! The way from a node's raw figures to a decision, shared by every swapwarden host.
//!
//! ```text
//! documents, readings -> Sample -> Snapshot -> policy -> guard rails -> Decision
//! ```
//!
//! There is no I/O and no clock here, so the agent, a replay and a browser decide alike.
//!
//! The source has four layers: `base`, `node`, `decide` and `tools`. Each imports only those before it.

pub mod base;
pub mod decide;
pub mod node;
pub mod tools;
