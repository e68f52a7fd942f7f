//! Keeps the Node's taints in step with the decisions.

use std::time::Duration;

use anyhow::Result;
use kube::{Api, Client};
use swapwarden_core::decide::config::FULL_TAINT;
use tokio::time::{Instant, timeout_at};

use crate::agent::inputs::succession::Successor;
use crate::agent::shared::Shared;
use crate::cluster::taint::{self, corrected};

const RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

async fn correct(shared: &Shared, client: Client, wanted: &[String]) -> Result<()> {
    let taints = taint::correct(&Api::all(client), &shared.options.node, wanted).await?;
    // The watch may be slower to say so, or down.
    shared.cluster().taints = taints;
    Ok(())
}

/// The same correction is repeated less and less often, whether it fails or something else undoes it.
pub async fn run(shared: &Shared, client: Client) {
    let (mut last, mut pause) = (None::<(Vec<String>, Instant)>, Duration::ZERO);
    loop {
        let wanted = shared.progress().taints.clone();
        let Some(wanted) = wanted.filter(|wanted| corrected(&shared.cluster().taints, wanted).is_some())
        else {
            shared.taints_changed.notified().await;
            continue;
        };
        let repeated = last.as_ref().filter(|(keys, at)| *keys == wanted && at.elapsed() < 2 * LONGEST_RETRY);
        if let Some(due) = repeated.map(|(_, at)| *at + pause).filter(|due| Instant::now() < *due) {
            let _ = timeout_at(due, shared.taints_changed.notified()).await;
            continue;
        }
        pause = if repeated.is_some() { (pause * 2).min(LONGEST_RETRY) } else { RETRY };
        if let Err(error) = correct(shared, client.clone(), &wanted).await {
            shared.metrics.count_api_error("taint");
            tracing::warn!(error = format!("{error:#}"), "the taint could not be changed");
        }
        last = Some((wanted, Instant::now()));
    }
}

/// If an agent may follow, a full node stays tainted: the scheduler would fill it in the seconds between.
pub async fn leave_at_exit(shared: &Shared, client: Client, successor: Successor) {
    let is_full = shared.cluster().taints.iter().any(|taint| taint.key == FULL_TAINT);
    let kept = match successor {
        Successor::Expected => return,
        Successor::Unknown if is_full => vec![FULL_TAINT.to_owned()],
        Successor::Unknown | Successor::None => Vec::new(),
    };
    if !kept.is_empty() {
        tracing::warn!(key = FULL_TAINT, "the node is full, so its taint is left to the next agent");
    }
    let was_wanted = shared.progress().taints.as_ref().is_some_and(|wanted| !wanted.is_empty());
    if !was_wanted && corrected(&shared.cluster().taints, &kept).is_none() {
        return;
    }
    // Twice, since the kubelet's own updates of the Node can conflict with a patch.
    if correct(shared, client.clone(), &kept).await.is_err()
        && let Err(error) = correct(shared, client, &kept).await
    {
        tracing::error!(
            error = format!("{error:#}"),
            "the taint is left to the next agent, or to the sweeper"
        );
    }
}
