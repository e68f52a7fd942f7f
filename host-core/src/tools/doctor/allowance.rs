//! The pods' swap allowances against the node's swap.

use std::collections::BTreeSet;

use super::{Outcome, Patient};
use crate::base::api::{ContainerKind, Limit, Source};
use crate::base::text::{first_few, human};
use crate::node::kube::PodInfo;
use crate::node::sample::Sample;

struct Allowances {
    swap: u64,
    /// The sum of the limits that are numbers.
    limited: u64,
    /// The pods that have a container with no limit.
    unlimited: BTreeSet<String>,
}

/// Each lasting container's limit in force or, where that is unknown, the policy's.
fn allowances(node: &Patient) -> Result<Allowances, Outcome> {
    let swap = match node.swap_bytes() {
        None => return Err(Outcome::unknown("whether the node has swap")),
        Some(0) => return Err(Outcome::ok("the node has no swap")),
        Some(_) if node.sample.pods.is_empty() => return Err(Outcome::unknown("any pod")),
        Some(bytes) => bytes,
    };
    let mut all = Allowances { swap, limited: 0, unlimited: BTreeSet::new() };
    for pod in &node.sample.pods {
        for container in pod.info.containers.iter().filter(|one| one.kind != ContainerKind::Init) {
            let is_sandboxed = pod.runs_outside_its_cgroup(container);
            let binding = if is_sandboxed { pod.counters.as_ref() } else { pod.container(&container.name) };
            let in_force = binding.and_then(|counters| counters.swap_limit);
            let limit = in_force.or_else(|| limit_of_policy(node, &pod.info, &container.name));
            match limit.ok_or_else(|| Outcome::unknown("the containers' swap limits"))? {
                Limit::Bytes(bytes) => all.limited = all.limited.saturating_add(bytes),
                Limit::Unlimited => drop(all.unlimited.insert(pod.info.key())),
            }
        }
    }
    Ok(all)
}

/// Whether the sample shows the swap limit of every container that runs, so that no policy is needed.
pub fn shows_swap_limits(sample: &Sample) -> bool {
    sample.source == Source::Cgroups && sample.machine.swap_accounting == Some(true)
}

fn limit_of_policy(node: &Patient, pod: &PodInfo, container: &str) -> Option<Limit> {
    if shows_swap_limits(node.sample) {
        // It is not running.
        return Some(Limit::Bytes(0));
    }
    let key = (pod.namespace.as_str(), pod.name.as_str(), container);
    let index = node
        .limits
        .binary_search_by(|one| (one.namespace.as_str(), one.pod.as_str(), one.container.as_str()).cmp(&key));
    // With no kubelet config, a limit above 0 rests on an assumption.
    let limit = node.limits[index.ok()?].swap_limit_bytes;
    limit.filter(|&limit| node.sample.kubelet.is_some() || limit == Limit::Bytes(0))
}

pub fn swap_unreachable(node: &Patient) -> Outcome {
    let Allowances { swap, limited, unlimited } = match allowances(node) {
        Ok(all) => all,
        Err(outcome) => return outcome,
    };
    let machine = &node.sample.machine;
    let allowed = if unlimited.is_empty() { limited } else { swap };
    let reachable = match machine.all_pods.swap_limit {
        Some(Limit::Bytes(ceiling)) => allowed.min(ceiling),
        _ => allowed,
    };
    let unreachable = swap.saturating_sub(reachable);
    let percent = u128::from(unreachable) * 100 / u128::from(swap);
    let message =
        format!("no pod can use {} of the node's {} of swap ({percent}%)", human(unreachable), human(swap));
    // LimitedSwap always leaves some: the share of the RAM that no Burstable pod has requested.
    let outcome = if unreachable > swap / 2 {
        Outcome::warning(
            message,
            "# LimitedSwap gives swap only to Burstable containers, in proportion to their memory requests.\n\
             # Raise those requests, make the swap smaller, or let the agent grant more. In its config:\n\
             #   settings: {swap-behavior: WorkloadControlledSwap}\n\
             #   swap: {grants: [{pods: metadata.namespace=NAMESPACE, podCap: 1Gi}]}\n\
             # and on the pods, the annotation swapwarden.io/swap-limit.",
        )
    } else {
        Outcome::ok(message)
    };
    outcome.with("unreachableBytes", unreachable).with("swapBytes", swap)
}

pub fn swap_overcommitted(node: &Patient) -> Outcome {
    let Allowances { swap, limited, unlimited } = match allowances(node) {
        Ok(all) => all,
        Err(outcome) => return outcome,
    };
    let remedy = "# Add swap, or lower the allowances: an agent in enforce mode keeps each container at its policy's\n\
                  # limit, and all grants together under swap.nodeTotal in its config.";
    let sums = format!("the pods may use {} of swap, and the node has {}", human(limited), human(swap));
    let outcome = if !unlimited.is_empty() {
        Outcome::warning(format!("there is no swap limit on {}", first_few(&unlimited)), remedy)
    } else if limited > swap {
        Outcome::warning(format!("{sums}: a pod can be OOM-killed within its allowance"), remedy)
    } else {
        Outcome::ok(sums)
    };
    outcome.with("allowanceBytes", unlimited.is_empty().then_some(limited)).with("swapBytes", swap)
}
