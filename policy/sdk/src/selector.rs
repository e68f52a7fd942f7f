//! Pod selectors in kubectl's label syntax, as a type for settings.

use std::str::FromStr;

use crate::api::{Pod, Value};
use crate::settings::SettingType;

/// Requirements that must all hold: `tier=batch,team!=core,spot,!keep,env in (dev,test)`.
/// The key `metadata.namespace` tests the namespace.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector(swapwarden_grammar::selector::Selector);

impl Selector {
    /// Whether it selects the pod. `validate` has to ask for its [`label_keys`](Self::label_keys).
    pub fn matches(&self, pod: &Pod) -> bool {
        self.0.selects(&pod.namespace, |key| pod.label(key))
    }

    /// The labels that it reads.
    pub fn label_keys(&self) -> impl Iterator<Item = &str> {
        self.0.label_keys()
    }

    /// As it was typed.
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Selector, String> {
        text.parse().map(Selector)
    }
}

/// Selectors of which any one may match.
impl SettingType for Vec<Selector> {
    fn to_value(&self) -> Value {
        Value::TextList(self.iter().map(|selector| selector.as_str().into()).collect())
    }

    fn from_value(value: &Value) -> Result<Self, String> {
        Vec::<String>::from_value(value)?.iter().map(|text| text.parse()).collect()
    }
}

/// A number for each selector.
impl SettingType for Vec<(Selector, f64)> {
    fn to_value(&self) -> Value {
        Value::NumberMap(self.iter().map(|(selector, number)| (selector.as_str().into(), *number)).collect())
    }

    fn from_value(value: &Value) -> Result<Self, String> {
        Vec::<(String, f64)>::from_value(value)?
            .iter()
            .map(|(text, number)| Ok((text.parse()?, *number)))
            .collect()
    }
}
