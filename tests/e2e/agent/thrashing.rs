//! Thrashing, from counters that move while the agent reads them.

use std::time::Instant;

use serde_json::json;

use crate::support::live_node::{LiveNode, enforce};
use crate::support::{MIB, eventually};

const PAGES_PER_SECOND: f64 = 25_000.0;
const STALLED_SHARE: f64 = 0.4;

#[test]
fn a_pod_that_thrashes_through_zswap_alone_is_evicted() {
    let node = LiveNode::new();
    let thrasher = node.add_pod("thrasher", 256, 2000, json!({}));
    node.add_pod("steady", 64, 1000, json!({}));
    node.put(&format!("{thrasher}/memory.swap.current"), (200 * MIB).to_string());
    node.set_available(700);
    let thrash_for = |seconds: f64| {
        let (pages, stalled) =
            ((seconds * PAGES_PER_SECOND).round(), (seconds * STALLED_SHARE * 1e6).round());
        node.put("proc/vmstat", format!("pswpin 0\npswpout 0\nzswpin {pages}\nzswpout {pages}\n"));
        let stat =
            format!("anon {}\nshmem 0\nworkingset_refault_anon {pages}\npgmajfault {pages}\n", 2000 * MIB);
        node.put(&format!("{thrasher}/memory.stat"), stat + "active_file 0\ninactive_file 0\n");
        let stall = ["some", "full"].map(|kind| format!("{kind} avg10=0 avg60=0 avg300=0 total={stalled}\n"));
        for cgroup in [thrasher.as_str(), "sys/fs/cgroup/kubepods"] {
            node.put(&format!("{cgroup}/memory.pressure"), stall.concat());
        }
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
