//! The finding, where the node comes from, and what to know about it.

use playground_model::view::View;
use swapwarden_core::base::text::{first_few, human, printable};
use yew::prelude::*;

use crate::examples::Kind;
use crate::scene::{Edit, Scene, Tab};
use crate::words::sentence;

pub fn headline(scene: &Scene, view: &View, tab: Tab, finding: Html, edit: &Callback<Edit>) -> Html {
    let source = &scene.source;
    let is_replay = tab == Tab::Replay && source.recording.is_some();
    let origin = match source.example.map(|example| example.kind) {
        _ if scene.has_edits() && !is_replay => "Modelled: with your changes",
        Some(Kind::Capture) => "Real capture",
        Some(Kind::Recording) => "Real recording",
        Some(Kind::Model) => "Modelled: a real idle node, resized, with two pods added",
        None => "Your data",
    };
    let awaited = scene.awaited.map(|remedy| {
        let names = first_few(scene.pieces.0.iter().map(|(name, _)| name));
        format!("Read, and not shown yet: {names}. {remedy}")
    });
    let unused = (is_replay && scene.has_edits()).then(|| {
        "A recording is replayed as it happened, with your settings but without your changes to the node and its pods. \
         Those apply in the other views".to_owned()
    });
    let shortfall = (view.node.shortfall > 0 && !is_replay).then(|| {
        format!(
            "this node is {} short of holding its pods: the kernel's OOM killer would have struck",
            human(view.node.shortfall)
        )
    });
    let of_the_model = view.warnings.iter().filter(|_| unused.is_none());
    let notes = awaited.iter().chain(&unused).chain(&shortfall).chain(&source.notes).chain(of_the_model);
    let close = edit.reform(|_| Edit::once(|scene| scene.setup.config = None));
    let take_back = edit.reform(|_| Edit::once(|scene| scene.setup.settings.clear()));
    let own = &scene.setup.settings;
    let is_changed = scene.has_edits() || !own.is_empty() || scene.setup.config.is_some();
    html! {
        <section class="headline">
            <p class="origin"><span class="tag" id="origin">{origin}</span><span id="title">{printable(&source.title)}</span></p>
            <h1 id="finding" aria-live="polite">{finding}</h1>
            <p class={classes!("lede", is_changed.then_some("past"))}>
                {match source.example {
                    Some(example) if is_changed => format!("Without your changes: {}", example.look_at),
                    Some(example) => example.look_at.to_owned(),
                    None => format!("Node {} with {} pods.", printable(view.node.name.as_deref().unwrap_or("of no name")), view.pods.len()),
                }}
            </p>
            <div id="notes">
                {for notes.map(|note| html! { <p class="notice">{sentence(note)}</p> })}
                if !own.is_empty() {
                    <p class="notice">{printable(&format!("Your own settings are in force: {}. ", first_few(own.keys())))}<button id="reset-settings" class="link" onclick={take_back}>{"Take them back"}</button></p>
                }
                if scene.setup.config.is_some() {
                    <p class="notice">{"The settings and the guard rails are those of your config. "}<button id="close-config" class="link" onclick={close}>{"Close the config"}</button></p>
                }
            </div>
        </section>
    }
}
