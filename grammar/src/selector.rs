//! Selectors in kubectl's syntax.

use std::str::FromStr;

use crate::excerpt;

/// The key that stands for the pod's namespace, as in a field selector.
pub const NAMESPACE: &str = "metadata.namespace";

/// Requirements that must all hold: `tier=batch,team!=core,spot,!keep,env in (dev,test)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector {
    text: String,
    requirements: Vec<Requirement>,
}

/// One part of a selector.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    /// The label.
    pub key: String,
    /// `None` tests only that the key exists.
    pub values: Option<Vec<String>>,
    /// It holds where the test fails.
    pub negated: bool,
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Selector, String> {
        let mut in_set = false;
        let parts = text.split(|character| {
            in_set = character == '(' || (in_set && character != ')');
            character == ',' && !in_set
        });
        let requirements: Option<Vec<Requirement>> = parts.map(|part| requirement(part.trim())).collect();
        let requirements = requirements.ok_or_else(|| {
            format!("\"{}\" is not a selector such as tier=batch,team!=core", excerpt(text, 200))
        })?;
        Ok(Selector { text: text.into(), requirements })
    }
}

impl Selector {
    /// As it was typed.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Its parts.
    pub fn requirements(&self) -> &[Requirement] {
        &self.requirements
    }

    /// The labels that it reads.
    pub fn label_keys(&self) -> impl Iterator<Item = &str> {
        self.requirements.iter().map(|requirement| requirement.key.as_str()).filter(|&key| key != NAMESPACE)
    }

    /// Whether it selects an object in this namespace, whose labels `label` looks up.
    pub fn selects<'a>(&self, namespace: &'a str, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.requirements.iter().all(|Requirement { key, values, negated }| {
            let actual = if key == NAMESPACE { Some(namespace) } else { label(key) };
            let found = actual.is_some_and(|actual| {
                values.as_ref().is_none_or(|values| values.iter().any(|value| value == actual))
            });
            found != *negated
        })
    }
}

/// A regular expression for a whole selector.
pub fn pattern() -> String {
    pattern_of("[A-Za-z0-9_./-]+", "[A-Za-z0-9_./-]*")
}

/// Likewise, for one whose keys and values pass [`is_label_key`] and [`is_label_value`].
pub fn label_pattern() -> String {
    let (word, name) = ("[a-z0-9]([a-z0-9-]*[a-z0-9])?", "[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?");
    pattern_of(&format!(r"({word}(\.{word})*/)?{name}"), &format!("({name})?"))
}

fn pattern_of(key: &str, value: &str) -> String {
    let requirement =
        format!(r" *(! *{key}|{key}( *(=|==|!=) *{value}| +(in|notin) *\( *{value} *(, *{value} *)*\))?) *");
    format!("^{requirement}(,{requirement})*$")
}

/// Whether Kubernetes takes this as the key of a label or a taint.
pub fn is_label_key(key: &str) -> bool {
    let is_word =
        |word: &str| is_bounded(word) && !word.contains(|one: char| one.is_ascii_uppercase() || one == '_');
    let is_domain = |domain: &str| domain.len() <= 253 && domain.split('.').all(is_word);
    let (domain, name) = key.split_once('/').map_or((None, key), |(domain, name)| (Some(domain), name));
    domain.is_none_or(is_domain) && !name.is_empty() && is_label_value(name)
}

/// Whether Kubernetes takes this as the value of a label.
pub fn is_label_value(value: &str) -> bool {
    value.is_empty() || (value.len() <= 63 && is_bounded(value))
}

/// A name with no slash that begins and ends with a letter or a digit.
fn is_bounded(text: &str) -> bool {
    let is_plain = |one: char| one.is_ascii_alphanumeric();
    is_name(text) && !text.contains('/') && text.starts_with(is_plain) && text.ends_with(is_plain)
}

/// Whether a text has only the characters of keys and values.
pub fn is_name(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
}

fn requirement(text: &str) -> Option<Requirement> {
    let (key, values, negated) = if let Some((head, set)) = text.split_once('(') {
        let (key, operator) = head.trim().split_once(' ')?;
        let negated = ["in", "notin"].iter().position(|&known| known == operator.trim())? == 1;
        (key, Some(set.strip_suffix(')')?), negated)
    } else if let Some((key, value)) = text.split_once("!=") {
        (key, Some(value), true)
    } else if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
        (key, Some(value), false)
    } else {
        (text.strip_prefix('!').unwrap_or(text), None, text.starts_with('!'))
    };
    let key = key.trim();
    let values: Option<Vec<String>> =
        values.map(|set| set.split(',').map(|value| value.trim().into()).collect());
    let valid = !key.is_empty() && is_name(key) && values.iter().flatten().all(|value| is_name(value));
    valid.then(|| Requirement { key: key.into(), values, negated })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_as_kubectl_does() {
        let cases = [
            ("tier=batch", true),
            ("tier == batch", true),
            ("tier=web", false),
            ("tier!=web", true),
            ("absent!=web", true),
            ("tier", true),
            ("metadata.namespace", true),
            ("!tier", false),
            ("!absent, tier in (web, batch)", true),
            ("tier notin (web,batch)", false),
            ("tier=batch,absent", false),
            ("metadata.namespace in (ci,dev)", true),
        ];
        for (text, expected) in cases {
            let selector = text.parse::<Selector>().unwrap();
            assert_eq!(selector.selects("ci", |key| (key == "tier").then_some("batch")), expected, "{text}");
        }
    }

    #[test]
    fn refuses_what_is_no_selector() {
        for text in ["", "a=b,", "=b", "a b", "a in b", "a in (b", "a within (b)", "a=b=c", "tier: batch"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
