//! What is hot and what is cold, and how many more of one pod would fit, by the model of `swapwarden plan`.

use std::cmp::Reverse;

use playground_model::request::Question;
use playground_model::view::{Fit, Warmth};
use playground_runner::{Panel, what_if};
use swapwarden_core::node::sample::{PodSample, Sample};
use swapwarden_core::tools::plan;

/// Sizes of swap are tried in quarters of the RAM, up to this many.
const QUARTERS: u64 = 24;

pub fn fit(original: &Sample, question: &Question) -> Result<Fit, String> {
    let panel = Panel::new(&question.setup, original)?;
    let sample = what_if::apply(original, &question.setup.edits, |node| panel.swap_limits(node))?.sample;
    let pod = question.pod.clone().unwrap_or_default();
    let index = sample.pods.iter().position(|one| one.info.key() == pod);
    let index = index.ok_or("There is no pod to copy. Add one under What if.")?;
    let ram = sample.node.capacity.or(sample.machine.total).unwrap_or(0);
    let quarter = ram.div_ceil(1 << 30) << 28;
    let mut sizes: Vec<u64> = (0..=QUARTERS)
        .map(|quarters| quarter.saturating_mul(quarters))
        .chain(sample.machine.swap_total)
        .collect();
    sizes.sort_unstable();
    sizes.dedup();
    let copies = plan::copies(&sample, index, &sizes);
    let copies =
        copies.ok_or("The input has no memory figures. Add the kubelet's summary, or use a capture.")?;
    let mut pods: Vec<Warmth> = sample.pods.iter().filter_map(warmth).collect();
    pods.sort_by_key(|one| Reverse(one.hot.saturating_add(one.cold).saturating_add(one.unknown)));
    let copies = sizes.into_iter().zip(copies).map(|(swap, more)| (swap, more.least, more.most));
    Ok(Fit { pod, copies: copies.collect(), pods })
}

fn warmth(pod: &PodSample) -> Option<Warmth> {
    let (counters, key) = (pod.counters.as_ref()?, pod.info.key());
    let (ram, swapped) =
        (counters.working_set?, counters.swap.unwrap_or(0).saturating_sub(counters.swap_cached.unwrap_or(0)));
    let whole = ram.saturating_add(swapped);
    Some(match counters.hot.map(|hot| hot.min(whole)) {
        Some(hot) => Warmth { key, hot, cold: whole - hot, unknown: 0 },
        None => Warmth { key, hot: 0, cold: swapped, unknown: ram },
    })
}
