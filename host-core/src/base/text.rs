//! Text for people: sizes, and other people's words made safe to show.

pub use swapwarden_grammar::excerpt;
pub use swapwarden_grammar::size::human;

use crate::base::api::Limit;

/// A limit as a size, or `max`.
pub fn human_limit(limit: Limit) -> String {
    match limit {
        Limit::Bytes(bytes) => human(bytes),
        Limit::Unlimited => "max".into(),
    }
}

/// The text on one line, with whatever could steer a terminal or reorder the line spelled out.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control()
            || matches!(character, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// The first few names, and how many more there are.
pub fn first_few<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(5).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é"), r"a\u{1b}[2J\n\u{202e}é");
    }
}
