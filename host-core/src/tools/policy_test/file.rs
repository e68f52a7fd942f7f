//! A test as it stands in a file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::expect::Expect;
use super::is_default;
use super::spec::{NodeSpec, PodSpec, section};
use crate::base::syntax::{decode, documents, typed};
use crate::base::text::excerpt;
use crate::base::units::Seconds;
use crate::decide::config::{Brake, Density, DensityRules, Offload, Protect};
use crate::decide::decision::Decision;
use crate::decide::guard::Rails;
use crate::decide::unquoted;
use crate::node::input::capture::{self, API_VERSION, check_version};
use crate::node::sample::Sample;

const KIND: &str = "PolicyTest";

section! {
    /// One test. It is also its own first step.
    pub struct PolicyTest {
        /// Always swapwarden.io/v1.
        pub api_version: String,
        /// Always PolicyTest.
        pub kind: String,
        /// What it shows, in a few words.
        pub name: Option<String>,
        /// Settings of the policy.
        pub settings: BTreeMap<String, Value>,
        /// The config's `protect`, in place of that of `--config`.
        pub protect: Option<Protect>,
        /// Its `brake`, likewise.
        pub brake: Option<Brake>,
        /// Its `offload`, likewise.
        pub offload: Option<Offload>,
        /// Its `density`, likewise.
        pub density: Option<Vec<Density>>,
        /// A real node, in place of `node` and `pods`.
        pub capture: Option<CaptureSource>,
        /// A capture that the host has embedded, likewise.
        pub example: Option<String>,
        /// The machine.
        pub node: Option<NodeSpec>,
        /// By `name` or `namespace/name`.
        pub pods: BTreeMap<String, PodSpec>,
        /// The time between rounds.
        pub interval: Option<Seconds>,
        /// How long this state lasts.
        #[serde(rename = "for")]
        pub lasts: Option<Seconds>,
        /// What holds in each of its rounds.
        pub throughout: Option<Expect>,
        /// What holds in its last round.
        pub expect: Option<Expect>,
        /// What happens next.
        pub steps: Vec<Step>,
        /// The policy must pass the conformance checks on this node.
        pub conformance: bool,
    }
}

section! {
    /// A change, and the time after it.
    pub struct Step {
        /// The pod that has just been evicted, and is gone.
        pub evicted: Option<String>,
        /// The keys of the node to change. Maps merge, and null restores a default.
        pub node: Map<String, Value>,
        /// The pods to change or add. null removes one.
        pub pods: Map<String, Value>,
        /// How long the new state lasts.
        #[serde(rename = "for")]
        pub lasts: Option<Seconds>,
        /// What holds in each of its rounds.
        pub throughout: Option<Expect>,
        /// What holds in its last round.
        pub expect: Option<Expect>,
    }
}

/// Where a capture is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a path, or a capture written in place")]
pub enum CaptureSource {
    /// A file or folder, relative to the test. The host reads it.
    Path(String),
    /// The capture itself.
    Inline(Map<String, Value>),
}

impl PolicyTest {
    /// A test with nothing but its header.
    pub fn named(name: impl Into<String>) -> PolicyTest {
        PolicyTest {
            api_version: API_VERSION.into(),
            kind: KIND.into(),
            name: Some(name.into()),
            ..PolicyTest::default()
        }
    }

    /// A self-contained test that expects what was decided on one sample.
    pub fn expecting(name: &str, sample: &Sample, decision: &Decision) -> Result<PolicyTest, String> {
        let capture = typed(capture::write(sample).map_err(|error| error.to_string())?)?;
        Ok(PolicyTest {
            capture: Some(capture),
            expect: Some(Expect::like(decision)),
            ..PolicyTest::named(name)
        })
    }

    /// The guard rails of a config, with what this test states in their place.
    pub fn rails(&self, of_config: &Rails) -> Rails {
        let Rails { protect, brake, offload, density, .. } = of_config.clone();
        Rails {
            protect: self.protect.clone().unwrap_or(protect),
            brake: self.brake.clone().unwrap_or(brake),
            offload: self.offload.clone().unwrap_or(offload),
            density: self
                .density
                .as_ref()
                .map_or(density, |own| DensityRules::new(own, self.settings.iter())),
            ..of_config.clone()
        }
    }

    /// The tests of a file, one for each YAML document. A config or a capture holds none.
    pub fn parse_all(bytes: &[u8]) -> Result<Vec<PolicyTest>, String> {
        let text = decode(bytes);
        unquoted::check(&text, &[])?;
        let values = documents(&text)?;
        match values.as_slice() {
            [] => Err("the file is empty".into()),
            [only] if matches!(only["kind"].as_str(), Some("Config" | "Capture")) => Ok(Vec::new()),
            [only] => Ok(vec![PolicyTest::read(only.clone())?]),
            _ => (1..)
                .zip(values)
                .map(|(number, value)| PolicyTest::read_one_of_several(number, value))
                .collect(),
        }
    }

    /// The test as a file.
    pub fn to_yaml(&self) -> Result<String, String> {
        serde_saphyr::to_string(self).map_err(|error| error.to_string())
    }

    fn read_one_of_several(number: usize, value: Value) -> Result<PolicyTest, String> {
        let test = PolicyTest::read(value).map_err(|cause| format!("document {number}: {cause}"))?;
        if test.name.is_none() {
            return Err(format!("document {number}: in a file of several tests, each needs a name"));
        }
        Ok(test)
    }

    fn read(value: Value) -> Result<PolicyTest, String> {
        check_version(&value)?;
        match value["kind"].as_str() {
            Some(KIND) => {}
            Some(other) => return Err(format!("kind is {}, and should be {KIND}", excerpt(other, 60))),
            None => return Err(format!("kind is missing: add \"kind: {KIND}\"")),
        }
        refuse_blanks("", &value)?;
        for (index, step) in value["steps"].as_array().into_iter().flatten().enumerate() {
            refuse_blanks(&format!("steps[{index}]."), step)?;
        }
        typed(value)
    }
}

/// `victim:` with no value would read as no expectation, and pass.
fn refuse_blanks(path: &str, step: &Value) -> Result<(), String> {
    fn first_blank(path: String, value: &Value) -> Option<String> {
        match value {
            Value::Object(fields) => {
                fields.iter().find_map(|(key, field)| first_blank(format!("{path}.{key}"), field))
            }
            Value::String(text) => text.is_empty().then_some(path),
            other => other.is_null().then_some(path),
        }
    }
    let blank =
        ["expect", "throughout"].iter().find_map(|key| first_blank(format!("{path}{key}"), step.get(key)?));
    blank.map_or(Ok(()), |path| Err(format!("{}: it has no value", excerpt(&path, 200))))
}
