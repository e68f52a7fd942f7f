//! What the page has found, in a line: whether the node is short, and what the kubelet and the agent do about it.

use playground_model::view::{Act, Ruling, Timeline, View};
use swapwarden_core::base::api::Level;
use swapwarden_core::base::text::human;
use swapwarden_core::decide::config::DEFAULT_POLICY;
use yew::prelude::*;

use crate::words::pod_name;

fn subject(policy: &str) -> String {
    match policy {
        "kubelet" => "The kubelet".into(),
        DEFAULT_POLICY => "swapwarden".into(),
        other => other.into(),
    }
}

fn state(level: Level, available: Option<i64>) -> &'static str {
    match level {
        Level::None if available.is_none() => "The node's memory use is unknown.",
        Level::None => "The node is not short of memory.",
        Level::Soft | Level::Hard => "The node is short of memory.",
    }
}

fn line(clauses: impl IntoIterator<Item = Html>) -> Html {
    clauses.into_iter().map(|clause| html! { <><span>{clause}</span>{" "}</> }).collect()
}

/// `pod` is the victim or, with none, the first in line.
fn clause(policy: &str, act: Act, pod: Option<&String>) -> Html {
    let (subject, pod) = (subject(policy), pod.map(|key| html! { <em>{pod_name(key)}</em> }));
    match (act, pod) {
        (Act::Evict, Some(pod)) => html! { <>{subject}{" evicts "}{pod}{" now."}</> },
        (Act::Hold, _) => html! { <>{subject}{" holds back."}</> },
        (Act::Wait, _) => html! { <>{subject}{" waits."}</> },
        (_, Some(pod)) => html! { <>{subject}{" would take "}{pod}{" first."}</> },
        (_, None) => html! { <>{subject}{" evicts nobody."}</> },
    }
}

/// So far from a shortage, who would go depends on who is going to grow.
fn has_room(ruling: &Ruling) -> bool {
    ruling.available.zip(ruling.capacity).is_some_and(|(left, whole)| left as f64 > whole as f64 / 4.0)
}

/// The first policy that is shown, against the one that the agent would run or, without that, the last.
pub fn of_node(view: &View) -> Html {
    let rulings: Vec<(&str, &Ruling)> = view
        .rulings
        .iter()
        .filter_map(|(name, ruling)| Some((name.as_str(), ruling.as_ref().ok()?)))
        .collect();
    let ours = rulings.iter().find(|(name, _)| *name == view.leading).or(rulings.last());
    let Some((&(their_name, theirs), &(our_name, ours))) = rulings.first().zip(ours) else {
        return html!("No policy has a decision to show.");
    };
    let state = html!(state(ours.level, ours.available));
    let does = |name, ruling: &Ruling| clause(name, ruling.act, ruling.first.map(|pod| &view.pods[pod].key));
    let sees = |name, bytes: i64| html! { <>{subject(name)}{" sees "}<em>{human(bytes)}</em>{" left."}</> };
    match (theirs.act, ours.act, theirs.available.zip(ours.available)) {
        _ if their_name == our_name || (ours.level == Level::None && ours.available.is_none()) => {
            line([state, does(our_name, ours)])
        }
        (Act::None, Act::None, Some((their_bytes, our_bytes)))
            if theirs.first == ours.first || (has_room(theirs) && has_room(ours)) =>
        {
            line([state, sees(their_name, their_bytes), sees(our_name, our_bytes)])
        }
        (Act::None, Act::Wait | Act::Hold | Act::Evict, _) => {
            line([state, html!(format!("{} does not notice.", subject(their_name))), does(our_name, ours)])
        }
        _ => line([state, does(their_name, theirs), does(our_name, ours)]),
    }
}

/// In one round, by the policy that the agent would run or, without that, by the agent that made the recording.
pub fn in_replay(timeline: &Timeline, round: usize, leading: &str) -> Html {
    let tracks = timeline.tracks.iter().filter(|track| track.policy == leading).chain([&timeline.agent]);
    let mut stances = tracks.filter_map(|track| Some((&track.policy, track.stances.get(round)?.as_ref()?)));
    let Some((policy, stance)) = stances.next() else {
        return html!("The recording has no decision to show.");
    };
    let state = format!(
        "At {:.1} s: {}",
        timeline.seconds(round),
        state(stance.level, stance.available).to_lowercase()
    );
    let does = match stance.brakes.keys().next().filter(|_| stance.victim.is_none()) {
        Some(braked) => html! { <>{subject(policy)}{" brakes "}<em>{pod_name(braked)}</em>{"."}</> },
        None if stance.act == Act::None => html!(format!("{} has nothing to do now.", subject(policy))),
        None => clause(policy, stance.act, stance.victim.as_ref()),
    };
    let evicted = timeline.first(&timeline.agent, |stance| stance.victim.as_ref()).map(|(seconds, pod)| {
        let verb = if timeline.is_enforced { "evicted" } else { "would have evicted" };
        html! { <>{format!("The agent {verb} ")}<em>{pod_name(pod)}</em>{format!(" at {seconds:.1} s.")}</> }
    });
    let is_said = stance.victim.is_some()
        && timeline.agent.stances[round].as_ref().is_some_and(|agent| agent.victim == stance.victim);
    line([html!(state), does].into_iter().chain(evicted.filter(|_| !is_said)))
}
