//! A recording as a time chart, with each policy's decisions and a scrubber.

use std::rc::Rc;

use playground_model::view::{Act, Stance, Timeline, Track};
use plotters::prelude::*;
use swapwarden_core::base::api::Level;
use yew::prelude::*;

use super::chart::{self, GUTTER, chart, sample, use_width};
use super::{account, badge, courses, swatch};
use crate::controls::fields::typed;
use crate::words::{self, pod_name, sentence};

const PLOT: i32 = 250;
const LANE: i32 = 30;

#[derive(PartialEq, Properties)]
pub struct Props {
    pub timeline: Rc<Timeline>,
    /// In seconds, so that the thumb stays under the chart's cursor although rounds are unevenly spaced.
    pub now: f64,
    pub on_scrub: Callback<f64>,
    pub on_open: Callback<usize>,
}

#[component]
pub fn ReplayView(Props { timeline, now, on_scrub, on_open }: &Props) -> Html {
    let frame = use_node_ref();
    let width = use_width(&frame);
    let (now, end, round) = (*now, timeline.seconds(usize::MAX), timeline.round_at(*now));
    let Some((seconds, events)) = timeline.rounds.get(round) else { return html!() };
    let oninput = on_scrub.reform(|event: InputEvent| typed(&event).parse().unwrap_or(0.0));
    let time = format!("{seconds:.1} s");
    let tracks = timeline
        .tracks
        .iter()
        .enumerate()
        .map(|(index, track)| (Some(chart::line(index).1), track.policy.clone(), track));
    let tracks: Vec<_> =
        tracks.chain([(None, format!("the agent ({})", timeline.agent.policy), &timeline.agent)]).collect();
    html! {
        <>
            <section class="card" id="replay">
                <h2>{"What each policy sees left, over time"}</h2>
                {for timeline.notes.iter().map(|note| html! { <p class="notice">{sentence(note)}</p> })}
                <ul class="legend">{for tracks.iter().filter(|(class, ..)| class.is_some()).map(|(class, name, _)| html! { <li>{sample(*class)}{name}</li> })}</ul>
                <div ref={frame} class="frame">{time_chart(timeline, now, width)}</div>
                <input id="scrubber" type="range" min="0" step="any" max={end.to_string()} value={now.to_string()} aria-label="Time" aria-valuetext={time.clone()} {oninput}/>
                <ul class="legend">
                    <li><svg class="swatch" aria-hidden="true"><rect class="soft" y="4" width="100%" height="5"/></svg>{"soft pressure"}</li>
                    <li><svg class="swatch" aria-hidden="true"><rect class="hard" width="100%" height="100%"/></svg>{"hard pressure"}</li>
                    <li>{swatch("brake")}{"a brake, from when it is set until its release"}</li>
                    <li><span class="sign bystander">{"▼"}</span>{"evicts"}</li>
                    <li><span class="sign held">{"‖"}</span>{"holds back"}</li>
                    <li><span class="sign">{"┄"}</span>{"after it would have acted otherwise: no longer its future"}</li>
                </ul>
            </section>
            {account::card(timeline, round)}
            <section class="card" id="moment">
                <div class="card-head">
                    <h2>{"At "}{time}<span class="aside">{events.iter().map(|event| sentence(event)).collect::<Vec<_>>().join(" ")}</span></h2>
                    <button id="open-moment" onclick={on_open.reform(move |_| round)}>{"Look at this moment"}</button>
                </div>
                {for tracks.iter().map(|(class, name, track)| stance(sample(*class), name, track, round, *seconds))}
            </section>
            {courses::card(timeline, now, width)}
            <section class="card reasons" id="first-actions">
                <h2>{"When each first acts"}</h2>
                <dl>
                    {for tracks.iter().map(|(_, name, track)| html! {
                        <><dt>{name}</dt><dd>{first_acts(timeline, track)}</dd></>
                    })}
                </dl>
            </section>
        </>
    }
}

fn first_acts(timeline: &Timeline, track: &Track) -> String {
    let brake = timeline.first(track, |stance| words::brakes(&stance.brakes));
    let brake = brake.map(|(at, brakes)| format!("At {at:.1} s: {brakes}."));
    let victim = timeline.first(track, |stance| stance.victim.as_deref());
    let act = victim.map_or(words::act(Act::Hold).into(), |(_, pod)| format!("Evicts {}", pod_name(pod)));
    let action =
        track.first_action.as_ref().map(|(at, why)| format!("At {at:.1} s: {act}. {}", sentence(why)));
    brake.into_iter().chain(action).reduce(|first, then| format!("{first} {then}")).unwrap_or("Never.".into())
}

