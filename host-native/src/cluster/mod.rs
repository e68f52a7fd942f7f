//! The live cluster, through the user's kubeconfig. Only `marks` and `sweeper` write to it.

mod agent;
mod api;
pub mod lenient;
pub mod marks;
mod neighbours;
mod node;
pub mod placement;
pub mod prometheus;
mod recordings;
mod sweeper;
mod tally;

use std::path::PathBuf;
use std::time::Duration;

pub use agent::INSPECT_PORT;
use anyhow::{Context, Result, anyhow};
use clap::Args;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
pub use node::LiveNode;
pub use recordings::{RecordingList, SavedRecording, is_recording_name};
pub use tally::Tally;

/// Set on each flag: for the whole struct, it would take in the flags that follow.
const HEADING: &str = "Live cluster";

/// The flags that reach a cluster.
#[derive(Args)]
pub struct Connection {
    /// The kubeconfig [default: $KUBECONFIG, else ~/.kube/config]
    #[arg(long, help_heading = HEADING, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, help_heading = HEADING, value_name = "NAME")]
    context: Option<String>,
    /// How long to wait for each answer
    #[arg(long, help_heading = HEADING, value_name = "DURATION", default_value = "15s", value_parser = duration)]
    request_timeout: Duration,
    /// Where the agent's pods run. Pods elsewhere are never taken for it
    #[arg(long, help_heading = HEADING, value_name = "NAME", default_value = "swapwarden")]
    agent_namespace: String,
}

/// As kubectl takes it: `30s`, `1m`, or a number of seconds.
fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text
        .parse()
        .or_else(|_| swapwarden_core::base::quantity::seconds(text))
        .map_err(|error| error.to_string())?;
    let within = (0.001..=3600.0).contains(&seconds);
    within.then(|| Duration::from_secs_f64(seconds)).ok_or_else(|| "it has to be between 1ms and 1h".into())
}

impl Connection {
    /// Whether a flag names a cluster.
    pub fn is_chosen(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// Connects, and runs `work` to its end.
    pub fn run<T>(&self, work: impl AsyncFnOnce(&Cluster) -> Result<T>) -> Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let result = runtime.block_on(async {
            let mut config = self.config().await.context("cannot use the kubeconfig")?;
            // The API server answers 503 for a kubelet that it cannot reach. Retrying only hides that.
            config.default_retry = false;
            let server = config.cluster_url.to_string();
            let client =
                Client::try_from(config).map_err(|error| anyhow!("cannot use the kubeconfig: {error}"))?;
            work(&Cluster {
                client,
                server,
                timeout: self.request_timeout,
                agent_namespace: self.agent_namespace.clone(),
            })
            .await
        });
        // A name lookup that timed out still blocks its thread.
        runtime.shutdown_background();
        result
    }

    async fn config(&self) -> Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match &self.kubeconfig {
            Some(path) => match Kubeconfig::read_from(path) {
                Ok(file) => Config::from_custom_kubeconfig(file, &options).await,
                Err(error) => Err(error),
            },
            None => Config::from_kubeconfig(&options).await,
        };
        // kube's messages already include their causes.
        config.or_else(|error| {
            Config::incluster().ok().filter(|_| !self.is_chosen()).ok_or_else(|| anyhow!("{error}"))
        })
    }
}

/// A connection to one API server.
pub struct Cluster {
    client: Client,
    server: String,
    timeout: Duration,
    agent_namespace: String,
}
