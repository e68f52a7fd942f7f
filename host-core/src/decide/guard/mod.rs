//! The guard rails: what the host does whatever a policy returns. All are pure functions.

mod brakes;
mod eviction;
mod grants;
mod ledger;
mod limits;
mod offload;
mod vital;

pub(crate) use brakes::{Brakeable, Findings, bound_brakes, brakeables};
pub use eviction::{Candidate, verdict};
pub(crate) use grants::{NO_GRANT, kubelet_gives};
pub use ledger::{InFlight, Ledger, Refusal, Reply, Stage};
pub(crate) use limits::planned_limits;
pub use limits::{container_limits, next_write};
pub(crate) use offload::{OFFLOADABLE, bound_offload, may_be_offloaded};
pub use vital::is_vital;

use crate::decide::config::{Brake, Config, DensityRules, Eviction, Offload, Protect, Swap};

/// The operator's part in the guard rails.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rails {
    /// Who is never evicted.
    pub protect: Protect,
    /// How pods are evicted.
    pub eviction: Eviction,
    /// Who may be braked.
    pub brake: Brake,
    /// Whose memory may be offloaded.
    pub offload: Offload,
    /// Whose requests have been lowered, and who is owed swap for that.
    pub density: DensityRules,
    /// The caps on swap. With none, a what-if shows in full.
    pub caps: Option<Swap>,
}

impl From<&Config> for Rails {
    fn from(config: &Config) -> Rails {
        Rails {
            protect: config.protect.clone(),
            eviction: config.eviction.clone(),
            brake: config.brake.clone(),
            offload: config.offload.clone(),
            density: config.density_rules(),
            caps: Some(config.swap.clone()),
        }
    }
}
