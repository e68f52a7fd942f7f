//! The policy kit: what an author needs to start, test and examine a policy.

pub mod candidate;
pub mod conformance;
pub mod inspection;
pub mod report;
pub mod runner;
pub mod scaffold;
pub mod suite;
