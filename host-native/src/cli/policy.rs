//! `policy` and its subcommands.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::{ArgGroup, Args, Subcommand};
use serde_json::{Value, json};
use swapwarden_core::base::text::printable;
use swapwarden_core::decide::config::DEFAULT_POLICY;
use swapwarden_core::decide::policy::Policy;
use swapwarden_core::decide::settings::to_json;

use super::output::{Output, print};
use super::setup::Setup;
use crate::agent::read_config;
use crate::kit::candidate::Choice;
use crate::kit::conformance::FULL_NODE_PODS;
use crate::kit::inspection::Inspection;
use crate::kit::report::Status;
use crate::kit::runner::{self, Plan};
use crate::kit::{scaffold, suite};
use crate::render::junit;
use crate::render::policy_tests::policy_tests;
use crate::sandbox::policies::load_built_ins;
use crate::{render, sandbox};

#[derive(Subcommand)]
pub enum Command {
    /// List the built-in policies and their settings
    List(Output),
    /// Show what a policy is, what it reads and what it costs
    Inspect(Inspect),
    /// Start a policy of your own, with tests
    New(New),
    /// Run a policy's tests and the conformance checks in the agent's sandbox
    Test(Test),
}

#[derive(Args)]
pub struct Inspect {
    /// A built-in policy or a component
    #[arg(value_name = "NAME|FILE.wasm")]
    policy: String,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
pub struct New {
    /// A new or empty folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The policy's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
}

#[derive(Args)]
#[command(group(ArgGroup::new("subject").args(["policy", "config"]).required(true).multiple(true)))]
pub struct Test {
    /// A folder of .yaml tests, or one file
    #[arg(value_name = "DIR")]
    tests: PathBuf,
    /// A built-in policy or a component [default: the config's]
    #[arg(long, value_name = "NAME|FILE.wasm")]
    policy: Option<String>,
    #[command(flatten)]
    setup: Setup,
    /// Run only the tests and checks with this in their name; repeat for more
    #[arg(long = "filter", value_name = "TEXT")]
    filters: Vec<String>,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Leave out the conformance checks
    #[arg(long)]
    no_conformance: bool,
    /// The seed of the nodes that the conformance checks generate
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    /// Where a failed conformance check is saved as a test [default: beside the tests]
    #[arg(long, value_name = "DIR")]
    save_failures: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::List(output) => list(output),
        Command::Inspect(arguments) => inspect(arguments),
        Command::New(arguments) => new(arguments),
        Command::Test(arguments) => test(arguments),
    }
}

fn list(output: &Output) -> Result<ExitCode> {
    let policies = load_built_ins()?;
    output.print(
        || json!({"policies": policies.iter().map(describe).collect::<Value>()}),
        || render::policies(&policies),
    )
}

fn inspect(arguments: &Inspect) -> Result<ExitCode> {
    let choice = choice(Some(&arguments.policy), &arguments.setup)?;
    let inspection = Inspection::of(&choice.load(choice.config_for(&Default::default())?.as_ref())?);
    let status =
        arguments.output.print(|| describe_in_full(&inspection), || render::inspection(&inspection))?;
    match inspection.error {
        Some(error) => bail!("{}: {error}", arguments.policy),
        None => Ok(status),
    }
}

fn new(arguments: &New) -> Result<ExitCode> {
    let name = arguments.name.clone().map_or_else(|| scaffold::name_for(&arguments.folder), Ok)?;
    scaffold::create(&arguments.folder, &name)?;
    print(&format!(
        "Created the policy {name} in {}. In that folder, run:\n\n  \
         rustup target add wasm32-wasip2\n  \
         cargo build --release --target wasm32-wasip2\n  \
         swapwarden policy test tests --policy {}\n",
        printable(&arguments.folder.display().to_string()),
        scaffold::component_path(&name)
    ))
}

fn test(arguments: &Test) -> Result<ExitCode> {
    let choice = choice(arguments.policy.as_deref(), &arguments.setup)?;
    let root = &arguments.tests;
    let cases = suite::load(root, arguments.setup.config.as_deref())?;
    let beside = if root.is_dir() { root } else { root.parent().unwrap_or(root) };
    let plan = Plan {
        filters: &arguments.filters,
        conformance: !arguments.no_conformance,
        seed: arguments.seed,
        failures: arguments.save_failures.as_deref().unwrap_or(beside),
    };
    let report = runner::run(&choice, &cases, &plan)?;
    if let Some(path) = &arguments.junit {
        fs::write(path, junit::xml(&report)?).with_context(|| path.display().to_string())?;
    }
    let printed = arguments.output.print(|| &report, || policy_tests(&report));
    // A closed pipe must not turn a failure into success.
    if report.count(Status::Failed) > 0 { Ok(ExitCode::FAILURE) } else { printed }
}

fn choice<'a>(policy: Option<&'a str>, setup: &'a Setup) -> Result<Choice<'a>> {
    let config = setup.config.as_deref().map(|path| read_config(path).map(|config| (config, path)));
    let flags = setup
        .settings
        .iter()
        .map(|flag| flag.split_once('=').with_context(|| format!("--set {flag}: expected KEY=VALUE")));
    Ok(Choice { policy, config: config.transpose()?, flags: flags.collect::<Result<_>>()? })
}

fn describe(policy: &Policy) -> Value {
    let description = &policy.description;
    let settings = description.settings.iter().map(|spec| {
        json!({"name": spec.name, "doc": spec.doc, "default": to_json(&spec.default), "range": spec.range, "choices": spec.choices})
    });
    json!({
        "name": description.name,
        "version": description.version,
        "summary": description.summary,
        "digest": policy.component.digest(),
        "default": description.name == DEFAULT_POLICY,
        "settings": settings.collect::<Value>(),
    })
}

fn describe_in_full(inspection: &Inspection) -> Value {
    let calls = inspection.seen.costs.iter().map(|cost| {
        json!({
            "export": cost.export,
            "fuel": cost.fuel,
            "fuelLimit": cost.budget.fuel,
            "memoryBytes": cost.memory_bytes,
            "memoryLimitBytes": cost.budget.memory_bytes,
        })
    });
    let mut all = describe(&inspection.policy);
    all["sizeBytes"] = json!(inspection.file_bytes);
    all["wit"] = json!(sandbox::INTERFACE);
    all["remedies"] = json!(inspection.has_remedies.then_some(sandbox::REMEDIES));
    all["reads"] = json!(inspection.wants);
    all["imports"] = json!(inspection.imports);
    all["cost"] = json!({"pods": FULL_NODE_PODS, "calls": calls.collect::<Value>()});
    all["warnings"] = inspection.seen.attempts.iter().map(|attempt| attempt.describe()).collect();
    all["error"] = json!(inspection.error);
    all
}
