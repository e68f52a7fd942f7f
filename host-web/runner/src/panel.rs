//! The policies with the user's settings and guard rails.

use std::cell::RefCell;
use std::collections::BTreeMap;

use playground_model::request::PolicyFiles;
use playground_model::scene::Setup;
use serde_json::Value;
use swapwarden_core::base::api::{History, Limit, LimitsAnswer};
use swapwarden_core::decide::config::{Config, DEFAULT_POLICY};
use swapwarden_core::decide::decision::Decision;
use swapwarden_core::decide::engine::{Engine, Policies};
use swapwarden_core::decide::guard::{Ledger, Rails};
use swapwarden_core::decide::policy::Policy;
use swapwarden_core::decide::settings::GivenSettings;
use swapwarden_core::decide::snapshot;
use swapwarden_core::node::sample::Sample;

use crate::registry::{named_by, policies, policy};

thread_local! {
    /// By digest, the settings that each policy last accepted. Validating them takes two fresh instances.
    static ACCEPTED: RefCell<BTreeMap<String, (GivenSettings, Policies)>> = RefCell::default();
}

/// Makes engines as the command line does from `--set` and `--config`.
pub struct Panel {
    policies: Vec<Policy>,
    settings: BTreeMap<String, Value>,
    given: GivenSettings,
    /// The guard rails.
    pub rails: Rails,
    /// The config, as it applies to the node.
    pub config: Option<Config>,
}

impl Panel {
    /// For the worker's policies, on a node whose labels choose the config's overrides.
    pub fn new(setup: &Setup, node: &Sample) -> Result<Panel, String> {
        let for_node = |config| Config::for_node_of(config, &node.node.labels);
        let config = setup.config.as_ref().map(for_node).transpose()?;
        let mut settings = config.as_ref().map(|config| config.settings.clone()).unwrap_or_default();
        settings.extend(setup.settings.clone());
        let rails = config.as_ref().map(Rails::from).unwrap_or_default();
        Ok(Panel { policies: policies()?, given: settings.clone().into(), settings, rails, config })
    }

    /// The name of the policy that the agent would run.
    pub fn leading(&self, files: &PolicyFiles) -> Result<String, String> {
        let Some(config) = &self.config else { return Ok(DEFAULT_POLICY.into()) };
        // A recording knows its policy by name, wherever that came from.
        let found = named_by(&config.policy, config.policy_sha256.as_deref(), &self.policies, files)
            .or_else(|cause| policy(&self.policies, &config.policy).map_err(|_| cause));
        Ok(found?.description.name.clone())
    }

    /// The settings in force that one of these policies takes.
    pub fn settings_for(&self, names: &[String]) -> BTreeMap<String, Value> {
        let policies = names.iter().filter_map(|name| policy(&self.policies, name).ok());
        let taken: Vec<GivenSettings> =
            policies.map(|policy| self.given.taken_by(&policy.description)).collect();
        let mut settings = self.settings.clone();
        settings.retain(|name, _| taken.iter().any(|one| one.names().any(|known| known == name)));
        settings
    }

    /// A policy with those of the settings that it has.
    pub fn configure(&self, name: &str) -> Result<Policies, String> {
        let chosen = policy(&self.policies, name)?;
        let (digest, given) = (chosen.component.digest(), self.given.taken_by(&chosen.description));
        let known = ACCEPTED.with_borrow(|all| all.get(digest).filter(|(known, _)| *known == given).cloned());
        if let Some((_, policies)) = known {
            return Ok(policies);
        }
        let policies = Policies::configure(chosen, policy(&self.policies, DEFAULT_POLICY)?, &given)?;
        ACCEPTED.with_borrow_mut(|all| all.insert(digest.into(), (given, policies.clone())));
        Ok(policies)
    }

    /// An engine with no history.
    pub fn engine(&self, name: &str) -> Result<Engine, String> {
        Ok(Engine::new(self.configure(name)?, self.rails.clone()))
    }

    /// What `swapwarden rank` would decide.
    pub fn decide(&self, name: &str, sample: &Sample) -> Result<Decision, String> {
        self.engine(name)?.decide(sample, &Ledger::default()).map_err(|fault| fault.to_string())
    }

    /// The swap limit that the default policy gives each container of each pod.
    pub fn swap_limits(&self, sample: &Sample) -> Result<Vec<Vec<Option<Limit>>>, String> {
        // Settings that it refuses show as its own failure, and must not blank the other policies.
        let default = self.configure(DEFAULT_POLICY).map(|policies| policies.chosen);
        let default = default
            .or_else(|_| policy(&self.policies, DEFAULT_POLICY)?.configure(&GivenSettings::default()))?;
        let snapshot =
            snapshot::derive(sample, None, &default.wants, &self.rails.protect, History::default());
        let answer = default.policy.component.instantiate()?.swap_limits(&default.settings, &snapshot)?;
        let LimitsAnswer::Decided(limits) = answer else {
            return Err("the default policy sets no limits".into());
        };
        let by_id: BTreeMap<u32, Limit> =
            limits.iter().filter_map(|one| Some((one.id, one.limit?))).collect();
        let pods = snapshot.pods.iter();
        Ok(pods.map(|pod| pod.containers.iter().map(|one| by_id.get(&one.id).copied()).collect()).collect())
    }
}
