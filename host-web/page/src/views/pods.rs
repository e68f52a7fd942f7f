//! Each pod's use against its request and its swap allowance.

use std::rc::Rc;

use playground_model::view::{Pod, View};
use swapwarden_core::base::api::Qos;
use swapwarden_core::base::text::printable;
use yew::prelude::*;

use super::{more, swatch};
use crate::words::{percent, pod_parts, size};

const ROWS: usize = 10;

#[derive(PartialEq, Properties)]
pub struct Props {
    pub view: Rc<View>,
    pub on_pod: Callback<String>,
}

fn bytes(figure: Option<u64>) -> f64 {
    figure.unwrap_or(0) as f64
}

#[component]
pub fn Pods(Props { view, on_pod }: &Props) -> Html {
    let expanded = use_state(|| false);
    let rows = if *expanded { view.pods.len() } else { ROWS };
    let shown =
        || view.pods.iter().enumerate().filter(|(index, _)| *index < rows || view.chosen == Some(*index));
    let largest = |figure: fn(&Pod) -> f64| shown().map(|(_, pod)| figure(pod)).fold(0.0, f64::max);
    let used = largest(|pod| bytes(pod.ram) + bytes(pod.swap));
    // An allowance can dwarf every use. It then runs off the end.
    let whole = largest(|pod| pod.request as f64 + bytes(pod.allowance))
        .min(used * 1.5)
        .max(used)
        .max(largest(|pod| pod.request as f64));
    html! {
        <section class="card" id="pods">
            <div class="card-head">
                <h2>{"What each pod uses, and what it is due"}</h2>
                <ul class="legend">
                    <li>{swatch("resident")}{"RAM"}</li><li>{swatch("swapped")}{"swap"}</li>
                    <li class="thin">{swatch("request")}{"request"}</li><li class="thin">{swatch("allowance")}{"swap allowance"}</li>
                </ul>
            </div>
            if view.pods.is_empty() {
                <p class="hint">{"The node has no pods. Add one under What if."}</p>
            } else {
                <div class="pod heads" aria-hidden="true"><span/><span/><span>{"RAM"}</span><span>{"Swap"}</span><span>{"Request"}</span><span>{"Allowance"}</span></div>
            }
            {for shown().map(|(index, pod)| row(pod, whole, view.chosen == Some(index), on_pod))}
            <div class="card-foot"><span/>{more(rows, view.pods.len(), &expanded)}</div>
        </section>
    }
}

fn row(pod: &Pod, whole: f64, chosen: bool, on_pod: &Callback<String>) -> Html {
    let (key, request) = (pod.key.clone(), pod.request as f64);
    let class = match pod.qos {
        Qos::Guaranteed => "Guaranteed",
        Qos::Burstable => "Burstable",
        Qos::BestEffort => "BestEffort",
    };
    let priority = if pod.priority == 0 { String::new() } else { format!(", priority {}", pod.priority) };
    let (namespace, name) = pod_parts(&pod.key);
    let about = format!("{namespace}{}{class}{priority}", if namespace.is_empty() { "" } else { ", " });
    let grown = (pod.grown >= 1 << 20)
        .then(|| html! { <b class="grown">{format!("▲ {} ", size(Some(pod.grown)))}</b> });
    let figures =
        [("RAM", pod.ram), ("swap", pod.swap), ("request", Some(pod.request)), ("allowance", pod.allowance)];
    html! {
        <button class="pod" aria-pressed={chosen.to_string()} data-pod={pod.key.clone()} title={printable(&pod.key)} onclick={on_pod.reform(move |_| key.clone())}>
            <span class="who"><span class="name">{name}</span><small>{grown}{about}</small></span>
            <svg width="100%" height="20" aria-hidden="true">
                <rect class="resident" width={percent(bytes(pod.ram), whole)} height="12"/>
                <rect class="swapped" x={percent(bytes(pod.ram), whole)} width={percent(bytes(pod.swap), whole)} height="12"/>
                <rect class="request" y="15" width={percent(request, whole)} height="4"/>
                <rect class="allowance" y="15" x={percent(request, whole)} width={percent(bytes(pod.allowance), whole)} height="4"/>
            </svg>
            {for figures.map(|(name, figure)| html! { <span class="figure" data-figure={name} data-bytes={figure.map(|bytes| bytes.to_string())}><span class="mark">{name}{" "}</span>{size(figure)}</span> })}
        </button>
    }
}
