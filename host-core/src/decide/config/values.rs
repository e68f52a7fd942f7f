//! Finds the config in a file of values for the chart.

use k8s_openapi::DeepMerge;
use serde_json::{Value, json};

use crate::base::text::excerpt;
use crate::node::input::capture::API_VERSION;

/// An error in a file of values for the chart begins with this.
pub(super) const IN_HELM_VALUES: &str = "in the Helm value";

/// The keys at the top of the chart's values. A test holds them to the chart's schema.
pub const CHART_KEYS: [&str; 25] = [
    "admissionPolicy",
    "config",
    "controlPlane",
    "enabled",
    "enforceOn",
    "global",
    "history",
    "image",
    "kubelet",
    "maxUnavailable",
    "monitoring",
    "nodeMatchExpressions",
    "nodeSelector",
    "otherNodes",
    "podAnnotations",
    "podLabels",
    "policies",
    "policyVolume",
    "priorityClassName",
    "priorityQuota",
    "recordings",
    "resources",
    "seLinuxOptions",
    "tolerations",
    "webhook",
];

/// The config in a document that has no `apiVersion`, and so should be the chart's values.
pub(super) fn config_in(mut values: Value) -> Result<Value, String> {
    let keys = values.as_object().into_iter().flat_map(|fields| fields.keys());
    let (known, unknown): (Vec<&String>, Vec<&String>) =
        keys.partition(|key| CHART_KEYS.contains(&key.as_str()));
    let unknown = unknown.first().map(|key| format!("the chart has no value {}", excerpt(key, 60)));
    if known.is_empty() {
        let otherwise =
            unknown.map(|cause| format!(". If these are Helm values: {cause}")).unwrap_or_default();
        return Err(format!("apiVersion is missing: add \"apiVersion: {API_VERSION}\"{otherwise}"));
    }
    if let Some(cause) = unknown {
        return Err(format!("{IN_HELM_VALUES}s: {cause}; it has {}", CHART_KEYS.join(", ")));
    }
    let mut config = json!({"apiVersion": API_VERSION});
    match values["config"].take() {
        Value::Null => {}
        own @ Value::Object(_) => config.merge_from(own),
        _ => return Err(format!("{IN_HELM_VALUES} config: expected a map of config keys")),
    }
    Ok(config)
}
