//! `doctor`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use futures::StreamExt;
use serde::Serialize;
use swapwarden_core::base::text::first_few;
use swapwarden_core::decide::config::{Check, Config};
use swapwarden_core::decide::engine::Engine;
use swapwarden_core::decide::guard::Ledger;
use swapwarden_core::node::kube::NodeInfo;
use swapwarden_core::node::sample::Sample;
use swapwarden_core::tools::doctor::{self, Finding, Severity};

use super::fleet::{NODES_AT_ONCE, progress};
use super::output::{Output, note, print};
use super::setup::Setup;
use super::source::Source;
use crate::agent::read_config;
use crate::cluster::Cluster;
use crate::render;

#[derive(Args)]
pub struct Arguments {
    /// Check every node of the live cluster
    #[arg(long, conflicts_with_all = ["inputs", "node", "example"])]
    all_nodes: bool,
    /// Accept what this check finds, so that it fails nothing; repeat, or separate with commas
    #[arg(long, value_name = "CHECK", value_delimiter = ',', value_parser = checks())]
    accept: Vec<Check>,
    /// Print only the remedies, as one shell script for the node or its user-data
    #[arg(long, conflicts_with_all = ["all_nodes", "format"])]
    remedies: bool,
    /// Check only whether swap can be turned off now, and fail if not
    #[arg(long, conflicts_with = "remedies")]
    swapoff: bool,
    /// The policy whose swap limits count where the real ones are unknown [default: the config's, else weighted]
    #[arg(long, value_name = "NAME|FILE.wasm")]
    policy: Option<String>,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    source: Source,
}

fn checks() -> impl TypedValueParser<Value = Check> {
    PossibleValuesParser::new(Check::ALL.iter().map(|check| check.as_str())).try_map(|id| id.parse::<Check>())
}

#[derive(Serialize)]
struct Report<'a> {
    findings: &'a [Finding],
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let config = arguments.setup.config.as_deref().map(read_config).transpose()?.unwrap_or_default();
    let mut examiner =
        Examiner { arguments, config, engines: Vec::new(), has_read_a_node: !arguments.all_nodes };
    let findings = if arguments.all_nodes {
        arguments.source.connection.run(async |cluster| examiner.all_nodes(cluster).await)?
    } else {
        examiner.examine(&arguments.source.load_for_checks()?)?
    };
    if arguments.remedies {
        print(&doctor::script(&findings))?;
    } else {
        let table = if arguments.all_nodes { render::doctor::cluster } else { render::doctor::node };
        arguments.output.print(|| Report { findings: &findings }, || table(&findings))?;
    }
    ensure!(
        examiner.has_read_a_node,
        "no node's agent or kubelet answered, so only the Node objects were checked"
    );
    let failed = findings.iter().any(|finding| finding.is_open() && finding.severity == Severity::Error);
    Ok(ExitCode::from(u8::from(failed)))
}

struct Examiner<'a> {
    arguments: &'a Arguments,
    config: Config,
    /// Compiling a policy is slow, and most nodes share a config.
    engines: Vec<(Config, Engine)>,
    /// More of it than its Node object.
    has_read_a_node: bool,
}

impl Examiner<'_> {
    fn examine(&mut self, sample: &Sample) -> Result<Vec<Finding>> {
        let Arguments { setup, policy, accept, .. } = self.arguments;
        let mut config =
            self.config.for_node(&sample.node.labels).map_err(|cause| anyhow!("--config: {cause}"))?;
        config.doctor.accept.extend(accept);
        if self.arguments.swapoff {
            return Ok(doctor::examine_by(&[Check::Swapoff], sample, &[], &config));
        } else if doctor::shows_swap_limits(sample) && policy.is_none() && setup.settings.is_empty() {
            return Ok(doctor::examine(sample, &[], &config));
        }
        if self.engines.iter().all(|(known, _)| *known != config) {
            let engines = setup.engines(policy.as_slice(), &sample.node.labels)?;
            self.engines.extend(engines.into_iter().map(|engine| (config.clone(), engine)));
        }
        let (_, model) =
            self.engines.iter().find(|(known, _)| *known == config).context("one policy gives one engine")?;
        let decision = Engine::new(model.policies().clone(), model.rails().clone())
            .decide(sample, &Ledger::default())?;
        Ok(doctor::examine(sample, &decision.containers, &config))
    }

    async fn all_nodes(&mut self, cluster: &Cluster) -> Result<Vec<Finding>> {
        let nodes = cluster.nodes().await?;
        ensure!(!nodes.is_empty(), "the cluster has no nodes");
        let neighbours = self.neighbours(cluster, &nodes).await;
        let progress = progress(nodes.len(), "nodes")?;
        let mut read =
            futures::stream::iter(nodes).map(|node| cluster.read(node)).buffer_unordered(NODES_AT_ONCE);
        let mut findings = Vec::new();
        let mut troubles: BTreeMap<String, Vec<String>> = BTreeMap::new();
        while let Some(live) = read.next().await {
            let name = live.sample.node.name.clone().unwrap_or_default();
            for trouble in live.notes.iter().chain(&live.gaps) {
                // A refusal quotes the node's name, and is otherwise the same for all.
                troubles
                    .entry(trouble.replace(&format!("\"{name}\""), "NODE"))
                    .or_default()
                    .push(name.clone());
            }
            self.has_read_a_node |= live.origin.is_some() || live.sample.kubelet.is_some();
            findings.extend(self.examine(&live.sample).with_context(|| format!("node {name}"))?);
            progress.inc(1);
        }
        progress.finish_and_clear();
        for (trouble, mut nodes) in troubles {
            nodes.sort();
            note(&format!("{}: {trouble}", first_few(nodes)));
        }
        findings.sort_by(|a, b| a.node.cmp(&b.node));
        findings.extend(neighbours);
        Ok(findings)
    }

    /// With no `--config`, the density is that of the installed chart.
    async fn neighbours(&mut self, cluster: &Cluster, nodes: &[NodeInfo]) -> Vec<Finding> {
        let mut config = self.config.clone();
        if self.arguments.setup.config.is_none() {
            match cluster.installed_config().await {
                Ok(installed) => config = installed.unwrap_or(config),
                Err(error) => note(&format!("density is checked only with --config: {error:#}")),
            }
            self.config.density.clone_from(&config.density);
        }
        config.doctor.accept.extend(&self.arguments.accept);
        if config.density.is_empty() || self.arguments.swapoff {
            return Vec::new();
        }
        cluster.neighbours(&config, nodes).await
    }
}
