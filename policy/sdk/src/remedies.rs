//! What a policy reads and builds when it answers `brakes` and `offload`.

use crate::api::{BrakeOrder, Daemon, Extras, Node, Pod, RemedyContext, Subject};
use crate::figures::lookup;
use crate::units::whole_bytes;

/// A brake that is in force. A cgroup's `usage.memory_limit` leaves it out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Brake {
    /// The RAM at which it bites.
    pub limit_bytes: u64,
    /// The time since it first bit; `None` if it never has.
    pub biting_seconds: Option<f64>,
    /// The time since it last bit or, if it never has, since it was set.
    pub idle_seconds: f64,
}

impl Brake {
    fn read(extras: &Extras) -> Option<Brake> {
        Some(Brake {
            limit_bytes: whole_bytes(*lookup(extras, "brake-bytes")?),
            biting_seconds: lookup(extras, "brake-biting-seconds").copied(),
            idle_seconds: lookup(extras, "brake-idle-seconds").copied().unwrap_or(0.0),
        })
    }
}

impl Pod {
    /// The brake on it. In `observe` mode there never is one.
    pub fn brake(&self) -> Option<Brake> {
        Brake::read(&self.extras)
    }

    /// Whether the agent has frozen it.
    pub fn is_frozen(&self) -> bool {
        lookup(&self.extras, "brake-frozen").is_some()
    }

    /// Whether its brake is an earlier agent's, whose history has been lost.
    pub fn was_found_braked(&self) -> bool {
        lookup(&self.extras, "brake-inherited").is_some()
    }

    /// Whether the operator has chosen it for offloading, and it has not opted out of swap.
    pub fn may_be_offloaded(&self) -> bool {
        lookup(&self.extras, "offloadable").is_some()
    }

    /// A number that its last offload step carried over.
    pub fn carried(&self, name: &str) -> Option<f64> {
        self.extras
            .iter()
            .find(|(key, _)| key.strip_prefix("carry.") == Some(name))
            .map(|&(_, number)| number)
    }
}

impl Node {
    /// Whether it has been taking no more pods until now, under whichever policy or agent.
    pub fn was_full(&self) -> bool {
        lookup(&self.extras, "was-full").is_some()
    }
}

impl Daemon {
    /// The brake on it.
    pub fn brake(&self) -> Option<Brake> {
        Brake::read(&self.extras)
    }
}

impl RemedyContext {
    /// A number that the last answer to this question carried over.
    pub fn carried(&self, name: &str) -> Option<f64> {
        lookup(&self.carry, name).copied()
    }
}

impl BrakeOrder {
    /// Confines a pod or a daemon to this much RAM.
    pub fn new(subject: Subject, limit_bytes: u64, reason: impl Into<String>) -> BrakeOrder {
        BrakeOrder { subject, limit_bytes, reason: reason.into(), extras: Vec::new() }
    }

    /// Says that its subject would exhaust the node, and must be stopped at this much RAM. Under pressure the host
    /// then has the kernel kill there, in a daemon or in an offender that is not protected.
    pub fn cap_at(&mut self, bytes: u64) {
        self.extras.push(("cap-bytes".into(), bytes as f64));
    }

    /// Has all processes of its pod stopped, until an order no longer says so.
    pub fn freeze(&mut self) {
        self.extras.push(("freeze".into(), 1.0));
    }
}
