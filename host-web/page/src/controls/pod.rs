//! Changes to the chosen pod, and new pods.

use std::rc::Rc;

use playground_model::scene::{Choice, Edits, PodEdit};
use playground_model::view::{Pod, View};
use yew::prelude::*;

use super::fields::{Entry, Field, SizeField, Unchanging, labelled, select, typed};
use super::node::scale;
use crate::scene::{Edit, Scene};
use crate::words::pod_name;

const CHOICES: [(Choice, &str); 3] =
    [(Choice::Unstated, "None"), (Choice::Enabled, "Opts in"), (Choice::Disabled, "Opts out")];
const NEW_POD_BYTES: u64 = 128 << 20;

#[derive(PartialEq, Properties)]
pub struct Props {
    pub view: Rc<View>,
    pub edits: Edits,
    pub edit: Callback<Edit>,
    pub on_pod: Callback<String>,
}

/// A list of the node's pods by name, with the chosen one selected.
pub fn chooser(id: &str, view: &View, on_pod: Callback<String>) -> Html {
    let mut options: Vec<(String, String)> =
        view.pods.iter().map(|pod| (pod.key.clone(), pod_name(&pod.key))).collect();
    options.sort();
    let current = view.chosen.map(|pod| view.pods[pod].key.clone()).unwrap_or_default();
    html! { <Chooser id={id.to_owned()} {options} {current} on_pod={Unchanging(on_pod)}/> }
}

#[derive(PartialEq, Properties)]
struct ChooserProps {
    id: String,
    options: Vec<(String, String)>,
    current: String,
    on_pod: Unchanging<String>,
}

#[component]
fn Chooser(props: &ChooserProps) -> Html {
    select(&props.id, props.options.clone(), &props.current, props.on_pod.0.clone())
}

#[component]
pub fn PodControls(props: &Props) -> Html {
    let view = &props.view;
    let name = use_state_eq(String::new);
    let key = if name.contains('/') { name.trim().to_owned() } else { format!("default/{}", name.trim()) };
    let taken = view.pods.iter().any(|pod| pod.key == key);
    let usable = !taken && key.split('/').map(str::is_empty).eq([false, false]);
    let add = {
        let (name, edit, on_pod) = (name.clone(), props.edit.clone(), props.on_pod.clone());
        move |event: SubmitEvent| {
            event.prevent_default();
            let pod =
                PodEdit { request: Some(NEW_POD_BYTES), ram: Some(NEW_POD_BYTES), ..PodEdit::default() };
            edit.emit(Edit::once(change(&key, |edit| *edit = pod)));
            on_pod.emit(key.clone());
            name.set(String::new());
        }
    };
    html! {
        <>
            if let Some(pod) = view.chosen.map(|pod| &view.pods[pod]) {
                {labelled("pod", "Pod", false, chooser("pod", view, props.on_pod.clone()), "")}
                {fields(props, pod)}
            }
            <form class="row" onsubmit={add}>
                <input
                    id="new-pod" type="text" placeholder="A new pod's name" aria-label="A new pod's name" maxlength="317"
                    autocomplete="off" value={(*name).clone()} oninput={move |event: InputEvent| name.set(typed(&event))}
                />
                <button id="add-pod" disabled={!usable}>{"Add"}</button>
                if taken { <p class="invalid">{"The node has a pod of this name."}</p> }
            </form>
        </>
    }
}

fn change<F: FnOnce(&mut PodEdit) + 'static>(key: &str, change: F) -> impl FnOnce(&mut Scene) + use<F> {
    let key = key.to_owned();
    move |scene| change(scene.setup.edits.pods.entry(key).or_default())
}

fn fields(props: &Props, pod: &Pod) -> Html {
    let (edit, set) = (&props.edit, props.edits.pods.get(&pod.key).cloned().unwrap_or_default());
    let most = scale(&props.view.node).saturating_mul(2);
    let size = |id, label, hint, measured, figure: fn(&mut PodEdit) -> &mut Option<u64>| {
        let key = pod.key.clone();
        let on_size =
            move |(bytes, slider)| Edit::by(slider, change(&key, move |pod| *figure(pod) = Some(bytes)));
        SizeField { id, label, hint, measured, set: *figure(&mut set.clone()), range: (0, most) }
            .html(edit.reform(on_size))
    };
    let on_priority = {
        let (key, edit) = (pod.key.clone(), edit.clone());
        move |Entry { text, .. }| {
            let priority = text.parse().map_err(|_| "expected a whole number, such as 1000".to_owned())?;
            edit.emit(Edit::once(change(&key, move |pod| pod.priority = Some(priority))));
            Ok(())
        }
    };
    let key = pod.key.clone();
    let on_choice = edit.reform(move |label: String| {
        let choice = CHOICES.iter().find(|(_, known)| *known == label).map(|(choice, _)| *choice);
        Edit::once(change(&key, move |pod| pod.choice = choice))
    });
    let current = CHOICES.iter().find(|(choice, _)| *choice == pod.choice).map_or("", |(_, label)| label);
    let choice =
        select("pod-choice", CHOICES.map(|(_, label)| (label.into(), label.into())), current, on_choice);
    let key = pod.key.clone();
    let remove = edit.reform(move |_| {
        Edit::once(change(&key, |pod| *pod = PodEdit { removed: true, ..PodEdit::default() }))
    });
    html! {
        <>
            {size("pod-ram", "RAM in use", "", pod.ram, |pod| &mut pod.ram)}
            {size("pod-swap", "Swap in use", "", pod.swap, |pod| &mut pod.swap)}
            {size("pod-request", "Request", "", Some(pod.request), |pod| &mut pod.request)}
            {size("pod-limit", "Limit (0 is none)", "", pod.limit.or(Some(0)), |pod| &mut pod.limit)}
            <Field id="pod-priority" label="Priority" text={pod.priority.to_string()} changed={set.priority.is_some()} on_entry={on_priority}/>
            {labelled("pod-choice", "Swap annotation", set.choice.is_some(), choice, "")}
            <button id="remove-pod" class="wide" onclick={remove}>{"Remove this pod"}</button>
        </>
    }
}
