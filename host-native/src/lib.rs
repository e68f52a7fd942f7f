//! swapwarden's native host: the wasmtime sandbox, the readers of a node's files, and the command line.

pub mod admission;
pub mod agent;
pub mod cli;
pub mod cluster;
pub mod kit;
pub mod node;
pub mod render;
pub mod sandbox;
