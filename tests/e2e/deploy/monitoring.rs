//! The metrics, the alert rules and the dashboard.

use std::fs;
use std::io::Read;
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use super::{find, items, render, text};
use crate::support::control_plane::tools;
use crate::support::live_node::Agent;
use crate::support::{Run, eventually, repository, write};

fn promtool(arguments: &str) -> Command {
    let mut promtool = Command::new(tools("promtool").join("promtool"));
    promtool.args(arguments.split(' '));
    promtool
}

#[test]
fn each_alert_fires_when_it_should_and_not_before() {
    let objects = render("--set monitoring.alerts.enabled=true");
    let rules = &find(&objects, "PrometheusRule", "swapwarden")["spec"];
    let cases = fs::read_to_string(repository("tests/e2e/deploy/alerts.yaml")).unwrap();
    for rule in items(&rules["groups"][0]["rules"]) {
        assert!(cases.contains(text(&rule["alert"])), "no test of {rule}");
    }
    let folder = tempfile::tempdir().unwrap();
    write(&folder, "rules.json", rules.to_string());
    write(&folder, "cases.yaml", cases);
    Run::of(promtool("test rules cases.yaml").current_dir(&folder), b"").ok();
}

pub fn promtool_accepts_the_metrics_that_are_queried(agent: &Agent) {
    let answer = eventually("the first checkup", || {
        agent.get("/metrics").filter(|text| text.contains("doctor_finding{"))
    });
    let (_, metrics) = answer.split_once("\r\n\r\n").unwrap();
    Run::of(&mut promtool("check metrics"), metrics.as_bytes()).ok();
    for file in ["alerts.yaml", "dashboard.json"] {
        let queries = fs::read_to_string(repository("deploy/chart/files").join(file)).unwrap();
        let words = queries.split(|character: char| !character.is_alphanumeric() && character != '_');
        for name in words.filter(|word| word.starts_with("swapwarden_")) {
            let mut served = metrics.lines().filter_map(|line| line.split(['{', ' ']).next());
            assert!(served.any(|one| one == name), "{file} uses {name}, which is not in {metrics}");
        }
    }
}

pub fn idle_connections_are_dropped_and_probes_get_through(agent: &Agent) {
    let mut idle: Vec<TcpStream> =
        (0..40).map(|_| TcpStream::connect(("127.0.0.1", agent.port)).unwrap()).collect();
    assert!(agent.get("/healthz").unwrap().contains(" 200 "));
    idle[0].set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    assert!(agent.get("/v1/sample").unwrap().contains(" 404 "), "samples are not served beside the metrics");
}
