//! When to look, and when to decide. A glance at the node's totals is cheap; a round reads every
//! cgroup. So glances speed up as headroom shrinks, and a round follows when they show a change.

use std::time::Duration;

use swapwarden_core::base::api::{Level, Limit};
use swapwarden_core::decide::decision::{Action, Decision, Hold};
use swapwarden_core::node::readings::Machine;
use swapwarden_core::node::sample::Sample;

/// The fastest allocation that the glances are paced to catch, in bytes a second.
const FASTEST_FILL: f64 = 4e9;
const GLANCE_SECONDS: (f64, f64) = (0.1, 1.0);
const PRESSED_ROUND_SECONDS: f64 = 0.25;
const PAGING_ROUND_SECONDS: f64 = 1.0;
/// No pod can go while the cause is outside the pods or none is an offender, and that can last for hours on a node with no
/// time to spare. Growth still brings a round at the next glance.
const HELD_ROUND_SECONDS: f64 = 1.0;
/// A brake follows the node's room, and has to go soon after it is no longer needed.
const BRAKED_ROUND_SECONDS: f64 = 1.0;
const OFFLOAD_ROUND_SECONDS: f64 = 5.0;
const CALM_ROUND_SECONDS: (f64, f64) = (2.0, 30.0);
/// The share of a core that calm rounds may take, within the bounds above. Recording and checking them
/// takes about half as much again.
const CALM_CPU_SHARE: f64 = 0.0008;
/// Fewer pages than this coming back between rounds is background noise.
const PAGING_PAGES: u64 = 128;
/// Less new use than this is noise too.
const NOTABLE_BYTES: f64 = (4 << 20) as f64;

/// What the last round found.
#[derive(Default)]
pub struct Pace {
    at: f64,
    interval: f64,
    /// What the node can still take before the policy's threshold.
    slack: f64,
    used: f64,
    /// What pods can still get in RAM, above a quarter of it. Below 0 the node may start to page.
    spare_ram: f64,
    pages_back: u64,
}

/// RAM and swap in use.
fn used(machine: &Machine) -> f64 {
    let figure = |bytes: Option<u64>| bytes.unwrap_or(0) as f64;
    figure(machine.total) - figure(machine.available) + figure(machine.root.swap)
}

/// The most seconds until the next round.
fn interval(level: Level, action: &Action, cost: f64, busy: bool) -> f64 {
    match action {
        Action::Hold { hold: Hold::OutsideCause | Hold::NoOffender } => HELD_ROUND_SECONDS,
        _ if busy || level != Level::None => PRESSED_ROUND_SECONDS,
        _ => (cost / CALM_CPU_SHARE).clamp(CALM_ROUND_SECONDS.0, CALM_ROUND_SECONDS.1),
    }
}

impl Pace {
    /// After a round that took `cost` seconds. `busy` is for an eviction or a taint to see through.
    pub fn after(sample: &Sample, decision: &Decision, cost: f64, busy: bool) -> Pace {
        let (machine, pressure) = (&sample.machine, &decision.pressure);
        let available = machine.available.unwrap_or(0);
        let pods_room = match (machine.all_pods.memory_limit, machine.all_pods.working_set) {
            (Some(Limit::Bytes(limit)), Some(used)) => limit.saturating_sub(used),
            _ => u64::MAX,
        };
        let remedies = [
            (!decision.brakes.is_empty(), BRAKED_ROUND_SECONDS),
            (decision.offload.is_some(), OFFLOAD_ROUND_SECONDS),
        ];
        let asked_for = remedies.into_iter().filter_map(|(is_on, seconds)| is_on.then_some(seconds));
        Pace {
            at: sample.clock,
            interval: asked_for
                .fold(interval(pressure.level, &decision.verdict.action, cost, busy), f64::min),
            slack: pressure.available_bytes.map_or(available as f64, |bytes| bytes as f64)
                - pressure.threshold_bytes.unwrap_or(0) as f64,
            used: used(machine),
            spare_ram: available.min(pods_room) as f64 - machine.total.unwrap_or(0) as f64 / 4.0,
            pages_back: [machine.swap_ins, machine.root.file_refaults]
                .into_iter()
                .flatten()
                .fold(0, u64::saturating_add),
        }
    }

