//! Rounds repeat, and what is said about them must not.

use std::collections::HashMap;

use crate::agent::shared::now;

/// How soon the same thing may be said again.
const REPEAT_SECONDS: f64 = 300.0;

/// When each thing was last said, by its kind and its subject.
#[derive(Default)]
pub struct Said(HashMap<(&'static str, String), f64>);

impl Said {
    pub fn forget_old(&mut self, now: f64) {
        self.0.retain(|_, time| now - *time < REPEAT_SECONDS);
    }

    /// True at first, and again each time that it has been forgotten.
    pub fn is_news(&mut self, kind: &'static str, what: &str) -> bool {
        let key = (kind, what.to_owned());
        let is_news = !self.0.contains_key(&key);
        self.0.entry(key).or_insert_with(now);
        is_news
    }

    /// True once for as long as it lasts.
    pub fn has_begun(&mut self, kind: &'static str, what: String, now: f64) -> bool {
        self.0.insert((kind, what), now).is_none()
    }
}
