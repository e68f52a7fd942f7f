//! The real agent with 110 pods, against a real API server. It enforces, and the node is a folder.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Patch};
use kube::config::Kubeconfig;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use swapwarden::node::cgroups;
use swapwarden::sandbox::policies::PolicyFile;
use tokio::runtime::Runtime;

use crate::busy_node::{BusyNode, replace};
use crate::status_mib;
use crate::support::eventually;
use crate::support::live_node::{Agent, LiveNode, enforce};
use crate::table::report;

const PODS: usize = 110;
const CALM_SECONDS: u64 = 60;
const SCRAPE_SECONDS: u64 = 30;
const RELOADS: usize = 100;
const PODS_FOR_EACH_RELOAD: usize = 100;
const PODS_AT_ONCE: usize = 10;
const MOST_MIB: f64 = 32.0;

struct Cluster {
    agent: Agent,
    live: LiveNode,
    node: BusyNode,
    runtime: Runtime,
    api: Api<Pod>,
    /// Each pod's name and cgroup, oldest first.
    running: VecDeque<(String, PathBuf)>,
    started: usize,
}

/// With `opt-in` the agent writes every container's limit, and then checks them all for drift.
fn config(policy: &str) -> Value {
    let mut config = enforce();
    (config["policy"], config["settings"]) = (policy.into(), json!({"pod-default": "opt-in"}));
    config
}

impl Cluster {
    fn new() -> Cluster {
        let live = LiveNode::new();
        fs::remove_dir_all(live.root.path().join("sys")).unwrap();
        let node = BusyNode::new(live.root.path());
        let status = json!({"status": BusyNode::node()["status"]});
        live.plane
            .kubectl(&format!("patch node node-1 --subresource status --type merge -p {status}"), "")
            .ok();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let admin = Kubeconfig::read_from(live.plane.folder.path().join("admin.conf")).unwrap();
        let api = runtime.block_on(async { Api::default_namespaced(Client::try_from(admin).unwrap()) });
        live.put(
            "var/lib/kubelet/config.yaml",
            "kind: KubeletConfiguration\nmemorySwap: {swapBehavior: LimitedSwap}",
        );
        let agent = live.start_agent(config("weighted"));
        let mut cluster = Cluster { agent, live, node, runtime, api, running: VecDeque::new(), started: 0 };
        (0..PODS / PODS_AT_ONCE).for_each(|_| cluster.start_some());
        cluster.agent.rounds(1);
        cluster
    }

    fn start_some(&mut self) {
        let start = async |number: usize| {
            let manifest = self.node.pod(number);
            let pod = serde_json::from_value(manifest.clone()).unwrap();
            let pod = self.api.create(&Default::default(), &pod).await.unwrap();
            let cgroup = self.node.add_cgroups(number, &pod.uid().unwrap());
            let status = Patch::Merge(json!({"status": manifest["status"]}));
            self.api.patch_status(&pod.name_any(), &Default::default(), &status).await.unwrap();
            (pod.name_any(), cgroup)
        };
        let pods = self.runtime.block_on(join_all((self.started..self.started + PODS_AT_ONCE).map(start)));
        self.running.extend(pods);
        self.started += PODS_AT_ONCE;
    }

    fn stop_some(&mut self) {
        let stop = async |(name, cgroup): (String, PathBuf)| {
            self.api.delete(&name, &DeleteParams::default().grace_period(0)).await.unwrap();
            fs::remove_dir_all(cgroup).unwrap();
        };
        self.runtime.block_on(join_all(self.running.drain(..PODS_AT_ONCE).map(stop)));
    }

    /// No real pod's figures stand still, and the recorder's work depends on that.
    fn stir(&self, step: u64) {
        for (_, pod) in &self.running {
            for cgroup in cgroups::containers(pod).map(|(_, path)| path).chain([pod.clone()]) {
                replace(&cgroup.join("memory.current"), &((40 << 20) + 4096 * step).to_string());
            }
        }
    }

