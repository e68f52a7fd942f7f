//! Keeps the Node's taints and annotations in step with the decisions.

use std::time::Duration;

use anyhow::Result;
use kube::{Api, Client};
use swapwarden_core::decide::config::{Config, FULL_TAINT, Mode};
use swapwarden_core::decide::decision::Decision;
use swapwarden_core::node::sample::Sample;
use swapwarden_core::tools::doctor::fits_without_swap;
use tokio::time::{Instant, timeout_at};

use super::tolerations::Tolerations;
use crate::agent::inputs::succession::Successor;
use crate::agent::shared::Shared;
use crate::cluster::marks::{self, Marked, Marks};

const RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// Says what the Node should have after a round.
pub fn steer(shared: &Shared, config: &Config, sample: &Sample, decision: &Decision, is_pressed: bool) {
    let (enforces, may_taint) = (config.mode == Mode::Enforce, config.taint.enabled);
    let offload = decision.offload.as_ref().filter(|_| enforces);
    let has_lowered_pods = decision.pods.iter().any(|pod| pod.written_request_bytes.is_some());
    let is_full = may_taint
        && match offload {
            Some(offload) => offload.full.is_some(),
            // On the way back, the node stays closed until the scheduler's count is true again.
            None => {
                shared.cluster().marked.needs_a_guard()
                    && (has_lowered_pods || fits_without_swap(sample) != Some(true))
            }
        };
    let taints = [(is_pressed && enforces && may_taint, config.taint.key.as_str()), (is_full, FULL_TAINT)];
    let keys =
        |all: bool| taints.iter().filter(move |(is_due, _)| all || *is_due).map(|&(_, key)| key.to_owned());
    let can_swap = enforces && sample.machine.swap_total > Some(0) && sample.kubelet.is_some();
    let marks = Marks {
        taints: keys(false).collect(),
        factor: config.density_rules().factor_of_node(&sample.node.labels).filter(|_| can_swap),
        has_lowered_pods: has_lowered_pods && enforces && may_taint,
        is_held: is_full && enforces,
    };
    let may_be_tainted = offload.is_some() && (marks.has_lowered_pods || !marks.taints.is_empty());
    shared.progress().tolerated = keys(true).filter(|_| may_be_tainted).collect();
    shared.want_marks(Some(marks));
}

async fn correct(shared: &Shared, client: Client, wanted: impl Fn(&Marked) -> Marks) -> Result<()> {
    let marked = marks::correct(&Api::all(client), &shared.options.node, wanted).await?;
    // The watch may be slower to say so, or down.
    shared.cluster().marked = marked;
    Ok(())
}

/// The same correction is repeated less and less often, whether it fails or something else undoes it.
pub async fn run(shared: &Shared, client: Client) {
    let (mut last, mut pause) = (None::<(Marks, Instant)>, Duration::ZERO);
    let mut tolerations = Tolerations::default();
    loop {
        tolerations.add(shared, &client).await;
        let wanted = shared.progress().marks.clone();
        let Some(wanted) = wanted.filter(|wanted| shared.cluster().marked.corrected(wanted).is_some()) else {
            let _ = timeout_at(Instant::now() + tolerations.pause(), shared.marks_changed.notified()).await;
            continue;
        };
        let repeated =
            last.as_ref().filter(|(marks, at)| *marks == wanted && at.elapsed() < 2 * LONGEST_RETRY);
        if let Some(due) = repeated.map(|(_, at)| *at + pause).filter(|due| Instant::now() < *due) {
            let _ = timeout_at(due, shared.marks_changed.notified()).await;
            continue;
        }
        pause = if repeated.is_some() { (pause * 2).min(LONGEST_RETRY) } else { RETRY };
        if let Err(error) = correct(shared, client.clone(), |_| wanted.clone()).await {
            shared.metrics.count_api_error("taint");
            tracing::warn!(error = format!("{error:#}"), "the taint could not be changed");
        }
        last = Some((wanted, Instant::now()));
    }
}

/// Unless another agent is known to follow, a node that the scheduler would overfill is left tainted, and nothing else stays.
pub async fn leave_at_exit(shared: &Shared, client: Client, successor: Successor) {
    let marked = shared.cluster().marked.clone();
    if successor == Successor::Expected {
        return;
    } else if marked.needs_a_guard() {
        tracing::warn!(
            key = FULL_TAINT,
            "the scheduler would overfill the node, so it is left with this taint"
        );
    }
    let was_wanted = shared.progress().marks.as_ref().is_some_and(|wanted| *wanted != marked.unguarded());
    if !was_wanted && marked.corrected(&marked.unguarded()).is_none() {
        return;
    }
    // Twice, since the kubelet's own updates of the Node can conflict with a patch.
    if correct(shared, client.clone(), Marked::unguarded).await.is_err()
        && let Err(error) = correct(shared, client, Marked::unguarded).await
    {
        tracing::error!(
            error = format!("{error:#}"),
            "the taint is left to the next agent, or to the sweeper"
        );
    }
}
