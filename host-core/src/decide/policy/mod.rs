//! How a host runs a policy. Each host implements two traits; nothing else differs between them.

mod answers;

use std::sync::Arc;

pub(crate) use answers::{check_assessment, check_brakes, check_limits, check_offload, check_ranking};

use crate::base::api::{
    AssessAnswer, Assessment, BrakesAnswer, Context, Description, LimitsAnswer, OffloadAnswer, RankAnswer,
    Setting, SettingError, Snapshot, Wants,
};
use crate::base::text::excerpt;
use crate::decide::settings::GivenSettings;

/// A loaded policy component.
pub trait Component: Send + Sync {
    /// The SHA-256 of its file, in hex.
    fn digest(&self) -> &str;
    /// A fresh instance. Errors here and in [`Instance`] say what the policy did.
    fn instantiate(&self) -> Result<Box<dyn Instance + '_>, String>;
}

/// One instance of a component, with the exports of the WIT interface.
#[expect(missing_docs, reason = "the WIT documents each export")]
pub trait Instance {
    fn describe(&mut self) -> Result<Description, String>;
    fn validate(&mut self, settings: &[Setting]) -> Result<Result<Wants, SettingError>, String>;
    fn assess(&mut self, settings: &[Setting], snapshot: &Snapshot) -> Result<AssessAnswer, String>;
    fn rank(
        &mut self,
        settings: &[Setting],
        snapshot: &Snapshot,
        assessment: &Assessment,
    ) -> Result<RankAnswer, String>;
    fn swap_limits(&mut self, settings: &[Setting], snapshot: &Snapshot) -> Result<LimitsAnswer, String>;
    /// A component that lacks this export, or the next, answers `UseDefault`.
    fn brakes(
        &mut self,
        settings: &[Setting],
        snapshot: &Snapshot,
        assessment: &Assessment,
        context: &Context,
    ) -> Result<BrakesAnswer, String>;
    fn offload(
        &mut self,
        settings: &[Setting],
        snapshot: &Snapshot,
        assessment: &Assessment,
        context: &Context,
    ) -> Result<OffloadAnswer, String>;
}

/// A policy trapped, hit a limit or returned nonsense.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("policy {policy} failed in {export}: {what}")]
pub struct Fault {
    /// The policy's name.
    pub policy: String,
    /// The export that was called.
    pub export: &'static str,
    /// What it did.
    pub what: String,
}

/// A component that has described itself.
#[derive(Clone)]
pub struct Policy {
    /// The component.
    pub component: Arc<dyn Component>,
    /// What it said.
    pub description: Description,
}

impl Policy {
    /// Asks a component what it is.
    pub fn describe(component: Arc<dyn Component>) -> Result<Policy, String> {
        let description = component.instantiate().and_then(|mut instance| instance.describe());
        let description = description
            .and_then(answers::check_description)
            .map_err(|what| format!("the policy failed in describe: {what}"))?;
        Ok(Policy { component, description })
    }

    /// Checks settings against the policy's description, then has the policy validate them.
    pub fn configure(&self, given: &GivenSettings) -> Result<Configured, String> {
        let name = &self.description.name;
        let settings = given.resolve(&self.description).map_err(|cause| format!("policy {name}: {cause}"))?;
        let answer = self.component.instantiate().and_then(|mut instance| instance.validate(&settings));
        let answer = answer.map_err(|what| self.fault("validate", what).to_string())?;
        let wants = answer.map_err(|error| {
            format!("policy {name}: setting {}: {}", excerpt(&error.name, 80), excerpt(&error.message, 400))
        })?;
        answers::check_wants(&wants).map_err(|what| self.fault("validate", what).to_string())?;
        Ok(Configured { policy: self.clone(), settings, wants })
    }

    pub(crate) fn fault(&self, export: &'static str, what: String) -> Fault {
        Fault { policy: self.description.name.clone(), export, what }
    }
}

/// A policy with settings that it has accepted.
#[derive(Clone)]
pub struct Configured {
    /// The policy.
    pub policy: Policy,
    /// A value for each of its settings.
    pub settings: Vec<Setting>,
    /// The labels and annotations that it reads.
    pub wants: Wants,
}
