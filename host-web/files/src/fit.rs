//! What is hot and what is cold, and how many more of one pod would fit, by the model of `swapwarden plan`.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use playground_model::request::Question;
use playground_model::view::{Copies, Fit, Warmth};
use playground_runner::{Panel, what_if};
use swapwarden_core::node::sample::{PodSample, Sample};
use swapwarden_core::tools::plan::{self, Intent};

/// Sizes of swap are tried in quarters of the RAM: at least so many, and in larger steps where it would take more.
const STEPS: (u64, u64) = (24, 96);

pub fn fit(original: &Sample, question: &Question) -> Result<Fit, String> {
    let panel = Panel::new(&question.setup, original)?;
    let what_if::Changed { sample, overdrawn, .. } =
        what_if::apply(original, &question.setup.edits, |node| panel.swap_limits(node))?;
    let pod = question.pod.clone().unwrap_or_default();
    let index = sample.pods.iter().position(|one| one.info.key() == pod);
    let index = index.ok_or("There is no pod to copy. Add one under What if.")?;
    let (sizes, asked) = (sizes(&sample), question.setup.density);
    let configured = panel.rails.density.entry(&sample.pods[index].info).map(|entry| entry.factor.0);
    let intent = Intent { factor: asked.factor.or(configured), ..asked };
    let copies = plan::copies(&sample, overdrawn, index, intent, &sizes);
    let copies =
        copies.ok_or("The input has no memory figures. Add the kubelet's summary, or use a capture.")?;
    let mut pods: Vec<Warmth> = sample.pods.iter().filter_map(warmth).collect();
    pods.sort_by_key(|one| Reverse(one.hot.saturating_add(one.cold).saturating_add(one.unknown)));
    let active = copies.first().map_or(0.0, |one| one.active);
    let copies = sizes.into_iter().zip(copies).map(|(swap, plan::Copies { more, factor, .. })| Copies {
        swap,
        least: more.least,
        most: more.most,
        factor,
    });
    Ok(Fit { pod, copies: copies.collect(), active, pods })
}

fn sizes(sample: &Sample) -> Vec<u64> {
    let ram = sample.node.capacity.or(sample.machine.total).unwrap_or(0);
    let (own, quarter) = (sample.machine.swap_total.unwrap_or(0), ram.max(1).div_ceil(1 << 30) << 28);
    let step = quarter.saturating_mul(own.div_ceil(quarter).div_ceil(STEPS.1).max(1));
    let even = (0..=own.div_ceil(step).max(STEPS.0)).map(|steps| step.saturating_mul(steps));
    // The node's own size takes the place of the nearest, but never that of no swap.
    let is_far = |&size: &u64| size == 0 || size.abs_diff(own) >= step / 2;
    even.filter(is_far).chain([own]).collect::<BTreeSet<u64>>().into_iter().collect()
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
