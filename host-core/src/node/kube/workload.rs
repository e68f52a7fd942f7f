//! The workload that a pod belongs to. Its pods come and go, and its name stays.

use serde::{Deserialize, Serialize};

use super::pod::PodInfo;

/// A Deployment, a StatefulSet or another controller; or a pod that has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Workload {
    /// Its namespace.
    pub namespace: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
}

impl Workload {
    /// The workload of a pod. A Deployment is told from its ReplicaSet's name, which ends in a hash.
    pub fn of(pod: &PodInfo) -> Workload {
        let (kind, name) = match (pod.owner_kind.as_deref(), pod.owner_name.as_deref()) {
            (Some("Node") | None, _) | (_, None) => ("Pod", pod.name.as_str()),
            (Some(kind), Some(name)) => match (kind, name.rsplit_once('-')) {
                ("ReplicaSet", Some((stem, ending))) if is_hash(pod, ending) => ("Deployment", stem),
                _ => (kind, name),
            },
        };
        Workload { namespace: pod.namespace.clone(), kind: kind.into(), name: name.into() }
    }
}

/// Where the pod's labels are unknown, the look of it has to do: Kubernetes spells a hash without vowels.
fn is_hash(pod: &PodInfo, text: &str) -> bool {
    let looks_so = (5..=10).contains(&text.len())
        && text.bytes().all(|one| b"bcdfghjklmnpqrstvwxz0123456789".contains(&one));
    pod.labels.get("pod-template-hash").map_or(looks_so, |hash| hash == text)
}
