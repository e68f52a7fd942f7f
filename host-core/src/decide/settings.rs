//! Turns what operators type into the typed settings that a policy describes.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::base::api::{Amount, Description, Setting, SettingSpec, Value};
use crate::base::syntax;
use crate::base::text::excerpt;
use crate::base::units::{self, Size};
use crate::decide::unquoted;

/// Marks a setting as meant for the default policy, which answers where a policy does not.
pub const DEFAULT_PREFIX: &str = "default.";
/// These reach the default policy with no prefix, so that a ranking-only policy can take them.
pub(crate) const SHARED: [&str; 4] = ["swap-behavior", "swap-reserved", "pod-default", SWAP_FOR];
/// The one map of texts whose keys are selectors.
pub const SWAP_FOR: &str = "swap-for";

/// One setting as it was given.
#[derive(Clone, Debug, PartialEq)]
pub enum Given {
    /// In a YAML or JSON file.
    Data(Json),
    /// In `--set` flags. A list or a map takes them all; another kind takes the last.
    Flags(Vec<Flag>),
}

/// The value in one `--set` flag.
#[derive(Clone, Debug, PartialEq)]
pub struct Flag {
    text: String,
    /// As part of a list or a map: one entry, or several in YAML's brackets. It is read when the flag is
    /// given, so that a host with no flags links no YAML parser.
    part: Result<Json, String>,
}

/// Settings by name, not yet checked against a policy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GivenSettings(BTreeMap<String, Given>);

impl From<BTreeMap<String, Json>> for GivenSettings {
    fn from(settings: BTreeMap<String, Json>) -> GivenSettings {
        GivenSettings(settings.into_iter().map(|(name, value)| (name, Given::Data(value))).collect())
    }
}

impl GivenSettings {
    /// Adds one `--set` flag. It replaces what a file said.
    pub fn set(&mut self, name: &str, text: &str) {
        let part = if text.starts_with(['[', '{']) {
            unquoted::check(text, &["settings", name]).and_then(|()| syntax::single_document(text.as_bytes()))
        } else {
            Ok(text.into())
        };
        let flag = Flag { text: text.into(), part };
        match self.0.get_mut(name) {
            Some(Given::Flags(flags)) => flags.push(flag),
            _ => drop(self.0.insert(name.into(), Given::Flags(vec![flag]))),
        }
    }

    /// The names that were given.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Only those that a policy takes.
    pub fn taken_by(&self, policy: &Description) -> GivenSettings {
        let taken = self.0.iter().filter(|(name, _)| declares(policy, name) || is_for_default(name));
        GivenSettings(taken.map(|(name, given)| (name.clone(), given.clone())).collect())
    }

    /// Refuses a setting that none of these policies takes.
    pub fn check_taken(&self, policies: &[&Description]) -> Result<(), String> {
        let is_taken = |name: &str| is_for_default(name) || policies.iter().any(|one| declares(one, name));
        let Some(unknown) = self.names().find(|name| !is_taken(name)) else { return Ok(()) };
        let specs = policies.iter().flat_map(|policy| &policy.settings);
        let mut known: Vec<&str> = specs.map(|spec| spec.name.as_str()).collect();
        known.sort_unstable();
        known.dedup();
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        Err(format!("unknown setting {unknown}; the settings here are: {known}"))
    }

    /// Divides them into the policy's own and the default policy's.
    pub(crate) fn split(&self, policy: &Description) -> (GivenSettings, GivenSettings) {
        let (mut own, mut default) = (BTreeMap::new(), BTreeMap::new());
        for (name, given) in &self.0 {
            if let Some(bare) = name.strip_prefix(DEFAULT_PREFIX) {
                default.insert(bare.to_owned(), given.clone());
            } else if SHARED.contains(&name.as_str()) {
                default.entry(name.clone()).or_insert_with(|| given.clone());
            }
            if declares(policy, name) || !is_for_default(name) {
                own.insert(name.clone(), given.clone());
            }
        }
        (GivenSettings(own), GivenSettings(default))
    }

    /// A value for each of the policy's settings.
    pub fn resolve(&self, policy: &Description) -> Result<Vec<Setting>, String> {
        if let Some(unknown) = self.names().find(|name| !declares(policy, name)) {
            let known: Vec<&str> = policy.settings.iter().map(|spec| spec.name.as_str()).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            return Err(format!("unknown setting {}; it has {known}", excerpt(unknown, 80)));
        }
        let settings = policy.settings.iter().map(|spec| {
            let value =
                self.0.get(&spec.name).map_or_else(|| Ok(spec.default.clone()), |given| parse(spec, given));
            Ok(Setting {
                name: spec.name.clone(),
                value: value.map_err(|cause| format!("setting {}: {cause}", spec.name))?,
            })
        });
        settings.collect()
    }
}

fn declares(policy: &Description, name: &str) -> bool {
    policy.settings.iter().any(|spec| spec.name == name)
}

