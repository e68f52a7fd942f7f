//! Runs policies in a browser's worker, and models changes to a node.

mod abi;
mod built_in;
pub mod memory;
mod panel;
mod pod_spec;
mod registry;
mod thrown;
mod upload;
pub mod what_if;

pub use panel::Panel;
pub use registry::{is_built_in, is_file, named_by, policies, policy};
use serde::Deserialize;
use swapwarden_core::node::sample::Sample;

/// The node in a capture that swapwarden itself has written or checked.
pub fn read_capture(capture: &[u8]) -> Result<Sample, String> {
    #[derive(Deserialize)]
    struct Capture {
        sample: Sample,
    }
    let text = str::from_utf8(capture).map_err(|error| error.to_string())?;
    Ok(playground_model::from_text::<Capture>(text)?.sample)
}
