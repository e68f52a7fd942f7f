//! The way from a node's raw figures to a decision, shared by every swapwarden host.
//!
//! ```text
//! documents, readings -> Sample -> Snapshot -> policy -> guard rails -> Decision
//! ```
//!
//! There is no I/O and no clock here, so the agent, a replay and a browser decide alike.
//!
//! The source has four layers: `base`, `node`, `decide` and `tools`. Each imports only those before it.

mod base;
mod decide;
mod node;
mod tools;

pub use base::{api, quantity, syntax, text, units};
pub use decide::{config, decision, engine, explain, guard, policy, preview, settings, snapshot};
pub use node::{input, kube, node_setup, readings, sample};
pub use tools::{anonymize, doctor, plan, policy_test, recording, replay};
