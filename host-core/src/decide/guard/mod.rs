//! The guard rails: what the host does whatever a policy returns. All are pure functions.

mod eviction;
mod ledger;
mod limits;

pub use eviction::{Candidate, verdict};
pub use ledger::{InFlight, Ledger, Refusal, Reply, Stage};
pub use limits::{container_limits, next_write};

pub use crate::decide::config::protection;
use crate::decide::config::{Config, Eviction, Protect, Swap};

/// The operator's part in the guard rails.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rails {
    /// Who is never evicted.
    pub protect: Protect,
    /// How pods are evicted.
    pub eviction: Eviction,
    /// The caps on swap. With none, a what-if shows in full.
    pub caps: Option<Swap>,
}

impl From<&Config> for Rails {
    fn from(config: &Config) -> Rails {
        Rails {
            protect: config.protect.clone(),
            eviction: config.eviction.clone(),
            caps: Some(config.swap.clone()),
        }
    }
}
