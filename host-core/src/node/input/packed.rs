//! A pod while its file is being read. A cluster's worth waits here until the node is known, in a tenth of
//! the memory that it would take unpacked.

use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use crate::base::text::excerpt;
use crate::node::kube::{PodInfo, read_object};

#[derive(PartialEq)]
pub struct PackedPod {
    /// `namespace/name`.
    pub key: String,
    pub node_name: Option<String>,
    bytes: Box<[u8]>,
}

impl PackedPod {
    /// `None` for a pod that holds no memory.
    pub fn read(value: Value) -> Result<Option<PackedPod>, String> {
        let namespace =
            value["metadata"]["namespace"].as_str().map_or(String::new(), |name| format!("{name}/"));
        let name = name_of(&value);
        let pod = read_object::<Pod>(value).and_then(|(pod, _)| PodInfo::from_pod(pod));
        let pod = pod.map_err(|cause| format!("pod {namespace}{name}: {cause}"))?;
        let pack = |pod: PodInfo| {
            let bytes = postcard::to_allocvec(&pod).map_err(|error| error.to_string())?.into();
            Ok(PackedPod { key: pod.key(), node_name: pod.node_name, bytes })
        };
        pod.map(pack).transpose()
    }

    pub fn unpack(&self) -> Result<PodInfo, String> {
        postcard::from_bytes(&self.bytes).map_err(|error| format!("pod {}: {error}", self.key))
    }
}

/// An object's name, for a message.
pub fn name_of(value: &Value) -> String {
    value["metadata"]["name"].as_str().map_or("with no name".into(), |name| excerpt(name, 253))
}
