//! Sends a pod to the nodes of its entry, if it could run there.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm, PodSpec, Taint};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use swapwarden_core::decide::config::{Density, NodeSelector};
use swapwarden_grammar::selector::Requirement;

use super::Rules;
use super::view::KnownNode;
use crate::cluster::marks::{is_own, toleration};
use crate::cluster::placement::{is_passing, meets, runs_on, tolerates};

/// A node this young may still be starting its agent, or have taints that go once it has started.
const STARTING: SignedDuration = SignedDuration::from_mins(5);

fn conditions(selector: &NodeSelector) -> impl Iterator<Item = NodeSelectorRequirement> {
    selector.requirements().iter().map(|Requirement { key, values, negated }| {
        let operator = match (values.is_some(), negated) {
            (true, false) => "In",
            (true, true) => "NotIn",
            (false, false) => "Exists",
            (false, true) => "DoesNotExist",
        };
        NodeSelectorRequirement { key: key.clone(), operator: operator.into(), values: values.clone() }
    })
}

/// The labels that a new node of the pool is certain to have, or can be given.
fn labels_of_a_new_node(conditions: &[NodeSelectorRequirement]) -> BTreeMap<String, String> {
    let mut labels = BTreeMap::from([("kubernetes.io/os".into(), "linux".into())]);
    for NodeSelectorRequirement { key, .. } in
        conditions.iter().filter(|one| ["In", "Exists"].contains(&&*one.operator))
    {
        let on_key: Vec<_> = conditions.iter().filter(|one| one.key == *key).cloned().collect();
        let values =
            on_key.iter().flat_map(|one| one.values.iter().flatten().cloned()).chain([String::new()]);
        labels.extend(
            values.map(|value| (key.clone(), value)).find(|label| meets(&on_key, &[label.clone()].into())),
        );
    }
    labels
}

/// Changes the pod, or says why it would then stay Pending or run unguarded.
pub fn send<'a>(
    spec: &mut PodSpec,
    entry: &Density,
    rules: &Rules,
    nodes: impl Iterator<Item = &'a KnownNode>,
    now: Timestamp,
) -> Result<(), &'static str> {
    let required: Vec<_> =
        [&entry.nodes].into_iter().chain(&rules.enforced_on).flat_map(conditions).collect();
    require(spec, &required);
    tolerate_the_pool(spec, &entry.nodes);

    let mut named = nodes.filter(|node| entry.nodes.selects(&node.labels)).peekable();
    if named.peek().is_none() {
        // An autoscaler starts the pool for the first pod that asks for it.
        let fits = runs_on(spec, &labels_of_a_new_node(&required));
        return fits
            .then_some(())
            .ok_or("density names no node yet, and a new one may not suit it or enforce");
    }
    let is_starting =
        |node: &KnownNode| node.created.is_some_and(|created| now.duration_since(created) < STARTING);
    let is_allowed = |node: &&KnownNode| {
        let lets_in =
            |taint: &Taint| is_own(taint) || is_passing(taint) || is_starting(node) || tolerates(spec, taint);
        runs_on(spec, &node.labels) && node.marked.taints.iter().all(lets_in)
    };
    let mut allowed = named.filter(is_allowed).peekable();
    if allowed.peek().is_none() {
        return Err(
            "no node that density names both enforces and suits its selector, affinity and tolerations",
        );
    }
    let is_ready = |node: &KnownNode| {
        !rules.enforces || is_starting(node) || node.marked.factor() >= Some(entry.factor.0)
    };
    allowed
        .any(is_ready)
        .then_some(())
        .ok_or("no node that density names has swap and an agent that enforces its factor")
}

