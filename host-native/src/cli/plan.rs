//! `plan`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use futures::StreamExt;
use swapwarden_core::base::text::first_few;
use swapwarden_core::base::units::Size;
use swapwarden_core::node::sample::Sample;
use swapwarden_core::tools::plan::{Fleet, Question};
use swapwarden_grammar::size;

use super::fleet::{FleetSource, NODES_AT_ONCE, progress};
use super::output::{note, print};
use crate::cluster::Cluster;
use crate::cluster::prometheus::Prometheus;
use crate::node::input::{dumps, example_fleet};
use crate::render;

#[derive(Args)]
pub struct Arguments {
    /// Files, folders or -: kubectl's pods and nodes with the kubelets' summaries, captures, or a folder for each node
    #[arg(value_name = "INPUT", conflicts_with_all = ["all_nodes", "prometheus", "example"])]
    inputs: Vec<PathBuf>,
    /// Use a made-up fleet of 40 nodes, with notebooks, sandboxes and services
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "fleet", value_parser = ["fleet"])]
    #[arg(conflicts_with_all = ["all_nodes", "prometheus"])]
    example: Option<String>,
    /// The sizes of swap to try on each node [default: what a pool has, else once, twice and four times its RAM]
    #[arg(long, value_name = "SIZE,...", value_delimiter = ',', value_parser = size)]
    swap: Vec<u64>,
    /// What the swap disk reads in a second
    #[arg(long, value_name = "SIZE", default_value = "100Mi", value_parser = size)]
    disk_rate: u64,
    /// What a node costs in an hour, by its instance type or its pool, in any one currency
    #[arg(long, value_name = "TYPE=PER_HOUR,...", value_delimiter = ',', value_parser = price)]
    price: Vec<(String, f64)>,
    /// The share of the idle workloads' pods that is in use at the busiest time, such as 25% or 0.25 [default: as measured]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    active: Option<f64>,
    /// How to print the result
    #[arg(short = 'o', long = "output", value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    source: FleetSource,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For people
    Table,
    /// For programs
    Json,
    /// One page with charts, which needs no other file
    Html,
    /// Only the Helm values that do it
    Values,
}

fn size(text: &str) -> Result<u64> {
    let Size(bytes) = text.parse().map_err(anyhow::Error::msg)?;
    ensure!(bytes == 0 || bytes >= 1 << 20, "it has to be 0, or at least 1Mi");
    Ok(bytes)
}

fn price(text: &str) -> Result<(String, f64)> {
    let (kind, amount) = text.rsplit_once('=').context("write it like r6id.2xlarge=0.60, with a point")?;
    let amount = amount.trim().parse().ok().filter(|amount| (0.0..1e9).contains(amount));
    Ok((kind.trim().into(), amount.context("the price has to be a plain number, such as 0.60")?))
}

fn share(text: &str) -> Result<f64> {
    let share = size::percent(text).map(|percent| percent / 100.0).or_else(|| text.parse().ok());
    share.filter(|share| (0.0..=1.0).contains(share)).context("it has to be from 0% to 100%, or from 0 to 1")
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let fleet = read(arguments)?;
    if fleet.is_empty() {
        let unread = first_few(fleet.unread().iter().map(|one| format!("{}: {}", one.name, one.reason)));
        match (&arguments.source.selector, fleet.unread()) {
            (None, []) => bail!("the input has no nodes"),
            (None, _) => bail!("no node could be read: {unread}"),
            (Some(_), []) => bail!("no node matches the selector"),
            (Some(_), _) => bail!("no node matches the selector, of those that could be read: {unread}"),
        }
    }
    let plan = fleet.plan(&Question {
        swap_sizes: arguments.swap.clone(),
        disk_rate: arguments.disk_rate,
        active: arguments.active,
        prices: arguments.price.iter().cloned().collect(),
    });
    render::plan::troubles(&plan).iter().for_each(|text| note(text));
    print(&match arguments.format {
        Format::Table => render::plan::table(&plan),
        Format::Json => serde_json::to_string_pretty(&plan)? + "\n",
        Format::Values => {
            plan.notes.iter().for_each(|text| note(text));
            plan.config
        }
        Format::Html => render::plan_page::page(&plan),
    })
}

fn read(Arguments { inputs, example, source, .. }: &Arguments) -> Result<Fleet> {
    let mut fleet = Fleet::default();
    let mut take = |read: Result<Sample, (String, String)>| match read {
        Ok(sample) if source.selects(&sample.node) => fleet.add(&sample, None),
        Ok(_) => {}
        Err((name, reason)) => fleet.skip(&name, reason),
    };
    if let Some(url) = &source.prometheus {
        let bar = progress(0, "slices of the history")?;
        return Prometheus::run(url, source.history, &source.matches, async |server| {
            server.fleet(source.selector.as_ref(), &bar).await
        });
    } else if example.is_some() {
        example_fleet::nodes().into_iter().map(Ok).for_each(take);
    } else if !inputs.is_empty() {
        dumps::read(inputs, &progress(0, "files")?, &mut take)?;
    } else if source.all_nodes || source.selector.is_some() {
        return source.connection.run(async |cluster| live(cluster, source).await);
    } else {
        bail!("no input: give files or folders, --all-nodes, --prometheus URL, or --example");
    }
    Ok(fleet)
}

async fn live(cluster: &Cluster, source: &FleetSource) -> Result<Fleet> {
    let nodes = source.live_nodes(cluster).await?;
    let bar = progress(nodes.len(), "nodes")?;
    let mut pods = cluster.pods_by_node().await?;
    let jobs = nodes.into_iter().map(|node| {
        let listed = node.name.as_ref().and_then(|name| pods.remove(name));
        cluster.read_with(node, listed.unwrap_or(Ok(Vec::new())))
    });
    let (mut read, mut fleet) =
        (futures::stream::iter(jobs).buffer_unordered(NODES_AT_ONCE), Fleet::default());
    while let Some(live) = read.next().await {
        fleet.add(&live.sample, Some(live.gaps.join("; ")).filter(|gaps| !gaps.is_empty()));
        bar.inc(1);
    }
    Ok(fleet)
}
