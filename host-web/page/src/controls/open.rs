//! The dialog that takes a user's own files.

use web_sys::{FileList, HtmlDialogElement, HtmlInputElement};
use yew::prelude::*;

use super::fields::{select, typed};

pub fn listed(files: Option<FileList>) -> Vec<web_sys::File> {
    files.iter().flat_map(|files| (0..files.length()).filter_map(|index| files.get(index))).collect()
}

#[derive(PartialEq, Properties)]
pub struct Props {
    pub error: Option<String>,
    /// The nodes to choose from, once files have turned out to hold several.
    pub nodes: Vec<String>,
    pub on_files: Callback<Vec<web_sys::File>>,
    pub on_paste: Callback<String>,
    pub on_node: Callback<String>,
    pub on_close: Callback<()>,
}

#[component]
pub fn OpenDialog(props: &Props) -> Html {
    let dialog = use_node_ref();
    use_effect_with(dialog.clone(), |dialog| {
        drop(dialog.cast::<HtmlDialogElement>().map(|dialog| dialog.show_modal()))
    });
    let (text, node) = (use_state_eq(String::new), use_state_eq(String::new));
    let on_files = props.on_files.reform(|event: Event| {
        let input = event.target_unchecked_into::<HtmlInputElement>();
        let files = listed(input.files());
        // So that the same file can be chosen again after it is mended.
        input.set_value("");
        files
    });
    let pasted = (*text).clone();
    let chosen = props.nodes.iter().find(|name| **name == *node).or(props.nodes.first()).cloned();
    html! {
        <dialog ref={dialog} aria-labelledby="open-title" oncancel={props.on_close.reform(|_| ())}>
            <div class="card-head">
                <h2 id="open-title">{"Open your own"}</h2>
                <button id="close" onclick={props.on_close.reform(|_| ())}>{"Close"}</button>
            </div>
            <p class="lede">{"It is read in this browser, and goes nowhere else."}</p>
            if let Some(error) = &props.error {
                <p id="error" class="notice bad" role="alert"><strong>{"Not opened. "}</strong><span>{error}</span></p>
            }
            if let Some(chosen) = chosen {
                <div class="notice row">
                    <label for="node">{"The files have several nodes. Which one?"}</label>
                    {select("node", props.nodes.iter().map(|name| (name.clone(), name.clone())), &chosen, Callback::from(move |name| node.set(name)))}
                    <button id="open-node" class="primary" onclick={props.on_node.reform(move |_| chosen.clone())}>{"Open"}</button>
                </div>
            }
            <label class="drop">
                <input id="files" type="file" multiple=true onchange={on_files}/>
                <b>{"Choose files, or drop them anywhere on the page"}</b>
                <span>{"A capture, a recording, the agent's config, a policy test or a .wasm policy. Or, all together: \
                        kubectl's pods and node, and the kubelet's summary and config."}</span>
            </label>
            <p class="hint">{"The quickest way to a file: "}<code>{"swapwarden capture --node NAME --out node.json"}</code></p>
            <label for="paste">{"Or paste JSON or YAML"}</label>
            <textarea id="paste" rows="4" spellcheck="false" value={pasted.clone()} oninput={move |event: InputEvent| text.set(typed(&event))}/>
            <button id="open-pasted" disabled={pasted.is_empty()} onclick={props.on_paste.reform(move |_| pasted.clone())}>{"Open the pasted text"}</button>
        </dialog>
    }
}
