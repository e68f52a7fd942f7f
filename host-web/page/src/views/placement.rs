//! The terms that placed the chosen pod, by each policy.

use playground_model::view::{Placement, View};
use swapwarden_core::base::api::{Role, Term};
use swapwarden_core::base::text::printable;
use swapwarden_core::decide::explain::figure;
use yew::prelude::*;

use crate::words::{pod_name, sentence};

pub fn placement(view: &View) -> Html {
    let Some(chosen) = view.chosen else { return html!() };
    let rows = view.rulings.iter().filter_map(|(name, ruling)| {
        let ruling = ruling.as_ref().ok()?;
        let (_, place, _) = ruling.order.iter().find(|(pod, ..)| *pod == chosen)?;
        Some(row(name, place, ruling.placement.as_ref()?))
    });
    html! {
        <section class="card" id="placement">
            <h2>{"Why "}<em>{pod_name(&view.pods[chosen].key)}</em>{" has its place"}</h2>
            <p class="hint">{"Steps apply from left to right: the first one on which two pods differ orders them. Points settle the rest."}</p>
            {for rows}
        </section>
    }
}

fn row(policy: &str, place: &str, placement: &Placement) -> Html {
    let of_role = |wanted: fn(&Role) -> bool| placement.terms.iter().filter(move |term| wanted(&term.role));
    let context =
        of_role(|role| *role == Role::Context).map(|term| format!("{} {}", term.name, figure(&term.value)));
    let limits = placement.limits.iter().map(|limit| format!("swap limit of {limit}"));
    let context: Vec<String> = context.chain(limits).collect();
    html! {
        <div class="why" data-policy={policy.to_owned()}>
            <h3>{policy}<span>{"place "}<b>{place}</b></span></h3>
            <div>
                <p>{sentence(&placement.reason)}</p>
                <ul class="terms">{for of_role(|role| *role != Role::Context).map(term)}</ul>
                if let Some(comparison) = &placement.comparison { <p class="hint">{printable(comparison)}{"."}</p> }
                <p class="hint">{sentence(&context.join("; "))}</p>
            </div>
        </div>
    }
}

fn term(term: &Term) -> Html {
    html! {
        <li class={if term.role == Role::Tier { "tier" } else { "points" }}>
            {printable(&term.name)}{" "}<b>{printable(&figure(&term.value))}</b>
            if let Role::Points(points) = term.role { <span>{format!("{:+.1} points", points + 0.0)}</span> }
        </li>
    }
}
