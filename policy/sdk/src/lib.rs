//! Write a swapwarden policy: declare its settings, implement [`Policy`], and export it.
//!
//! ```
//! use swapwarden_sdk::prelude::*;
//!
//! settings! {
//!     /// What operators can tune.
//!     pub struct Weights {
//!         /// Points for each GiB of RAM above the pod's request.
//!         ram_weight: f64 = 1.0, range 0.0..=100.0;
//!         /// Points for each GiB of swap.
//!         swap_weight: f64 = 0.5, range 0.0..=100.0;
//!     }
//! }
//!
//! pub struct Heaviest;
//!
//! impl Policy for Heaviest {
//!     const NAME: &str = "heaviest";
//!     const SUMMARY: &str = "Among pods over their request, the heaviest goes first";
//!     type Settings = Weights;
//!
//!     fn rank(weights: &Weights, snapshot: &Snapshot, _: &Assessment) -> Option<Vec<RankedPod>> {
//!         Some(rank_by(snapshot, |pod| {
//!             Place::new()
//!                 .offender(pod.ram_excess() > 0)
//!                 .lowest_first("priority", pod.priority)
//!                 .per_gib("ram-excess", Some(pod.ram_excess()), weights.ram_weight)
//!                 .per_gib("swap", pod.usage.swap_bytes.map(signed), weights.swap_weight)
//!         }))
//!     }
//! }
//!
//! export_policy!(Heaviest);
//! ```

#[doc(hidden)]
pub mod bindings;
mod figures;
mod policy;
pub mod pressure;
pub mod ranking;
pub mod readings;
pub mod remedies;
pub mod selector;
pub mod settings;
pub mod sizes;
pub mod stock;
pub mod swap;
pub mod swap_rules;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
pub mod units;

pub use policy::Policy;

/// The types of the WIT interface.
pub mod api {
    pub use crate::bindings::swapwarden::policy1_0_0::answers::*;
    pub use crate::bindings::swapwarden::policy1_0_0::settings::*;
    pub use crate::bindings::swapwarden::policy1_0_0::snapshot::*;
    pub use crate::bindings::swapwarden::policy1_1_0::remedy_types::{
        BrakeOrder, BrakePlan, BrakesAnswer, Context as RemedyContext, Daemon, OffloadAnswer, OffloadPlan,
        OffloadStep, Subject,
    };
    // The other interfaces have aliases of these.
    pub use crate::bindings::swapwarden::policy1_0_0::snapshot::{Amount, Extras, Level, Limit};
}

/// What most policies need.
pub mod prelude {
    pub use crate::api::*;
    pub use crate::ranking::{Place, rank_by};
    pub use crate::selector::Selector;
    pub use crate::settings::{NumberMap, Size, TextMap};
    pub use crate::swap::SwapSettings;
    pub use crate::swap_rules::SwapRules;
    pub use crate::units::{GIB, MIB, human, signed, total};
    pub use crate::{Policy, choice, export_policy, settings};
}
