//! From a config to loaded policies.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, ensure};
use serde_json::Value;
use swapwarden_core::decide::config::{Config, Mode};
use swapwarden_core::decide::engine::Policies;
use swapwarden_core::decide::policy::Policy;
use swapwarden_core::decide::settings::{DEFAULT_PREFIX, GivenSettings};

use crate::node::{NodeRoot, cgroups};
use crate::sandbox::limited::read_limited;
use crate::sandbox::policies::PolicyFile;
use crate::sandbox::{self, Sandboxed};

const MAX_CONFIG_BYTES: usize = 4 << 20;

/// What the decider works with until the next reload.
pub struct Setup {
    /// The config of this node, with its overrides applied.
    pub config: Config,
    pub policies: Policies,
    /// Why the config's policy is not loaded. Every round then falls back on the default.
    pub missing_policy: Option<String>,
    pub shadow: Option<Policies>,
}

/// Reads and checks the agent's config file.
pub fn read_config(path: &Path) -> Result<Config> {
    Config::parse(&read_limited(path, MAX_CONFIG_BYTES)?)
        .map_err(|cause| anyhow!("{}: {cause}", path.display()))
}

/// Reads a config, and refuses what only a what-if may have.
pub fn read(path: Option<&Path>) -> Result<Config> {
    let Some(path) = path else { return Ok(Config::default()) };
    let config = read_config(path)?;
    for variant in config.variants().map_err(Error::msg)?.iter().chain([&config]) {
        let unlimited = variant.settings.iter().any(|(name, value)| {
            name.trim_start_matches(DEFAULT_PREFIX) == "swap-behavior" && value == "UnlimitedSwap"
        });
        ensure!(
            !unlimited,
            "{}: swap-behavior UnlimitedSwap is for what-ifs only; use WorkloadControlledSwap with grants",
            path.display()
        );
    }
    Ok(config)
}

pub fn require_cgroup_v2(config: &Config, root: &NodeRoot) -> Result<()> {
    if config.mode != Mode::Observe {
        let version = cgroups::version(root);
        ensure!(
            version != Some(1),
            "mode {} needs cgroup v2, and this node has cgroup v1: boot it with systemd.unified_cgroup_hierarchy=1, or use mode observe",
            config.mode.as_str()
        );
    }
    Ok(())
}

/// Checks a config as each of its overrides would have it, policies included.
pub fn check_config(path: &Path) -> Result<()> {
    let config = read(Some(path))?;
    let mut shelf = PolicyShelf::new(Some(path));
    let default = shelf.load(&PolicyFile::default_policy()?)?;
    Policies::check(&config, &default, |name, pin| {
        shelf.named(name, pin).map(Some).map_err(|error| format!("{error:#}"))
    })
    .map_err(|cause| anyhow!("{}: {cause}", path.display()))
}

/// Compiled policies, so that a change of settings compiles nothing.
pub struct PolicyShelf {
    base: PathBuf,
    loaded: Vec<Policy>,
}

impl PolicyShelf {
    pub fn new(config: Option<&Path>) -> PolicyShelf {
        PolicyShelf {
            base: config.and_then(Path::parent).unwrap_or(Path::new("")).into(),
            loaded: Vec::new(),
        }
    }

    /// The paths that a config's policies have if they are files.
    pub fn paths(&self, config: &Config) -> Vec<PathBuf> {
        [&config.policy]
            .into_iter()
            .chain(config.shadow.iter().map(|shadow| &shadow.policy))
            .map(|name| self.base.join(name))
            .collect()
    }

    pub fn active(&mut self, config: &Config) -> Result<Policies> {
        self.configure(&config.policy, config.policy_sha256.as_deref(), &config.settings)
    }

    pub fn shadow(&mut self, config: &Config) -> Result<Option<Policies>> {
        let shadow = config
            .shadow
            .as_ref()
            .map(|shadow| self.configure(&shadow.policy, shadow.policy_sha256.as_deref(), &shadow.settings));
        shadow.transpose().context("shadow")
    }

    fn configure(
        &mut self,
        name: &str,
        pin: Option<&str>,
        settings: &BTreeMap<String, Value>,
    ) -> Result<Policies> {
        let default = self.load(&PolicyFile::default_policy()?)?;
        let chosen = self.named(name, pin)?;
        Policies::configure(&chosen, &default, &GivenSettings::from(settings.clone())).map_err(Error::msg)
    }

    fn named(&mut self, name: &str, pin: Option<&str>) -> Result<Policy> {
        self.load(&PolicyFile::find(name, &self.base)?.pinned(pin)?)
    }

    fn load(&mut self, file: &PolicyFile) -> Result<Policy> {
        let digest = sandbox::digest(&file.bytes);
        if let Some(policy) = self.loaded.iter().find(|policy| policy.component.digest() == digest) {
            return Ok(policy.clone());
        }
        let policy = file.load_with(Sandboxed::compile_apart)?;
        self.loaded.push(policy.clone());
        Ok(policy)
    }

    /// Frees the code of the policies that nothing else holds.
    pub fn drop_unused(&mut self) {
        self.loaded.retain(|policy| Arc::strong_count(&policy.component) > 1);
    }
}
