//! What an agent keeps for its successor, so that a restart or an upgrade forgets no cause and no deadline.

use serde::{Deserialize, Serialize};

use super::engine::{Checkpoint, Engine};
use super::guard::Ledger;
use crate::node::input::capture::API_VERSION;

const KIND: &str = "History";

/// A moment, on the samples' clock and on the wall's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Moment {
    /// The kernel's ID of this boot. The samples' clock starts anew with each.
    pub boot: String,
    /// Seconds on that clock.
    pub clock: f64,
    /// Unix seconds.
    pub unix_time: f64,
}

/// An agent's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Remembered {
    api_version: String,
    kind: String,
    at: Moment,
    /// By name, since an upgrade changes a built-in policy's file.
    policy: String,
    checkpoint: Checkpoint,
    ledger: Ledger,
}

impl Remembered {
    /// The seconds from one saving to the next. It is all that a killed agent loses.
    pub fn saved_every(is_short: bool) -> f64 {
        if is_short { 5.0 } else { 60.0 }
    }

    /// The history after a round.
    pub fn new(engine: &Engine, ledger: &Ledger, at: Moment) -> Remembered {
        Remembered {
            api_version: API_VERSION.into(),
            kind: KIND.into(),
            at,
            policy: engine.policies().chosen.policy.description.name.clone(),
            checkpoint: engine.checkpoint(),
            ledger: ledger.clone(),
        }
    }

    /// Reads one that was stored as JSON, or says how it is damaged.
    pub fn read(bytes: &[u8]) -> Result<Remembered, String> {
        let read: Remembered = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        if (read.api_version.as_str(), read.kind.as_str()) != (API_VERSION, KIND) {
            Err(format!("it is not a {KIND} of {API_VERSION}"))
        } else if !read.checkpoint.is_sound() {
            Err("its sizes do not fit their times".into())
        } else {
            Ok(read)
        }
    }

    /// Gives a new engine this history, and returns the ledger to go on with. A reboot leaves nothing of the
    /// pods' memory, so only the day's offloading and the promises to them outlast one.
    pub fn restore(&self, engine: &mut Engine, now: &Moment) -> Ledger {
        if self.at.boot != now.boot || self.at.clock > now.clock {
            engine.inherit_promises(&self.checkpoint);
            let shift = now.clock - self.at.clock - (now.unix_time - self.at.unix_time).max(0.0);
            let offloaded = self.ledger.offloaded.iter().map(|&(began, bytes)| (began + shift, bytes));
            return Ledger { offloaded: offloaded.collect(), ..Ledger::watching() };
        }
        let same_policy = engine.policies().chosen.policy.description.name == self.policy;
        engine.inherit(&self.checkpoint, same_policy);
        self.ledger.clone().handed_over()
    }
}