fn stance(sample: Html, name: &str, track: &Track, round: usize, seconds: f64) -> Html {
    html! {
        <div class="stance" data-policy={name.to_owned()}>
            <h3>{sample}{name}</h3>
            if let Some(Some(Stance { level, available, act, victim, brakes, .. })) = track.stances.get(round) {
                {badge(*level, *available)}
                <span><b>{words::size(*available)}</b>{" left"}</span>
                <span class={classes!("act", victim.is_some().then_some("evicts"))}>
                    {words::act(*act)}{victim.as_ref().map(|pod| format!(" {}", pod_name(pod)))}
                    if track.diverges_at.is_some_and(|at| at < seconds) { <small>{" (not its future)"}</small> }
                </span>
                {words::brakes(brakes).map(|brakes| html! { <span class="act brakes">{brakes}</span> })}
            } else {
                <span class="hint">{"This round only supplies history."}</span>
            }
        </div>
    }
}

fn time_chart(timeline: &Timeline, now: f64, width: u32) -> Html {
    let points = |track: &Track| -> Vec<(f64, f64)> {
        let known = timeline.rounds.iter().zip(&track.stances);
        known
            .filter_map(|((seconds, _), stance)| Some((*seconds, stance.as_ref()?.available?.max(0) as f64)))
            .collect()
    };
    let largest = timeline.tracks.iter().flat_map(points).map(|(_, bytes)| bytes).fold(1.0, f64::max);
    let (unit, name) = chart::unit(largest);
    let end = timeline.rounds.last().map_or(0.0, |(seconds, _)| *seconds).max(1.0);
    let height = PLOT + LANE * i32::try_from(timeline.tracks.len() + 1).unwrap_or(0) + 6;
    chart(
        (width, height.unsigned_abs()),
        "Memory left by each policy's signal, and its decisions, over time",
        |area| {
            let (upper, _) = area.split_vertically(PLOT);
            let mut plot = chart::axes(&upper, (end, " s"), (largest / unit, name))?;
            for (index, track) in timeline.tracks.iter().enumerate() {
                let line = points(track).into_iter().map(|(seconds, bytes)| (seconds, bytes / unit));
                plot.draw_series(LineSeries::new(line, chart::line(index).0))?;
            }
            let x = |seconds: f64| plot.backend_coord(&(seconds, 0.0)).0;
            let tracks = timeline
                .tracks
                .iter()
                .map(|track| (track.policy.as_str(), track))
                .chain([("the agent", &timeline.agent)]);
            let lanes = tracks.zip(0..).map(|((name, track), index): (_, i32)| {
            html! { <g transform={format!("translate(0 {})", PLOT + index * LANE)}>{lane(timeline, name, track, &x)}</g> }
        });
            let now = x(now).to_string();
            Ok(
                html! { <>{for lanes}<line class="cursor" x1={now.clone()} x2={now} y1="0" y2={height.to_string()}/></> },
            )
        },
    )
}

fn lane(timeline: &Timeline, name: &str, track: &Track, x: &dyn Fn(f64) -> i32) -> Html {
    let at = |round: usize| {
        timeline.rounds.get(round).or(timeline.rounds.last()).map_or(GUTTER, |(seconds, _)| x(*seconds))
    };
    let state = |stance: &Option<Stance>| stance.as_ref().map(|stance| (stance.level, stance.act));
    let (mut round, mut spans, mut signs) = (0, Vec::new(), Vec::new());
    for run in track.stances.chunk_by(|a, b| state(a) == state(b)) {
        let (from, to) = (at(round), at(round + run.len()));
        round += run.len();
        let Some((level, act)) = state(&run[0]).filter(|(level, _)| *level != Level::None) else { continue };
        let (class, y, height) =
            if level == Level::Hard { ("hard", "17", "10") } else { ("soft", "20", "4") };
        spans.push(html! { <rect {class} x={from.to_string()} width={(to - from).max(2).to_string()} {y} {height}/> });
        let sign = [(Act::Evict, "bystander", "▼"), (Act::Hold, "held", "‖")]
            .into_iter()
            .find(|(known, ..)| *known == act);
        signs.extend(sign.map(|(_, class, sign)| html! { <text class={classes!("sign", class)} x={from.to_string()} y="15" text-anchor="middle">{sign}</text> }));
    }
    let is_braking =
        |stance: &Option<Stance>| stance.as_ref().is_some_and(|stance| !stance.brakes.is_empty());
    let (mut round, mut brakes) = (0, Vec::new());
    for run in track.stances.chunk_by(|a, b| is_braking(a) == is_braking(b)) {
        let (from, to) = (at(round), at(round + run.len()));
        round += run.len();
        brakes.extend(is_braking(&run[0]).then(|| html! { <rect class="brake" x={from.to_string()} width={(to - from).max(2).to_string()} y="14" height="16"/> }));
    }
    let (end, parting) = (at(usize::MAX), track.diverges_at.map(x));
    html! {
        <>
            {for brakes}
            <text class="lane-name" x={GUTTER.to_string()} y="15">{name}</text>
            <line class="lane thin" x1={GUTTER.to_string()} x2={parting.unwrap_or(end).to_string()} y1="22" y2="22"/>
            if let Some(parting) = parting { <line class="lane thin parted" x1={parting.to_string()} x2={end.to_string()} y1="22" y2="22"/> }
            {for spans}{for signs}
        </>
    }
}
