//! The config's JSON schema, with the settings of the built-in policies. Editors and the chart check against it.

use serde_json::{Map, Value as Json, json};
use swapwarden_grammar::{selector, size};

use super::{Config, DEFAULT_POLICY};
use crate::base::api::{Description, SettingSpec, Value};
use crate::base::units::size_schema;
use crate::decide::settings::{DEFAULT_PREFIX, SHARED, SWAP_FOR};

/// Stands for any policy that is not built in.
const CUSTOM: &str = "custom";

/// The schema. It keeps to the keywords of draft 7, which is what Helm 3.14 knows.
pub fn schema(built_ins: &[&Description]) -> Json {
    let mut schema = schemars::schema_for!(Config).to_value();

    // An override has a config's keys, but inherits its policy, so the root's rules cannot apply to it.
    let mut keys = schema["properties"].as_object().cloned().unwrap_or_default();
    keys.remove("overrides");
    keys.remove("density");
    let changes = json!({"type": "object", "properties": keys, "additionalProperties": false});
    let definitions = &mut schema["$defs"];
    definitions["Changes"] = changes;
    definitions["Override"]["properties"]["config"]["$ref"] = "#/$defs/Changes".into();

    let default = built_ins.iter().find(|policy| policy.name == DEFAULT_POLICY);
    let of_default = default.map_or(&[][..], |policy| &policy.settings);
    definitions["SelectorText"] = json!({"type": "string", "pattern": selector::pattern()});
    definitions["Amount"] = size_schema(&[size::SHARE_PATTERN]).to_value();
    definitions[format!("Settings.{CUSTOM}")] = custom_settings(of_default);
    for policy in built_ins {
        definitions[format!("Settings.{}", policy.name)] = settings(&policy.settings, of_default);
    }

    let names: Vec<&str> = built_ins.iter().map(|policy| policy.name.as_str()).collect();
    let choices = names.iter().map(|&name| (name, json!({"const": name})));
    let choices = choices.chain([(CUSTOM, json!({"type": "string", "not": {"enum": names}}))]);
    let mut rules = Vec::new();
    let mut of_named = Vec::new();
    for (name, policy) in choices {
        let checked = at(&["settings"], reference(&format!("Settings.{name}")));
        let is_named = json!({"type": "object", "required": ["policy"], "properties": {"policy": policy}});
        let unless_named = json!({"if": {"required": ["policy"]}, "else": checked});
        let of_policy = in_overrides(unless_named.clone());
        rules.push(json!({"if": is_named, "then": of_policy}));
        let of_shadow = in_overrides(at(&["shadow"], unless_named));
        rules.push(
            json!({"if": {"required": ["shadow"], "properties": {"shadow": is_named}}, "then": of_shadow}),
        );
        if name == DEFAULT_POLICY {
            rules.push(json!({"if": {"required": ["policy"]}, "else": {"allOf": [checked, of_policy]}}));
        }
        of_named.push(json!({"if": is_named, "then": checked}));
    }
    definitions["SettingsOfNamedPolicy"] = json!({"allOf": of_named});
    let named = reference("SettingsOfNamedPolicy");
    let both = [named.clone(), at(&["shadow"], named)];
    rules.push(in_overrides(json!({"allOf": both})));
    rules.extend(both);
    schema["allOf"] = rules.into();
    schema
}

fn reference(name: &str) -> Json {
    json!({"$ref": format!("#/$defs/{name}")})
}

/// A schema for the value at the end of these keys.
fn at(keys: &[&str], schema: Json) -> Json {
    keys.iter().rfold(schema, |inner, &key| json!({"properties": {key: inner}}))
}

fn in_overrides(schema: Json) -> Json {
    at(&["overrides"], json!({"items": at(&["config"], schema)}))
}

/// The default policy's settings, under the names that reach it from any policy.
fn reaching_default(of_default: &[SettingSpec]) -> Map<String, Json> {
    let prefixed = of_default.iter().map(|spec| (format!("{DEFAULT_PREFIX}{}", spec.name), spec));
    let shared = of_default.iter().filter(|spec| SHARED.contains(&spec.name.as_str()));
    let all = prefixed.chain(shared.map(|spec| (spec.name.clone(), spec)));
    all.map(|(name, spec)| (name, setting(spec))).collect()
}

/// Only a custom policy knows its own settings, so any name passes that is not meant for the default policy.
fn custom_settings(of_default: &[SettingSpec]) -> Json {
    let known = reaching_default(of_default);
    let names = json!({"if": {"pattern": "^default\\."}, "then": {"enum": known.keys().collect::<Vec<_>>()}});
    json!({"properties": known, "propertyNames": names})
}

