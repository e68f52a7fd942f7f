//! Results go to stdout, and everything else to stderr.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::Serialize;
use swapwarden_core::base::text::printable;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// How to print results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// For people
    Table,
    /// For programs
    Json,
}

/// The `-o` flag.
#[derive(Args)]
pub struct Output {
    /// How to print the result
    #[arg(short = 'o', long = "output", value_enum, default_value = "table")]
    pub format: Format,
}

impl Output {
    /// Prints a result in the chosen format.
    pub fn print<T: Serialize>(
        &self,
        json: impl FnOnce() -> T,
        table: impl FnOnce() -> String,
    ) -> Result<ExitCode> {
        match self.format {
            Format::Json => print(&(serde_json::to_string_pretty(&json())? + "\n")),
            Format::Table => print(&table()),
        }
    }
}

/// Prints a result. Colour is dropped unless stdout is a terminal and NO_COLOR is unset.
pub fn print(text: &str) -> Result<ExitCode> {
    anstream::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

/// Tells the operator something that is not the result.
pub fn note(text: &str) {
    anstream::eprintln!("note: {}", printable(text));
}

/// Shows what policies and the sweeper say, and not kube, which logs each failure that it also returns.
pub(super) fn log_plainly() {
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .without_time()
        .with_level(false)
        .with_target(false)
        .finish()
        .with(Targets::new().with_target("swapwarden", Level::INFO).with_target("policy", Level::INFO))
        .init();
}
