//! Writes containers' swap limits.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{XattrFlags, getxattr, setxattr};
use swapwarden_core::base::api::{ContainerKind, Limit, SwapAsk};
use swapwarden_core::base::text::human_limit;
use swapwarden_core::decide::decision::{ContainerDecision, Decision, LimitAction};
use swapwarden_core::node::kube::{PodInfo, annotations};
use swapwarden_core::node::sample::Sample;

use crate::agent::shared::Shared;
use crate::agent::shared::notice::Notice;
use crate::node::cgroups;

const SWAP_MAX: &str = "memory.swap.max";
/// An extended attribute of each cgroup whose limit is the agent's, which tells a later agent that it may lower that.
const MARK: &str = "user.swapwarden.swap-limit";
/// Calm rounds can be 30 s apart, which is too long for a container to be without its grant.
const DRIFT_CHECK_SECONDS: f64 = 5.0;

/// A mirror pod names its cgroup in an annotation, which another pod can copy. Then neither is believed.
fn own_their_cgroups(sample: &Sample) -> impl Iterator<Item = &PodInfo> {
    let pods = || sample.pods.iter().map(|pod| &pod.info);
    pods().filter(move |pod| {
        pod.mirror_of.is_none() || pods().filter(|one| one.stats_uid() == pod.stats_uid()).count() == 1
    })
}

fn is_above(limit: Option<Limit>, other: Option<Limit>) -> bool {
    limit.zip(other).is_some_and(|(limit, other)| limit.most() > other.most())
}

fn mark(cgroup: &Path) {
    // A kernel before 5.7 has no such attributes, and the limit then counts as another tool's after a restart.
    let _ = setxattr(cgroup, MARK, b"1", XattrFlags::empty());
}

fn is_marked(cgroup: &Path) -> bool {
    getxattr(cgroup, MARK, &mut [0; 1]).is_ok()
}

