//! From the API server's question about one object to the answer.

use k8s_openapi::ByteString;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use swapwarden_core::base::text::{excerpt, human};
use swapwarden_core::decide::config::Density;
use swapwarden_core::node::kube::{PodInfo, WRITTEN, Written, read_object};

use super::{Webhook, destination, requests, updates};
use crate::cluster::placement::required_terms;

/// Each is compared with every node, or with each other, so a pod with more is left alone.
const MOST_CONSTRAINTS: usize = 256;
/// What the API server allows all annotations of an object together.
const MOST_ANNOTATION_BYTES: usize = 256 << 10;
const NOT_LISTED: &str = "the webhook has not listed the nodes and LimitRanges yet";

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    uid: String,
    kind: Value,
    namespace: String,
    object: Value,
    old_object: Value,
    dry_run: bool,
}

/// What became of a pod that an entry selects, or of a DaemonSet.
pub enum Outcome {
    /// With its memory request before and after.
    Lowered(u64, u64),
    Left(String),
    Tolerates,
}

#[derive(Default)]
struct Answer {
    patch: json_patch::Patch,
    outcome: Option<Outcome>,
}

/// The answer to an AdmissionReview, or why the text is none.
pub fn answer(webhook: &Webhook, body: &[u8]) -> Result<Value, String> {
    let Review { request } = serde_json::from_slice(body).map_err(|error| error.to_string())?;
    let Request { uid, kind, namespace, object, old_object, dry_run } = request;
    let metadata = &object["metadata"];
    let name = excerpt(metadata["name"].as_str().or(metadata["generateName"].as_str()).unwrap_or(""), 253);
    let answered = match (kind["kind"].as_str(), old_object.is_null()) {
        (Some("Pod"), true) => read(object).and_then(|pod| create_pod(webhook, &namespace, pod)),
        (Some("Pod"), false) => read(object).and_then(|pod| update_pod(pod, &read(old_object)?)),
        (Some("DaemonSet"), _) => read(object).and_then(|set| roll_out(webhook, set, read(old_object)?)),
        _ => Ok(Answer::default()),
    };
    let Answer { patch, outcome } =
        answered.unwrap_or_else(|why| Answer { outcome: Some(Outcome::Left(why)), ..Answer::default() });

    let mut response = json!({"uid": uid, "allowed": true});
    if webhook.rules.enforces && !patch.is_empty() {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = json!(ByteString(patch.to_string().into_bytes()));
    }
    if let Some(outcome) = outcome {
        let words = outcome.words(webhook.rules.enforces);
        response["auditAnnotations"] = json!({"outcome": words});
        if dry_run {
            response["warnings"] = json!([format!("swapwarden {words}")]);
        } else {
            webhook.metrics.count(&outcome, webhook.rules.enforces);
            tracing::info!(namespace, name, outcome = words, "admitted");
        }
    }
    Ok(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}

impl Outcome {
    fn words(&self, enforces: bool) -> String {
        let verb = |does: &'static str, would: &'static str| if enforces { does } else { would };
        match *self {
            Outcome::Lowered(from, to) if from == to => {
                format!("{} it to the dense nodes", verb("sends", "would send"))
            }
            Outcome::Lowered(from, to) => {
                format!(
                    "{} its memory request from {} to {}",
                    verb("lowers", "would lower"),
                    human(from),
                    human(to)
                )
            }
            Outcome::Left(ref why) => format!("leaves it unchanged: {}", excerpt(why, 200)),
            Outcome::Tolerates => {
                format!("{} it tolerate the taint of a full node", verb("makes", "would make"))
            }
        }
    }
}

fn read<T: DeserializeOwned>(object: Value) -> Result<T, String> {
    read_object(object).map(|(object, _)| object)
}

/// Both sides have been through the same type, so a field that this version does not know is in no patch.
fn changes<T: Serialize>(before: &T, after: &T) -> json_patch::Patch {
    json_patch::diff(&json!(before), &json!(after))
}

fn check_size(spec: Option<&PodSpec>) -> Result<(), String> {
    let terms = spec.and_then(required_terms).unwrap_or_default();
    let conditions = terms.iter().flat_map(|term| term.match_expressions.iter().flatten());
    let values: usize = conditions.map(|one| 1 + one.values.as_ref().map_or(0, Vec::len) / 16).sum();
    let tolerations = spec.and_then(|spec| spec.tolerations.as_ref()).map_or(0, Vec::len);
    match terms.len().max(values).max(tolerations) {
        ..=MOST_CONSTRAINTS => Ok(()),
        _ => Err(format!("it has more than {MOST_CONSTRAINTS} tolerations or conditions on its node")),
    }
}

/// As the agent will see it.
fn info(namespace: &str, pod: &Pod) -> Result<PodInfo, String> {
    let mut pod = Pod { status: None, ..pod.clone() };
    (pod.metadata.name, pod.metadata.namespace) = (Some("new".into()), Some(namespace.into()));
    // Only a pod with no UID can claim to be static.
    pod.metadata.uid = Some("00000000-0000-0000-0000-000000000000".into());
    PodInfo::from_pod(pod)?.ok_or_else(|| "it has ended".into())
}

fn create_pod(webhook: &Webhook, namespace: &str, pod: Pod) -> Result<Answer, String> {
    let rules = &webhook.rules.density;
    let Some(entry) = rules.entries.iter().find(|entry| entry.pods.selects(namespace, pod.labels())) else {
        return Ok(Answer::default());
    };
    let before = info(namespace, &pod)?;
    if let Some(why) = rules.exemption(&before).or(before.node_name.as_ref().map(|_| "it names its node")) {
        return Err(why.into());
    }
    let lowered = lower(webhook, namespace, pod.clone(), entry)?;
    let (patch, after) = (changes(&pod, &lowered), info(namespace, &lowered)?);
    // The API server asks again after another webhook has changed the pod, which is no second pod.
    let is_new = !patch.is_empty() && !pod.annotations().contains_key(WRITTEN);
    Ok(Answer { patch, outcome: is_new.then(|| Outcome::Lowered(after.claimed(), after.reserved())) })
}

fn lower(webhook: &Webhook, namespace: &str, mut pod: Pod, entry: &Density) -> Result<Pod, String> {
    check_size(pod.spec.as_ref())?;
    let (nodes, ranges) =
        webhook.view.nodes.now().zip(webhook.view.limits_in(namespace)).ok_or(NOT_LISTED)?;
    let record = Written::read(pod.annotations());
    let spec = pod.spec.get_or_insert_default();
    if spec.os.as_ref().is_some_and(|os| os.name != "linux") {
        return Err("it does not run on Linux".into());
    }
    destination::send(spec, entry, &webhook.rules, nodes.values().map(AsRef::as_ref), Timestamp::now())?;
    let record = requests::lower(spec, record, entry, &ranges);
    if record == Written::default() {
        pod.metadata.annotations.as_mut().and_then(|annotations| annotations.remove(WRITTEN));
    } else {
        pod.annotations_mut().insert(WRITTEN.into(), json!(record).to_string());
    }
    match pod.annotations().iter().map(|(key, text)| key.len() + text.len()).sum() {
        ..=MOST_ANNOTATION_BYTES => Ok(pod),
        _ => Err("its annotations have no room for the record of its requests".into()),
    }
}

fn update_pod(pod: Pod, old: &Pod) -> Result<Answer, String> {
    check_size(pod.spec.as_ref()).and(check_size(old.spec.as_ref()))?;
    let mut kept = pod.clone();
    updates::keep_own_changes(&mut kept, old);
    Ok(Answer { patch: changes(&pod, &kept), outcome: None })
}

fn roll_out(webhook: &Webhook, set: DaemonSet, old: Option<DaemonSet>) -> Result<Answer, String> {
    check_size(set.spec.template.spec.as_ref())?;
    let (nodes, mut kept) = (webhook.view.nodes.now().ok_or(NOT_LISTED)?, set.clone());
    let is_changed = updates::keep_on_full_nodes(&mut kept, old.as_ref(), nodes.values().map(AsRef::as_ref));
    Ok(Answer { patch: changes(&set, &kept), outcome: is_changed.then_some(Outcome::Tolerates) })
}