fn is_for_default(name: &str) -> bool {
    name.starts_with(DEFAULT_PREFIX) || SHARED.contains(&name)
}

/// What was given, as a value of the setting's kind and within its range.
pub fn parse(spec: &SettingSpec, given: &Given) -> Result<Value, String> {
    let within = |number: f64| match &spec.range {
        Some(range) if number < range.min || number > range.max => {
            Err(format!("{number} is not between {} and {}", range.min, range.max))
        }
        _ => Ok(number),
    };
    let number = |text: &str| {
        let parsed = text.parse::<f64>().ok().filter(|number| number.is_finite());
        within(parsed.ok_or_else(|| format!("\"{}\" is not a number", excerpt(text, 40)))?)
    };
    let choice = |text: String| {
        if spec.choices.is_empty() || spec.choices.contains(&text) {
            return Ok(text);
        }
        Err(format!("\"{}\" is not one of {}", excerpt(&text, 40), spec.choices.join(", ")))
    };
    Ok(match spec.default {
        Value::Flag(_) => Value::Flag(scalar(given)?.parse().map_err(|_| "expected true or false")?),
        Value::Number(_) => Value::Number(number(&scalar(given)?)?),
        Value::Size(_) => {
            let Size(bytes) = scalar(given)?.parse()?;
            within(bytes as f64)?;
            Value::Size(bytes)
        }
        Value::Amount(_) => Value::Amount(units::amount(&scalar(given)?)?),
        Value::Text(_) => Value::Text(choice(scalar(given)?)?),
        Value::TextList(_) => {
            Value::TextList(list(given)?.into_iter().map(choice).collect::<Result<_, _>>()?)
        }
        Value::TextMap(_) if spec.name == SWAP_FOR => {
            Value::TextMap(by_selector(given)?.into_iter().collect())
        }
        Value::TextMap(_) => Value::TextMap(map(given, |text| text.split_once('='))?.into_iter().collect()),
        Value::NumberMap(_) => {
            let entries = by_selector(given)?.into_iter().map(|(key, text)| Ok((key, number(&text)?)));
            Value::NumberMap(entries.collect::<Result<_, String>>()?)
        }
    })
}

fn text_of(value: &Json) -> Result<String, String> {
    match value {
        Json::String(text) => Ok(text.clone()),
        Json::Number(_) | Json::Bool(_) => Ok(value.to_string()),
        _ => Err("expected a single value".into()),
    }
}

fn scalar(given: &Given) -> Result<String, String> {
    match given {
        Given::Data(value) => text_of(value),
        Given::Flags(flags) => Ok(flags.last().map(|flag| flag.text.clone()).unwrap_or_default()),
    }
}

/// The parts of a list or a map.
fn parts(given: &Given) -> Result<Vec<Json>, String> {
    match given {
        Given::Data(Json::Null) => Ok(Vec::new()),
        Given::Data(value) => Ok(vec![value.clone()]),
        Given::Flags(flags) => {
            flags.iter().filter(|flag| !flag.text.is_empty()).map(|flag| flag.part.clone()).collect()
        }
    }
}

fn list(given: &Given) -> Result<Vec<String>, String> {
    let parts = parts(given)?;
    parts
        .iter()
        .flat_map(|part| part.as_array().map_or(std::slice::from_ref(part), Vec::as_slice))
        .map(text_of)
        .collect()
}

/// A map whose keys can be selectors, which have an `=` of their own.
pub(crate) fn by_selector(given: &Given) -> Result<BTreeMap<String, String>, String> {
    map(given, |text| text.rsplit_once('='))
}

fn map(given: &Given, split: fn(&str) -> Option<(&str, &str)>) -> Result<BTreeMap<String, String>, String> {
    let mut entries = BTreeMap::new();
    for part in parts(given)? {
        if let Json::Object(fields) = part {
            for (key, value) in fields {
                entries.insert(key, text_of(&value)?);
            }
        } else {
            let (key, value) = part.as_str().and_then(split).ok_or("expected a map, or KEY=VALUE")?;
            entries.insert(key.into(), value.into());
        }
    }
    Ok(entries)
}

/// A value as an operator would write it in a file. It reads back exactly.
pub fn to_json(value: &Value) -> Json {
    match value {
        Value::Flag(flag) => (*flag).into(),
        Value::Number(number) => (*number).into(),
        Value::Size(bytes) | Value::Amount(Amount::Bytes(bytes)) => Size(*bytes).to_string().into(),
        Value::Amount(Amount::Percent(percent)) => format!("{percent}%").into(),
        Value::Text(text) => text.as_str().into(),
        Value::TextList(texts) => texts.as_slice().into(),
        Value::TextMap(entries) => entries.iter().cloned().collect(),
        Value::NumberMap(entries) => entries.iter().cloned().collect(),
    }
}
