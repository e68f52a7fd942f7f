//! Tells the operator where the shadow policy disagrees with the active one.

use swapwarden_core::decide::decision::{Decision, Victim};
use swapwarden_core::decide::policy::Fault;

use super::explain::explain;
use super::repeats::Said;
use crate::agent::shared::Shared;

#[derive(Default)]
pub struct ShadowReporter {
    last_disagreement: Option<String>,
    said: Said,
}

impl ShadowReporter {
    pub fn round(&mut self, shared: &Shared, clock: f64, active: &Decision, shadow: Result<Decision, Fault>) {
        self.said.forget_old(clock);
        let shadow = match shadow {
            Ok(shadow) => shadow,
            Err(fault) => {
                shared.metrics.count_fault("shadow");
                if self.said.is_news("shadow fault", fault.export) {
                    tracing::warn!(error = %fault, "shadow fault");
                }
                return;
            }
        };
        let victim = |decision: &Decision| decision.verdict.victim().map_or("nobody".into(), Victim::key);
        let limits = active
            .containers
            .iter()
            .zip(&shadow.containers)
            .filter(|(ours, theirs)| ours.swap_limit_bytes != theirs.swap_limit_bytes)
            .count();
        let differences = [
            (
                "level",
                (active.pressure.level != shadow.pressure.level)
                    .then(|| format!("pressure {}", shadow.pressure.level.as_str())),
            ),
            (
                "victim",
                (victim(active) != victim(&shadow)).then(|| format!("it would evict {}", victim(&shadow))),
            ),
            ("limits", (limits > 0).then(|| format!("other swap limits for {limits} containers"))),
        ];
        let differences = differences
            .into_iter()
            .filter_map(|(on, words)| words.inspect(|_| shared.metrics.count_disagreement(on)));
        let disagreement =
            Some(differences.collect::<Vec<String>>().join("; ")).filter(|words| !words.is_empty());
        if disagreement.is_some() && disagreement != self.last_disagreement {
            tracing::info!(
                shadow = shadow.policy,
                disagreement,
                reason = explain(&shadow),
                active_victim = victim(active),
                "shadow disagrees"
            );
        }
        self.last_disagreement = disagreement;
    }
}
