//! The kubelet's rules for requests, classes, thresholds and swap limits, from objects to answers.

use serde_json::{Value, json};
use swapwarden_core::base::api::{Limit, Qos};
use swapwarden_core::decide::config::Config;
use swapwarden_core::decide::decision::LimitAction;
use swapwarden_core::decide::guard::{Ledger, Rails};
use swapwarden_core::node::input::Inputs;
use swapwarden_core::node::sample::Sample;

use crate::support::{GIB, MIB, engine};

fn sample(documents: Value) -> Result<Sample, String> {
    let mut inputs = Inputs::default();
    inputs.add_file("input", documents.to_string().as_bytes()).map_err(|error| error.to_string())?;
    Ok(inputs.assemble(None)?.sample)
}

fn container(name: &str, request: &str) -> Value {
    json!({"name": name, "resources": {"requests": {"memory": request}}})
}

fn pod(spec: Value, annotations: Value) -> Value {
    json!({"kind": "Pod", "metadata": {"name": "p", "annotations": annotations}, "spec": spec})
}

fn node(ram: &str, swap: u64) -> Value {
    json!({"kind": "Node", "metadata": {"name": "n"}, "status": {"capacity": {"memory": ram}, "nodeInfo": {"swap": {"capacity": swap}}}})
}

fn limits_of(sample: &Sample, settings: &[&str], rails: Rails) -> Vec<Option<Limit>> {
    let decision = engine("kubelet", settings, rails).decide(sample, &Ledger::default()).unwrap();
    decision
        .containers
        .iter()
        .map(|container| container.swap_limit_bytes.filter(|_| container.action == LimitAction::Set))
        .collect()
}

/// Limits in MiB on a node with 8 GiB of RAM and 4 GiB of swap.
fn limits(spec: Value, annotations: Value, settings: &[&str]) -> Vec<u64> {
    mebibytes(limits_of(
        &sample(json!([node("8Gi", 4 * GIB), pod(spec, annotations)])).unwrap(),
        settings,
        Rails::default(),
    ))
}

fn mebibytes(limits: Vec<Option<Limit>>) -> Vec<u64> {
    limits
        .into_iter()
        .map(|limit| if let Limit::Bytes(bytes) = limit.unwrap() { bytes / MIB } else { u64::MAX })
        .collect()
}

#[test]
fn a_pods_request_is_the_larger_of_its_life_and_its_start() {
    let request = |spec| sample(json!([pod(spec, json!({}))])).unwrap().pods[0].info.request();
    let sidecar = |request| json!({"name": "s", "restartPolicy": "Always", "resources": {"requests": {"memory": request}}});
    let app = [container("a", "30"), container("b", "20")];
    assert_eq!(request(json!({"containers": app, "initContainers": [container("i", "40")]})), 50);
    assert_eq!(
        request(json!({"containers": app, "initContainers": [container("i", "70"), sidecar("5")]})),
        70
    );
    assert_eq!(
        request(json!({"containers": app, "initContainers": [sidecar("5"), container("i", "70")]})),
        75
    );
    assert_eq!(
        request(json!({"containers": app, "initContainers": [sidecar("5")], "overhead": {"memory": "3"}})),
        58
    );
    assert_eq!(request(json!({"containers": [{"name": "a"}], "overhead": {"memory": "3"}})), 0);
    assert_eq!(request(json!({"containers": app, "resources": {"requests": {"memory": "90"}}})), 90);
    assert_eq!(request(json!({"containers": app, "resources": {"requests": {"cpu": "1"}}})), 0);
    assert_eq!(request(json!({"containers": [{"name": "a", "resources": {"limits": {"memory": 64}}}]})), 64);
}

