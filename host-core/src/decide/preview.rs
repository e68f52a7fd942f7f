//! Finds the parts of a config and of the settings that do nothing on a node, which is often not what was meant.

use std::collections::BTreeSet;

use crate::base::api::{Amount, Limit, Value};
use crate::base::text::{first_few, human};
use crate::decide::config::{Config, Grant, Selector};
use crate::decide::decision::{ContainerDecision, Decision};
use crate::decide::engine::Engine;
use crate::decide::guard::NO_GRANT;
use crate::decide::policy::Configured;
use crate::decide::unquoted::SELECTING;
use crate::node::sample::Sample;

/// One sentence for each. `decision` is the engine's, on this sample.
pub fn idle_parts(engine: &Engine, sample: &Sample, decision: &Decision) -> Vec<String> {
    let (policies, rails) = (engine.policies(), engine.rails());
    let swap = rails.caps.clone().unwrap_or_default();
    let named = rails.density.entries.iter().filter(|entry| entry.nodes.selects(&sample.node.labels));
    let (protect, offload) = (rails.protect.clone(), rails.offload.clone());
    let config = Config { protect, offload, swap, density: named.cloned().collect(), ..Config::default() };
    let unmatched =
        config.selectors().filter(|(_, selector)| !sample.pods.iter().any(|pod| selector.matches(&pod.info)));
    let mut notes: Vec<String> = unmatched.map(|(key, selector)| matches_no_pod(key, selector)).collect();
    for configured in [&policies.chosen, &policies.default] {
        let fresh = unmatched_settings(configured, sample).chain(overridden_threshold(configured, sample));
        notes.extend(fresh.filter(|note| !notes.contains(note)).collect::<Vec<String>>());
    }
    notes.extend(
        (0..config.swap.grants.len())
            .filter_map(|index| idle_grant(&config.swap.grants, index, sample, decision)),
    );
    notes.extend(lacking_a_grant(decision));
    notes
}

fn lacking_a_grant(decision: &Decision) -> Option<String> {
    let cut = decision.containers.iter().filter(|one| one.reason.ends_with(NO_GRANT));
    let pods: BTreeSet<String> = cut.map(|one| format!("{}/{}", one.namespace, one.pod)).collect();
    (!pods.is_empty()).then(|| {
        format!(
            "swap.grants: without a grant, {} will get no more swap than the kubelet gives",
            first_few(pods)
        )
    })
}

fn matches_no_pod(key: &str, selector: impl std::fmt::Display) -> String {
    format!("{key}: the selector {selector} matches no pod on this node")
}

fn unmatched_settings<'a>(
    configured: &'a Configured,
    sample: &'a Sample,
) -> impl Iterator<Item = String> + 'a {
    let selecting = configured.settings.iter().filter(|setting| SELECTING.contains(&setting.name.as_str()));
    selecting.flat_map(move |setting| {
        let texts: Vec<&String> = match &setting.value {
            Value::TextList(texts) => texts.iter().collect(),
            Value::TextMap(entries) => entries.iter().map(|(key, _)| key).collect(),
            Value::NumberMap(entries) => entries.iter().map(|(key, _)| key).collect(),
            _ => Vec::new(),
        };
        let selects_none = move |selector: Selector| {
            !sample.pods.iter().any(|pod| selector.selects(&pod.info.namespace, &pod.info.labels))
        };
        let unmatched = texts.into_iter().filter(move |text| text.parse().is_ok_and(selects_none));
        unmatched.map(move |text| matches_no_pod(&setting.name, text))
    })
}

/// `weighted` takes its cap to be at least this part of RAM.
const LEAST_CAP_PART: u64 = 256;

fn overridden_threshold(configured: &Configured, sample: &Sample) -> Option<String> {
    let mut settings = configured.settings.iter().zip(&configured.policy.description.settings);
    let changed =
        settings.find(|(setting, spec)| setting.name == "hard-headroom" && setting.value != spec.default)?;
    let cap = configured.settings.iter().find(|setting| setting.name == "hard-headroom-cap")?;
    let (&Value::Amount(Amount::Percent(percent)), &Value::Size(cap)) = (&changed.0.value, &cap.value) else {
        return None;
    };
    let ram = sample.machine.total.or(sample.node.capacity)?;
    let cap = cap.max(ram / LEAST_CAP_PART);
    (ram as f64 * percent / 100.0 > cap as f64).then(|| {
        format!(
            "hard-headroom is {percent}% of {}, but hard-headroom-cap holds it at {}: raise the cap, or give a size",
            human(ram),
            human(cap)
        )
    })
}

fn idle_grant(grants: &[Grant], index: usize, sample: &Sample, decision: &Decision) -> Option<String> {
    let pods = sample.pods.iter().map(|pod| &pod.info);
    let mut chosen =
        pods.filter(|pod| grants.iter().position(|grant| grant.pods.matches(pod)) == Some(index)).peekable();
    chosen.peek()?;
    let gets_more = |one: &ContainerDecision| match (one.swap_limit_bytes, one.kubelet_limit_bytes) {
        (Some(Limit::Bytes(own)), Some(Limit::Bytes(kubelet))) => own > kubelet,
        _ => false,
    };
    let raised: Vec<&ContainerDecision> = decision.containers.iter().filter(|one| gets_more(one)).collect();
    let is_used =
        chosen.any(|pod| raised.iter().any(|one| one.namespace == pod.namespace && one.pod == pod.name));
    (!is_used).then(|| {
        format!(
            "swap.grants: the podCap of {} for {} changes nothing. A podCap only permits more swap than the kubelet \
             gives, and never lowers or gives any: set the amount with swap-for",
            human(grants[index].pod_cap.0),
            grants[index].pods
        )
    })
}
