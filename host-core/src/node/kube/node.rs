//! The Node.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;
use serde::{Deserialize, Serialize};

use super::resources::{memory, millicores, size};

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
    /// `status.allocatable.cpu`, in thousandths of a core.
    pub millicores: Option<u64>,
    /// `spec.unschedulable`.
    pub cordoned: Option<bool>,
    /// `status.allocatable.pods`.
    pub most_pods: Option<u32>,
    /// Its capacity of hugepages, of all sizes together.
    pub hugepages: Option<u64>,
    /// `status.nodeInfo.swap.capacity`.
    pub swap_capacity: Option<u64>,
    /// `status.nodeInfo.kubeletVersion`.
    pub kubelet_version: Option<String>,
    /// `status.nodeInfo.kernelVersion`.
    pub kernel_version: Option<String>,
    /// `status.nodeInfo.osImage`.
    pub os_image: Option<String>,
}

impl TryFrom<Node> for NodeInfo {
    type Error = String;

    fn try_from(node: Node) -> Result<NodeInfo, String> {
        let status = node.status.unwrap_or_default();
        let system = status.node_info.unwrap_or_default();
        let pools =
            status.capacity.iter().flat_map(BTreeMap::keys).filter(|name| name.starts_with("hugepages-"));
        let pools = pools.map(|name| size(status.capacity.as_ref(), name, "status.capacity"));
        let hugepages =
            pools.collect::<Result<Vec<_>, String>>()?.into_iter().flatten().fold(0, u64::saturating_add);
        Ok(NodeInfo {
            hugepages: Some(hugepages).filter(|&bytes| bytes > 0),
            os_image: Some(system.os_image).filter(|name| !name.is_empty()),
            name: Some(node.metadata.name.ok_or("it has no metadata.name")?),
            labels: node.metadata.labels.unwrap_or_default(),
            capacity: memory(status.capacity.as_ref(), "status.capacity")?,
            allocatable: memory(status.allocatable.as_ref(), "status.allocatable")?,
            millicores: millicores(status.allocatable.as_ref()),
            cordoned: node.spec.and_then(|spec| spec.unschedulable),
            most_pods: size(status.allocatable.as_ref(), "pods", "status.allocatable")
                .ok()
                .flatten()
                .and_then(|pods| pods.try_into().ok()),
            swap_capacity: system.swap.and_then(|swap| u64::try_from(swap.capacity?).ok()),
            kubelet_version: Some(system.kubelet_version).filter(|version| !version.is_empty()),
            kernel_version: Some(system.kernel_version).filter(|version| !version.is_empty()),
        })
    }
}

/// The major and minor number of a version such as `v1.34.3` or `6.12.117+deb13`.
pub fn version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.trim_start_matches('v').split(|character: char| !character.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// Whether a kubelet of this version always states the swap that it found when it started.
pub fn states_swap(kubelet_version: Option<&str>) -> bool {
    kubelet_version.and_then(version).is_some_and(|is| is >= (1, 33))
}
