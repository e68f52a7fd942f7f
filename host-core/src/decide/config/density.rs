//! The config's `density`: which pods share which nodes, and by how much their requests are divided.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use swapwarden_grammar::selector::{self, NAMESPACE, Requirement, is_label_key, is_label_value};
use swapwarden_grammar::size;

use super::selector::Selector;
use crate::base::api::{Qos, SwapAsk, SwapChoice};
use crate::base::text::excerpt;
use crate::decide::settings::{self, DEFAULT_PREFIX, Given, SWAP_FOR};
use crate::node::kube::{ContainerInfo, PodInfo, annotations};

/// The largest factor that a config may have.
pub const MOST_FACTOR: f64 = 20.0;

/// Pods that get lower requests, swap and offloading, on the nodes that are set up for that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Density {
    /// Which pods.
    pub pods: Selector,
    /// Where they run.
    pub nodes: NodeSelector,
    /// Their memory requests are divided by this at admission. 1 leaves them alone.
    pub factor: Factor,
    /// Likewise for their CPU requests.
    #[serde(default)]
    pub cpu_factor: Factor,
}

/// A number from 1 to 20.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
pub struct Factor(pub f64);

/// A selector of nodes, which Kubernetes takes as a pod's affinity too.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeSelector(selector::Selector);

/// All that decides whether `density` takes a pod. The webhook and the agent go by the same rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DensityRules {
    /// The config's entries.
    pub entries: Vec<Density>,
    /// The pods to which `swap-for` gives none.
    swapless: Vec<Selector>,
}

impl DensityRules {
    /// The rules of these entries under these settings of a policy.
    pub fn new<'a>(
        entries: &[Density],
        settings: impl Iterator<Item = (&'a String, &'a Value)>,
    ) -> DensityRules {
        let rules = settings.filter(|(name, _)| name.trim_start_matches(DEFAULT_PREFIX) == SWAP_FOR);
        let allotments =
            rules.flat_map(|(_, rule)| settings::by_selector(&Given::Data(rule.clone())).unwrap_or_default());
        let is_none = |text: &str| {
            text.trim() == "none" || size::bytes(text) == Ok(0) || size::percent(text) == Some(0.0)
        };
        let swapless = allotments.filter(|(_, swap)| is_none(swap)).filter_map(|(pods, _)| pods.parse().ok());
        DensityRules { entries: entries.to_vec(), swapless: swapless.collect() }
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The entry that selects the pod, though it may be exempt.
    pub fn entry(&self, pod: &PodInfo) -> Option<&Density> {
        self.entries.iter().find(|entry| entry.pods.matches(pod))
    }

    /// The largest factor of the entries that name a node with these labels.
    pub fn factor_of_node(&self, labels: &BTreeMap<String, String>) -> Option<f64> {
        self.entries
            .iter()
            .filter(|entry| entry.nodes.selects(labels))
            .map(|entry| entry.factor.0)
            .reduce(f64::max)
    }

    /// Why the pod is left as it is, whichever entry selects it.
    pub fn exemption(&self, pod: &PodInfo) -> Option<&'static str> {
        let asks_for_less = |one: &ContainerInfo| match annotations::swap_ask(pod, &one.name) {
            SwapAsk::Unstated => false,
            SwapAsk::Malformed(_) => true,
            SwapAsk::Bytes(bytes) => {
                Some(bytes)
                    < one.written.max(one.request).or(pod.pod_level_written.max(pod.pod_level_request))
            }
        };
        let opts_out =
            matches!(annotations::swap_choice(pod), SwapChoice::Disabled | SwapChoice::Malformed(_));
        if pod.is_critical() {
            Some("it is critical")
        } else if pod.qos == Qos::Guaranteed {
            Some("it is Guaranteed")
        } else if pod.is_of_daemon_set() {
            Some("it belongs to a DaemonSet")
        } else if opts_out || self.swapless.iter().any(|selector| selector.matches(pod)) {
            Some("it opts out of swap")
        } else {
            pod.containers
                .iter()
                .any(asks_for_less)
                .then_some("its swap-limit annotation is below its request")
        }
    }
}

impl Default for Factor {
    fn default() -> Factor {
        Factor(1.0)
    }
}

/// Helm's `--set` makes a text of a number with a point.
impl<'de> Deserialize<'de> for Factor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Factor, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        number.filter(|number| (1.0..=MOST_FACTOR).contains(number)).map(Factor).ok_or_else(|| {
            D::Error::custom(format!(
                "{} is not a number from 1 to {MOST_FACTOR}",
                excerpt(&value.to_string(), 40)
            ))
        })
    }
}

impl JsonSchema for Factor {
    fn schema_name() -> Cow<'static, str> {
        "Factor".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["number", "string"],
            "minimum": 1,
            "maximum": MOST_FACTOR,
            "pattern": r"^(([1-9]|1[0-9])(\.[0-9]+)?|20(\.0+)?)$",
        })
    }
}

impl NodeSelector {
    /// Whether it selects a node with these labels.
    pub fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.selects("", |key| labels.get(key).map(String::as_str))
    }

    /// Its parts.
    pub fn requirements(&self) -> &[Requirement] {
        self.0.requirements()
    }
}

impl FromStr for NodeSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<NodeSelector, String> {
        let selector: selector::Selector = text.parse()?;
        for Requirement { key, values, .. } in selector.requirements() {
            if key == NAMESPACE || !is_label_key(key) {
                return Err(format!("\"{}\" cannot be the key of a node's label", excerpt(key, 80)));
            } else if let Some(value) = values.iter().flatten().find(|value| !is_label_value(value)) {
                return Err(format!("\"{}\" cannot be the value of a node's label", excerpt(value, 80)));
            }
        }
        Ok(NodeSelector(selector))
    }
}

impl fmt::Display for NodeSelector {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.as_str())
    }
}

impl Serialize for NodeSelector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.as_str())
    }
}

impl<'de> Deserialize<'de> for NodeSelector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<NodeSelector, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let text =
            value.as_str().ok_or_else(|| D::Error::custom("expected one selector such as pool=swap"))?;
        text.parse().map_err(D::Error::custom)
    }
}

impl JsonSchema for NodeSelector {
    fn schema_name() -> Cow<'static, str> {
        "NodeSelector".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Selects nodes in kubectl's syntax, such as pool=swap.",
            "type": "string",
            "pattern": selector::label_pattern(),
            "not": {"type": "string", "pattern": r"(^|[ ,!])metadata\.namespace($|[ ,!=])"},
        })
    }
}
