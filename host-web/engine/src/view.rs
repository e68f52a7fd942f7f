//! Decides, and cuts the decisions down to what the page draws.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use playground_model::request::Question;
use playground_model::scene::Choice;
use playground_model::view::{Node, Placement, Pod, Ruling, View};
use playground_runner::what_if::{self, Changed};
use playground_runner::{Panel, memory};
use swapwarden_core::base::api::{Amount, Level, Setting, SwapChoice};
use swapwarden_core::base::text::human_limit;
use swapwarden_core::decide::account::size_in;
use swapwarden_core::decide::config::{DEFAULT_POLICY, protection};
use swapwarden_core::decide::decision::{Decision, LimitAction, PodDecision};
use swapwarden_core::decide::explain::why_ahead;
use swapwarden_core::decide::guard::Rails;
use swapwarden_core::node::kube::annotations;
use swapwarden_core::node::sample::{PodSample, Sample};

/// Terms of the default policy. The page draws its figures, and has no formula of its own.
const REACHABLE_SWAP: &str = "reachable-swap";
const SWAP_ALLOWANCE: &str = "swap-allowance";
const MOST_WARNINGS: usize = 5;

/// A policy's digest, its settings, and those of the default policy.
type Asked = (String, Vec<Setting>, Vec<Setting>);

/// A node, with the last decisions on it: a slider of one policy leaves the others' as they are.
pub struct Desk {
    pub original: Sample,
    decided_on: Option<(Sample, Rails)>,
    decided: BTreeMap<String, (Asked, Decision)>,
}

impl Desk {
    pub fn new(original: Sample) -> Desk {
        Desk { original, decided_on: None, decided: BTreeMap::new() }
    }

    pub fn view(&mut self, question: &Question) -> Result<View, String> {
        let panel = Panel::new(&question.setup, &self.original)?;
        let changed = what_if::apply(&self.original, &question.setup.edits, |node| panel.swap_limits(node))?;
        let sample = &changed.sample;
        if self.decided_on.as_ref().is_none_or(|(node, rails)| node != sample || *rails != panel.rails) {
            self.decided.clear();
            self.decided_on = Some((sample.clone(), panel.rails.clone()));
        }
        let names = question.policies.iter().map(String::as_str).chain([DEFAULT_POLICY]);
        let failures: Vec<Option<String>> =
            names.map(|name| self.decide(&panel, name, sample).err()).collect();
        let decision = |name: &str| self.decided.get(name).map(|(_, decision)| decision);
        let default = decision(DEFAULT_POLICY);

        // By their original size, so that rows and colours stay put while a slider moves. New pods lead.
        let sizes: BTreeMap<_, _> =
            self.original.pods.iter().map(|pod| (pod.info.sort_key(), memory::size(pod))).collect();
        let mut pods: Vec<&PodSample> = sample.pods.iter().collect();
        pods.sort_by_cached_key(|pod| Reverse(sizes.get(&pod.info.sort_key()).copied().unwrap_or(u64::MAX)));
        let indexes =
            Indexes(pods.iter().enumerate().map(|(index, pod)| (pod.info.sort_key(), index)).collect());
        let mut pods: Vec<Pod> = pods
            .into_iter()
            .map(|pod| figures(pod, sizes.get(&pod.info.sort_key()).copied(), &panel.rails))
            .collect();
        for ranked in default.iter().flat_map(|decision| &decision.pods) {
            pods[indexes.of(ranked)].allowance = size_in(&ranked.terms, SWAP_ALLOWANCE);
        }

        let (leading, missing) = match panel.leading(&question.files) {
            Ok(name) => (name, None),
            Err(cause) => (
                DEFAULT_POLICY.into(),
                Some(format!("the agent's own policy is not among those shown. {cause}")),
            ),
        };
        let first = decision(&leading).or(default).and_then(|decision| indexes.first_in_line(decision));
        let chosen = pods.iter().position(|pod| Some(&pod.key) == question.pod.as_ref());
        let chosen = chosen.or(first).or((!pods.is_empty()).then_some(0));
        let rulings = question.policies.iter().zip(failures).map(|(name, failure)| {
            let ruling = decision(name)
                .map(|decision| ruling(decision, &indexes, chosen, question.has_brakes(name, &leading)));
            (name.clone(), ruling.ok_or_else(|| failure.unwrap_or_default()))
        });
        let warnings = default.iter().flat_map(|decision| &decision.warnings);
        let warnings = warnings
            .take(MOST_WARNINGS)
            .map(|one| format!("pod {}/{}: {}", one.namespace, one.name, one.reason));
        Ok(View {
            node: node(&self.original, &changed, default),
            configured: panel.config.as_ref().map(|config| config.settings.clone()).unwrap_or_default(),
            rulings: rulings.collect(),
            warnings: missing.into_iter().chain(changed.notes.iter().cloned()).chain(warnings).collect(),
            leading,
            pods,
            chosen,
        })
    }

    fn decide(&mut self, panel: &Panel, name: &str, sample: &Sample) -> Result<(), String> {
        let known = self.decided.remove(name);
        let policies = panel.configure(name)?;
        let digest = policies.chosen.policy.component.digest().into();
        let asked = (digest, policies.chosen.settings, policies.default.settings);
        let decision = match known {
            Some((known, decision)) if known == asked => decision,
            _ => panel.decide(name, sample)?,
        };
        self.decided.insert(name.into(), (asked, decision));
        Ok(())
    }
}

