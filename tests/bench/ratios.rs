//! Costs that are compared within one run, so that the machine's speed cancels out.

use std::hint::black_box;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use serde_json::json;
use swapwarden_core::base::api::History;
use swapwarden_core::decide::config::Protect;
use swapwarden_core::decide::guard::{Ledger, Rails};
use swapwarden_core::decide::snapshot;
use tempfile::NamedTempFile;

use crate::busy_node::Saved;
use crate::table::{report, tenfold};
use crate::{status_mib, support};

const SIZES: [usize; 3] = [110, 250, 2500];
const ROUNDS: u32 = 21;
const COMMANDS: u32 = 5;
const CLUSTER_PODS: usize = 150_000;

fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    black_box(work());
    start.elapsed().as_secs_f64() * 1e3
}

/// The median of each figure. The figures take turns, so that a slow moment hits all alike.
fn medians<const N: usize>(turns: u32, measure: impl FnMut(u32) -> [f64; N]) -> [f64; N] {
    let turns: Vec<[f64; N]> = (0..turns).map(measure).collect();
    std::array::from_fn(|index| {
        let mut figures: Vec<f64> = turns.iter().map(|turn| turn[index]).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    })
}

pub fn round() {
    let nodes = SIZES.map(Saved::new);
    let mut engines = SIZES.map(|_| support::engine("weighted", &[], Rails::default()));
    let wants = engines[0].policies().chosen.wants.clone();
    let times: [f64; 12] = medians(ROUNDS, |turn| {
        let steps = nodes.iter().zip(&mut engines).flat_map(|(node, engine)| {
            // Both find the kernel's caches as warm.
            node.read_bare();
            let bare = milliseconds(|| node.read_bare());
            let mut sample = None;
            let read = milliseconds(|| sample = Some(node.sample(turn.into())));
            let (sample, earlier) = (sample.unwrap(), node.sample(-1.0));
            let derive =
                || snapshot::derive(&sample, Some(&earlier), &wants, &Protect::default(), History::default());
            let snapshot = milliseconds(derive);
            [bare, read, snapshot, milliseconds(move || engine.decide(&sample, &Ledger::watching()).unwrap())]
        });
        steps.collect::<Vec<f64>>().try_into().unwrap()
    });
    let (steps, _) = times.as_chunks::<4>();
    for (pods, [bare, read, _, decide]) in SIZES.iter().zip(steps) {
        let what =
            format!("A round against bare reads, {pods} pods ({read:.1} + {decide:.1} and {bare:.1} ms)");
        report(&what, (read + decide) / bare, 1.5, " times");
    }
    for (step, what) in (1..).zip(["Reading the node", "Building a snapshot", "Deciding, with the snapshot"])
    {
        tenfold(&format!("{what}, 2,500 pods against 250"), steps[1][step], steps[2][step], "ms");
    }
}

/// Start-up would hide the growth, so this compares what 250 more pods cost with what 2,500 more do.
pub fn command_line() {
    let nodes = [60, 310, 2560].map(Saved::new);
    let [least_time, least_mib, small_time, small_mib, large_time, large_mib] = medians(COMMANDS, |_| {
        nodes.each_ref().map(|node| cost("rank", node.folder.path(), &[])).as_flattened().try_into().unwrap()
    });
    tenfold(
        "`rank`'s time beyond start-up, 2,500 pods against 250",
        small_time - least_time,
        large_time - least_time,
        "ms",
    );
    tenfold(
        "`rank`'s peak memory beyond start-up, likewise",
        small_mib - least_mib,
        large_mib - least_mib,
        "MiB",
    );
}

fn cluster_pods(count: usize, per_node: usize) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    let mut out = BufWriter::new(file.as_file());
    write!(out, r#"{{"apiVersion": "v1", "items": ["#).unwrap();
    for number in 0..count {
        let resources =
            json!({"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "512Mi"}});
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {
                "name": format!("service-7d4b9c6f58-{number}"), "namespace": "shop",
                "uid": format!("{number:08}-dbcc-408b-b573-1e66d3411c1d"),
                "labels": {"app.kubernetes.io/name": "service", "pod-template-hash": "7d4b9c6f58"},
                "ownerReferences": [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": format!("set-{}", number / 10), "uid": "u"}],
            },
            "spec": {
                "nodeName": format!("node-{}", number / per_node),
                "containers": [{"name": "app", "image": "registry.example.com/service:1", "resources": resources}],
            },
            "status": {"phase": "Running", "qosClass": "Burstable", "startTime": "2026-01-01T00:00:00Z"},
        });
        write!(out, "{}{pod:#}", if number > 0 { "," } else { "" }).unwrap();
    }
    write!(out, r#"], "kind": "List"}}"#).and_then(|()| out.flush()).unwrap();
    drop(out);
    file
}

/// 30 pods on each node, in workloads of 10.
pub fn plan() {
    let [[small_time, small_mib], [large_time, large_mib]] = [500, 5000].map(|nodes: usize| {
        let (pods, rest) = (cluster_pods(30 * nodes, 30), tempfile::tempdir().unwrap());
        for number in 0..nodes {
            let name = format!("node-{number}");
            let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"capacity": {"memory": "64Gi"}}});
            let figures = (30 * number..30 * (number + 1)).map(|pod| {
                let uid = format!("{pod:08}-dbcc-408b-b573-1e66d3411c1d");
                json!({"podRef": {"namespace": "shop", "name": format!("service-7d4b9c6f58-{pod}"), "uid": uid}, "memory": {"workingSetBytes": 400 << 20}})
            });
            let summary = json!({"node": {"nodeName": name}, "pods": figures.collect::<Vec<_>>()});
            support::write(&rest, &format!("{name}.json"), format!("{node}\n{summary}"));
        }
        medians(3, |_| cost("plan", pods.path(), &[rest.path().to_str().unwrap()]))
    });
    tenfold("`plan`'s time, 5,000 nodes against 500", small_time, large_time, "ms");
    tenfold("`plan`'s peak memory, likewise", small_mib, large_mib, "MiB");
}

pub fn whole_cluster() {
    let file = cluster_pods(CLUSTER_PODS, 60);
    let size = file.as_file().metadata().unwrap().len() as f64 / support::MIB as f64;
    let [time, mib] = cost("rank", file.path(), &["--node", "node-7"]);
    let what = format!(
        "`rank`'s peak memory against a file of 150,000 pods ({mib:.0} and {size:.0} MiB, {time:.0} ms)"
    );
    report(&what, mib / size, 3.0, " times");
}

/// The time and the peak memory of one command.
fn cost(verb: &str, input: &Path, flags: &[&str]) -> [f64; 2] {
    let mut mib = 0.0;
    let time = milliseconds(|| {
        let mut command = support::command();
        command.args([verb, "--output", "json"]).arg(input).args(flags);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut output = child.stdout.take().unwrap();
        // The answer is larger than a pipe, so the process is still there once it has all been made.
        output.read_exact(&mut [0]).unwrap();
        mib = status_mib(child.id(), "VmHWM");
        io::copy(&mut output, &mut io::sink()).unwrap();
        assert!(child.wait().unwrap().success());
    });
    [time, mib]
}
