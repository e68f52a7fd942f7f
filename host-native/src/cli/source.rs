//! The flags that say which node to look at.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;
use swapwarden_core::base::syntax::MAX_FILE_BYTES;
use swapwarden_core::base::text::first_few;
use swapwarden_core::node::input::{Assembled, Inputs};
use swapwarden_core::node::sample::Sample;

use super::output::note;
use crate::cluster::Connection;
use crate::node::input::examples::{self, EXAMPLES};
use crate::node::input::files;
use crate::node::setup::kubelet::Invocation;
use crate::node::{NodeRoot, local_pods, setup};
use crate::sandbox::limited::read_limited;

const NO_PODS: &str = r#"{"kind": "PodList", "items": []}"#;

/// Where the node's state comes from.
#[derive(Args)]
pub struct Source {
    /// Files, folders or -: kubectl's pods and nodes as JSON or YAML, the kubelet's summary and config, or a capture. On a node, /
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// The node: one of the input's or, with no input, of the live cluster
    #[arg(long, value_name = "NAME")]
    pub node: Option<String>,
    /// Use an embedded capture of a real node
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(EXAMPLES.map(|(name, _)| name)))]
    pub example: Option<String>,
    /// How to reach the live cluster.
    #[command(flatten)]
    pub connection: Connection,
}

/// What a command needs of a node.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// Its pods.
    Decision,
    /// Whatever there is.
    Checks,
}

/// One INPUT. A pipe can be read only once, so a file's bytes are kept.
enum Part<'a> {
    Folder(&'a Path),
    File(String, Vec<u8>),
}

impl Source {
    /// Reads the node, and prints what had to be assumed.
    pub fn load(&self) -> Result<Sample> {
        Ok(self.read(Need::Decision)?.0)
    }

    /// As [`load`](Self::load), with what it printed.
    pub fn load_with_notes(&self) -> Result<(Sample, Vec<String>)> {
        self.read(Need::Decision)
    }

    /// As [`load`](Self::load), but missing pods or figures are no error.
    pub fn load_for_checks(&self) -> Result<Sample> {
        Ok(self.read(Need::Checks)?.0)
    }

    fn read(&self, need: Need) -> Result<(Sample, Vec<String>)> {
        let (sample, notes) = match (&self.node, self.inputs.is_empty() && self.example.is_none()) {
            (Some(name), true) => self.live(name, need)?,
            (None, true) => {
                bail!(
                    "no input: give files, a folder, - for standard input, --node NAME, or --example thrashing"
                )
            }
            (_, false) => self.offline(need)?,
        };
        notes.iter().for_each(|text| note(text));
        Ok((sample, notes))
    }

    fn live(&self, name: &str, need: Need) -> Result<(Sample, Vec<String>)> {
        let live = self.connection.run(async |cluster| Ok(cluster.read(cluster.node(name).await?).await))?;
        if need == Need::Decision && !live.gaps.is_empty() {
            bail!("node {name}: {}", [live.notes, live.gaps].concat().join("; "));
        }
        Ok((live.sample, live.notes.into_iter().chain(live.gaps).chain(live.origin).collect()))
    }

    fn offline(&self, need: Need) -> Result<(Sample, Vec<String>)> {
        ensure!(
            !self.connection.is_chosen(),
            "--context and --kubeconfig are for the live cluster: give no INPUT with them"
        );
        let mut parts = Vec::new();
        if let Some(name) = &self.example {
            parts.push(Part::File(name.clone(), examples::find(name).context("no such example")?.into()));
        }
        for path in &self.inputs {
            parts.push(match path.is_dir() && path != Path::new("-") {
                true => Part::Folder(path),
                false => read_file(path).map(|(origin, bytes)| Part::File(origin, bytes))?,
            });
        }
        let root = self.inputs.iter().filter(|path| path.is_dir()).map(NodeRoot::new).find(NodeRoot::exists);
        let Assembled { mut sample, mut notes } = self.assemble(&parts).or_else(|error| {
            // If only the pods were missing, a node's own files can stand in, and the checks need none.
            let (pods, caveat) = match &root {
                Some(root) if root.is_live() || root.path("var/log/pods").is_dir() => {
                    (local_pods::list(root).to_string(), Some(local_pods::CAVEAT.into()))
                }
                _ if need == Need::Checks => (NO_PODS.into(), None),
                _ => return Err(error),
            };
            parts.push(Part::File("the node's pods".into(), pods.into()));
            let mut assembled = self.assemble(&parts).map_err(|_| error)?;
            assembled.notes.extend(caveat);
            Ok(assembled)
        })?;
        if let Some(root) = &root {
            sample.machine.setup = Some(setup::read(root).into());
            // Drop-ins and flags change what the kubelet's config file says.
            let kubelet = Invocation::find(root);
            if sample.kubelet.is_none() || (kubelet.is_running() && self.inputs.len() == 1) {
                match kubelet.config(root) {
                    Ok(config) => sample.kubelet = config,
                    Err(error) => notes.push(format!("{error:#}")),
                }
            }
        }
        // The checks assume nothing: they say what is unknown.
        notes.retain(|text| {
            !text.starts_with("no kubelet config") || (need == Need::Decision && sample.kubelet.is_none())
        });
        Ok((sample, notes))
    }

    fn assemble(&self, parts: &[Part]) -> Result<Assembled> {
        let mut inputs = Inputs::default();
        let mut notes = Vec::new();
        for part in parts {
            match part {
                // The files in a running node's / are its kernel and the like, and slow to rule out.
                Part::Folder(path) if NodeRoot::new(*path).is_live() => {
                    inputs.add_tree(&path.display().to_string(), NodeRoot::new(*path).read()?)?
                }
                Part::Folder(path) => notes.extend(files::add_path(&mut inputs, path)?),
                Part::File(origin, bytes) => {
                    inputs.add_file(origin, bytes).with_context(|| origin.clone())?
                }
            }
        }
        let mut assembled = inputs.assemble(self.node.as_deref()).map_err(|cause| {
            let origins =
                self.example.iter().cloned().chain(self.inputs.iter().map(|path| path.display().to_string()));
            let passed_over = notes.first().map_or(String::new(), |note| format!("; {note}"));
            anyhow!("{}: {cause}{passed_over}", first_few(origins))
        })?;
        assembled.notes.splice(0..0, notes);
        Ok(assembled)
    }
}

/// The name and bytes of a file, or of standard input for `-`.
pub fn read_file(path: &Path) -> Result<(String, Vec<u8>)> {
    if path != Path::new("-") {
        return Ok((path.display().to_string(), read_limited(path, MAX_FILE_BYTES)?));
    }
    let mut bytes = Vec::new();
    io::stdin().take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).context("standard input")?;
    ensure!(
        bytes.len() <= MAX_FILE_BYTES,
        "standard input is larger than the limit of {} MiB",
        MAX_FILE_BYTES >> 20
    );
    Ok(("standard input".into(), bytes))
}
