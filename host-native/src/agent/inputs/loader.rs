//! Follows the config, the policy files and the kubelet's config file. A policy is compiled and
//! tried here, off the decider's thread, and a bad one never replaces a working one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use swapwarden_core::decide::config::{Config, Mode};
use swapwarden_core::decide::engine::{Engine, Policies};
use swapwarden_core::decide::guard::{Ledger, Rails};

use super::kubelet_files::KubeletFiles;
use super::stamp::{Stamp, stamp};
use crate::agent::setup::{self, PolicyShelf, Setup};
use crate::agent::shared::Shared;
use crate::agent::shared::notice::Notice;

const POLL: Duration = Duration::from_secs(1);
const POLL_FOR_NODE: Duration = Duration::from_millis(50);

struct Loader<'a> {
    shared: &'a Shared,
    shelf: PolicyShelf,
    /// The files that the last attempt read, as they were just before.
    watched: Vec<(PathBuf, Stamp)>,
    labels: BTreeMap<String, String>,
    /// The config in force, with the digests of its policies.
    in_force: Option<(Config, Vec<String>)>,
}

/// `at_start` stands in if the file has gone bad before the Node is known.
pub fn run(shared: &Shared, at_start: Config) {
    let options = &shared.options;
    let shelf = PolicyShelf::new(options.config.as_deref());
    let mut loader = Loader { shared, shelf, watched: Vec::new(), labels: BTreeMap::new(), in_force: None };
    let mut kubelet_files = KubeletFiles::default();
    while !shared.is_stopping() {
        kubelet_files.refresh(shared);
        let labels = shared.cluster().node.as_ref().map(|node| node.labels.clone());
        let Some(labels) = labels else {
            sleep(POLL_FOR_NODE);
            continue;
        };
        loader.shelf.drop_unused();
        if loader.in_force.is_none()
            || labels != loader.labels
            || loader.watched.iter().any(|(path, seen)| stamp(path) != *seen)
        {
            loader.labels = labels;
            loader.reload(&at_start);
        }
        sleep(POLL);
    }
}

impl Loader<'_> {
    fn reload(&mut self, at_start: &Config) {
        let setup = self.prepare().or_else(|error| {
            let error = format!("{error:#}");
            tracing::error!(error, "reload refused");
            self.shared.metrics.count_reload(false);
            self.shared.tell(Notice::on_node("ReloadRefused", &error));
            if self.in_force.is_some() {
                Err(Error::msg(error))
            } else {
                self.without_policy(at_start, error)
            }
        });
        let Ok(setup) = setup else { return };
        let policies =
            [&setup.policies].into_iter().chain(&setup.shadow).map(|policies| &policies.chosen.policy);
        let digests =
            policies.map(|policy| policy.component.digest().to_owned()).chain(setup.missing_policy.clone());
        let in_force = Some((setup.config.clone(), digests.collect()));
        if setup.missing_policy.is_none() {
            self.shared.metrics.count_reload(true);
        }
        if in_force != self.in_force {
            self.in_force = in_force;
            self.shared.progress().mode = Some(setup.config.mode);
            self.shared.opt_outs_changed.ring();
            self.shared.inbox().setup = Some(setup);
            self.shared.waker.wake();
        }
    }

    fn watch(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.watched.extend(paths.into_iter().map(|path| (path.clone(), stamp(&path))));
    }

    fn prepare(&mut self) -> Result<Setup> {
        let options = &self.shared.options;
        self.watched.clear();
        self.watch(options.config.clone());
        let config = setup::read(options.config.as_deref())?.for_node(&self.labels).map_err(Error::msg)?;
        self.watch(self.shelf.paths(&config));
        setup::require_cgroup_v2(&config, &options.root)?;
        let policies = self.shelf.active(&config)?;
        self.try_on_live_node(&policies, &config)?;
        // A shadow is an experiment, and must not hold up the policy that protects the node.
        let shadow = self.shelf.shadow(&config).unwrap_or_else(|error| {
            let error = format!("{error:#}");
            tracing::error!(error, "shadow refused");
            self.shared.tell(Notice::on_node("ReloadRefused", &error));
            None
        });
        Ok(Setup { config, policies, missing_policy: None, shadow })
    }

    fn try_on_live_node(&self, policies: &Policies, config: &Config) -> Result<()> {
        let latest = self.shared.progress().latest.clone();
        if let Some(round) = latest {
            Engine::new(policies.clone(), Rails::from(config))
                .decide(&round.sample, &Ledger::default())
                .context("tried on this node")?;
        }
        Ok(())
    }

    /// At start there is no working policy to keep. Exiting would leave the node unprotected.
    fn without_policy(&mut self, at_start: &Config, error: String) -> Result<Setup> {
        let observing = || Config { mode: Mode::Observe, ..at_start.clone() };
        let config = at_start
            .for_node(&self.labels)
            .ok()
            .filter(|config| setup::require_cgroup_v2(config, &self.shared.options.root).is_ok());
        let policies = self.shelf.active(&Config::default())?;
        Ok(Setup {
            config: config.unwrap_or_else(observing),
            policies,
            missing_policy: Some(error),
            shadow: None,
        })
    }
}
