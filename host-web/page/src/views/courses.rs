//! Who grew in a recording and who was steady, with the limit of each brake that the agent set.

use playground_model::view::{Course, Timeline};
use plotters::prelude::*;
use swapwarden_core::base::text::human;
use yew::prelude::*;

use super::chart::{self, BRAKE, STEADY, chart, sample};
use crate::words::pod_name;

const HEIGHT: u32 = 240;

pub fn card(timeline: &Timeline, now: f64, width: u32) -> Html {
    let growers = timeline.courses.iter().enumerate().filter_map(|(index, course)| {
        let grown = human(course.grown?);
        Some(html! { <li data-course="grown">{sample(Some(chart::line(index).1))}{pod_name(&course.subject)}<b>{format!("+{grown}")}</b></li> })
    });
    let has_brakes = timeline.agent.stances.iter().flatten().any(|stance| !stance.brakes.is_empty());
    html! {
        <section class="card" id="courses">
            <h2>{"Who grew, and who was steady"}<span class="aside">{"RAM and swap of each"}</span></h2>
            <ul class="legend">
                {for growers}
                <li data-course="steady">{sample(Some("steady"))}{format!("{} steady pods", timeline.steady_pods)}</li>
                if has_brakes { <li>{sample(Some("brake-limit"))}{"the RAM that the agent's brake allowed"}</li> }
            </ul>
            <div class="frame">{lines(timeline, now, width)}</div>
        </section>
    }
}

fn brake_limits(timeline: &Timeline, course: &Course) -> Vec<Option<u64>> {
    timeline
        .agent
        .stances
        .iter()
        .map(|stance| stance.as_ref()?.brakes.get(&course.subject).copied())
        .collect()
}

fn lines(timeline: &Timeline, now: f64, width: u32) -> Html {
    let colour = |index, course: &Course| if course.grown.is_some() { chart::line(index).0 } else { STEADY };
    let sizes = timeline
        .courses
        .iter()
        .enumerate()
        .rev()
        .map(|(index, course)| (course.sizes.clone(), colour(index, course)));
    let series: Vec<_> =
        sizes.chain(timeline.courses.iter().map(|course| (brake_limits(timeline, course), BRAKE))).collect();
    let largest =
        series.iter().flat_map(|(sizes, _)| sizes).flatten().max().map_or(1.0, |&bytes| bytes.max(1) as f64);
    let (unit, name) = chart::unit(largest);
    chart((width, HEIGHT), "The size of each pod over time", |area| {
        let mut plot =
            chart::axes(area, (timeline.seconds(usize::MAX).max(1.0), " s"), (largest / unit, name))?;
        for (sizes, colour) in &series {
            let points: Vec<Option<(f64, f64)>> = timeline
                .rounds
                .iter()
                .zip(sizes)
                .map(|((seconds, _), bytes)| Some((*seconds, (*bytes)? as f64 / unit)))
                .collect();
            for run in points.split(Option::is_none).filter(|run| !run.is_empty()) {
                plot.draw_series(LineSeries::new(run.iter().flatten().copied(), *colour))?;
            }
        }
        let now = plot.backend_coord(&(now, 0.0)).0.to_string();
        Ok(html! { <line class="cursor" x1={now.clone()} x2={now} y1="0" y2={(HEIGHT - 26).to_string()}/> })
    })
}
