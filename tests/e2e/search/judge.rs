//! Judges each pod that is lost by what was planted, and never by what the policy says.

use std::fmt::{self, Display};
use std::ops::AddAssign;

use super::crowd::threshold;
use super::stories::SUBJECT;
use super::world::{Pod, World};

/// Counts of nodes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    pub nodes: u32,
    /// An innocent pod was evicted.
    pub wrong: u32,
    /// The kernel killed an innocent pod.
    pub killed: u32,
    /// Either of those.
    pub lost: u32,
    pub causes_left: u32,
    /// A pod over its request went for one that grows into its request, or to its limit.
    pub spent: u32,
    pub causes_killed: u32,
}

impl Score {
    pub const COLUMNS: [&str; 7] =
        ["Nodes", "Wrong eviction", "Other pod killed", "Either", "Cause left", "Room made", "Cause killed"];

    fn figures(&mut self) -> [&mut u32; 7] {
        let Score { nodes, wrong, killed, lost, causes_left, spent, causes_killed } = self;
        [nodes, wrong, killed, lost, causes_left, spent, causes_killed]
    }

    pub fn evicted(&mut self, world: &World, pod: &Pod) -> bool {
        if pod.is_cause {
            true
        } else if self.spent == 0 && makes_room(world, pod) {
            self.spent = 1;
            true
        } else {
            (self.wrong, self.lost) = (1, 1);
            false
        }
    }

    pub fn kernel_killed(&mut self, pod: &Pod) {
        if pod.is_cause {
            self.causes_killed = 1;
        } else {
            (self.killed, self.lost) = (1, 1);
        }
    }
}

/// One pod over its request may go for pods that grow into theirs, and for more important ones that their limits
/// bound, if they would not fit and it frees all that they lack.
fn makes_room(world: &World, pod: &Pod) -> bool {
    let growers =
        || world.running().filter(|one| one.name == SUBJECT || (one.is_cause && one.size > one.request));
    let is_entitled = growers().any(|one| one.name == SUBJECT && one.size <= one.request);
    let to_come: Option<f64> = growers().map(|one| Some(one.limit? + one.allowance - one.size)).sum();
    let lack = to_come.map(|to_come| to_come + threshold(world) / 2.0 - world.room());
    let is_certain = lack.is_some_and(|lack| (lack > 0.0 || world.is_paging()) && pod.size >= lack);
    let is_outranked = growers().any(|one| one.priority > pod.priority);
    pod.name != SUBJECT && pod.size > pod.request && (is_entitled || (is_certain && is_outranked))
}

/// Whether the node is still short although a cause could go. One that its limit bounds may stay if it fits.
pub fn is_cause_left(world: &World) -> bool {
    let could_go = |pod: &&Pod| pod.is_cause && !pod.is_protected && pod.shielded_until < world.time;
    let is_short = |pod: &Pod| match pod.wakes_at {
        Some(_) => world.is_paging(),
        None => world.room() < threshold(world) / if pod.limit.is_some() { 2.0 } else { 1.0 },
    };
    world.running().all(|pod| !pod.is_protected) && world.running().filter(could_go).any(is_short)
}

impl AddAssign for Score {
    fn add_assign(&mut self, mut other: Score) {
        self.figures().into_iter().zip(other.figures()).for_each(|(sum, part)| *sum += *part);
    }
}

impl Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&{ *self }.figures().map(|figure| figure.to_string()).join(" | "))
    }
}
