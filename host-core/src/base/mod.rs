//! What every other layer is written in: the interface's types, sizes, text and file syntax.

/// The types of the WIT interface.
#[expect(clippy::large_enum_variant, reason = "the WIT fixes the layout")]
pub mod api {
    include!(concat!(env!("OUT_DIR"), "/api.rs"));
}

#[path = "../../../policy/sdk/src/label_syntax.rs"]
pub(crate) mod label_syntax;
pub mod quantity;
pub mod syntax;
pub mod text;
pub mod units;
