//! Selectors of pods and nodes in a config.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::base::label_syntax::Requirements;
use crate::base::syntax::typed;
use crate::base::text::excerpt;
use crate::node::kube::PodInfo;

/// A selector in kubectl's syntax, such as `tier=batch,team!=core`.
#[derive(Clone, Debug, PartialEq)]
pub struct Expression {
    text: String,
    requirements: Requirements,
}

impl FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Expression, String> {
        let requirements = Requirements::parse(text).map_err(|cause| excerpt(&cause, 300))?;
        Ok(Expression { text: text.into(), requirements })
    }
}

impl Expression {
    /// Whether it selects an object. A Node's namespace is empty.
    pub fn selects(&self, namespace: &str, labels: &BTreeMap<String, String>) -> bool {
        self.requirements.hold(namespace, |key| labels.get(key).map(String::as_str))
    }

    /// The labels that it reads.
    pub fn label_keys(&self) -> impl Iterator<Item = &str> {
        self.requirements.label_keys()
    }
}

/// Selects pods: by an expression, or by namespaces and labels.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodSelector {
    /// The pod is in one of these. "*" is every namespace.
    pub namespaces: Vec<String>,
    /// The pod has all of these.
    pub labels: BTreeMap<String, String>,
    /// The pod meets this.
    pub expression: Option<Expression>,
}

/// Selects pods. Both parts must hold, and at least one must be given.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a selector such as tier=batch, or a map with namespaces and labels"
)]
struct NamespacesAndLabels {
    /// The pod is in one of these. "*" is every namespace.
    namespaces: Vec<String>,
    /// The pod has all of these. A tenant chooses its own labels, so name namespaces too.
    labels: BTreeMap<String, String>,
}

impl PodSelector {
    /// Whether it selects the pod.
    pub fn matches(&self, pod: &PodInfo) -> bool {
        let in_namespace = self.namespaces.is_empty()
            || self.namespaces.iter().any(|name| name == "*" || *name == pod.namespace);
        in_namespace
            && has_labels(&pod.labels, &self.labels)
            && self.expression.as_ref().is_none_or(|one| one.selects(&pod.namespace, &pod.labels))
    }
}

pub(super) fn has_labels(actual: &BTreeMap<String, String>, wanted: &BTreeMap<String, String>) -> bool {
    wanted.iter().all(|(key, value)| actual.get(key) == Some(value))
}

impl fmt::Display for PodSelector {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let namespaces = (!self.namespaces.is_empty())
            .then(|| format!("metadata.namespace in ({})", self.namespaces.join(",")));
        let labels = self.labels.iter().map(|(key, value)| format!("{key}={value}"));
        let parts =
            namespaces.into_iter().chain(labels).chain(self.expression.iter().map(|one| one.text.clone()));
        formatter.write_str(&parts.collect::<Vec<String>>().join(","))
    }
}

impl Serialize for PodSelector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.expression {
            Some(expression) => expression.text.serialize(serializer),
            None => NamespacesAndLabels { namespaces: self.namespaces.clone(), labels: self.labels.clone() }
                .serialize(serializer),
        }
    }
}

// Deriving it would replace the reason why a selector is invalid with "no variant matches".
impl<'de> Deserialize<'de> for PodSelector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<PodSelector, D::Error> {
        let read = match Value::deserialize(deserializer)? {
            Value::String(text) => {
                text.parse().map(|one| PodSelector { expression: Some(one), ..PodSelector::default() })
            }
            value => typed(value).map(|NamespacesAndLabels { namespaces, labels }| PodSelector {
                namespaces,
                labels,
                expression: None,
            }),
        };
        read.map_err(D::Error::custom)
    }
}

impl JsonSchema for PodSelector {
    fn schema_name() -> Cow<'static, str> {
        "PodSelector".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let name = "[A-Za-z0-9_./-]";
        let requirement = format!(
            r" *(! *{name}+|{name}+( *(=|==|!=) *{name}*| +(in|notin) *\( *{name}* *(, *{name}* *)*\))?) *"
        );
        let mut schema = NamespacesAndLabels::json_schema(generator);
        schema.as_object_mut().into_iter().for_each(|keys| {
            let either = json_schema!({
                "description": "Selects pods: in kubectl's syntax, such as metadata.namespace=ci,tier!=core, or as a map.",
                "type": ["string", "object"],
                "pattern": format!("^{requirement}(,{requirement})*$"),
            });
            keys.extend(either.as_object().cloned().unwrap_or_default());
        });
        schema
    }
}
