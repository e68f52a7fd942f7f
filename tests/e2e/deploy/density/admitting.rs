//! What the webhook makes of each kind of pod, and what becomes of pods while it is slow or away.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::super::release::run_helm;
use super::super::{ENFORCE, items, text};
use super::{DENSITY, RECORD, cluster, install, notebook, request, try_out, wait_until_it_lowers};
use crate::support::live_node::LiveNode;
use crate::support::{eventually, webhook};

/// A notebook with these changes, as a JSON merge patch.
fn changed(changes: Value) -> Value {
    let mut pod = notebook("pod");
    json_patch::merge(&mut pod, &changes);
    pod
}

fn container(name: &str, resources: Value) -> Value {
    json!({"name": name, "image": "app", "resources": resources})
}

fn memory(request: &str) -> Value {
    json!({"requests": {"memory": request}})
}

fn record(pod: &Value) -> Value {
    serde_json::from_str(text(&pod["metadata"]["annotations"][RECORD])).unwrap()
}

fn leaves_some_pods_alone(node: &LiveNode) {
    let whole = json!({"limits": {"memory": "400Mi", "cpu": "1"}});
    let many: Vec<Value> =
        (0..300).map(|number| json!({"key": format!("k{number}"), "operator": "Exists"})).collect();
    for (changes, why) in [
        (json!({"metadata": {"annotations": {"swapwarden.io/swap": "disabled"}}}), "opts out"),
        (json!({"metadata": {"annotations": {"swapwarden.io/swap": "Disabled"}}}), "opts out"),
        (json!({"metadata": {"labels": {"runtime": "jvm"}}}), "opts out"),
        (json!({"metadata": {"annotations": {"swapwarden.io/swap-limit": "100Mi"}}}), "below its request"),
        (json!({"metadata": {"annotations": {"filler": "x".repeat(262_130)}}}), "no room for the record"),
        (json!({"spec": {"priorityClassName": "system-cluster-critical"}}), "critical"),
        (json!({"spec": {"containers": [container("app", whole)]}}), "Guaranteed"),
        (json!({"spec": {"nodeName": "node-2"}}), "names its node"),
        (json!({"spec": {"nodeSelector": {"pool": "b"}}}), "suits its selector"),
        (json!({"spec": {"os": {"name": "windows"}}}), "Linux"),
        (json!({"spec": {"tolerations": many}}), "more than 256"),
        (json!({"metadata": {"labels": {"kind": "web"}}}), ""),
    ] {
        let (pod, warnings) = try_out(node, &changed(changes));
        assert!(warnings.contains(why) && warnings.is_empty() == why.is_empty(), "{why}: {warnings}");
        assert!(request(&pod) == "400Mi" && pod["spec"]["affinity"].is_null(), "{why}");
    }
}

