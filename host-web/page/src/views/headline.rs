//! The finding, in a sentence, and where the node comes from.

use playground_model::view::{Act, Ruling, View};
use swapwarden_core::config::DEFAULT_POLICY;
use swapwarden_core::text::{human, printable};
use yew::prelude::*;

use crate::examples::Kind;
use crate::scene::Scene;
use crate::words::{pod_name, sentence};

pub fn headline(scene: &Scene, view: &View) -> Html {
    let source = &scene.source;
    let changed = scene.setup != source.setup;
    let origin = match source.example.map(|example| example.kind) {
        _ if scene.setup.edits != source.setup.edits => "Modelled: with your changes",
        Some(Kind::Capture) => "Real capture",
        Some(Kind::Recording) => "Real recording",
        Some(Kind::Model) => "Modelled: a real idle node, resized, with two pods added",
        None => "Your data",
    };
    let shortfall = (view.node.shortfall > 0).then(|| {
        format!(
            "this node is {} short of holding its pods: the kernel's OOM killer would have struck",
            human(view.node.shortfall)
        )
    });
    let config = scene
        .setup
        .config
        .as_ref()
        .filter(|_| source.recording.is_none() || scene.setup.config != source.setup.config)
        .map(|_| "the guard rails are those of your config".to_owned());
    let notes = shortfall.iter().chain(&source.notes).chain(&config).chain(view.warnings.iter().take(5));
    html! {
        <section class="headline">
            <p class="origin"><span class="tag" id="origin">{origin}</span><span id="title">{printable(&source.title)}</span></p>
            <h1 id="finding" aria-live="polite">{finding(view)}</h1>
            <p class={classes!("lede", changed.then_some("past"))}>
                {match source.example {
                    Some(example) => example.look_at.to_owned(),
                    None => format!("Node {} with {} pods.", printable(view.node.name.as_deref().unwrap_or("of no name")), view.pods.len()),
                }}
            </p>
            <div id="notes">{for notes.map(|note| html! { <p class="notice">{sentence(note)}</p> })}</div>
        </section>
    }
}

/// What the kubelet does, against the default policy. With either left out, the first and the last shown.
pub fn finding(view: &View) -> Html {
    let rulings: Vec<(&str, &Ruling)> = view
        .rulings
        .iter()
        .filter_map(|(name, ruling)| Some((name.as_str(), ruling.as_ref().ok()?)))
        .collect();
    let ours = rulings.iter().find(|(name, _)| *name == DEFAULT_POLICY).or(rulings.last());
    let Some((&(first_name, first), &(last_name, last))) = rulings.first().zip(ours) else {
        return html!("No policy has a decision to show.");
    };
    let subject = |name: &str| match name {
        "kubelet" => "The kubelet".to_owned(),
        DEFAULT_POLICY => "swapwarden".into(),
        other => other.into(),
    };
    let clause = |subject: String, ruling: &Ruling| {
        let pod = ruling.first.map(|pod| html! { <em>{pod_name(&view.pods[pod].key)}</em> });
        match (ruling.act, pod) {
            (Act::Evict, Some(pod)) => html! { <span>{subject}{" evicts "}{pod}{" now."}</span> },
            (Act::Hold, _) => html! { <span>{subject}{" sees pressure, and holds back."}</span> },
            (Act::Wait, _) => html! { <span>{subject}{" sees pressure, and waits."}</span> },
            (_, Some(pod)) => html! { <span>{subject}{" would take "}{pod}{" first."}</span> },
            (_, None) => html! { <span>{subject}{" has no pod to evict."}</span> },
        }
    };
    if first_name == last_name {
        return clause(subject(last_name), last);
    }
    if first.act == Act::None && last.act != Act::None {
        return html! { <><span>{subject(first_name)}{" sees no pressure."}</span>{" "}{clause(subject(last_name), last)}</> };
    }
    if let (Act::None, Act::None, true, Some((theirs, ours))) =
        (first.act, last.act, first.first == last.first, first.available.zip(last.available))
    {
        return html! {
            <>
                <span>{subject(first_name)}{" sees "}<em>{human(theirs)}</em>{" left."}</span>{" "}
                <span>{subject(last_name)}{" sees "}<em>{human(ours)}</em>{"."}</span>
            </>
        };
    }
    html! { <>{clause(subject(first_name), first)}{" "}{clause(subject(last_name), last)}</> }
}
