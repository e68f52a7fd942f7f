//! Applies a user's changes to a node.

use playground_model::scene::{Choice, Edits, PodEdit};
use swapwarden_core::api::{ContainerKind, Limit};
use swapwarden_core::kube::annotations::SWAP;
use swapwarden_core::kube::{ContainerInfo, PodInfo};
use swapwarden_core::readings::Counters;
use swapwarden_core::sample::{PodSample, Sample};
use swapwarden_core::snapshot;

use crate::memory::{self, Memory, clamp};

/// The swap limit of each container of each pod, as a policy gives them.
pub type Limits = Vec<Vec<Option<Limit>>>;

/// A node with changes.
pub struct Changed {
    /// The node.
    pub sample: Sample,
    /// By how much it cannot hold its pods.
    pub shortfall: u64,
}

/// The size of a balloon that MemTotal does not show.
pub fn hidden_balloon(sample: &Sample) -> u64 {
    snapshot::balloon(sample).filter(|balloon| balloon.hidden).map_or(0, |balloon| balloon.size_bytes)
}

/// A pod's memory limit, if it has one as a whole.
pub fn pod_limit(pod: &PodInfo) -> Option<u64> {
    let lasting = pod.containers.iter().filter(|container| container.kind != ContainerKind::Init);
    let limits: Option<Vec<u64>> = lasting.map(|container| container.limit).collect();
    pod.pod_level_limit.or(limits.map(|limits| limits.into_iter().fold(0, u64::saturating_add)))
}

/// The node as it would be. `limits` is asked wherever a change could alter a swap limit.
pub fn apply(
    original: &Sample,
    edits: &Edits,
    limits: impl FnOnce(&Sample) -> Result<Limits, String>,
) -> Result<Changed, String> {
    if *edits == Edits::default() {
        return Ok(Changed { sample: original.clone(), shortfall: 0 });
    }
    let mut memory = Memory::new(original.clone());
    edit_node(&mut memory, edits);
    for (key, edit) in &edits.pods {
        edit_pod(&mut memory, key, edit);
    }
    let reshared = edits.ram.or(edits.swap).is_some() || edits.swap_behavior.is_some();
    let edit_of = |pod: &PodSample| edits.pods.get(&pod.info.key());
    let outdated = |pod: &PodSample| {
        reshared
            || edit_of(pod)
                .is_some_and(|edit| *edit != PodEdit { ram: edit.ram, swap: edit.swap, ..PodEdit::default() })
    };
    let must_swap = memory.overdraft() > 0 || edits.pods.values().any(|edit| edit.ram.is_some());
    if memory.sample.pods.iter().any(|pod| outdated(pod) || (must_swap && lacks_limits(pod))) {
        let limits = limits(&memory.sample)?;
        for (index, limits) in limits.iter().enumerate() {
            let pod = &mut memory.sample.pods[index];
            let (outdated, swap_is_stated) =
                (outdated(pod), edit_of(pod).is_some_and(|edit| edit.swap.is_some()));
            write_limits(pod, limits, outdated);
            if outdated && !swap_is_stated {
                memory.obey_swap_limits(index);
            }
        }
    }
    for index in 0..memory.sample.pods.len() {
        if edit_of(&memory.sample.pods[index]).is_some_and(|edit| edit.ram.or(edit.limit).is_some()) {
            memory.obey_memory_limit(index);
        }
    }
    memory.reclaim();
    Ok(Changed { shortfall: clamp(memory.overdraft()), sample: memory.finish() })
}

fn lacks_limits(pod: &PodSample) -> bool {
    pod.containers.values().any(|counters| counters.swap_limit.is_none())
}

/// Puts limits in force: all of them, or only where none is known.
pub fn write_limits(pod: &mut PodSample, limits: &[Option<Limit>], all: bool) {
    for (container, limit) in pod.info.containers.iter().zip(limits) {
        if let Some(counters) =
            pod.containers.get_mut(&container.name).filter(|one| all || one.swap_limit.is_none())
        {
            counters.swap_limit = limit.or(counters.swap_limit);
        }
    }
}

fn edit_node(memory: &mut Memory, edits: &Edits) {
    if let Some(bytes) = edits.balloon {
        let change = i128::from(bytes) - i128::from(hidden_balloon(&memory.sample));
        let machine = &mut memory.sample.machine;
        // A summary cannot show a balloon: the change makes sense only as the node's own files would.
        machine.available = memory::available(machine);
        machine.balloon = Some(bytes);
        machine.unaccounted = machine.unaccounted.map(|before| clamp(i128::from(before) + change));
        memory.take(change, 0);
    }
    if let Some(bytes) = edits.ram {
        memory.set_ram(bytes);
    }
    if let Some(bytes) = edits.swap {
        memory.set_swap(bytes);
    }
    if let Some(behavior) = edits.swap_behavior {
        let assumed = memory.sample.kubelet_or_assumed();
        memory.sample.kubelet.insert(assumed).swap_behavior = behavior;
    }
}

