//! The command line.

mod agent;
mod capture;
mod decide;
mod doctor;
mod fleet;
mod out_file;
pub mod output;
mod plan;
mod playground;
mod policy;
mod recordings;
mod replay;
pub mod setup;
pub mod source;
mod verdicts;
mod webhook;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::{env, io};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use swapwarden_core::base::text::printable;

use crate::sandbox;

/// Swap-aware eviction and swap limits for Kubernetes nodes.
#[derive(Parser)]
#[command(name = "swapwarden", version, max_term_width = 110)]
#[command(after_help = "Try: swapwarden compare --example thrashing\n\n\
Exit status: 0 done; 1 a check failed; 2 bad usage, input or policy.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Is the node short of memory, and who goes first?
    Rank(decide::OnePolicy),
    /// How much swap does each container get?
    Limits(decide::OnePolicy),
    /// Show several policies side by side
    Compare(decide::SeveralPolicies),
    /// Try policies on a node in your browser, and ask what if
    Playground(playground::Arguments),
    /// Is the node set up well for swap?
    Doctor(doctor::Arguments),
    /// Is swap worth it on a fleet, how much, and for whom?
    Plan(plan::Arguments),
    /// Which workloads were braked or evicted, or would have been, where and how often?
    Verdicts(verdicts::Arguments),
    /// Save a node as one file that decides as its source does
    Capture(capture::Arguments),
    /// Watch this node, and evict and limit swap as its config says
    Agent(agent::Arguments),
    /// Lower the requests of the pods that the config's density chooses, as they are created
    Webhook(webhook::Arguments),
    /// List and fetch what an agent recorded around evictions, holds and OOM kills
    #[command(subcommand)]
    Recordings(recordings::Command),
    /// What would a policy have done during a recording?
    Replay(replay::Arguments),
    /// Work with policies
    #[command(subcommand)]
    Policy(policy::Command),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    #[command(name = sandbox::COMPILE_COMMAND, hide = true)]
    CompilePolicy,
}

/// Runs the command in the process's arguments.
pub fn run() -> ExitCode {
    match dispatch(parse().command) {
        Ok(status) => status,
        // `swapwarden rank | head` is no failure.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            anstream::eprintln!("error: {}", printable(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}

/// Installed as a kubectl plugin, the usage lines show what the user typed.
fn parse() -> Cli {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    if let Some(program) = arguments.first_mut()
        && Path::new(program).ends_with("kubectl-swapwarden")
    {
        *program = "kubectl swapwarden".into();
    }
    Cli::parse_from(arguments)
}

fn dispatch(command: Command) -> Result<ExitCode> {
    if !matches!(command, Command::Agent(_) | Command::Webhook(_)) {
        output::log_plainly();
    }
    match command {
        Command::Rank(arguments) => decide::rank(&arguments),
        Command::Limits(arguments) => decide::limits(&arguments),
        Command::Compare(arguments) => decide::compare(&arguments),
        Command::Playground(arguments) => playground::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Verdicts(arguments) => verdicts::run(&arguments),
        Command::Recordings(command) => recordings::run(&command),
        Command::Replay(arguments) => replay::run(&arguments),
        Command::Capture(arguments) => capture::run(&arguments),
        Command::Agent(arguments) => agent::run(arguments),
        Command::Webhook(arguments) => webhook::run(arguments),
        Command::Policy(command) => policy::run(&command),
        Command::CompilePolicy => sandbox::serve_compiler().map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "swapwarden", &mut script);
            output::print(&String::from_utf8(script)?)
        }
    }
}
