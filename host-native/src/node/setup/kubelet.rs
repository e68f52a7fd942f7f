//! How the kubelet was started, and the config that follows from that.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::DeepMerge;
use serde_json::{Map, Value};
use swapwarden_core::base::syntax::{single_document, typed};
use swapwarden_core::node::kube::{KubeletConfig, RawKubeletConfig};

use walkdir::{DirEntry, WalkDir};

use super::{names, text};
use crate::node::NodeRoot;
use crate::sandbox::limited::read_limited;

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
/// k3s and RKE2 write their kubelet's whole config as drop-ins, from 1.32.
const RANCHER_FOLDERS: [&str; 2] =
    ["/var/lib/rancher/k3s/agent/etc/kubelet.conf.d", "/var/lib/rancher/rke2/agent/etc/kubelet.conf.d"];
/// Beside `FILE.d`, as on EKS.
const USUAL_FOLDERS: [&str; 2] = ["/etc/kubernetes/kubelet.conf.d", "/etc/openshift/kubelet.conf.d"];
/// k3s has the kubelet within its own process.
const K3S_PROCESSES: [&str; 3] = ["k3s", "k3s-server", "k3s-agent"];
/// The largest file of the kubelet's that is read.
pub const MAX_CONFIG_BYTES: usize = 4 << 20;

/// The kubelet's command line.
#[derive(Default)]
pub struct Invocation {
    /// `--config`, or else the usual file.
    pub config_file: Option<String>,
    /// `--config-dir`, or else the usual folder.
    pub config_folder: Option<String>,
    /// The cgroup that it runs in.
    pub cgroup: Option<String>,
    /// Where `config_file` really is, if the operator has said so.
    stated_file: Option<PathBuf>,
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
            let beside = invocation.config_file.iter().map(|file| format!("{file}.d"));
            let mut folders = beside.chain(USUAL_FOLDERS.into_iter().chain(RANCHER_FOLDERS).map(Into::into));
            invocation.config_folder = folders.find(|folder| below(root, folder).is_dir());
        }
        invocation
    }

    /// Reads the main config from this file, wherever the kubelet has it.
    pub fn with_file(self, stated_file: Option<PathBuf>) -> Invocation {
        Invocation { stated_file, ..self }
    }

    /// The files that `config` reads, the main one first.
    pub fn files(&self, root: &NodeRoot) -> Vec<PathBuf> {
        let folders =
            self.config_folder.iter().map(|folder| WalkDir::new(below(root, folder)).sort_by_file_name());
        let drop_ins = folders.flatten().flatten().map(DirEntry::into_path);
        let drop_ins = drop_ins.filter(|path| path.extension().is_some_and(|ending| ending == "conf"));
        self.main_file(root).into_iter().chain(drop_ins).collect()
    }

    fn main_file(&self, root: &NodeRoot) -> Option<PathBuf> {
        self.stated_file.clone().or_else(|| Some(below(root, self.config_file.as_ref()?)))
    }

    fn of(process: PathBuf) -> Option<Invocation> {
        let name = text(process.join("comm"))?;
        let is_k3s = K3S_PROCESSES.contains(&name.as_str());
        (is_k3s || name == "kubelet").then_some(())?;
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
        if is_k3s {
            // Its flags are its own, and `k3s kubectl` is no kubelet.
            let runs_node = started
                .arguments
                .iter()
                .flat_map(|words| words.split(' '))
                .any(|word| ["server", "agent"].contains(&word));
            let config_folder = Some(RANCHER_FOLDERS[0].into());
            return runs_node.then(|| Invocation { config_folder, arguments: vec![name], ..started });
        }
        // A relative path is from a working folder that is not known, and so is not found.
        let path = |flag| started.flag(flag).filter(|path| !path.is_empty()).map(Into::into);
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
        let (main_file, files) = (self.main_file(root), self.files(root));
        if !self.is_running() && files.is_empty() {
            return Ok(None);
        }
        if let Some(folder) = &self.config_folder {
            ensure!(
                below(root, folder).read_dir().is_ok(),
                "the kubelet's drop-ins in {folder} cannot be read"
            );
        }
        let mut config = Value::Object(Map::new());
        // The kubelet fills in its defaults after its main file, if it has one, and before the drop-ins.
        let mut has_defaults = false;
        for path in files {
            let bytes = read_limited(&path, MAX_CONFIG_BYTES)?;
            let part = single_document(&bytes).map_err(|cause| anyhow!("{}: {cause}", path.display()))?;
            if Some(&path) == main_file.as_ref() {
                has_defaults = part.get("evictionHard").is_none();
            }
            // A saved answer of `/configz` will do as the main file.
            config.merge_from(part.get("kubeletconfig").cloned().unwrap_or(part));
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
