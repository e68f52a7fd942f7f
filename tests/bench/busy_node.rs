//! A calm node of any size, made from copies of three real pods and their cgroups.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, open, openat};
use serde_json::{Value, json};
use swapwarden::node::{NodeRoot, cgroups};
use swapwarden_core::node::kube::{NodeInfo, PodInfo};
use swapwarden_core::node::sample::Sample;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::support::{GIB, capture, write};

/// The last has two containers.
const TEMPLATES: [&str; 3] = ["req-only", "req-lt-limit", "sidecar"];
/// A cgroup has about this many files besides those that are read. They make it slower to list.
const OTHER_FILES: usize = 60;
const RAM: u64 = 512 * GIB;

pub struct BusyNode {
    pub root: NodeRoot,
    real: TempDir,
    templates: Vec<(Value, PathBuf)>,
}

impl BusyNode {
    /// Fills a folder with the files of a node that has no pods yet.
    pub fn new(folder: &Path) -> BusyNode {
        let real = capture("swapped-and-quiet");
        let listed: Value =
            serde_json::from_slice(&fs::read(real.path().join("pods.json")).unwrap()).unwrap();
        let cgroups = cgroups::pods(&cgroups::kubepods(&NodeRoot::new(real.path())).unwrap());
        let templates = TEMPLATES.map(|name| {
            let pod = listed["items"].as_array().unwrap().iter().find(|pod| pod["metadata"]["name"] == name);
            let cgroup = cgroups.iter().find(|(uid, _)| pod.unwrap()["metadata"]["uid"] == **uid);
            (pod.unwrap().clone(), cgroup.unwrap().1.clone())
        });
        let is_pod = |path: &Path| cgroups.iter().any(|(_, pod)| pod == path);
        for part in ["proc", "sys"] {
            let entries = WalkDir::new(real.path().join(part)).into_iter();
            for entry in entries.filter_entry(|entry| !is_pod(entry.path())).flatten() {
                let below = entry.path().strip_prefix(&real).unwrap().to_str().unwrap();
                fs::read(entry.path()).into_iter().for_each(|bytes| write(folder, below, bytes));
            }
        }
        write(folder, "sys/fs/cgroup/kubepods.slice/memory.max", RAM.to_string());
        let node = BusyNode { root: NodeRoot::new(folder), real, templates: templates.into() };
        node.set_available(0.5);
        node
    }

    /// Sets the share of RAM that is available.
    pub fn set_available(&self, share: f64) {
        let real = fs::read_to_string(self.real.path().join("proc/meminfo")).unwrap();
        let lines = real.lines().map(|line| match line.split(':').next() {
            Some("MemTotal") => format!("MemTotal: {} kB\n", RAM >> 10),
            Some("MemAvailable") => format!("MemAvailable: {:.0} kB\n", (RAM >> 10) as f64 * share),
            _ => format!("{line}\n"),
        });
        replace(&self.root.path("proc/meminfo"), &lines.collect::<String>());
    }

    pub fn node() -> Value {
        let status =
            json!({"capacity": {"memory": RAM.to_string()}, "nodeInfo": {"swap": {"capacity": 2 * GIB}}});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-1"}, "status": status})
    }

    /// The manifest of the pod with this number, with its status.
    pub fn pod(&self, number: usize) -> Value {
        let mut pod = self.templates[number % TEMPLATES.len()].0.clone();
        pod["metadata"] = json!({
            "namespace": "default",
            "name": format!("service-7d4b9c6f58-{number:05}"),
            "uid": format!("{number:08}-dbcc-408b-b573-1e66d3411c1d"),
            "labels": {"app.kubernetes.io/name": "service", "pod-template-hash": "7d4b9c6f58", "team": "shop"},
            "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "8080"},
        });
        pod["spec"]["nodeName"] = "node-1".into();
        pod
    }

    /// Writes the cgroups of the pod with this number, and returns the pod's own.
    pub fn add_cgroups(&self, number: usize, uid: &str) -> PathBuf {
        let template = &self.templates[number % TEMPLATES.len()].1;
        let name = format!("kubepods-burstable-pod{}.slice", uid.replace('-', "_"));
        let cgroup = self.root.path("sys/fs/cgroup/kubepods.slice/kubepods-burstable.slice").join(name);
        for entry in WalkDir::new(template).into_iter().flatten() {
            let copy = cgroup.join(entry.path().strip_prefix(template).unwrap());
            if entry.file_type().is_dir() {
                fs::create_dir(copy)
            } else {
                fs::copy(entry.path(), copy).map(drop)
            }
            .unwrap();
        }
        (0..OTHER_FILES).for_each(|other| write(&cgroup, &format!("other.{other}"), ""));
        cgroup
    }
}