/// A node has to meet any one term, so each gets the conditions. An empty one matches no node, and stays so.
fn require(spec: &mut PodSpec, conditions: &[NodeSelectorRequirement]) {
    let affinity = spec.affinity.get_or_insert_default().node_affinity.get_or_insert_default();
    let had_terms = affinity.required_during_scheduling_ignored_during_execution.is_some();
    let terms = &mut affinity
        .required_during_scheduling_ignored_during_execution
        .get_or_insert_default()
        .node_selector_terms;
    terms.extend((!had_terms).then(NodeSelectorTerm::default));
    for term in terms.iter_mut().filter(|term| !had_terms || **term != NodeSelectorTerm::default()) {
        let own = term.match_expressions.get_or_insert_default();
        for condition in conditions {
            if !own.contains(condition) {
                own.push(condition.clone());
            }
        }
    }
}

/// A pool that is kept for these pods has a taint like its label.
fn tolerate_the_pool(spec: &mut PodSpec, nodes: &NodeSelector) {
    for Requirement { key, values, .. } in nodes.requirements().iter().filter(|one| !one.negated) {
        for value in values.iter().flatten() {
            let taint = Taint {
                key: key.clone(),
                value: Some(value.clone()),
                effect: "NoSchedule".into(),
                time_added: None,
            };
            if !tolerates(spec, &taint) {
                spec.tolerations.get_or_insert_default().push(toleration(taint));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::cluster::marks::Marked;

    /// Whether the pod is sent to `pool=swap` with a factor of 4, among nodes that are an hour old.
    fn is_sent(spec: Value, enforced_on: &str, nodes: &[Value]) -> bool {
        let entry = from_value(json!({"pods": "app", "nodes": "pool=swap", "factor": 4})).unwrap();
        let rules =
            Rules { density: Default::default(), enforces: true, enforced_on: enforced_on.parse().ok() };
        let known = nodes.iter().map(|node| KnownNode {
            labels: from_value(node["metadata"]["labels"].clone()).unwrap(),
            marked: Marked::of(&from_value(node.clone()).unwrap()),
            created: Some(Timestamp::UNIX_EPOCH),
        });
        let (known, now) = (known.collect::<Vec<_>>(), Timestamp::from_second(3600).unwrap());
        send(&mut from_value(spec).unwrap(), &entry, &rules, known.iter(), now).is_ok()
    }

    fn node(factor: &str, taints: Value) -> Value {
        let metadata = json!({"labels": {"pool": "swap", "zone": "a"}, "annotations": {"swapwarden.io/density-factor": factor}});
        json!({"metadata": metadata, "spec": {"taints": taints}})
    }

    #[test]
    fn a_pod_waits_for_an_agent_that_carries_the_factor() {
        let sent = ["", "2", "4"].map(|factor| is_sent(json!({}), "", &[node(factor, json!([]))]));
        assert_eq!(sent, [false, false, true]);
    }

    #[test]
    fn a_pod_is_not_sent_where_it_would_stay_pending() {
        let tainted = |key: &str, value: &str| {
            [node("4", json!([{"key": key, "value": value, "effect": "NoSchedule"}]))]
        };
        assert!(
            is_sent(json!({}), "", &tainted("pool", "swap"))
                && is_sent(json!({}), "", &tainted("full", "swapwarden"))
        );
        assert!(!is_sent(json!({}), "", &tainted("team", "x")));
        assert!(is_sent(
            json!({"tolerations": [{"key": "team", "operator": "Exists"}]}),
            "",
            &tainted("team", "x")
        ));
        let in_zone =
            |zone: &str| is_sent(json!({"nodeSelector": {"zone": zone}}), "", &[node("4", json!([]))]);
        assert_eq!(["a", "b"].map(in_zone), [true, false]);
    }

    #[test]
    fn an_empty_pool_gets_the_pods_that_any_new_node_of_it_suits() {
        assert!(is_sent(json!({"nodeSelector": {"kubernetes.io/os": "linux"}}), "pool in (batch,swap)", &[]));
        assert!(
            !is_sent(json!({}), "pool=batch", &[])
                && !is_sent(json!({"nodeSelector": {"gpu": "yes"}}), "", &[])
        );
    }
}
