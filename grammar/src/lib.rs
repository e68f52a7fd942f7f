//! How people write sizes and selectors. The hosts and the SDK parse them with this crate, and the schemas of the
//! config and the chart take their patterns from it.
//!
//! Every policy links it, so it has no dependencies, and neither parses nor formats a float: that would add 20 KB.

pub mod quantity;
pub mod selector;
pub mod size;

/// The start of a text that may be long, for a message.
pub fn excerpt(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}
