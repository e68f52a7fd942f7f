//! The page's state, and how each message changes it.

mod asking;
mod frame;
mod listeners;
mod loading;
mod what_if;

use std::collections::BTreeSet;
use std::rc::Rc;

use asking::{Content, Inquiry};
use gloo::events::EventListener;
use loading::{Arrival, Focus};
use playground_model::request::{EngineRequest, Opening, Question};
use playground_model::view::View;
use swapwarden_core::base::api::Description;
use swapwarden_core::decide::config::DEFAULT_POLICY;
use wasm_bindgen::JsValue;
use what_if::Panel;
use yew::prelude::*;

use crate::scene::{Edit, File, History, Scene, Tab};
use crate::views::export::Souvenir;
use crate::worker::{Failure, Worker};

pub enum Message {
    Edit(Edit),
    Draw,
    Undo,
    Redo,
    Reset,
    Tab(Tab),
    Panel(Panel),
    Scrub(f64),
    ChoosePod(String),
    ChoosePolicy(String),
    ChooseSouvenir(Souvenir),
    Example(String),
    Files(Vec<web_sys::File>),
    Paste(String),
    ChooseNode(String),
    Moment(usize),
    FollowLink,
    Dialog(bool),
    Dismiss,
    /// The policies as they now are, what was loaded, and what went wrong.
    Arrived(Option<Vec<Description>>, Option<Arrival>, Option<Failure>),
    /// A view, and whether the tab's content is still to come.
    Viewed(Rc<View>, bool),
    Answered(Result<Option<Content>, Failure>),
    ViewFailed(Failure),
}

pub struct App {
    worker: Rc<Worker>,
    history: Option<History>,
    policies: Rc<[Description]>,
    /// Those that overstayed their deadline, until the settings change.
    stopped: BTreeSet<String>,
    view: Option<Rc<View>>,
    content: Option<Result<Content, String>>,
    tab: Tab,
    /// The last one but "Take it home".
    linked_tab: Tab,
    panel: Panel,
    /// Where the replay stands, if it has been moved.
    second: Option<f64>,
    pod: Option<String>,
    /// The policy whose settings are shown, unless it is the one that the agent would run.
    policy: Option<String>,
    /// How often the scene was replaced as a whole, which ends all typing.
    jumps: usize,
    souvenir: Souvenir,
    dialog: bool,
    /// Files that have several nodes, and the nodes' names.
    choice: Option<(Vec<File>, Vec<String>)>,
    error: Option<String>,
    loads: usize,
    asking: bool,
    /// The scene changed while the worker was busy.
    outdated: bool,
    _listeners: Vec<EventListener>,
}

impl Component for App {
    type Message = Message;
    type Properties = ();

    fn create(context: &Context<App>) -> App {
        let app = App {
            worker: Rc::default(),
            history: None,
            policies: Rc::default(),
            stopped: BTreeSet::new(),
            view: None,
            content: None,
            tab: Tab::Now,
            linked_tab: Tab::Now,
            panel: Panel::Settings,
            second: None,
            pod: None,
            policy: None,
            jumps: 0,
            souvenir: Souvenir::Link,
            dialog: false,
            choice: None,
            error: None,
            loads: 1,
            asking: false,
            outdated: false,
            _listeners: listeners::listen(context.link()),
        };
        let worker = Rc::clone(&app.worker);
        context.link().send_future(async move {
            // Asked at once, the worker loads beside the node.
            let ((arrival, failure), _) =
                futures::future::join(loading::opening(&worker), worker.policies()).await;
            let policies = worker.policies().await;
            let failure = policies.as_ref().err().cloned().or(failure);
            Message::Arrived(policies.ok(), arrival, failure)
        });
        app
    }

