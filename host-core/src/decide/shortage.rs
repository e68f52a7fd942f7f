//! Since when the node has been short of memory, through the calm moments in between.

use serde::{Deserialize, Serialize};

/// A node that has been calm for this long is no longer short.
const OVER_SECONDS: f64 = 600.0;

/// The first and the last round that had pressure or a brake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shortage(Option<(f64, f64)>);

impl Shortage {
    pub fn began(self) -> Option<f64> {
        self.0.map(|(first, _)| first)
    }

    pub fn note(&mut self, is_short: bool, now: f64) {
        self.0.take_if(|(_, last)| now < *last || (!is_short && now - *last > OVER_SECONDS));
        if is_short {
            self.0 = Some((self.began().unwrap_or(now), now));
        }
    }
}
