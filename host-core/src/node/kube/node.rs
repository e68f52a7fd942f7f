//! The Node.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;
use serde::{Deserialize, Serialize};

use super::resources::memory;

/// What decisions need of a Node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeInfo {
    /// Its name.
    pub name: Option<String>,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// `status.capacity.memory`.
    pub capacity: Option<u64>,
    /// `status.allocatable.memory`.
    pub allocatable: Option<u64>,
    /// `status.nodeInfo.swap.capacity`.
    pub swap_capacity: Option<u64>,
    /// `status.nodeInfo.kubeletVersion`.
    pub kubelet_version: Option<String>,
    /// `status.nodeInfo.kernelVersion`.
    pub kernel_version: Option<String>,
}

impl TryFrom<Node> for NodeInfo {
    type Error = String;

    fn try_from(node: Node) -> Result<NodeInfo, String> {
        let status = node.status.unwrap_or_default();
        let system = status.node_info.unwrap_or_default();
        Ok(NodeInfo {
            name: Some(node.metadata.name.ok_or("it has no metadata.name")?),
            labels: node.metadata.labels.unwrap_or_default(),
            capacity: memory(status.capacity.as_ref(), "status.capacity")?,
            allocatable: memory(status.allocatable.as_ref(), "status.allocatable")?,
            swap_capacity: system.swap.and_then(|swap| u64::try_from(swap.capacity?).ok()),
            kubelet_version: Some(system.kubelet_version).filter(|version| !version.is_empty()),
            kernel_version: Some(system.kernel_version).filter(|version| !version.is_empty()),
        })
    }
}
