//! `replay`.

use k8s_openapi::jiff::Timestamp;
use swapwarden_core::base::api::{Cause, Level};
use swapwarden_core::base::text::{first_few, human};
use swapwarden_core::decide::config::Mode;
use swapwarden_core::decide::decision::Action;
use swapwarden_core::tools::replay::{Event, FirstAction, Moment, Outcome, Replay, RunnerUp, Stance};

use super::size;
use super::table::{BAD, Cell, FAINT, STRONG, Table, WARN};

/// Between changes, the table shows about this many rows.
const STEADY_ROWS: f64 = 12.0;

/// Each policy's first action, then the rounds in which something changed.
pub fn timeline(replay: &Replay) -> String {
    let length = replay.timeline.last().map_or(0.0, |moment| moment.seconds);
    let start = replay.timeline.first().and_then(|moment| moment.unix_time);
    let acted = replay.agent.mode == Mode::Enforce;
    let mut text = format!(
        "{}: {} rounds over {length:.1} s{}\n\n",
        Cell::new(replay.node.as_deref().unwrap_or("node")),
        replay.timeline.len(),
        start.and_then(date).map_or(String::new(), |date| format!(", from {date}"))
    );
    let agent = format!(
        "The agent ({}, {})",
        replay.agent.policy,
        if acted { "enforcing" } else { "only observing" }
    );
    text += &first_action(&agent, replay.agent.first_action.as_ref());
    for outcome in &replay.policies {
        text += &first_action(&format!("Policy {}", outcome.policy), outcome.first_action.as_ref());
        text += &format!("  {}\n", comparison(outcome));
    }

    let policies = replay.policies.iter().map(|outcome| outcome.policy.to_uppercase());
    let figures = replay.victim.iter().flat_map(|_| [">RAM".into(), ">SWAP".into()]);
    let first = ["UTC", ">TIME", "AGENT"].map(String::from).into_iter();
    let headings = first.chain(policies).chain(figures).chain(["WHAT HAPPENED".into()]);
    let mut table = Table::new(headings);
    let mut shown: Option<&Moment> = None;
    for (index, moment) in replay.timeline.iter().enumerate() {
        let is_news = shown.is_none_or(|shown| {
            moment.seconds - shown.seconds >= length / STEADY_ROWS || outline(moment) != outline(shown)
        });
        if !is_news && moment.events.is_empty() && index + 1 < replay.timeline.len() {
            continue;
        }
        shown = Some(moment);
        let policies = replay.policies.iter().enumerate().map(|(index, outcome)| {
            let diverged = outcome.diverges_at_seconds.is_some_and(|seconds| moment.seconds > seconds);
            moment.policies.get(index).map_or(Cell::styled("lead-in", FAINT), |one| stance(one, diverged))
        });
        let time = Cell::new(format!("{:.1} s", moment.seconds));
        let events = Cell::new(first_few(moment.events.iter().map(Event::to_string)));
        let figures = replay.victim.iter().flat_map(|_| match moment.victim {
            Some(held) => [held.ram_bytes, held.swap_bytes].map(size),
            None => ["-", "-"].map(Cell::new),
        });
        let first =
            [Cell::new(clock(moment.unix_time).unwrap_or("?".into())), time, stance(&moment.agent, false)];
        table.row(first.into_iter().chain(policies).chain(figures).chain([events]));
    }
    text += &format!(
        "\n{table}\nEach cell has the headroom by that policy's own signal, the level and the action.\n"
    );
    if let Some(victim) = &replay.victim {
        text += &format!("RAM and SWAP are those of {}.\n", Cell::new(victim.key()));
    }
    if replay.policies.iter().any(|outcome| outcome.diverges_at_seconds.is_some()) {
        text += "In (brackets): after the policy's first differing eviction. The node went another way, so this is no\n\
                 longer that policy's future.\n";
    }
    text
}

/// A time in UTC, to the second.
#[expect(clippy::cast_possible_truncation, reason = "whole seconds are wanted")]
fn date(unix_time: f64) -> Option<Timestamp> {
    Timestamp::from_second(unix_time as i64).ok()
}

