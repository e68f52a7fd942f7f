//! Thrashing, from counters that move while the agent reads them.

use std::time::Instant;

use serde_json::json;

use crate::support::live_node::{LiveNode, enforce};
use crate::support::{MIB, eventually};

const PAGES_PER_SECOND: f64 = 100_000.0;

/// As on a real kernel, it shows no stall.
#[test]
fn a_pod_that_thrashes_through_zswap_alone_is_evicted() {
    let node = LiveNode::new();
    let thrasher = node.add_pod("thrasher", 256, 2000, json!({}));
    node.add_pod("steady", 64, 1000, json!({}));
    node.put(&format!("{thrasher}/memory.swap.current"), (200 * MIB).to_string());
    node.set_available(700);
    node.put("proc/meminfo", node.read("proc/meminfo") + "Zswap: 102400 kB\nZswapped: 204800 kB\n");
    let no_stall = ["some", "full"].map(|kind| format!("{kind} avg10=0 avg60=0 avg300=0 total=0\n"));
    for cgroup in [thrasher.as_str(), "sys/fs/cgroup/kubepods"] {
        node.put(&format!("{cgroup}/memory.pressure"), no_stall.concat());
    }
    let thrash_for = |seconds: f64| {
        let pages = (seconds * PAGES_PER_SECOND).round();
        node.put("proc/vmstat", format!("pswpin 0\npswpout 0\nzswpin {pages}\nzswpout {pages}\n"));
        let stat =
            format!("anon {}\nshmem 0\nworkingset_refault_anon {pages}\npgmajfault {pages}\n", 2000 * MIB);
        node.put(&format!("{thrasher}/memory.stat"), stat + "active_file 0\ninactive_file 0\n");
    };
    thrash_for(0.0);
    let agent = node.start_agent(enforce());
    let began = Instant::now();
    eventually("an eviction", || {
        thrash_for(began.elapsed().as_secs_f64());
        agent.records(&[("reply", "Accepted")]).pop()
    });
    agent.logs(&[("signal", "thrashing"), ("action", "evict")]);
    assert_eq!(node.leaving(), ["thrasher"]);
}
