//! End-to-end tests: the built binary, and the built components under wasmtime.
#![allow(clippy::unwrap_used, reason = "a test's helper may panic")]

mod agent;
mod bad_input;
mod cache;
mod capture_format;
mod captures;
mod deploy;
mod distributions;
mod doctor;
mod fallback;
mod flight_recorder;
mod guard_rails;
mod held_memory;
mod input_forms;
mod kit;
mod kubelet_rules;
mod large_input;
mod layout;
mod live_cluster;
mod node_files;
mod output;
mod plan;
mod properties;
mod remembered;
mod replay;
mod search;
mod spelling;
mod support;
mod traces;
mod triggers;
