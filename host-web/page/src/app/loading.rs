//! Gets a node onto the page: from an example, a user's files, a link or the command line.

use std::collections::{BTreeMap, BTreeSet};

use gloo::net::http::Request;
use js_sys::Uint8Array;
use playground_model::from_text;
use playground_model::request::{FilesRequest, Opened};
use playground_model::scene::Setup;
use serde::Deserialize;
use serde_json::Value;
use swapwarden_core::config::DEFAULT_POLICY;
use swapwarden_core::syntax::MAX_FILE_BYTES;
use swapwarden_core::text::{excerpt, first_few};

use crate::examples::{EXAMPLES, Example, Kind};
use crate::link::{self, Link};
use crate::scene::{Scene, Source, Tab};
use crate::worker::{Failure, Worker};

/// A file's name and bytes.
pub type File = (String, Uint8Array);

/// What the page does next.
pub enum Arrival {
    /// It shows this scene, with this pod and tab if they are given.
    Scene(Scene, Option<String>, Option<Tab>),
    /// It asks which of these nodes the files should be read for.
    Choice(Vec<File>, Vec<String>),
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

pub async fn example(worker: &Worker, name: &str) -> Result<Scene, Failure> {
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
            setup: Setup { edits: example.edits(), ..Setup::default() },
        },
    };
    Ok(Source { title: example.title.into(), example: Some(example), ..source }.into())
}

async fn only_node(worker: &Worker, file: File) -> Result<Source, Failure> {
    let files = [file];
    let opened = open(worker, &files, None, BTreeMap::new()).await?;
    Ok(source(&files, &opened).ok_or_else(|| format!("{}: it holds no node", files[0].0))?)
}

async fn open(
    worker: &Worker,
    files: &[File],
    node: Option<String>,
    labels: BTreeMap<String, String>,
) -> Result<Opened, Failure> {
    let (names, contents): (Vec<String>, Vec<Uint8Array>) = files.iter().cloned().unzip();
    worker.files(FilesRequest::Open { names, node, labels }, &contents).await
}

/// The set-up, with what the files say in its place.
fn overlaid(setup: Setup, opened: &Opened) -> Setup {
    Setup {
        settings: opened.settings.clone().unwrap_or(setup.settings),
        config: opened.config.clone().or(setup.config),
        ..setup
    }
}

fn source(files: &[File], opened: &Opened) -> Option<Source> {
    Some(Source {
        title: first_few(files.iter().map(|(name, _)| name)),
        example: None,
        capture: bytes(opened.capture.as_ref()?),
        recording: opened.recording.map(|(file, round)| (files[file].1.clone(), round)),
        notes: opened.notes.clone(),
        setup: overlaid(Setup::default(), opened),
    })
}

/// What the user has set, as against what came with the node. It carries over to the next node.
fn own_choices(Scene { setup, source, .. }: &Scene) -> Setup {
    let mut settings = setup.settings.clone();
    settings.retain(|name, value| source.setup.settings.get(name) != Some(value));
    let config = setup.config.clone().filter(|_| setup.config != source.setup.config);
    Setup { settings, config, ..Setup::default() }
}

/// The scene after a user's files. A node replaces the one on the page; a config or a policy joins it.
pub async fn own_files(
    worker: &Worker,
    mut scene: Scene,
    files: Vec<File>,
    node: Option<String>,
    labels: BTreeMap<String, String>,
) -> Result<Arrival, Failure> {
    let is_policy =
        |(name, content): &File| name.ends_with(".wasm") || content.subarray(0, 4).to_vec() == b"\0asm";
    let (policies, data): (Vec<File>, Vec<File>) = files.iter().cloned().partition(is_policy);
    let mut tab = None;
    if !data.is_empty() {
        let opened = open(worker, &data, node, labels).await?;
        if !opened.nodes.is_empty() {
            return Ok(Arrival::Choice(files, opened.nodes));
        }
        match source(&data, &opened) {
            Some(source) => {
                tab = Some(first_tab(&source));
                scene = Scene {
                    setup: overlaid(own_choices(&scene), &opened),
                    hidden: scene.hidden,
                    source: source.into(),
                };
            }
            None => scene.setup = overlaid(scene.setup, &opened),
        }
    }
    for (name, component) in &policies {
        let policy = worker.upload(name, component).await.map_err(|failure| format!("{name}: {failure}"))?;
        scene.hidden.remove(&policy);
    }
    Ok(Arrival::Scene(scene, None, tab))
}

