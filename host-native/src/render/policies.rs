//! `policy list` and `policy inspect`.

use swapwarden_core::base::api::{SettingSpec, Value, Wants};
use swapwarden_core::base::text::human;
use swapwarden_core::decide::config::DEFAULT_POLICY;
use swapwarden_core::decide::policy::Policy;
use swapwarden_core::decide::settings::to_json;

use super::table::{Cell, Table};
use crate::kit::conformance::FULL_NODE_PODS;
use crate::kit::inspection::Inspection;
use crate::sandbox::{INTERFACE, REMEDIES};

/// The policies, then each setting once, with the policies that have it.
pub fn policies(policies: &[Policy]) -> String {
    let mut overview = Table::new(["POLICY", "VERSION", "WHAT IT DOES"]);
    let mut specs: Vec<(&SettingSpec, Vec<&str>)> = Vec::new();
    for description in policies.iter().map(|policy| &policy.description) {
        let default = if description.name == DEFAULT_POLICY { " (default)" } else { "" };
        overview.row(
            [
                format!("{}{default}", description.name),
                description.version.clone(),
                description.summary.clone(),
            ]
            .map(Cell::new),
        );
        for spec in &description.settings {
            match specs.iter_mut().find(|(known, _)| *known == spec) {
                Some((_, owners)) => owners.push(&description.name),
                None => specs.push((spec, vec![&description.name])),
            }
        }
    }
    let mut settings = Table::new(["SETTING", "OF", "DEFAULT", "MEANING"]);
    for (spec, owners) in specs {
        let owners = if owners.len() == policies.len() { "all".into() } else { owners.join(", ") };
        settings.row([spec.name.clone(), owners, default_of(spec), meaning(spec)].map(Cell::new));
    }
    format!("{overview}\n{settings}")
}

/// What a policy is, its settings, and what it cost.
pub fn inspection(inspection: &Inspection) -> String {
    let description = &inspection.policy.description;
    let list = |names: &[String]| if names.is_empty() { "none".into() } else { names.join(", ") };
    let reads = |keys: fn(&Wants) -> &[String]| {
        inspection.wants.as_ref().map_or("?".into(), |wants| list(keys(wants)))
    };
    let facts = [
        ("name", description.name.clone()),
        ("version", description.version.clone()),
        ("summary", description.summary.clone()),
        ("sha256", inspection.policy.component.digest().into()),
        ("size", human(inspection.file_bytes as u64)),
        ("WIT", INTERFACE.into()),
        (
            "remedies",
            if inspection.has_remedies { REMEDIES } else { "none: the default policy brakes and offloads" }
                .into(),
        ),
        ("labels", reads(|wants| &wants.labels)),
        ("annotations", reads(|wants| &wants.annotations)),
        ("node labels", reads(|wants| &wants.node_labels)),
    ];
    let imports = if inspection.imports.is_empty() { &["none".into()][..] } else { &inspection.imports };
    let imports =
        (0..).zip(imports).map(|(line, name)| (if line == 0 { "imports" } else { "" }, name.clone()));
    let attempts = inspection.seen.attempts.iter().map(|attempt| ("warning", attempt.describe().into()));
    let lines = facts.into_iter().chain(imports).chain(attempts);
    let facts: String = lines.map(|(key, value)| format!("{key:13}{}\n", Cell::new(value))).collect();

    let mut settings = Table::new(["SETTING", "DEFAULT", "RANGE", "MEANING"]);
    for spec in &description.settings {
        let range = spec.range.as_ref().map_or("-".into(), |range| format!("{} to {}", range.min, range.max));
        settings.row([spec.name.clone(), default_of(spec), range, meaning(spec)].map(Cell::new));
    }
    let settings =
        if description.settings.is_empty() { "It has no settings.\n".into() } else { settings.to_string() };

    let mut costs = Table::new(["EXPORT", ">FUEL", ">OF LIMIT", ">MEMORY", ">LIMIT"]);
    for cost in &inspection.seen.costs {
        let share = format!("{:.1}%", 100.0 * cost.fuel as f64 / cost.budget.fuel as f64);
        let [memory, limit] = [cost.memory_bytes, cost.budget.memory_bytes].map(|bytes| human(bytes as u64));
        costs.row([cost.export.into(), cost.fuel.to_string(), share, memory, limit].map(Cell::new));
    }
    format!("{facts}\n{settings}\nOn a generated node of {FULL_NODE_PODS} pods:\n{costs}")
}

fn default_of(spec: &SettingSpec) -> String {
    match (&spec.default, to_json(&spec.default)) {
        (Value::Number(number), _) => number.to_string(),
        (_, written) => written.as_str().map_or_else(|| written.to_string(), Into::into),
    }
}

fn meaning(spec: &SettingSpec) -> String {
    if spec.choices.is_empty() {
        spec.doc.clone()
    } else {
        format!("{} One of: {}.", spec.doc, spec.choices.join(", "))
    }
}
