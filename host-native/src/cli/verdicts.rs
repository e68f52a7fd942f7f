//! `verdicts`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Args;
use futures::StreamExt;
use serde::Serialize;
use swapwarden_core::base::text::first_few;
use swapwarden_core::node::kube::Workload;

use super::fleet::{FleetSource, NODES_AT_ONCE, progress};
use super::output::{Output, note};
use crate::cluster::prometheus::Prometheus;
use crate::cluster::{Cluster, Tally};
use crate::render::table::{Cell, Table};

/// What each counter has gained, with `$now` for its samples in the time and `$before` for its value until then.
/// One that began in that time counts from 0, which `increase` does not know. Only `increase` sees across a reset.
const COUNTS: &str = "sum by (node, namespace, kind, workload, verdict) (\
    round(increase($now)) and resets($now) > 0 and $before \
    or floor(increase($now)) > max_over_time($now) and resets($now) > 0 \
    or max_over_time($now) - $before >= 0 \
    or max_over_time($now)) > 0";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    source: FleetSource,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    workload: Workload,
    verdict: String,
    count: u64,
    /// The count on each.
    nodes: BTreeMap<String, u64>,
}

#[derive(Serialize)]
struct Report<'a> {
    verdicts: &'a [Row],
}

pub fn run(Arguments { output, source }: &Arguments) -> Result<ExitCode> {
    let tallies = match &source.prometheus {
        Some(_) if source.selector.is_some() => bail!("the agents' series have no node labels: leave -l out"),
        Some(url) => Prometheus::run(url, source.history, &source.matches, from_prometheus)?,
        None if source.all_nodes || source.selector.is_some() => {
            source.connection.run(async |cluster| from_agents(cluster, source).await)?
        }
        None => bail!("no input: give --all-nodes, -l SELECTOR or --prometheus URL"),
    };
    let mut grouped: BTreeMap<(Workload, String), BTreeMap<String, u64>> = BTreeMap::new();
    for (node, Tally { workload, verdict, count, .. }) in tallies {
        grouped.entry((workload, verdict)).or_default().insert(node, count);
    }
    let rows = grouped.into_iter().map(|((workload, verdict), nodes)| Row {
        workload,
        verdict,
        count: nodes.values().copied().fold(0, u64::saturating_add),
        nodes,
    });
    let mut rows: Vec<Row> = rows.collect();
    rows.sort_by_key(|row| Reverse(row.count));
    output.print(|| Report { verdicts: &rows }, || table(&rows))
}

async fn from_prometheus(server: &Prometheus) -> Result<Vec<(String, Tally)>> {
    let agents = server.query("count(last_over_time(swapwarden_pressure_level{$match}[$history]))").await?;
    ensure!(!agents.is_empty(), "it has no series of the agent: turn the chart's PodMonitor on");
    let counts = COUNTS
        .replace("$now", "swapwarden_verdicts_total{$match}[$history]")
        .replace("$before", "last_over_time(swapwarden_verdicts_total{$match}[10m] offset $history)");
    let tallies = server.query(&counts).await?.into_iter().filter_map(|series| {
        let [node, namespace, kind, name, verdict] =
            ["node", "namespace", "kind", "workload", "verdict"].map(|label| series.label(label).to_owned());
        Some((
            node,
            Tally {
                workload: Workload { namespace, kind, name },
                verdict,
                count: series.amount()?,
                last_at: None,
            },
        ))
    });
    if let Some(warning) = server.warning() {
        note(&format!("the answer may be partial: {warning}"));
    }
    Ok(tallies.collect())
}

async fn from_agents(cluster: &Cluster, source: &FleetSource) -> Result<Vec<(String, Tally)>> {
    let names: Vec<String> =
        source.live_nodes(cluster).await?.into_iter().filter_map(|node| node.name).collect();
    let bar = progress(names.len(), "nodes")?;
    let ask = async |name: &String| {
        let page = cluster.page_of_agent_on(name, "/v1/verdicts").await;
        (name.clone(), page.and_then(|page| Ok(serde_json::from_slice::<Vec<Tally>>(&page)?)))
    };
    let mut answers = futures::stream::iter(names.iter().map(ask)).buffer_unordered(NODES_AT_ONCE);
    let (mut tallies, mut troubles) = (Vec::new(), BTreeSet::new());
    while let Some((name, answer)) = answers.next().await {
        match answer {
            Ok(own) => tallies.extend(own.into_iter().map(|tally| (name.clone(), tally))),
            Err(error) => drop(troubles.insert(format!("{name}: {error:#}"))),
        }
        bar.inc(1);
    }
    bar.finish_and_clear();
    ensure!(troubles.len() < names.len(), "no agent answered: {}", first_few(&troubles));
    troubles.iter().for_each(|trouble| note(trouble));
    Ok(tallies)
}

fn table(rows: &[Row]) -> String {
    if rows.is_empty() {
        return "No agent has braked or evicted anything, and none would have.\n".into();
    }
    let mut table = Table::new(["WORKLOAD", "KIND", "VERDICT", ">TIMES", "NODES"]);
    for Row { workload, verdict, count, nodes } in rows {
        let mut busiest: Vec<(&String, &u64)> = nodes.iter().collect();
        busiest.sort_by_key(|&(_, count)| Reverse(count));
        let name = format!("{}/{}", workload.namespace, workload.name);
        let places = first_few(busiest.into_iter().map(|(node, count)| format!("{node} ({count})")));
        table.row(
            [name.trim_start_matches('/'), &workload.kind, verdict, &count.to_string(), &places]
                .map(Cell::new),
        );
    }
    format!(
        "{table}\nA pod that stays a victim, as it does under observe, counts again every five minutes at most.\n"
    )
}
