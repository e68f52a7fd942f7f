//! Pods.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, ContainerStatus, Pod, PodStatus, ResourceRequirements};
use serde::{Deserialize, Serialize};

use super::resources::{self, Memory, memory, size};
use super::unix_seconds;
use super::written::{WRITTEN, Written};
use crate::base::api::{ContainerKind, Phase, Qos};
use crate::base::text::excerpt;

const MIRROR: &str = "kubernetes.io/config.mirror";
const CONFIG_SOURCE: &str = "kubernetes.io/config.source";
/// A copy of the whole manifest, environment values included.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const API_UID_LENGTH: usize = 36;
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// What decisions need of a container.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerInfo {
    /// Its name.
    pub name: String,
    /// When it runs.
    pub kind: ContainerKind,
    /// The runtime's ID, without the scheme.
    pub id: Option<String>,
    /// The memory request that the kubelet admitted.
    pub request: Option<u64>,
    /// The memory request that its owner wrote, as the pod's record claims.
    pub written: Option<u64>,
    /// The memory limit in force.
    pub limit: Option<u64>,
    /// `resources.limits.swap`.
    pub swap_resource: Option<u64>,
    /// How often it has restarted.
    pub restarts: u32,
}

impl Default for ContainerInfo {
    fn default() -> ContainerInfo {
        let kind = ContainerKind::Regular;
        ContainerInfo {
            name: String::new(),
            kind,
            id: None,
            request: None,
            written: None,
            limit: None,
            swap_resource: None,
            restarts: 0,
        }
    }
}

/// What decisions need of a pod. It holds no environment value, argument or image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodInfo {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID; empty in a manifest.
    pub uid: String,
    /// For the mirror of a static pod, the UID that the kubelet knows it by.
    pub mirror_of: Option<String>,
    /// It comes from a file on the node.
    pub is_static: bool,
    /// The node that it is bound to.
    pub node_name: Option<String>,
    /// Its class.
    pub qos: Qos,
    /// Its priority.
    pub priority: i32,
    /// Its phase.
    pub phase: Phase,
    /// Its deletion has begun.
    pub terminating: bool,
    /// Its `Ready` condition.
    pub ready: Option<bool>,
    /// When it started, in Unix seconds.
    pub started_at: Option<f64>,
    /// `activeDeadlineSeconds`.
    pub deadline_seconds: Option<u32>,
    /// `terminationGracePeriodSeconds`.
    pub grace_seconds: u32,
    /// The kind of its controller.
    pub owner_kind: Option<String>,
    /// The name of its controller.
    pub owner_name: Option<String>,
    /// `runtimeClassName`.
    pub runtime_class: Option<String>,
    /// `spec.resources` is set.
    pub has_pod_level_resources: bool,
    /// The memory request in `spec.resources` that the kubelet admitted.
    pub pod_level_request: Option<u64>,
    /// The one that its owner wrote, as its record claims.
    pub pod_level_written: Option<u64>,
    /// The memory limit in `spec.resources` that is in force.
    pub pod_level_limit: Option<u64>,
    /// The memory in `spec.overhead`.
    pub overhead: Option<u64>,
    /// The CPU that the scheduler has reserved for it, in thousandths of a core.
    pub millicores: Option<u64>,
    /// Init containers and sidecars in order, then the regular ones.
    pub containers: Vec<ContainerInfo>,
    /// The names of its volumes in RAM, until it has been joined with its figures.
    pub memory_volumes: Vec<String>,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its annotations.
    pub annotations: BTreeMap<String, String>,
}

impl Default for PodInfo {
    fn default() -> PodInfo {
        PodInfo {
            namespace: "default".into(),
            name: String::new(),
            uid: String::new(),
            mirror_of: None,
            is_static: false,
            node_name: None,
            qos: Qos::Burstable,
            priority: 0,
            phase: Phase::Running,
            terminating: false,
            ready: None,
            started_at: None,
            deadline_seconds: None,
            grace_seconds: 30,
            owner_kind: None,
            owner_name: None,
            runtime_class: None,
            has_pod_level_resources: false,
            pod_level_request: None,
            pod_level_written: None,
            pod_level_limit: None,
            overhead: None,
            millicores: None,
            containers: Vec::new(),
            memory_volumes: Vec::new(),
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
        }
    }
}