    /// After a round that gave no decision.
    pub fn retry(now: f64) -> Pace {
        Pace {
            at: now,
            interval: PAGING_ROUND_SECONDS,
            slack: f64::INFINITY,
            spare_ram: f64::INFINITY,
            ..Pace::default()
        }
    }

    /// How long until the next glance.
    pub fn nap(&self) -> Duration {
        let room = if self.interval <= PRESSED_ROUND_SECONDS { 0.0 } else { self.slack };
        Duration::from_secs_f64((room / FASTEST_FILL).clamp(GLANCE_SECONDS.0, GLANCE_SECONDS.1))
    }

    /// How long a round that was asked for has to wait, so that a storm of wake-ups cannot spin.
    pub fn rest(&self, now: f64) -> Duration {
        Duration::from_secs_f64((self.at + GLANCE_SECONDS.0 - now).clamp(0.0, GLANCE_SECONDS.0))
    }

    /// Whether a glance at meminfo calls for a round. `pages_back` is read only if it matters.
    pub fn is_due(&self, now: f64, glance: &Machine, pages_back: impl FnOnce() -> u64) -> bool {
        let (elapsed, taken) = (now - self.at, used(glance) - self.used);
        let crossed = self.slack >= 0.0 && taken > self.slack;
        // An eighth of the way at a time, so that there are rates well before the threshold.
        let closing_in = taken > (self.slack / 8.0).max(NOTABLE_BYTES);
        let may_page = taken > self.spare_ram && elapsed >= PAGING_ROUND_SECONDS;
        elapsed >= self.interval
            || crossed
            || closing_in
            || (may_page && pages_back().saturating_sub(self.pages_back) >= PAGING_PAGES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calm(slack: f64, spare_ram: f64) -> Pace {
        Pace { interval: 15.0, slack, spare_ram, ..Pace::default() }
    }

    fn after_taking(bytes: u64) -> Machine {
        Machine { total: Some(bytes), ..Machine::default() }
    }

    #[test]
    fn glances_speed_up_as_headroom_shrinks() {
        let naps = [calm(8e9, 1e9), calm(2e9, 1e9), calm(1e8, 1e9), calm(8e9, -1.0)]
            .map(|pace| pace.nap().as_millis());
        assert_eq!(naps, [1000, 500, 100, 1000]);
    }

    #[test]
    fn an_outside_cause_slows_the_timer_but_not_the_answer_to_growth() {
        let holding = |hold| interval(Level::Hard, &Action::Hold { hold }, 0.01, true);
        assert_eq!([Hold::OutsideCause, Hold::NoOffender, Hold::Refused].map(holding), [1.0, 1.0, 0.25]);
        let pace = Pace { interval: holding(Hold::OutsideCause), ..calm(-1e8, -1.0) };
        assert_eq!(pace.nap().as_millis(), 100);
        assert!(!pace.is_due(0.5, &after_taking(0), || 500));
        assert!(pace.is_due(0.1, &after_taking(5 << 20), || 0));
    }

    #[test]
    fn a_round_follows_growth_paging_or_the_timer_and_not_a_full_quiet_node() {
        let full = calm(8e8, -1.0);
        assert!(!full.is_due(5.0, &after_taking(50_000_000), || 10));
        assert!(full.is_due(0.1, &after_taking(150_000_000), || 0));
        assert!(full.is_due(1.0, &after_taking(0), || 500));
        assert!(full.is_due(15.0, &after_taking(0), || 0));
        assert!(calm(1000.0, -1.0).is_due(0.1, &after_taking(2000), || 0));
        assert!(!calm(8e9, 1e9).is_due(5.0, &after_taking(0), || 500), "reading files with RAM to spare");
    }
}
