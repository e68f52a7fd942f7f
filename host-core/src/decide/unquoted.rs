//! Refuses a selector that YAML would read as something else for lack of quotes.
//!
//! `[role=ci,team=x]` is two selectors to YAML, which select more pods than the one that was meant, and `!keep` is a
//! tag. Neither shows in the parsed values, so this looks at the text.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use crate::base::text::excerpt;

/// The settings of the built-in policies whose entries or keys are selectors.
pub(crate) const SELECTING: [&str; 5] = ["boosts", "evict-first", "evict-last", "expendable", "swap-for"];

/// A list or a map that has begun.
struct Open {
    is_flow: bool,
    is_map: bool,
    /// In a map, the key whose value is being read.
    key: Option<String>,
}

/// Checks YAML that stands below these keys of a config or a policy test. Invalid YAML is left to its reader.
pub(crate) fn check(text: &str, below: &[&str]) -> Result<(), String> {
    let mut open: Vec<Open> = Vec::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let refuse = |suspect: &str, why: String| {
            let keys = open.iter().filter_map(|one| one.key.as_deref());
            let path: Vec<&str> = below.iter().copied().chain(keys).collect();
            if !holds_selectors(&path, suspect) {
                return Ok(());
            }
            let line = span.start.line();
            Err(if below.is_empty() {
                format!("line {line}: {}: {why}", excerpt(&path.join("."), 200))
            } else {
                why
            })
        };
        if let Some(tag) = event.tag().filter(|tag| !tag.is_yaml_core_schema()) {
            let tag = excerpt(&tag.original(), 80);
            refuse(&tag, format!("YAML reads {tag} as a tag: put the selector in quotes"))?;
        }
        if let (Some((first, ScalarStyle::Plain)), Some(around)) = (event.scalar(), open.last())
            && around.is_flow
            && around.key.is_none()
            && let Some(rest) = span.end.byte_offset().and_then(|end| text.get(end..))
            && let Some(whole) = cut_selector(first, rest, around.is_map)
        {
            let two = if around.is_map { "give each a value" } else { "put a space after the comma" };
            let why = format!(
                "YAML splits {whole} at the comma. For one selector, write \"{whole}\" in quotes; for several, {two}"
            );
            refuse(&whole, why)?;
        }
        follow(&mut open, &event);
    }
    Ok(())
}

/// Keeps track of the keys that lead to the next event.
fn follow(open: &mut Vec<Open>, event: &Event) {
    match event {
        Event::SequenceStart(style, ..) | Event::MappingStart(style, ..) => {
            let is_map = matches!(event, Event::MappingStart(..));
            return open.push(Open { is_flow: *style == StructureStyle::Flow, is_map, key: None });
        }
        Event::SequenceEnd | Event::MappingEnd => drop(open.pop()),
        _ if event.is_node() => {}
        _ => return,
    }
    if let Some(map) = open.last_mut().filter(|one| one.is_map) {
        map.key = map.key.is_none().then(|| event.scalar().map_or("", |(text, _)| text).into());
    }
}

/// The text that runs on from an entry or a key, if a comma has cut it. In a list, a space after the comma says that
/// two entries are meant. A key that ends at a comma has no value, which is never meant.
fn cut_selector(first: &str, rest: &str, is_key: bool) -> Option<String> {
    let next = rest.trim_start_matches([' ', '\t']).strip_prefix(',')?;
    let stands_apart = next.starts_with(|one: char| one.is_whitespace() || "\"'[]{*".contains(one));
    if first.is_empty() || (stands_apart && !is_key) {
        return None;
    }
    let next = excerpt(next, 200);
    let next = next.split([']', '}', ':', '\r', '\n']).next()?;
    let next = if is_key { next } else { next.split(", ").next()? };
    Some(format!("{},{}", excerpt(first, 200), next.trim_end()))
}

/// The host cannot tell which settings of a custom policy hold selectors, so there it goes by the look of the text.
fn holds_selectors(path: &[&str], text: &str) -> bool {
    match path {
        [.., "protect" | "offload", "pods"] | [.., "density", "pods" | "nodes"] => true,
        [.., "settings", name] => {
            SELECTING.contains(&name.rsplit('.').next().unwrap_or(name)) || text.contains(['=', '!', '('])
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_that_yaml_would_misread_is_named() {
        for (text, cause) in [
            (
                "é: ü\nsettings: {expendable: [role=ci,team=x]}",
                "line 2: settings.expendable: YAML splits role=ci,team=x at",
            ),
            ("settings:\n  default.evict-last: [a, b ,c, d]", "\"b,c\""),
            ("settings: {of-my-own: [env in (a,b)]}", "\"env in (a,b)\""),
            ("settings: {boosts: {a=b,c=d: 5}}", "\"a=b,c=d\""),
            ("settings: {swap-for: {a=b, c=d: 1Gi}}", "give each a value"),
            (
                "a: [{b: c}]\n---\noverrides: [{config: {offload: {pods: [a,!b]}}}]",
                "overrides.config.offload.pods",
            ),
            ("protect:\n  pods: !keep\n", "!keep as a tag"),
            ("settings:\n  expendable:\n    - !keep\n", "!keep as a tag"),
        ] {
            let found = check(text, &[]).unwrap_err();
            assert!(found.contains(cause), "{text}: {found}");
        }
    }

    #[test]
    fn what_has_one_reading_passes() {
        for text in [
            "settings: {expendable: [a=b, c=d,\n  e=f,], evict-last: ['a=b,c=d','!e',f,\"g\"]}",
            "settings:\n  expendable:\n    - a=b,c=d\n  evict-first: a=b,c=d\n  swap-for:\n    a=b,c=d: 1Gi",
            "settings: {boosts: {a=b: 1,c=d: 2},age-weight: 1,of-my-own: [a,b]}",
            "protect: {daemonSetNamespaces: [a,b], pods: [{namespaces: [a,b]}, !!str c]}",
        ] {
            assert_eq!(check(text, &[]), Ok(()), "{text}");
        }
    }
}
