//! The flags that say which nodes to look at, for the commands that take a whole fleet.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use swapwarden_core::base::quantity;
use swapwarden_core::decide::config::Selector;
use swapwarden_core::node::kube::NodeInfo;

use crate::cluster::{Cluster, Connection};

/// How many nodes' agents or kubelets are asked at once.
pub const NODES_AT_ONCE: usize = 8;
const DAY: f64 = 86_400.0;

#[derive(Args)]
pub struct FleetSource {
    /// Read every node of the live cluster
    #[arg(long, conflicts_with = "prometheus")]
    pub all_nodes: bool,
    /// Only the nodes with these labels, such as pool=swap. With no other source, those of the live cluster
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    pub selector: Option<Selector>,
    /// Read history from this Prometheus. $PROMETHEUS_TOKEN can hold a bearer token
    #[arg(long, value_name = "URL")]
    pub prometheus: Option<String>,
    /// How far back to look in Prometheus
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = history, requires = "prometheus")]
    pub history: Duration,
    /// Read only the series with this label, such as one cluster's in a store of many
    #[arg(long = "match", value_name = "LABEL=VALUE", value_parser = matcher, requires = "prometheus")]
    pub matches: Vec<(String, String)>,
    #[command(flatten)]
    pub connection: Connection,
}

fn history(text: &str) -> Result<Duration> {
    let days = text.strip_suffix('d').and_then(|days| days.parse::<u32>().ok());
    let seconds = days.map_or_else(|| quantity::seconds(text), |days| Ok(f64::from(days) * DAY))?;
    ensure!((300.0..=366.0 * DAY).contains(&seconds), "it has to be between 5m and 366d");
    Ok(Duration::from_secs_f64(seconds))
}

fn matcher(text: &str) -> Result<(String, String)> {
    let (label, value) = text.split_once('=').context("write it like cluster=prod")?;
    let is_name = label.starts_with(|first: char| !first.is_ascii_digit())
        && label.chars().all(|one| one.is_ascii_alphanumeric() || one == '_');
    ensure!(is_name, "a label's name has only letters, digits and underscores");
    Ok((label.into(), value.trim_matches('"').into()))
}

impl FleetSource {
    pub fn selects(&self, node: &NodeInfo) -> bool {
        self.selector.as_ref().is_none_or(|selector| selector.selects("", &node.labels))
    }

    pub async fn live_nodes(&self, cluster: &Cluster) -> Result<Vec<NodeInfo>> {
        let mut nodes = cluster.nodes().await?;
        ensure!(!nodes.is_empty(), "the cluster has no nodes");
        nodes.retain(|node| self.selects(node));
        ensure!(!nodes.is_empty(), "no node matches the selector");
        Ok(nodes)
    }
}

/// It draws only on a terminal, and leaves nothing behind.
pub fn progress(length: usize, of_what: &str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{{bar:40}} {{pos}}/{{len}} {of_what}, {{eta}} left"))?;
    let bar = ProgressBar::new(length as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.tick();
    Ok(bar)
}
