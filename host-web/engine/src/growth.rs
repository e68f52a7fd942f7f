//! Grows one pod, and asks each policy at what size it fires and whom it takes, until the node is calm.

use playground_model::request::Question;
use playground_model::view::{Event, Growth, Step};
use playground_runner::memory::{self, Memory};
use playground_runner::{Panel, what_if};
use swapwarden_core::decide::decision::{Action, Decision};
use swapwarden_core::decide::engine::Checkpoint;
use swapwarden_core::decide::guard::Ledger;
use swapwarden_core::node::sample::Sample;

const RESOLUTION: u64 = 1 << 20;
const MOST_EVICTIONS: usize = 20;
/// Longer than any grace period.
const A_LONG_TIME: f64 = 86_400.0;
/// A policy is shown the node as it was this long before, so that it can tell who grew.
const GROWTH_SECONDS: f64 = 300.0;

pub fn grow(original: &Sample, question: &Question) -> Result<Growth, String> {
    let panel = Panel::new(&question.setup, original)?;
    let mut sample = what_if::apply(original, &question.setup.edits, |node| panel.swap_limits(node))?.sample;
    if memory::available(&sample.machine).is_none() {
        return Err("The input has no memory figures. Add the kubelet's summary, or use a capture.".into());
    }
    let pod = question.pod.clone().unwrap_or_default();
    let index = position(&sample, &pod).ok_or("There is no pod to grow. Add one under What if.")?;
    what_if::measure(&mut sample.pods[index]);
    let limits = panel.swap_limits(&sample)?;
    sample.pods.iter_mut().zip(limits).for_each(|(pod, limits)| what_if::write_limits(pod, &limits, false));
    let stories = question.policies.iter().map(|policy| {
        (
            policy.clone(),
            Story { panel: &panel, policy, pod: &pod, before: &sample }.tell(Memory::new(sample.clone())),
        )
    });
    Ok(Growth { from: memory::size(&sample.pods[index]), stories: stories.collect(), pod })
}

fn position(sample: &Sample, key: &str) -> Option<usize> {
    let wanted = key.split_once('/')?;
    sample.pods.iter().position(|pod| pod.info.sort_key() == wanted)
}

/// About the least size up to `most` that passes a test, which `most` does and all larger sizes are taken to.
fn least(most: u64, mut passes: impl FnMut(u64) -> Result<bool, String>) -> Result<u64, String> {
    if passes(0)? {
        return Ok(0);
    }
    let (mut failing, mut passing) = (0, most);
    while passing - failing > RESOLUTION.max(most >> 12) {
        let middle = failing + (passing - failing) / 2;
        *(if passes(middle)? { &mut passing } else { &mut failing }) = middle;
    }
    // A step further, so that the rounded figures in a reason differ.
    Ok((passing + RESOLUTION).min(most))
}

/// The node after a pod has grown and, if the kernel cannot hold that, why.
fn grown(node: &Memory, pod: usize, bytes: u64) -> (Memory, Option<&'static str>) {
    let mut node = node.clone();
    node.resize(pod, bytes.into(), 0);
    let within_limit = node.obey_memory_limit(pod) == 0;
    node.reclaim();
    let end = match (within_limit, node.overdraft()) {
        (false, _) => Some("the pod is at its own memory limit, and can swap no more"),
        (true, 1..) => Some("RAM is full, and no pod can swap any more"),
        (true, _) => None,
    };
    (node, end)
}

/// Stall figures describe the node before the eviction.
fn forget_stalls(sample: &mut Sample) {
    let machine = &mut sample.machine;
    let pods = sample.pods.iter_mut().filter_map(|pod| pod.counters.as_mut());
    for counters in pods.chain([&mut machine.root, &mut machine.all_pods, &mut machine.system]) {
        for pressure in [&mut counters.memory_pressure, &mut counters.io_pressure] {
            *pressure = pressure.map(|_| Default::default());
        }
    }
}

struct Story<'a> {
    panel: &'a Panel,
    policy: &'a str,
    pod: &'a str,
    /// The node before the pod grew.
    before: &'a Sample,
}

impl Story<'_> {
    fn tell(&self, mut node: Memory) -> Result<Vec<Step>, String> {
        let (mut steps, mut size) = (Vec::new(), 0);
        for _ in 0..MOST_EVICTIONS {
            let mut end = None;
            if let Some(pod) = position(&node.sample, self.pod) {
                (node, end) = self.grow_until_it_acts(&node, pod, &mut steps)?;
                size = memory::size(&node.sample.pods[pod]);
            }
            let decision = self.decide(node.clone())?;
            let (verdict, pressure) = (decision.verdict, decision.pressure.reason);
            let Some(victim) = verdict.victim() else {
                let (event, reason) = match (end, &verdict.action) {
                    (Some(end), _) => (Event::OutOfMemory, end.into()),
                    (None, Action::None) => (Event::Calm, pressure),
                    (None, _) => (Event::Hold, format!("{pressure}; {}", verdict.reason)),
                };
                steps.push(Step { size, event, reason });
                return Ok(steps);
            };
            steps.push(Step { size, event: Event::Evict(victim.key()), reason: pressure });
            node.remove(position(&node.sample, &victim.key()).ok_or("the victim is not on the node")?);
            forget_stalls(&mut node.sample);
        }
        let reason = format!("the model stops after {MOST_EVICTIONS} evictions");
        steps.push(Step { size, event: Event::Unfinished, reason });
        Ok(steps)
    }

    /// The node when the policy first evicts or, with why, when the kernel can hold no more.
    fn grow_until_it_acts(
        &self,
        node: &Memory,
        pod: usize,
        steps: &mut Vec<Step>,
    ) -> Result<(Memory, Option<&'static str>), String> {
        let machine = &node.sample.machine;
        let everything = machine.total.unwrap_or(0).saturating_add(machine.swap_total.unwrap_or(0));
        let ceiling = least(everything, |bytes| Ok(grown(node, pod, bytes).1.is_some()))?;
        let decide = |bytes| self.decide(grown(node, pod, bytes).0);
        let action = decide(ceiling)?.verdict.action;
        let growth = match action {
            Action::Evict { .. } => least(ceiling, |bytes| Ok(decide(bytes)?.verdict.victim().is_some()))?,
            Action::None | Action::Wait => ceiling,
            Action::Hold { .. } => {
                let held = least(ceiling, |bytes| Ok(decide(bytes)?.verdict.action != Action::None))?;
                let Decision { pressure, verdict, .. } = decide(held)?;
                if verdict.victim().is_some() {
                    return Ok(grown(node, pod, held));
                }
                let size = memory::size(&node.sample.pods[pod]).saturating_add(held);
                steps.push(Step {
                    size,
                    event: Event::Hold,
                    reason: format!("{}; {}", pressure.reason, verdict.reason),
                });
                ceiling
            }
        };
        Ok(grown(node, pod, growth))
    }

    /// Growth is slow, so whatever the policy waits for comes to pass.
    fn decide(&self, node: Memory) -> Result<Decision, String> {
        let (mut engine, mut sample) = (self.panel.engine(self.policy)?, node.finish());
        let mut before = self.before.clone();
        let mut decide_after = |seconds: f64| {
            before.clock += seconds;
            engine.watch(&Checkpoint::default(), &before);
            sample.clock = before.clock + GROWTH_SECONDS;
            engine.decide(&sample, &Ledger::default()).map_err(|fault| fault.to_string())
        };
        let decision = decide_after(0.0)?;
        if decision.verdict.action == Action::Wait { decide_after(A_LONG_TIME) } else { Ok(decision) }
    }
}
