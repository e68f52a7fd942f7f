//! Results for people. The first line answers the question; a table gives the reasons.

mod compare;
pub mod doctor;
pub mod junit;
mod limits;
pub mod plan;
pub mod plan_page;
mod policies;
pub mod policy_tests;
mod rank;
pub mod replay;
pub mod table;

pub use compare::compare;
pub use limits::limits;
pub use policies::{inspection, policies};
pub use rank::rank;
use swapwarden_core::base::api::Level;
use swapwarden_core::base::text::human;
use swapwarden_core::decide::decision::Pressure;
use table::{BAD, Cell, GOOD, WARN};

/// A size, or `?` where it is unknown.
pub fn size(bytes: Option<impl Into<i128>>) -> Cell {
    Cell::new(bytes.map_or("?".into(), human))
}

/// A node with no figures is not known to be calm.
pub fn state(pressure: &Pressure) -> Cell {
    match pressure.level {
        Level::None if pressure.available_bytes.is_none() => Cell::styled("unknown", WARN),
        Level::None => Cell::styled("calm", GOOD),
        Level::Soft => Cell::styled("soft pressure", WARN),
        Level::Hard => Cell::styled("hard pressure", BAD),
    }
}
