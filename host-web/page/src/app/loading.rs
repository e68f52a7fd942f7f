//! Gets a node onto the page: from an example, a user's files, a link or the command line.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use gloo::net::http::Request;
use js_sys::Uint8Array;
use playground_model::from_text;
use playground_model::request::{FilesRequest, Opened, Opening};
use playground_model::scene::Setup;
use serde::Deserialize;
use serde_json::Value;
use swapwarden_core::base::syntax::MAX_FILE_BYTES;
use swapwarden_core::base::text::{excerpt, first_few};
use swapwarden_core::decide::config::DEFAULT_POLICY;

use crate::examples::{EXAMPLES, Example, Kind};
use crate::link::{self, Link};
use crate::scene::{File, Pieces, Scene, Source, Tab};
use crate::worker::{Failure, Worker};

/// What the page does next.
pub enum Arrival {
    /// It shows this scene.
    Scene(Box<Scene>, Focus),
    /// It keeps the files in this scene, and asks which of these nodes they should be read for.
    Choice(Box<Scene>, Vec<File>, Vec<String>),
}

/// Where to look in a new scene. `None` leaves that as it is.
#[derive(Default)]
pub struct Focus {
    pub pod: Option<String>,
    pub tab: Option<Tab>,
    /// The time in the replay.
    pub second: Option<f64>,
    /// The scene is the one in the address bar.
    pub is_linked: bool,
}

impl Arrival {
    /// On the tab that suits its node.
    pub fn at_first_tab(scene: Scene) -> Arrival {
        let tab = if scene.source.recording.is_some() { Tab::Replay } else { Tab::Now };
        Arrival::on(scene, tab)
    }

    pub fn on(scene: Scene, tab: Tab) -> Arrival {
        Arrival::Scene(scene.into(), Focus { tab: Some(tab), ..Focus::default() })
    }
}

/// `start.json`: what `swapwarden playground` was given. On a static host it is empty.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Start {
    example: Option<String>,
    /// Each file's name, and its path on the site.
    files: Vec<(String, String)>,
    settings: BTreeMap<String, Value>,
    /// The policies to show; none for all.
    policies: Vec<String>,
    notes: Vec<String>,
}

async fn fetch(path: &str) -> Result<Vec<u8>, String> {
    let failed = |cause: String| format!("{path} did not load: {cause}");
    let response = Request::get(path).send().await.map_err(|error| failed(error.to_string()))?;
    if !response.ok() {
        return Err(failed(format!("HTTP {}", response.status())));
    }
    response.binary().await.map_err(|error| failed(error.to_string()))
}

pub fn bytes(bytes: impl AsRef<[u8]>) -> Uint8Array {
    bytes.as_ref().into()
}

