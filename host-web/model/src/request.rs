//! What the page asks of the worker's two modules. Each request names the type of its answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use swapwarden_core::decide::config::DEFAULT_POLICY;

use crate::scene::Setup;

/// The policies to run, and what on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// The user's changes.
    pub setup: Setup,
    /// The policies' names.
    pub policies: Vec<String>,
    /// The chosen pod, as `namespace/name`.
    pub pod: Option<String>,
    /// The user's own policies.
    pub files: PolicyFiles,
}

impl Question {
    /// The other built-in policies stand for a kubelet, which has no brakes. They get the default policy's only
    /// where the agent runs them.
    pub fn has_brakes(&self, policy: &str, leading: &str) -> bool {
        [DEFAULT_POLICY, leading].contains(&policy) || self.files.contains_key(policy)
    }
}

/// By a policy's name, the name of the file that it came in.
pub type PolicyFiles = BTreeMap<String, String>;

/// For the module that every visit loads.
#[derive(Debug, Serialize, Deserialize)]
pub enum EngineRequest {
    /// The `Description` of each policy, in order.
    Describe,
    /// Takes the node from the capture that comes with the request. Answers `()`.
    Load,
    /// A `View`.
    View(Question),
    /// A `Growth` of the chosen pod.
    Grow(Question),
}

/// For the module that is loaded on demand.
#[derive(Debug, Serialize, Deserialize)]
pub enum FilesRequest {
    /// Reads the files that come with the request. Answers `Opened`.
    Open(Opening),
    /// The `Fit` of the chosen pod, on the capture that comes with the request.
    Fit(Question),
    /// The `Timeline` of the recording that comes with the request.
    Replay(Question),
    /// That round of the recording, as the text of a capture.
    Moment(usize),
    /// What the capture that comes with the request needs of the config, as a config.
    Narrow(Setup),
    /// Answers `Exported`, made from the capture that comes with the request.
    Export(Export, Question),
}

/// Files to read.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Opening {
    /// Their names.
    pub names: Vec<String>,
    /// The first so many are pieces of a node that were opened before, which the rest may complete.
    pub earlier: usize,
    /// The node to take, if they have several.
    pub node: Option<String>,
    /// The node on the page, which is kept to where earlier pieces are.
    pub shown_node: Option<String>,
    /// The policies that a config may name.
    pub policy_files: PolicyFiles,
}

/// A text to take home.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exported {
    /// The text.
    pub text: String,
    /// A command that takes it, and gives what the page shows.
    pub command: Option<String>,
    /// What else is needed for that, or what cannot be had.
    pub caveats: Vec<String>,
}

/// What can be taken home.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Export {
    /// The agent's config, for the first policy.
    Config,
    /// A case for `policy test`, for the first policy.
    Test,
    /// The node with its changes.
    Capture,
    /// The node without its changes, cut down for a link.
    Original,
    /// What `compare -o json` prints.
    Decisions,
}

impl Export {
    /// The name that it is saved under.
    pub fn file_name(self) -> &'static str {
        match self {
            Export::Config => "config.yaml",
            Export::Test => "playground-test.yaml",
            Export::Capture | Export::Original => "node.json",
            Export::Decisions => "decisions.json",
        }
    }
}

/// What some files held.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Opened {
    /// A node, as the text of a capture.
    pub capture: Option<String>,
    /// The index of the file that is a recording, and the round of it that `capture` is.
    pub recording: Option<(usize, usize)>,
    /// The settings and the guard rails in a recording or a test.
    pub brought: Setup,
    /// A config.
    pub config: Option<Value>,
    /// The indexes of the files that are pieces of the node. With no `capture`, its pods are still missing.
    pub pieces: Vec<usize>,
    /// What had to be assumed.
    pub notes: Vec<String>,
    /// If the files have several nodes and none was chosen, their names.
    pub nodes: Vec<String>,
}
