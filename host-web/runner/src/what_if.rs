//! Applies a user's changes to a node.

use playground_model::scene::{Edits, PodEdit};
use swapwarden_core::base::api::{Amount, Level, Limit, Threshold};
use swapwarden_core::base::text::human;
use swapwarden_core::decide::snapshot;
use swapwarden_core::node::kube::{ContainerInfo, PodInfo};
use swapwarden_core::node::readings::Counters;
use swapwarden_core::node::sample::{PodSample, Sample};

use crate::memory::{self, Memory, clamp, pod_limit};
use crate::pod_spec;

/// The swap limit of each container of each pod, as a policy gives them.
pub type Limits = Vec<Vec<Option<Limit>>>;

/// A node with changes.
pub struct Changed {
    /// The node.
    pub sample: Sample,
    /// By how much it cannot hold its pods.
    pub shortfall: u64,
    /// How much more than its RAM is in use.
    pub overdrawn: u64,
    /// Where it departs from what was asked for, so as to stay possible.
    pub notes: Vec<String>,
}

/// The size of a balloon that MemTotal does not show.
pub fn hidden_balloon(sample: &Sample) -> u64 {
    snapshot::balloon(sample).filter(|balloon| balloon.hidden).map_or(0, |balloon| balloon.size_bytes)
}

/// The node as it would be. `limits` is asked wherever a change could alter a swap limit.
pub fn apply(
    original: &Sample,
    edits: &Edits,
    limits: impl FnOnce(&Sample) -> Result<Limits, String>,
) -> Result<Changed, String> {
    if *edits == Edits::default() {
        return Ok(Changed { sample: original.clone(), shortfall: 0, overdrawn: 0, notes: Vec::new() });
    }
    let mut memory = Memory::new(original.clone());
    (0..original.pods.len()).for_each(|pod| memory.gather_stray_swap(pod));
    edit_node(&mut memory, edits);
    for (key, edit) in &edits.pods {
        edit_pod(&mut memory, key, edit);
    }
    let edit_of: Vec<Option<&PodEdit>> =
        memory.sample.pods.iter().map(|pod| edits.pods.get(&pod.info.key())).collect();
    let reshared = edits.ram.or(edits.swap).is_some() || edits.swap_behavior.is_some();
    let changes_spec =
        |edit: &PodEdit| *edit != PodEdit { ram: edit.ram, swap: edit.swap, ..PodEdit::default() };
    let is_outdated = |pod: usize| reshared || edit_of[pod].is_some_and(changes_spec);
    let may_swap = memory.overdraft() > 0 || !edits.pods.is_empty();
    if (0..edit_of.len()).any(|pod| is_outdated(pod) || (may_swap && lacks_limits(&memory.sample.pods[pod])))
    {
        for (pod, limits) in limits(&memory.sample)?.iter().enumerate() {
            write_limits(&mut memory.sample.pods[pod], limits, is_outdated(pod));
            if is_outdated(pod) {
                memory.obey_swap_limits(pod);
            }
        }
    }
    memory.obey_swap_size();
    let mut notes: Vec<String> =
        (0..edit_of.len()).flat_map(|pod| keep_possible(&mut memory, pod, edit_of[pod])).collect();
    memory.reclaim();
    let (shortfall, overdrawn) = (clamp(memory.overdraft()), memory.overdrawn());
    let sample = memory.finish();
    notes.extend(sample.pods.iter().zip(edit_of).filter_map(|(pod, edit)| moved_to_swap(pod, edit?)));
    notes.extend(overbooked(&sample));
    Ok(Changed { sample, shortfall, overdrawn, notes })
}

fn overbooked(Sample { node, pods, .. }: &Sample) -> Option<String> {
    let requested = pods.iter().map(|pod| pod.info.reserved()).fold(0, u64::saturating_add);
    let allocatable = node.allocatable.or(node.capacity).filter(|&bytes| bytes < requested)?;
    Some(format!(
        "the pods request {}, and the node has {} for them: the scheduler would not place them all here",
        human(requested),
        human(allocatable)
    ))
}

/// Gives a pod the swap that was asked for, and holds it to its limits. Returns where that departs from the edit.
fn keep_possible(memory: &mut Memory, pod: usize, edit: Option<&PodEdit>) -> Vec<String> {
    let no_room = edit.and_then(|edit| edit.swap).map_or(0, |bytes| memory.add_swap(pod, bytes));
    let above_limit = memory.obey_memory_limit(pod);
    if above_limit > 0 {
        memory.resize(pod, -i128::from(above_limit), 0);
    }
    let info = &memory.sample.pods[pod].info;
    let is_refused = edit.is_some() && pod_limit(info).is_some_and(|limit| info.request() > limit);
    let notes = [
        (no_room > 0).then(|| {
            format!(
                "has {} less in swap than you set: its allowance or the node's swap ends there",
                human(no_room)
            )
        }),
        (above_limit > 0).then(|| {
            format!(
                "would be {} above its limit, and the kernel would kill it: it is shown at the limit",
                human(above_limit)
            )
        }),
        is_refused.then(|| "requests more than its limit, which the API server would refuse".into()),
    ];
    notes.into_iter().flatten().map(|note| format!("pod {} {note}", info.key())).collect()
}

fn moved_to_swap(pod: &PodSample, edit: &PodEdit) -> Option<String> {
    let (counters, set) = (pod.counters.as_ref()?, edit.ram?);
    let (ram, swap) = (counters.working_set?, counters.swap?);
    (ram < set && swap > 0).then(|| {
        format!(
            "pod {} keeps {} of the {} that you set in RAM, and has {} in swap",
            pod.info.key(),
            human(ram),
            human(set),
            human(swap)
        )
    })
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
    if let Some(bytes) = edits.kubelet_threshold {
        let assumed = memory.sample.kubelet_or_assumed();
        let thresholds = &mut memory.sample.kubelet.insert(assumed).thresholds;
        let (signal, level) = ("memory.available".to_owned(), Level::Hard);
        thresholds.retain(|one| (&one.signal, one.level) != (&signal, level));
        let amount = Amount::Bytes(bytes);
        thresholds.extend((bytes > 0).then_some(Threshold {
            signal,
            level,
            amount,
            grace_seconds: 0.0,
            minimum_reclaim: None,
        }));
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
    pod_spec::edit(pod, edit);
    if edit.ram.or(edit.swap).is_some() {
        let before = measure(pod);
        let change = |after: Option<u64>, before: Option<u64>| {
            after.map_or(0, |after| i128::from(after) - i128::from(before.unwrap_or(0)))
        };
        // Its swap is put back once its allowance is known.
        memory.resize(index, change(edit.ram, before.working_set), change(edit.swap.map(|_| 0), before.swap));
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
