//! Turns a written node into the raw figures that its kernel would show, so that a test takes the
//! same way to a decision as a live node.

mod kernel;
mod state;

pub use kernel::Kernel;
pub use state::State;

fn total(sizes: impl IntoIterator<Item = u64>) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}