impl PodInfo {
    /// Cuts a pod down. `None` if it has finished or waits for a node, and so holds no memory.
    pub fn from_pod(pod: Pod) -> Result<Option<PodInfo>, String> {
        let (metadata, status) = (pod.metadata, pod.status.unwrap_or_default());
        let name = metadata
            .name
            .filter(|name| !name.is_empty())
            .ok_or("it has no metadata.name; is the file truncated?")?;
        let spec = pod
            .spec
            .filter(|spec| !spec.containers.is_empty())
            .ok_or("it has no spec.containers; is the file truncated?")?;
        let node_name = spec.node_name.clone().filter(|name| !name.is_empty());
        let phase = match status.phase.as_deref() {
            Some("Succeeded" | "Failed") => return Ok(None),
            Some("Pending") if node_name.is_none() => return Ok(None),
            Some("Pending") => Phase::Pending,
            Some("Running") => Phase::Running,
            None | Some("" | "Unknown") => Phase::Unknown,
            Some(other) => return Err(format!("status.phase: \"{}\" is no phase", excerpt(other, 40))),
        };
        let statuses =
            [&status.init_container_statuses, &status.container_statuses].into_iter().flatten().flatten();
        let statuses: BTreeMap<&str, &ContainerStatus> =
            statuses.map(|status| (status.name.as_str(), status)).collect();
        let mut annotations = metadata.annotations.unwrap_or_default();
        let written = Written::read(&annotations);
        annotations.retain(|key, _| key != LAST_APPLIED && key != WRITTEN);
        let claimed = |requests| memory(requests, WRITTEN).ok().flatten();
        let init = spec.init_containers.iter().flatten().map(|container| {
            let sidecar = container.restart_policy.as_deref() == Some("Always");
            (container, if sidecar { ContainerKind::Sidecar } else { ContainerKind::Init })
        });
        let containers =
            init.chain(spec.containers.iter().map(|container| (container, ContainerKind::Regular)));
        let containers = containers.map(|(container, kind)| {
            let status = statuses.get(container.name.as_str()).copied();
            container_info(container, kind, status)
                .map(|info| ContainerInfo {
                    written: claimed(written.containers.get(&container.name)),
                    ..info
                })
                .map_err(|error| format!("container {}: {error}", container.name))
        });
        let containers = containers.collect::<Result<Vec<ContainerInfo>, String>>()?;
        let computed_qos = resources::qos(&spec)?;
        let pod_level = spec.resources.as_ref().filter(|resources| resources::is_set(resources));
        let overhead = memory(spec.overhead.as_ref(), "spec.overhead")?;
        let (pod_level_request, pod_level_limit) = match pod_level {
            Some(wished) => pod_level_memory(wished, &status, overhead)?,
            None => (None, None),
        };
        let uid = metadata.uid.unwrap_or_default();
        // Any tenant can write this annotation. It is believed only of a pod that the API server did not create.
        let is_static = uid.len() != API_UID_LENGTH
            && annotations.get(CONFIG_SOURCE).is_some_and(|source| source != "api");
        let owner = metadata.owner_references.into_iter().flatten().max_by_key(|owner| owner.controller);
        let (owner_kind, owner_name) = owner.map(|owner| (owner.kind, owner.name)).unzip();
        let ready = status.conditions.iter().flatten().find(|condition| condition.type_ == "Ready");
        let seconds = |number: i64| u32::try_from(number.max(0)).unwrap_or(u32::MAX);
        let in_ram = spec.volumes.iter().flatten().filter(|volume| {
            volume.empty_dir.as_ref().is_some_and(|folder| folder.medium.as_deref() == Some("Memory"))
        });
        let default = PodInfo::default();

        Ok(Some(PodInfo {
            namespace: metadata.namespace.unwrap_or(default.namespace),
            name,
            uid,
            mirror_of: annotations.get(MIRROR).cloned(),
            is_static,
            node_name,
            qos: match status.qos_class.as_deref() {
                Some("Guaranteed") => Qos::Guaranteed,
                Some("Burstable") => Qos::Burstable,
                Some("BestEffort") => Qos::BestEffort,
                _ => computed_qos,
            },
            priority: spec.priority.unwrap_or(0),
            phase,
            terminating: metadata.deletion_timestamp.is_some(),
            ready: ready.map(|condition| condition.status == "True"),
            started_at: status.start_time.as_ref().map(unix_seconds),
            deadline_seconds: spec.active_deadline_seconds.map(seconds),
            grace_seconds: spec.termination_grace_period_seconds.map_or(default.grace_seconds, seconds),
            owner_kind,
            owner_name,
            runtime_class: spec.runtime_class_name.clone(),
            has_pod_level_resources: pod_level.is_some(),
            pod_level_request,
            pod_level_written: claimed(Some(&written.pod)),
            pod_level_limit,
            overhead,
            millicores: Some(resources::cpu_request(&spec)).filter(|&amount| amount > 0),
            containers,
            memory_volumes: in_ram.map(|volume| volume.name.clone()).collect(),
            labels: metadata.labels.unwrap_or_default(),
            annotations,
        }))
    }