    fn agent_mib(&self, key: &str) -> f64 {
        status_mib(self.agent.process.0.id(), key)
    }

    fn cpu_seconds(&self) -> f64 {
        let threads = fs::read_dir(format!("/proc/{}/task", self.agent.process.0.id())).unwrap();
        let stats =
            threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap());
        stats.map(|stat| stat.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9).sum()
    }

    /// By the API server's own count. The agent is the only service account here.
    fn requests(&self) -> f64 {
        let metrics = self.live.plane.kubectl("get --raw /metrics", "").ok();
        let series = "apiserver_flowcontrol_dispatched_requests_total{flow_schema=\"service-accounts\"";
        let line = metrics.lines().find(|line| line.starts_with(series)).unwrap();
        line.rsplit(' ').next().unwrap().parse().unwrap()
    }
}

pub fn calm() {
    let cluster = Cluster::new();
    // Until doctor's findings have been announced, which takes one of them two checkups.
    for _ in 0..2 {
        cluster.agent.rounds(1);
        sleep(Duration::from_secs(3));
    }
    let requests = cluster.requests();
    for (state, available) in [("half", 0.5), ("a tenth", 0.1)] {
        cluster.node.set_available(available);
        sleep(Duration::from_secs(2));
        let (start, cpu) = (Instant::now(), cluster.cpu_seconds());
        for second in 0..CALM_SECONDS {
            cluster.stir(second);
            if second % SCRAPE_SECONDS == 0 {
                assert_eq!(cluster.agent.metric("pressure_level"), 0.0);
            }
            sleep(Duration::from_secs(1));
        }
        let percent = 100.0 * (cluster.cpu_seconds() - cpu) / start.elapsed().as_secs_f64();
        report(&format!("A calm agent's CPU, with {state} of RAM available"), percent, 0.2, "%");
    }
    report("Its requests to the API server meanwhile", cluster.requests() - requests, 0.0, "");
    report("Its resident memory", cluster.agent_mib("VmRSS"), MOST_MIB, " MiB");
}

pub fn churn() {
    let mut cluster = Cluster::new();
    let mut sizes: Vec<f64> = Vec::new();
    let mut costs: Vec<(f64, f64)> = Vec::new();
    for reload in 0..RELOADS {
        // A custom section gives each file a digest of its own, so that each is compiled.
        let mut policy = PolicyFile::default_policy().unwrap().bytes.into_owned();
        policy.extend([&[0, 4, 3], format!("{reload:03}").as_bytes()].concat());
        let digest = swapwarden::sandbox::digest(&policy);
        cluster.live.configure(config("policy.wasm"), &[("policy.wasm", &policy)]);
        for _ in 0..PODS_FOR_EACH_RELOAD / PODS_AT_ONCE {
            cluster.stop_some();
            cluster.start_some();
        }
        eventually("the reload", || cluster.agent.records(&[("digest", &digest)]).pop());
        sizes.push(cluster.agent_mib("VmRSS"));
        costs.push(
            ["sum", "count"].map(|part| cluster.agent.metric(&format!("decision_seconds_{part}"))).into(),
        );
    }
    let (fifth, last) = (RELOADS / 5, RELOADS - 1);
    let most = cluster.agent_mib("VmHWM");
    report("The most over 10,000 pod starts and stops and 100 reloads", most, MOST_MIB, " MiB");
    // A leak rises through every fifth. The recorder's ring fills and then stops.
    let peaks: Vec<f64> = sizes.chunks(fifth).map(|part| part.iter().copied().fold(0.0, f64::max)).collect();
    let what = format!("Its growth from the first fifth of those to the last ({peaks:.1?} MiB)");
    report(&what, peaks[4] - peaks[0], 0.0, " MiB");
    let mean = |from: usize, to: usize| (costs[to].0 - costs[from].0) / (costs[to].1 - costs[from].1);
    let slowdown = mean(last - fifth, last) / mean(0, fifth);
    report("A round's time in the last fifth, against the first", slowdown, 1.2, " times");
}
