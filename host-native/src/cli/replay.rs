//! `replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Error, Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;
use swapwarden_core::tools::recording::Recording;
use swapwarden_core::tools::replay::{Contender, replay};

use super::output::{Output, note};
use super::setup::Setup;
use super::source::read_file;
use crate::node::input::examples::RECORDINGS;
use crate::render;
use crate::sandbox::policies::BUILT_INS;

#[derive(Args)]
pub struct Arguments {
    /// A recording, or - for standard input. `swapwarden recordings fetch` gets one from an agent
    #[arg(value_name = "FILE", required_unless_present = "example")]
    file: Option<PathBuf>,
    /// Use an embedded recording of a real node
    #[arg(long, value_name = "NAME", conflicts_with = "file", value_parser = PossibleValuesParser::new(RECORDINGS.map(|(name, _)| name)))]
    example: Option<String>,
    /// A built-in policy or a component; repeat for more [default: the config's, else the recorded one]
    #[arg(long = "policy", value_name = "NAME|FILE.wasm")]
    policies: Vec<String>,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (origin, bytes) = match &arguments.file {
        Some(path) => read_file(path)?,
        None => {
            let example = RECORDINGS.iter().find(|(name, _)| Some(*name) == arguments.example.as_deref());
            example.map(|&(name, bytes)| (name.into(), bytes.into())).context("no such example")?
        }
    };
    let in_file = |cause: String| Error::msg(cause).context(origin.clone());
    let recording = Recording::open(&bytes).map_err(in_file)?;
    let (header, first) = recording.first().map_err(in_file)?;

    let setup = &arguments.setup;
    let mut policies = arguments.policies.clone();
    if policies.is_empty() && setup.config.is_none() {
        // A name in a file must not make this command open a path.
        ensure!(
            BUILT_INS.iter().any(|(name, _)| *name == header.policy),
            "{origin}: the agent ran the policy {}, which is not built in: give its file with --policy",
            header.policy
        );
        policies.push(header.policy.clone());
    }
    let changes = setup.settings.iter().filter_map(|flag| flag.split_once('='));
    let changes: Vec<(String, String)> = changes.map(|(name, text)| (name.into(), text.into())).collect();
    let contenders =
        setup.engines(&policies, &first.sample.node.labels)?.into_iter().map(|engine| match setup.config {
            Some(_) => Contender::as_configured(engine),
            None => Contender::as_recorded(engine, changes.clone()),
        });
    let replay = replay(&recording, contenders.collect()).map_err(in_file)?;

    if replay.cut_off {
        note(&format!(
            "{origin} is cut off: it opens up to its last whole sample, number {}",
            replay.timeline.len()
        ));
    }
    if replay.missing_rounds > 0 {
        note(&format!("the recorder dropped {} rounds rather than delay the agent", replay.missing_rounds));
    }
    if replay.policies.iter().any(|outcome| outcome.policy == header.policy && !outcome.same_as_agent) {
        note(&format!(
            "the agent ran another build of {}, with sha256 {}",
            header.policy, header.policy_digest
        ));
    }
    arguments.output.print(|| &replay, || render::replay::timeline(&replay))
}
