//! swapwarden's native host: the wasmtime sandbox, the readers of a node's files, and the command line.

pub mod agent;
pub mod cli;
pub mod cluster;
mod dumps;
pub mod examples;
pub mod files;
pub mod kit;
mod limited;
pub mod node;
pub mod playground;
pub mod policies;
mod prometheus;
pub mod render;
pub mod sandbox;
