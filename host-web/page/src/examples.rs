//! The examples, each with the one sentence that says what to look at.

use playground_model::scene::{Edits, PodEdit};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Capture,
    Recording,
    /// A capture with [`Example::edits`].
    Model,
}

#[derive(Debug, PartialEq)]
pub struct Example {
    /// Links store it. A capture's is also its name for `--example`.
    pub name: &'static str,
    pub title: &'static str,
    pub kind: Kind,
    pub look_at: &'static str,
}

pub static EXAMPLES: [Example; 15] = [
    Example {
        name: "crowded",
        title: "A crowded node",
        kind: Kind::Capture,
        look_at: "Two thirds of these pods are over their request, and none of them leaks. Grow a small one, and see \
                  who pays for it under each policy.",
    },
    Example {
        name: "crowded-leak",
        title: "A leak on a crowded node, braked",
        kind: Kind::Recording,
        look_at: "Drag through time: a brake stops the leak before the node runs out, the pod gets its whole grace \
                  period, and the brake is released.",
    },
    Example {
        name: "bad-release",
        title: "A bad release on a dense node",
        kind: Kind::Recording,
        look_at: "Look at who took the memory: three new pods leak among 36 sandboxes, and it is the sandboxes that \
                  stall. Only the three are charged.",
    },
    Example {
        name: "working-day",
        title: "A working day: half are at work",
        kind: Kind::Recording,
        look_at: "Drag through time: 18 sandboxes are in use, and they do not fit in RAM. They wait for the disk, \
                  and nobody is evicted.",
    },
    Example {
        name: "sandboxes",
        title: "Idle sandboxes, offloaded",
        kind: Kind::Capture,
        look_at: "Each sandbox holds far more than it requests, and almost all of that is cold. See how many more \
                  would fit.",
    },
    Example {
        name: "kubelet-evicts-bystanders",
        title: "The kubelet evicts bystanders",
        kind: Kind::Capture,
        look_at: "Look at who is first in line: moments later the real kubelet evicted besteffort and innocent, two \
                  tiny pods, before it reached grower, which held half of the RAM.",
    },
    Example {
        name: "kubelet-evicts-swap-unused",
        title: "Evicted with swap unused",
        kind: Kind::Capture,
        look_at: "Look at the swap bar: moments later the real kubelet began to evict with all of the swap free, \
                  although the pods could reach much of it.",
    },
    Example {
        name: "thrashing",
        title: "A thrashing node looks calm",
        kind: Kind::Capture,
        look_at: "Look at who fires: one pod keeps reading its memory back from swap and stalls the node, while \
                  enough RAM looks available to satisfy any threshold.",
    },
    Example {
        name: "balloon-hidden",
        title: "A hidden balloon",
        kind: Kind::Capture,
        look_at: "Look at the RAM bar: the hypervisor has taken back half of it, and the kubelet still counts that \
                  half as available.",
    },
    Example {
        name: "4gb-ram-40gb-swap",
        title: "4 GB of RAM, 40 GB of swap",
        kind: Kind::Model,
        look_at: "Look at how little of the swap is reachable: allowances are ten times the requests, but the pod \
                  that fills the RAM has no request, so it has no swap.",
    },
    Example {
        name: "leak",
        title: "A leak, second by second",
        kind: Kind::Recording,
        look_at: "Drag through time: the kubelet's figure levels off as the pod leaks into swap, while reachable \
                  headroom keeps falling until the agent evicts it.",
    },
    Example {
        name: "swapped-and-quiet",
        title: "Swapped out and quiet",
        kind: Kind::Capture,
        look_at: "Look at the swap bar: cold memory has moved there and stays there, which is what swap is for.",
    },
    Example {
        name: "after-kernel-oom",
        title: "After a kernel OOM kill",
        kind: Kind::Capture,
        look_at: "The kubelet's threshold never fired and the kernel killed instead; grow a pod to see that again.",
    },
    Example {
        name: "resize-refused",
        title: "A resize refused",
        kind: Kind::Capture,
        look_at: "Look at the requests: an in-place resize is pending, and only what the kubelet admitted counts.",
    },
    Example {
        name: "idle",
        title: "An idle node",
        kind: Kind::Capture,
        look_at: "Nothing is wrong here yet: take RAM away or grow a pod, and see which policy notices first.",
    },
];

impl Example {
    pub fn find(name: &str) -> Option<&'static Example> {
        EXAMPLES.iter().find(|example| example.name == name)
    }

    /// Its file on the site.
    pub fn path(&self) -> String {
        match self.kind {
            Kind::Capture => format!("examples-{}.json", self.name),
            Kind::Recording => format!("examples-{}.jsonl.gz", self.name),
            Kind::Model => "examples-idle.json".into(),
        }
    }

    pub fn edits(&self) -> Edits {
        if self.kind != Kind::Model {
            return Edits::default();
        }
        let pods = [
            ("default/batch", PodEdit { ram: Some(3200 * MIB), ..PodEdit::default() }),
            ("default/api", PodEdit { request: Some(2 * GIB), ram: Some(96 * MIB), ..PodEdit::default() }),
        ];
        let pods = pods.map(|(key, edit)| (key.to_owned(), edit)).into();
        Edits { ram: Some(4 * GIB), swap: Some(40 * GIB), pods, ..Edits::default() }
    }
}
