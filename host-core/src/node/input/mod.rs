//! From the bytes of users' files to a [`Sample`](crate::node::sample::Sample). Every host reads files
//! through this, so all accept the same ones and give the same messages.

mod assemble;
pub mod capture;
mod document;
mod each_node;
mod packed;
mod sifted;

pub use assemble::{Assembled, Inputs, Piece};
pub use document::FileError;
