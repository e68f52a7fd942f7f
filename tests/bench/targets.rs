//! Measures what swapwarden costs against its targets. A miss is reported, and fails nothing: timings vary.
//! An argument picks the parts whose names contain it.
#![allow(clippy::unwrap_used, dead_code, reason = "it borrows some of the tests' helpers")]

mod busy_node;
mod footprint;
mod ratios;
#[path = "../e2e/support/mod.rs"]
mod support;
mod table;
mod webhook;

use std::{env, fs};

type Part = (&'static str, fn());

/// A size from a process's status, such as `VmRSS`.
fn status_mib(process: u32, key: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(key)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

fn main() {
    let parts: [Part; 7] = [
        ("round", ratios::round),
        ("command-line", ratios::command_line),
        ("whole-cluster", ratios::whole_cluster),
        ("plan", ratios::plan),
        ("calm-agent", footprint::calm),
        ("churn", footprint::churn),
        ("webhook", webhook::latency),
    ];
    let wanted = env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    table::begin();
    parts.iter().filter(|(name, _)| name.contains(&wanted)).for_each(|(_, part)| part());
}
