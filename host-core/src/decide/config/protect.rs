//! The pods that are never evicted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::selector::Selector;
use crate::node::kube::PodInfo;

/// Pods that are never evicted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Protect {
    /// Pods that any of these selects.
    pub pods: Vec<Selector>,
    /// DaemonSet pods in these namespaces.
    pub daemon_set_namespaces: Vec<String>,
    /// The UID of the agent's own pod, which the agent fills in.
    #[serde(skip)]
    pub agent_uid: Option<String>,
}

impl Default for Protect {
    fn default() -> Protect {
        Protect { pods: Vec::new(), daemon_set_namespaces: vec!["kube-system".into()], agent_uid: None }
    }
}

/// Why a pod is never evicted, if that is so.
pub fn protection(pod: &PodInfo, protect: &Protect) -> Option<&'static str> {
    if pod.is_static || pod.mirror_of.is_some() {
        Some("static pod")
    } else if pod.is_critical() {
        Some("critical priority")
    } else if protect.agent_uid.as_ref() == Some(&pod.uid) {
        Some("the agent itself")
    } else if pod.is_of_daemon_set() && protect.daemon_set_namespaces.contains(&pod.namespace) {
        Some("system DaemonSet")
    } else {
        protect.pods.iter().any(|selector| selector.matches(pod)).then_some("listed in the config")
    }
}
