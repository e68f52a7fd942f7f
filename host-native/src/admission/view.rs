//! What the webhook knows of the cluster. It is watched, so that no review waits for a request.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{LimitRange, LimitRangeItem, Node};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use crate::cluster::lenient::Lenient;
use crate::cluster::marks::Marked;

const PAGE_SIZE: u32 = 100;

/// What decides whether a pod can go to a node.
pub struct KnownNode {
    pub labels: BTreeMap<String, String>,
    pub marked: Marked,
    pub created: Option<Timestamp>,
}

/// By namespace and name.
pub type Objects<T> = BTreeMap<(String, String), Arc<T>>;

/// The objects of one kind; `None` until they have been listed. A review keeps the state that it began with.
pub struct Mirror<T>(Mutex<Option<Arc<Objects<T>>>>);

impl<T> Default for Mirror<T> {
    fn default() -> Mirror<T> {
        Mirror(Mutex::new(None))
    }
}

impl<T> Mirror<T> {
    fn lock(&self) -> MutexGuard<'_, Option<Arc<Objects<T>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn now(&self) -> Option<Arc<Objects<T>>> {
        self.lock().clone()
    }

    async fn follow<K>(&self, client: Client, cut_down: impl Fn(K) -> T)
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let config = watcher::Config::default().page_size(PAGE_SIZE);
        let mut events = pin!(watcher(Api::<Lenient<K>>::all(client), config).default_backoff());
        let key = |one: &Lenient<K>| (one.namespace().unwrap_or_default(), one.name_any());
        let read = |one: Lenient<K>| Some((key(&one), Arc::new(cut_down(one.object.ok()?))));
        let mut listing = Objects::new();
        while let Some(event) = events.next().await {
            let mut known = self.lock();
            match (event, known.as_mut()) {
                (Ok(Event::Init), _) => listing.clear(),
                (Ok(Event::InitApply(one)), _) => listing.extend(read(one)),
                (Ok(Event::InitDone), _) => *known = Some(std::mem::take(&mut listing).into()),
                (Ok(Event::Apply(one)), Some(known)) => Arc::make_mut(known).extend(read(one)),
                (Ok(Event::Delete(one)), Some(known)) => drop(Arc::make_mut(known).remove(&key(&one))),
                (Ok(_), None) => {}
                (Err(error), _) => tracing::warn!(kind = %K::kind(&()), %error, "watch failed"),
            }
        }
    }
}

#[derive(Default)]
pub struct View {
    pub nodes: Mirror<KnownNode>,
    pub limit_ranges: Mirror<Vec<LimitRangeItem>>,
}

impl View {
    pub async fn follow(&self, client: Client) {
        let node = |node: Node| KnownNode {
            marked: Marked::of(&node),
            created: node.creation_timestamp().map(|time| time.0),
            labels: node.metadata.labels.unwrap_or_default(),
        };
        let limits = |range: LimitRange| range.spec.map(|spec| spec.limits).unwrap_or_default();
        tokio::select! {
            () = self.nodes.follow(client.clone(), node) => {}
            () = self.limit_ranges.follow(client, limits) => {}
        }
    }

    /// The limits of all LimitRanges of a namespace.
    pub fn limits_in(&self, namespace: &str) -> Option<Vec<LimitRangeItem>> {
        let ranges = self.limit_ranges.now()?;
        let own = ranges
            .range((namespace.to_owned(), String::new())..)
            .take_while(|((one, _), _)| one == namespace);
        Some(own.flat_map(|(_, limits)| limits.iter().cloned()).collect())
    }
}
