//! The page around the pictures: its header, notices, tabs and panels.

use std::rc::Rc;

use playground_model::view::View;
use swapwarden_core::base::text::printable;
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;
use yew::html::Scope;
use yew::prelude::*;

use super::asking::Content;
use super::{App, Message};
use crate::controls::fields::chosen;
use crate::controls::open::OpenDialog;
use crate::examples::{EXAMPLES, Kind};
use crate::scene::{History, Scene, Tab};
use crate::views::export::ExportView;
use crate::views::fit::FitView;
use crate::views::growth::GrowthView;
use crate::views::pods::Pods;
use crate::views::rankings::Rankings;
use crate::views::replay::ReplayView;
use crate::views::{finding, headline, memory, placement};
use crate::words::sentence;
use crate::worker::Failure;

const TABS: [(Tab, &str, &str); 5] = [
    (Tab::Now, "tab-now", "Right now"),
    (Tab::Grow, "tab-grow", "Grow a pod"),
    (Tab::Fit, "tab-fit", "Fit more"),
    (Tab::Replay, "tab-replay", "Replay"),
    (Tab::Export, "tab-export", "Take it home"),
];

impl App {
    pub(super) fn frame(&self, link: &Scope<App>) -> Html {
        let busy = self.loads > 0 || self.asking;
        let error = self.error.as_deref().map(printable);
        html! {
            <div id="app" aria-busy={busy.to_string()}>
                {self.header(link)}
                <div class="toast" role="alert">
                    if let Some(error) = error.clone().filter(|_| !self.dialog) {
                        <p id="error"><strong>{"Not opened. "}</strong><span>{error}</span></p>
                        <button onclick={link.callback(|_| Message::Dismiss)}>{"Dismiss"}</button>
                    }
                </div>
                if let Some((history, view)) = self.history.as_ref().zip(self.view.as_ref()) {
                    {self.body(link, history, view)}
                } else if busy {
                    <p class="splash">{"Loading the policies…"}</p>
                }
                if self.dialog {
                    <OpenDialog
                        {error}
                        nodes={self.choice.as_ref().map(|(_, nodes)| nodes.clone()).unwrap_or_default()}
                        on_files={link.callback(Message::Files)}
                        on_paste={link.callback(Message::Paste)}
                        on_node={link.callback(Message::ChooseNode)}
                        on_close={link.callback(|()| Message::Dialog(false))}
                    />
                }
                <footer>{"The policies here are the very components that the swapwarden agent runs. Nothing that you load leaves this browser."}</footer>
            </div>
        }
    }

