//! One policy in a replay.

use crate::decide::decision::Decision;
use crate::decide::engine::{Engine, Policies};
use crate::decide::policy::Fault;
use crate::decide::settings::GivenSettings;
use crate::node::sample::Sample;
use crate::tools::recording::{Header, Round};

/// A policy, and where its settings and guard rails come from.
pub struct Contender {
    engine: Engine,
    /// `KEY` and `VALUE` to lay over the recorded settings; `None` if the recording's do not apply.
    changes: Option<Vec<(String, String)>>,
    followed: Option<Header>,
}

impl Contender {
    /// The engine's policy with the agent's guard rails and settings, and then these `changes`.
    pub fn as_recorded(engine: Engine, changes: Vec<(String, String)>) -> Contender {
        Contender { engine, changes: Some(changes), followed: None }
    }

    /// The engine as it is.
    pub fn as_configured(engine: Engine) -> Contender {
        Contender { engine, changes: None, followed: None }
    }

    pub(super) fn name(&self) -> &str {
        &self.engine.policies().chosen.policy.description.name
    }

    pub(super) fn is_file_of(&self, header: &Header) -> bool {
        self.engine.policies().chosen.policy.component.digest() == header.policy_digest
    }

    /// Takes on the agent's set-up, which a reload can change in mid-recording.
    pub(super) fn follow(&mut self, header: &Header) -> Result<(), String> {
        let Some(changes) = self.changes.as_ref().filter(|_| self.followed.as_ref() != Some(header)) else {
            return Ok(());
        };
        let mut given = GivenSettings::from(header.settings.clone());
        changes.iter().for_each(|(name, text)| given.set(name, text));
        let Policies { chosen, default } = self.engine.policies();
        let given = given.taken_by(&chosen.policy.description);
        let policies = Policies::configure(&chosen.policy, &default.policy, &given)?;
        self.engine.reconfigure(policies, header.rails());
        self.followed = Some(header.clone());
        Ok(())
    }

    pub(super) fn resume(&mut self, header: &Header, round: &Round, earlier: &[Sample]) -> bool {
        let same_policy = self.name() == header.policy;
        self.engine.resume(&round.checkpoint, earlier, same_policy)
    }

    pub(super) fn watch(&mut self, round: &Round) {
        self.engine.watch(&round.checkpoint, &round.sample);
    }

    pub(super) fn decide(&mut self, header: &Header, round: &Round) -> Result<Decision, Fault> {
        if round.fell_back && self.is_file_of(header) {
            self.engine.fall_back(&round.sample, &round.ledger)
        } else {
            self.engine.decide(&round.sample, &round.ledger)
        }
    }
}
