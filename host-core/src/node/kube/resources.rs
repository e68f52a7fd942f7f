//! Requests and limits, and the QoS class that follows from them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::base::api::Qos;
use crate::base::quantity;

pub type ResourceList = BTreeMap<String, Quantity>;

/// One resource of a list, in bytes. `path` names the list in a message.
pub fn size(list: Option<&ResourceList>, name: &str, path: &str) -> Result<Option<u64>, String> {
    let text = list.and_then(|list| list.get(name));
    text.map(|text| quantity::bytes(&text.0).map_err(|error| format!("{path}.{name}: {error}"))).transpose()
}

pub fn memory(list: Option<&ResourceList>, path: &str) -> Result<Option<u64>, String> {
    size(list, "memory", path)
}

/// The memory of a container or a pod.
#[derive(Clone, Copy)]
pub struct Memory {
    pub request: Option<u64>,
    pub limit: Option<u64>,
}

impl Memory {
    pub fn stated(resources: Option<&ResourceRequirements>, path: &str) -> Result<Memory, String> {
        let Some(ResourceRequirements { requests, limits, .. }) = resources else {
            return Ok(Memory { request: None, limit: None });
        };
        let within = |cause: String| format!("{path}.{cause}");
        let limit = memory(limits.as_ref(), "limits").map_err(within)?;
        Ok(Memory { request: memory(requests.as_ref(), "requests").map_err(within)?, limit })
    }

    /// A pending resize has changed the spec, but not what the kubelet goes by. So a status that lists
    /// resources is believed, in what it leaves out too.
    pub fn as_admitted(
        self,
        allocated: Option<&ResourceList>,
        in_force: Option<&ResourceRequirements>,
    ) -> Result<Memory, String> {
        let in_force = in_force.filter(|resources| is_set(resources));
        let applied = if in_force.is_some() { Memory::stated(in_force, "status resources")? } else { self };
        match allocated.filter(|list| !list.is_empty()) {
            None => Ok(applied),
            allocated => Ok(Memory { request: memory(allocated, "allocatedResources")?, ..applied }),
        }
    }
}

/// Whether `spec.resources` takes the place of the containers' figures.
pub fn is_set(resources: &ResourceRequirements) -> bool {
    let lists = [&resources.requests, &resources.limits];
    lists.into_iter().flatten().any(|list| list.contains_key("cpu") || list.contains_key("memory"))
}

/// The class, for a pod whose status does not state one.
pub fn qos(spec: &PodSpec) -> Result<Qos, String> {
    let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
    let deciding: Vec<Option<&ResourceRequirements>> =
        match spec.resources.as_ref().filter(|resources| is_set(resources)) {
            Some(pod_level) => vec![Some(pod_level)],
            None => containers.map(|container| container.resources.as_ref()).collect(),
        };
    let (mut any, mut all_equal) = (false, true);
    for resources in deciding {
        for (name, scale) in [("cpu", 3), ("memory", 0)] {
            let read = |list: Option<&ResourceList>| {
                let text = list.and_then(|list| list.get(name));
                text.map(|text| quantity::scaled(&text.0, scale).map_err(|error| format!("{name}: {error}")))
                    .transpose()
            };
            let limit = read(resources.and_then(|resources| resources.limits.as_ref()))?.unwrap_or(0);
            let request = read(resources.and_then(|resources| resources.requests.as_ref()))?.unwrap_or(limit);
            any |= request > 0 || limit > 0;
            all_equal &= limit > 0 && request == limit;
        }
    }
    Ok(match (any, all_equal) {
        (false, _) => Qos::BestEffort,
        (true, true) => Qos::Guaranteed,
        (true, false) => Qos::Burstable,
    })
}

/// The most that a pod's containers have of something at one time, as the scheduler sums it.
pub fn at_once(spec: &PodSpec, amount: impl Fn(&Container) -> Option<u64>) -> u64 {
    let (mut lasting, mut init_peak) = (0_u64, 0);
    for container in spec.init_containers.iter().flatten() {
        let with_earlier = lasting.saturating_add(amount(container).unwrap_or(0));
        init_peak = init_peak.max(with_earlier);
        lasting = if container.restart_policy.as_deref() == Some("Always") { with_earlier } else { lasting };
    }
    spec.containers.iter().filter_map(amount).fold(lasting, u64::saturating_add).max(init_peak)
}

/// The CPU of a list, in thousandths of a core.
pub fn millicores(list: Option<&ResourceList>) -> Option<u64> {
    u64::try_from(quantity::scaled(&list?.get("cpu")?.0, 3).ok()?).ok()
}

/// The CPU that the scheduler reserves for a pod.
pub fn cpu_request(spec: &PodSpec) -> u64 {
    let stated = |resources: &Option<ResourceRequirements>| {
        let ResourceRequirements { requests, limits, .. } = resources.as_ref()?;
        millicores(requests.as_ref()).or_else(|| millicores(limits.as_ref()))
    };
    let own =
        stated(&spec.resources).unwrap_or_else(|| at_once(spec, |container| stated(&container.resources)));
    own.saturating_add(millicores(spec.overhead.as_ref()).unwrap_or(0))
}