/// Where each pod is in the view.
struct Indexes<'a>(BTreeMap<(&'a str, &'a str), usize>);

impl Indexes<'_> {
    fn of(&self, pod: &PodDecision) -> usize {
        // The engine has checked that a ranking has exactly the sample's pods.
        self.0[&(pod.namespace.as_str(), pod.name.as_str())]
    }

    fn first_in_line(&self, decision: &Decision) -> Option<usize> {
        let is_measured = decision.pods.iter().any(|pod| pod.working_set_bytes.is_some());
        let first = decision.first_in_line().filter(|_| is_measured || decision.verdict.victim().is_some());
        first.map(|first| self.of(&decision.pods[first]))
    }
}

fn figures(pod: &PodSample, size_before: Option<u64>, rails: &Rails) -> Pod {
    let info = &pod.info;
    Pod {
        key: info.key(),
        qos: info.qos,
        priority: info.priority,
        request: info.request(),
        limit: memory::pod_limit(info),
        ram: pod.counters.as_ref().and_then(|counters| counters.working_set),
        swap: pod.counters.as_ref().and_then(|counters| counters.swap),
        grown: memory::size(pod).cast_signed() - size_before.unwrap_or(0).cast_signed(),
        allowance: None,
        choice: match annotations::swap_choice(info) {
            SwapChoice::Enabled => Choice::Enabled,
            SwapChoice::Disabled => Choice::Disabled,
            SwapChoice::Unstated | SwapChoice::Malformed(_) => Choice::Unstated,
        },
        protected: protection(info, &rails.protect).is_some(),
    }
}

fn node(original: &Sample, changed: &Changed, default: Option<&Decision>) -> Node {
    let sample = &changed.sample;
    let (machine, kubelet) = (&sample.machine, sample.kubelet_or_assumed());
    let (ram, swap) =
        (machine.total.or(sample.node.capacity), machine.swap_total.or(sample.node.swap_capacity));
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a float cast saturates")]
    let thresholds = |signal: &str, whole: Option<u64>| -> Vec<(Level, u64)> {
        let bytes = |amount| match amount {
            Amount::Bytes(bytes) => bytes,
            Amount::Percent(percent) => (whole.unwrap_or(0) as f64 * percent / 100.0) as u64,
        };
        let of_signal = kubelet.thresholds.iter().filter(|threshold| threshold.signal == signal);
        of_signal.map(|threshold| (threshold.level, bytes(threshold.amount))).collect()
    };
    Node {
        name: sample.node.name.clone(),
        original_ram: original.machine.total.or(original.node.capacity),
        ram,
        available: memory::available(machine),
        kubelet_available: memory::kubelet_available(machine),
        balloon: what_if::hidden_balloon(sample),
        swap,
        swap_free: machine.swap_free,
        reachable_swap: default.and_then(|decision| size_in(&decision.pressure.terms, REACHABLE_SWAP)),
        swap_behavior: kubelet.swap_behavior,
        ram_thresholds: thresholds("memory.available", ram),
        swap_thresholds: thresholds("swap.available", swap),
        shortfall: changed.shortfall,
        overdrawn: changed.overdrawn,
    }
}

fn ruling(decision: &Decision, indexes: &Indexes, chosen: Option<usize>, has_brakes: bool) -> Ruling {
    let pressure = &decision.pressure;
    let order = decision.pods.iter().zip(decision.places());
    let order: Vec<_> = order.map(|(pod, place)| (indexes.of(pod), place, pod.offender)).collect();
    Ruling {
        level: pressure.level,
        available: pressure.available_bytes,
        capacity: pressure.capacity_bytes,
        threshold: pressure.threshold_bytes,
        pressure_reason: pressure.reason.clone(),
        act: (&decision.verdict.action).into(),
        act_reason: decision.verdict.reason.clone(),
        first: indexes.first_in_line(decision),
        brakes: decision
            .braked()
            .filter(|_| has_brakes)
            .map(|(subject, limit)| (subject.key(), limit))
            .collect(),
        placement: order.iter().position(|(pod, ..)| Some(*pod) == chosen).map(|at| placement(decision, at)),
        order,
    }
}

fn placement(decision: &Decision, at: usize) -> Placement {
    let pod = &decision.pods[at];
    let behind = at.max(1);
    let containers =
        decision.containers.iter().filter(|one| one.namespace == pod.namespace && one.pod == pod.name);
    let limits =
        containers.map(|one| match one.swap_limit_bytes.filter(|_| one.action == LimitAction::Set) {
            Some(limit) => format!("{}: {} ({})", one.container, human_limit(limit), one.reason),
            None => format!("{}: left alone ({})", one.container, one.reason),
        });
    Placement {
        reason: pod
            .protected_because
            .as_ref()
            .map_or(pod.reason.clone(), |why| format!("{why}; {}", pod.reason)),
        terms: pod.terms.clone(),
        comparison: decision.pods.get(behind).map(|next| why_ahead(&decision.pods[behind - 1], next)),
        limits: limits.collect(),
    }
}
