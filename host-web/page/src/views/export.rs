//! "Take it home": a link, and files for the agent and the command line.

use std::rc::Rc;

use gloo::file::{Blob, ObjectUrl};
use playground_model::request::{Export, Exported};
use swapwarden_core::base::api::Description;
use swapwarden_core::base::text::printable;
use yew::prelude::*;

use crate::controls::settings::chooser;
use crate::words::sentence;

#[derive(Clone, Copy, PartialEq)]
pub enum Souvenir {
    Link,
    File(Export),
}

struct Offer {
    souvenir: Souvenir,
    id: &'static str,
    title: &'static str,
    about: &'static str,
}

const OFFERS: [Offer; 5] = [
    Offer {
        souvenir: Souvenir::Link,
        id: "export-link",
        title: "A link",
        about: "The node, your changes and the settings are in the link itself, so whoever has it can read the names and \
                labels of your pods.",
    },
    Offer {
        souvenir: Souvenir::File(Export::Config),
        id: "export-config",
        title: "The agent's config",
        about: "The policy with your settings, in the mode that only observes.",
    },
    Offer {
        souvenir: Souvenir::File(Export::Test),
        id: "export-test",
        title: "A policy test",
        about: "This node and these settings, expecting the level, the victim and the order that the policy gives now.",
    },
    Offer {
        souvenir: Souvenir::File(Export::Capture),
        id: "export-capture",
        title: "A capture",
        about: "The node with your changes, as a file that every command reads.",
    },
    Offer {
        souvenir: Souvenir::File(Export::Decisions),
        id: "export-decisions",
        title: "The decisions",
        about: "Every field of each policy's decision, as the command line gives them.",
    },
];

#[derive(PartialEq, Properties)]
pub struct Props {
    pub souvenir: Souvenir,
    /// `None` while it is being made.
    pub text: Option<Result<Rc<Exported>, String>>,
    pub policies: Rc<[Description]>,
    pub policy: String,
    pub on_souvenir: Callback<Souvenir>,
    pub on_policy: Callback<String>,
}

#[component]
pub fn ExportView(props: &Props) -> Html {
    let offer = OFFERS.iter().find(|offer| offer.souvenir == props.souvenir).unwrap_or(&OFFERS[0]);
    let exported = props.text.clone().and_then(Result::ok).unwrap_or_default();
    let text: Rc<str> = exported.text.as_str().into();
    let file = if let Souvenir::File(kind) = offer.souvenir { Some(kind.file_name()) } else { None };
    let url = use_memo(text.clone(), |text| ObjectUrl::from(Blob::new(&**text)));
    let copied = use_state_eq(|| None::<Rc<str>>);
    let was_copied = copied.as_ref() == Some(&text);
    // A page that came over plain HTTP from another machine has no clipboard.
    let copy = gloo::utils::window().is_secure_context().then(|| {
        let text = text.clone();
        move |_| {
            drop(gloo::utils::window().navigator().clipboard().write_text(&text));
            copied.set(Some(text.clone()));
        }
    });
    let choices = OFFERS.iter().map(|&Offer { souvenir, id, title, .. }| {
        html! {
            <label>
                <input {id} type="radio" name="souvenir" checked={souvenir == props.souvenir} onchange={props.on_souvenir.reform(move |_| souvenir)}/>
                {title}
            </label>
        }
    });
    html! {
        <section class="card" id="export">
            <h2>{"Take it home"}</h2>
            <fieldset class="toggles choices"><legend>{"What to take"}</legend>{for choices}</fieldset>
            <p>{offer.about}</p>
            <div class="row">
                if matches!(offer.souvenir, Souvenir::File(Export::Config | Export::Test)) {
                    <label class="row">{"Policy"}{chooser("export-policy", &props.policies, &props.policy, props.on_policy.clone())}</label>
                }
                if let Some(name) = file.filter(|_| !text.is_empty()) {
                    <a id="download" class="button primary" href={url.to_string()} download={name}>{"Download "}{name}</a>
                }
                if let Some(onclick) = copy {
                    <button class={classes!(file.is_none().then_some("primary"))} disabled={text.is_empty()} aria-live="polite" {onclick}>
                        {if was_copied { "Copied" } else { "Copy" }}
                    </button>
                }
            </div>
            if let Some(Err(cause)) = &props.text {
                <p class="notice bad" role="alert">{sentence(cause)}</p>
            } else {
                <textarea id="exported" readonly=true aria-label={offer.title} rows={if file.is_some() { "18" } else { "5" }} value={text.to_string()}/>
            }
            if let Some(command) = &exported.command {
                <p class="hint">{"On the command line: "}<code id="command">{printable(command)}</code></p>
            }
            <div id="caveats">{for exported.caveats.iter().map(|caveat| html! { <p class="notice">{printable(caveat)}</p> })}</div>
        </section>
    }
}
