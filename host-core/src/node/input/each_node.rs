//! Puts the documents of several files together as a whole fleet.

use std::collections::{BTreeMap, BTreeSet};

use super::assemble::{Inputs, Shelf};
use super::document::FileError;
use super::packed::PackedPod;

use crate::node::sample::Sample;

impl Inputs {
    /// Whether they hold all that is needed of at least one node: its pods and their figures.
    pub fn stands_alone(&self) -> bool {
        let has_figures = !self.summaries.0.is_empty() || !self.trees.0.is_empty();
        (self.pods_listed && has_figures && !self.nodes.0.is_empty()) || !self.trees.0.is_empty()
    }

    /// Takes in the files of another. Of several configs of kubelets, which name no node, the first counts.
    pub fn absorb(&mut self, other: Inputs) -> Result<(), FileError> {
        self.pods_listed |= other.pods_listed;
        let _ = (self.configz.absorb("", other.configz), self.config_files.absorb("", other.config_files));
        let outcomes = [
            self.pods.absorb("pod", other.pods),
            self.nodes.absorb("node", other.nodes),
            self.summaries.absorb("the summary of", other.summaries),
            self.captures.absorb("the capture of", other.captures),
        ];
        outcomes.into_iter().collect()
    }

    /// Every node that the files describe, or its name and why it cannot be put together. Only one is unpacked
    /// at a time.
    pub fn assemble_each(mut self) -> impl Iterator<Item = Result<Sample, (String, String)>> {
        let measured = self.summaries.0.keys().chain(self.captures.0.keys());
        let mut names: BTreeSet<String> = self.nodes.0.keys().chain(measured).cloned().collect();
        let mut pods: BTreeMap<String, Shelf<PackedPod>> = BTreeMap::new();
        for (key, entry) in std::mem::take(&mut self.pods.0) {
            if let Some(node) = entry.1.node_name.clone() {
                pods.entry(node).or_default().0.insert(key, entry);
            }
        }
        // A tree is of one node, whatever other nodes' objects lie beside it.
        if !self.trees.0.is_empty() {
            names = self.candidates().into_iter().map(Into::into).collect();
        }
        if names.is_empty() || self.trees.0.is_empty() {
            names.extend(pods.keys().cloned());
        }
        let is_alone = names.len() == 1;
        names.into_iter().map(move |name| {
            let captures = self.captures.split_off(&name);
            let mut own = Inputs {
                configz: self.configz.clone(),
                config_files: self.config_files.clone(),
                ..Inputs::default()
            };
            if captures.0.is_empty() {
                (own.pods, own.pods_listed) = (pods.remove(&name).unwrap_or_default(), self.pods_listed);
                (own.nodes, own.summaries) = (self.nodes.split_off(&name), self.summaries.split_off(&name));
                own.trees = if is_alone { std::mem::take(&mut self.trees) } else { Shelf::default() };
            }
            let chosen = Some(name.as_str()).filter(|name| !name.is_empty());
            let assembled = Inputs { captures, ..own }.assemble(chosen);
            assembled.map(|assembled| assembled.sample).map_err(|cause| (name, cause))
        })
    }
}
