//! Nodes that are not live: a user's files and folders, and the embedded examples.

pub mod dumps;
pub mod example_fleet;
pub mod examples;
pub mod files;
