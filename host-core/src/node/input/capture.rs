//! The capture format: one [`Sample`] in a versioned JSON file.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::syntax::typed;
use crate::base::text::excerpt;
use crate::node::kube::PodInfo;
use crate::node::sample::Sample;

/// The `apiVersion` of swapwarden's own files.
pub const API_VERSION: &str = "swapwarden.io/v1";
pub(super) const KIND: &str = "Capture";
const OUR_PREFIX: &str = "swapwarden.io/";

#[derive(Deserialize)]
struct Capture {
    sample: Sample,
}

/// Whether a document is one of swapwarden's own, of any kind and version.
pub fn is_ours(value: &Value) -> bool {
    value["apiVersion"].as_str().is_some_and(|version| version.starts_with(OUR_PREFIX))
}

/// Checks the `apiVersion` of one of swapwarden's own files.
pub fn check_version(value: &Value) -> Result<(), String> {
    match value["apiVersion"].as_str() {
        Some(API_VERSION) => Ok(()),
        Some(other) => {
            Err(format!("apiVersion is {}, and this swapwarden reads {API_VERSION}", excerpt(other, 60)))
        }
        None => Err(format!("apiVersion is missing: add \"apiVersion: {API_VERSION}\"")),
    }
}

/// The sample in a capture.
pub fn read(value: Value) -> Result<Sample, String> {
    check_version(&value)?;
    let mut sample = typed::<Capture>(value)?.sample;
    sample.pods.sort_by(|a, b| a.info.sort_key().cmp(&b.info.sort_key()));
    match sample.pods.windows(2).find(|pair| pair[0].info.sort_key() == pair[1].info.sort_key()) {
        Some(pair) => Err(format!("pod {} is in the capture twice", pair[0].info.key())),
        None => Ok(sample),
    }
}

/// Removes from a pod what no decision reads. An annotation can hold anything, a copy of the whole
/// manifest too, so only swapwarden's own stay, and those that `wanted` names: by key, or as `PREFIX*`.
pub fn trim_pod(pod: &mut PodInfo, wanted: &[String]) {
    let is_wanted = |key: &str| {
        wanted.iter().any(|one| one.strip_suffix('*').map_or(one == key, |prefix| key.starts_with(prefix)))
    };
    pod.annotations.retain(|key, _| key.starts_with(OUR_PREFIX) || is_wanted(key));
    pod.node_name = None;
    for container in &mut pod.containers {
        container.id = None;
    }
}

/// Removes what no decision on this one sample reads. `annotations` is as for [`trim_pod`].
pub fn trim(sample: &mut Sample, annotations: &[String]) {
    let machine = &mut sample.machine;
    let mut groups = vec![
        &mut machine.root,
        &mut machine.all_pods,
        &mut machine.burstable_pods,
        &mut machine.best_effort_pods,
        &mut machine.system,
    ];
    for pod in &mut sample.pods {
        trim_pod(&mut pod.info, annotations);
        groups.extend(pod.counters.iter_mut().chain(pod.containers.values_mut().map(Box::as_mut)));
    }
    // Only a rate between two samples needs to know that a cgroup is still the same one.
    for counters in groups {
        counters.identity = None;
    }
}

/// A sample as a capture. Unknown figures are left out.
pub fn write(sample: &Sample) -> serde_json::Result<Value> {
    serde_json::from_str(&to_text(sample)?)
}

/// A sample as the text of a capture, with a line for each pod.
pub fn to_text(sample: &Sample) -> serde_json::Result<String> {
    // Pod by pod: a tree of values for a whole node would take megabytes of the agent's locked memory.
    let pods = sample.pods.iter().map(|pod| Ok(known_fields(pod)?.to_string()));
    let pods = pods.collect::<serde_json::Result<Vec<String>>>()?;
    let mut rest = known_fields(&sample.without_pods())?;
    rest.as_object_mut().map(|fields| fields.remove("pods"));
    let rest = rest.to_string();
    Ok(format!(
        "{{\"apiVersion\":\"{API_VERSION}\",\"kind\":\"{KIND}\",\"sample\":{},\"pods\":[\n{}\n]}}}}\n",
        rest.strip_suffix('}').unwrap_or(&rest),
        pods.join(",\n")
    ))
}

/// A value as JSON, with its unknown figures left out.
pub(crate) fn known_fields(value: &impl Serialize) -> serde_json::Result<Value> {
    let mut value = serde_json::to_value(value)?;
    drop_nulls(&mut value);
    Ok(value)
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
