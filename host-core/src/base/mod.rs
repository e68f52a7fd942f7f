//! What every other layer is written in: the interface's types, sizes, text and file syntax.

/// The types of the WIT interface.
#[expect(clippy::large_enum_variant, reason = "the WIT fixes the layout")]
pub mod api {
    include!(concat!(env!("OUT_DIR"), "/api.rs"));
}

mod limit;
pub mod quantity;
pub mod syntax;
pub mod text;
pub mod units;
