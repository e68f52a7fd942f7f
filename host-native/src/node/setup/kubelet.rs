//! How the kubelet was started, and the config that follows from that.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::DeepMerge;
use serde_json::{Map, Value};
use swapwarden_core::kube::{KubeletConfig, RawKubeletConfig};
use swapwarden_core::syntax::{single_document, typed};

use super::{names, text};
use crate::limited::read_limited;
use crate::node::NodeRoot;

/// Where installers put the kubelet's config: kubeadm, GKE, EKS (two layouts), OpenShift and others.
const USUAL_FILES: [&str; 7] = [
    "/var/lib/kubelet/config.yaml",
    "/home/kubernetes/kubelet-config.yaml",
    "/etc/kubernetes/kubelet/config.json",
    "/etc/kubernetes/kubelet/kubelet-config.json",
    "/etc/kubernetes/kubelet.conf",
    "/etc/kubernetes/kubelet-config.yaml",
    "/etc/kubernetes/kubelet.yaml",
];
const MAX_CONFIG_BYTES: usize = 4 << 20;

/// The usual places of the kubelet's config.
pub fn usual_paths(root: &NodeRoot) -> Vec<PathBuf> {
    USUAL_FILES.map(|file| below(root, file)).into()
}

/// The kubelet's command line.
#[derive(Default)]
pub struct Invocation {
    /// `--config`, or else the usual file.
    pub config_file: Option<String>,
    /// `--config-dir`.
    pub config_folder: Option<String>,
    /// The cgroup that it runs in.
    pub cgroup: Option<String>,
    arguments: Vec<String>,
}

impl Invocation {
    /// Looks for a running kubelet.
    pub fn find(root: &NodeRoot) -> Invocation {
        let processes = names(&root.path("proc")).into_iter().filter(|name| name.parse::<u32>().is_ok());
        let mut invocation =
            processes.filter_map(|id| Invocation::of(root.path("proc").join(id))).next().unwrap_or_default();
        if !invocation.is_running() {
            // kubeadm's kubelet.conf is a kubeconfig.
            let is_config = |file: &&str| {
                text(below(root, file)).is_some_and(|text| text.contains("KubeletConfiguration"))
            };
            invocation.config_file = USUAL_FILES.into_iter().find(is_config).map(Into::into);
        }
        invocation
    }

    fn of(process: PathBuf) -> Option<Invocation> {
        text(process.join("comm")).filter(|name| name == "kubelet")?;
        let cgroups = text(process.join("cgroup")).unwrap_or_default();
        // A pod can call a process of its own kubelet.
        if cgroups.contains("kubepods") || cgroups.contains(".scope") || cgroups.contains("user.slice") {
            return None;
        }
        let arguments = text(process.join("cmdline"))?.split('\0').map(Into::into).collect();
        // From inside a container the path climbs to the root first.
        let cgroup = cgroups.lines().find_map(|line| line.strip_prefix("0::"));
        let cgroup = cgroup.map(|path| path.trim_start_matches("/..").into());
        let started = Invocation { arguments, cgroup, ..Invocation::default() };
        let path = |flag| started.flag(flag).filter(|path| path.starts_with('/')).map(Into::into);
        Some(Invocation { config_file: path("--config"), config_folder: path("--config-dir"), ..started })
    }

    /// The last value of `--flag=VALUE` or `--flag VALUE`.
    fn flag(&self, name: &str) -> Option<&str> {
        self.arguments.iter().enumerate().rev().find_map(|(index, argument)| {
            match argument.strip_prefix(name)? {
                "" => self.arguments.get(index + 1).map(String::as_str),
                rest => rest.strip_prefix('='),
            }
        })
    }

    /// Whether a kubelet was found running.
    pub fn is_running(&self) -> bool {
        !self.arguments.is_empty()
    }

    /// The kubelet's config: its file, then its drop-ins, then its flags. `None` with no process and no file.
    pub fn config(&self, root: &NodeRoot) -> Result<Option<KubeletConfig>> {
        if !self.is_running() && self.config_file.is_none() {
            return Ok(None);
        }
        let read = |path: PathBuf| {
            single_document(&read_limited(&path, MAX_CONFIG_BYTES)?)
                .map_err(|cause| anyhow!("{}: {cause}", path.display()))
        };
        let mut config = Value::Object(Map::new());
        if let Some(file) = &self.config_file {
            config.merge_from(read(below(root, file))?);
        }
        // The kubelet fills in its defaults before it reads the drop-ins.
        let has_defaults = config.get("evictionHard").is_none();
        for folder in self.config_folder.iter().map(|folder| below(root, folder)) {
            for name in names(&folder).iter().filter(|name| name.ends_with(".conf")) {
                config.merge_from(read(folder.join(name))?);
            }
        }
        let keys = config.as_object_mut().context("the kubelet's config is not a map")?;
        if let Some(list) = self.flag("--eviction-hard") {
            keys.insert(
                "evictionHard".into(),
                list.split(',').filter_map(|entry| entry.split_once('<')).collect(),
            );
        } else if has_defaults {
            keys.insert("mergeDefaultEvictionSettings".into(), true.into());
        }
        if let Some(flag) = self.flag("--fail-swap-on") {
            keys.insert("failSwapOn".into(), (flag != "false").into());
        }
        let config = typed::<RawKubeletConfig>(config).and_then(KubeletConfig::try_from);
        config.map(Some).map_err(|cause| anyhow!("the kubelet's config: {cause}"))
    }
}

fn below(root: &NodeRoot, absolute: &str) -> PathBuf {
    root.path(absolute.trim_start_matches('/'))
}
