//! The workload that a pod belongs to. Its pods come and go, and its name stays.

use serde::{Deserialize, Serialize};

use super::pod::PodInfo;

/// A Deployment, a StatefulSet or another controller; or a pod that has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Workload {
    /// Its namespace.
    pub namespace: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
}

impl Workload {
    /// The workload of a pod. A Deployment is told from its ReplicaSet's name, which ends in the pod's hash label.
    pub fn of(pod: &PodInfo) -> Workload {
        let (kind, name) = match (pod.owner_kind.as_deref(), pod.owner_name.as_deref()) {
            (Some("Node") | None, _) | (_, None) => ("Pod", pod.name.as_str()),
            (Some(kind), Some(name)) => match (kind, name.rsplit_once('-')) {
                ("ReplicaSet", Some((stem, hash)))
                    if pod.labels.get("pod-template-hash").is_some_and(|own| own == hash) =>
                {
                    ("Deployment", stem)
                }
                _ => (kind, name),
            },
        };
        Workload { namespace: pod.namespace.clone(), kind: kind.into(), name: name.into() }
    }
}
