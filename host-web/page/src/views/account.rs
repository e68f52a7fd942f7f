//! The account of blame: who took the memory since when.

use playground_model::view::Timeline;
use swapwarden_core::base::text::human;
use swapwarden_core::decide::account::{Account, Charge};
use yew::prelude::*;

use super::swatch;
use crate::words::{percent, pod_name};

const ROWS: usize = 10;

/// That of the first policy which keeps one in this round or, where the shortage has passed, in the last before it.
pub fn card(timeline: &Timeline, round: usize) -> Html {
    let found = (0..=round).rev().find_map(|round| {
        timeline.tracks.iter().find_map(|track| {
            Some((
                timeline.seconds(round),
                &track.policy,
                track.stances.get(round)?.as_ref()?.account.as_ref()?,
            ))
        })
    });
    let Some((until, policy, Account { seconds, charges })) = found else { return html!() };
    let sum = |charges: &[Charge]| charges.iter().map(|one| one.bytes).fold(0, u64::saturating_add);
    let (shown, rest) = charges.split_at(charges.len().min(ROWS));
    let largest = charges.first().map_or(1.0, |one| one.bytes as f64);
    html! {
        <section class="card" id="account">
            <div class="card-head">
                <h2>
                    {"Who took the memory"}
                    <span class="aside">{format!("{} in the {seconds:.0} s up to {until:.1} s, by {policy}", human(sum(charges)))}</span>
                </h2>
                <ul class="legend"><li>{swatch("hot")}{"may go for it"}</li><li>{swatch("others")}{"stays"}</li></ul>
            </div>
            {for shown.iter().map(|charge| row(charge, largest))}
            <p class="hint">
                if !rest.is_empty() { {format!("{} more took {} together. ", rest.len(), human(sum(rest)))} }
                {"A pod is charged with what it gains above its own earlier peak, once it is over its request."}
            </p>
        </section>
    }
}

fn row(Charge { pod, bytes, is_offender }: &Charge, largest: f64) -> Html {
    let name = pod.as_deref().map_or("outside the pods".into(), pod_name);
    html! {
        <div class="pod" data-charged={name.clone()}>
            <span class="who"><span class="name">{name}</span></span>
            <svg width="100%" height="14" aria-hidden="true">
                <rect class={if *is_offender { "hot" } else { "others" }} width={percent(*bytes as f64, largest)} height="14"/>
            </svg>
            <span class="figure">{format!("+{}", human(*bytes))}</span>
            <span class="figure">{if *is_offender { "may go" } else { "stays" }}</span>
        </div>
    }
}
