//! The flags that choose policies' settings and the guard rails.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};
use clap::Args;
use swapwarden_core::decide::config::{Config, DEFAULT_POLICY};
use swapwarden_core::decide::engine::{Engine, Policies};
use swapwarden_core::decide::guard::Rails;
use swapwarden_core::decide::settings::GivenSettings;

use crate::agent::read_config;
use crate::sandbox::policies::{PolicyFile, load_all};

/// `--set` and `--config`.
#[derive(Args)]
pub struct Setup {
    /// Change a setting; repeat for more, or for more entries of a list. `policy list` names them
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub settings: Vec<String>,
    /// The agent's config, or the chart's values: preview its policy, settings, protections and caps
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Setup {
    fn config(&self, node_labels: &BTreeMap<String, String>) -> Result<Option<Config>> {
        let config = self.config.as_deref().map(|path| {
            read_config(path)?.for_node(node_labels).map_err(|cause| anyhow!("{}: {cause}", path.display()))
        });
        config.transpose()
    }

    /// The file of each named policy or, with none, of the config's or the default one.
    pub fn policy_files(
        &self,
        names: &[String],
        node_labels: &BTreeMap<String, String>,
    ) -> Result<Vec<PolicyFile>> {
        self.files(names, self.config(node_labels)?.as_ref())
    }

    fn files(&self, names: &[String], config: Option<&Config>) -> Result<Vec<PolicyFile>> {
        if !names.is_empty() {
            return names.iter().map(|name| PolicyFile::find(name, Path::new(""))).collect();
        }
        let base = self.config.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let file = PolicyFile::find(config.map_or(DEFAULT_POLICY, |config| &config.policy), base)?;
        Ok(vec![file.pinned(config.and_then(|config| config.policy_sha256.as_deref()))?])
    }

    /// An engine for each of those policies.
    pub fn engines(&self, names: &[String], node_labels: &BTreeMap<String, String>) -> Result<Vec<Engine>> {
        let config = self.config(node_labels)?;
        let mut files = self.files(names, config.as_ref())?;
        files.push(PolicyFile::default_policy()?);
        let mut policies = load_all(&files)?;
        let default = policies.pop().context("the default policy was loaded last")?;

        let mut flags = GivenSettings::default();
        let mut given =
            GivenSettings::from(config.as_ref().map(|config| config.settings.clone()).unwrap_or_default());
        for flag in &self.settings {
            let (name, text) =
                flag.split_once('=').with_context(|| format!("--set {flag}: expected KEY=VALUE"))?;
            flags.set(name, text);
            given.set(name, text);
        }
        // Each policy takes the settings that it has. The config's may be meant for another policy
        // than the ones named, but a flag that none of them takes is a mistake.
        let must_be_taken = if names.is_empty() { &given } else { &flags };
        let descriptions: Vec<_> = policies.iter().map(|policy| &policy.description).collect();
        must_be_taken.check_taken(&descriptions).map_err(Error::msg)?;
        let rails = config.as_ref().map(Rails::from).unwrap_or_default();
        let engines = policies.iter().map(|policy| {
            let given = given.taken_by(&policy.description);
            Ok(Engine::new(Policies::configure(policy, &default, &given).map_err(Error::msg)?, rails.clone()))
        });
        engines.collect()
    }
}
