//! Writes containers' swap limits.

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use swapwarden_core::base::api::{Limit, SwapAsk, SwapChoice};
use swapwarden_core::base::text::human_limit;
use swapwarden_core::decide::decision::{ContainerDecision, Decision, LimitAction};
use swapwarden_core::node::kube::{PodInfo, annotations};
use swapwarden_core::node::sample::Sample;

use crate::agent::shared::Shared;
use crate::agent::shared::notice::Notice;
use crate::node::cgroups;

const SWAP_MAX: &str = "memory.swap.max";
/// Calm rounds can be 30 s apart, which is too long for a pod that opts out to have swap.
const DRIFT_CHECK_SECONDS: f64 = 5.0;

/// A mirror pod names its cgroup in an annotation, which another pod can copy. Then neither is believed.
fn own_their_cgroups(sample: &Sample) -> impl Iterator<Item = &PodInfo> {
    let pods = || sample.pods.iter().map(|pod| &pod.info);
    pods().filter(move |pod| {
        pod.mirror_of.is_none() || pods().filter(|one| one.stats_uid() == pod.stats_uid()).count() == 1
    })
}

/// A limit above the kubelet's that this agent has never seen at its target, where the policy wants just what
/// the kubelet gives. Either another tool wrote it, or the kubelet is not set as the agent believes.
fn is_foreign(container: &ContainerDecision) -> bool {
    let above = match (container.current_limit_bytes, container.swap_limit_bytes) {
        (Some(Limit::Bytes(current)), Some(Limit::Bytes(target))) => current > target,
        (current, target) => current == Some(Limit::Unlimited) && target != current,
    };
    above && container.swap_limit_bytes == container.kubelet_limit_bytes
}

/// Writes the limits that a decision asks for.
#[derive(Default)]
pub struct LimitWriter {
    /// By container ID, the limit that was in force after the last round. Another one is drift.
    settled: HashMap<String, Limit>,
    /// The containers whose write failed in the last round, which is logged once.
    failing: HashSet<String>,
    /// By container ID, the cgroups whose limit the kubelet or systemd would undo by writing their own.
    watched: HashMap<String, PathBuf>,
    /// The containers whose limit is left to whoever wrote it.
    foreign: HashSet<String>,
    /// The UIDs of the pods that ask for a limit which their runtime cannot give.
    unbound: HashSet<String>,
    checked_at: f64,
}

impl LimitWriter {
    /// Whether a watched limit has changed since the last round. It looks only every few seconds.
    pub fn has_drifted(&mut self, now: f64) -> bool {
        if now - self.checked_at < DRIFT_CHECK_SECONDS {
            return false;
        }
        self.checked_at = now;
        self.watched.iter().any(|(id, cgroup)| {
            cgroups::container_swap_limit(cgroup).is_some_and(|limit| self.settled.get(id) != Some(&limit))
        })
    }

