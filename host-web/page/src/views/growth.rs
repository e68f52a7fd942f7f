//! "Grow this pod": at what size each policy fires, and whom it takes.

use std::rc::Rc;

use playground_model::view::{Event, Growth, Step, View};
use plotters::prelude::*;
use swapwarden_core::base::text::{human, printable};
use yew::prelude::*;

use super::chart::{self, AXIS, GRID, chart, use_width};
use crate::controls::pod::chooser;
use crate::words::{pod_name, sentence};

const LANE: i32 = 52;
const ASSUMPTIONS: [&str; 6] = [
    "The pod's largest container gains memory that it keeps. Every other pod stays as it is.",
    "Growth is slow: a policy is told that it took five minutes, and every grace period runs out. On a fast leak, one that watches rates would fire earlier.",
    "The kernel drops page cache first. With 64Mi of RAM left, it swaps from every container that has allowance, in proportion, at no cost. When it cannot, its OOM killer strikes.",
    "An evicted pod frees all of its memory at once, and does not come back. Stalls end with it, and nothing is read back from swap.",
    "swapwarden's guard rails apply to every policy, but for the budget of evictions a minute.",
    "Sizes are found by halving the range, which takes it that a policy that fires at one size fires at every larger one.",
];

#[derive(PartialEq, Properties)]
pub struct Props {
    pub growth: Rc<Growth>,
    pub view: Rc<View>,
    pub on_pod: Callback<String>,
}

#[component]
pub fn GrowthView(Props { growth, view, on_pod }: &Props) -> Html {
    let frame = use_node_ref();
    let width = use_width(&frame);
    html! {
        <>
            <section class="card" id="growth">
                <div class="card-head">
                    <h2>{"If "}<em>{pod_name(&growth.pod)}</em>{format!(" grows from {}", human(growth.from))}<span class="tag">{"A model, not a measurement"}</span></h2>
                    <label class="row">{"Pod"}{chooser("grown-pod", view, on_pod.clone())}</label>
                </div>
                <div ref={frame} class="frame">{lanes(growth, width)}</div>
                <ul class="legend">
                    <li><span class="sign bystander">{"✕"}</span>{"another pod is evicted"}</li>
                    <li><span class="sign cause">{"●"}</span>{"the growing pod is evicted"}</li>
                    <li><span class="sign held">{"‖"}</span>{"held back"}</li>
                    <li><span class="sign killed">{"▲"}</span>{"the kernel's OOM killer"}</li>
                </ul>
            </section>
            <section class="card">
                <h2>{"One after another"}</h2>
                {for growth.stories.iter().map(|(policy, story)| html! {
                    <div class="why" data-policy={policy.clone()}>
                        <h3>{policy}</h3>
                        {match story {
                            Ok(steps) => html! { <ol class="steps">{for steps.iter().map(|one| step(one, &growth.pod))}</ol> },
                            Err(cause) => html! { <p class="invalid">{printable(cause)}</p> },
                        }}
                    </div>
                })}
            </section>
            <section class="card">
                <h2>{"What the model assumes"}</h2>
                <ul class="plain">{for ASSUMPTIONS.map(|text| html! { <li>{text}</li> })}</ul>
            </section>
        </>
    }
}

/// A step's class and sign, if it is marked on the chart.
fn sign(event: &Event, grown: &str) -> Option<(&'static str, &'static str)> {
    match event {
        Event::Evict(pod) if pod == grown => Some(("cause", "●")),
        Event::Evict(_) => Some(("bystander", "✕")),
        Event::Hold => Some(("held", "‖")),
        Event::OutOfMemory => Some(("killed", "▲")),
        Event::Calm | Event::Unfinished => None,
    }
}

fn step(step: &Step, grown: &str) -> Html {
    let what = match &step.event {
        Event::Evict(pod) => format!("Evicts {}", pod_name(pod)),
        Event::Hold => "Holds back".into(),
        Event::Calm => "The node is calm".into(),
        Event::OutOfMemory => "The kernel's OOM killer strikes".into(),
        Event::Unfinished => "And so on".into(),
    };
    let sign = sign(&step.event, grown);
    html! {
        <li>
            <span class="at">{sign.map(|_| format!("at {}", human(step.size))).unwrap_or_default()}</span>
            <span class={classes!("sign", sign.map(|(class, _)| class))} aria-hidden="true">{sign.map_or("✓", |(_, sign)| sign)}</span>
            <span><b>{what}</b><small>{sentence(&step.reason)}</small></span>
        </li>
    }
}

fn outcome(steps: &[Step], grown: &str) -> String {
    let others = steps.iter().filter(|step| matches!(&step.event, Event::Evict(pod) if pod != grown)).count();
    let killed = steps.iter().any(|step| step.event == Event::OutOfMemory);
    match (others, killed) {
        (0, false) => "no other pod lost".into(),
        (0, true) => "the kernel kills first".into(),
        (1, _) => "1 other pod lost".into(),
        _ => format!("{others} other pods lost"),
    }
}

fn lanes(growth: &Growth, width: u32) -> Html {
    let stories = || growth.stories.iter().filter_map(|(policy, story)| Some((policy, story.as_ref().ok()?)));
    let largest =
        stories().flat_map(|(_, steps)| steps).map(|step| step.size).fold(growth.from, u64::max) as f64;
    let (unit, name) = chart::unit(largest);
    let from = growth.from as f64;
    let end = largest + ((largest - from) * 0.04).max(unit * 0.05).max(1_048_576.0);
    let height = LANE * i32::try_from(stories().count()).unwrap_or(0) + 52;
    chart((width, height.unsigned_abs()), "The growing pod's size at each eviction, by policy", |area| {
        let mut plot = ChartBuilder::on(area)
            .margin_left(10)
            .margin_bottom(4)
            .margin_right(20)
            .x_label_area_size(44)
            .build_cartesian_2d(from / unit..end / unit, 0.0..1.0)?;
        let mut mesh = plot.configure_mesh();
        mesh.disable_y_mesh()
            .disable_y_axis()
            .max_light_lines(0)
            .x_labels(width as usize / 80)
            .axis_style(AXIS)
            .bold_line_style(GRID);
        mesh.x_desc("the growing pod's RAM and swap")
            .x_label_formatter(&|value| chart::tick(*value, name))
            .draw()?;
        let x = |bytes: u64| plot.backend_coord(&(bytes as f64 / unit, 0.0)).0;
        let lanes = stories().zip(0..).map(|((policy, steps), lane): (_, i32)| {
            let marked = || steps.iter().filter_map(|step| Some((step.size, sign(&step.event, &growth.pod)?)));
            // Signs that would overlap stand side by side, ending where the last one belongs.
            let mut limit = i32::MAX;
            let mut signs: Vec<Html> = Vec::new();
            for (size, (class, sign)) in marked().rev() {
                limit = x(size).min(limit - 13);
                signs.push(html! { <text class={classes!("sign", class)} x={limit.to_string()} y="39" text-anchor="middle">{sign}</text> });
            }
            let last = marked().map(|(size, _)| size).max().unwrap_or(growth.from);
            html! {
                <g transform={format!("translate({} {})", 0, lane * LANE)}>
                    <text class="lane-name" x="10" y="20">{policy}<tspan dx="8">{outcome(steps, &growth.pod)}</tspan></text>
                    <line class="lane" x1="10" x2={x(last).to_string()} y1="34" y2="34"/>
                    <g transform={format!("translate({} 0)", (10 - limit).max(0))}>{for signs}</g>
                </g>
            }
        });
        Ok(lanes.collect())
    })
}
