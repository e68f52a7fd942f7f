//! Reads what a user drops or pastes, through the command line's own readers.

use std::collections::BTreeMap;

use playground_model::request::Opened;
use serde_json::{Value, json};
use swapwarden_core::config::Config;
use swapwarden_core::decision::Action;
use swapwarden_core::guard::Rails;
use swapwarden_core::input::{FileError, Inputs, capture};
use swapwarden_core::policy_test::{PolicyTest, Scenario};
use swapwarden_core::recording::{Header, Recording};
use swapwarden_core::sample::Sample;
use swapwarden_core::syntax::{decode, documents};
use swapwarden_core::text::first_few;

use crate::export::capture_text;

#[derive(Default)]
struct Reader {
    opened: Opened,
    inputs: Inputs,
    input_names: Vec<String>,
    /// From a recording or a test.
    whole_node: Option<(String, Sample)>,
    config: Option<(String, Config)>,
}

pub fn open(
    names: &[String],
    files: &[Vec<u8>],
    node: Option<&str>,
    mut labels: BTreeMap<String, String>,
) -> Result<Opened, String> {
    let mut reader = Reader::default();
    for (index, (name, bytes)) in names.iter().zip(files).enumerate() {
        reader.read(index, name, bytes).map_err(|cause| format!("{name}: {cause}"))?;
    }
    let Reader { mut opened, inputs, input_names, whole_node, config } = reader;
    let sample = match (whole_node, input_names.first()) {
        (Some((name, _)), Some(other)) => return Err(beside(&name, other)),
        (whole_node, None) => whole_node.map(|(_, sample)| sample),
        (None, Some(_)) if node.is_none() && inputs.candidates().len() > 1 => {
            return Ok(Opened {
                nodes: inputs.candidates().into_iter().map(Into::into).collect(),
                ..Opened::default()
            });
        }
        (None, Some(_)) => {
            let assembled =
                inputs.assemble(node).map_err(|cause| format!("{}: {cause}", first_few(&input_names)))?;
            opened.notes.extend(assembled.notes);
            Some(assembled.sample)
        }
    };
    if let Some(sample) = sample {
        opened.capture = Some(capture_text(&sample)?);
        labels = sample.node.labels;
    }
    if let Some((name, config)) = config {
        let Config { policy, settings, protect, eviction, swap, .. } =
            config.for_node(&labels).map_err(|cause| format!("{name}: {cause}"))?;
        opened.settings = Some(settings);
        opened.config =
            Some(json!({"policy": policy, "protect": protect, "eviction": eviction, "brake": brake, "offload": offload, "swap": swap}));
    }
    Ok(opened)
}

/// The recording agent's policy and guard rails, as a config has them.
pub fn recorded_config(header: &Header) -> Value {
    let Rails { protect, eviction, brake, offload, caps } = header.rails();
    json!({"policy": header.policy, "protect": protect, "eviction": eviction, "swap": caps.unwrap_or_default()})
}

fn beside(name: &str, other: &str) -> String {
    format!("{name}: it holds a whole node, so it cannot be opened together with {other}")
}

impl Reader {
    fn read(&mut self, index: usize, name: &str, bytes: &[u8]) -> Result<(), String> {
        if Recording::is_likely(bytes) {
            let sample = self.read_recording(index, bytes)?;
            return self.take_whole_node(name, sample);
        }
        let error = match self.inputs.add_file(name, bytes) {
            Ok(()) => {
                self.input_names.push(name.into());
                return Ok(());
            }
            Err(FileError::Broken(cause)) => return Err(cause),
            Err(FileError::Unrelated(cause)) => cause,
        };
        let first = documents(&decode(bytes)).unwrap_or_default().into_iter().next().filter(capture::is_ours);
        match first.as_ref().map(|document| &document["kind"]) {
            Some(kind) if kind == "PolicyTest" => {
                let sample = self.read_test(bytes)?;
                self.take_whole_node(name, sample)
            }
            Some(kind) if kind == "Config" || *kind == Value::Null => {
                self.config = Some((name.into(), Config::parse(bytes)?));
                Ok(())
            }
            _ => Err(error),
        }
    }

    fn take_whole_node(&mut self, name: &str, sample: Sample) -> Result<(), String> {
        self.whole_node.replace((name.into(), sample)).map_or(Ok(()), |(other, _)| Err(beside(name, &other)))
    }

    /// The round in which the agent first acted, else the last.
    fn read_recording(&mut self, index: usize, bytes: &[u8]) -> Result<Sample, String> {
        let recording = Recording::open(bytes)?;
        let (header, mut shown) = recording.first()?;
        let mut position = 0;
        for (number, round) in recording.rounds().enumerate() {
            let (_, round) = round?;
            if !matches!(shown.decided.action, Action::Evict { .. } | Action::Hold { .. }) {
                (position, shown) = (number, round);
            }
        }
        self.opened.recording = Some((index, position));
        self.opened.settings = Some(header.settings.clone());
        self.opened.config = Some(recorded_config(&header));
        Ok(shown.sample)
    }

    /// The last round of the file's first test.
    fn read_test(&mut self, bytes: &[u8]) -> Result<Sample, String> {
        let tests = PolicyTest::parse_all(bytes)?;
        let test = tests.first().ok_or("the file has no test")?;
        let round = Scenario::new(test, None)?.rounds().last().ok_or("the test has no round")?;
        if tests.len() > 1 || round.seconds > 0.0 {
            self.opened.notes.push("this is the last round of the file's first test, with no rates".into());
        }
        self.opened.settings = Some(test.settings.clone());
        Ok(round.sample)
    }
}
