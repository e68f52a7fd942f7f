//! `capture`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use swapwarden_core::node::input::capture;
use swapwarden_core::tools::anonymize::anonymize;

use super::out_file::OutFile;
use super::setup::Setup;
use super::source::Source;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    out: OutFile,
    /// Replace names, labels and annotations consistently, for a bug report
    #[arg(long)]
    anonymize: bool,
    /// Also keep this pod annotation, or all that start with PREFIX*; repeat for more
    #[arg(long = "keep-annotation", value_name = "KEY")]
    annotations: Vec<String>,
    /// Also keep the annotations that this policy reads; repeat for more
    #[arg(long = "policy", value_name = "NAME|FILE.wasm")]
    policies: Vec<String>,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    source: Source,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { policies, setup, .. } = arguments;
    let mut sample = arguments.source.load()?;
    let mut annotations = arguments.annotations.clone();
    if !policies.is_empty() || setup.config.is_some() || !setup.settings.is_empty() {
        for engine in setup.engines(policies, &sample.node.labels)? {
            annotations.extend_from_slice(&engine.policies().chosen.wants.annotations);
        }
    }
    capture::trim(&mut sample, &annotations);
    if arguments.anonymize {
        anonymize(&mut sample);
    }
    arguments.out.write(capture::to_text(&sample)?.as_bytes())
}
