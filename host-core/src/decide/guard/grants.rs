//! Holds the swap that pods get above the kubelet's own limits to what the operator allows.

use crate::base::api::{Container, ContainerKind, Limit, Node, Pod, Qos, SwapBehavior};
use crate::base::text::{human, human_limit};
use crate::base::units::whole;
use crate::decide::config::Swap;
use crate::decide::promises::OWED_SWAP;
use crate::decide::snapshot::reading;
use crate::node::kube::states_swap;

/// The end of the reason of a limit that was cut for want of a grant.
pub(crate) const NO_GRANT: &str = "no grant in the config allows more than the kubelet gives";
/// A need is rounded up to this, so that a limit does not follow each change of size.
const NEED_STEP: u64 = 32 << 20;

/// One container's target while the rails work on it.
pub struct Target<'a> {
    pub pod: &'a Pod,
    pub container: &'a Container,
    pub limit: Option<Limit>,
    pub unbound: bool,
    pub opted_out: bool,
    pub reason: String,
}

impl Target<'_> {
    fn wanted(&self) -> u64 {
        self.limit.map_or(0, Limit::most)
    }

    /// The part that needs no grant.
    fn base(&self, node: &Node) -> u64 {
        self.wanted().min(kubelet_gives(node, self.pod, self.container))
    }

    /// An init container that is not running takes nothing from the others.
    fn counts(&self) -> bool {
        self.container.kind != ContainerKind::Init || self.container.usage.swap_limit.is_some()
    }

    fn owed(&self) -> u64 {
        reading(&self.container.extras, OWED_SWAP).map_or(0, whole)
    }

    fn cut_to(&mut self, bytes: u64, why: &str) {
        if let Some(limit) = self.limit.filter(|limit| bytes < limit.most()) {
            self.reason = format!("{}; cut from {}: {why}", self.reason, human_limit(limit));
            self.limit = Some(Limit::Bytes(bytes));
        }
    }
}

/// Cuts what one pod's containers want to its grant, in proportion. With none, each may have what it is owed.
pub fn cap_pod(node: &Node, targets: &mut [Target], pod_cap: Option<u64>) {
    let Some(pod_cap) = pod_cap else {
        return targets.iter_mut().for_each(|one| one.cut_to(one.base(node).max(one.owed()), NO_GRANT));
    };
    let room = targets
        .iter()
        .filter(|one| one.counts())
        .map(|one| one.base(node))
        .fold(pod_cap, u64::saturating_sub);
    let extras: Vec<u64> = targets.iter().map(|one| one.wanted() - one.base(node)).collect();
    let (shares, why) =
        (in_proportion(targets, &extras, room), format!("the grant allows {} for the pod", human(pod_cap)));
    for (one, share) in targets.iter_mut().zip(shares) {
        one.cut_to(one.base(node).saturating_add(share), &why);
    }
}

/// What each of one pod's containers gets of its ask, so that together they fit the room.
fn in_proportion(targets: &[Target], asks: &[u64], room: u64) -> Vec<u64> {
    let each = || targets.iter().zip(asks);
    let total: u128 = each().filter(|(one, _)| one.counts()).map(|(_, &ask)| u128::from(ask)).sum();
    let share = |(one, &ask): (&Target, &u64)| match one.counts() && total > u128::from(room) {
        true => u64::try_from(u128::from(ask) * u128::from(room) / total).unwrap_or(room),
        false => ask.min(room),
    };
    each().map(share).collect()
}

/// Shares out the node's total by need: first what is in swap, then what could go there, then what `density` owes,
/// and last the rest. In each pass the pods' order decides.
pub fn share_node_total(node: &Node, targets: &mut [Target], caps: &Swap) {
    let total = caps.node_total.map(|total| total.0).or(node.swap_total_bytes).or(node.swap_capacity_bytes);
    let mut room = total.unwrap_or(0);
    let in_swap = |one: &Target| one.container.usage.swap_bytes.unwrap_or(0);
    // A container whose figures have yet to show may hold all that it is owed.
    let in_all = |one: &Target| {
        one.container.usage.anon_bytes.map_or(one.owed(), |anon| {
            anon.saturating_add(one.container.usage.shmem_bytes.unwrap_or(0)).saturating_add(in_swap(one))
        })
    };
    let claims: [&dyn Fn(&Target) -> u64; 4] = [&in_swap, &in_all, &|one| one.owed(), &|one| one.wanted()];
    let mut given: Vec<u64> = targets.iter().map(|one| one.base(node)).collect();
    for claim in claims {
        let mut first = 0;
        for pod in targets.chunk_by(|a, b| a.pod.id == b.pod.id) {
            let given = &mut given[first..first + pod.len()];
            first += pod.len();
            let ask = |(one, &given): (&Target, &u64)| {
                let claimed = claim(one).checked_next_multiple_of(NEED_STEP).unwrap_or(u64::MAX);
                claimed.min(one.wanted()).saturating_sub(given)
            };
            let asks: Vec<u64> = pod.iter().zip(&*given).map(ask).collect();
            for ((one, given), more) in pod.iter().zip(given).zip(in_proportion(pod, &asks, room)) {
                *given += more;
                room -= if one.counts() { more } else { 0 };
            }
        }
    }
    for (one, given) in targets.iter_mut().zip(given) {
        one.cut_to(given, "the node's total for grants is used up, and goes by need");
    }
}

/// What the node's own kubelet writes. A policy has the same formula, but a guard rail cannot ask
/// the policy that it guards against.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the kubelet truncates too")]
pub fn kubelet_gives(node: &Node, pod: &Pod, container: &Container) -> u64 {
    let request = container.request_bytes.unwrap_or(0);
    let ram = node.capacity_bytes.or(node.total_bytes).unwrap_or(0);
    // A kubelet that states no swap, and would, started before swap was turned on.
    let unstated = node.swap_total_bytes.filter(|_| !states_swap(node.kubelet.version.as_deref()));
    let swap = node.swap_capacity_bytes.or(unstated).unwrap_or(0);
    let eligible = pod.qos == Qos::Burstable
        && !pod.critical
        && container.limit_bytes != Some(request)
        && (1..=ram).contains(&request);
    match node.kubelet.swap_behavior {
        SwapBehavior::LimitedSwap if eligible => (request as f64 / ram as f64 * swap as f64) as u64,
        SwapBehavior::NoSwap | SwapBehavior::LimitedSwap => 0,
        SwapBehavior::WorkloadControlledSwap => container.swap_resource_bytes.unwrap_or(0),
        SwapBehavior::UnlimitedSwap => u64::MAX,
    }
}
