//! The record of the requests that a pod's owner wrote, which the webhook leaves on a pod when it lowers them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde::{Deserialize, Serialize};

/// The annotation that holds it, as JSON.
pub const WRITTEN: &str = "swapwarden.io/requests";

/// Any tenant can write one, so it is only a claim.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Written {
    /// By the container's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub containers: BTreeMap<String, BTreeMap<String, Quantity>>,
    /// Those of `spec.resources`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub pod: BTreeMap<String, Quantity>,
}

impl Written {
    /// The record among these annotations. One that cannot be read claims nothing.
    pub fn read(annotations: &BTreeMap<String, String>) -> Written {
        annotations.get(WRITTEN).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}
