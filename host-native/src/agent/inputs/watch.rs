//! Watches this node's pods and its Node. These are a calm agent's only requests.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use swapwarden_core::node::kube::{NodeInfo, PodInfo};

use crate::agent::shared::notice::Notice;
use crate::agent::shared::{Outage, Shared, now};
use crate::cluster::lenient::Lenient;
use crate::cluster::marks::Marked;

/// Whole pods are large, and the agent's memory is locked.
const PAGE_SIZE: u32 = 25;
/// The pause after a failure is from half of this to all of it, so that a cluster's agents do not return at once.
const RETRY_SECONDS: f64 = 2.0;
/// An API server that is there and keeps refusing is asked less and less often, down to this.
const SLOWEST_RETRY_SECONDS: f64 = 8.0;
const REFUSALS_BEFORE_SLOWING: u32 = 5;

/// Lists, watches, and lists again when the watch expires.
async fn follow<K>(shared: &Shared, client: Client, fields: String, mut apply: impl FnMut(Event<Lenient<K>>))
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let kind = K::kind(&()).into_owned();
    let config = watcher::Config::default().fields(&fields).page_size(PAGE_SIZE);
    let mut events = pin!(watcher(Api::all(client), config));
    let mut refusals = 0;
    while let Some(event) = events.next().await {
        match event {
            // It comes before each attempt to list, and proves nothing.
            Ok(Event::Init) => apply(Event::Init),
            Ok(event) => {
                refusals = 0;
                shared.cluster().outages.remove(&kind);
                apply(event);
            }
            Err(error) => {
                shared.metrics.count_api_error("watch");
                refusals = if is_refusal(&error) { refusals + 1 } else { 0 };
                let outage = Outage::after(shared.cluster().outages.get(&kind), now());
                shared.cluster().outages.insert(kind.clone(), outage);
                let longest =
                    if refusals > REFUSALS_BEFORE_SLOWING { SLOWEST_RETRY_SECONDS } else { RETRY_SECONDS };
                let retry_seconds = longest * (1.0 + fastrand::f64()) / 2.0;
                tracing::warn!(kind, %error, retry_seconds, "watch failed");
                tokio::time::sleep(Duration::from_secs_f64(retry_seconds)).await;
            }
        }
    }
}

fn is_refusal(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchStartFailed};
    matches!(error, InitialListFailed(kube::Error::Api(_)) | WatchStartFailed(kube::Error::Api(_)))
}

fn cut_down(shared: &Shared, pod: Lenient<Pod>) -> Option<PodInfo> {
    let name = pod.key();
    if pod.was_mended {
        tracing::warn!(pod = name, "a time in a pod is out of range, and is read as an earlier one");
    }
    pod.object.and_then(PodInfo::from_pod).unwrap_or_else(|error| {
        tracing::warn!(pod = name, error, "a pod is unreadable, and is left out");
        shared.tell(Notice::on_node("PodUnreadable", &format!("the agent leaves out {name}: {error}")));
        None
    })
}

pub async fn pods(shared: &Shared, client: Client) {
    // A new list replaces the old one only when it is whole.
    let mut listing = BTreeMap::new();
    let replace = |uid: String, pod: Option<PodInfo>| {
        let mut cluster = shared.cluster();
        let Some(pods) = &mut cluster.pods else { return };
        if pods.get(&uid) != pod.as_ref() {
            pods.remove(&uid);
            pods.extend(pod.map(|pod| (uid, pod)));
            shared.marks_changed.notify_one();
            shared.waker.wake();
        }
    };
    follow(shared, client, format!("spec.nodeName={}", shared.options.node), |event: Event<Lenient<Pod>>| {
        match event {
            Event::Init => listing.clear(),
            Event::InitApply(pod) => listing.extend(cut_down(shared, pod).map(|pod| (pod.uid.clone(), pod))),
            Event::InitDone => {
                tracing::info!(pods = listing.len(), "pods listed");
                shared.cluster().pods = Some(std::mem::take(&mut listing));
                shared.waker.wake();
            }
            Event::Apply(pod) => replace(pod.uid().unwrap_or_default(), cut_down(shared, pod)),
            Event::Delete(pod) => replace(pod.uid().unwrap_or_default(), None),
        }
    })
    .await;
}

pub async fn node(shared: &Shared, client: Client) {
    let name = &shared.options.node;
    follow(shared, client, format!("metadata.name={name}"), |event: Event<Lenient<Node>>| match event {
        Event::InitApply(node) | Event::Apply(node) => {
            let read = node.object.and_then(|node| {
                shared.cluster().marked = Marked::of(&node);
                shared.marks_changed.notify_one();
                NodeInfo::try_from(node)
            });
            match read {
                Ok(node) => shared.cluster().node = Some(node),
                Err(error) => tracing::warn!(error, "the Node is unreadable"),
            }
        }
        Event::InitDone if shared.cluster().node.is_none() => {
            tracing::error!(node = name, "the cluster has no such Node; waiting for it")
        }
        // The pods of a deleted Node still run, and still need protecting.
        Event::Init | Event::InitDone | Event::Delete(_) => {}
    })
    .await;
}
