//! What the chart renders and refuses, which needs no cluster.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use swapwarden_core::decide::config::{Config, Mode};

use super::{ENFORCE, HELMS, STORED_VALUES, find, helm, items, render, template, text};
use crate::support::{Run, swapwarden, write};

const HISTORY: &str = "/var/lib/swapwarden/history";
const RECORDINGS: &str = "/var/lib/swapwarden/recordings";
const READER: &str = "create serviceaccounts/token";

/// As `verb resource`.
fn permissions(objects: &[Value], role: &str) -> BTreeSet<String> {
    let rules = items(&find(objects, "ClusterRole", role)["rules"]);
    let each = rules.flat_map(|rule| {
        items(&rule["verbs"]).map(|verb| format!("{} {}", text(verb), text(&rule["resources"][0])))
    });
    each.collect()
}

fn writes(objects: &[Value], role: &str) -> Vec<String> {
    let reads =
        |permission: &String| ["get ", "list ", "watch "].iter().any(|verb| permission.starts_with(verb));
    permissions(objects, role).into_iter().filter(|permission| !reads(permission)).collect()
}

fn pod<'a>(objects: &'a [Value], name: &str) -> &'a Value {
    &find(objects, "DaemonSet", name)["spec"]["template"]["spec"]
}

fn writable_host_paths(pod: &Value) -> Vec<&str> {
    let mounts = items(&pod["containers"][0]["volumeMounts"]).filter(|mount| mount["readOnly"] != true);
    let volumes = mounts.map(|mount| items(&pod["volumes"]).find(|volume| volume["name"] == mount["name"]));
    volumes.filter_map(|volume| volume.unwrap()["hostPath"]["path"].as_str()).collect()
}

#[test]
fn each_mode_gets_only_what_it_needs() {
    let observing = render("");
    let of_agent = observing.iter().filter(|object| object["metadata"]["name"] != "swapwarden-configz");
    let kinds: Vec<&str> = of_agent.map(|object| text(&object["kind"])).collect();
    assert_eq!(
        kinds,
        ["ResourceQuota", "ServiceAccount", "ConfigMap", "ClusterRole", "ClusterRoleBinding", "DaemonSet"]
    );
    assert_eq!(
        pod(&observing, "swapwarden-observe")["containers"][0]["image"],
        concat!("localhost/swapwarden:", env!("CARGO_PKG_VERSION"))
    );

    let both = render(&format!("{ENFORCE} --set enforceOn.pool=swap"));
    for objects in [&observing, &both] {
        assert_eq!(writes(objects, "swapwarden-observe"), ["create events", READER]);
        assert_eq!(Vec::from_iter(permissions(objects, "swapwarden-configz")), ["get nodes/configz"]);
        assert_eq!(writable_host_paths(pod(objects, "swapwarden-observe")), [HISTORY, RECORDINGS]);
    }
    assert_eq!(
        writes(&both, "swapwarden-enforce"),
        ["create events", "create pods/eviction", READER, "patch nodes"]
    );
    assert_eq!(
        writable_host_paths(pod(&both, "swapwarden-enforce")),
        [HISTORY, "/sys/fs/cgroup", RECORDINGS]
    );
    assert!(!permissions(&both, "swapwarden-enforce").contains("get nodes/proxy"));
    assert!(pod(&both, "swapwarden-enforce")["hostNetwork"].is_null(), "the inspect port would be shared");

    let limiting = render(&format!("{ENFORCE} --set enforceOn.pool={{a,b}},otherNodes=limits"));
    for objects in [&limiting, &render("--set config.mode=limits")] {
        assert_eq!(permissions(objects, "swapwarden-limits"), permissions(&observing, "swapwarden-observe"));
        assert_eq!(
            writable_host_paths(pod(objects, "swapwarden-limits")),
            [HISTORY, "/sys/fs/cgroup", RECORDINGS]
        );
    }

    let edge = render("--values deploy/values/edge-zram.yaml --set config.mode=enforce");
    assert_eq!(
        writes(&edge, "swapwarden-enforce"),
        ["create events", "create pods/eviction", READER, "delete pods", "patch pods/status"]
    );
    assert!(edge.iter().all(|object| object["metadata"]["name"] != "swapwarden-sweeper"));
}

