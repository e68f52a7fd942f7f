//! What is built on decisions, and takes no part in making one.

pub mod anonymize;
pub mod doctor;
pub mod plan;
pub mod policy_test;
pub mod recording;
pub mod replay;
