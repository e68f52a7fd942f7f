//! The agent's config file. The doc comments here are the descriptions in its JSON schema.

mod check;
mod density;
mod protect;
mod remedies;
mod schema;
mod selector;
mod values;

use std::collections::BTreeMap;

pub use check::Check;
pub use density::{Density, DensityRules, Factor, MOST_FACTOR, NodeSelector};
use k8s_openapi::DeepMerge;
pub use protect::{Protect, protection};
pub use remedies::{Brake, FULL_TAINT, Offload};
pub use schema::schema;
use schemars::JsonSchema;
pub use selector::Selector;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use swapwarden_grammar::selector::is_label_key;
pub use values::CHART_KEYS;
use values::IN_HELM_VALUES;

use crate::base::syntax::{decode, single_document, typed};
use crate::base::text::excerpt;
use crate::base::units::Size;
use crate::decide::unquoted;
use crate::node::input::capture::{API_VERSION, check_version, is_ours};
use crate::node::sample::Sample;

/// The policy that decides unless another is chosen, and wherever another does not.
pub const DEFAULT_POLICY: &str = "weighted";
const KIND: &str = "Config";

/// The configuration of the swapwarden agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// Always swapwarden.io/v1.
    pub api_version: String,
    /// Always Config.
    pub kind: String,
    /// Whether the agent acts.
    pub mode: Mode,
    /// A built-in policy's name, or the path of a .wasm file, relative to this file.
    pub policy: String,
    /// The SHA-256, in hex, that the policy must have.
    pub policy_sha256: Option<String>,
    /// The policy's settings. Prefix a name with "default." to reach the default policy.
    pub settings: BTreeMap<String, Value>,
    /// A second policy that only reports where it disagrees.
    pub shadow: Option<Shadow>,
    /// Pods that are never evicted, beside critical, static and mirror pods and the agent.
    pub protect: Protect,
    /// How pods are evicted.
    pub eviction: Eviction,
    /// Slowing the cause of a shortage down before anyone is evicted.
    pub brake: Brake,
    /// The pods that share their nodes more densely. The first entry that selects a pod applies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub density: Vec<Density>,
    /// Pushing cold memory out to swap before there is a shortage.
    pub offload: Offload,
    /// How much swap may be granted.
    pub swap: Swap,
    /// The NoSchedule taint that a node has while it is under pressure.
    pub taint: Taint,
    /// The checks of the node's set-up.
    pub doctor: Doctor,
    /// Changes for nodes with certain labels, applied in order.
    pub overrides: Vec<Override>,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            api_version: API_VERSION.into(),
            kind: KIND.into(),
            mode: Mode::Observe,
            policy: DEFAULT_POLICY.into(),
            policy_sha256: None,
            settings: BTreeMap::new(),
            shadow: None,
            protect: Protect::default(),
            eviction: Eviction::default(),
            brake: Brake::default(),
            density: Vec::new(),
            offload: Offload::default(),
            swap: Swap::default(),
            taint: Taint::default(),
            doctor: Doctor::default(),
            overrides: Vec::new(),
        }
    }
}

/// Whether the agent acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Decide and report; change nothing.
    Observe,
    /// Write swap limits; only report everything else.
    Limits,
    /// Write swap limits, evict, taint and, where they are turned on, brake and offload.
    Enforce,
}

impl Mode {
    /// Its name in a config.
    pub fn as_str(self) -> &'static str {
        match self {
            Mode::Observe => "observe",
            Mode::Limits => "limits",
            Mode::Enforce => "enforce",
        }
    }
}

/// A policy that runs beside the active one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Shadow {
    /// A built-in policy's name, or the path of a .wasm file.
    pub policy: String,
    /// The SHA-256, in hex, that it must have.
    #[serde(default)]
    pub policy_sha256: Option<String>,
    /// Its settings.
    #[serde(default)]
    pub settings: BTreeMap<String, Value>,
}

/// How pods are evicted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Eviction {
    /// The most evictions in any minute.
    pub max_per_minute: u32,
    /// Under soft pressure a pod gets its own grace period, up to this.
    pub max_grace_seconds: u32,
    /// How long to wait for a VM that its eviction live-migrates.
    pub migration_wait_seconds: u32,
    /// Under hard pressure, delete an offender that a disruption budget shields. enforce needs a choice.
    pub bypass_budgets: Option<bool>,
    /// Under hard pressure, kill an offender's processes if the API server does not answer. enforce needs a choice.
    pub kill_when_api_unreachable: Option<bool>,
}

