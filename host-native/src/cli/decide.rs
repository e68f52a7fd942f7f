//! `rank`, `limits` and `compare`.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;
use swapwarden_core::decide::decision::Decision;
use swapwarden_core::decide::guard::Ledger;
use swapwarden_core::decide::preview;

use super::output::{Output, note};
use super::setup::Setup;
use super::source::Source;
use crate::render;
use crate::sandbox::policies::BUILT_INS;

#[derive(Args)]
pub struct OnePolicy {
    #[command(flatten)]
    source: Source,
    /// A built-in policy or a component [default: the config's, else weighted]
    #[arg(long, value_name = "NAME|FILE.wasm")]
    policy: Option<String>,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
pub struct SeveralPolicies {
    #[command(flatten)]
    source: Source,
    /// A built-in policy or a component; repeat for more [default: every built-in]
    #[arg(long = "policy", value_name = "NAME|FILE.wasm")]
    policies: Vec<String>,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Comparison<'a> {
    policies: &'a [Decision],
}

fn decide(source: &Source, setup: &Setup, policies: &[String]) -> Result<Vec<Decision>> {
    let sample = source.load()?;
    let engines = setup.engines(policies, &sample.node.labels)?;
    let (mut decisions, mut idle_parts) = (Vec::new(), BTreeSet::new());
    for mut engine in engines {
        let decision = engine.decide(&sample, &Ledger::default())?;
        idle_parts.extend(preview::idle_parts(&engine, &sample, &decision));
        decisions.push(decision);
    }
    idle_parts.iter().for_each(|text| note(text));
    for warning in decisions.iter().take(1).flat_map(|decision| &decision.warnings) {
        note(&format!("pod {}/{}: {}", warning.namespace, warning.name, warning.reason));
    }
    Ok(decisions)
}

impl OnePolicy {
    fn run(&self, table: fn(&Decision) -> String) -> Result<ExitCode> {
        let decision = decide(&self.source, &self.setup, self.policy.as_slice())?
            .pop()
            .context("one policy gives one decision")?;
        self.output.print(|| &decision, || table(&decision))
    }
}

pub fn rank(arguments: &OnePolicy) -> Result<ExitCode> {
    arguments.run(render::rank)
}

pub fn limits(arguments: &OnePolicy) -> Result<ExitCode> {
    arguments.run(render::limits)
}

pub fn compare(arguments: &SeveralPolicies) -> Result<ExitCode> {
    let built_ins = BUILT_INS.map(|(name, _)| name.to_owned());
    let policies = if arguments.policies.is_empty() { &built_ins[..] } else { &arguments.policies };
    let decisions = decide(&arguments.source, &arguments.setup, policies)?;
    arguments.output.print(|| Comparison { policies: &decisions }, || render::compare(&decisions))
}