fn lowers_every_container_once(node: &LiveNode) {
    let mut sidecar = container("proxy", json!({"requests": {"memory": "100Mi", "cpu": "1"}}));
    sidecar["restartPolicy"] = "Always".into();
    let mut told = container("told", memory("80Mi"));
    told["env"] =
        json!([{"name": "HEAP", "valueFrom": {"resourceFieldRef": {"resource": "requests.memory"}}}]);
    let zones = ["a", "b"]
        .map(|zone| json!({"matchExpressions": [{"key": "zone", "operator": "NotIn", "values": [zone]}]}));
    let pod = changed(json!({"spec": {
        "resources": memory("2Gi"),
        "initContainers": [sidecar, container("setup", json!({"limits": {"memory": "1Gi"}}))],
        "containers": [container("app", memory("400Mi")), container("bare", json!({})), told],
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": zones}}},
    }}));
    let (lowered, warnings) = try_out(node, &pod);
    let spec = &lowered["spec"];
    let all = items(&spec["initContainers"]).chain(items(&spec["containers"])).chain([spec]);
    let requests: Vec<&Value> = all.map(|one| &one["resources"]["requests"]["memory"]).collect();
    assert_eq!(json!(requests), json!(["25Mi", "256Mi", "100Mi", null, "80Mi", "512Mi"]));
    assert_eq!(spec["initContainers"][0]["resources"]["requests"]["cpu"], "500m");
    let written = json!({"app": {"memory": "400Mi"}, "proxy": {"memory": "100Mi", "cpu": "1"}, "setup": {"memory": "1Gi"}});
    assert_eq!(record(&lowered)["containers"], written);
    assert!(
        record(&lowered)["pod"]["memory"] == "2Gi" && warnings.contains("from 2Gi to 512Mi"),
        "{warnings}"
    );
    let terms = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
    assert!(
        items(terms)
            .all(|term| term["matchExpressions"][1]
                == json!({"key": "pool", "operator": "In", "values": ["a"]}))
    );

    let (copy, _) = try_out(node, &lowered);
    assert_eq!((&copy["spec"], record(&copy)), (spec, record(&lowered)));
    for (claim, paid) in [
        (r#"{"containers":{"app":{"memory":"40Gi"}}}"#, "10Gi"),
        ("[[[", "100Mi"),
        (r#"{"pod":{"memory":"x"}}"#, "100Mi"),
    ] {
        assert_eq!(
            request(&try_out(node, &changed(json!({"metadata": {"annotations": {RECORD: claim}}}))).0),
            paid
        );
    }
}

fn respects_limit_ranges(node: &LiveNode) {
    for (namespace, limits, least) in [
        ("least", json!({"type": "Container", "min": {"memory": "150Mi"}}), "150Mi"),
        ("ratio", json!({"type": "Container", "maxLimitRequestRatio": {"memory": "3"}}), "267Mi"),
        ("whole", json!({"type": "Pod", "min": {"memory": "320Mi"}}), "320Mi"),
    ] {
        node.plane.kubectl(&format!("create namespace {namespace}"), "").ok();
        let metadata = json!({"name": "range", "namespace": namespace});
        node.plane.create(&json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": {"limits": [limits]}}));
        let resources = json!({"requests": {"memory": "400Mi"}, "limits": {"memory": "800Mi"}});
        let pod = changed(
            json!({"metadata": {"namespace": namespace}, "spec": {"containers": [container("app", resources)]}}),
        );
        assert_eq!(request(&try_out(node, &pod).0), least);
    }
}

fn lets_a_manifest_be_applied_again(node: &LiveNode) {
    let pod = changed(json!({"spec": {"tolerations": [{"key": "own", "operator": "Exists"}]}})).to_string();
    for _ in 0..2 {
        assert_eq!(request(&node.plane.kubectl("apply -o json -f -", &pod).json()), "100Mi");
    }
}

#[test]
fn the_webhook_reports_then_lowers_renews_its_certificate_and_never_stops_a_pod() {
    let node = cluster();
    let more = format!("{DENSITY} --set config.density[0].cpuFactor=2,config.settings.swap-for.runtime=none");
    let values = install(&node, &more);
    assert_eq!(request(&try_out(&node, &notebook("early")).0), "400Mi");

    let webhook = webhook::start(&node.plane, &[]);
    eventually("a report", || try_out(&node, &notebook("new")).1.contains("would lower").then_some(()));
    let observed = node.plane.create(&notebook("observed"));
    assert!(request(&observed) == "400Mi" && observed["spec"]["affinity"].is_null());
    webhook.logs(&[("name", "observed"), ("outcome", "would lower its memory request from 400Mi to 100Mi")]);
    assert_eq!(webhook.metric("webhook_lowered_bytes_total{outcome=\"would-change\"}"), f64::from(300 << 20));
    drop(webhook);

    run_helm(&node, "deploy", &format!("upgrade {values} {more} {ENFORCE}"));
    let webhook = webhook::start(&node.plane, &["--certificate-lifetime=15s"]);
    wait_until_it_lowers(&node);
    leaves_some_pods_alone(&node);
    lowers_every_container_once(&node);
    respects_limit_ranges(&node);
    lets_a_manifest_be_applied_again(&node);

    let published = || webhook.records(&[("message", "certificate published")]).len();
    eventually("the first certificate has expired", || (published() > 4).then_some(()));
    let lose = r#"[{"op":"remove","path":"/webhooks/0/clientConfig/caBundle"}]"#;
    node.plane
        .kubectl(&format!("patch mutatingwebhookconfiguration swapwarden --type json -p {lose}"), "")
        .ok();
    eventually("it is trusted again", || {
        node.get("mutatingwebhookconfiguration swapwarden")["webhooks"][0]["clientConfig"]
            .get("caBundle")
            .cloned()
    });
    wait_until_it_lowers(&node);

    webhook.signal(Signal::STOP);
    assert_eq!(request(&node.plane.create(&notebook("while-it-hangs"))), "400Mi");
}