impl Default for Eviction {
    fn default() -> Eviction {
        Eviction {
            max_per_minute: 6,
            max_grace_seconds: 30,
            migration_wait_seconds: 300,
            bypass_budgets: None,
            kill_when_api_unreachable: None,
        }
    }
}

/// How much swap may be granted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Swap {
    /// Who may have more swap than the kubelet gives. The first grant that selects a pod applies.
    pub grants: Vec<Grant>,
    /// The most that all grants together add to what the kubelet gives. Default: the node's swap.
    pub node_total: Option<Size>,
    /// A limit that is being lowered stays this far above the container's swap use.
    pub lowering_margin: Size,
}

impl Default for Swap {
    fn default() -> Swap {
        Swap { grants: Vec::new(), node_total: None, lowering_margin: Size(64 << 20) }
    }
}

/// Leave for some pods to have more swap than the kubelet gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Grant {
    /// Which pods.
    pub pods: Selector,
    /// The most swap for one such pod.
    pub pod_cap: Size,
}

/// The taint under pressure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Taint {
    /// Whether to set it.
    pub enabled: bool,
    /// Its key.
    pub key: String,
}

impl Default for Taint {
    fn default() -> Taint {
        Taint { enabled: true, key: "swapwarden.io/memory-pressure".into() }
    }
}

/// The checks of the node's set-up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Doctor {
    /// Checks whose warnings and errors are accepted: they raise no Event and fail no command.
    pub accept: Vec<Check>,
}

/// Changes for some nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Override {
    /// The node has all of these labels.
    pub node_labels: BTreeMap<String, String>,
    /// The keys to change. Maps merge, lists are replaced, and null restores a default.
    #[schemars(with = "Config")]
    pub config: Value,
}

impl Override {
    fn applies_to(&self, labels: &BTreeMap<String, String>) -> bool {
        self.node_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
    }
}

impl Config {
    /// Reads a config file, or the `config` in a file of Helm values, and checks it and each of its overrides.
    pub fn parse(bytes: &[u8]) -> Result<Config, String> {
        unquoted::check(&decode(bytes), &[])?;
        let value = single_document(bytes)?;
        if value.get("apiVersion").is_some() {
            return Config::read(value);
        }
        Config::read(values::config_in(value)?).map_err(|cause| format!("{IN_HELM_VALUES} config: {cause}"))
    }

    /// Whether a document is meant as a config or as the chart's values, whatever is misspelt in it.
    pub fn is_meant(document: &Value) -> bool {
        let usual = serde_json::to_value(Config::default()).unwrap_or_default();
        let is_own = |key: &str| match key {
            "apiVersion" => is_ours(document) && document.get("kind").is_none(),
            "kind" => document[key] == KIND && is_ours(document),
            _ => usual.get(key).is_some() || key == "density" || CHART_KEYS.contains(&key),
        };
        document.as_object().is_some_and(|fields| fields.keys().any(|key| is_own(key)))
    }

    /// What a node with these pods needs of its config, and nothing about other nodes or their pods.
    pub fn narrowed_to(self, node: &Sample) -> Config {
        let Config { policy, policy_sha256, settings, mut protect, eviction, brake, .. } = self;
        let Config { mut density, mut offload, mut swap, .. } = self;
        let selects = |selector: &Selector| node.pods.iter().any(|pod| selector.matches(&pod.info));
        protect.pods.retain(selects);
        offload.pods.retain(selects);
        swap.grants.retain(|grant| selects(&grant.pods));
        density.retain(|entry| selects(&entry.pods) || entry.nodes.selects(&node.node.labels));
        let default = Config::default();
        Config {
            policy,
            policy_sha256,
            settings,
            protect,
            eviction,
            brake,
            density,
            offload,
            swap,
            ..default
        }
    }

    fn read(value: Value) -> Result<Config, String> {
        check_version(&value)?;
        // A section whose entries are all commented out reads as null.
        let mut stated = Value::Object(serde_json::Map::new());
        stated.merge_from(value);
        let config: Config = typed(stated)?;
        config.check()?;
        config.variants()?;
        Ok(config)
    }

    /// Whether the agent gives some pods swap that the kubelet would not.
    pub fn grants_swap(&self) -> bool {
        self.mode != Mode::Observe && !(self.swap.grants.is_empty() && self.density.is_empty())
    }

