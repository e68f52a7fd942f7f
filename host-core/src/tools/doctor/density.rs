//! Whether a node can carry the factor of `density`, and whether it can do without swap again.

use super::{Outcome, Patient};
use crate::base::text::{first_few, human};
use crate::base::units::whole;
use crate::node::kube::PodInfo;
use crate::node::sample::Sample;

/// The share of RAM that has to stay free, for the runtime's own memory and for pods that wake.
const RESERVE: f64 = 0.15;

/// The largest factor that this much swap carries, on a node with this much allocatable memory.
pub(crate) fn largest_factor(swap: f64, allocatable: f64) -> f64 {
    (swap / allocatable.max(1.0) + 1.0 - RESERVE).max(1.0)
}

/// A full node's pods may hold the factor times its allocatable memory, and swap takes what RAM does not.
pub fn factor(node: &Patient) -> Outcome {
    if node.factor.is_none() && node.sample.machine.setup.is_none() {
        return Outcome::unknown("whether density lowers requests on this node");
    }
    let Some(factor) = node.factor.filter(|&factor| factor > 1.0) else {
        return Outcome::ok("density lowers no requests on this node");
    };
    let Some((swap, allocatable)) = node.swap_bytes().zip(node.sample.node.allocatable) else {
        return Outcome::unknown("both the node's swap and its allocatable memory");
    };
    let needed = whole(allocatable as f64 * (factor - 1.0 + RESERVE));
    let carried = (largest_factor(swap as f64, allocatable as f64) * 10.0).floor() / 10.0;
    let sizes =
        format!("a factor of {factor} needs {} of swap, and the node has {}", human(needed), human(swap));
    let remedy =
        format!("# Give the node {} of swap, or lower the factor in density to {carried}.", human(needed));
    let outcome = match swap {
        0 => Outcome::error(sizes, remedy),
        _ if swap < needed => Outcome::warning(
            format!(
                "{sizes}: if its pods hold what they request, it is tainted as full at a factor of {carried}"
            ),
            remedy,
        ),
        _ => Outcome::ok(sizes),
    };
    outcome.with("neededSwapBytes", needed).with("swapBytes", swap).with("largestFactor", carried)
}

/// What is in swap, and the RAM that is available above the reserve.
fn swapped_and_spare(sample: &Sample) -> Option<(u64, u64)> {
    let machine = &sample.machine;
    let ram = machine.total.or(sample.node.capacity)?;
    let available = machine.available.or_else(|| Some(ram.saturating_sub(machine.root.working_set?)))?;
    let swapped = machine.swap_total.zip(machine.swap_free).map(|(total, free)| total.saturating_sub(free));
    Some((swapped.or(machine.root.swap)?, available.saturating_sub(whole(ram as f64 * RESERVE))))
}

/// Whether all that is in swap would fit in RAM, with room to spare.
pub fn fits_without_swap(sample: &Sample) -> Option<bool> {
    swapped_and_spare(sample).map(|(swapped, spare)| swapped < spare)
}

/// It is an error unless the input shows that `swapoff` is safe.
pub fn swapoff(node: &Patient) -> Outcome {
    let is_lowered = |pod: &&PodInfo| pod.claimed() > pod.reserved();
    let lowered: Vec<String> =
        node.sample.pods.iter().map(|pod| &pod.info).filter(is_lowered).map(PodInfo::key).collect();
    let not_safe = |why: String, remedy: &str| {
        Outcome::error(format!("swapoff is not safe: {why}"), format!("# {remedy}"))
    };
    if let Some(factor) = node.factor.filter(|&factor| factor > 1.0) {
        let why = format!("density still sends pods here with a factor of {factor}");
        return not_safe(why, "Set that factor to 1, or take the node out of the entry's nodes.");
    } else if !lowered.is_empty() {
        let why = format!("the requests of {} are lowered", first_few(&lowered));
        return not_safe(why, "Wait until those pods have ended, or drain the node.")
            .with("loweredPods", lowered.len());
    }
    let Some((swapped, spare)) = swapped_and_spare(node.sample) else {
        return not_safe("the input does not show how much is in swap".into(), "Drain the node first.");
    };
    let sizes = format!("{} is in swap, and RAM has {} to spare", human(swapped), human(spare));
    let outcome = match swapped <= spare {
        true => Outcome::ok(format!("swapoff is safe: no request is lowered, {sizes}")),
        false => not_safe(sizes, "Wait until more pods have ended, or drain the node."),
    };
    outcome.with("swappedBytes", swapped).with("spareBytes", spare)
}
