//! The pictures. The Content-Security-Policy allows no inline style, so lengths are attributes in SVG.

mod account;
mod chart;
mod courses;
pub mod export;
pub mod finding;
pub mod fit;
pub mod growth;
pub mod headline;
pub mod memory;
pub mod placement;
pub mod pods;
pub mod rankings;
pub mod replay;

use swapwarden_core::base::api::Level;
use yew::prelude::*;

use crate::words;

/// A level of pressure, in a shape, a colour and words.
fn badge(level: Level, available: Option<i64>) -> Html {
    let (class, name) = words::level(level, available);
    html! { <span class={classes!("level", class)}>{name}</span> }
}

/// A sample of a fill, for a legend.
fn swatch(class: &'static str) -> Html {
    html! { <svg class="swatch" aria-hidden="true"><rect {class} width="100%" height="100%"/></svg> }
}

/// Shows the rest of a list that was cut short.
fn more(shown: usize, all: usize, expanded: &UseStateHandle<bool>) -> Html {
    let expanded = expanded.clone();
    html! {
        if *expanded || shown < all {
            <button class="link" aria-expanded={expanded.to_string()} onclick={let expanded = expanded.clone(); move |_| expanded.set(!*expanded)}>
                {if *expanded { "Show fewer".into() } else { format!("Show all {all} pods") }}
            </button>
        }
    }
}
