//! A policy and its default, with their settings.

use std::collections::BTreeMap;

use serde_json::Value;

use super::config::{Config, Shadow};
use super::policy::{Configured, Policy};
use super::settings::GivenSettings;

/// A policy, and the default that answers where it does not.
#[derive(Clone)]
pub struct Policies {
    /// The operator's choice.
    pub chosen: Configured,
    /// The built-in default.
    pub default: Configured,
}

impl Policies {
    /// Has both policies accept their part of the settings.
    pub fn configure(chosen: &Policy, default: &Policy, given: &GivenSettings) -> Result<Policies, String> {
        let (own, for_default) = given.split(&chosen.description);
        Ok(Policies { chosen: chosen.configure(&own)?, default: default.configure(&for_default)? })
    }

    /// Tries a config's policy and its shadow with their settings, as each override would have them too. `load` is
    /// given a policy's name or path, and the digest that it must have. It gives `None` for a policy that is not to be tried.
    pub fn check(
        config: &Config,
        default: &Policy,
        mut load: impl FnMut(&str, Option<&str>) -> Result<Option<Policy>, String>,
    ) -> Result<(), String> {
        let mut check = |name: &str, pin: &Option<String>, settings: &BTreeMap<String, Value>| {
            let Some(chosen) = load(name, pin.as_deref())? else { return Ok(()) };
            let given = GivenSettings::from(settings.clone());
            given.check_taken(&[&chosen.description])?;
            Policies::configure(&chosen, default, &given).map(drop)
        };
        let mut check_variant = |config: &Config| {
            check(&config.policy, &config.policy_sha256, &config.settings)?;
            config.shadow.iter().try_for_each(|Shadow { policy, policy_sha256, settings }| {
                check(policy, policy_sha256, settings).map_err(|cause| format!("shadow: {cause}"))
            })
        };
        check_variant(config)?;
        config.variants()?.iter().enumerate().try_for_each(|(index, variant)| {
            check_variant(variant).map_err(|cause| format!("overrides[{index}]: {cause}"))
        })
    }
}
