//! The trait that a policy implements, and its adapter to the WIT exports.

use std::marker::PhantomData;

use crate::api::{
    AssessAnswer, Assessment, BrakePlan, BrakesAnswer, ContainerLimit, Description, LimitsAnswer,
    OffloadAnswer, OffloadPlan, RankAnswer, RankedPod, RemedyContext, Setting, SettingError, Snapshot, Wants,
};
use crate::bindings::exports::swapwarden::policy1_0_0::decide::Guest;
use crate::bindings::exports::swapwarden::policy1_1_0::remedies;
use crate::settings::Settings;

/// A policy. Each answer defaults to `None`, which leaves it to the host's default policy.
pub trait Policy {
    /// Lower-case letters, digits and `-`. It appears in Events and metrics.
    const NAME: &str;
    /// One line on what the policy does.
    const SUMMARY: &str;
    /// A struct made by [`settings!`](crate::settings!), or `()`.
    type Settings: Settings;

    /// Checks what kinds and ranges cannot, and names the labels and annotations that it reads.
    fn validate(_settings: &Self::Settings) -> Result<Wants, SettingError> {
        Ok(Wants::default())
    }

    /// Is memory really running out?
    fn assess(_settings: &Self::Settings, _snapshot: &Snapshot) -> Option<Assessment> {
        None
    }

    /// Every pod, victim first. See [`rank_by`](crate::ranking::rank_by).
    fn rank(
        _settings: &Self::Settings,
        _snapshot: &Snapshot,
        _assessment: &Assessment,
    ) -> Option<Vec<RankedPod>> {
        None
    }

    /// Each container's swap limit. See [`SwapSettings::limits`](crate::swap::SwapSettings::limits).
    fn swap_limits(_settings: &Self::Settings, _snapshot: &Snapshot) -> Option<Vec<ContainerLimit>> {
        None
    }

    /// The brakes that should be in force. It is asked only where the config turns `brake` on.
    fn brakes(
        _settings: &Self::Settings,
        _snapshot: &Snapshot,
        _assessment: &Assessment,
        _context: &RemedyContext,
    ) -> Option<BrakePlan> {
        None
    }

    /// The cold memory to push out now. It is asked only where the config has `density` or `offload.pods`.
    fn offload(
        _settings: &Self::Settings,
        _snapshot: &Snapshot,
        _assessment: &Assessment,
        _context: &RemedyContext,
    ) -> Option<OffloadPlan> {
        None
    }
}

/// Makes a [`Policy`] the export of this crate's component, with the crate's version.
#[macro_export]
macro_rules! export_policy {
    ($policy:ty) => {
        // The exports' names are not valid in a native library, where unit tests run.
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code)]
        const _: () = {
            struct ThisCrate;
            impl $crate::bindings::Versioned for ThisCrate {
                const VERSION: &str = env!("CARGO_PKG_VERSION");
            }
            type Component = $crate::bindings::Exported<$policy, ThisCrate>;
            $crate::bindings::export_bindings!(Component);
        };
    };
}

/// Carries the version of the crate that calls `export_policy!`.
pub trait Versioned {
    /// That version.
    const VERSION: &str;
}

/// Implements the WIT exports for a policy.
pub struct Exported<P, V>(PhantomData<(P, V)>);

/// Rust's own hook reads `RUST_BACKTRACE`, which the host would report as a look at the environment.
fn print_panics_plainly() {
    std::panic::set_hook(Box::new(|panic| eprintln!("{panic}")));
}

fn accepted<P: Policy>(given: &[Setting]) -> P::Settings {
    print_panics_plainly();
    P::Settings::read(given).expect("the host passes only settings that `validate` accepted")
}

impl<P: Policy, V: Versioned> Guest for Exported<P, V> {
    fn describe() -> Description {
        print_panics_plainly();
        Description {
            name: P::NAME.into(),
            version: V::VERSION.into(),
            summary: P::SUMMARY.into(),
            settings: P::Settings::specs(),
        }
    }

    fn validate(given: Vec<Setting>) -> Result<Wants, SettingError> {
        print_panics_plainly();
        P::validate(&P::Settings::read(&given)?)
    }

    fn assess(given: Vec<Setting>, snapshot: Snapshot) -> AssessAnswer {
        P::assess(&accepted::<P>(&given), &snapshot).map_or(AssessAnswer::UseDefault, AssessAnswer::Decided)
    }

    fn rank(given: Vec<Setting>, snapshot: Snapshot, assessment: Assessment) -> RankAnswer {
        P::rank(&accepted::<P>(&given), &snapshot, &assessment)
            .map_or(RankAnswer::UseDefault, RankAnswer::Decided)
    }

    fn swap_limits(given: Vec<Setting>, snapshot: Snapshot) -> LimitsAnswer {
        P::swap_limits(&accepted::<P>(&given), &snapshot)
            .map_or(LimitsAnswer::UseDefault, LimitsAnswer::Decided)
    }
}

impl<P: Policy, V: Versioned> remedies::Guest for Exported<P, V> {
    fn brakes(
        given: Vec<Setting>,
        snapshot: Snapshot,
        assessment: Assessment,
        context: RemedyContext,
    ) -> BrakesAnswer {
        P::brakes(&accepted::<P>(&given), &snapshot, &assessment, &context)
            .map_or(BrakesAnswer::UseDefault, BrakesAnswer::Decided)
    }

    fn offload(
        given: Vec<Setting>,
        snapshot: Snapshot,
        assessment: Assessment,
        context: RemedyContext,
    ) -> OffloadAnswer {
        P::offload(&accepted::<P>(&given), &snapshot, &assessment, &context)
            .map_or(OffloadAnswer::UseDefault, OffloadAnswer::Decided)
    }
}