/// One pod in one round.
struct Subject<'a> {
    pod: &'a PodInfo,
    decisions: &'a [ContainerDecision],
    /// Each runtime ID and cgroup. They are listed only if something is to be written.
    cgroups: &'a dyn Fn() -> Vec<(String, PathBuf)>,
    /// With the kubelet's behaviour unknown, any target but an opt-out rests on a guess.
    may_write: bool,
    page_size: u64,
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

    /// Raises again what systemd or the kubelet has lowered, and returns whether there was any. A decision on such a
    /// sample would find the swap out of reach, and could evict a pod for that.
    pub fn restore_grants(&self, shared: &Shared, sample: &Sample) -> bool {
        let containers =
            sample.pods.iter().flat_map(|pod| pod.info.containers.iter().map(move |info| (pod, info)));
        let restored = containers.filter_map(|(pod, info)| {
            let (id, current) = (info.id.as_ref()?, pod.containers.get(&info.name)?.swap_limit);
            let limit = self.settled.get(id).copied().filter(|&limit| is_above(Some(limit), current))?;
            let reason = "it was lowered by another hand";
            let change = Change { pod: &pod.info, container: &info.name, id, limit, drifted: true, reason };
            write(shared, self.watched.get(id)?, &change).ok()
        });
        restored.count() > 0
    }

    /// With `fell_back` the policy has failed, so nothing is known of a pod that it has not seen.
    pub fn apply(&mut self, shared: &Shared, sample: &Sample, decision: &Decision, fell_back: bool) {
        let mut before = std::mem::take(self);
        self.checked_at = sample.clock;
        let pods: HashMap<(&str, &str), &PodInfo> =
            own_their_cgroups(sample).map(|pod| (pod.sort_key(), pod)).collect();
        let paths = LazyCell::new(|| cgroups::pods_by_uid(&shared.options.root));
        let (decided, mut opt_outs) = (shared.progress().opt_outs.clone(), HashMap::new());
        for decisions in decision.containers.chunk_by(|a, b| (&a.namespace, &a.pod) == (&b.namespace, &b.pod))
        {
            let ContainerDecision { namespace, pod: name, opted_out, .. } = &decisions[0];
            let Some(pod) = pods.get(&(namespace.as_str(), name.as_str())) else { continue };
            let uid = pod.stats_uid();
            let known = if fell_back && !opted_out { decided.get(uid).copied() } else { Some(*opted_out) };
            opt_outs.extend(known.map(|known| (uid.to_owned(), known)));
            let cgroups = || paths.get(uid).into_iter().flat_map(|path| cgroups::containers(path)).collect();
            let subject = Subject {
                pod,
                decisions,
                cgroups: &cgroups,
                may_write: sample.kubelet.is_some() || *opted_out,
                page_size: sample.page_size(),
            };
            for container in decisions.iter().filter(|container| container.action == LimitAction::Set) {
                self.settle(shared, &subject, container, &mut before);
            }
            self.settle_unnamed(shared, &subject, &before);
            self.report_unbound(shared, &subject, &before);
        }
        if *decided != opt_outs {
            shared.progress().opt_outs = Arc::new(opt_outs);
            shared.opt_outs_changed.ring();
        }
    }

    fn settle(
        &mut self,
        shared: &Shared,
        subject: &Subject,
        container: &ContainerDecision,
        before: &mut LimitWriter,
    ) {
        let Subject { pod, may_write, .. } = *subject;
        let info = pod.containers.iter().find(|info| info.name == container.container);
        let Some(id) = info.and_then(|info| info.id.as_ref()) else { return };
        let find = || (subject.cgroups)().into_iter().find(|(found, _)| found == id).map(|(_, path)| path);
        let ContainerDecision {
            current_limit_bytes: current,
            swap_limit_bytes: target,
            kubelet_limit_bytes: of_kubelet,
            ..
        } = *container;
        let (settled, limit) = (before.settled.get(id).copied(), container.write_bytes.filter(|_| may_write));
        let is_new_and_high = settled.is_none() && is_above(current, of_kubelet) && !container.opted_out;
        // Either another tool wrote it, or the kubelet is not set as the agent believes.
        if is_new_and_high
            && target == of_kubelet
            && (before.foreign.contains(id) || !find().is_some_and(|path| is_marked(&path)))
        {
            self.foreign.insert(id.clone());
            if before.foreign.is_empty() && self.foreign.len() == 1 {
                report_foreign(shared, container);
            }
            return;
        }
        let is_needed = limit.is_some() || container.opted_out || (is_new_and_high && may_write);
        let (cgroup, mut in_force) = (before.watched.remove(id).or_else(|| is_needed.then(find)?), current);
        match (&cgroup, limit) {
            (Some(path), Some(limit)) => {
                let drifted = settled.is_some_and(|settled| Some(settled) != current);
                let change = Change {
                    pod,
                    container: &container.container,
                    id,
                    limit,
                    drifted,
                    reason: &container.reason,
                };
                in_force = self.write(shared, path, &change, before).then_some(limit).or(current);
            }
            (Some(path), None) if is_new_and_high => mark(path),
            _ => {}
        }
        self.settled.extend(in_force.map(|limit| (id.clone(), limit)));
        self.watched.extend(cgroup.map(|path| (id.clone(), path)));
    }

    /// A pod's status can name a new container minutes late. Until then its cgroup could be that of any container
    /// that has none, so it gets the least of their grants.
    fn settle_unnamed(&mut self, shared: &Shared, subject: &Subject, before: &LimitWriter) {
        let Subject { pod, decisions, may_write, page_size, .. } = *subject;
        let has_ended = |name: &str| {
            pod.containers
                .iter()
                .any(|info| info.name == name && info.kind == ContainerKind::Init && info.id.is_some())
        };
        let waiting =
            decisions.iter().filter(|one| one.current_limit_bytes.is_none() && !has_ended(&one.container));
        let least = waiting.min_by_key(|one| one.swap_limit_bytes.map(Limit::most));
        let opted_out = decisions[0].opted_out;
        let granted =
            least.filter(|one| may_write && is_above(one.swap_limit_bytes, one.kubelet_limit_bytes));
        let Some(one) = decisions.first().filter(|_| opted_out).or(granted) else { return };
        let Some(limit) = one.swap_limit_bytes.map(|limit| limit.in_pages(page_size)) else { return };
        let is_unnamed = |id: &String| pod.containers.iter().all(|info| info.id.as_ref() != Some(id));
        for (id, path) in (subject.cgroups)().into_iter().filter(|(id, _)| is_unnamed(id)) {
            let current = cgroups::container_swap_limit(&path);
            let (higher, lower) = if opted_out { (current, Some(limit)) } else { (Some(limit), current) };
            if is_above(higher, lower) {
                let change =
                    Change { pod, container: &id, id: &id, limit, drifted: false, reason: &one.reason };
                self.write(shared, &path, &change, before);
            }
        }
    }

    fn report_unbound(
        &mut self,
        shared: &Shared,
        Subject { pod, decisions, .. }: &Subject,
        before: &LimitWriter,
    ) {
        let asks = |one: &&ContainerDecision| {
            one.unbound && annotations::swap_ask(pod, &one.container) != SwapAsk::Unstated
        };
        // Under the usual runtime, a container's cgroup is empty for a moment when it ends.
        if let Some(container) = decisions.iter().find(asks).filter(|_| pod.runtime_class.is_some())
            && self.unbound.insert(pod.uid.clone())
            && !before.unbound.contains(&pod.uid)
        {
            let message =
                format!("the swap annotation of {} is not in force: {}", pod.key(), container.reason);
            tracing::warn!("{message}");
            shared.tell(Notice::on_listed_pod("SwapLimitUnbound", pod, &message));
        }
    }

    /// Returns whether the limit is in force now.
    fn write(&mut self, shared: &Shared, cgroup: &Path, change: &Change, before: &LimitWriter) -> bool {
        let Err(error) = write(shared, cgroup, change) else { return true };
        let Change { pod, container, id, .. } = *change;
        if error.kind() != ErrorKind::NotFound {
            shared.metrics.count_limit_write("failed");
            self.failing.insert(id.into());
            if !before.failing.contains(id) {
                tracing::error!(pod = pod.key(), container, %error, "a swap limit could not be written");
            }
        }
        false
    }
}

fn write(shared: &Shared, cgroup: &Path, change: &Change) -> io::Result<()> {
    let Change { pod, container, limit, drifted, reason, .. } = *change;
    let text = if let Limit::Bytes(bytes) = limit { bytes.to_string() } else { "max".into() };
    mark(cgroup);
    cgroups::limited_cgroups(cgroup).try_for_each(|cgroup| cgroups::write(&cgroup.join(SWAP_MAX), &text))?;
    shared.metrics.count_limit_write(if drifted { "drift" } else { "change" });
    tracing::info!(
        pod = pod.key(),
        container,
        limit = human_limit(limit),
        drifted,
        reason,
        "swap limit written"
    );
    Ok(())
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