fn settings(own: &[SettingSpec], of_default: &[SettingSpec]) -> Json {
    let properties: Map<String, Json> = own.iter().map(|spec| (spec.name.clone(), setting(spec))).collect();
    let shared = of_default.iter().filter(|spec| SHARED.contains(&spec.name.as_str()));
    let known: Map<String, Json> =
        own.iter().chain(shared).map(|spec| (spec.name.clone(), true.into())).collect();
    let others_are = |schema: Json| json!({"properties": known, "patternProperties": {"^default\\.": true}, "additionalProperties": schema});
    // null drops an inherited setting that this policy lacks. The second test names any other as unknown.
    json!({
        "allOf": [reference(&format!("Settings.{CUSTOM}"))],
        "properties": properties,
        "if": others_are(json!({"type": "null"})),
        "else": others_are(false.into()),
    })
}

/// In a built-in policy, the entries of a list and the keys of a map are selectors.
fn setting(spec: &SettingSpec) -> Json {
    let by_selector = |value: Json| json!({"type": ["object", "string", "null"], "propertyNames": reference("SelectorText"), "additionalProperties": value});
    let or_null = |schema: Json| json!({"if": {"type": "null"}, "else": schema});
    let mut schema = match spec.default {
        Value::Flag(_) => json!({"enum": [true, false, "true", "false", null]}),
        Value::Number(_) => or_null(number(spec)),
        Value::Size(_) => or_null(reference("Size")),
        Value::Amount(_) => or_null(reference("Amount")),
        Value::Text(_) if spec.choices.is_empty() => json!({"type": ["string", "number", "boolean", "null"]}),
        Value::Text(_) => or_null(json!({"enum": spec.choices})),
        Value::TextList(_) => {
            let entry = if spec.choices.is_empty() {
                reference("SelectorText")
            } else {
                json!({"enum": spec.choices})
            };
            json!({"if": {"type": ["array", "null"]}, "then": {"items": entry}, "else": entry})
        }
        Value::TextMap(_) if spec.name == SWAP_FOR => {
            by_selector(size_schema(&["none", size::PERCENT_PATTERN]).to_value())
        }
        Value::TextMap(_) => by_selector(json!({"type": ["string", "number", "boolean"]})),
        Value::NumberMap(_) => by_selector(number(spec)),
    };
    schema["description"] = spec.doc.as_str().into();
    schema
}

/// Helm's `--set` makes a text of a number with a point. A schema cannot check the range of that; the agent does.
fn number(spec: &SettingSpec) -> Json {
    let sign = if spec.range.as_ref().is_some_and(|range| range.min >= 0.0) { r"\+" } else { "[-+]" };
    let mut schema = json!({"type": ["number", "string"], "pattern": format!(r"^{sign}?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?$")});
    if let Some(range) = &spec.range {
        (schema["minimum"], schema["maximum"]) = (range.min.into(), range.max.into());
    }
    schema
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use proptest::prelude::*;
    use regex::bytes::{Regex, RegexBuilder};

    use super::*;
    use crate::base::units::amount;
    use crate::decide::config::{NodeSelector, Selector};

    fn compiled(pattern: &str) -> Regex {
        RegexBuilder::new(pattern).unicode(false).build().unwrap()
    }

    fn texts(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
        prop::collection::vec(prop::sample::select(pieces), 1..=most).prop_map(|pieces| pieces.concat())
    }

    static SELECTOR: LazyLock<Regex> = LazyLock::new(|| compiled(&selector::pattern()));
    static NODES: LazyLock<Regex> = LazyLock::new(|| compiled(&selector::label_pattern()));
    static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
        compiled(size_schema(&[size::SHARE_PATTERN]).to_value()["pattern"].as_str().unwrap())
    });

    #[test]
    fn the_usual_spellings_match() {
        for text in ["0", "512Mi", "1.5Gi", "2G", "0.005k", "1000000", "1e9", "7.5%", "100%"] {
            assert!(AMOUNT.is_match(text.as_bytes()), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20_000))]

        #[test]
        fn the_pattern_takes_the_selectors_that_the_parser_takes(
            text in texts(&["a", "b", "=", "!", "!=", ",", " ", "a in (", " notin ", "(", ")", ":"], 6)
        ) {
            prop_assert_eq!(SELECTOR.is_match(text.as_bytes()), text.parse::<Selector>().is_ok());
        }

        #[test]
        fn the_pattern_takes_the_selectors_of_nodes_that_the_parser_takes(
            text in texts(&["a", "B", "a/", "/", "-", ".", "_", "=", "=a", "!", ",", "a in (", ")"], 6)
        ) {
            prop_assert_eq!(NODES.is_match(text.as_bytes()), text.parse::<NodeSelector>().is_ok());
        }

        #[test]
        fn the_pattern_takes_no_size_that_the_parser_refuses(
            text in texts(&["0", "1", "512", "000", ".", "-", "e", "e+", "6", "m", "M", "Mi", "K", "%"], 5)
        ) {
            prop_assert!(!AMOUNT.is_match(text.as_bytes()) || amount(&text).is_ok());
        }
    }
}