    pub fn apply(&mut self, shared: &Shared, sample: &Sample, decision: &Decision) {
        let mut before = std::mem::take(self);
        self.checked_at = sample.clock;
        let pods: HashMap<(&str, &str), &PodInfo> =
            own_their_cgroups(sample).map(|pod| (pod.sort_key(), pod)).collect();
        let paths = std::cell::LazyCell::new(|| cgroups::pods_by_uid(&shared.options.root));
        let containers_of = |pod: &PodInfo| {
            paths.get(pod.stats_uid()).map(|path| cgroups::containers(path)).into_iter().flatten()
        };
        let opted_out = |pod: &PodInfo| annotations::swap_choice(pod) == SwapChoice::Disabled;

        for container in decision.containers.iter().filter(|container| container.action == LimitAction::Set) {
            let Some(pod) = pods.get(&(container.namespace.as_str(), container.pod.as_str())) else {
                continue;
            };
            let Some(id) = pod
                .containers
                .iter()
                .find(|info| info.name == container.container)
                .and_then(|info| info.id.as_ref())
            else {
                continue;
            };
            if is_foreign(container) && !opted_out(pod) && !before.settled.contains_key(id) {
                self.foreign.insert(id.clone());
                if before.foreign.is_empty() && self.foreign.len() == 1 {
                    report_foreign(shared, container);
                }
                continue;
            }
            let mut in_force = container.current_limit_bytes;
            // With the kubelet's behaviour unknown, any target but an opt-out rests on a guess.
            let limit = container.write_bytes.filter(|_| sample.kubelet.is_some() || opted_out(pod));
            let mut cgroup = before.watched.remove_entry(id);
            if cgroup.is_none() && (limit.is_some() || opted_out(pod)) {
                cgroup = containers_of(pod).find(|(found, _)| found == id);
            }
            if let (Some(limit), Some((_, path))) = (limit, &cgroup) {
                let drifted = before.settled.get(id).is_some_and(|&settled| Some(settled) != in_force);
                let change = Change {
                    pod,
                    container: &container.container,
                    id,
                    limit,
                    drifted,
                    reason: &container.reason,
                };
                in_force = self.write(shared, path, &change, &before).then_some(limit).or(in_force);
            }
            self.settled.extend(in_force.map(|limit| (id.clone(), limit)));
            self.watched.extend(cgroup);
        }

        for container in decision.containers.iter().filter(|container| container.unbound) {
            let pod = pods.get(&(container.namespace.as_str(), container.pod.as_str()));
            let asks = |pod: &PodInfo| {
                opted_out(pod) || annotations::swap_ask(pod, &container.container) != SwapAsk::Unstated
            };
            // Under the usual runtime, a container's cgroup is empty for a moment when it ends.
            if let Some(pod) = pod.filter(|pod| pod.runtime_class.is_some() && asks(pod))
                && self.unbound.insert(pod.uid.clone())
                && !before.unbound.contains(&pod.uid)
            {
                let message =
                    format!("the swap annotation of {} is not in force: {}", pod.key(), container.reason);
                tracing::warn!("{message}");
                shared.tell(Notice::on_listed_pod("SwapLimitUnbound", pod, &message));
            }
        }

        // A restarted container has the kubelet's limit at once, and its pod's status names it only later.
        for pod in pods.values().filter(|pod| opted_out(pod)) {
            for (id, path) in containers_of(pod)
                .filter(|(id, _)| pod.containers.iter().all(|info| info.id.as_ref() != Some(id)))
            {
                if cgroups::container_swap_limit(&path).is_some_and(|limit| limit != Limit::Bytes(0)) {
                    let change = Change {
                        pod,
                        container: &id,
                        id: &id,
                        limit: Limit::Bytes(0),
                        drifted: false,
                        reason: "the pod opts out",
                    };
                    self.write(shared, &path, &change, &before);
                }
            }
        }
    }

    fn write(&mut self, shared: &Shared, cgroup: &Path, change: &Change, before: &LimitWriter) -> bool {
        let Change { pod, container, id, limit, drifted, reason } = *change;
        let text = if let Limit::Bytes(bytes) = limit { bytes.to_string() } else { "max".into() };
        match cgroups::limited_cgroups(cgroup)
            .try_for_each(|cgroup| cgroups::write(&cgroup.join(SWAP_MAX), &text))
        {
            Ok(()) => {
                shared.metrics.count_limit_write(if drifted { "drift" } else { "change" });
                tracing::info!(
                    pod = pod.key(),
                    container,
                    limit = human_limit(limit),
                    drifted,
                    reason,
                    "swap limit written"
                );
                return true;
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => {
                shared.metrics.count_limit_write("failed");
                self.failing.insert(id.into());
                if !before.failing.contains(id) {
                    tracing::error!(pod = pod.key(), container, %error, "a swap limit could not be written");
                }
            }
        }
        false
    }
}

fn report_foreign(shared: &Shared, container: &ContainerDecision) {
    let [current, expected] = [container.current_limit_bytes, container.kubelet_limit_bytes]
        .map(|limit| limit.map_or("unknown".into(), human_limit));
    let message = format!(
        "{}/{} has a swap limit of {current}, where the kubelet's config gives {expected}. Another tool may own \
         the limits, or the kubelet may have settings that the agent cannot see, so such limits are left as they are",
        container.namespace, container.pod
    );
    tracing::warn!("{message}");
    shared.tell(Notice::on_node("SwapLimitForeign", &message));
}

#[derive(Clone, Copy)]
struct Change<'a> {
    pod: &'a PodInfo,
    container: &'a str,
    id: &'a str,
    limit: Limit,
    drifted: bool,
    reason: &'a str,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_limit_is_seen_at_the_next_check_and_a_removed_cgroup_is_no_drift() {
        let cgroup = tempfile::tempdir().unwrap();
        let put = |text| std::fs::write(cgroup.path().join(SWAP_MAX), text).unwrap();
        let mut writer = LimitWriter {
            settled: [("id".into(), Limit::Bytes(0))].into(),
            watched: [("id".into(), cgroup.path().into())].into(),
            ..LimitWriter::default()
        };
        put("0\n");
        assert!(!writer.has_drifted(100.0));
        put("max\n");
        assert_eq!([104.0, 105.0].map(|now| writer.has_drifted(now)), [false, true]);
        cgroup.close().unwrap();
        assert!(!writer.has_drifted(110.0));
    }
}
