//! Writes what a user takes home.

use playground_model::request::{Export, Exported, Question};
use playground_model::scene::Setup;
use playground_runner::{Panel, what_if};
use serde_json::{Value, json};
use swapwarden_core::decide::config::{Config, Mode};
use swapwarden_core::decide::decision::Decision;
use swapwarden_core::node::input::capture::{self, API_VERSION};
use swapwarden_core::node::sample::Sample;
use swapwarden_core::tools::policy_test::PolicyTest;
use swapwarden_core::tools::recording::Header;

use crate::command::{command, policy_path};

const PARTIAL: &str = "\
# This is your config as it applies to one node, without its overrides, shadow, taint and doctor.
# Do not replace yours with it: copy the policy and the settings over.
";

pub fn capture_text(sample: &Sample) -> Result<String, String> {
    capture::to_text(sample).map_err(|error| error.to_string())
}

pub fn narrowed_config(original: &Sample, setup: &Setup) -> Result<Option<Config>, String> {
    let panel = Panel::new(setup, original)?;
    let node = what_if::apply(original, &setup.edits, |node| panel.swap_limits(node))?.sample;
    Ok(panel.config.map(|config| config.narrowed_to(&node)))
}

pub fn export(kind: Export, original: Sample, question: &Question) -> Result<Exported, String> {
    let panel = Panel::new(&question.setup, &original)?;
    // The command line refuses a flag that none of its policies takes.
    let mut asked = question.clone();
    asked.setup.settings = panel.settings_for(&question.policies);
    let (command, needed) = command(kind, &asked)?;
    let caveats = (!needed.is_empty())
        .then(|| format!("The command also needs {} in its folder.", needed.join(" and ")));
    Ok(Exported {
        text: text(kind, original, &panel, question)?,
        command: Some(command),
        caveats: caveats.into_iter().collect(),
    })
}

fn text(kind: Export, original: Sample, panel: &Panel, question: &Question) -> Result<String, String> {
    let mut sample = match kind {
        Export::Original => original,
        _ => what_if::apply(&original, &question.setup.edits, |node| panel.swap_limits(node))?.sample,
    };
    // An annotation can hold a secret, so only those that a policy reads leave the page.
    let configured = question.policies.iter().filter_map(|name| panel.configure(name).ok());
    let wanted: Vec<String> = configured
        .flat_map(|both| [both.chosen.wants.annotations, both.default.wants.annotations])
        .flatten()
        .collect();
    capture::trim(&mut sample, &wanted);
    let first = || question.policies.first().ok_or("no policy is chosen");
    match kind {
        Export::Capture | Export::Original => capture_text(&sample),
        Export::Decisions => {
            let decisions = question.policies.iter().map(|name| panel.decide(name, &sample));
            let decisions = decisions.collect::<Result<Vec<Decision>, String>>()?;
            serde_json::to_string_pretty(&json!({"policies": decisions})).map_err(|error| error.to_string())
        }
        Export::Config => config(panel, first()?, question),
        Export::Test => {
            let (name, decision) = (first()?, panel.decide(first()?, &sample)?);
            let title = format!("{name} on {}", sample.node.name.as_deref().unwrap_or("a node"));
            let settings = Header::new(&panel.engine(name)?, Mode::Observe).settings;
            let protect = Some(panel.rails.protect.clone()).filter(|protect| *protect != Default::default());
            PolicyTest { settings, protect, ..PolicyTest::expecting(&title, &sample, &decision)? }.to_yaml()
        }
    }
}

fn config(panel: &Panel, name: &str, question: &Question) -> Result<String, String> {
    let header = Header::new(&panel.engine(name)?, Mode::Observe);
    let mut entries =
        vec![("apiVersion", json!(API_VERSION)), ("kind", json!("Config")), ("mode", json!(header.mode))];
    entries.push(("policy", json!(policy_path(name, question))));
    if !playground_runner::is_built_in(&header.policy_digest) {
        entries.push(("policySha256", json!(header.policy_digest)));
    }
    entries.push(("settings", json!(header.settings)));
    let defaults = json!(Config::default());
    let mut comment = "";
    if let Some(given) = panel.config.as_ref().map(|config| json!(config)) {
        let changed = ["protect", "eviction", "brake", "density", "offload", "swap"]
            .into_iter()
            .filter(|&key| ![&defaults[key], &Value::Null].contains(&&given[key]));
        entries.extend(changed.map(|key| (key, given[key].clone())));
        comment = PARTIAL;
    }
    // Key by key, since a map of JSON would sort them.
    let entries = entries.into_iter().map(|(key, value)| serde_saphyr::to_string(&json!({key: value})));
    [Ok(comment.to_owned())]
        .into_iter()
        .chain(entries)
        .collect::<Result<String, _>>()
        .map_err(|error| error.to_string())
}
