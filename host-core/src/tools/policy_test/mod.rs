//! Policy tests: the file format, the rounds that a test stands for, and its expectations.
//!
//! ```text
//! YAML <-> PolicyTest -> Scenario -> Round (a Sample) -> Engine -> Decision -> Mismatch
//! ```

mod expect;
mod file;
pub mod generate;
mod scenario;
pub mod simulation;
pub mod spec;

pub use expect::{ActionKind, Expect, Mismatch, PerContainer, Reasons};
pub use file::{CaptureSource, PolicyTest, Step};
pub use scenario::{Failure, Round, Scenario};

/// `namespace/name`, from a name that may leave out the namespace `default`.
fn pod_key(name: &str) -> String {
    if name.contains('/') { name.into() } else { format!("default/{name}") }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
