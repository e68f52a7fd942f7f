//! What the page shows, and the way back to what it showed before.

use std::collections::BTreeSet;
use std::rc::Rc;

use js_sys::Uint8Array;
use playground_model::scene::Setup;
use serde::{Deserialize, Serialize};

use crate::examples::Example;

const MOST_UNDOS: usize = 200;

/// A file's name and bytes.
pub type File = (String, Uint8Array);

/// A node, and where it came from.
#[derive(Clone)]
pub struct Source {
    pub title: String,
    pub example: Option<&'static Example>,
    /// The node, as the bytes of a capture.
    pub capture: Uint8Array,
    /// The recording that it is a round of, and which round.
    pub recording: Option<(Uint8Array, usize)>,
    /// What had to be assumed.
    pub notes: Vec<String>,
    /// What came with it, and goes with it: an example's changes, or a recording's settings and guard rails.
    pub brought: Setup,
}

/// Each load makes a new one, so there is no need to compare their bytes.
impl PartialEq for Source {
    fn eq(&self, other: &Source) -> bool {
        std::ptr::eq(self, other)
    }
}

/// Files that are compared as a source is.
#[derive(Clone, Default)]
pub struct Pieces(pub Rc<Vec<File>>);

impl PartialEq for Pieces {
    fn eq(&self, other: &Pieces) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

/// The inputs from which all else is derived, and all that an undo restores. None of them is written into another.
#[derive(Clone, PartialEq)]
pub struct Scene {
    pub source: Rc<Source>,
    /// The user's config, settings and changes. Only the changes belong to this node.
    pub setup: Setup,
    /// The policies that are left out of the comparison.
    pub hidden: BTreeSet<String>,
    /// The user's files about one node, which the next ones may add to.
    pub pieces: Pieces,
    /// What the user has to do before the pieces make a node. Until then `source` is the node from before.
    pub awaited: Option<&'static str>,
}

impl From<Source> for Scene {
    fn from(source: Source) -> Scene {
        let setup = Setup { edits: source.brought.edits.clone(), ..Setup::default() };
        Scene {
            setup,
            source: source.into(),
            hidden: BTreeSet::new(),
            pieces: Pieces::default(),
            awaited: None,
        }
    }
}

impl Scene {
    /// Another node, under the same config and settings.
    pub fn with_source(self, source: Source) -> Scene {
        let setup = Setup { edits: source.brought.edits.clone(), ..self.setup };
        Scene { setup, hidden: self.hidden, ..source.into() }
    }

    /// What the node brought, as far as it counts: the user's config takes its place.
    pub fn brought(&self) -> Setup {
        if self.setup.config.is_some() { Setup::default() } else { self.source.brought.clone() }
    }

    /// What the policies are run with.
    pub fn in_force(&self) -> Setup {
        let Setup { mut settings, config, .. } = self.brought();
        settings.extend(self.setup.settings.clone());
        Setup { settings, config: self.setup.config.clone().or(config), ..self.setup.clone() }
    }

    pub fn has_edits(&self) -> bool {
        self.setup.edits != self.source.brought.edits
    }

    /// Takes back the changes and the settings. The config is a file, and stays until it is closed.
    pub fn reset(&mut self) {
        self.setup.edits = self.source.brought.edits.clone();
        self.setup.settings.clear();
        self.setup.density = Default::default();
    }
}

/// Links store this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tab {
    #[default]
    Now,
    Grow,
    Fit,
    Replay,
    Export,
}

/// A change to the scene.
pub struct Edit {
    /// A run of moves of one slider is one step to undo.
    pub slider: Option<String>,
    pub change: Box<dyn FnOnce(&mut Scene)>,
}

impl Edit {
    pub fn by(slider: Option<String>, change: impl FnOnce(&mut Scene) + 'static) -> Edit {
        Edit { slider, change: Box::new(change) }
    }

    pub fn once(change: impl FnOnce(&mut Scene) + 'static) -> Edit {
        Edit::by(None, change)
    }
}

pub struct History {
    pub now: Scene,
    past: Vec<Scene>,
    undone: Vec<Scene>,
    last_slider: Option<String>,
}

impl History {
    pub fn new(now: Scene) -> History {
        History { now, past: Vec::new(), undone: Vec::new(), last_slider: None }
    }

    pub fn apply(&mut self, Edit { slider, change }: Edit) {
        let before = self.now.clone();
        change(&mut self.now);
        if before == self.now {
            return;
        }
        if slider.is_none() || slider != self.last_slider {
            self.past.drain(..self.past.len().saturating_sub(MOST_UNDOS));
            self.past.push(before);
        }
        self.undone.clear();
        self.last_slider = slider;
    }

    pub fn can_undo(&self) -> bool {
        !self.past.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.undone.is_empty()
    }

    pub fn undo(&mut self) {
        self.undone.extend(self.past.pop().map(|before| std::mem::replace(&mut self.now, before)));
        self.last_slider = None;
    }

    pub fn redo(&mut self) {
        self.past.extend(self.undone.pop().map(|after| std::mem::replace(&mut self.now, after)));
        self.last_slider = None;
    }
}
