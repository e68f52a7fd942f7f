//! A real Prometheus, filled with the last hours of a small fleet.

use std::fs::File;
use std::process::Command;
use std::time::SystemTime;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::control_plane::{Process, free_port, tools};
use crate::support::{GIB, MIB, Run, eventually, swapwarden, write};

const MINUTES: u64 = 180;

/// Each series with its value so many minutes ago, if it had one.
type History = Vec<(String, Box<dyn Fn(u64) -> Option<u64>>)>;

fn history() -> History {
    let mut all = History::new();
    for (series, value) in [
        (r#"kube_node_status_capacity{node="n1",resource="memory"}"#, 16 * GIB),
        (r#"kube_node_status_allocatable{node="n1",resource="memory"}"#, 15 * GIB),
        (r#"kube_node_labels{node="n1",label_karpenter_sh_nodepool="lab"}"#, 1),
        (r#"kube_node_status_capacity{cluster="other",node="n1",resource="memory"}"#, GIB),
        (r#"machine_swap_bytes{node="n1"}"#, 32 * GIB),
        (r#"swapwarden_pressure_level{node="n1"}"#, 0),
    ] {
        all.push((series.into(), Box::new(move |_| Some(value))));
    }
    // `gone` was the largest, and ended two hours ago. `here` has since been offloaded.
    for (pod, ages, footprint) in [("gone", 120..MINUTES, 3 * GIB), ("here", 0..MINUTES, 2 * GIB)] {
        let of = format!(r#"namespace="lab",pod="{pod}""#);
        let mut add = |series: String, value: fn(u64, u64) -> u64| {
            let ages = ages.clone();
            all.push((series, Box::new(move |age| ages.contains(&age).then(|| value(age, footprint)))));
        };
        add(format!(r#"kube_pod_info{{{of},node="n1"}}"#), |_, _| 1);
        add(
            format!(r#"kube_pod_owner{{{of},owner_kind="ReplicaSet",owner_name="notebook-7d4b9c6f58"}}"#),
            |_, _| 1,
        );
        add(
            format!(r#"kube_pod_container_resource_requests{{{of},container="app",resource="memory"}}"#),
            |_, _| GIB,
        );
        add(format!(r#"swapwarden_container_hot_bytes{{{of},container="app"}}"#), |_, _| 100 * MIB);
        add(
            format!(r#"container_memory_swap{{{of},container="app"}}"#),
            |age, _| if age < 60 { GIB } else { 0 },
        );
        add(format!(r#"container_cpu_usage_seconds_total{{{of},container="app"}}"#), |age, _| {
            // A whole core for ten minutes, half an hour ago.
            60 * (40 - age.clamp(30, 40))
        });
        // cAdvisor has the pod's own cgroup too, under no container's name.
        for container in [r#",container="app""#, ""] {
            add(format!("container_memory_working_set_bytes{{{of}{container}}}"), |age, all| {
                all - if age < 60 { GIB } else { 0 }
            });
        }
    }
    let verdicts = |node: &str| {
        format!(
            r#"swapwarden_verdicts_total{{node="{node}",namespace="lab",kind="Job",workload="etl",verdict="would-evict"}}"#
        )
    };
    all.push((verdicts("n1"), Box::new(|age| (age < 30).then_some(1))));
    all.push((
        verdicts("n2"),
        Box::new(|age| (100..150).contains(&age).then_some(if age < 120 { 3 } else { 2 })),
    ));
    all.push((verdicts("n3"), Box::new(|_| Some(50))));
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all
}

fn start(folder: &TempDir) -> (Process, String) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let mut text = String::new();
    for (series, value) in history() {
        text.extend(
            (0..MINUTES)
                .rev()
                .filter_map(|age| Some(format!("{series} {} {}\n", value(age)?, now - 60 * age))),
        );
    }
    write(folder, "history.txt", text + "# EOF\n");
    write(folder, "prometheus.yml", "{}");
    let mut promtool = Command::new(tools("promtool").join("promtool"));
    Run::of(
        promtool.current_dir(folder).args("tsdb create-blocks-from openmetrics history.txt data".split(' ')),
        b"",
    )
    .ok();
    let address = format!("127.0.0.1:{}", free_port());
    let mut server = Command::new(tools("prometheus").join("prometheus"));
    server.current_dir(folder).arg(format!("--web.listen-address={address}"));
    (
        Process(server.stderr(File::create(folder.path().join("log")).unwrap()).spawn().unwrap()),
        format!("http://{address}"),
    )
}

#[test]
fn history_gives_peaks_hot_memory_and_verdicts() {
    let folder = TempDir::new().unwrap();
    let (server, url) = start(&folder);
    let ask = |command: &str| {
        swapwarden(&folder, &format!("{command} --prometheus {url} --match cluster= -o json"))
    };
    let plan =
        eventually("Prometheus answers", || Some(ask("plan")).filter(|run| run.status == Some(0))).json();
    assert_eq!(
        plan["nodes"],
        json!([{"name": "n1", "pool": "lab", "pods": 1, "ramBytes": 16 * GIB, "swapBytes": 32 * GIB, "unreachableSwapBytes": 30 * GIB}])
    );
    let notebook = &plan["workloads"][0];
    assert_eq!(
        ["name", "pods", "footprintBytes", "hotBytes", "leftOut"].map(|key| notebook[key].clone()),
        [json!("notebook"), json!(1), json!(3 * GIB), json!(100 * MIB), Value::Null]
    );
    // One pod has been in use at once, of the two that there have been.
    assert_eq!(plan["pools"][0]["activeShare"], 0.5);
    let calm = ask("plan --active 10%").json();
    let more = &calm["pools"][0]["options"][0]["morePods"];
    assert!(more["least"] == more["most"] && more["most"].as_u64() > Some(10), "{more}");
    assert!((0.03..0.09).contains(&notebook["activeShare"].as_f64().unwrap()), "{notebook}");
    assert!(plan["notes"][0].as_str().unwrap().contains("--metric-labels-allowlist"), "{}", plan["notes"]);
    swapwarden(&folder, &format!("plan --prometheus {url}"))
        .refused(&["several clusters", "--match cluster="]);
    assert_eq!(ask("plan --history 90m").json()["workloads"][0]["footprintBytes"], 2 * GIB);
    ask("plan -l karpenter.sh/nodepool=other").refused(&["no node matches"]);

    assert_eq!(
        ask("verdicts").json()["verdicts"],
        json!([{"namespace": "lab", "kind": "Job", "name": "etl", "verdict": "would-evict", "count": 54, "nodes": {"n1": 1, "n2": 3, "n3": 50}}])
    );
    assert_eq!(ask("verdicts --history 10m").json()["verdicts"], json!([]));
    swapwarden(&folder, &format!("plan --prometheus {url}/elsewhere")).refused(&["404"]);
    drop(server);
    ask("plan").refused(&[&url, "refused"]);
    let with_password =
        swapwarden(&folder, &format!("plan --prometheus {}", url.replace("//", "//me:hunter2@")));
    assert!(!with_password.stderr.contains("hunter2"), "{}", with_password.stderr);
    with_password.refused(&[&url]);
}
