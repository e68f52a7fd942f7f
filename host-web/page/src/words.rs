//! Figures and names as the page writes them.

use std::collections::BTreeMap;

use playground_model::view::Act;
use swapwarden_core::base::api::Level;
use swapwarden_core::base::text::{first_few, human, printable};

/// A size, or `?` where it is unknown.
pub fn size(bytes: Option<impl Into<i128>>) -> String {
    bytes.map_or("?".into(), human)
}

/// A pod's name, with its namespace unless that is `default`.
pub fn pod_name(key: &str) -> String {
    printable(key.strip_prefix("default/").unwrap_or(key))
}

/// A pod's namespace, unless that is `default`, and its name. A narrow column has no room for both on a line.
pub fn pod_parts(key: &str) -> (String, String) {
    let (namespace, name) = key.split_once('/').unwrap_or_default();
    (if namespace == "default" { String::new() } else { printable(namespace) }, printable(name))
}

/// A message of the core, as a sentence.
pub fn sentence(text: &str) -> String {
    let text = printable(text);
    let mut rest = text.chars();
    // A name such as `memory.available` keeps its case.
    let is_word = text.split(' ').next().is_some_and(|first| first.chars().all(char::is_alphabetic));
    let first: String =
        if is_word { rest.next().into_iter().flat_map(char::to_uppercase).collect() } else { "".into() };
    format!("{first}{}{}", rest.as_str(), if text.ends_with(['.', '?']) { "" } else { "." })
}

/// A level's class and name. A node with no figures is not known to be calm.
pub fn level(level: Level, available: Option<i64>) -> (&'static str, &'static str) {
    match level {
        Level::None if available.is_none() => ("unknown", "Unknown"),
        Level::None => ("calm", "Calm"),
        Level::Soft => ("soft", "Soft pressure"),
        Level::Hard => ("hard", "Hard pressure"),
    }
}

pub fn act(act: Act) -> &'static str {
    match act {
        Act::None => "Evicts nobody",
        Act::Wait => "Waits",
        Act::Hold => "Holds back",
        Act::Evict => "Evicts",
    }
}

/// The brakes of a decision, if it has any.
pub fn brakes(limits: &BTreeMap<String, u64>) -> Option<String> {
    let each = limits.iter().map(|(subject, &bytes)| format!("{} at {}", pod_name(subject), human(bytes)));
    (!limits.is_empty()).then(|| format!("Brakes {}", first_few(each)))
}

/// A part of a whole, as a length in SVG.
pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.2}%", (part / whole.max(1.0) * 100.0).clamp(0.0, 100.0))
}
