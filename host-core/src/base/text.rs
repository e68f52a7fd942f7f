//! Text for people: sizes, and other people's words made safe to show.

use crate::base::api::Limit;

/// A size in Ki, Mi or Gi, such as `1.5Gi`.
pub fn human(bytes: impl Into<i128>) -> String {
    let bytes = bytes.into() as f64;
    let units = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let (power, unit) =
        (0..).zip(units).filter(|&(power, _)| bytes.abs() >= 1024_f64.powi(power)).last().unwrap_or((0, ""));
    let precision = if power >= 3 { 10.0 } else { 1.0 };
    format!("{}{unit}", (bytes / 1024_f64.powi(power) * precision).round() / precision)
}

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

/// The start of a text that may be long, for a message.
pub fn excerpt(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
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
    fn sizes_read_as_operators_write_them() {
        assert_eq!(
            [0, 1023, 1536, -40 << 20, 3 << 29, 2_i64 << 30].map(human),
            ["0", "1023", "2Ki", "-40Mi", "1.5Gi", "2Gi"]
        );
    }

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é"), r"a\u{1b}[2J\n\u{202e}é");
    }
}
