//! Small conveniences on the interface's types.

use crate::api::{
    Amount, Container, ContainerKind, Figure, History, Limit, Node, Pod, Role, SettingError, Term, Usage,
    Wants,
};
use crate::units::{excess, signed, total, whole_bytes};

pub(crate) fn lookup<'a, T>(entries: &'a [(String, T)], key: &str) -> Option<&'a T> {
    entries.iter().find(|(name, _)| name == key).map(|(_, value)| value)
}

impl Amount {
    /// In bytes. A percentage is divided in single precision, as the kubelet does.
    #[expect(clippy::cast_possible_truncation, reason = "the kubelet's rounding is the specification")]
    pub fn of(self, capacity: u64) -> u64 {
        match self {
            Amount::Bytes(bytes) => bytes,
            Amount::Percent(percent) => whole_bytes(capacity as f64 * f64::from(percent as f32 / 100.0)),
        }
    }
}

impl Limit {
    /// The cap, or `None` if there is none.
    pub fn bytes(self) -> Option<u64> {
        match self {
            Limit::Bytes(bytes) => Some(bytes),
            Limit::Unlimited => None,
        }
    }
}

impl Usage {
    /// RAM that the kernel cannot just drop. Where page cache is unknown, the working set.
    pub fn held_bytes(&self) -> Option<u64> {
        match (self.memory_bytes, self.page_cache_bytes) {
            (Some(memory), Some(cache)) => Some(memory.saturating_sub(cache)),
            _ => self.working_set_bytes,
        }
    }

    /// Resident memory that could go to swap.
    pub fn swappable_bytes(&self) -> Option<u64> {
        let resident =
            self.anon_bytes.or(self.working_set_bytes)?.saturating_add(self.shmem_bytes.unwrap_or(0));
        Some(resident.saturating_sub(self.unevictable_bytes.unwrap_or(0)))
    }

    /// What its own swap limit still allows. `None` if that is unknown or unlimited.
    pub fn swap_room_bytes(&self) -> Option<u64> {
        Some(self.swap_limit?.bytes()?.saturating_sub(self.swap_bytes.unwrap_or(0)))
    }
}

impl Pod {
    /// The value of a label that `validate` asked for.
    pub fn label(&self, key: &str) -> Option<&str> {
        lookup(&self.labels, key).map(String::as_str)
    }

    /// The value of an annotation that `validate` asked for.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        lookup(&self.annotations, key).map(String::as_str)
    }

    /// The working set, with unknown as 0, as the kubelet has it.
    pub fn working_set(&self) -> u64 {
        self.usage.working_set_bytes.unwrap_or(0)
    }

    /// Working set plus swap, with unknown as 0.
    pub fn ram_and_swap(&self) -> u64 {
        total([self.working_set(), self.usage.swap_bytes.unwrap_or(0)])
    }

    /// Working set less request; negative within the request.
    pub fn ram_excess(&self) -> i64 {
        excess(self.working_set(), self.request_bytes)
    }

    /// RAM that its eviction would free, less what was reserved for it.
    pub fn held_excess(&self) -> Option<i64> {
        Some(excess(self.held_bytes()?, self.reserved_bytes()))
    }

    /// Likewise, with its swap: by how much it has outgrown its request.
    pub fn total_excess(&self) -> Option<i64> {
        Some(excess(self.footprint_bytes()?, self.reserved_bytes()))
    }

    /// The regular containers and sidecars: those that live as long as the pod.
    pub fn lasting_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().filter(|container| container.kind != ContainerKind::Init)
    }
}

impl Node {
    /// RAM now, else as the Node has it.
    pub fn ram_bytes(&self) -> Option<u64> {
        self.total_bytes.or(self.capacity_bytes)
    }

    /// Swap now, else as the Node has it.
    pub fn swap_bytes(&self) -> Option<u64> {
        self.swap_total_bytes.or(self.swap_capacity_bytes)
    }

    /// The value of a label of the Node that `validate` asked for.
    pub fn label(&self, key: &str) -> Option<&str> {
        lookup(&self.labels, key).map(String::as_str)
    }
}

impl History {
    /// For how long a condition has been met, if the previous round reported it.
    pub fn met_for(&self, condition: &str) -> Option<f64> {
        lookup(&self.conditions, condition).copied()
    }

    /// A number that the previous round carried over.
    pub fn carried(&self, name: &str) -> Option<f64> {
        lookup(&self.carry, name).copied()
    }
}

impl Figure {
    /// A size that may be unknown.
    pub fn size(bytes: Option<u64>) -> Figure {
        bytes.map_or(Figure::Unknown, |bytes| Figure::Bytes(signed(bytes)))
    }

    /// A rate that may be unknown.
    pub fn rate(bytes_per_second: Option<f64>) -> Figure {
        bytes_per_second.map_or(Figure::Unknown, Figure::BytesPerSecond)
    }

    /// A percentage that may be unknown.
    pub fn share(percent: Option<f64>) -> Figure {
        percent.map_or(Figure::Unknown, Figure::Percent)
    }
}

impl Term {
    /// A figure that is shown for context.
    pub fn context(name: &str, value: Figure) -> Term {
        Term { name: name.into(), value, role: Role::Context }
    }
}

impl SettingError {
    /// Refuses the setting `name`.
    pub fn new(name: &str, message: impl Into<String>) -> SettingError {
        SettingError { name: name.into(), message: message.into() }
    }
}

impl Wants {
    /// Asks for these pod labels.
    pub fn labels<K: Into<String>>(keys: impl IntoIterator<Item = K>) -> Wants {
        Wants { labels: keys.into_iter().map(Into::into).collect(), ..Wants::default() }
    }

    /// Asks for these pod annotations.
    pub fn annotations<K: Into<String>>(keys: impl IntoIterator<Item = K>) -> Wants {
        Wants { annotations: keys.into_iter().map(Into::into).collect(), ..Wants::default() }
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Wants {
    fn default() -> Wants {
        Wants { labels: Vec::new(), annotations: Vec::new(), node_labels: Vec::new() }
    }
}
