//! The memory that the Node keeps from pods, against what its daemons use.

use super::{Outcome, Patient};
use crate::base::text::human;

/// Advice is rounded up to this.
const STEP: u64 = 64 << 20;

pub fn reservations(node: &Patient) -> Outcome {
    let (object, machine) = (&node.sample.node, &node.sample.machine);
    let outside = machine.outside_pods.values().copied().reduce(u64::saturating_add);
    let used = outside.or(machine.system.committed().filter(|_| !node.setup.pods_below_system));
    let reserved = object.capacity.zip(object.allocatable).map(|(capacity, allocatable)| {
        capacity.saturating_sub(allocatable).saturating_sub(machine.hugepages.unwrap_or(0))
    });
    let Some((used, reserved)) = used.zip(reserved) else {
        return Outcome::unknown("both the Node and the daemons' cgroups");
    };
    let sizes = format!("the daemons use {}, and the Node keeps {} from pods", human(used), human(reserved));
    let outcome = if used > reserved && !node.stays_without_swap() {
        // Advice only: a lower allocatable can evict the pods of a running node.
        let more = (used - reserved).saturating_add(used / 4).div_ceil(STEP).saturating_mul(STEP);
        Outcome::warning(
            format!("{sizes}: pods can run short of memory within their requests"),
            format!(
                "# Drain the node, and add {}Mi to systemReserved.memory in the kubelet's config.",
                more >> 20
            ),
        )
    } else {
        Outcome::ok(sizes)
    };
    outcome.with("daemonBytes", used).with("reservedBytes", reserved)
}
