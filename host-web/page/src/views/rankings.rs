//! The policies side by side: whether each fires, and its order.

use std::collections::BTreeSet;
use std::rc::Rc;

use playground_model::view::{Act, Ruling, View};
use swapwarden_core::base::api::Description;
use swapwarden_core::base::text::{human, printable};
use swapwarden_core::decide::config::DEFAULT_POLICY;
use yew::prelude::*;

use super::{badge, more};
use crate::scene::Edit;
use crate::words::{self, percent, pod_name, sentence};

const ROWS: usize = 6;

#[derive(PartialEq, Properties)]
pub struct Props {
    pub view: Rc<View>,
    pub policies: Rc<[Description]>,
    pub hidden: BTreeSet<String>,
    /// Each policy that overstayed its deadline, with a message.
    pub stopped: Vec<(String, String)>,
    pub on_pod: Callback<String>,
    pub edit: Callback<Edit>,
}

#[component]
pub fn Rankings(props: &Props) -> Html {
    let view = &props.view;
    let expanded = use_state(|| false);
    let rows = if *expanded { view.pods.len() } else { ROWS };
    let decided = || view.rulings.iter().filter_map(|(name, ruling)| Some((name, ruling.as_ref().ok()?)));
    let reference = decided().find(|(name, _)| *name == DEFAULT_POLICY).or(decided().next_back());
    let mut places = vec![0; view.pods.len()];
    for (pod, place, _) in reference.iter().flat_map(|(_, ruling)| &ruling.order) {
        places[*pod] = number(place);
    }
    let rulings = view.rulings.iter().map(|(name, ruling)| (name, ruling.as_ref()));
    let columns = rulings.chain(props.stopped.iter().map(|(name, why)| (name, Err(why)))).map(|(name, ruling)| {
        let summary = props.policies.iter().find(|policy| policy.name == *name).map(|policy| printable(&policy.summary));
        html! {
            <article key={name.as_str()} class={classes!("ranking", (name == DEFAULT_POLICY).then_some("default"))} data-policy={name.clone()}>
                <h3 title={summary}>{name}if name == DEFAULT_POLICY { <span class="tag">{"default"}</span> }</h3>
                {match ruling {
                    Ok(ruling) => column(props, ruling, &places, rows),
                    Err(cause) => html! { <p class="invalid">{printable(cause)}</p> },
                }}
            </article>
        }
    });
    html! {
        <section class="card" id="rankings">
            <div class="card-head">
                <h2>{"Who goes first"}</h2>
                <fieldset class="toggles"><legend>{"Policies to compare"}</legend>{for props.policies.iter().map(|policy| toggle(props, &policy.name))}</fieldset>
            </div>
            <div class="columns">{for columns}</div>
            <div class="card-foot">
                <p class="hint">
                    <span class="offender">{"●"}</span>{" offender, by that policy"}
                    if let Some((name, _)) = reference { <span class="shift">{"▲▼"}</span>{format!(" places earlier or later than by {name}")} }
                </p>
                {more(rows, view.pods.len(), &expanded)}
            </div>
            <details class="reasons">
                <summary>{"Why each policy fires, or does not"}</summary>
                <dl>
                    {for decided().map(|(name, ruling)| html! {
                        <>
                            <dt>{name}</dt>
                            <dd>{sentence(&ruling.pressure_reason)}if ruling.act != Act::None { {format!(" {}: {}.", words::act(ruling.act), printable(&ruling.act_reason))} }</dd>
                        </>
                    })}
                </dl>
            </details>
        </section>
    }
}

fn number(place: &str) -> i64 {
    place.trim_start_matches('=').parse().unwrap_or(0)
}

fn toggle(props: &Props, name: &str) -> Html {
    let (shown, policy) = (!props.hidden.contains(name), name.to_owned());
    let onchange = props.edit.reform(move |_| {
        let policy = policy.clone();
        Edit::once(move |scene| _ = scene.hidden.remove(&policy) || scene.hidden.insert(policy))
    });
    html! { <label><input id={format!("show-{name}")} type="checkbox" checked={shown} {onchange}/>{name}</label> }
}

fn column(props: &Props, ruling: &Ruling, reference: &[i64], rows: usize) -> Html {
    let view = &props.view;
    // The chosen pod and the victim show however far down they are.
    let shown = ruling
        .order
        .iter()
        .enumerate()
        .filter(|(at, (pod, ..))| *at < rows || [view.chosen, ruling.first].contains(&Some(*pod)));
    let rows = shown.map(|(at, (index, place, offender))| {
        let (pod, shift) = (&view.pods[*index], reference[*index] - number(place));
        let (namespace, name) = words::pod_parts(&pod.key);
        let (key, victim) = (pod.key.clone(), ruling.act == Act::Evict && ruling.first == Some(*index));
        html! {
            <li class={classes!(victim.then_some("victim"), pod.protected.then_some("protected"), (at > rows).then_some("apart"))}>
                <button aria-pressed={(view.chosen == Some(*index)).to_string()} title={printable(&pod.key)} onclick={props.on_pod.reform(move |_| key.clone())}>
                    <span class="place">{place}</span>
                    <span class="who"><span class="name">{name}</span><small>{namespace}</small></span>
                    if *offender { <span class="offender" role="img" aria-label="offender">{"●"}</span> }
                    if pod.protected {
                        <span class="shift">{"protected"}</span>
                    } else if shift != 0 {
                        <span class="shift">{if shift > 0 { "▲" } else { "▼" }}{shift.abs()}</span>
                    }
                </button>
            </li>
        }
    });
    let victim = ruling.first.filter(|_| ruling.act == Act::Evict).map(|pod| pod_name(&view.pods[pod].key));
    html! {
        <>
            {badge(ruling.level, ruling.available)}
            {gauge(ruling)}
            <p class={classes!("act", victim.is_some().then_some("evicts"))} title={sentence(&ruling.act_reason)}>{words::act(ruling.act)}{victim.map(|name| format!(" {name}"))}</p>
            {words::brakes(&ruling.brakes).map(|brakes| html! { <p class="act brakes" title={brakes.clone()}>{brakes}</p> })}
            <ol>{for rows}</ol>
        </>
    }
}

/// What is left by the policy's own signal, with a tick where it fires.
fn gauge(ruling: &Ruling) -> Html {
    let whole = ruling.capacity.unwrap_or(0) as f64;
    let threshold = ruling.threshold.filter(|&bytes| bytes > 0);
    html! {
        <div class="gauge" title={sentence(&ruling.pressure_reason)}>
            <svg width="100%" height="12" aria-hidden="true">
                <rect class="track" y="3" width="100%" height="6"/>
                <rect class={words::level(ruling.level, ruling.available).0} y="3" width={percent(ruling.available.unwrap_or(0) as f64, whole)} height="6"/>
                if let Some(bytes) = threshold { <rect class="tick" x={percent(bytes as f64, whole)} width="2" height="12"/> }
            </svg>
            <p><b>{words::size(ruling.available)}</b>{" left"}<span>{threshold.map_or("no threshold".into(), |bytes| format!("fires at {}", human(bytes)))}</span></p>
        </div>
    }
}
