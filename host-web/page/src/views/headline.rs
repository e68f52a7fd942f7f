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
    let awaited = scene.awaits_pods.then(|| {
        let names = first_few(scene.pieces.0.iter().map(|(name, _)| name));
        format!("Read, and not shown yet: {names}. Add the output of `kubectl get pods -A -o json`")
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
    html! {
        <section class="headline">
            <p class="origin"><span class="tag" id="origin">{origin}</span><span id="title">{printable(&source.title)}</span></p>
            <h1 id="finding" aria-live="polite">{finding}</h1>
            <p class={classes!("lede", (scene.has_edits() || !scene.setup.settings.is_empty()).then_some("past"))}>
                {match source.example {
                    Some(example) => example.look_at.to_owned(),
                    None => format!("Node {} with {} pods.", printable(view.node.name.as_deref().unwrap_or("of no name")), view.pods.len()),
                }}
            </p>
            <div id="notes">
                {for notes.map(|note| html! { <p class="notice">{sentence(note)}</p> })}
                if scene.setup.config.is_some() {
                    <p class="notice">{"The settings and the guard rails are those of your config. "}<button id="close-config" class="link" onclick={close}>{"Close the config"}</button></p>
                }
            </div>
        </section>
    }
}