/// The files that were dropped or chosen.
pub async fn read(files: Vec<web_sys::File>) -> Result<Vec<File>, Failure> {
    let mut read = Vec::new();
    for file in files {
        let name = file.name();
        if file.size() > MAX_FILE_BYTES as f64 {
            return Err(
                format!("{name}: the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20).into()
            );
        }
        let content = gloo::file::futures::read_as_array_buffer(&gloo::file::File::from(file)).await;
        let content =
            content.map_err(|_| format!("{name}: it cannot be read; for a folder, drop the files in it"))?;
        read.push((name, Uint8Array::new(&content)));
    }
    Ok(read)
}

pub async fn example(worker: &Worker, name: &str) -> Result<Source, Failure> {
    let example = Example::find(name).ok_or_else(|| format!("there is no example {}", excerpt(name, 80)))?;
    let file = (name.to_owned(), bytes(fetch(&example.path()).await?));
    let source = match example.kind {
        Kind::Recording => only_node(worker, file).await?,
        Kind::Capture | Kind::Model => Source {
            title: String::new(),
            example: None,
            capture: file.1,
            recording: None,
            notes: Vec::new(),
            brought: Setup { edits: example.edits(), ..Setup::default() },
        },
    };
    Ok(Source { title: example.title.into(), example: Some(example), ..source })
}

async fn only_node(worker: &Worker, file: File) -> Result<Source, Failure> {
    let files = [file];
    let opened = open(worker, &files, Opening::default()).await?;
    Ok(source(&files, &opened).ok_or_else(|| format!("{}: it holds no node", files[0].0))?)
}

async fn open(worker: &Worker, files: &[File], opening: Opening) -> Result<Opened, Failure> {
    let (names, contents): (Vec<String>, Vec<Uint8Array>) = files.iter().cloned().unzip();
    worker
        .files(
            FilesRequest::Open(Opening { names, policy_files: worker.policy_files(), ..opening }),
            &contents,
        )
        .await
}

fn source(files: &[File], opened: &Opened) -> Option<Source> {
    let is_of_the_node = |index: &usize| {
        opened.pieces.contains(index)
            || (opened.pieces.is_empty() && opened.recording.is_none_or(|(file, _)| file == *index))
    };
    Some(Source {
        title: first_few((0..files.len()).filter(is_of_the_node).map(|index| &files[index].0)),
        example: None,
        capture: bytes(opened.capture.as_ref()?),
        recording: opened.recording.map(|(file, round)| (files[file].1.clone(), round)),
        notes: opened.notes.clone(),
        brought: opened.brought.clone(),
    })
}

/// The scene after a user's files. A node, a config and a policy each replace only their own kind.
pub async fn own_files(
    worker: &Worker,
    mut scene: Scene,
    files: Vec<File>,
    opening: Opening,
) -> Result<Arrival, Failure> {
    let is_policy =
        |(name, content): &File| name.ends_with(".wasm") || content.subarray(0, 4).to_vec() == b"\0asm";
    let (policies, data): (Vec<File>, Vec<File>) = files.iter().cloned().partition(is_policy);
    for (name, component) in &policies {
        let policy = worker.upload(name, component).await.map_err(|failure| format!("{name}: {failure}"))?;
        scene.hidden.remove(&policy);
    }
    if data.is_empty() {
        return Ok(Arrival::Scene(scene.into(), Focus::default()));
    }
    let all = [scene.pieces.0.to_vec(), data].concat();
    let opened = open(worker, &all, Opening { earlier: scene.pieces.0.len(), ..opening }).await?;
    scene.setup.config = opened.config.clone().or(scene.setup.config);
    let pieces = Pieces(Rc::new(opened.pieces.iter().map(|&index| all[index].clone()).collect()));
    Ok(match source(&all, &opened) {
        Some(source) => Arrival::at_first_tab(Scene { pieces, ..scene.with_source(source) }),
        None if opened.pieces.is_empty() => Arrival::Scene(scene.into(), Focus::default()),
        None if opened.nodes.is_empty() => {
            let awaited = Some("Add the output of `kubectl get pods -A -o json`");
            Arrival::Scene(Scene { pieces, awaited, ..scene }.into(), Focus::default())
        }
        None => {
            let awaited = Some("That has several nodes: add the Node or the summary of one");
            Arrival::Choice(Scene { pieces, awaited, ..scene }.into(), files, opened.nodes)
        }
    })
}

/// Another round of a recording.
pub async fn moment(worker: &Worker, source: &Source, round: usize) -> Result<Source, Failure> {
    let Some((recording, _)) = source.recording.clone() else { return Ok(source.clone()) };
    let capture: String = worker.files(FilesRequest::Moment(round), std::slice::from_ref(&recording)).await?;
    Ok(Source { capture: bytes(capture), recording: Some((recording, round)), ..source.clone() })
}

/// The link in the address bar, if there is one.
pub async fn linked(worker: &Worker) -> Result<Option<Arrival>, Failure> {
    let fragment = gloo::utils::window().location().hash()?;
    let Some(encoded) = fragment.strip_prefix(link::PREFIX) else { return Ok(None) };
    let link = Link::read(encoded).map_err(|cause| format!("the link: {cause}"))?;
    let mut source = match (&link.example, &link.capture) {
        (Some(name), _) => example(worker, name).await?,
        (None, capture) => {
            only_node(worker, ("a shared link".into(), bytes(capture.as_deref().unwrap_or("")))).await?
        }
    };
    if let Some(round) = link.round {
        source = moment(worker, &source, round).await?;
    }
    source.notes.extend(link.second.filter(|_| source.recording.is_none()).map(link::one_round_caveat));
    let scene = Scene { setup: link.setup, hidden: link.hidden, ..source.into() };
    let focus = Focus { pod: link.pod, tab: Some(link.tab), second: link.second, is_linked: true };
    Ok(Some(Arrival::Scene(scene.into(), focus)))
}

/// What the page opens on, and why it is not what was asked for.
pub async fn opening(worker: &Worker) -> (Option<Arrival>, Option<Failure>) {
    let bad_link = match linked(worker).await {
        Ok(Some(arrival)) => return (Some(arrival), None),
        other => other.err(),
    };
    match worker.all_or_nothing(start(worker)).await {
        Ok(arrival) => (Some(arrival), bad_link),
        Err(failure) => {
            let source = example(worker, EXAMPLES[0].name).await.ok();
            (source.map(|source| Arrival::at_first_tab(source.into())), Some(failure))
        }
    }
}

/// What the command line was given, else the first example.
async fn start(worker: &Worker) -> Result<Arrival, Failure> {
    let start: Start = from_text(&String::from_utf8_lossy(&fetch("start.json").await?))?;
    let mut scene: Scene =
        example(worker, start.example.as_deref().unwrap_or(EXAMPLES[0].name)).await?.into();
    let mut files = Vec::new();
    for (name, path) in start.files {
        files.push((name, bytes(fetch(&path).await?)));
    }
    if let Arrival::Scene(loaded, _) = own_files(worker, scene.clone(), files, Opening::default()).await? {
        scene = *loaded;
    }
    scene.setup.settings.extend(start.settings);
    let mut source = (*scene.source).clone();
    source.notes.retain(|note| !start.notes.contains(note));
    source.notes.extend(start.notes);
    let mut hidden = BTreeSet::new();
    if !start.policies.is_empty() {
        let names = worker.policies().await?.into_iter().map(|policy| policy.name);
        hidden.extend(names.filter(|name| !start.policies.contains(name) && name != DEFAULT_POLICY));
    }
    Ok(Arrival::at_first_tab(Scene { hidden, source: source.into(), ..scene }))
}
