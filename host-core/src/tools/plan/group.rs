//! Pods that are alike, though each may have an owner or a namespace of its own.

use std::collections::{BTreeMap, BTreeSet};

use super::activity::Slice;
use crate::decide::config::DensityRules;
use crate::node::kube::{PodInfo, Workload};

/// The labels that name a pod's application. The first that it has decides.
pub const APP_LABELS: [&str; 4] = ["app.kubernetes.io/name", "app", "k8s-app", "workload"];
/// Those that tell the parts of one application apart.
pub const PART_LABELS: [&str; 2] = ["app.kubernetes.io/component", "component"];
/// These differ from one release or pod to the next, so no selector may use them.
const PASSING: [&str; 7] = ["hash", "uid", "revision", "version", "pod-name", "pod-index", "chart"];
/// The kinds whose names people choose. Other pods are named by a program, after a common stem.
const NAMED_KINDS: [&str; 4] = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"];

/// What all pods of a group have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Likeness {
    namespace: String,
    kind: String,
    name: String,
    exemption: Option<&'static str>,
}

pub(super) struct Group {
    /// With a `*` where its pods differ.
    pub workload: Workload,
    /// Why `density` would leave its pods alone.
    pub exemption: Option<&'static str>,
    pub namespaces: BTreeSet<String>,
    /// The labels that all its pods have, and those that any has.
    pub common_labels: BTreeMap<String, String>,
    pub any_labels: BTreeSet<(String, String)>,
    /// The footprint and the hot memory of its pods that have gone.
    pub past: Vec<(u64, Option<u64>)>,
    pub slices: Vec<Slice>,
}

/// `preview-1234` becomes `preview-*`.
fn pattern(name: &str) -> String {
    let is_serial =
        |(index, part): (usize, &str)| index > 0 && part.contains(|one: char| one.is_ascii_digit());
    name.split('-')
        .enumerate()
        .map(|part| if is_serial(part) { "*" } else { part.1 })
        .collect::<Vec<_>>()
        .join("-")
}

fn exemption(pod: &PodInfo) -> Option<&'static str> {
    let of_system = ["kube-system", "swapwarden"].contains(&pod.namespace.as_str());
    DensityRules::default().exemption(pod).or(of_system.then_some("it belongs to the system"))
}

fn lasting_labels(pod: &PodInfo) -> impl Iterator<Item = (String, String)> {
    let lasting = pod.labels.iter().filter(|(key, _)| !PASSING.iter().any(|word| key.contains(word)));
    lasting.map(|(key, value)| (key.clone(), value.clone()))
}

impl Likeness {
    pub fn of(pod: &PodInfo) -> Likeness {
        let Workload { namespace, kind, name } = Workload::of(pod);
        let first = |keys: &[&str]| keys.iter().find_map(|key| pod.labels.get(*key));
        let is_named = NAMED_KINDS.contains(&kind.as_str());
        let name = match (first(&APP_LABELS).filter(|app| **app != name), name.split_once('-')) {
            (Some(app), _) => [Some(app), first(&PART_LABELS)]
                .into_iter()
                .flatten()
                .map(|one| pattern(one))
                .collect::<Vec<_>>()
                .join("-"),
            (None, Some((stem, _))) if !is_named => format!("{stem}-*"),
            (None, _) => pattern(&name),
        };
        Likeness { namespace: pattern(&namespace), kind, name, exemption: exemption(pod) }
    }
}

impl Group {
    pub fn new(pod: &PodInfo) -> Group {
        Group {
            workload: Workload::of(pod),
            exemption: exemption(pod),
            namespaces: BTreeSet::new(),
            common_labels: lasting_labels(pod).collect(),
            any_labels: BTreeSet::new(),
            past: Vec::new(),
            slices: Vec::new(),
        }
    }

    pub fn add(&mut self, pod: &PodInfo, likeness: &Likeness) {
        if pod.namespace != self.workload.namespace {
            self.workload.namespace.clone_from(&likeness.namespace);
        }
        if Workload::of(pod).name != self.workload.name {
            self.workload.name.clone_from(&likeness.name);
        }
        self.namespaces.insert(pod.namespace.clone());
        self.common_labels.retain(|key, value| pod.labels.get(key) == Some(value));
        self.any_labels.extend(lasting_labels(pod));
    }
}
