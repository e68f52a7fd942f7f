//! `webhook`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use swapwarden_core::base::quantity;
use swapwarden_core::decide::config::{Mode, NodeSelector};

use super::agent::listen;
use crate::admission::{self, Options, Rules};
use crate::agent::read_config;

#[derive(Args)]
pub struct Arguments {
    /// The agents' config. Unless its mode is enforce, pods are only reported
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The nodes whose agents enforce. Lowered pods go to no other
    #[arg(long, value_name = "SELECTOR")]
    enforced_on: Option<NodeSelector>,
    /// The MutatingWebhookConfiguration that leads here, and is given the certificate
    #[arg(long, value_name = "NAME", default_value = "swapwarden")]
    registration: String,
    /// Where to serve the API server; :PORT is every address
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9443", value_parser = listen)]
    admit: SocketAddr,
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9735", value_parser = listen)]
    listen: SocketAddr,
    /// How long a certificate is valid. It is replaced after a third of that
    #[arg(long, value_name = "DURATION", default_value = "2160h", value_parser = lifetime)]
    certificate_lifetime: Duration,
}

fn lifetime(text: &str) -> Result<Duration> {
    let seconds = quantity::seconds(text)?;
    ensure!((10.0..=8760.0 * 3600.0).contains(&seconds), "it has to be between 10s and 8760h");
    Ok(Duration::from_secs_f64(seconds))
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { config, enforced_on, registration, admit, listen, certificate_lifetime } = arguments;
    let config = read_config(&config)?;
    let rules =
        Rules { density: config.density_rules(), enforces: config.mode == Mode::Enforce, enforced_on };
    admission::run(Options { rules, registration, admit, listen, certificate_lifetime })?;
    Ok(ExitCode::SUCCESS)
}
