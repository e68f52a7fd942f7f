//! Puts the terms of a decision into words.

use crate::base::api::{Figure, Role, Term};
use crate::base::text::human;
use crate::decide::decision::PodDecision;

/// Each term with its value and, where it has them, its points.
pub fn terms(terms: &[Term]) -> String {
    let phrases = terms.iter().map(|term| match term.role {
        Role::Points(points) => format!("{} {} ({:+})", term.name, figure(&term.value), short(points)),
        Role::Tier | Role::Context => format!("{} {}", term.name, figure(&term.value)),
    });
    phrases.collect::<Vec<String>>().join(", ")
}

/// The first tier on which two pods differ, else their scores.
pub fn why_ahead(ahead: &PodDecision, behind: &PodDecision) -> String {
    let tiers = |pod: &PodDecision| {
        pod.terms.iter().filter(|term| term.role == Role::Tier).cloned().collect::<Vec<Term>>()
    };
    let differing = tiers(ahead).into_iter().zip(tiers(behind)).find(|(one, other)| one != other);
    let how = match differing {
        Some((one, other)) => {
            format!("on {}: {} against {}", one.name, figure(&one.value), figure(&other.value))
        }
        None if score(ahead) != score(behind) => {
            format!("on score: {} against {}", short(score(ahead)), short(score(behind)))
        }
        None => "although no term tells them apart".into(),
    };
    format!("{} is ahead of {} {how}", ahead.key(), behind.key())
}

fn score(pod: &PodDecision) -> f64 {
    pod.terms.iter().map(|term| if let Role::Points(points) = term.role { points } else { 0.0 }).sum()
}

/// To three decimals, and never -0.
fn short(number: f64) -> f64 {
    (number * 1000.0).round() / 1000.0 + 0.0
}

/// A term's value with its unit.
#[expect(clippy::cast_possible_truncation, reason = "a float cast saturates")]
pub fn figure(figure: &Figure) -> String {
    match figure {
        Figure::Unknown => "unknown".into(),
        Figure::Flag(flag) => if *flag { "yes" } else { "no" }.into(),
        Figure::Bytes(bytes) => human(*bytes),
        Figure::BytesPerSecond(rate) => format!("{}/s", human(*rate as i64)),
        Figure::Percent(percent) => format!("{}%", short(*percent)),
        Figure::Seconds(seconds) => format!("{} s", short(*seconds)),
        Figure::Number(number) => short(*number).to_string(),
        Figure::Text(text) => text.clone(),
    }
}