fn edit_pod(memory: &mut Memory, key: &str, edit: &PodEdit) {
    let (namespace, name) = key.split_once('/').unwrap_or(("default", key));
    let pods = &mut memory.sample.pods;
    let index = match pods.binary_search_by_key(&(namespace, name), |pod| pod.info.sort_key()) {
        Ok(index) if edit.removed => return memory.remove(index),
        Err(_) if edit.removed => return,
        Ok(index) => index,
        Err(index) => {
            pods.insert(index, new_pod(namespace, name));
            index
        }
    };
    let pod = &mut pods[index];
    edit_spec(pod, edit);
    if edit.ram.or(edit.swap).is_some() {
        let before = measure(pod);
        let change = |after: Option<u64>, before: Option<u64>| {
            after.map_or(0, |after| i128::from(after) - i128::from(before.unwrap_or(0)))
        };
        memory.resize(index, change(edit.ram, before.working_set), change(edit.swap, before.swap));
    }
}

fn new_pod(namespace: &str, name: &str) -> PodSample {
    let mut info = PodInfo {
        namespace: namespace.into(),
        name: name.into(),
        uid: format!("{namespace}/{name}"),
        containers: vec![ContainerInfo { name: "app".into(), ..ContainerInfo::default() }],
        ..PodInfo::default()
    };
    info.qos = info.class_by_memory();
    let mut pod = PodSample { info, counters: None, containers: Default::default() };
    measure(&mut pod);
    pod
}

/// The pod's figures, from zero where it or its main container has none.
pub fn measure(pod: &mut PodSample) -> Counters {
    let fill = |counters: &mut Counters| {
        counters.populated = Some(true);
        let working_set = *counters.working_set.get_or_insert(0);
        counters.memory.get_or_insert(working_set);
        counters.anon.get_or_insert(working_set);
        counters.swap.get_or_insert(0);
    };
    if let Some(name) = memory::main_container(pod) {
        fill(pod.containers.entry(name).or_default());
    }
    let counters = pod.counters.get_or_insert_default();
    fill(counters);
    counters.clone()
}

fn edit_spec(pod: &mut PodSample, edit: &PodEdit) {
    let info = &mut pod.info;
    info.priority = edit.priority.unwrap_or(info.priority);
    match edit.choice {
        Some(Choice::Unstated) => drop(info.annotations.remove(SWAP)),
        Some(Choice::Enabled) => drop(info.annotations.insert(SWAP.into(), "enabled".into())),
        Some(Choice::Disabled) => drop(info.annotations.insert(SWAP.into(), "disabled".into())),
        None => {}
    }
    if edit.request.or(edit.limit).is_none() {
        return;
    }
    if info.has_pod_level_resources {
        let stated =
            |bytes: Option<u64>, before| bytes.map_or(before, |bytes| Some(bytes).filter(|&bytes| bytes > 0));
        info.pod_level_request = stated(edit.request, info.pod_level_request);
        info.pod_level_limit = stated(edit.limit, info.pod_level_limit);
    } else {
        if let Some(bytes) = edit.request {
            share_out(info, bytes, |container| &mut container.request);
        }
        if let Some(bytes) = edit.limit {
            share_out(info, bytes, |container| &mut container.limit);
        }
    }
    info.qos = info.class_by_memory();
    if edit.limit.is_some() {
        let in_force = |bytes: Option<u64>| Some(bytes.map_or(Limit::Unlimited, Limit::Bytes));
        pod.counters.iter_mut().for_each(|counters| counters.memory_limit = in_force(pod_limit(info)));
        for container in &info.containers {
            pod.containers
                .entry(container.name.clone())
                .and_modify(|one| one.memory_limit = in_force(container.limit));
        }
    }
}

/// Divides a request or a limit among the lasting containers as their requests are divided.
fn share_out(pod: &mut PodInfo, bytes: u64, field: fn(&mut ContainerInfo) -> &mut Option<u64>) {
    let weight = |one: &ContainerInfo| i128::from(one.request.unwrap_or(0).max(1));
    let mut weights: i128 =
        pod.containers.iter().filter(|one| one.kind != ContainerKind::Init).map(weight).sum();
    let mut left = i128::from(bytes);
    for container in &mut pod.containers {
        let share = if container.kind == ContainerKind::Init {
            field(container).unwrap_or(0).min(bytes)
        } else {
            let share = left * weight(container) / weights;
            (left, weights) = (left - share, weights - weight(container));
            clamp(share)
        };
        *field(container) = Some(share).filter(|&share| share > 0);
    }
}