#[test]
fn by_default_it_runs_on_tainted_pools_and_its_taint_is_one_that_autoscalers_ignore() {
    let objects = render(ENFORCE);
    let agent = pod(&objects, "swapwarden-enforce");
    assert!(items(&agent["tolerations"]).any(|toleration| *toleration == json!({"operator": "Exists"})));
    assert!(items(&agent["containers"][0]["args"]).all(|flag| flag != "--kubelet-insecure-tls"));
    let config = text(&find(&objects, "ConfigMap", "swapwarden")["data"]["enforce.yaml"]);
    let key = Config::parse(config.as_bytes()).unwrap().taint.key;
    assert!(key.starts_with("status-taint.cluster-autoscaler.kubernetes.io/"), "{key}");
}

#[test]
fn on_openshift_the_agent_may_use_the_host_and_the_sweeper_takes_the_user_that_it_is_given() {
    let objects = render(&format!("{ENFORCE} --api-versions security.openshift.io/v1"));
    assert!(permissions(&objects, "swapwarden-enforce").contains("use securitycontextconstraints"));
    let context = |pod: &Value| pod["containers"][0]["securityContext"].clone();
    assert_eq!(context(pod(&objects, "swapwarden-enforce"))["seLinuxOptions"]["type"], "spc_t");
    let sweeper = context(&find(&objects, "Deployment", "swapwarden-sweeper")["spec"]["template"]["spec"]);
    assert!(sweeper["runAsUser"].is_null() && sweeper["runAsNonRoot"] == true, "{sweeper}");
}

#[test]
fn the_agent_takes_the_configs_and_flags_of_the_ready_and_the_stored_values() {
    for values in
        ["", "--values deploy/values/edge-zram.yaml", "--values deploy/values/kubevirt.yaml", STORED_VALUES]
    {
        let mode = if values.is_empty() { "observe" } else { "enforce" };
        let objects = render(&format!("{values} --set config.mode={mode}"));
        let folder = tempfile::tempdir().unwrap();
        write(
            &folder,
            "config.yaml",
            text(&find(&objects, "ConfigMap", "swapwarden")["data"][format!("{mode}.yaml")]),
        );
        let arguments =
            items(&pod(&objects, &format!("swapwarden-{mode}"))["containers"][0]["args"]).map(text);
        let flags: Vec<&str> = arguments
            .filter(|flag| !flag.starts_with("--config=") && !flag.starts_with("--listen="))
            .collect();
        swapwarden(&folder, &format!("{} --check-config --config config.yaml", flags.join(" "))).ok();
    }
}

#[test]
fn the_stored_values_of_version_1_still_mean_the_same() {
    let objects = render(STORED_VALUES);
    let files = find(&objects, "ConfigMap", "swapwarden");
    let [enforce, observe] = ["enforce.yaml", "observe.yaml"]
        .map(|name| Config::parse(text(&files["data"][name]).as_bytes()).unwrap());
    assert_eq!((enforce.mode, enforce.swap.node_total.unwrap().0), (Mode::Enforce, 16 << 30));
    assert_eq!(observe, Config { mode: Mode::Observe, ..enforce });
    assert_eq!(files["binaryData"], json!({"empty.wasm": "AGFzbQ0AAQA="}));

    let granted = permissions(&objects, "swapwarden-enforce");
    assert!(granted.contains("delete pods") && !granted.contains("get nodes/configz"), "{granted:?}");
    let pod = pod(&objects, "swapwarden-enforce");
    assert!(text(&pod["containers"][0]["image"]).starts_with("registry.example.com/swapwarden@sha256:0123"));
    assert_eq!(writable_host_paths(pod), [HISTORY, "/sys/fs/cgroup", "/var/lib/swapwarden"]);
    for key in
        ["example.com/short", "example.com/small", "dedicated", "node-role.kubernetes.io/control-plane"]
    {
        assert!(items(&pod["tolerations"]).any(|toleration| toleration["key"] == key), "{key}");
    }
    for kind in ["PodMonitor", "PrometheusRule"] {
        assert_eq!(find(&objects, kind, "swapwarden")["metadata"]["labels"]["release"], "prometheus");
    }
    let dashboard = &find(&objects, "ConfigMap", "swapwarden-dashboard")["data"]["swapwarden.json"];
    assert_eq!(serde_json::from_str::<Value>(text(dashboard)).unwrap()["uid"], "swapwarden");
}

