//! Asks the worker one thing at a time, and replaces it when a policy overstays its deadline.

use std::cell::RefCell;
use std::fmt;

use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, unbounded};
use futures::future::{Either, select};
use futures::lock::Mutex;
use gloo::events::EventListener;
use gloo::file::{Blob, ObjectUrl};
use gloo::timers::future::TimeoutFuture;
use js_sys::{Array, Object, Uint8Array};
use playground_model::request::{EngineRequest, FilesRequest, PolicyFiles};
use playground_model::{from_text, to_text};
use serde::de::DeserializeOwned;
use swapwarden_core::base::api::Description;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{MessageEvent, Url, WorkerOptions, WorkerType};

/// How long a user's policy may take over one decision.
pub const DEADLINE_SECONDS: u32 = 3;

/// Why there is no answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    Message(String),
    /// The policy of this name was stopped.
    Overdue(String),
}

impl From<String> for Failure {
    fn from(message: String) -> Failure {
        Failure::Message(message)
    }
}

impl From<JsValue> for Failure {
    fn from(thrown: JsValue) -> Failure {
        Failure::Message(js_sys::Error::from(thrown).message().into())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Failure::Message(message) => formatter.write_str(message),
            Failure::Overdue(name) => {
                write!(
                    formatter,
                    "policy {name} was stopped after {DEADLINE_SECONDS} s; does it loop for ever?"
                )
            }
        }
    }
}

#[derive(Clone)]
struct Upload {
    name: String,
    file: String,
    digest: String,
    component: Uint8Array,
}

/// The worker, with what a new one would have to be told.
#[derive(Default)]
pub struct Worker {
    running: Mutex<Option<Running>>,
    uploads: RefCell<Vec<Upload>>,
}

impl Worker {
    /// Asks the engine about a node.
    pub async fn engine<T: DeserializeOwned>(
        &self,
        request: EngineRequest,
        node: &Uint8Array,
    ) -> Result<T, Failure> {
        self.with_running(async |running| {
            if !running.node.as_ref().is_some_and(|loaded| Object::is(loaded, node)) {
                running
                    .ask::<()>("engine", &to_text(&EngineRequest::Load)?, std::slice::from_ref(node))
                    .await?;
                running.node = Some(node.clone());
            }
            running.ask("engine", &to_text(&request)?, &[]).await
        })
        .await
    }

    pub async fn files<T: DeserializeOwned>(
        &self,
        request: FilesRequest,
        files: &[Uint8Array],
    ) -> Result<T, Failure> {
        self.with_running(async |running| running.ask("files", &to_text(&request)?, files).await).await
    }

    pub async fn policies(&self) -> Result<Vec<Description>, Failure> {
        self.with_running(async |running| running.policies().await).await
    }

    pub fn policy_files(&self) -> PolicyFiles {
        self.uploads.borrow().iter().map(|upload| (upload.name.clone(), upload.file.clone())).collect()
    }

    /// Runs a job that may upload policies. If it fails, they are forgotten.
    pub async fn all_or_nothing<T>(
        &self,
        job: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let before = self.uploads.borrow().clone();
        let result = job.await;
        let digests =
            |uploads: &[Upload]| uploads.iter().map(|one| one.digest.clone()).collect::<Vec<String>>();
        if result.is_err() && digests(&self.uploads.replace(before.clone())) != digests(&before) {
            *self.running.lock().await = None;
        }
        result
    }

    /// Takes a user's policy, in place of an earlier one of its name or file name. Returns that name.
    pub async fn upload(&self, file: &str, component: &Uint8Array) -> Result<String, Failure> {
        let described = self.with_running(async |running| {
            // It may now hold a bad policy, or two of one name. The next one starts from the list.
            running.spent = true;
            let before = running.policies().await?;
            let digest: String = running.ask("transpiler", "", std::slice::from_ref(component)).await?;
            let after = running.policies().await.map_err(|failure| match failure {
                Failure::Overdue(_) => Failure::Overdue(file.into()),
                other => other,
            })?;
            Ok((digest, after.get(before.len()).map(|policy| policy.name.clone()), before))
        });
        let (digest, name, before) = described.await?;
        let mut uploads = self.uploads.borrow_mut();
        let name = name
            .or_else(|| uploads.iter().find(|known| known.digest == digest).map(|known| known.name.clone()));
        let name = name.ok_or("it is a built-in policy, which the page already has".to_owned())?;
        if before[..before.len() - uploads.len()].iter().any(|built_in| built_in.name == name) {
            return Err(format!("its name, {name}, is that of a built-in policy: give it another").into());
        }
        let file = file.rsplit('/').next().unwrap_or(file).to_owned();
        uploads.retain(|known| known.name != name && known.file != file);
        uploads.push(Upload { name: name.clone(), file, digest, component: component.clone() });
        Ok(name)
    }