#[test]
fn the_class_follows_from_cpu_and_memory_alone() {
    let qos = |spec| sample(json!([pod(spec, json!({}))])).unwrap().pods[0].info.qos;
    let fixed =
        json!({"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"cpu": 0.5, "memory": "1024Mi"}});
    let one = |resources: &Value| json!({"containers": [{"name": "a", "resources": resources}]});
    assert_eq!(qos(one(&fixed)), Qos::Guaranteed);
    assert_eq!(qos(one(&json!({"limits": {"memory": "1Gi"}}))), Qos::Burstable);
    assert_eq!(
        qos(one(&json!({"requests": {"cpu": "0"}, "limits": {"hugepages-2Mi": "2Mi"}}))),
        Qos::BestEffort
    );
    assert_eq!(
        qos(json!({"containers": [{"name": "a", "resources": fixed}], "initContainers": [{"name": "i"}]})),
        Qos::Burstable
    );
    assert_eq!(qos(json!({"containers": [container("a", "1")], "resources": fixed})), Qos::Guaranteed);
}

#[test]
fn thresholds_have_the_kubelets_defaults_and_traps() {
    let memory_thresholds = |config: Value| {
        let sample = sample(json!([{"kind": "List", "items": []}, {"kubeletconfig": config}]))?;
        let thresholds = sample
            .kubelet
            .unwrap()
            .thresholds
            .into_iter()
            .filter(|threshold| threshold.signal.contains("emory"));
        Ok::<_, String>(
            thresholds
                .map(|threshold| format!("{:?} {}", threshold.level, &threshold.signal[..3]))
                .collect::<Vec<_>>(),
        )
    };
    let found = |config| memory_thresholds(config).unwrap().join(", ");
    let disk = json!({"nodefs.available": "5%"});
    let soft = json!({"memory.available": "1Gi"});
    assert_eq!(found(json!({})), "Hard mem, Hard all");
    assert_eq!(found(json!({"enforceNodeAllocatable": []})), "Hard mem");
    assert_eq!(found(json!({"evictionHard": disk})), "");
    assert_eq!(
        found(json!({"evictionHard": disk, "mergeDefaultEvictionSettings": true})),
        "Hard mem, Hard all"
    );
    assert_eq!(
        found(json!({"evictionHard": {"memory.available": "100%"}, "mergeDefaultEvictionSettings": true})),
        ""
    );
    let with_grace = |grace| json!({"evictionHard": disk, "evictionSoft": soft, "evictionSoftGracePeriod": {"memory.available": grace}});
    assert_eq!(found(with_grace("1m")), "Soft mem");
    assert_eq!(found(with_grace("0s")), "Hard mem, Hard all");
    for (config, word) in [
        (json!({"evictionSoft": soft}), "evictionSoftGracePeriod"),
        (with_grace("soon"), "soon"),
        (json!({"evictionHard": {"memory.available": "0"}}), "above 0"),
        (json!({"evictionHard": {"memory.free": "1Gi"}}), "memory.free"),
        (json!({"evictionMinimumReclaim": {"memory.available": "-1"}}), "negative"),
        (json!({"memorySwap": {"swapBehavior": "limited"}}), "limited"),
    ] {
        assert!(memory_thresholds(config).unwrap_err().contains(word), "{word}");
    }
}

#[test]
fn a_reserve_is_set_aside_before_sharing() {
    let spec = json!({"containers": [container("a", "20G"), container("b", "10G")]});
    let sample = sample(json!([node("40G", 40_000_000_000), pod(spec, json!({}))])).unwrap();
    let bytes = |settings| limits_of(&sample, settings, Rails::default());
    assert_eq!(
        bytes(&["swap-reserved=2G"]),
        [19_000_000_000, 9_500_000_000].map(|bytes| Some(Limit::Bytes(bytes)))
    );
    assert_eq!(bytes(&[]), [20_000_000_000, 10_000_000_000].map(|bytes| Some(Limit::Bytes(bytes))));
    assert_eq!(bytes(&["swap-reserved=50G"]), [Some(Limit::Bytes(0)); 2]);
}

#[test]
fn limited_swap_gives_nothing_to_the_ineligible() {
    let equal =
        json!({"name": "c", "resources": {"requests": {"memory": "1Gi"}, "limits": {"memory": "1Gi"}}});
    let containers = json!([container("a", "2Gi"), container("b", "9Gi"), equal, {"name": "d"}]);
    assert_eq!(limits(json!({"containers": containers}), json!({}), &[]), [1024, 0, 0, 0]);
    assert_eq!(limits(json!({"containers": containers, "priority": 2_000_000_000}), json!({}), &[]), [0; 4]);
    assert_eq!(
        limits(json!({"containers": containers}), json!({"kubernetes.io/config.mirror": "x"}), &[]),
        [0; 4]
    );

    let mut sample =
        sample(json!([node("8Gi", 4 * GIB), pod(json!({"containers": [container("a", "2Gi")]}), json!({}))]))
            .unwrap();
    sample.machine.swap_accounting = Some(false);
    assert_eq!(limits_of(&sample, &[], Rails::default()), [None]);
    sample.machine.cgroup_version = Some(1);
    assert_eq!(limits_of(&sample, &[], Rails::default()), [Some(Limit::Bytes(0))]);
}

#[test]
fn annotations_speak_within_each_behaviour() {
    let with = |annotations, settings: &[&str]| {
        limits(json!({"containers": [container("a", "2Gi"), container("b", "1Gi")]}), annotations, settings)
    };
    let asks = || json!({"swapwarden.io/swap-limit": "600Mi", "swapwarden.io/swap-limit.b": "3Gi"});
    let workload = ["swap-behavior=WorkloadControlledSwap"];
    assert_eq!(with(asks(), &[]), [600, 512], "under LimitedSwap they only lower");
    assert_eq!(with(asks(), &workload), [600, 3072]);
    assert_eq!(with(asks(), &["swap-behavior=NoSwap"]), [0, 0]);
    assert_eq!(with(asks(), &["swap-behavior=UnlimitedSwap"]), [600, 3072]);
    assert_eq!(with(json!({}), &["swap-behavior=UnlimitedSwap"]), [u64::MAX; 2]);
    assert_eq!(with(json!({}), &workload), [0, 0]);
    assert_eq!(with(json!({}), &["pod-default=opt-in"]), [0, 0]);
    assert_eq!(with(json!({"swapwarden.io/swap": "enabled"}), &["pod-default=opt-in"]), [1024, 512]);
    assert_eq!(with(json!({"swapwarden.io/swap": "yes"}), &[]), [0, 0]);
    assert_eq!(
        with(json!({"swapwarden.io/swap-limit": "1Gi", "swapwarden.io/swap-limit.a": "lots"}), &workload),
        [0, 1024]
    );

    let field = || json!({"containers": [{"name": "a", "resources": {"limits": {"swap": "2Gi"}}}]});
    assert_eq!(limits(field(), json!({}), &workload), [2048]);
    assert_eq!(limits(field(), json!({}), &[]), [0]);
}

#[test]
fn swap_above_the_kubelets_needs_a_grant() {
    let spec = json!({"containers": [container("a", "1Gi"), container("b", "1Gi")]});
    let sample =
        sample(json!([node("8Gi", 4 * GIB), pod(spec, json!({"swapwarden.io/swap-limit": "2Gi"}))])).unwrap();
    let under = |swap: Value| {
        let config =
            Config::parse(json!({"apiVersion": "swapwarden.io/v1", "swap": swap}).to_string().as_bytes())
                .unwrap();
        mebibytes(limits_of(&sample, &["swap-behavior=WorkloadControlledSwap"], Rails::from(&config)))
    };
    let grant = |namespace, cap| json!([{"pods": {"namespaces": [namespace]}, "podCap": cap}]);
    assert_eq!(under(json!({})), [512, 512]);
    assert_eq!(under(json!({"grants": grant("other", "4Gi")})), [512, 512]);
    assert_eq!(under(json!({"grants": grant("default", "4Gi")})), [2048, 2048]);
    assert_eq!(under(json!({"grants": grant("*", "3Gi")})), [1536, 1536]);
    assert_eq!(
        under(json!({"grants": grant("*", "1Mi")})),
        [512, 512],
        "a cap never takes what the kubelet gives"
    );
    assert_eq!(under(json!({"grants": grant("*", "4Gi"), "nodeTotal": "1Gi"})), [1024, 1024]);
}
