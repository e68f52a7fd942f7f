//! Puts the documents of several files together as one node.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::document::{self, Document, FileError};
use super::packed::PackedPod;
use crate::base::api::{Source, SwapBehavior};
use crate::base::text::first_few;
use crate::node::kube::{KubeletConfig, NodeInfo, PodInfo};
use crate::node::readings::Readings;
use crate::node::sample::Sample;

/// The most pods on one node that a decision takes.
pub const MAX_PODS: usize = 10_000;

/// Objects by name, each with the file that it came from. A second copy has to agree.
#[derive(Clone)]
pub(super) struct Shelf<T>(pub BTreeMap<String, (String, T)>);

impl<T> Default for Shelf<T> {
    fn default() -> Shelf<T> {
        Shelf(BTreeMap::new())
    }
}

impl<T: PartialEq> Shelf<T> {
    fn put(&mut self, what: &str, name: String, origin: &str, object: T) -> Result<(), FileError> {
        match self.0.entry(name) {
            Entry::Vacant(slot) => drop(slot.insert((origin.into(), object))),
            Entry::Occupied(slot) if slot.get().1 == object => {}
            Entry::Occupied(slot) => {
                let what = format!("{what} {}", slot.key());
                return Err(FileError::Broken(format!(
                    "{} conflicts with another copy in {}",
                    what.trim_end(),
                    slot.get().0
                )));
            }
        }
        Ok(())
    }

    /// Takes in all that do not conflict.
    pub fn absorb(&mut self, what: &str, other: Shelf<T>) -> Result<(), FileError> {
        let mut outcome = Ok(());
        for (name, (origin, object)) in other.0 {
            outcome = outcome.and(self.put(what, name, &origin, object));
        }
        outcome
    }

    /// The object of this name, on a shelf of its own.
    pub fn split_off(&mut self, name: &str) -> Shelf<T> {
        Shelf(self.0.remove_entry(name).into_iter().collect())
    }

    /// The object of this name, else the one with no name.
    fn take(&mut self, name: &str) -> Option<T> {
        self.0.remove(name).or_else(|| self.0.remove("")).map(|(_, object)| object)
    }

    fn names(&self) -> BTreeSet<&str> {
        self.0.keys().map(String::as_str).filter(|name| !name.is_empty()).collect()
    }
}

/// The files read so far.
#[derive(Default)]
pub struct Inputs {
    pub(super) pods: Shelf<PackedPod>,
    pub(super) pods_listed: bool,
    pub(super) nodes: Shelf<NodeInfo>,
    pub(super) summaries: Shelf<Readings>,
    pub(super) trees: Shelf<Readings>,
    pub(super) configz: Shelf<KubeletConfig>,
    pub(super) config_files: Shelf<KubeletConfig>,
    pub(super) captures: Shelf<Sample>,
}

/// What a file can tell about a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Piece {
    /// Its pods.
    Pods,
    /// Its Node.
    Node,
    /// Its memory figures.
    Figures,
    /// The kubelet's config.
    Kubelet,
}

/// One node, and what had to be assumed about it.
#[derive(Debug)]
pub struct Assembled {
    /// The node.
    pub sample: Sample,
    /// For the operator.
    pub notes: Vec<String>,
}

impl Inputs {
    /// Reads one file. `origin` names it if a later file conflicts with it.
    pub fn add_file(&mut self, origin: &str, bytes: &[u8]) -> Result<(), FileError> {
        document::read(bytes)?.into_iter().try_for_each(|document| self.add(origin, document))
    }

    /// Reads a file from a node's `/etc`, where only the kubelet's config is of use.
    pub fn add_kubelet_file(&mut self, origin: &str, bytes: &[u8]) -> Result<(), FileError> {
        let mut configs =
            document::read(bytes)?.into_iter().filter(|document| matches!(document, Document::ConfigFile(_)));
        configs.try_for_each(|document| self.add(origin, document))
    }

    /// Takes the figures of a node's `proc` and `sys`.
    pub fn add_tree(&mut self, origin: &str, readings: Readings) -> Result<(), FileError> {
        self.trees.put("its proc and sys tree", String::new(), origin, readings)
    }

    fn add(&mut self, origin: &str, document: Document) -> Result<(), FileError> {
        self.pods_listed |= matches!(document, Document::Pod(_) | Document::PodListing);
        match document {
            Document::PodListing => Ok(()),
            Document::Pod(pod) => self.pods.put("pod", pod.key.clone(), origin, pod),
            Document::Node(node) => {
                self.nodes.put("node", node.name.clone().unwrap_or_default(), origin, *node)
            }
            Document::Summary(node, readings) => {
                self.summaries.put("the summary of", node.unwrap_or_default(), origin, *readings)
            }
            Document::Configz(config) => {
                self.configz.put("the kubelet's configz", String::new(), origin, config)
            }
            Document::ConfigFile(config) => {
                self.config_files.put("the kubelet's config", String::new(), origin, config)
            }
            Document::Capture(sample) => self.captures.put(
                "the capture of",
                sample.node.name.clone().unwrap_or_default(),
                origin,
                *sample,
            ),
        }
    }