    fn header(&self, link: &Scope<App>) -> Html {
        let source = self.history.as_ref().map(|history| &history.now.source);
        let current = source.and_then(|source| source.example);
        let group = |label: &'static str, modelled: bool| {
            let examples = EXAMPLES.iter().filter(|example| (example.kind == Kind::Model) == modelled);
            html! {
                <optgroup {label}>
                    {for examples.map(|one| html! {
                        <option key={format!("{}{}", one.name, current == Some(one))} value={one.name} selected={current == Some(one)}>{one.title}</option>
                    })}
                </optgroup>
            }
        };
        html! {
            <header class="top">
                <p class="brand"><img src="icon.svg" alt="" width="24" height="24"/><b>{"swapwarden"}</b><span>{"playground"}</span></p>
                <label class="example">
                    <span>{"Example"}</span>
                    <select id="example" onchange={link.callback(|event| Message::Example(chosen(&event)))}>
                        if source.is_some() && current.is_none() {
                            <option selected=true disabled=true>{"Your own node"}</option>
                        }
                        {group("From a real node", false)}
                        {group("Modelled", true)}
                    </select>
                </label>
                <button id="open" class="primary" onclick={link.callback(|_| Message::Dialog(true))}>{"Open your own"}</button>
            </header>
        }
    }

    fn body(&self, link: &Scope<App>, history: &History, view: &Rc<View>) -> Html {
        let scene = &history.now;
        let finding = match (&self.content, &scene.source.recording) {
            (Some(Ok(Content::Timeline(timeline))), Some((_, round))) if self.tab == Tab::Replay => {
                finding::in_replay(
                    timeline,
                    self.second.map_or(*round, |second| timeline.round_at(second)),
                    &view.leading,
                )
            }
            _ => finding::of_node(view),
        };
        html! {
            <main>
                {headline::headline(scene, view, self.tab, finding.clone(), &link.callback(Message::Edit))}
                <nav class="tabs" aria-label="Views">
                    {for TABS.map(|(tab, id, title)| html! {
                        <button {id} aria-current={(self.tab == tab).then_some("page")} onclick={link.callback(move |_| Message::Tab(tab))}>{title}</button>
                    })}
                    <button class="skip" onclick={|_| focus("stage")}>{"Skip to the results"}</button>
                    <button class="jump" onclick={|_| focus("what-if")}>{"What if ↓"}</button>
                </nav>
                {self.what_if(link, history, view, finding)}
                <div class="stage" id="stage" tabindex="-1">{self.tab_content(link, scene, view)}</div>
            </main>
        }
    }

    fn tab_content(&self, link: &Scope<App>, scene: &Scene, view: &Rc<View>) -> Html {
        let on_pod = link.callback(Message::ChoosePod);
        let stopped =
            self.stopped.iter().map(|name| (name.clone(), Failure::Overdue(name.clone()).to_string()));
        match (self.tab, &self.content, &scene.source.recording) {
            (Tab::Now, ..) => html! {
                <>
                    if scene.source.recording.is_some() {
                        <p class="notice">{"One round on its own shows no growth and no rates. So a policy can be calmer here than in the replay, or blame another pod."}</p>
                    }
                    {memory::memory(view)}
                    <Rankings
                        view={view.clone()}
                        policies={self.policies.clone()}
                        hidden={scene.hidden.clone()}
                        stopped={stopped.collect::<Vec<_>>()}
                        on_pod={on_pod.clone()}
                        edit={link.callback(Message::Edit)}
                    />
                    {placement::placement(view)}
                    <Pods view={view.clone()} {on_pod}/>
                </>
            },
            (Tab::Export, content, _) => html! {
                <ExportView
                    souvenir={self.souvenir}
                    text={match content {
                        Some(Ok(Content::Text(of, text))) if *of == self.souvenir => Some(Ok(text.clone())),
                        Some(Err(cause)) => Some(Err(cause.clone())),
                        _ => None,
                    }}
                    policies={self.policies.clone()}
                    policy={self.policy()}
                    on_souvenir={link.callback(Message::ChooseSouvenir)}
                    on_policy={link.callback(Message::ChoosePolicy)}
                />
            },
            (Tab::Replay, _, None) => html! {
                <section class="card empty">
                    <h2>{"This node is one moment, not a recording"}</h2>
                    <p>{"The agent records the minutes around each eviction. Get one with "}<code>{"swapwarden recordings fetch"}</code>{" and drop it here, to see what each policy would have done."}</p>
                    <button id="open-leak" onclick={link.callback(|_| Message::Example("crowded-leak".into()))}>{"Open a recorded leak"}</button>
                </section>
            },
            (Tab::Replay, Some(Ok(Content::Timeline(timeline))), Some((_, round))) => html! {
                <ReplayView timeline={timeline.clone()} now={self.second.unwrap_or(timeline.seconds(*round))} on_scrub={link.callback(Message::Scrub)} on_open={link.callback(Message::Moment)}/>
            },
            (Tab::Grow, Some(Ok(Content::Growth(growth))), _) => html! {
                <GrowthView growth={growth.clone()} view={view.clone()} {on_pod}/>
            },
            (Tab::Fit, Some(Ok(Content::Fit(fit))), _) => html! {
                <FitView fit={fit.clone()} view={view.clone()} intent={scene.setup.density} jumps={self.jumps} edit={link.callback(Message::Edit)} {on_pod}/>
            },
            (_, Some(Err(cause)), _) => {
                html! { <section class="card empty"><p>{sentence(cause)}</p></section> }
            }
            _ => html! { <section class="card empty"><p>{"Asking the policies…"}</p></section> },
        }
    }
}

/// A link to an anchor would replace the state in the address bar.
fn focus(id: &str) {
    let element = gloo::utils::document()
        .get_element_by_id(id)
        .and_then(|element| element.dyn_into::<HtmlElement>().ok());
    drop(element.map(|element| element.focus()));
}
