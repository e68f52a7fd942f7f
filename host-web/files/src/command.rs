//! The command that takes an export, and gives what the page shows.

use playground_model::request::{Export, Question};
use serde_json::Value;

/// A built-in policy's name, or the path of the user's file.
pub fn policy_path(name: &str, question: &Question) -> String {
    question.files.get(name).map_or(name.into(), |file| format!("./{file}"))
}

/// The command, and the other files that it needs.
pub fn command(kind: Export, question: &Question) -> Result<(String, Vec<String>), String> {
    let (config, node) = (Export::Config.file_name(), Export::Capture.file_name());
    let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<String>>();
    let mut all = match kind {
        Export::Config => words(&["rank", node]),
        Export::Test => words(&["policy", "test", kind.file_name()]),
        Export::Capture | Export::Original => words(&["compare", node]),
        Export::Decisions => words(&["compare", node, "-o", "json"]),
    };
    let is_for_one_policy = matches!(kind, Export::Config | Export::Test);
    let uses_config = kind == Export::Config || question.setup.config.is_some();
    if uses_config {
        all.extend(words(&["--config", config]));
    }
    if !(uses_config && is_for_one_policy) {
        all.extend(
            question.policies.iter().flat_map(|name| ["--policy".into(), policy_path(name, question)]),
        );
    }
    if !is_for_one_policy {
        let flag = |(name, value): (&String, &Value)| {
            format!("{name}={}", value.as_str().map_or(value.to_string(), Into::into))
        };
        all.extend(question.setup.settings.iter().flat_map(|setting| ["--set".into(), flag(setting)]));
    }
    let exports = [config, node]
        .into_iter()
        .filter(|&file| file != kind.file_name() && all.iter().any(|word| word == file));
    let exports = exports.map(|file| format!("{file} from this page"));
    let policies =
        question.policies.iter().filter_map(|name| Some(format!("your {}", question.files.get(name)?)));
    let line = shlex::try_join(all.iter().map(String::as_str)).map_err(|error| error.to_string())?;
    Ok((format!("swapwarden {line}"), exports.chain(policies).collect()))
}