    /// The one node that the files describe, or `chosen` among several.
    pub fn assemble(mut self, chosen: Option<&str>) -> Result<Assembled, String> {
        let name = self.node_name(chosen)?;
        let key = name.as_deref().unwrap_or_default();
        let kubelet = self.configz.take("").or(self.config_files.take(""));
        let (tree, summary, node) = (self.trees.take(""), self.summaries.take(key), self.nodes.take(key));
        let mut notes = Vec::new();
        let sample = if let Some(captured) = self.captures.take(key) {
            if self.pods_listed || tree.is_some() || summary.is_some() || node.is_some() {
                return Err(
                    "a capture holds a whole node: only a kubelet config can be given beside it".into()
                );
            }
            check_count(captured.pods.len())?;
            Sample { kubelet: kubelet.or(captured.kubelet.clone()), ..captured }
        } else if self.pods_listed {
            let listed = self.pods.0.len();
            let pods = self
                .pods
                .0
                .into_values()
                .map(|(_, pod)| pod)
                .filter(|pod| pod.node_name.is_none() || pod.node_name == name);
            let pods: Vec<PackedPod> = pods.collect();
            check_count(pods.len())?;
            let pods = pods.iter().map(PackedPod::unpack).collect::<Result<Vec<PodInfo>, String>>()?;
            let node = NodeInfo { name: name.clone(), ..node.unwrap_or_default() };
            let mut sample = Sample::join(node, kubelet, pods, tree, summary);
            notes.extend(sample.drop_impossible_figures());
            if sample.pods.is_empty() && listed > 0 {
                notes.push(format!("none of the {listed} pods in the input is on node {key}"));
            }
            sample
        } else {
            return Err("the input has no pods: add the output of `kubectl get pods -A -o json`".into());
        };
        notes.extend(assumptions(&sample));
        Ok(Assembled { sample, notes })
    }

    /// What the files have told so far. A capture's kubelet config does not count, since another may replace it.
    pub fn pieces(&self) -> BTreeSet<Piece> {
        let is_captured = !self.captures.0.is_empty();
        let pieces = [
            (Piece::Pods, is_captured || self.pods_listed),
            (Piece::Node, is_captured || !self.nodes.0.is_empty()),
            (Piece::Figures, is_captured || !self.summaries.0.is_empty() || !self.trees.0.is_empty()),
            (Piece::Kubelet, !self.configz.0.is_empty() || !self.config_files.0.is_empty()),
        ];
        pieces.into_iter().filter_map(|(piece, is_there)| is_there.then_some(piece)).collect()
    }

    /// The nodes that the files may be about. With several, one has to be chosen.
    pub fn candidates(&self) -> BTreeSet<&str> {
        let (measured, objects) = (self.measured_nodes(), self.nodes.names());
        // One summary picks its node out of a list of Nodes.
        if !measured.is_empty() && measured.is_subset(&objects) {
            measured
        } else if measured.is_empty() && objects.is_empty() {
            self.nodes_of_pods()
        } else {
            &measured | &objects
        }
    }

    fn measured_nodes(&self) -> BTreeSet<&str> {
        &self.summaries.names() | &self.captures.names()
    }

    fn nodes_of_pods(&self) -> BTreeSet<&str> {
        self.pods.0.values().filter_map(|(_, pod)| pod.node_name.as_deref()).collect()
    }

    fn node_name(&self, chosen: Option<&str>) -> Result<Option<String>, String> {
        if let Some(chosen) = chosen {
            let known = &(&self.measured_nodes() | &self.nodes.names()) | &self.nodes_of_pods();
            if !known.is_empty() && !known.contains(chosen) {
                return Err(format!("node {chosen} is not in the input, which has {}", first_few(known)));
            }
            return Ok(Some(chosen.into()));
        }
        let candidates = self.candidates();
        if candidates.len() > 1 {
            return Err(format!(
                "the input has several nodes ({}): choose one with --node",
                first_few(candidates)
            ));
        }
        Ok(candidates.first().map(|&name| name.into()))
    }
}

fn check_count(pods: usize) -> Result<(), String> {
    if pods > MAX_PODS {
        return Err(format!("{pods} pods on one node are more than the limit of {MAX_PODS}"));
    }
    Ok(())
}

fn assumptions(sample: &Sample) -> Vec<String> {
    let mut notes = Vec::new();
    if sample.kubelet.is_none() {
        let behavior = match sample.kubelet_or_assumed().swap_behavior {
            SwapBehavior::LimitedSwap => "LimitedSwap",
            _ => "NoSwap, since the input shows no swap,",
        };
        notes.push(format!(
            "no kubelet config in the input: assuming {behavior} and the kubelet's default thresholds"
        ));
    }
    if sample.source == Source::None {
        notes.push("no summary or cgroup tree in the input: the pods' memory use is unknown".into());
    }
    notes
}
