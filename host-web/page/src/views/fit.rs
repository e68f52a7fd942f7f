//! "Fit more": how many more of the chosen pod each size of swap makes room for, and what is hot and cold.

use std::rc::Rc;

use playground_model::view::{Copies, Fit, View, Warmth};
use plotters::prelude::*;
use swapwarden_core::base::text::{human, printable};
use swapwarden_core::tools::plan::Intent;
use yew::prelude::*;

use super::chart::{self, chart, sample, use_width};
use super::{more, swatch};
use crate::controls::fields::typed;
use crate::controls::intent;
use crate::controls::pod::chooser;
use crate::scene::Edit;
use crate::words::{percent, pod_name};

const ROWS: usize = 10;
const HEIGHT: u32 = 230;
const ASSUMPTIONS: [&str; 4] = [
    "The pod and its like are under density. The factor is your config's, or else the largest that the node carries. The other pods stay in RAM.",
    "A dense pod that is in use needs all its memory. The rest keep only their hot memory in RAM.",
    "The node is full where its RAM or swap runs out, or where the scheduler would refuse the pod.",
    "Where nothing has measured an idle pod, the low end takes a tenth of it as hot, and the high end a fiftieth.",
];

#[derive(PartialEq, Properties)]
pub struct Props {
    pub fit: Rc<Fit>,
    pub view: Rc<View>,
    pub intent: Intent,
    /// How often the scene was replaced as a whole.
    pub jumps: usize,
    pub edit: Callback<Edit>,
    pub on_pod: Callback<String>,
}

fn count(least: u64, most: u64) -> String {
    if least == most { most.to_string() } else { format!("{least} to {most}") }
}

#[component]
pub fn FitView(Props { fit, view, intent, jumps, edit, on_pod }: &Props) -> Html {
    let frame = use_node_ref();
    let width = use_width(&frame);
    let (slid, expanded) = (use_state_eq(|| None::<u64>), use_state(|| false));
    use_effect_with((view.node.swap, *jumps), {
        let slid = slid.clone();
        move |_| slid.set(None)
    });
    let wanted = slid.or(view.node.swap).unwrap_or(0);
    let nearest = fit.copies.iter().enumerate().min_by_key(|(_, one)| one.swap.abs_diff(wanted));
    let Some((stop, &Copies { swap, least, most, factor })) = nearest else { return html!() };
    let Copies { least: without_least, most: without_most, .. } = fit.copies[0];
    let oninput = {
        let fit = fit.clone();
        move |event: InputEvent| {
            slid.set(typed(&event).parse().ok().and_then(|stop: usize| Some(fit.copies.get(stop)?.swap)))
        }
    };
    let rows = if *expanded { fit.pods.len() } else { ROWS };
    let whole = fit.pods.first().map_or(1.0, |pod| pod.hot as f64 + pod.cold as f64 + pod.unknown as f64);
    let shown = fit.pods.iter().enumerate().filter(|(index, pod)| *index < rows || pod.key == fit.pod);
    html! {
        <>
            <section class="card" id="fit">
                <div class="card-head">
                    <h2>
                        {format!("With {} swap, ", if swap == 0 { "no".into() } else { format!("{} of", human(swap)) })}<b id="copies">{count(least, most)}</b>{" more of "}<em>{pod_name(&fit.pod)}</em>{" would fit"}
                        <span class="tag">{"A model, not a measurement"}</span>
                    </h2>
                    <label class="row">{"Pod"}{chooser("copied-pod", view, on_pod.clone())}</label>
                </div>
                <p class="hint">{format!("With no swap, {} would. Drag the slider to try another size.", count(without_least, without_most))}</p>
                <div ref={frame} class="frame">{curve(fit, swap, width)}</div>
                <input id="fit-swap" type="range" min="0" max={(fit.copies.len() - 1).to_string()} value={stop.to_string()} aria-label="Swap" aria-valuetext={human(swap)} {oninput}/>
                if fit.copies.iter().any(|one| one.least != one.most) {
                    <ul class="legend">
                        <li>{sample(Some(chart::line(4).1))}{"if an idle pod keeps a tenth in RAM"}</li>
                        <li>{sample(Some(chart::line(3).1))}{"if it keeps a fiftieth"}</li>
                    </ul>
                }
                <div class="intent">{intent::controls(*intent, factor, fit.active, edit)}</div>
            </section>
            <section class="card" id="warmth">
                <div class="card-head">
                    <h2>{"Hot and cold memory"}</h2>
                    <ul class="legend"><li>{swatch("hot")}{"hot"}</li><li>{swatch("cold")}{"cold"}</li><li>{swatch("others")}{"not measured"}</li></ul>
                </div>
                <div class="pod heads" aria-hidden="true"><span/><span/><span>{"Hot"}</span><span>{"Cold"}</span><span>{"Unknown"}</span></div>
                {for shown.map(|(_, pod)| row(pod, whole, pod.key == fit.pod, on_pod))}
                <div class="card-foot">
                    <p class="hint">{"Offloading measures what is hot: the memory that a pod reads back when it is pushed out."}</p>
                    {more(rows, fit.pods.len(), &expanded)}
                </div>
            </section>
            <section class="card">
                <h2>{"What the model assumes"}</h2>
                <ul class="plain">{for ASSUMPTIONS.map(|text| html! { <li>{text}</li> })}</ul>
            </section>
        </>
    }
}

fn row(pod: &Warmth, whole: f64, chosen: bool, on_pod: &Callback<String>) -> Html {
    let (key, mut start) = (pod.key.clone(), 0.0);
    let parts =
        [("hot", "hot", pod.hot), ("cold", "cold", pod.cold), ("others", "not measured", pod.unknown)];
    let bars = parts.map(|(class, _, bytes)| {
        start += bytes as f64;
        html! { <rect {class} x={percent(start - bytes as f64, whole)} width={percent(bytes as f64, whole)} height="14"/> }
    });
    html! {
        <button class="pod" aria-pressed={chosen.to_string()} data-pod={pod.key.clone()} title={printable(&pod.key)} onclick={on_pod.reform(move |_| key.clone())}>
            <span class="who"><span class="name">{pod_name(&pod.key)}</span></span>
            <svg width="100%" height="14" aria-hidden="true">{for bars}</svg>
            {for parts.map(|(_, name, bytes)| html! { <span class="figure" data-figure={name} data-bytes={bytes.to_string()}><span class="mark">{name}{" "}</span>{human(bytes)}</span> })}
        </button>
    }
}

fn curve(fit: &Fit, swap: u64, width: u32) -> Html {
    let largest = fit.copies.last().map_or(1, |one| one.swap).max(1) as f64;
    let most = fit.copies.iter().map(|one| one.most).max().unwrap_or(0).max(5) as f64;
    let (unit, name) = chart::unit(largest);
    chart((width, HEIGHT), "How many more pods fit, by the size of swap", |area| {
        let mut plot = chart::axes(area, (largest / unit, name), (most, ""))?;
        plot.draw_series(LineSeries::new(
            fit.copies.iter().map(|one| (one.swap as f64 / unit, one.most as f64)),
            chart::line(3).0,
        ))?;
        plot.draw_series(LineSeries::new(
            fit.copies.iter().map(|one| (one.swap as f64 / unit, one.least as f64)),
            chart::line(4).0,
        ))?;
        let now = plot.backend_coord(&(swap as f64 / unit, 0.0)).0.to_string();
        Ok(html! { <line class="cursor" x1={now.clone()} x2={now} y1="0" y2={(HEIGHT - 26).to_string()}/> })
    })
}
