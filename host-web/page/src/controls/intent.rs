//! The factor of `density`, and the share of the dense pods that is in use at once.

use std::ops::RangeInclusive;

use swapwarden_core::decide::config::MOST_FACTOR;
use swapwarden_core::tools::plan::Intent;
use yew::prelude::*;

use super::fields::{Entry, Field, Track, Unit};
use super::stops;
use crate::scene::Edit;

/// `factor` and `active` are those in force.
pub fn controls(intent: Intent, factor: f64, active: f64, edit: &Callback<Edit>) -> Html {
    let on_entry = |range: RangeInclusive<f64>, set: fn(&mut Intent, f64)| {
        let edit = edit.clone();
        Callback::from(move |Entry { text, slider }| {
            let number = text.trim_end_matches('%').trim().parse().ok().filter(|one| range.contains(one));
            let number = number
                .ok_or_else(|| format!("expected a number from {} to {}", range.start(), range.end()))?;
            edit.emit(Edit::by(slider, move |scene| set(&mut scene.setup.density, number)));
            Ok(())
        })
    };
    let percent = (active * 100.0).round();
    let factors = (2..).map(|halves| f64::from(halves) / 2.0).take_while(|&one| one <= MOST_FACTOR);
    html! {
        <>
            <Field
                id="fit-factor" label="Factor" hint="The pod's request is divided by this."
                text={factor.to_string()} changed={intent.factor.is_some()}
                track={Track { stops: factors.collect(), value: factor, unit: Unit::Plain }}
                on_entry={on_entry(1.0..=MOST_FACTOR, |intent, number| intent.factor = Some(number))}
            />
            <Field
                id="fit-active" label="In use at once" hint="The share of these pods that is active at the busiest time."
                text={format!("{percent}%")} changed={intent.active.is_some()}
                track={Track { stops: stops::percentages(), value: percent, unit: Unit::Percent }}
                on_entry={on_entry(0.0..=100.0, |intent, number| intent.active = Some(number / 100.0))}
            />
        </>
    }
}
