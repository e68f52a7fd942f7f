//! The policy under test, in the agent's own sandbox, with the settings and rails that it would have.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use swapwarden_core::decide::config::Config;
use swapwarden_core::decide::engine::{Engine, Policies};
use swapwarden_core::decide::guard::Rails;
use swapwarden_core::decide::policy::Policy;
use swapwarden_core::decide::settings::GivenSettings;
use swapwarden_core::tools::policy_test::PolicyTest;

use crate::sandbox::policies::PolicyFile;
use crate::sandbox::{Observer, Sandboxed};

/// Settings as a file has them.
pub type Settings = BTreeMap<String, Value>;

/// What the command line chose.
#[derive(Default)]
pub struct Choice<'a> {
    /// A built-in policy's name or a path. It wins over the config's.
    pub policy: Option<&'a str>,
    /// The agent's config, and where it is.
    pub config: Option<(Config, &'a Path)>,
    /// The `--set` flags.
    pub flags: Vec<(&'a str, &'a str)>,
}

/// A loaded policy and its surroundings.
#[derive(Clone)]
pub struct Candidate {
    /// The policy.
    pub policy: Policy,
    /// Its component.
    pub sandboxed: Sandboxed,
    /// What watches it.
    pub observer: Observer,
    /// The size of its file.
    pub file_bytes: usize,
    default: Policy,
    rails: Rails,
    settings: Settings,
    flags: Vec<(String, String)>,
}

impl Choice<'_> {
    /// The config of a node with these labels.
    pub fn config_for(&self, labels: &BTreeMap<String, String>) -> Result<Option<Config>> {
        let config = self.config.as_ref().map(|(config, path)| {
            config.for_node(labels).map_err(|cause| anyhow!("{}: {cause}", path.display()))
        });
        config.transpose()
    }

    /// Loads the policy, and has it accept the settings.
    pub fn load(&self, config: Option<&Config>) -> Result<Candidate> {
        let file = match (self.policy, config.zip(self.config.as_ref())) {
            (Some(name), _) => PolicyFile::find(name, Path::new(""))?,
            (None, Some((config, (_, path)))) => {
                let file = PolicyFile::find(&config.policy, path.parent().unwrap_or(Path::new("")))?;
                file.pinned(config.policy_sha256.as_deref())?
            }
            (None, None) => PolicyFile::default_policy()?,
        };
        let (compiled, default) = compile_beside_default(&file)?;
        let (sandboxed, observer) = compiled.observed();
        let policy = Policy::describe(Arc::new(sandboxed.clone()))
            .map_err(|cause| anyhow!("{}: {cause}", file.origin))?;
        let mut settings = config.map(|config| config.settings.clone()).unwrap_or_default();
        if self.policy.is_some() {
            // The config's settings may be meant for another policy than the one named.
            let taken = GivenSettings::from(settings.clone()).taken_by(&policy.description);
            settings.retain(|name, _| taken.names().any(|known| known == name));
        }
        Ok(Candidate {
            policy,
            sandboxed,
            observer,
            file_bytes: file.bytes.len(),
            default: Policy::describe(Arc::new(default)).map_err(anyhow::Error::msg)?,
            rails: config.map(Rails::from).unwrap_or_default(),
            settings,
            flags: self.flags.iter().map(|&(name, text)| (name.into(), text.into())).collect(),
        })
    }
}

fn compile_beside_default(file: &PolicyFile) -> Result<(Sandboxed, Sandboxed)> {
    let compile = |file: &PolicyFile| Sandboxed::compile(&file.bytes).with_context(|| file.origin.clone());
    let default = PolicyFile::default_policy()?;
    thread::scope(|scope| {
        let job = (default.bytes != file.bytes).then(|| scope.spawn(|| compile(&default)));
        let compiled = compile(file)?;
        let default = match job {
            Some(job) => job.join().map_err(|_| anyhow!("the default policy did not compile"))??,
            None => compiled.clone(),
        };
        Ok((compiled, default))
    })
}

impl Candidate {
    /// Whether the operator gave any setting.
    pub fn has_settings(&self) -> bool {
        !self.settings.is_empty() || !self.flags.is_empty()
    }

    /// The policies, configured. A test's `own` settings win over flags, and flags over the config.
    pub fn configure(&self, own: &Settings) -> Result<Policies, String> {
        let mut given =
            GivenSettings::from(self.settings.clone().into_iter().chain(own.clone()).collect::<Settings>());
        for (name, text) in self.flags.iter().filter(|(name, _)| !own.contains_key(name)) {
            given.set(name, text);
        }
        Policies::configure(&self.policy, &self.default, &given)
    }

    /// An engine with no history, set up for a test.
    pub fn engine(&self, test: &PolicyTest) -> Result<Engine, String> {
        Ok(Engine::new(self.configure(&test.settings)?, test.rails(&self.rails)))
    }

    /// The same with other clocks and random numbers.
    pub fn reseeded(&self, seed: u32) -> Candidate {
        let policy = Policy { component: Arc::new(self.sandboxed.reseeded(seed)), ..self.policy.clone() };
        Candidate { policy, ..self.clone() }
    }
}