    async fn with_running<T>(
        &self,
        job: impl AsyncFnOnce(&mut Running) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut slot = self.running.lock().await;
        let uploads = self.uploads.borrow().clone();
        let mut running = match slot.take() {
            Some(running) => running,
            None => Running::start(&uploads).await?,
        };
        let result = job(&mut running).await;
        *slot = Some(running).filter(|running| !running.spent);
        result.map_err(|failure| match &failure {
            Failure::Overdue(digest) => {
                let upload = uploads.into_iter().find(|upload| upload.digest == *digest);
                upload.map_or(failure, |upload| Failure::Overdue(upload.name))
            }
            Failure::Message(_) => failure,
        })
    }
}

struct Running {
    worker: web_sys::Worker,
    messages: UnboundedReceiver<(String, String)>,
    node: Option<Uint8Array>,
    spent: bool,
    _kept: (ObjectUrl, [EventListener; 2]),
}

impl Running {
    async fn start(uploads: &[Upload]) -> Result<Running, Failure> {
        // From a blob, a worker inherits the page's Content-Security-Policy even where no header sets one.
        let script = Url::new_with_base("worker.js", &gloo::utils::window().location().href()?)?.href();
        let loader = format!("import {};", to_text(&script)?);
        let loader = ObjectUrl::from(Blob::new_with_options(loader.as_str(), Some("text/javascript")));
        let options = WorkerOptions::new();
        options.set_type(WorkerType::Module);
        let worker = web_sys::Worker::new_with_options(&loader, &options)?;
        let (sender, messages) = unbounded();
        let listeners = ["message", "error"].map(|kind| {
            let sender = sender.clone();
            EventListener::new(&worker, kind, move |event| {
                let parts = event.dyn_ref::<MessageEvent>().map(|message| Array::from(&message.data()));
                let texts = parts.and_then(|parts| parts.get(0).as_string().zip(parts.get(1).as_string()));
                drop(
                    sender
                        .unbounded_send(texts.unwrap_or(("crash".into(), "its script did not load".into()))),
                );
            })
        });
        let mut running = Running { worker, messages, node: None, spent: false, _kept: (loader, listeners) };
        for upload in uploads {
            running.ask::<String>("transpiler", "", std::slice::from_ref(&upload.component)).await?;
        }
        Ok(running)
    }

    async fn policies(&mut self) -> Result<Vec<Description>, Failure> {
        self.ask("engine", &to_text(&EngineRequest::Describe)?, &[]).await
    }

    /// An overdue policy is named by its digest here.
    async fn ask<T: DeserializeOwned>(
        &mut self,
        module: &str,
        request: &str,
        files: &[Uint8Array],
    ) -> Result<T, Failure> {
        let fields = [
            ("module", module.into()),
            ("request", request.into()),
            ("files", Array::from_iter(files).into()),
        ];
        let fields: Array =
            fields.iter().map(|(name, value)| Array::of2(&JsValue::from(*name), value)).collect();
        self.worker.post_message(&Object::from_entries(&fields)?.into())?;
        let mut watched: Option<String> = None;
        loop {
            let message = match watched.take() {
                None => self.messages.next().await,
                Some(digest) => {
                    match select(self.messages.next(), TimeoutFuture::new(DEADLINE_SECONDS * 1000)).await {
                        Either::Left((message, _)) => message,
                        Either::Right(_) => {
                            self.spent = true;
                            return Err(Failure::Overdue(digest));
                        }
                    }
                }
            };
            let (kind, text) = message.unwrap_or_default();
            match kind.as_str() {
                "running" => watched = Some(text),
                "returned" => {}
                "answer" => return Ok(from_text(&text)?),
                "refusal" => return Err(text.into()),
                _ => {
                    self.spent = true;
                    return Err(format!("the page's worker failed: {text}").into());
                }
            }
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.worker.terminate();
    }
}
