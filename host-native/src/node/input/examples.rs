//! Captures of a real node, embedded so that there is something to try with no cluster.

use anyhow::{Context, Error, Result};
use swapwarden_core::base::syntax::single_document;
use swapwarden_core::node::input::capture;
use swapwarden_core::node::sample::Sample;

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

/// Each pool of the example fleet: its name, the example that its nodes are copies of, and how many they are.
const POOLS: [(&str, &str, usize); 2] = [("services", "crowded", 8), ("sandboxes", "sandboxes", 4)];

/// The nodes of the example fleet.
pub fn fleet() -> Result<Vec<Sample>> {
    let mut nodes = Vec::new();
    for (pool, example, count) in POOLS {
        let model = single_document(find(example).context("no such example")?)
            .and_then(capture::read)
            .map_err(Error::msg)?;
        nodes.extend((1..=count).map(|number| {
            let mut copy = model.clone();
            copy.node.name = Some(format!("{pool}-{number}"));
            copy.node.labels.insert("pool".into(), pool.into());
            copy
        }));
    }
    Ok(nodes)
}

/// Each example recording's name and file. `leak` is what the lab's check `recorded-B` leaves in its logs, and
/// `crowded-leak` is of its scenario `slow-exit`.
pub const RECORDINGS: [(&str, &[u8]); 2] = [
    ("leak", include_bytes!("../../../../examples/leak.jsonl.gz")),
    ("crowded-leak", include_bytes!("../../../../examples/crowded-leak.jsonl.gz")),
];
