//! What the webhook adds to the creation of a pod, through a real API server with 1,000 nodes.

use std::process::Command;
use std::time::{Duration, Instant};

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::config::Kubeconfig;
use kube::{Api, Client};
use serde_json::{from_value, json};

use crate::status_mib;
use crate::support::control_plane::{ControlPlane, free_port, tools};
use crate::support::{Run, repository, webhook};
use crate::table::report;

const NODES: usize = 1000;
const PODS_EACH_SECOND: u32 = 100;
/// The two namespaces take turns, so that both meet the same noise.
const TURNS: usize = 4;
const PODS_IN_A_TURN: u32 = 500;
const VALUES: &str = "config.mode=enforce,config.eviction.bypassBudgets=false,config.eviction.killWhenApiUnreachable=false,\
    config.density[0].pods=kind=notebook,config.density[0].nodes=pool=swap,config.density[0].factor=4";

/// The milliseconds that each pod took, and how many were lowered.
async fn create(client: &Client, namespace: &str) -> (Vec<f64>, usize) {
    let pods: Api<Pod> = Api::namespaced(client.clone(), namespace);
    let container =
        |name| json!({"name": name, "image": "app", "resources": {"requests": {"memory": "2Gi"}}});
    let metadata = json!({"generateName": "notebook-", "labels": {"kind": "notebook"}});
    let pod = from_value(
        json!({"metadata": metadata, "spec": {"containers": [container("app"), container("proxy")]}}),
    )
    .unwrap();
    let one = async |number: u32| {
        tokio::time::sleep(Duration::from_secs(1) * number / PODS_EACH_SECOND).await;
        let began = Instant::now();
        let created = pods.create(&Default::default(), &pod).await.unwrap();
        (began.elapsed().as_secs_f64() * 1000.0, usize::from(created.metadata.annotations.is_some()))
    };
    let (times, lowered): (Vec<f64>, Vec<usize>) =
        join_all((0..PODS_IN_A_TURN).map(one)).await.into_iter().unzip();
    (times, lowered.into_iter().sum())
}

pub fn latency() {
    let plane = ControlPlane::start();
    let admin = plane.folder.path().join("admin.conf");
    let mut helm = Command::new(tools("deploy").join("helm"));
    helm.env("KUBECONFIG", &admin).args(["install", "swapwarden"]).arg(repository("deploy/chart"));
    let port = format!("webhook.port={}", free_port());
    Run::of(
        helm.args(["--namespace", "swapwarden", "--create-namespace", "--set", VALUES, "--set", &port]),
        b"",
    )
    .ok();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let client = runtime.block_on(async {
        let client = Client::try_from(Kubeconfig::read_from(admin).unwrap()).unwrap();
        for number in 0..NODES {
            // The only dense node comes last in the webhook's list.
            let labels = json!({"pool": if number + 1 == NODES { "swap" } else { "plain" }});
            let node: Node =
                from_value(json!({"metadata": {"name": format!("node-{number:04}"), "labels": labels}}))
                    .unwrap();
            Api::all(client.clone()).create(&Default::default(), &node).await.unwrap();
        }
        client
    });
    let webhook = webhook::start(&plane, &[]);

    // The API server does not call the webhook for kube-system.
    let mut times = [Vec::new(), Vec::new()];
    for turn in 0..=TURNS {
        for (times, (namespace, expected)) in
            times.iter_mut().zip([("default", PODS_IN_A_TURN), ("kube-system", 0)])
        {
            let (taken, lowered) = runtime.block_on(create(&client, namespace));
            // The first turn opens the connections.
            if turn > 0 {
                assert_eq!(lowered, expected as usize);
                times.extend(taken);
            }
        }
    }
    let [with, without] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() * 99 / 100]
    });
    let what = format!(
        "The webhook adds to a pod's creation, at the 99th percentile ({with:.1} and {without:.1} ms)"
    );
    report(&what, with - without, 10.0, " ms");
    report("The webhook's memory", status_mib(webhook.process.0.id(), "VmRSS"), 32.0, " MiB");
}
