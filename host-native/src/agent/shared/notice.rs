//! A Kubernetes Event, from when the agent has something to say until it is sent.

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use swapwarden_core::base::text::{excerpt, printable};
use swapwarden_core::decide::decision::{PodDecision, Victim};
use swapwarden_core::decide::remedies::Braked;
use swapwarden_core::node::kube::PodInfo;

const COMPONENT: &str = "swapwarden";
const LONGEST_MESSAGE: usize = 1000;

/// An Event that is yet to be sent.
pub struct Notice {
    reason: &'static str,
    /// Namespace, name and UID; `None` for the Node.
    pod: Option<(String, String, String)>,
    message: String,
    time: Timestamp,
}

impl Notice {
    pub fn on_node(reason: &'static str, message: &str) -> Notice {
        Notice {
            reason,
            pod: None,
            message: excerpt(&printable(message), LONGEST_MESSAGE),
            time: Timestamp::now(),
        }
    }

    pub fn on_pod(reason: &'static str, pod: &PodDecision, message: &str) -> Notice {
        Notice::on_node(reason, message).about(&pod.namespace, &pod.name, &pod.uid)
    }

    pub fn on_listed_pod(reason: &'static str, pod: &PodInfo, message: &str) -> Notice {
        Notice::on_node(reason, message).about(&pod.namespace, &pod.name, &pod.uid)
    }

    pub fn on_victim(reason: &'static str, pod: &Victim, message: &str) -> Notice {
        Notice::on_node(reason, message).about(&pod.namespace, &pod.name, &pod.uid)
    }

    /// A daemon has no object of its own, so its Events are the Node's.
    pub fn on_braked(reason: &'static str, subject: &Braked, message: &str) -> Notice {
        match subject {
            Braked::Pod { namespace, name, uid } => {
                Notice::on_node(reason, message).about(namespace, name, uid)
            }
            Braked::Daemon { .. } => Notice::on_node(reason, message),
        }
    }

    fn about(self, namespace: &str, name: &str, uid: &str) -> Notice {
        Notice { pod: Some((namespace.into(), name.into(), uid.into())), ..self }
    }

    pub fn into_event(self, node: &str) -> Event {
        // `kubectl describe node` looks for Events whose UID is the node's name, as the kubelet writes them.
        let (kind, namespace, name, uid) = match self.pod {
            Some((namespace, name, uid)) => ("Pod", Some(namespace), name, uid),
            None => ("Node", None, node.into(), node.into()),
        };
        Event {
            metadata: ObjectMeta {
                name: Some(format!("{COMPONENT}.{:x}", self.time.as_nanosecond())),
                namespace: Some(namespace.clone().unwrap_or("default".into())),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some("v1".into()),
                kind: Some(kind.into()),
                namespace,
                name: Some(name),
                uid: Some(uid),
                ..ObjectReference::default()
            },
            type_: Some("Warning".into()),
            reason: Some(self.reason.into()),
            message: Some(self.message),
            source: Some(EventSource { component: Some(COMPONENT.into()), host: Some(node.into()) }),
            first_timestamp: Some(Time(self.time)),
            last_timestamp: Some(Time(self.time)),
            count: Some(1),
            ..Event::default()
        }
    }
}
