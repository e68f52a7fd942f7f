//! The default policy. It fires on the memory that pods can really reach and on confirmed
//! thrashing, and evicts only the pods that cause the shortage.

mod averages;
mod blame;
mod brake_limit;
mod braking;
mod carried;
mod cause;
mod edge;
mod excess;
mod growth;
mod headroom;
mod held_back;
mod offload;
mod order;
mod paging;
mod settings;
mod thrashing;
mod trigger;

use swapwarden_sdk::prelude::*;

pub use settings::Settings;

/// The `weighted` policy.
pub struct Weighted;

impl Policy for Weighted {
    const NAME: &str = "weighted";
    const SUMMARY: &str = "Fires on reachable headroom and confirmed thrashing; blames what grew or thrashes";
    type Settings = Settings;

    fn validate(settings: &Settings) -> Result<Wants, SettingError> {
        let boosted = settings.boosts.iter().map(|(selector, _)| selector);
        let listed = [&settings.evict_first, &settings.evict_last, &settings.expendable];
        let selectors = listed.into_iter().flatten().chain(boosted).chain(settings.swap.selectors());
        Ok(Wants::labels(selectors.flat_map(Selector::label_keys)))
    }

    fn assess(settings: &Settings, snapshot: &Snapshot) -> Option<Assessment> {
        Some(trigger::assess(settings, snapshot))
    }

    fn rank(settings: &Settings, snapshot: &Snapshot, assessment: &Assessment) -> Option<Vec<RankedPod>> {
        Some(order::rank(settings, snapshot, assessment))
    }

    fn swap_limits(settings: &Settings, snapshot: &Snapshot) -> Option<Vec<ContainerLimit>> {
        Some(settings.swap.limits(snapshot))
    }

    fn brakes(
        settings: &Settings,
        snapshot: &Snapshot,
        assessment: &Assessment,
        context: &RemedyContext,
    ) -> Option<BrakePlan> {
        Some(braking::plan(settings, snapshot, assessment, context))
    }

    fn offload(
        settings: &Settings,
        snapshot: &Snapshot,
        _: &Assessment,
        context: &RemedyContext,
    ) -> Option<OffloadPlan> {
        let steps = offload::steps(settings, snapshot, context.elapsed_seconds.unwrap_or(0.0));
        let (full, carry) = edge::examine(settings, snapshot, &steps, context);
        Some(OffloadPlan { steps, full, carry })
    }
}

export_policy!(Weighted);
