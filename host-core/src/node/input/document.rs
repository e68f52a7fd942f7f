//! Knows a file by its content.

use serde_json::Value;

use super::capture;
use super::packed::{PackedPod, name_of};
use super::sifted::Sifted;
use crate::base::syntax::{self, MAX_FILE_BYTES, typed};
use crate::base::text::excerpt;
use crate::node::kube::{KubeletConfig, NodeInfo, RawKubeletConfig, Summary};
use crate::node::readings::Readings;
use crate::node::sample::Sample;

const EXPECTED: &str =
    "expected pods or nodes from kubectl as JSON or YAML, the kubelet's summary or config, or a capture";

/// Why a file was not read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FileError {
    /// It is not for swapwarden. In a folder, it is passed over.
    #[error("{0}")]
    Unrelated(String),
    /// It is for swapwarden, and something is wrong with it.
    #[error("{0}")]
    Broken(String),
}

pub enum Document {
    Pod(PackedPod),
    /// Shows that pods were listed, though there may be none left.
    PodListing,
    Node(Box<NodeInfo>),
    Summary(Option<String>, Box<Readings>),
    Configz(KubeletConfig),
    ConfigFile(KubeletConfig),
    Capture(Box<Sample>),
}

pub fn read(bytes: &[u8]) -> Result<Vec<Document>, FileError> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(FileError::Unrelated(format!(
            "the file is larger than the limit of {} MiB",
            MAX_FILE_BYTES >> 20
        )));
    }
    let text = syntax::decode(bytes);
    if is_table(&text) {
        return Err(FileError::Unrelated("this is kubectl's table output: add -o json or -o yaml".into()));
    }
    let mut values: Vec<Sifted> = syntax::documents_as(&text).map_err(|cause| {
        if is_meant_for_us(&text) {
            FileError::Broken(cause)
        } else {
            FileError::Unrelated(format!("{cause}; {EXPECTED}"))
        }
    })?;
    values.retain(|value| !matches!(value, Sifted::Null));
    let found = match values.first() {
        None => return Err(FileError::Unrelated("the file is empty".into())),
        Some(Sifted::Map(first, _)) => first["kind"].as_str(),
        Some(_) => None,
    };
    let found = found.map_or("unknown content".into(), |kind| format!("this is a {}", excerpt(kind, 40)));
    // kubectl's YAML puts `kind` after `items`, so a list that was cut off is still valid YAML.
    let is_yaml = !text.trim_start().starts_with(['{', '[']);
    let is_cut_off = |value: &Sifted| matches!(value, Sifted::Map(list, Some(_)) if list["apiVersion"] == "v1" && !is_list(list));
    if is_yaml && values.iter().any(is_cut_off) {
        return Err(FileError::Broken(
            "the YAML is truncated: the list has no \"kind: List\" after its items".into(),
        ));
    }
    let mut documents = Vec::new();
    for value in values {
        collect(value, None, &mut documents).map_err(FileError::Broken)?;
    }
    if documents.is_empty() {
        Err(FileError::Unrelated(format!("{found}; {EXPECTED}")))
    } else {
        Ok(documents)
    }
}

fn is_list(value: &Value) -> bool {
    value["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
}

fn is_table(text: &str) -> bool {
    let header = text.trim_start().lines().next().unwrap_or_default();
    let mut columns = header.split_whitespace();
    matches!(columns.next(), Some("NAME" | "NAMESPACE" | "Name:")) && columns.next().is_some()
}

/// Tells a damaged input from a script or a note that lies in the same folder.
fn is_meant_for_us(text: &str) -> bool {
    let first = text
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with('#'))
        .unwrap_or_default();
    if first.starts_with(['{', '[']) {
        return ["\"apiVersion\"", "\"nodeName\"", "\"kubeletconfig\"", "\"podRef\"", "\"kind\""]
            .iter()
            .any(|key| text.contains(key));
    }
    let starts_as_yaml = first == "---"
        || first.split_once(':').is_some_and(|(key, _)| key.chars().all(char::is_alphanumeric));
    let marks = ["items:", "kind: Pod", "kind: Node", "kind: KubeletConfiguration", "kubeletconfig:"];
    starts_as_yaml && text.lines().any(|line| marks.contains(&line.trim_end()))
}

fn collect(value: Sifted, implied_kind: Option<&str>, documents: &mut Vec<Document>) -> Result<(), String> {
    let value = match value {
        Sifted::Map(value, items) => Sifted::of_map(value, items, implied_kind),
        other => other,
    };
    match value {
        Sifted::Pod(pod) => documents.push(pod?.map_or(Document::PodListing, Document::Pod)),
        Sifted::Node(node) => documents.push(Document::Node((*node)?.into())),
        Sifted::Array(items) => {
            items.into_iter().try_for_each(|item| collect(item, implied_kind, documents))?
        }
        Sifted::Map(value, items) => collect_map(value, items.map(|items| *items), documents)?,
        Sifted::Null | Sifted::Scalar => {
            if let Some(kind @ ("Pod" | "Node")) = implied_kind {
                return Err(format!("items: an entry is not a {kind}"));
            }
        }
    }
    Ok(())
}

fn collect_list(kind: &str, items: Sifted, documents: &mut Vec<Document>) -> Result<(), String> {
    match items {
        Sifted::Array(ref entries) if !entries.is_empty() => {
            collect(items, kind.strip_suffix("List"), documents)
        }
        Sifted::Array(_) | Sifted::Null => {
            documents.extend(matches!(kind, "List" | "PodList").then_some(Document::PodListing));
            Ok(())
        }
        _ if kind.is_empty() => Ok(()),
        _ => Err("items: expected a list".into()),
    }
}

fn collect_map(mut value: Value, items: Option<Sifted>, documents: &mut Vec<Document>) -> Result<(), String> {
    let kind = value["kind"].as_str().unwrap_or_default().to_owned();
    if let Some(items) = items.filter(|_| matches!(kind.as_str(), "List" | "PodList" | "NodeList" | "")) {
        return collect_list(&kind, items, documents);
    }
    match kind.as_str() {
        "KubeletConfiguration" => documents.push(Document::ConfigFile(kubelet_config(value)?)),
        capture::KIND if capture::is_ours(&value) => {
            documents.push(Document::Capture(capture::read(value)?.into()))
        }
        "Status" if value["status"] == "Failure" => {
            return Err(format!(
                "this is an error from the API server: {}",
                excerpt(value["message"].as_str().unwrap_or_default(), 300)
            ));
        }
        "" if value["kubeletconfig"].is_object() => {
            documents.push(Document::Configz(kubelet_config(value["kubeletconfig"].take())?))
        }
        "" if value["node"]["nodeName"].is_string() || value["node"]["memory"].is_object() => {
            let summary: Summary = typed(value).map_err(|cause| format!("summary: {cause}"))?;
            documents.push(Document::Summary(summary.node_name().map(Into::into), summary.readings().into()));
        }
        // Other objects in a list are passed over, but a pod must not go missing in silence.
        _ if value["spec"]["containers"].is_array() && value["apiVersion"] == "v1" => {
            let name = name_of(&value);
            return Err(format!("pod {name}: its kind is \"{}\", and should be Pod", excerpt(&kind, 40)));
        }
        _ => {}
    }
    Ok(())
}

fn kubelet_config(value: Value) -> Result<KubeletConfig, String> {
    typed::<RawKubeletConfig>(value)?.try_into()
}
