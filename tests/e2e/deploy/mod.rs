//! The chart, the archives and the manual.

mod archives;
mod chart;
mod confinement;
mod density;
mod manual;
mod monitoring;
mod release;

use std::process::Command;

use serde_json::Value;

use crate::support::control_plane::tools;
use crate::support::{Run, repository};

/// The sets of tools with Helm 4 and Helm 3.
const HELMS: [&str; 2] = ["deploy", "helm3"];
const ENFORCE: &str = "--set config.mode=enforce,config.eviction.bypassBudgets=false,config.eviction.killWhenApiUnreachable=false";
const STORED_VALUES: &str = "--values tests/formats/chart-values-v1.yaml";

/// Helm in the repository, with no cluster. `arguments` are split at spaces.
fn helm(set: &'static str, arguments: &str) -> Command {
    let mut helm = Command::new(tools(set).join("helm"));
    helm.current_dir(repository("")).env("KUBECONFIG", "/dev/null");
    helm.args(arguments.split_whitespace()).args(["--namespace", "swapwarden"]);
    helm
}

fn template(set: &'static str, values: &str) -> Run {
    Run::of(&mut helm(set, &format!("template swapwarden deploy/chart {values}")), b"")
}

/// The objects of a release, on which both Helms have to agree.
fn render(values: &str) -> Vec<Value> {
    let [new, old] =
        HELMS.map(|set| serde_saphyr::from_multiple::<Value>(&template(set, values).ok()).unwrap());
    assert_eq!(new, old);
    new
}

#[track_caller]
fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