    /// `namespace/name`.
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// What tells it from an earlier pod of the same name: its UID, or its name in a manifest.
    pub fn identity(&self) -> Cow<'_, str> {
        if self.uid.is_empty() { self.key().into() } else { self.uid.as_str().into() }
    }

    /// Orders pods by namespace, then name.
    pub fn sort_key(&self) -> (&str, &str) {
        (&self.namespace, &self.name)
    }

    /// The UID in its cgroup's name and in the summary. Any tenant can write a mirror's annotation, so one
    /// that looks like the UID of a pod in the API is not believed.
    pub fn stats_uid(&self) -> &str {
        self.mirror_of.as_deref().filter(|hash| hash.len() != API_UID_LENGTH).unwrap_or(&self.uid)
    }

    /// The kubelet never evicts it, and gives it no swap.
    pub fn is_critical(&self) -> bool {
        self.is_static || self.mirror_of.is_some() || self.priority >= CRITICAL_PRIORITY
    }

    /// Whether its controller is a DaemonSet.
    pub fn is_of_daemon_set(&self) -> bool {
        self.owner_kind.as_deref() == Some("DaemonSet")
    }

    /// The class that it would have if its CPU were set as its memory is.
    pub fn class_by_memory(&self) -> Qos {
        let pairs: Vec<(Option<u64>, Option<u64>)> = if self.has_pod_level_resources {
            vec![(self.pod_level_request, self.pod_level_limit)]
        } else {
            self.containers.iter().map(|container| (container.request, container.limit)).collect()
        };
        if pairs.iter().all(|(request, limit)| request.max(limit).unwrap_or(0) == 0) {
            Qos::BestEffort
        } else if pairs.iter().all(|(request, limit)| *limit > Some(0) && request == limit) {
            Qos::Guaranteed
        } else {
            Qos::Burstable
        }
    }

    /// Its memory request as the kubelet's eviction counts it: 0 if `spec.resources` has only CPU.
    pub fn request(&self) -> u64 {
        match if self.has_pod_level_resources {
            self.pod_level_request.unwrap_or(0)
        } else {
            self.of_containers(|container| container.request)
        } {
            0 => 0,
            request => self.with_overhead(request),
        }
    }

    /// The memory that the scheduler has reserved for it.
    pub fn reserved(&self) -> u64 {
        self.reserved_with(self.pod_level_request, |container| container.request)
    }

    /// What it would reserve with the requests that its record claims.
    pub fn claimed(&self) -> u64 {
        self.reserved_with(self.pod_level_written.max(self.pod_level_request), |one| {
            one.written.max(one.request)
        })
    }

    /// What it would reserve with these requests.
    pub fn reserved_with(
        &self,
        pod_level: Option<u64>,
        request: impl Fn(&ContainerInfo) -> Option<u64>,
    ) -> u64 {
        self.with_overhead(pod_level.unwrap_or_else(|| self.of_containers(request)))
    }

    fn of_containers(&self, request: impl Fn(&ContainerInfo) -> Option<u64>) -> u64 {
        let (mut lasting, mut init_peak) = (0_u64, 0_u64);
        for container in &self.containers {
            let with_earlier = lasting.saturating_add(request(container).unwrap_or(0));
            match container.kind {
                ContainerKind::Init => init_peak = init_peak.max(with_earlier),
                ContainerKind::Sidecar | ContainerKind::Regular => lasting = with_earlier,
            }
        }
        lasting.max(init_peak)
    }

    fn with_overhead(&self, request: u64) -> u64 {
        request.saturating_add(self.overhead.unwrap_or(0)).min(i64::MAX.unsigned_abs())
    }
}

/// The request and the limit of `spec.resources`, as the kubelet has them.
fn pod_level_memory(
    spec: &ResourceRequirements,
    status: &PodStatus,
    overhead: Option<u64>,
) -> Result<(Option<u64>, Option<u64>), String> {
    let wished = Memory::stated(Some(spec), "spec.resources")?;
    let allocated = status.allocated_resources.as_ref();
    let Memory { request, limit } = wished.as_admitted(allocated, status.resources.as_ref())?;
    // What is allocated to a pod is its whole sum: with its overhead, and its containers' if it has none of its own.
    let included = overhead.filter(|_| allocated.is_some()).unwrap_or(0);
    Ok((wished.request.and(request).map(|request| request.saturating_sub(included)), limit))
}

fn container_info(
    spec: &Container,
    kind: ContainerKind,
    status: Option<&ContainerStatus>,
) -> Result<ContainerInfo, String> {
    let wished = Memory::stated(spec.resources.as_ref(), "resources")?;
    // The API server fills a missing request from the limit; a manifest has not been through it.
    let Memory { request, limit } = Memory { request: wished.request.or(wished.limit), ..wished }
        .as_admitted(
            status.and_then(|status| status.allocated_resources.as_ref()),
            status.and_then(|status| status.resources.as_ref()),
        )?;
    let id = status.and_then(|status| status.container_id.as_deref());
    let limits = spec.resources.as_ref().and_then(|resources| resources.limits.as_ref());
    Ok(ContainerInfo {
        name: spec.name.clone(),
        kind,
        id: id.map(|id| id.split_once("://").map_or(id, |(_, id)| id).to_owned()),
        request,
        written: None,
        limit,
        swap_resource: size(limits, "swap", "resources.limits")?,
        restarts: status.and_then(|status| u32::try_from(status.restart_count).ok()).unwrap_or(0),
    })
}
