//! What the page shows, and the way back to what it showed before.

use std::collections::BTreeSet;
use std::rc::Rc;

use js_sys::Uint8Array;
use playground_model::scene::Setup;
use serde::{Deserialize, Serialize};

use crate::examples::Example;

const MOST_UNDOS: usize = 200;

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
    /// What it opened with, and a reset goes back to.
    pub setup: Setup,
}

/// Each load makes a new one, so there is no need to compare their bytes.
impl PartialEq for Source {
    fn eq(&self, other: &Source) -> bool {
        std::ptr::eq(self, other)
    }
}

/// All that an undo restores.
#[derive(Clone, PartialEq)]
pub struct Scene {
    pub source: Rc<Source>,
    pub setup: Setup,
    /// The policies that are left out of the comparison.
    pub hidden: BTreeSet<String>,
}

impl From<Source> for Scene {
    fn from(source: Source) -> Scene {
        Scene { setup: source.setup.clone(), source: source.into(), hidden: BTreeSet::new() }
    }
}

/// Links store this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tab {
    #[default]
    Now,
    Grow,
    Replay,
    Export,
}

/// A change to the scene.
pub struct Edit {
    /// A run of changes by one control is one step to undo.
    pub control: Option<String>,
    pub change: Box<dyn FnOnce(&mut Scene)>,
}

impl Edit {
    pub fn by(control: &str, change: impl FnOnce(&mut Scene) + 'static) -> Edit {
        Edit { control: Some(control.into()), change: Box::new(change) }
    }

    pub fn once(change: impl FnOnce(&mut Scene) + 'static) -> Edit {
        Edit { control: None, change: Box::new(change) }
    }
}

pub struct History {
    pub now: Scene,
    past: Vec<Scene>,
    last_control: Option<String>,
}

impl History {
    pub fn new(now: Scene) -> History {
        History { now, past: Vec::new(), last_control: None }
    }

    pub fn apply(&mut self, Edit { control, change }: Edit) {
        let before = self.now.clone();
        change(&mut self.now);
        if before == self.now {
            return;
        }
        if control.is_none() || control != self.last_control {
            self.past.drain(..self.past.len().saturating_sub(MOST_UNDOS));
            self.past.push(before);
        }
        self.last_control = control;
    }

    pub fn can_undo(&self) -> bool {
        !self.past.is_empty()
    }

    pub fn undo(&mut self) {
        if let Some(before) = self.past.pop() {
            (self.now, self.last_control) = (before, None);
        }
    }
}
