//! `agent`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use axum::http::Uri;
use clap::{ArgGroup, Args, Subcommand};
use swapwarden_core::base::text::printable;
use swapwarden_core::base::units::Size;
use swapwarden_core::decide::config;

use super::output;
use crate::agent::{self, KubeletSource, Options, RecorderOptions};
use crate::cluster::{Connection, INSPECT_PORT};
use crate::node::NodeRoot;
use crate::sandbox::policies::load_built_ins;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
#[command(group = ArgGroup::new("configz").args(["ask_kubelet", "kubelet_url"]).conflicts_with("kubelet_config"))]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// The config file, which is reloaded when it changes [default: observe with the default policy]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Check the config, its overrides and its policies, and exit
    #[arg(long, requires = "config")]
    check_config: bool,
    /// Print the config file's JSON schema, and exit
    #[arg(long, conflicts_with = "check_config")]
    print_schema: bool,
    /// This node's name in the cluster
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    node: Option<String>,
    /// The UID of the agent's own pod, which is never evicted
    #[arg(long, value_name = "UID", env = "POD_UID")]
    pod_uid: Option<String>,
    /// The folder that holds the node's proc and sys
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
    /// The kubelet's main config file [default: the one that the running kubelet names, or a usual one, below --root]
    #[arg(long, value_name = "FILE")]
    kubelet_config: Option<PathBuf>,
    /// Ask the kubelet for the config in force instead, at the address that the Node states (Kubernetes 1.33)
    #[arg(long)]
    ask_kubelet: bool,
    /// Ask the kubelet at this address, such as https://127.0.0.1:10250
    #[arg(long, value_name = "URL")]
    kubelet_url: Option<Uri>,
    /// Accept the kubelet's certificate though the cluster's CA did not sign it
    #[arg(long, requires = "configz")]
    kubelet_insecure_tls: bool,
    /// Accept any certificate, and send a token of this service account in place of the agent's own
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "configz", value_parser = account)]
    kubelet_reader: Option<(String, String)>,
    /// Where to serve /metrics, /healthz and /readyz; :PORT is every address
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9735", value_parser = listen)]
    listen: SocketAddr,
    /// The port on 127.0.0.1 that serves samples and recordings to a port-forward
    #[arg(long, value_name = "PORT", default_value_t = INSPECT_PORT)]
    inspect_port: u16,
    /// Where the agent keeps its history for the next one [default: var/lib/swapwarden below --root]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Save the last minutes here around each brake, eviction, hold and kernel OOM kill [default: only keep them in memory]
    #[arg(long, value_name = "DIR")]
    recordings: Option<PathBuf>,
    /// The most disk space for recordings. The oldest are deleted
    #[arg(long, value_name = "SIZE", default_value = "64Mi", value_parser = recordings_limit)]
    recordings_limit: u64,
}

#[derive(Subcommand)]
enum Command {
    /// The chart's sweeper pod: waits until its Deployment is deleted, then sweeps the nodes' taints
    Sweeper(Connection),
    /// Release the brakes that an agent has left on this node, if it was killed and will not start again
    Release {
        /// The folder that holds the node's sys
        #[arg(long, value_name = "DIR", default_value = "/")]
        root: PathBuf,
    },
}

/// An IPv6 socket takes IPv4 too, but a kernel can lack IPv6.
pub(super) fn listen(text: &str) -> Result<SocketAddr> {
    let Some(port) = text.strip_prefix(':') else { return Ok(text.parse()?) };
    let has_ipv6 = UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)).is_ok();
    let every = if has_ipv6 { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
    Ok(SocketAddr::new(every, port.parse()?))
}

fn account(text: &str) -> Result<(String, String)> {
    let (namespace, name) = text.split_once('/').context("it has no namespace")?;
    Ok((namespace.into(), name.into()))
}

fn recordings_limit(text: &str) -> Result<u64> {
    let Size(bytes) = text.parse().map_err(anyhow::Error::msg)?;
    Some(bytes).filter(|&bytes| bytes >= 1 << 20).context("it has to be at least 1Mi")
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    if let Some(Command::Sweeper(connection)) = &arguments.command {
        output::log_plainly();
        connection.run(async |cluster| cluster.sweep_at_uninstall().await)?;
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(Command::Release { root }) = &arguments.command {
        return output::print(&format!(
            "brakes released: {}\n",
            agent::release_brakes(&NodeRoot::new(root))?
        ));
    }
    if arguments.print_schema {
        let policies = load_built_ins()?;
        let schema = config::schema(&policies.iter().map(|policy| &policy.description).collect::<Vec<_>>());
        return output::print(&(serde_json::to_string_pretty(&schema)? + "\n"));
    }
    if let Some(path) = arguments.config.as_deref().filter(|_| arguments.check_config) {
        agent::check_config(path)?;
        return output::print(&format!("{}: valid\n", printable(&path.display().to_string())));
    }
    agent::run(Options {
        node: arguments.node.context("the agent needs its node's name: give --node or set NODE_NAME")?,
        config: arguments.config,
        pod_uid: arguments.pod_uid,
        state_folder: arguments.state_dir.unwrap_or_else(|| arguments.root.join("var/lib/swapwarden")),
        root: NodeRoot::new(arguments.root),
        kubelet: match arguments.kubelet_url {
            None if !arguments.ask_kubelet => KubeletSource::File(arguments.kubelet_config),
            url => KubeletSource::Configz {
                url,
                insecure: arguments.kubelet_insecure_tls || arguments.kubelet_reader.is_some(),
                reader: arguments.kubelet_reader,
            },
        },
        listen: arguments.listen,
        inspect_port: arguments.inspect_port,
        recorder: RecorderOptions { folder: arguments.recordings, limit_bytes: arguments.recordings_limit },
    })?;
    Ok(ExitCode::SUCCESS)
}
