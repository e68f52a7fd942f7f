//! The panel of controls beside the pictures.

use std::rc::Rc;

use playground_model::view::View;
use yew::html::Scope;
use yew::prelude::*;

use super::{App, Message};
use crate::controls::fields::Subject;
use crate::controls::{node, pod, settings};
use crate::scene::History;

#[derive(Clone, Copy, PartialEq)]
pub enum Panel {
    Settings,
    Node,
    Pod,
}

const PANELS: [(Panel, &str, &str); 3] = [
    (Panel::Settings, "settings", "Settings"),
    (Panel::Node, "node", "The node"),
    (Panel::Pod, "pod", "A pod"),
];

impl App {
    pub(super) fn what_if(
        &self,
        link: &Scope<App>,
        history: &History,
        view: &Rc<View>,
        finding: Html,
    ) -> Html {
        let panels = PANELS.map(|(panel, name, _)| {
            let (about, controls) = self.controls(panel, link, history, view);
            html! {
                <div class="panel" data-panel={name} hidden={self.panel != panel}>
                    <ContextProvider<Subject> context={Subject(self.jumps, about)}>{controls}</ContextProvider<Subject>>
                </div>
            }
        });
        html! {
            <aside id="what-if" aria-label="What if" tabindex="-1">
                <div class="panel-head">
                    <h2>{"What if"}</h2>
                    <button id="undo" disabled={!history.can_undo()} onclick={link.callback(|_| Message::Undo)}>{"Undo"}</button>
                    <button id="redo" disabled={!history.can_redo()} onclick={link.callback(|_| Message::Redo)}>{"Redo"}</button>
                    <button id="reset" onclick={link.callback(|_| Message::Reset)}>{"Reset"}</button>
                    <p class="echo" aria-hidden="true">{finding}</p>
                    <div class="tabs">
                        {for PANELS.map(|(panel, name, title)| html! {
                            <button id={format!("panel-{name}")} aria-current={(self.panel == panel).then_some("true")} onclick={link.callback(move |_| Message::Panel(panel))}>{title}</button>
                        })}
                    </div>
                </div>
                {for panels}
            </aside>
        }
    }

    /// The policy or the pod that they are about, and the controls.
    fn controls(
        &self,
        panel: Panel,
        link: &Scope<App>,
        history: &History,
        view: &Rc<View>,
    ) -> (String, Html) {
        let (scene, edit) = (&history.now, link.callback(Message::Edit));
        match panel {
            Panel::Settings => {
                let policy = self.policy();
                let ruling = view.rulings.iter().find(|(name, _)| *name == policy);
                let mut inherited = view.configured.clone();
                inherited.extend(scene.brought().settings);
                let controls = html! {
                    <settings::Settings
                        policies={self.policies.clone()}
                        policy={policy.clone()}
                        {inherited}
                        settings={scene.setup.settings.clone()}
                        refusal={ruling.and_then(|(_, ruling)| ruling.as_ref().err().cloned())}
                        {edit}
                        on_policy={link.callback(Message::ChoosePolicy)}
                    />
                };
                (policy, controls)
            }
            Panel::Node => (String::new(), node::controls(scene, &view.node, &edit)),
            Panel::Pod => (
                view.chosen.map(|pod| view.pods[pod].key.clone()).unwrap_or_default(),
                html! { <pod::PodControls view={view.clone()} edits={scene.setup.edits.clone()} {edit} on_pod={link.callback(Message::ChoosePod)}/> },
            ),
        }
    }
}
