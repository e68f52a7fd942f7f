//! Selectors of pods and nodes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use swapwarden_grammar::selector::{self, NAMESPACE};

use crate::base::syntax::typed;
use crate::base::text::excerpt;
use crate::node::kube::PodInfo;

/// A selector in kubectl's syntax, such as `tier=batch,team!=core`.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector(selector::Selector);

impl Selector {
    /// Selects every pod, since each has a namespace.
    pub fn every_pod() -> Selector {
        NAMESPACE.parse().expect("a key alone is a selector")
    }

    /// Whether it selects the pod.
    pub fn matches(&self, pod: &PodInfo) -> bool {
        self.selects(&pod.namespace, &pod.labels)
    }

    /// Whether it selects an object. A Node's namespace is empty.
    pub fn selects(&self, namespace: &str, labels: &BTreeMap<String, String>) -> bool {
        self.0.selects(namespace, |key| labels.get(key).map(String::as_str))
    }

    /// The labels that it reads.
    pub fn label_keys(&self) -> impl Iterator<Item = &str> {
        self.0.label_keys()
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Selector, String> {
        text.parse().map(Selector)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.as_str())
    }
}

/// Selects pods in kubectl's syntax, such as metadata.namespace=ci,tier!=core.
// This is the form of a map, which stored configs and recordings can have.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a selector such as tier=batch")]
struct MapForm {
    #[schemars(extend("deprecated" = true))]
    namespaces: Vec<String>,
    #[schemars(extend("deprecated" = true))]
    labels: BTreeMap<String, String>,
}

impl MapForm {
    fn into_selector(self) -> Result<Selector, String> {
        let named = self.namespaces.iter().filter(|name| *name != "*");
        let mut names = named.chain(self.labels.keys()).chain(self.labels.values());
        if let Some(name) = names.find(|name| !selector::is_name(name)) {
            return Err(format!("\"{}\" cannot be a namespace or part of a label", excerpt(name, 80)));
        }
        let namespaces = match self.namespaces.as_slice() {
            [] if self.labels.is_empty() => {
                return Err(format!("the selector is empty; for every pod, write {NAMESPACE}"));
            }
            [] => None,
            names if names.iter().any(|name| name == "*") => Some(NAMESPACE.into()),
            names => Some(format!("{NAMESPACE} in ({})", names.join(","))),
        };
        let labels = self.labels.iter().map(|(key, value)| format!("{key}={value}"));
        namespaces.into_iter().chain(labels).collect::<Vec<String>>().join(",").parse()
    }
}

impl Serialize for Selector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.as_str())
    }
}

// Deriving it would replace the reason why a selector is invalid with "no variant matches".
impl<'de> Deserialize<'de> for Selector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Selector, D::Error> {
        let read = match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse(),
            Value::Array(_) => Err("expected one selector such as tier=batch, and not a list".into()),
            value => typed(value).and_then(MapForm::into_selector),
        };
        read.map_err(D::Error::custom)
    }
}

impl JsonSchema for Selector {
    fn schema_name() -> Cow<'static, str> {
        "Selector".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = MapForm::json_schema(generator);
        schema.insert("type".into(), ["string", "object"].as_slice().into());
        schema.insert("pattern".into(), selector::pattern().into());
        schema
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_map_is_read_as_the_selector_that_says_the_same() {
        let read = |map| typed::<Selector>(map).map(|selector| selector.to_string());
        let both = json!({"namespaces": ["a", "b"], "labels": {"keep": "yes"}});
        assert_eq!(read(both).unwrap(), "metadata.namespace in (a,b),keep=yes");
        assert_eq!(read(json!({"namespaces": [], "labels": {"keep": "yes"}})).unwrap(), "keep=yes");
        assert_eq!(typed(json!({"namespaces": ["a", "*"]})), Ok(Selector::every_pod()));
        assert!(read(json!({"labels": {"team": "a,b"}})).unwrap_err().contains("\"a,b\""));
    }
}