pub fn first_tab(source: &Source) -> Tab {
    if source.recording.is_some() { Tab::Replay } else { Tab::Now }
}

/// The scene at another round of its recording.
pub async fn moment(worker: &Worker, mut scene: Scene, round: usize) -> Result<Scene, Failure> {
    if let Some((recording, _)) = scene.source.recording.clone() {
        let capture: String =
            worker.files(FilesRequest::Moment(round), std::slice::from_ref(&recording)).await?;
        let source = Source {
            capture: bytes(capture),
            recording: Some((recording, round)),
            ..(*scene.source).clone()
        };
        scene.source = source.into();
        scene.setup.edits = Default::default();
    }
    Ok(scene)
}

/// The link in the address bar, if there is one.
pub async fn linked(worker: &Worker) -> Result<Option<Arrival>, Failure> {
    let fragment = gloo::utils::window().location().hash()?;
    let Some(encoded) = fragment.strip_prefix(link::PREFIX) else { return Ok(None) };
    let link = Link::read(encoded).map_err(|cause| format!("the link: {cause}"))?;
    let mut scene = match (&link.example, &link.capture) {
        (Some(name), _) => example(worker, name).await?,
        (None, capture) => {
            only_node(worker, ("a shared link".into(), bytes(capture.as_deref().unwrap_or("")))).await?.into()
        }
    };
    if let Some(round) = link.round {
        scene = moment(worker, scene, round).await?;
    }
    Ok(Some(Arrival::Scene(
        Scene { setup: link.setup, hidden: link.hidden, ..scene },
        link.pod,
        Some(link.tab),
    )))
}

/// What the page opens on, and why it is not what was asked for.
pub async fn opening(worker: &Worker) -> (Option<Arrival>, Option<Failure>) {
    let bad_link = match linked(worker).await {
        Ok(Some(arrival)) => return (Some(arrival), None),
        other => other.err(),
    };
    match start(worker).await {
        Ok(arrival) => (Some(arrival), bad_link),
        Err(failure) => {
            let scene = example(worker, EXAMPLES[0].name).await.ok();
            (scene.map(|scene| Arrival::Scene(scene, None, None)), Some(failure))
        }
    }
}

/// What the command line was given, else the first example.
async fn start(worker: &Worker) -> Result<Arrival, Failure> {
    let start: Start = from_text(&String::from_utf8_lossy(&fetch("start.json").await?))?;
    let mut scene = example(worker, start.example.as_deref().unwrap_or(EXAMPLES[0].name)).await?;
    let mut files = Vec::new();
    for (name, path) in start.files {
        files.push((name, bytes(fetch(&path).await?)));
    }
    if let Arrival::Scene(loaded, ..) = own_files(worker, scene.clone(), files, None, BTreeMap::new()).await?
    {
        scene = loaded;
    }
    scene.setup.settings.extend(start.settings);
    let mut source = Source { setup: scene.setup, ..(*scene.source).clone() };
    source.notes.retain(|note| !start.notes.contains(note));
    source.notes.extend(start.notes);
    let mut hidden = BTreeSet::new();
    if !start.policies.is_empty() {
        let names = worker.policies().await?.into_iter().map(|policy| policy.name);
        hidden.extend(names.filter(|name| !start.policies.contains(name) && name != DEFAULT_POLICY));
    }
    let tab = first_tab(&source);
    Ok(Arrival::Scene(Scene { hidden, ..source.into() }, None, Some(tab)))
}