#[test]
fn the_chart_takes_the_settings_that_the_agent_takes() {
    let listed = swapwarden(".", "policy list -o json").json();
    let defaults = items(&listed["policies"]).map(|policy| {
        let settings = items(&policy["settings"]).map(|one| (text(&one["name"]), one["default"].clone()));
        json!({"nodeLabels": {"a": "b"}, "config": {"policy": policy["name"], "settings": Value::from_iter(settings)}})
    });
    let inherits = json!({"nodeLabels": {"a": "b"}, "config": {"settings": {"mine": 2}}});
    let drops =
        json!({"nodeLabels": {"a": "b"}, "config": {"policy": "kubelet", "settings": {"mine": null}}});
    let swap_for = json!({"a=b,c": "none", "d": "150%", "e": 0, "f": 1_u64 << 32});
    let values = json!({"config": {
        "policy": "/policies/mine.wasm",
        "settings": {"mine": 1, "swap-for": swap_for, "default.expendable": "a in (b,c)", "default.age-weight": "0.5"},
        "protect": {"pods": ["!a", {"namespaces": ["*"]}]},
        "overrides": Value::from_iter(defaults.chain([inherits, drops])),
    }});
    let folder = tempfile::tempdir().unwrap();
    write(&folder, "values.json", values.to_string());
    let objects = render(&format!("--values {}/values.json", folder.path().display()));
    let rendered = text(&find(&objects, "ConfigMap", "swapwarden")["data"]["observe.yaml"]);
    assert_eq!(Config::parse(rendered.as_bytes()).unwrap().settings["swap-for"], swap_for);
}

