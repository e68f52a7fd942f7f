//! The default policy. It fires on the memory that pods can really reach and on confirmed
//! thrashing, and evicts only the pods that cause the shortage.

mod blame;
mod brakes;
mod excess;
mod level;
mod offload;
mod pressure;
mod settings;

use swapwarden_sdk::prelude::*;

use blame::Case;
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
        Some(level::assess(settings, snapshot))
    }

    fn rank(settings: &Settings, snapshot: &Snapshot, assessment: &Assessment) -> Option<Vec<RankedPod>> {
        Some(blame::order::rank(&Case::new(settings, snapshot, assessment)))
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
        Some(brakes::plan(&Case::new(settings, snapshot, assessment), context))
    }

    fn offload(
        settings: &Settings,
        snapshot: &Snapshot,
        _: &Assessment,
        context: &RemedyContext,
    ) -> Option<OffloadPlan> {
        Some(offload::plan(settings, snapshot, context))
    }
}

export_policy!(Weighted);
