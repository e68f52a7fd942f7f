//! Changes to the node.

use playground_model::scene::Edits;
use playground_model::view::Node;
use swapwarden_core::base::api::{Level, SwapBehavior};
use yew::prelude::*;

use super::fields::{SizeField, labelled, select};
use crate::scene::{Edit, Scene};

const BEHAVIORS: [(SwapBehavior, &str); 4] = [
    (SwapBehavior::NoSwap, "NoSwap"),
    (SwapBehavior::LimitedSwap, "LimitedSwap"),
    (SwapBehavior::UnlimitedSwap, "UnlimitedSwap"),
    (SwapBehavior::WorkloadControlledSwap, "WorkloadControlledSwap"),
];

/// The node's RAM before any change, for sliders whose ends must not move.
pub fn scale(node: &Node) -> u64 {
    node.original_ram.unwrap_or(8 << 30)
}

pub fn controls(scene: &Scene, node: &Node, edit: &Callback<Edit>) -> Html {
    let (edits, ram) = (&scene.setup.edits, scale(node));
    let size = |field: SizeField, figure: fn(&mut Edits) -> &mut Option<u64>| {
        field.html(edit.reform(move |(bytes, slider)| {
            Edit::by(slider, move |scene| *figure(&mut scene.setup.edits) = Some(bytes))
        }))
    };
    let on_behavior = edit.reform(|name: String| {
        let behavior = BEHAVIORS.iter().find(|(_, known)| *known == name).map(|(behavior, _)| *behavior);
        Edit::once(move |scene| scene.setup.edits.swap_behavior = behavior)
    });
    let current =
        BEHAVIORS.iter().find(|(behavior, _)| *behavior == edits.swap_behavior.unwrap_or(node.swap_behavior));
    let names = BEHAVIORS.map(|(_, name)| (name.into(), name.into()));
    let behavior = select("node-behavior", names, current.map_or("", |(_, name)| name), on_behavior);
    let field = |id, label, measured, set, range| SizeField { id, label, hint: "", measured, set, range };
    let threshold =
        node.ram_thresholds.iter().find(|(level, _)| *level == Level::Hard).map_or(0, |(_, bytes)| *bytes);
    html! {
        <>
            {size(field("node-ram", "RAM", node.ram, edits.ram, ((ram / 8).min(256 << 20), ram.saturating_mul(8))), |edits| &mut edits.ram)}
            {size(field("node-swap", "Swap", node.swap, edits.swap, (0, ram.saturating_mul(32))), |edits| &mut edits.swap)}
            {size(field("node-balloon", "Hidden balloon", Some(node.balloon), edits.balloon, (0, ram)), |edits| &mut edits.balloon)}
            {labelled("node-behavior", "Swap behaviour", edits.swap_behavior.is_some(), behavior, "")}
            {size(field("node-threshold", "Kubelet's threshold", Some(threshold), edits.kubelet_threshold, (0, ram / 2)), |edits| &mut edits.kubelet_threshold)}
            <p class="hint">{"The kubelet evicts once memory.available is below this. 0 turns it off."}</p>
        </>
    }
}
