//! Reads what a user drops or pastes, through the command line's own readers.

use playground_model::request::{Opened, Opening, PolicyFiles};
use playground_model::scene::Setup;
use playground_runner::{is_file, named_by, policies, policy};
use serde_json::{Value, json};
use swapwarden_core::base::syntax::{decode, documents};
use swapwarden_core::base::text::first_few;
use swapwarden_core::decide::config::{Config, DEFAULT_POLICY};
use swapwarden_core::decide::decision::Action;
use swapwarden_core::decide::engine::Policies;
use swapwarden_core::decide::guard::Rails;
use swapwarden_core::node::input::{FileError, Inputs, Piece};
use swapwarden_core::node::sample::Sample;
use swapwarden_core::tools::policy_test::{PolicyTest, Scenario};
use swapwarden_core::tools::recording::{Header, Recording};

use crate::export::capture_text;
use crate::pieces;

#[derive(Default)]
struct Reader {
    opened: Opened,
    inputs: Inputs,
    /// From a recording or a test.
    whole_node: Option<(String, Sample)>,
    config: Option<(String, Config)>,
}

pub fn open(opening: &Opening, files: &[Vec<u8>]) -> Result<Opened, String> {
    let (mut reader, names) = (Reader::default(), &opening.names);
    let read = |reader: &mut Reader, index: usize| {
        reader.read(index, &names[index], &files[index]).map_err(|cause| format!("{}: {cause}", names[index]))
    };
    (opening.earlier..files.len()).try_for_each(|index| read(&mut reader, index))?;
    let kept = pieces::kept(&files[..opening.earlier], &reader.inputs)
        .map_err(|cause| format!("{}: {cause}", first_few(&names[opening.earlier..])))?;
    kept.iter().try_for_each(|&index| read(&mut reader, index))?;

    let Reader { mut opened, inputs, whole_node, config } = reader;
    if let Some((name, config)) = config {
        check(&config, &opening.policy_files).map_err(|cause| format!("{name}: {cause}"))?;
        opened.config = Some(json!(config));
    }
    opened.pieces.sort_unstable();
    let candidates: Vec<String> = inputs.candidates().into_iter().map(Into::into).collect();
    let shown = opening.shown_node.as_ref().filter(|name| !kept.is_empty() && candidates.contains(name));
    let node = opening.node.as_ref().or(shown);
    let sample = match (whole_node, opened.pieces.first()) {
        (Some((name, _)), Some(&other)) => return Err(beside(&name, &names[other])),
        (whole_node, None) => whole_node.map(|(_, sample)| sample),
        (None, Some(_)) if !inputs.pieces().contains(&Piece::Pods) => None,
        (None, Some(_)) if node.is_none() && candidates.len() > 1 => {
            return Ok(Opened { nodes: candidates, ..opened });
        }
        (None, Some(_)) => {
            let origin = first_few(opened.pieces.iter().map(|&index| &names[index]));
            let assembled =
                inputs.assemble(node.map(String::as_str)).map_err(|cause| format!("{origin}: {cause}"))?;
            opened.notes.extend(assembled.notes);
            Some(assembled.sample)
        }
    };
    opened.capture = sample.as_ref().map(capture_text).transpose()?;
    Ok(opened)
}

/// The page runs no shadow, and no policy of another pool. So their files need not be open.
fn check(config: &Config, files: &PolicyFiles) -> Result<(), String> {
    let all = policies()?;
    Policies::check(config, policy(&all, DEFAULT_POLICY)?, |name, pin| {
        let is_absent = is_file(name) && named_by(name, None, &all, files).is_err();
        (name == config.policy || !is_absent).then(|| named_by(name, pin, &all, files).cloned()).transpose()
    })
}

/// The recording agent's policy and guard rails, as a config has them.
pub fn recorded_config(header: &Header) -> Value {
    config_of(&header.policy, header.rails())
}

fn config_of(policy: &str, Rails { protect, eviction, brake, offload, density, caps }: Rails) -> Value {
    json!(Config {
        policy: policy.into(),
        protect,
        eviction,
        brake,
        offload,
        density: density.entries,
        swap: caps.unwrap_or_default(),
        ..Config::default()
    })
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
                self.opened.pieces.push(index);
                return Ok(());
            }
            Err(FileError::Broken(cause)) => return Err(cause),
            Err(FileError::Unrelated(cause)) => cause,
        };
        let first = documents(&decode(bytes)).unwrap_or_default().into_iter().next().unwrap_or_default();
        if first["kind"] == "PolicyTest" {
            let sample = self.read_test(bytes)?;
            self.take_whole_node(name, sample)
        } else if Config::is_meant(&first) {
            self.take_config(name, Config::parse(bytes)?)
        } else {
            Err(error)
        }
    }

    fn take_config(&mut self, name: &str, config: Config) -> Result<(), String> {
        let other = self.config.replace((name.into(), config));
        other
            .map_or(Ok(()), |(other, _)| Err(format!("it is a second config, beside {other}: open only one")))
    }

    fn take_whole_node(&mut self, name: &str, sample: Sample) -> Result<(), String> {
        self.whole_node.replace((name.into(), sample)).map_or(Ok(()), |(other, _)| Err(beside(name, &other)))
    }

    /// The round in which the agent first evicted, else first held, else the last.
    fn read_recording(&mut self, index: usize, bytes: &[u8]) -> Result<Sample, String> {
        let recording = Recording::open(bytes)?;
        let (header, mut shown) = recording.first()?;
        let mut position = 0;
        for (number, round) in recording.rounds().enumerate() {
            let (_, round) = round?;
            let is_better = match shown.decided.action {
                Action::Evict { .. } => false,
                Action::Hold { .. } => matches!(round.decided.action, Action::Evict { .. }),
                Action::None | Action::Wait => true,
            };
            if is_better {
                (position, shown) = (number, round);
            }
        }
        self.opened.recording = Some((index, position));
        self.opened.brought = Setup {
            settings: header.settings.clone(),
            config: Some(recorded_config(&header)),
            ..Setup::default()
        };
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
        let rails = Some(test.rails(&Rails::default())).filter(|rails| *rails != Rails::default());
        let config = rails.map(|rails| config_of(DEFAULT_POLICY, rails));
        self.opened.brought = Setup { settings: test.settings.clone(), config, ..Setup::default() };
        Ok(round.sample)
    }
}
