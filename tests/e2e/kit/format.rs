//! The test format: what it reads, what it writes, what a written node becomes, and what it refuses.

use swapwarden_core::base::api::{History, Limit, Qos, Snapshot, Wants};
use swapwarden_core::decide::config::Protect;
use swapwarden_core::decide::guard::{Ledger, Rails};
use swapwarden_core::decide::snapshot;
use swapwarden_core::node::input::Inputs;
use swapwarden_core::tools::policy_test::generate::{self, Vocabulary};
use swapwarden_core::tools::policy_test::{PolicyTest, Round, Scenario};
use tempfile::TempDir;

use super::{HEADER, assert_contains};
use crate::support::{GIB, MIB, engine, repository, swapwarden, write};

const EVERY_KEY: &str = include_str!("fixtures/every-key.yaml");

fn reread(test: &PolicyTest) -> PolicyTest {
    PolicyTest::parse_all(test.to_yaml().unwrap().as_bytes()).unwrap().remove(0)
}

#[test]
fn a_file_with_every_key_passes_however_it_was_saved() {
    let windows = format!("\u{feff}{}", EVERY_KEY.replace('\n', "\r\n"));
    let folder = TempDir::new().unwrap();
    write(&folder, "plain.yaml", EVERY_KEY);
    write(&folder, "utf-16.YML", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    let run = swapwarden(&folder, "policy test . --policy weighted --no-conformance");
    assert_contains(&(run.stdout + &run.stderr), &["6 passed, 0 failed"]);
}

#[test]
fn a_test_reads_back_as_it_was_written() {
    let words = Vocabulary::new(
        &Wants { labels: vec!["a*".into()], annotations: Vec::new(), node_labels: Vec::new() },
        [],
    );
    let generated = (0..200).map(|seed| generate::node(seed, 6, &words));
    for test in PolicyTest::parse_all(EVERY_KEY.as_bytes()).unwrap().into_iter().chain(generated) {
        assert_eq!(reread(&test), test);
        assert_eq!(Scenario::new(&test, None).err().filter(|_| test.example.is_none()), None);
    }
}

#[test]
fn a_decision_can_be_exported_as_a_test() {
    let mut inputs = Inputs::default();
    inputs.add_file("example", swapwarden::node::input::examples::find("thrashing").unwrap()).unwrap();
    let sample = inputs.assemble(None).unwrap().sample;
    let fresh = |name| engine(name, &[], Rails::default());
    let decision = fresh("weighted").decide(&sample, &Ledger::default()).unwrap();

    let scenario =
        Scenario::new(&reread(&PolicyTest::expecting("exported", &sample, &decision).unwrap()), None)
            .unwrap();
    assert_eq!(scenario.rounds().next().unwrap().sample, sample);
    assert_eq!(scenario.run(fresh("weighted")), Ok(()));
    let failure = scenario.run(fresh("memory-first")).unwrap_err();
    assert_eq!(
        failure.mismatches.iter().map(|one| &one.key).collect::<Vec<_>>(),
        ["level", "victim", "order"]
    );
}

#[test]
fn a_policy_sees_the_figures_that_the_test_states() {
    let test = PolicyTest::parse_all(EVERY_KEY.as_bytes()).unwrap().remove(0);
    let rounds: Vec<Round> = Scenario::new(&test, None).unwrap().rounds().collect();
    let times: Vec<(usize, f64)> = rounds.iter().map(|round| (round.step, round.seconds)).collect();
    assert_eq!(times, [(0, 0.0), (0, 2.0), (0, 4.0), (1, 6.0), (2, 8.0)]);
    assert_eq!((rounds[3].ledger.released_at, rounds[4].ledger.released_at), (None, Some(8.0)));

    let wants = Wants { labels: Vec::new(), annotations: Vec::new(), node_labels: Vec::new() };
    let Snapshot { node, pods, .. } = snapshot::derive(
        &rounds[2].sample,
        Some(&rounds[1].sample),
        &wants,
        &Protect::default(),
        History::default(),
    );
    let rate = |mebibytes: f64| Some(mebibytes * MIB as f64);
    assert_eq!(node.available_bytes, Some(10 * GIB - 40 * MIB));
    assert_eq!((node.swap_in_bytes_per_second, node.swap_out_bytes_per_second), (rate(2.0), rate(3.0)));
    assert_eq!(node.system.growth_bytes_per_second, rate(1.0));
    assert_eq!(node.balloon.unwrap().growth_bytes_per_second, rate(-1.0));
    assert_eq!(node.all_pods.memory_limit, Some(Limit::Bytes(30 * GIB)));

    let report = pods.iter().find(|pod| pod.name == "report").unwrap();
    assert_eq!(
        (report.qos, report.request_bytes, report.age_seconds),
        (Qos::Burstable, 2304 * MIB, Some(3604.0))
    );
    assert_eq!(report.containers.iter().map(|one| &one.name).collect::<Vec<_>>(), ["proxy", "fetch", "app"]);
    assert_eq!(report.usage.working_set_bytes, Some(4 * GIB + (40 + 100 + 50 + 20) * MIB));
    assert_eq!(report.usage.growth_bytes_per_second, rate(10.0));
    assert_eq!(report.usage.anon_refault_bytes_per_second, rate(2.0));
    assert_eq!(report.usage.io_stall.as_ref().unwrap().some.recent, Some(4.0));
}

#[test]
fn stall_averages_lag_as_the_kernels_do() {
    let text = format!(
        "{HEADER}node: {{ram: 1Gi, memoryStall: 40%}}\nsteps: [{{node: {{memoryStall: 0%}}, for: 10s}}]\nconformance: true"
    );
    let test = PolicyTest::parse_all(text.as_bytes()).unwrap().remove(0);
    let last = Scenario::new(&test, None).unwrap().rounds().last().unwrap();
    let average = last.sample.machine.all_pods.memory_pressure.unwrap().some.avg10;
    assert!((average - 40.0 / std::f64::consts::E).abs() < 1e-9, "{average}");
}

#[test]
fn a_test_that_could_mislead_is_an_error() {
    const NODE: &str = "node: {ram: 8Gi}\npods: {web: {ram: 1Gi}}\n";
    const CALM: &str = "expect: {level: none}\n";
    let on_the_node = [
        ("", "the test expects nothing"),
        ("steps: [{for: 5s}]", "the test expects nothing"),
        ("expect: {}", "expect: it is empty"),
        ("expect: {spared: [], limits: {}}", "expect: it is empty"),
        ("expect: {level: none, victim: }", "expect.victim: it has no value"),
        ("expect: {reasons: {pressure: ''}}", "expect.reasons.pressure: it has no value"),
        ("expects: {level: none}", "unknown field `expects`"),
        ("expect: {victum: web}", "expect.victum: unknown field"),
        ("expect: {level: calm}", "expected one of `none`, `soft`, `hard`"),
        ("expect: {spared: [wbe]}", "there is no pod default/wbe; the node has default/web"),
        ("expect: {order: [web]}", "order needs two pods or more"),
        ("expect: {limits: {web: {main: 0}}}", "has no container main"),
        ("expect: {limits: {web: {}}}", "no limit is given"),
        ("expect: {limits: {web: 1GB}}", "\"1GB\" is not a size"),
        ("steps: [{pods: {wbe: {ram: 2Gi}}}]", "steps[0].pods.wbe: there is no such pod"),
        ("steps: [{pods: {web: {rma: 2Gi}}}]", "steps[0].pods.web: rma: unknown field"),
        ("steps: [{pods: {web: {rma: null}}}]", "steps[0].pods.web: rma is not set"),
        ("steps: [{evicted: web, expect: {spared: [web]}}]", "steps[0].expect: there is no pod default/web"),
        ("for: 5", "not a duration"),
        ("for: 1.5s", "not a whole number of rounds"),
        ("for: 1000h", "at most 10000 rounds"),
        ("interval: 0s", "the least is 0.5s"),
        ("example: idle", "exactly one of node, capture and example"),
    ];
    let expecting_calm = [
        ("node: {swap: 1Gi}", "the node needs RAM"),
        ("node: {ram: 512m}", "write 512Mi"),
        ("node: {ram: 1Gi}\npods: {web: {ram: 1Gi}}", "node.ram: 1Gi is less than"),
        ("node: {ram: 8Gi}\npods: {web: {swap: 1Gi}}", "node.swap: 0 is less than"),
        ("node: {ram: 8Gi}\npods: {web: {growth: 1Mi/s}}", "a rate shows only as time passes"),
        ("node: {ram: 8Gi}\npods: {web: {ioStall: 30}}", "pods.web.ioStall: \"30\" is not a percentage"),
        ("node: {ram: 8Gi}\npods: {web: {}, default/web: {}}", "listed twice"),
        ("node: {ram: 8Gi}\npods: {a/b/c: {}}", "NAMESPACE/NAME"),
        ("node: {ram: 8Gi}\npods: [{name: web}]", "pods: invalid type: sequence, expected a map"),
        ("node: {ram: 8Gi, kubelet: {evictionhard: {}}}", "unknown key evictionhard"),
        ("node: {ram: 8Gi}\nnode: {ram: 4Gi}", "duplicate"),
        ("example: idel", "is not one of"),
        ("example: idle\nfor: 5s", "a capture is one moment"),
        ("capture: missing.json", "missing.json"),
    ];
    let whole = [
        (String::new(), "the file is empty"),
        (format!("{NODE}{CALM}"), "apiVersion is missing"),
        (format!("{}{NODE}{CALM}", HEADER.replace("v1", "v2")), "apiVersion is swapwarden.io/v2"),
        (format!("{}{NODE}{CALM}", HEADER.replace("PolicyTest", "Test")), "should be PolicyTest"),
        (format!("{HEADER}{NODE}{CALM}---\n{HEADER}{NODE}{CALM}"), "each needs a name"),
        (
            format!("{HEADER}name: a\n{NODE}{CALM}---\n{HEADER}name: a\n{NODE}{CALM}"),
            "another test has this name",
        ),
    ];
    let cases = (on_the_node.map(|(text, words)| (format!("{HEADER}{NODE}{text}"), words)).into_iter())
        .chain(expecting_calm.map(|(text, words)| (format!("{HEADER}{CALM}{text}"), words)))
        .chain(whole);
    let folder = TempDir::new().unwrap();
    for (text, words) in cases {
        write(&folder, "tests/odd.yaml", text);
        swapwarden(&folder, "policy test tests --policy weighted").refused(&["odd.yaml", words]);
    }
}

#[test]
fn the_references_examples_pass() {
    let page = std::fs::read_to_string(repository("docs/policy-tests.md")).unwrap();
    let folder = TempDir::new().unwrap();
    for (number, block) in page.split("```yaml\n").skip(1).enumerate() {
        write(&folder, &format!("{number}.yaml"), block.split_once("```").unwrap().0);
    }
    assert_contains(
        &swapwarden(&folder, "policy test . --policy weighted --no-conformance").ok(),
        &["2 passed"],
    );
}
