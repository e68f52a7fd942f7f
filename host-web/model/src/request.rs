//! What the page asks of the worker's two modules. Each request names the type of its answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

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
}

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
    Open {
        /// The files' names.
        names: Vec<String>,
        /// The node to take, if they have several.
        node: Option<String>,
        /// The labels of the node on the page, for a config that comes alone.
        labels: BTreeMap<String, String>,
    },
    /// The `Timeline` of the recording that comes with the request.
    Replay(Question),
    /// That round of the recording, as the text of a capture.
    Moment(usize),
    /// A text made from the capture that comes with the request.
    Export(Export, Question),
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

/// What some files held.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Opened {
    /// A node, as the text of a capture.
    pub capture: Option<String>,
    /// The index of the file that is a recording, and the round of it that `capture` is.
    pub recording: Option<(usize, usize)>,
    /// The settings in a config, a recording or a test.
    pub settings: Option<BTreeMap<String, Value>>,
    /// A config, as it applies to the node.
    pub config: Option<Value>,
    /// What had to be assumed.
    pub notes: Vec<String>,
    /// If the files have several nodes and none was chosen, their names. Nothing was read then.
    pub nodes: Vec<String>,
}