/// Writes a file whole, as the kernel shows it.
pub fn replace(path: &Path, text: &str) {
    fs::write(path.with_extension("new"), text).unwrap();
    fs::rename(path.with_extension("new"), path).unwrap();
}

/// A node in a folder of its own, with its Node and its pods as kubectl prints them.
pub struct Saved {
    pub folder: TempDir,
    node: BusyNode,
    pods: Vec<PodInfo>,
    /// The names of the files that a round reads, by their folder.
    files: BTreeMap<CString, Vec<CString>>,
}

impl Saved {
    pub fn new(count: usize) -> Saved {
        let folder = TempDir::new().unwrap();
        let node = BusyNode::new(folder.path());
        let manifests: Vec<Value> = (0..count).map(|number| node.pod(number)).collect();
        let cut_down = |pod: &Value| PodInfo::from_pod(serde_json::from_value(pod.clone()).unwrap());
        let pods: Vec<PodInfo> = manifests.iter().map(|pod| cut_down(pod).unwrap().unwrap()).collect();
        let mut files = machine_files(&node.root);
        for (number, pod) in pods.iter().enumerate() {
            let cgroup = node.add_cgroups(number, &pod.uid);
            files.extend(CGROUP_FILES.iter().chain(&POD_FILES).map(|name| cgroup.join(name)));
            for (id, container) in cgroups::containers(&cgroup) {
                if pod.containers.iter().any(|listed| listed.id.as_ref() == Some(&id)) {
                    files.extend(CGROUP_FILES.map(|name| container.join(name)));
                }
            }
        }
        write(
            &folder,
            "pods.json",
            json!({"apiVersion": "v1", "kind": "List", "items": manifests}).to_string(),
        );
        write(&folder, "node.json", BusyNode::node().to_string());
        let mut by_folder: BTreeMap<CString, Vec<CString>> = BTreeMap::new();
        for path in files {
            let [folder, name] = [path.parent().unwrap().as_os_str(), path.file_name().unwrap()]
                .map(|part| CString::new(part.as_bytes()).unwrap());
            by_folder.entry(folder).or_default().push(name);
        }
        Saved { folder, node, pods, files: by_folder }
    }

    /// Reads the node as the agent does, and dates the sample.
    pub fn sample(&self, clock: f64) -> Sample {
        let info = NodeInfo { capacity: Some(RAM), swap_capacity: Some(2 * GIB), ..NodeInfo::default() };
        Sample { clock, ..self.node.root.sample(info, None, self.pods.clone()).unwrap() }
    }

    /// Opens, reads and closes each file of a round from its folder's descriptor, as the agent does, and nothing else.
    pub fn read_bare(&self) -> usize {
        let mut buffer = [0; 4096];
        let read_folder = |(folder, names): (&CString, &Vec<CString>)| {
            let folder = open(folder, OFlags::DIRECTORY, Mode::empty()).unwrap();
            let files =
                names.iter().map(|name| openat(&folder, name, OFlags::RDONLY, Mode::empty()).unwrap());
            files.map(|file| rustix::io::read(file, &mut buffer).unwrap()).sum::<usize>()
        };
        self.files.iter().map(read_folder).sum()
    }
}

const CGROUP_FILES: [&str; 6] =
    ["memory.current", "memory.stat", "memory.max", "memory.high", "memory.swap.current", "memory.swap.max"];
const POD_FILES: [&str; 3] = ["memory.pressure", "io.pressure", "cgroup.events"];

fn machine_files(root: &NodeRoot) -> Vec<PathBuf> {
    let proc = ["uptime", "meminfo", "vmstat", "swaps", "pressure/memory", "pressure/io"];
    let sysctls = ["swappiness", "min_free_kbytes"].map(|name| format!("proc/sys/vm/{name}"));
    let groups =
        ["system", "kubepods", "kubepods.slice/kubepods-burstable", "kubepods.slice/kubepods-besteffort"];
    let in_groups = groups.iter().flat_map(|group| {
        CGROUP_FILES
            .iter()
            .chain(&POD_FILES[..2])
            .map(move |name| format!("sys/fs/cgroup/{group}.slice/{name}"))
    });
    let all = proc.map(|name| format!("proc/{name}")).into_iter().chain(sysctls).chain(in_groups);
    all.chain(["sys/fs/cgroup/memory.stat".into()]).map(|path| root.path(path)).collect()
}
