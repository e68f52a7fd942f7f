//! `recordings` and its subcommands.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use swapwarden_core::base::text::{excerpt, human};

use super::out_file::OutFile;
use super::output::{Output, note};
use crate::cluster::{Cluster, Connection, RecordingList, is_recording_name};
use crate::render::table::{Cell, Table};

const NOT_SAVING: &str =
    "the agent saves no recordings, as it runs without --recordings; `current` has its last minutes";

#[derive(Subcommand)]
pub enum Command {
    /// List the recordings of a node's agent
    List {
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        agent: Agent,
    },
    /// Download one, for `swapwarden replay`
    Fetch {
        /// A name from the list, `latest`, or `current` for the last minutes up to now
        #[arg(default_value = "latest")]
        name: String,
        #[command(flatten)]
        out: OutFile,
        #[command(flatten)]
        agent: Agent,
    },
}

#[derive(Args)]
pub struct Agent {
    /// The node
    #[arg(long, value_name = "NAME")]
    node: String,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::List { output, agent } => {
            let list = agent.connection.run(async |cluster| list(cluster, &agent.node).await)?;
            if !list.saving {
                note(NOT_SAVING);
            }
            output.print(|| &list, || table(&list))
        }
        Command::Fetch { name, out, agent } => {
            out.write(&agent.connection.run(async |cluster| fetch(cluster, &agent.node, name).await)?)
        }
    }
}

async fn list(cluster: &Cluster, node: &str) -> Result<RecordingList> {
    serde_json::from_slice(&cluster.page_of_agent_on(node, "/v1/recordings").await?)
        .context("the agent's list")
}

async fn fetch(cluster: &Cluster, node: &str, name: &str) -> Result<Vec<u8>> {
    let mut name = name.to_owned();
    if name == "latest" {
        let mut list = list(cluster, node).await?;
        ensure!(list.saving, NOT_SAVING);
        name = list
            .recordings
            .pop()
            .context("the agent has saved no recording yet; `current` has its last minutes")?
            .name;
        note(&format!("fetching {name}"));
    }
    ensure!(
        name == "current" || is_recording_name(&name),
        "\"{}\" is not a recording's name",
        excerpt(&name, 80)
    );
    Ok(cluster.page_of_agent_on(node, &format!("/v1/recordings/{name}")).await?.into())
}

fn table(list: &RecordingList) -> String {
    if list.recordings.is_empty() {
        return "No recordings.\n".into();
    }
    let mut table = Table::new(["NAME", ">SIZE"]);
    for recording in &list.recordings {
        table.row([Cell::new(&recording.name), Cell::new(human(recording.size_bytes))]);
    }
    table.to_string()
}
