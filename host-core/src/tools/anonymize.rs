//! Replaces the names in a sample, so that it can go into a bug report and still decide alike.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use crate::base::quantity;
use crate::node::kube::PodInfo;
use crate::node::kube::annotations::{SWAP, SWAP_LIMIT};
use crate::node::sample::Sample;
use crate::tools::doctor::CONTROL_PLANE_LABELS;

/// Its DaemonSet pods are protected by default, so it keeps its name.
const SYSTEM_NAMESPACE: &str = "kube-system";
const BUILT_IN_OWNERS: [&str; 6] =
    ["DaemonSet", "Job", "Node", "ReplicaSet", "ReplicationController", "StatefulSet"];

/// Numbers names in their order, since names break ties in a ranking.
struct Aliases(BTreeMap<String, String>);

impl Aliases {
    fn new<'a>(prefix: &str, names: impl IntoIterator<Item = &'a String>) -> Aliases {
        let names: BTreeSet<&String> = names.into_iter().filter(|name| !name.is_empty()).collect();
        let width = names.len().to_string().len();
        let aliases = names
            .into_iter()
            .zip(1..)
            .map(|(name, number)| (name.clone(), format!("{prefix}-{number:0width$}")));
        Aliases(aliases.collect())
    }

    fn of(&self, name: &str) -> String {
        self.0.get(name).cloned().unwrap_or_default()
    }
}

/// Replaces every name that an operator or a tenant chose. Equal names stay equal.
pub fn anonymize(sample: &mut Sample) {
    let pods = || sample.pods.iter().map(|pod| &pod.info);
    let namespaces = || pods().map(|pod| &pod.namespace);
    // The two prefixes sort on either side of the name that stays.
    let mut namespace = Aliases::new("app", namespaces().filter(|name| name.as_str() < SYSTEM_NAMESPACE));
    namespace.0.extend(Aliases::new("ns", namespaces().filter(|name| name.as_str() > SYSTEM_NAMESPACE)).0);
    namespace.0.insert(SYSTEM_NAMESPACE.into(), SYSTEM_NAMESPACE.into());
    let name = Aliases::new("pod", pods().map(|pod| &pod.name));
    let uid = Aliases::new("uid", pods().flat_map(|pod| pod.mirror_of.iter().chain([&pod.uid])));
    let container = Aliases::new("container", pods().flat_map(|pod| &pod.containers).map(|one| &one.name));
    let owner = Aliases::new("Kind", pods().flat_map(|pod| &pod.owner_kind));
    let workload = Aliases::new("owner", pods().flat_map(|pod| &pod.owner_name));
    let metadata =
        || pods().flat_map(|pod| pod.labels.iter().chain(&pod.annotations)).chain(&sample.node.labels);
    let key = Aliases::new("key", metadata().map(|(key, _)| key));
    let value = Aliases::new("value", metadata().map(|(_, value)| value));
    let labels = |labels: &BTreeMap<String, String>| {
        let renamed = labels.iter().map(|(name, text)| {
            let stays = CONTROL_PLANE_LABELS.contains(&name.as_str());
            (if stays { name.clone() } else { key.of(name) }, value.of(text))
        });
        renamed.collect()
    };

    sample.node.name = sample.node.name.as_ref().map(|_| "node".into());
    sample.node.labels = labels(&sample.node.labels);
    let cgroups = Aliases::new("cgroup", sample.machine.outside_pods.keys());
    let outside = take(&mut sample.machine.outside_pods).into_iter();
    sample.machine.outside_pods = outside.map(|(name, bytes)| (cgroups.of(&name), bytes)).collect();
    let units = Aliases::new("cgroups/daemon", sample.machine.daemons.keys());
    let daemons = take(&mut sample.machine.daemons).into_iter();
    sample.machine.daemons = daemons.map(|(name, counters)| (units.of(&name), counters)).collect();
    for pod in &mut sample.pods {
        pod.counters.iter_mut().for_each(|counters| counters.unreadable = None);
        let figures =
            take(&mut pod.containers).into_iter().map(|(name, counters)| (container.of(&name), counters));
        pod.containers = figures.filter(|(name, _)| !name.is_empty()).collect();
        let info = &mut pod.info;
        let annotations = info.annotations.iter().map(|(name, text)| {
            let stays = ["enabled", "disabled"].contains(&text.as_str()) || quantity::bytes(text).is_ok();
            match swap_annotation(info, name, &container) {
                Some(name) if stays => (name, text.clone()),
                ours => (ours.unwrap_or_else(|| key.of(name)), value.of(text)),
            }
        });
        info.annotations = annotations.collect();
        info.labels = labels(&info.labels);
        (info.namespace, info.name, info.uid) =
            (namespace.of(&info.namespace), name.of(&info.name), uid.of(&info.uid));
        info.mirror_of = info.mirror_of.as_deref().map(|hash| uid.of(hash));
        info.node_name = None;
        info.owner_name = info.owner_name.as_deref().map(|name| workload.of(name));
        if let Some(kind) = info.owner_kind.as_mut().filter(|kind| !BUILT_IN_OWNERS.contains(&kind.as_str()))
        {
            *kind = owner.of(kind);
        }
        for one in &mut info.containers {
            (one.name, one.id) = (container.of(&one.name), None);
        }
    }
    if let Some(setup) = &mut sample.machine.setup {
        (setup.kubelet_config_file, setup.kubelet_config_folder) = (None, None);
        for (area, number) in setup.swap_areas.iter_mut().flatten().zip(1..) {
            // A name directly in /dev is the kernel's choice.
            if area.path.strip_prefix("/dev/").is_none_or(|device| device.contains('/')) {
                area.path = format!("/swap-{number}");
            }
        }
    }
}

/// The new key of an annotation that sets this pod's swap.
fn swap_annotation(pod: &PodInfo, key: &str, containers: &Aliases) -> Option<String> {
    if key == SWAP || key == SWAP_LIMIT {
        return Some(key.into());
    }
    let name = key.strip_prefix(SWAP_LIMIT)?.strip_prefix('.')?;
    pod.containers.iter().any(|one| one.name == name).then(|| format!("{SWAP_LIMIT}.{}", containers.of(name)))
}
