//! Keeps the Node's taints in step with the decisions.

use std::time::Duration;

use anyhow::Result;
use kube::{Api, Client};
use tokio::time::sleep;

use crate::agent::shared::Shared;
use crate::cluster::taint::{self, corrected};

const RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

async fn correct(shared: &Shared, client: Client, wanted: &[String]) -> Result<()> {
    let taints = taint::correct(&Api::all(client), &shared.options.node, wanted).await?;
    // The watch may be slower to say so, or down.
    shared.cluster().taints = taints;
    Ok(())
}

pub async fn run(shared: &Shared, client: Client) {
    let mut pause = RETRY;
    loop {
        let wanted = shared.progress().taints.clone();
        let in_step = corrected(&shared.cluster().taints, &wanted).is_none();
        if in_step {
            pause = RETRY;
            shared.taints_changed.notified().await;
        } else if let Err(error) = correct(shared, client.clone(), &wanted).await {
            shared.metrics.count_api_error("taint");
            tracing::warn!(error = format!("{error:#}"), "the taint could not be changed");
            sleep(pause).await;
            pause = LONGEST_RETRY.min(pause * 2);
        }
    }
}

pub async fn remove_at_exit(shared: &Shared, client: Client) {
    let was_wanted = !shared.progress().taints.is_empty();
    let is_there = corrected(&shared.cluster().taints, &[]).is_some();
    if !was_wanted && !is_there {
        return;
    }
    // Twice, since the kubelet's own updates of the Node can conflict with a patch.
    if correct(shared, client.clone(), &[]).await.is_err()
        && let Err(error) = correct(shared, client, &[]).await
    {
        tracing::error!(
            error = format!("{error:#}"),
            "the taint is left to the next agent, or to the sweeper"
        );
    }
}