    fn update(&mut self, context: &Context<App>, message: Message) -> bool {
        let is_slid = matches!(&message, Message::Edit(edit) if edit.slider.is_some());
        match message {
            Message::Draw => {}
            Message::Edit(edit) => self.change(false, |history| history.apply(edit)),
            Message::Undo => self.jump(History::undo),
            Message::Redo => self.jump(History::redo),
            Message::Reset => self.jump(|history| history.apply(Edit::once(Scene::reset))),
            Message::Tab(tab) => self.show(tab),
            Message::Panel(panel) => self.panel = panel,
            Message::Scrub(second) => self.second = Some(second),
            Message::ChoosePod(key) => (self.pod, self.panel, self.outdated) = (Some(key), Panel::Pod, true),
            Message::ChoosePolicy(name) => (self.policy, self.outdated) = (Some(name), true),
            Message::ChooseSouvenir(souvenir) => (self.souvenir, self.outdated) = (souvenir, true),
            Message::Example(name) => self.load(context, async move |worker, before| {
                Ok(Some(Arrival::at_first_tab(before.with_source(loading::example(worker, &name).await?))))
            }),
            Message::Files(files) => self.open(context, loading::read(files), None),
            Message::Paste(text) => self.open(
                context,
                async move { Ok(vec![("pasted text".into(), loading::bytes(text))]) },
                None,
            ),
            Message::ChooseNode(node) => {
                let files = self.choice.take().unwrap_or_default().0;
                self.open(context, async move { Ok(files) }, Some(node));
            }
            Message::Moment(round) => self.load(context, async move |worker, scene| {
                let source = loading::moment(worker, &scene.source, round).await?;
                Ok(Some(Arrival::on(scene.with_source(source), Tab::Now)))
            }),
            Message::FollowLink => self.load(context, async |worker, _| loading::linked(worker).await),
            Message::Dialog(open) => (self.dialog, self.choice, self.error) = (open, None, None),
            Message::Dismiss => self.error = None,
            Message::Arrived(policies, arrival, failure) => self.arrive(policies, arrival, failure),
            Message::Viewed(view, more) => {
                // Keep to the same pod while a slider changes who is first.
                if !self.outdated {
                    self.pod = view.chosen.map(|pod| view.pods[pod].key.clone());
                }
                (self.view, self.asking) = (Some(view), more);
            }
            Message::Answered(Err(Failure::Overdue(name))) | Message::ViewFailed(Failure::Overdue(name)) => {
                (self.asking, self.outdated) = (false, self.stopped.insert(name));
            }
            Message::ViewFailed(failure) => (self.asking, self.error) = (false, Some(failure.to_string())),
            Message::Answered(content) => {
                (self.asking, self.content) =
                    (false, content.map_err(|failure| failure.to_string()).transpose());
            }
        }
        self.ask(context);
        // Queued behind the question, so that the page is drawn while the worker thinks.
        if is_slid {
            context.link().send_future(async { Message::Draw });
        }
        !is_slid
    }

    fn view(&self, context: &Context<App>) -> Html {
        self.frame(context.link())
    }
}

impl App {
    /// The policy whose settings are shown, and that a config or a test is made for.
    fn policy(&self) -> String {
        let chosen =
            self.policy.as_ref().filter(|name| self.policies.iter().any(|policy| policy.name == **name));
        chosen.or(self.view.as_ref().map(|view| &view.leading)).map_or(DEFAULT_POLICY.into(), String::clone)
    }

    fn show(&mut self, tab: Tab) {
        (self.tab, self.content, self.outdated) = (tab, None, true);
        if tab != Tab::Export {
            self.linked_tab = tab;
        }
    }

    fn jump(&mut self, change: impl FnOnce(&mut History)) {
        self.jumps += 1;
        self.change(false, change);
    }

    fn change(&mut self, is_linked: bool, change: impl FnOnce(&mut History)) {
        let Some(history) = &mut self.history else { return };
        let before = history.now.clone();
        change(history);
        if history.now.setup.config != before.setup.config {
            self.policy = None;
        }
        if history.now.in_force().settings != before.in_force().settings
            || history.now.hidden != before.hidden
        {
            self.stopped.clear();
        }
        if history.now != before && !is_linked {
            forget_link();
        }
        if history.now.source != before.source {
            (self.content, self.pod, self.second) = (None, None, None);
        }
        self.outdated = true;
    }

    fn open(
        &mut self,
        context: &Context<App>,
        files: impl Future<Output = Result<Vec<File>, Failure>> + 'static,
        node: Option<String>,
    ) {
        let shown_node = self.view.as_ref().and_then(|view| view.node.name.clone());
        let opening = Opening { node, shown_node, ..Opening::default() };
        self.load(context, async move |worker, scene| {
            worker.all_or_nothing(loading::own_files(worker, scene, files.await?, opening)).await.map(Some)
        });
    }

