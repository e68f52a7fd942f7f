//! Whether the scheduler lets a pod onto a node, by the node's labels and taints.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm, PodSpec, Taint};

/// Whether the pod tolerates the taint, or need not.
pub fn tolerates(spec: &PodSpec, taint: &Taint) -> bool {
    let fits = |wanted: &Option<String>, text: &str| {
        wanted.as_deref().is_none_or(|wanted| [text, ""].contains(&wanted))
    };
    taint.effect == "PreferNoSchedule"
        || spec.tolerations.iter().flatten().any(|one| {
            let has_value = one.operator.as_deref() == Some("Exists")
                || one.value.as_deref().unwrap_or("") == taint.value.as_deref().unwrap_or("");
            has_value && fits(&one.key, &taint.key) && fits(&one.effect, &taint.effect)
        })
}

/// Kubernetes' own taints come and go, and a DaemonSet tolerates them unasked.
pub fn is_passing(taint: &Taint) -> bool {
    taint.key.starts_with("node.kubernetes.io/")
}

/// The terms of the pod's required node affinity, of which a node has to meet one.
pub fn required_terms(spec: &PodSpec) -> Option<&[NodeSelectorTerm]> {
    let affinity = spec.affinity.as_ref()?.node_affinity.as_ref()?;
    Some(&affinity.required_during_scheduling_ignored_during_execution.as_ref()?.node_selector_terms)
}

/// Whether the pod's selector and affinity allow a node with these labels. A term on a node's name is not met.
pub fn runs_on(spec: &PodSpec, labels: &BTreeMap<String, String>) -> bool {
    let is_met = |term: &NodeSelectorTerm| {
        let conditions = term.match_expressions.as_deref().unwrap_or_default();
        term.match_fields.as_ref().is_none_or(Vec::is_empty)
            && !conditions.is_empty()
            && meets(conditions, labels)
    };
    spec.node_selector.iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
        && required_terms(spec).is_none_or(|terms| terms.iter().any(is_met))
}

/// Whether the labels meet all of these conditions.
pub fn meets(conditions: &[NodeSelectorRequirement], labels: &BTreeMap<String, String>) -> bool {
    conditions.iter().all(|NodeSelectorRequirement { key, operator, values }| {
        let (label, values) = (labels.get(key), values.as_deref().unwrap_or_default());
        let numbers = || label?.parse::<i64>().ok().zip(values.first()?.parse::<i64>().ok());
        match operator.as_str() {
            "In" => label.is_some_and(|label| values.contains(label)),
            "NotIn" => label.is_none_or(|label| !values.contains(label)),
            "Exists" => label.is_some(),
            "DoesNotExist" => label.is_none(),
            "Gt" => numbers().is_some_and(|(label, bound)| label > bound),
            "Lt" => numbers().is_some_and(|(label, bound)| label < bound),
            _ => false,
        }
    })
}