#[test]
fn the_notes_show_how_helm_has_read_a_list_of_selectors() {
    let install =
        "install swapwarden deploy/chart --dry-run=client --set config.settings.expendable={a=b,c=d}";
    let notes = Run::of(&mut helm("deploy", install), b"").ok();
    assert!(
        notes.contains(r#"expendable has 2 entries, and each counts by itself: ["a=b","c=d"]"#),
        "{notes}"
    );
}

#[test]
fn mistakes_in_the_values_are_named() {
    let folder = tempfile::tempdir().unwrap();
    write(&folder, "large", "AGFzbQ0A".repeat(100_000));
    let large = format!("--set-file policies.mine={}/large", folder.path().display());
    let dense = |pods: &str, nodes: &str, factor: &str| {
        format!("--set config.density[0].{pods},config.density[0].{nodes},config.density[0].{factor}")
    };
    for (values, cause) in [
        ("--set mode=enforce", "mode"),
        ("--set image.repo=x", "repo"),
        ("--set monitoring.podmonitor.enabled=true", "podmonitor"),
        ("--set config.mode=enforced", "mode"),
        ("--set config.eviction.maxPerMinut=1", "maxPerMinut"),
        ("--set config.overrides[0].nodeLabels.a=b,config.overrides[0].config.mood=x", "mood"),
        ("--set config.mode=enforce", "config.eviction.bypassBudgets"),
        ("--set config.mode=enforce,config.eviction.bypassBudgets=true", "killWhenApiUnreachable"),
        ("--set config.overrides[0].nodeLabels.a=b,config.overrides[0].config.mode=enforce", "enforceOn"),
        ("--set config.policy=mine.wasm", "policies.mine is not set"),
        ("--set confg.mode=limits", "'confg'"),
        ("--set config.settings.evict-frist={a=b}", "/config/settings': additional properties 'evict-frist'"),
        (
            "--set config.shadow.policy=kubelet,config.shadow.settings.ram-weight=1",
            "/shadow/settings': additional properties 'ram-weight'",
        ),
        (
            "--set config.overrides[0].nodeLabels.a=b,config.overrides[0].config.settings.typo=1",
            "/overrides/0/config/settings': additional properties 'typo'",
        ),
        (
            "--set config.policy=kubelet,config.overrides[0].nodeLabels.a=b,config.overrides[0].config.settings.ram-weight=1",
            "/overrides/0/config/settings': additional properties 'ram-weight'",
        ),
        (
            "--set config.shadow.policy=kubelet,config.overrides[0].nodeLabels.a=b,\
             config.overrides[0].config.shadow.settings.ram-weight=1",
            "/overrides/0/config/shadow/settings': additional properties 'ram-weight'",
        ),
        (r"--set config.policy=/policies/a.wasm,config.settings.default\.typo=1", "default.typo"),
        ("--set config.policy=/policies/a.wasm,config.settings.swap-reserved=1GB", "swap-reserved': '1GB'"),
        ("--set config.settings.expendable={a:b}", "expendable/0': 'a:b' does not match"),
        ("--set config.settings.boosts.a:b=1", "'a:b' does not match"),
        ("--set config.settings.swap-for.jvm=4GB", "4GB"),
        ("--set config.settings.hard-headroom=lots", "hard-headroom"),
        ("--set config.settings.hard-headroom=512m", "hard-headroom': '512m'"),
        ("--set config.swap.grants[0].pods=a,config.swap.grants[0].podCap=512m", "podCap': '512m'"),
        (&dense("pods=a", "nodes=b", "factor=0"), "density/0/factor': minimum"),
        (&dense("pods=a", "nodes=b", "factor=0.5"), "density/0/factor': '0.5'"),
        (&dense("pods=a:b", "nodes=b", "factor=4"), "density/0/pods"),
        (&dense("pods=a", "nodes=b=c/d", "factor=4"), "density/0/nodes"),
        (&dense("pods=a", "nodes=metadata.namespace=b", "factor=4"), "density/0/nodes"),
        (&dense("pods=a", "node=b", "factor=4"), "missing property 'nodes'"),
        (
            "--set config.overrides[0].nodeLabels.a=b,config.overrides[0].config.density[0].factor=2",
            "density",
        ),
        ("--set config.offload.maxPerDay=512", "maxPerDay': minimum: got 512"),
        ("--set resources.limits.memory=512m", "memory': '512m'"),
        ("--set config.settings.age-weight=101", "age-weight': maximum: got 101, want 100"),
        ("--set config.settings.priority=loose", "'bounded', 'strict'"),
        ("--set config.protect.pods={a:b}", "protect"),
        ("--set config.overrides[0].nodeLabels.a=b,config.overrides[0].config.mode=limits", "otherNodes"),
        ("--set policies.mine=mine.wasm", "base64"),
        (&large, "policyVolume"),
    ] {
        for set in HELMS {
            let run = template(set, values);
            assert!(run.status == Some(1) && run.stderr.contains(cause), "{values}: {run:?}");
        }
    }
}

#[test]
fn the_webhook_comes_only_with_density_and_is_rendered_the_same_each_time() {
    let density = "--set config.density[0].pods=a,config.density[0].nodes=b,config.density[0].factor=4.5";
    let values = format!("{ENFORCE} {density} --set enforceOn.pool={{a,b}} --kube-version 1.30.0");
    let objects = render(&values);
    assert_eq!(template("deploy", &values).ok(), template("deploy", &values).ok());
    let arguments = &find(&objects, "Deployment", "swapwarden-webhook")["spec"]["template"]["spec"]["containers"]
        [0]["args"];
    assert!(items(arguments).any(|argument| argument == "--enforced-on=pool in (a,b)"), "{arguments}");
    assert!(!template("deploy", ENFORCE).ok().contains("swapwarden-webhook"));
    let may_patch_pods =
        |values: &str| template("deploy", values).ok().contains("resources: [pods], verbs: [get, patch]");
    let unconfined = format!("{values} --set admissionPolicy.enabled=false");
    assert_eq!([&values, ENFORCE, &unconfined].map(may_patch_pods), [true, false, false]);
}
