//! The stock kubelet's memory eviction, as a baseline to compare other policies with.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::stock;

/// The `kubelet` policy.
pub struct Kubelet;

impl Policy for Kubelet {
    const NAME: &str = "kubelet";
    const SUMMARY: &str = "What the stock kubelet does: swap counts for nothing";
    type Settings = SwapRules;

    fn validate(swap: &SwapRules) -> Result<Wants, SettingError> {
        Ok(swap.wants())
    }

    fn assess(_: &SwapRules, snapshot: &Snapshot) -> Option<Assessment> {
        Some(stock::assess(snapshot))
    }

    fn rank(_: &SwapRules, snapshot: &Snapshot, _: &Assessment) -> Option<Vec<RankedPod>> {
        Some(rank_by(snapshot, stock::kubelet_place))
    }

    fn swap_limits(swap: &SwapRules, snapshot: &Snapshot) -> Option<Vec<ContainerLimit>> {
        Some(swap.limits(snapshot))
    }
}

export_policy!(Kubelet);