fn clock(unix_time: Option<f64>) -> Option<String> {
    Some(date(unix_time?)?.strftime("%H:%M:%S").to_string())
}

fn runner_up(pod: &RunnerUp) -> String {
    let [ram, swap] =
        [pod.footprint.ram_bytes, pod.footprint.swap_bytes].map(|bytes| bytes.map_or("?".into(), human));
    let reason = pod.reason.as_ref().map_or(String::new(), |reason| format!("; {reason}"));
    let words = format!(
        "{}/{}: request {}, RAM {ram}, swap {swap}{reason}",
        pod.namespace,
        pod.name,
        human(pod.request_bytes)
    );
    format!("  Next in line: {}.\n", Cell::new(words))
}

fn first_action(who: &str, first: Option<&FirstAction>) -> String {
    let who = Cell::styled(who, STRONG);
    let Some(FirstAction { seconds, unix_time, action, reason, passed_over, runners_up }) = first else {
        return format!("{who} takes no action.\n");
    };
    let what = match action {
        Action::Evict { victim } => format!("evicts {}", victim.key()),
        _ => "holds back".into(),
    };
    let time = clock(*unix_time).map_or(String::new(), |clock| format!(" ({clock} UTC)"));
    let mut text =
        format!("{who} {} at {seconds:.1} s{time}.\n  Why: {}.\n", Cell::new(what), Cell::new(reason));
    if !passed_over.is_empty() {
        let pods = passed_over.iter().map(|pod| format!("{}/{} ({})", pod.namespace, pod.name, pod.reason));
        text += &format!("  Passed over: {}.\n", Cell::new(first_few(pods)));
    }
    text.extend(runners_up.iter().map(runner_up));
    text
}

fn comparison(outcome: &Outcome) -> String {
    let Outcome { rounds, matching_rounds, .. } = *outcome;
    let exact = format!("It decides exactly as the agent did in all {rounds} rounds replayed.");
    let diverges = outcome.diverges_at_seconds.map(|seconds| {
        format!("Its evictions first differ from what happened at {seconds:.1} s: the rest is no longer its future.")
    });
    match diverges {
        _ if rounds == 0 => "The recording is too short to replay.".into(),
        Some(diverges) if matching_rounds == rounds => format!("{exact} {diverges}"),
        Some(diverges) => diverges,
        None if matching_rounds == rounds => exact,
        None => "Its evictions are those that happened.".into(),
    }
}

fn outline(moment: &Moment) -> Vec<(Level, &Action, usize)> {
    [&moment.agent]
        .into_iter()
        .chain(&moment.policies)
        .map(|stance| (stance.level, &stance.action, stance.brakes.len()))
        .collect()
}

fn stance(stance: &Stance, diverged: bool) -> Cell {
    let headroom = stance.available_bytes.map_or("?".into(), human);
    let action = match (&stance.action, stance.cause) {
        (Action::None, _) => String::new(),
        (Action::Wait, _) => ", wait".into(),
        (Action::Hold { .. }, Some(Cause::Balloon)) => ", hold: balloon".into(),
        (Action::Hold { hold }, _) => format!(", hold: {}", hold.as_str()),
        (Action::Evict { victim }, _) => format!(", {} {}", victim.method.as_str(), victim.name),
    };
    let names = stance.brakes.keys().map(|key| key.rsplit('/').next().unwrap_or(key));
    let brakes =
        if stance.brakes.is_empty() { String::new() } else { format!(", brake {}", first_few(names)) };
    let text = format!(
        "{headroom} {}{brakes}{action}",
        if stance.level == Level::None { "calm" } else { stance.level.as_str() }
    );
    match (&stance.action, stance.level) {
        _ if diverged => Cell::styled(format!("({text})"), FAINT),
        (Action::Evict { .. }, _) => Cell::styled(text, BAD),
        (_, Level::None) => Cell::new(text),
        _ => Cell::styled(text, WARN),
    }
}
