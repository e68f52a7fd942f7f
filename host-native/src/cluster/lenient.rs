//! An object in a list or a watch. One that cannot be read must not fail the others.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use swapwarden_core::node::kube::read_object;

/// An object of kind `K`, or why it cannot be read.
#[derive(Clone, Debug)]
pub struct Lenient<K> {
    /// Only what names it, and its version.
    metadata: ObjectMeta,
    /// The object.
    pub object: Result<K, String>,
    /// A time in it was out of range, and has been moved.
    pub was_mended: bool,
}

impl<K> Lenient<K> {
    /// `namespace/name`, or a Node's name.
    pub fn key(&self) -> String {
        [&self.metadata.namespace, &self.metadata.name]
            .into_iter()
            .flatten()
            .cloned()
            .collect::<Vec<String>>()
            .join("/")
    }
}

impl<'de, K: DeserializeOwned> Deserialize<'de> for Lenient<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Lenient<K>, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let text = |key: &str| value["metadata"][key].as_str().map(Into::into);
        let metadata = ObjectMeta {
            namespace: text("namespace"),
            name: text("name"),
            uid: text("uid"),
            resource_version: text("resourceVersion"),
            ..ObjectMeta::default()
        };
        let read = read_object(value);
        let was_mended = matches!(read, Ok((_, true)));
        Ok(Lenient { metadata, object: read.map(|(object, _)| object), was_mended })
    }
}

impl<K: Resource<DynamicType = ()>> Resource for Lenient<K> {
    type DynamicType = ();
    type Scope = K::Scope;

    fn kind(none: &()) -> Cow<'_, str> {
        K::kind(none)
    }

    fn group(none: &()) -> Cow<'_, str> {
        K::group(none)
    }

    fn version(none: &()) -> Cow<'_, str> {
        K::version(none)
    }

    fn plural(none: &()) -> Cow<'_, str> {
        K::plural(none)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
