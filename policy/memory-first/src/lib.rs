//! The review of Kubernetes PR 129578: freeing swap frees no RAM, so swap counts only in the last step.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::stock::{self, Measure};
use swapwarden_sdk::units::excess;

/// The `memory-first` policy.
pub struct MemoryFirst;

impl Policy for MemoryFirst {
    const NAME: &str = "memory-first";
    const SUMMARY: &str = "Pressure as accessible-swap; pods over their RAM request go first";
    type Settings = SwapRules;

    fn validate(swap: &SwapRules) -> Result<Wants, SettingError> {
        Ok(swap.wants())
    }

    fn assess(swap: &SwapRules, snapshot: &Snapshot) -> Option<Assessment> {
        Some(stock::assess_with_accessible_swap(swap, snapshot))
    }

    fn rank(_: &SwapRules, snapshot: &Snapshot, _: &Assessment) -> Option<Vec<RankedPod>> {
        Some(rank_by(snapshot, |pod| {
            let with_swap = Measure {
                term: "ram-and-swap-excess",
                used: "RAM + swap",
                due: "request",
                excess: excess(pod.ram_and_swap(), pod.request_bytes),
            };
            stock::place(pod, Measure::working_set(pod), with_swap)
        }))
    }

    fn swap_limits(swap: &SwapRules, snapshot: &Snapshot) -> Option<Vec<ContainerLimit>> {
        Some(swap.limits(snapshot))
    }
}

export_policy!(MemoryFirst);
