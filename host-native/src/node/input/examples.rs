//! Captures of a real node, embedded so that there is something to try with no cluster.

macro_rules! examples {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_bytes!(concat!("../../../../examples/", $name, ".json")))),*]
    };
}

/// Each example's name and capture file.
pub const EXAMPLES: [(&str, &[u8]); 10] = examples![
    "crowded",
    "sandboxes",
    "kubelet-evicts-bystanders",
    "kubelet-evicts-swap-unused",
    "thrashing",
    "swapped-and-quiet",
    "balloon-hidden",
    "after-kernel-oom",
    "resize-refused",
    "idle",
];

/// The capture file of an example.
pub fn find(name: &str) -> Option<&'static [u8]> {
    EXAMPLES.iter().find(|(known, _)| *known == name).map(|(_, capture)| *capture)
}

/// Each example recording's name and file. `leak` is what the lab's check `recorded-B` leaves in its logs, and
/// `crowded-leak` is of its scenario `slow-exit`. The other two are cut from those of the check `day`.
pub const RECORDINGS: [(&str, &[u8]); 4] = [
    ("leak", include_bytes!("../../../../examples/leak.jsonl.gz")),
    ("crowded-leak", include_bytes!("../../../../examples/crowded-leak.jsonl.gz")),
    ("bad-release", include_bytes!("../../../../examples/bad-release.jsonl.gz")),
    ("working-day", include_bytes!("../../../../examples/working-day.jsonl.gz")),
];
