//! The agent against a real API server, with the node's `proc` and `sys` in a folder.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::control_plane::{ControlPlane, Process, free_port};
use super::{MIB, command, eventually, repository, write};

/// A node of 4 GiB of RAM and 4 GiB of swap, named `node-1`. Sizes here are MiB.
pub struct LiveNode {
    pub plane: ControlPlane,
    pub root: TempDir,
}

/// What `enforce` needs, with the cautious choices.
pub fn enforce() -> Value {
    json!({"mode": "enforce", "eviction": {"bypassBudgets": false, "killWhenApiUnreachable": false}})
}

impl LiveNode {
    pub fn new() -> LiveNode {
        let node = LiveNode { plane: ControlPlane::start(), root: TempDir::new().unwrap() };
        node.plane.kubectl("create -f -", &fs::read_to_string(repository("deploy/rbac.yaml")).unwrap()).ok();
        node.plane.create(&json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-1", "labels": {"pool": "a"}},
            "spec": {"taints": [{"key": "example.com/other", "effect": "NoSchedule"}]},
            "status": {"capacity": {"memory": "4Gi"}, "nodeInfo": {"swap": {"capacity": 4096 * MIB}}},
        }));
        node.put("sys/fs/cgroup/cgroup.controllers", "memory io\n");
        node.put("sys/fs/cgroup/kubepods/memory.current", "0\n");
        node.put(
            "var/lib/kubelet/config.yaml",
            "kind: KubeletConfiguration\nmemorySwap: {swapBehavior: NoSwap}\n",
        );
        node.set_available(2048);
        node
    }

    /// A node with an `offender` that holds most of its RAM, and a `bystander` a little over its request.
    pub fn with_offender() -> LiveNode {
        let node = LiveNode::new();
        node.add_pod("offender", 256, 3400, json!({}));
        node.add_pod("bystander", 64, 80, json!({}));
        node
    }

    /// Writes a file whole, as the kernel shows it.
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        write(&self.root, &format!("{path}.new"), content);
        fs::rename(self.root.path().join(format!("{path}.new")), self.root.path().join(path)).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.path().join(path)).unwrap()
    }

    pub fn set_available(&self, available: u64) {
        let text = format!(
            "MemTotal: 4194304 kB\nMemAvailable: {} kB\nSwapTotal: 4194304 kB\nSwapFree: 4194304 kB\n",
            available * 1024
        );
        self.put("proc/meminfo", text);
    }

    /// Starts a pod with one container, whose ID is the pod's name. Returns the pod's cgroup.
    pub fn add_pod(&self, name: &str, request: u64, used: u64, annotations: Value) -> String {
        self.add_pod_with(name, request, used, annotations, json!({}))
    }

    pub fn add_pod_with(
        &self,
        name: &str,
        request: u64,
        used: u64,
        annotations: Value,
        mut spec: Value,
    ) -> String {
        spec["nodeName"] = "node-1".into();
        spec["containers"] = json!([{"name": "app", "image": "app", "resources": {"requests": {"memory": format!("{request}Mi")}}}]);
        self.plane.create(&json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "labels": {"app": name}, "annotations": annotations},
            "spec": spec,
        }));
        self.run_pod(name, used)
    }

    /// Does the kubelet's part for a pod that is bound to the node, and whose container is `app`.
    pub fn run_pod(&self, name: &str, used: u64) -> String {
        let status = json!({"status": {
            "phase": "Running",
            "conditions": [{"type": "Ready", "status": "True"}],
            "containerStatuses": [{"name": "app", "containerID": format!("containerd://{name}"), "image": "app", "imageID": "", "ready": true, "restartCount": 0}],
        }});
        self.plane
            .kubectl(&format!("patch pod {name} --subresource status --type merge -p {status}"), "")
            .ok();
        let cgroup = self.cgroup(name);
        self.set_used(name, used * MIB);
        for path in [format!("{cgroup}/{name}"), cgroup.clone()] {
            self.put(&format!("{path}/memory.swap.current"), "0");
            self.put(&format!("{path}/memory.swap.max"), if path == cgroup { "max" } else { "0" });
        }
        for (file, text) in [
            ("cgroup.kill", ""),
            ("cgroup.freeze", "0"),
            ("memory.high", "max"),
            ("memory.max", "max"),
            ("memory.reclaim", ""),
        ] {
            self.put(&format!("{cgroup}/{file}"), text);
        }
        self.put(&format!("{cgroup}/cgroup.events"), "populated 1\n");
        cgroup
    }

    /// Changes the RAM of a pod and of its container.
    pub fn set_used(&self, name: &str, bytes: u64) {
        let pod = self.cgroup(name);
        for cgroup in [format!("{pod}/{name}"), pod] {
            self.put(&format!("{cgroup}/memory.current"), bytes.to_string());
            self.put(
                &format!("{cgroup}/memory.stat"),
                format!("anon {bytes}\nshmem 0\nactive_file 0\ninactive_file 0\n"),
            );
        }
    }

    /// Makes the Node say that its kubelet is on this port of loopback.
    pub fn state_kubelet_port(&self, port: u16) {
        let status = json!({"status": {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }});
        self.plane
            .kubectl(&format!("patch node node-1 --subresource status --type merge -p {status}"), "")
            .ok();
    }

    pub fn cgroup(&self, pod: &str) -> String {
        format!(
            "sys/fs/cgroup/kubepods/burstable/pod{}",
            self.fetch(&format!("namespaces/default/pods/{pod}"))["metadata"]["uid"].as_str().unwrap()
        )
    }

    pub fn get(&self, what: &str) -> Value {
        self.plane.kubectl(&format!("get -o json {what}"), "").json()
    }

    /// What is at this path of the core API.
    fn fetch(&self, path: &str) -> Value {
        serde_json::from_str(&self.plane.fetch(&format!("/api/v1/{path}")).unwrap()).unwrap()
    }

    /// The pods whose deletion has begun. No kubelet finishes it.
    pub fn leaving(&self) -> Vec<String> {
        let pods = self.fetch("namespaces/default/pods");
        let leaving = pods["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|pod| pod["metadata"]["deletionTimestamp"].is_string());
        leaving.map(|pod| pod["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    pub fn has_taint(&self, key: &str) -> bool {
        self.fetch("nodes/node-1")["spec"]["taints"]
            .as_array()
            .unwrap()
            .iter()
            .any(|taint| taint["key"] == key)
    }

    /// Waits for an Event with this reason.
    pub fn event(&self, reason: &str) -> Value {
        eventually(reason, || {
            self.fetch(&format!("namespaces/default/events?fieldSelector=reason={reason}"))["items"]
                .get(0)
                .cloned()
        })
    }

    /// Replaces the config and the files beside it as a ConfigMap does: by swapping one symlink.
    pub fn configure(&self, mut config: Value, files: &[(&str, &[u8])]) {
        config["apiVersion"] = "swapwarden.io/v1".into();
        let volume = self.root.path().join("volume");
        fs::create_dir_all(&volume).unwrap();
        let version = TempDir::new_in(&volume).unwrap().keep();
        let config = config.to_string();
        for (name, bytes) in files.iter().chain([&("config.yaml", config.as_bytes())]) {
            fs::write(version.join(name), bytes).unwrap();
            if !volume.join(name).is_symlink() {
                std::os::unix::fs::symlink(format!("..data/{name}"), volume.join(name)).unwrap();
            }
        }
        std::os::unix::fs::symlink(version, volume.join("..new")).unwrap();
        fs::rename(volume.join("..new"), volume.join("..data")).unwrap();
    }

    /// Starts the agent under the shipped RBAC rules, and waits until it has decided once.
    pub fn start_agent(&self, config: Value) -> Agent {
        self.configure(config, &[]);
        self.start_agent_with(&[])
    }

    pub fn start_agent_with(&self, flags: &[&str]) -> Agent {
        self.start_agent_as(&self.plane.kubeconfig_for("swapwarden", "swapwarden"), flags)
    }

    pub fn start_agent_as(&self, kubeconfig: &Path, flags: &[&str]) -> Agent {
        let port = free_port();
        let log = self.root.path().join(format!("agent-{port}.log"));
        let mut agent = command();
        agent.env("KUBECONFIG", kubeconfig).current_dir(&self.root);
        agent.args(format!("agent --node node-1 --root . --listen 127.0.0.1:{port}").split(' '));
        for default in [["--inspect-port", "0"], ["--config", "volume/config.yaml"]] {
            agent.args(default.iter().filter(|_| !flags.contains(&default[0])));
        }
        Agent::start(agent.args(flags), port, log)
    }
}

/// An agent, or a webhook.
pub struct Agent {
    pub process: Process,
    pub port: u16,
    log: PathBuf,
}

impl Agent {
    /// Waits until it says on this port that it is ready.
    pub fn start(command: &mut Command, port: u16, log: PathBuf) -> Agent {
        let process = Process(command.stderr(File::create(&log).unwrap()).spawn().unwrap());
        let mut agent = Agent { process, port, log };
        eventually("it is ready", || {
            assert_eq!(agent.process.0.try_wait().unwrap(), None);
            agent.get("/readyz").filter(|answer| answer.contains(" 200 "))
        });
        agent
    }

    /// The whole HTTP answer.
    pub fn get(&self, path: &str) -> Option<String> {
        let mut socket = TcpStream::connect(("127.0.0.1", self.port)).ok()?;
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
        let mut answer = String::new();
        socket.read_to_string(&mut answer).ok().map(|_| answer)
    }

    /// The value of a series, named without `swapwarden_`.
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics").unwrap();
        let value = text.lines().find_map(|line| line.strip_prefix(&format!("swapwarden_{series} ")));
        value.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
    }

    /// Lets it decide this many more times, to show that something does not happen.
    pub fn rounds(&self, count: u32) {
        let goal = self.metric("decision_seconds_count") + f64::from(count);
        eventually("more rounds", || (self.metric("decision_seconds_count") >= goal).then_some(()));
    }

    /// The log records so far in which each field contains its text.
    pub fn records(&self, fields: &[(&str, &str)]) -> Vec<Value> {
        let text = fs::read_to_string(&self.log).unwrap();
        let whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let records = whole_lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
        records
            .filter(|record| {
                fields.iter().all(|(key, part)| record[key].as_str().is_some_and(|text| text.contains(part)))
            })
            .collect()
    }

    /// Waits for such a record.
    #[track_caller]
    pub fn logs(&self, fields: &[(&str, &str)]) -> Value {
        eventually(&format!("a log record with {fields:?}"), || self.records(fields).pop())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process.0), signal).unwrap();
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}", fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}