    /// The scene stays as it is unless the job succeeds.
    fn load(
        &mut self,
        context: &Context<App>,
        job: impl AsyncFnOnce(&Worker, Scene) -> Result<Option<Arrival>, Failure> + 'static,
    ) {
        let Some(history) = &self.history else { return };
        let (worker, scene) = (Rc::clone(&self.worker), history.now.clone());
        self.loads += 1;
        context.link().send_future(async move {
            let result = job(&worker, scene).await;
            let failure = result.as_ref().err().cloned();
            Message::Arrived(worker.policies().await.ok(), result.ok().flatten(), failure)
        });
    }

    fn arrive(
        &mut self,
        policies: Option<Vec<Description>>,
        arrival: Option<Arrival>,
        failure: Option<Failure>,
    ) {
        self.loads -= 1;
        self.error = failure.map(|failure| failure.to_string());
        if let Some(policies) = policies {
            let added = policies
                .iter()
                .rev()
                .find(|policy| !self.policies.is_empty() && !self.policies.contains(policy));
            self.policy = added.map(|policy| policy.name.clone()).or(self.policy.take());
            self.policies = policies.into();
        }
        match arrival {
            Some(Arrival::Choice(scene, files, nodes)) => {
                self.change(false, |history| history.apply(Edit::once(|now| *now = *scene)));
                (self.dialog, self.choice) = (true, Some((files, nodes)));
            }
            Some(Arrival::Scene(scene, Focus { pod, tab, second, is_linked })) => {
                self.history.get_or_insert_with(|| History::new((*scene).clone()));
                self.change(is_linked, |history| history.apply(Edit::once(|now| *now = *scene)));
                self.show(tab.unwrap_or(self.tab));
                (self.pod, self.second) = (pod.or(self.pod.take()), second.or(self.second));
                (self.dialog, self.choice, self.jumps) = (false, None, self.jumps + 1);
                self.stopped.clear();
            }
            None => {}
        }
    }

    /// Asks about the newest scene, once the worker is free. Scenes in between are never drawn.
    fn ask(&mut self, context: &Context<App>) {
        let Some(history) = self.history.as_ref().filter(|_| self.outdated && !self.asking) else { return };
        (self.asking, self.outdated) = (true, false);
        let scene = history.now.clone();
        let names = self.policies.iter().map(|policy| policy.name.clone());
        let policies =
            names.filter(|name| !scene.hidden.contains(name) && !self.stopped.contains(name)).collect();
        let question = Question {
            setup: scene.in_force(),
            policies,
            pod: self.pod.clone(),
            files: self.worker.policy_files(),
        };
        let App { tab, linked_tab, second, souvenir, .. } = *self;
        let (mut inquiry, follows_config) = (
            Inquiry { scene, question, tab, linked_tab, second, souvenir, policy: self.policy() },
            self.policy.is_none(),
        );
        let (worker, link) = (Rc::clone(&self.worker), context.link().clone());
        context.link().send_future(async move {
            let request = EngineRequest::View(inquiry.question.clone());
            let view: Rc<View> = match worker.engine(request, &inquiry.scene.source.capture).await {
                Ok(view) if inquiry.tab == Tab::Now => return Message::Viewed(view, false),
                Ok(view) => view,
                Err(failure) => return Message::ViewFailed(failure),
            };
            inquiry.question.pod = view.chosen.map(|pod| view.pods[pod].key.clone());
            if follows_config {
                inquiry.policy.clone_from(&view.leading);
            }
            // A policy that fails on this node would end a whole replay or export.
            let failed =
                |name: &String| view.rulings.iter().any(|(one, ruling)| one == name && ruling.is_err());
            inquiry.question.policies.retain(|name| inquiry.tab == Tab::Grow || !failed(name));
            link.send_message(Message::Viewed(view, true));
            Message::Answered(inquiry.content(&worker).await)
        });
    }
}

/// The address would otherwise go on naming a state that the page has left.
fn forget_link() {
    let location = gloo::utils::window().location();
    if location.hash().is_ok_and(|fragment| !fragment.is_empty()) {
        drop(gloo::utils::history().replace_state_with_url(
            &JsValue::NULL,
            "",
            location.pathname().ok().as_deref(),
        ));
    }
}
