//! Kubernetes PR 129578: the swap that pods may use counts as memory, for pressure and for order.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::stock::{self, Measure};
use swapwarden_sdk::units::excess;

/// The `accessible-swap` policy.
pub struct AccessibleSwap;

impl Policy for AccessibleSwap {
    const NAME: &str = "accessible-swap";
    const SUMMARY: &str = "The kubelet's steps, with each pod's swap allowance counted as memory";
    type Settings = SwapRules;

    fn validate(swap: &SwapRules) -> Result<Wants, SettingError> {
        Ok(swap.wants())
    }

    fn assess(swap: &SwapRules, snapshot: &Snapshot) -> Option<Assessment> {
        Some(stock::assess_with_accessible_swap(swap, snapshot))
    }

    fn rank(swap: &SwapRules, snapshot: &Snapshot, _: &Assessment) -> Option<Vec<RankedPod>> {
        Some(rank_by(snapshot, |pod| {
            let allowance = swap.allowance(&snapshot.node, pod);
            let measure = Measure {
                term: "excess-over-allowance",
                used: "RAM + swap",
                due: "request + allowance",
                excess: excess(pod.ram_and_swap(), total([pod.request_bytes, allowance])),
            };
            stock::place(pod, measure, measure).context("swap-allowance", Figure::size(Some(allowance)))
        }))
    }

    fn swap_limits(swap: &SwapRules, snapshot: &Snapshot) -> Option<Vec<ContainerLimit>> {
        Some(swap.limits(snapshot))
    }
}

export_policy!(AccessibleSwap);
