//! The controls under "What if", and the dialog that opens files.

pub mod fields;
pub mod intent;
pub mod node;
pub mod open;
pub mod pod;
pub mod settings;
mod stops;