    /// Its `density`, with the pods that its settings or those of an override keep from swap.
    pub fn density_rules(&self) -> DensityRules {
        let of_overrides = self.overrides.iter().filter_map(|one| one.config["settings"].as_object());
        DensityRules::new(&self.density, self.settings.iter().chain(of_overrides.flatten()))
    }

    /// The config with each override applied alone, for checking.
    pub fn variants(&self) -> Result<Vec<Config>, String> {
        let variants = self.overrides.iter().enumerate();
        variants
            .map(|(index, one)| {
                self.with([one]).map_err(|cause| format!("overrides[{index}].config: {cause}"))
            })
            .collect()
    }

    /// The config of a node with these labels.
    pub fn for_node(&self, labels: &BTreeMap<String, String>) -> Result<Config, String> {
        self.with(self.overrides.iter().filter(|one| one.applies_to(labels)))
    }

    /// As [`for_node`](Self::for_node), from the JSON of a config that has been checked. It links far less code.
    pub fn for_node_of(checked: &Value, labels: &BTreeMap<String, String>) -> Result<Config, String> {
        let read = |value: &Value| {
            serde_json::from_str::<Config>(&value.to_string()).map_err(|error| error.to_string())
        };
        let mut merged = checked.clone();
        let overrides = read(checked)?.overrides.into_iter().filter(|one| one.applies_to(labels));
        overrides.for_each(|one| merged.merge_from(one.config));
        let config = Config { overrides: Vec::new(), ..read(&merged)? };
        config.check().map(|()| config)
    }

    fn with<'a>(&self, overrides: impl IntoIterator<Item = &'a Override>) -> Result<Config, String> {
        let mut merged = serde_json::to_value(Config { overrides: Vec::new(), ..self.clone() })
            .map_err(|error| error.to_string())?;
        for one in overrides {
            if !one.config.is_object() || one.config.get("overrides").is_some() {
                return Err("expected a map of config keys, without overrides".into());
            } else if one.config.get("density").is_some() {
                return Err(
                    "density cannot be overridden, since each of its entries names its own nodes".into()
                );
            }
            merged.merge_from(one.config.clone());
        }
        let config: Config = typed(merged)?;
        config.check()?;
        Ok(config)
    }

    /// Every selector of pods, with the key that lists it.
    pub fn selectors(&self) -> impl Iterator<Item = (&'static str, &Selector)> {
        let protected = self.protect.pods.iter().map(|selector| ("protect.pods", selector));
        let granted = self.swap.grants.iter().map(|grant| ("swap.grants", &grant.pods));
        let offloaded = self.offload.pods.iter().map(|selector| ("offload.pods", selector));
        protected
            .chain(granted)
            .chain(offloaded)
            .chain(self.density.iter().map(|entry| ("density", &entry.pods)))
    }

    fn check(&self) -> Result<(), String> {
        let choices = [
            ("bypassBudgets", self.eviction.bypass_budgets),
            ("killWhenApiUnreachable", self.eviction.kill_when_api_unreachable),
        ];
        let mut pins =
            self.policy_sha256.iter().chain(self.shadow.iter().flat_map(|shadow| &shadow.policy_sha256));
        if self.kind != KIND {
            Err(format!("kind is {}, and should be {KIND}", self.kind))
        } else if let Some((key, _)) =
            choices.iter().find(|(_, choice)| choice.is_none() && self.mode == Mode::Enforce)
        {
            Err(format!("mode enforce needs a choice: set eviction.{key} to true or false"))
        } else if let Some(name) = self.brake.never.iter().find(|name| !is_unit_name(name)) {
            Err(format!(
                "brake.never: \"{}\" is not one unit or cgroup, such as my.service",
                excerpt(name, 60)
            ))
        } else if self.brake.max_seconds == 0 {
            Err("brake.maxSeconds has to be at least 1".into())
        } else if pins.any(|pin| pin.len() != 64 || !pin.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            Err("policySha256 should be 64 hex digits".into())
        } else if !is_label_key(&self.taint.key) {
            Err(format!("taint.key: \"{}\" is not a key such as example.com/pressure", self.taint.key))
        } else {
            Ok(())
        }
    }
}

/// A pattern or a list would match nothing, and leave the daemon unprotected.
fn is_unit_name(name: &str) -> bool {
    !name.trim_matches('/').is_empty()
        && !name.contains(|one: char| one.is_whitespace() || "*?,".contains(one))
}
