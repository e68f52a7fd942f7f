//! Writing swap limits.

use serde_json::json;

use crate::support::control_plane::free_port;
use crate::support::live_node::{LiveNode, enforce};
use crate::support::{MIB, eventually, https, swapwarden};

fn becomes(node: &LiveNode, path: &str, mebibytes: u64) {
    eventually(&format!("{path} is {mebibytes}Mi"), || {
        (node.read(path) == (mebibytes * MIB).to_string()).then_some(())
    });
}

#[test]
fn limits_are_granted_capped_lowered_gradually_and_repaired() {
    let node = LiveNode::new();
    let asker = node.add_pod("asker", 256, 100, json!({"swapwarden.io/swap-limit": "2Gi"})) + "/asker";
    let stranger = node.add_pod("stranger", 256, 100, json!({"swapwarden.io/swap-limit": "2Gi"}))
        + "/stranger/memory.swap.max";
    let shy_pod = node.add_pod("shy", 256, 100, json!({"swapwarden.io/swap": "disabled"}));
    node.add_pod("typo", 256, 100, json!({"swapwarden.io/swap-limit": "2 GB"}));
    let (limit, shy) = (format!("{asker}/memory.swap.max"), format!("{shy_pod}/shy/memory.swap.max"));
    node.put(&shy, "max");
    node.put(&format!("{shy_pod}/shy/memory.swap.current"), (500 * MIB).to_string());
    let mut config = enforce();
    config["settings"] = json!({"swap-behavior": "WorkloadControlledSwap"});
    config["swap"] = json!({"grants": [{"pods": {"labels": {"app": "asker"}}, "podCap": "1Gi"}]});

    let agent = node.start_agent(json!({"settings": config["settings"], "swap": config["swap"]}));
    agent.rounds(1);
    assert_eq!((node.read(&limit), node.read(&shy)), ("0".into(), "max".into()), "observe writes nothing");
    assert_eq!(node.event("SwapAnnotationInvalid")["involvedObject"]["name"], "typo");

    node.configure(config, &[]);
    becomes(&node, &limit, 1024);
    becomes(&node, &shy, 0);
    becomes(&node, &format!("{shy_pod}/memory.swap.max"), 0);
    assert_eq!(node.read(&stranger), "0");

    let restarted = format!("{shy_pod}/not-in-status-yet/memory.swap.max");
    node.put(&restarted, "4096");
    node.put(&limit, "0");
    becomes(&node, &restarted, 0);
    becomes(&node, &limit, 1024);
    agent.rounds(1);
    assert_eq!(agent.metric(r#"swap_limit_writes_total{reason="drift"}"#), 1.0);

    node.put(&format!("{asker}/memory.swap.current"), (800 * MIB).to_string());
    node.plane.kubectl("annotate pod asker --overwrite swapwarden.io/swap-limit=100Mi", "").ok();
    becomes(&node, &limit, 864);
    agent.rounds(1);
    assert_eq!(agent.metric("swap_limits_pending"), 1.0);
    node.put(&format!("{asker}/memory.swap.current"), (10 * MIB).to_string());
    becomes(&node, &limit, 100);
}

#[test]
fn no_swap_is_granted_on_a_guess_before_the_kubelet_has_answered() {
    let node = LiveNode::new();
    let limit = node.add_pod("app", 256, 100, json!({})) + "/app/memory.swap.max";
    let (port, calls) = https::serve(node.plane.folder.path());
    node.configure(enforce(), &[]);
    let agent = node.start_agent_with(&["--ask-kubelet"]);
    agent.logs(&[("message", "the kubelet's config is unknown")]);
    assert_eq!((node.read(&limit), agent.metric("kubelet_config_known")), ("0".into(), 0.0));

    node.state_kubelet_port(port);
    eventually("the kubelet's config is used", || {
        for call in calls.try_iter() {
            assert!(call.request_line.starts_with("GET /configz "));
            call.answer
                .send(json!({"kubeletconfig": {"memorySwap": {"swapBehavior": "LimitedSwap"}}}))
                .unwrap();
        }
        (node.read(&limit) == (256 * MIB).to_string()).then_some(())
    });
}

#[test]
fn a_kubelet_that_does_not_answer_raises_an_event() {
    let node = LiveNode::new();
    node.configure(json!({}), &[]);
    let _agent = node.start_agent_with(&["--kubelet-url", &format!("https://127.0.0.1:{}", free_port())]);
    let event = node.event("KubeletConfigUnknown");
    assert!(event["message"].as_str().unwrap().contains("kubelet.configFile"), "{event}");
}

#[test]
fn drop_ins_count_and_nothing_is_written_on_a_guess_or_for_another_pod() {
    let node = LiveNode::new();
    let app = node.add_pod("app", 256, 100, json!({})) + "/app";
    let crun = node.add_pod("crun", 256, 100, json!({"swapwarden.io/swap-limit": "64Mi"})) + "/crun";
    let foreign = node.add_pod("foreign", 256, 100, json!({})) + "/foreign/memory.swap.max";
    let uid = node.get("pod app")["metadata"]["uid"].clone();
    node.add_pod(
        "forger",
        64,
        10,
        json!({"kubernetes.io/config.mirror": uid, "swapwarden.io/swap": "disabled"}),
    );
    let (limit, leaf) = (format!("{app}/memory.swap.max"), format!("{crun}/container/memory.swap.max"));
    node.put(&limit, (256 * MIB).to_string());
    node.put(&format!("{crun}/memory.swap.max"), "max");
    node.put(&leaf, (256 * MIB).to_string());
    node.put(&foreign, "max");
    node.put("proc/900/comm", "kubelet");
    node.put("proc/900/cgroup", "0::/runtime.slice/kubelet.service");
    node.put(
        "proc/900/cmdline",
        "kubelet\0--config=/var/lib/kubelet/config.yaml\0--config-dir=/etc/kubelet.d",
    );

    let agent = node.start_agent(enforce());
    assert!(node.event("KubeletConfigUnknown")["message"].as_str().unwrap().contains("/etc/kubelet.d"));
    assert_eq!(node.read(&leaf), (256 * MIB).to_string());

    node.put("etc/kubelet.d/40-swap.conf", "memorySwap: {swapBehavior: LimitedSwap}");
    becomes(&node, &leaf, 64);
    assert!(node.event("SwapLimitForeign")["message"].as_str().unwrap().contains("default/foreign"));
    agent.rounds(1);
    assert_eq!((node.read(&limit), node.read(&foreign)), ((256 * MIB).to_string(), "max".into()));
}

#[test]
fn a_limit_that_a_sandbox_escapes_is_reported_and_never_shown_as_in_force() {
    let node = LiveNode::new();
    let class = json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "sandbox"}, "handler": "sandbox"});
    node.plane.create(&class);
    let add = |name: &str| {
        let spec = json!({"runtimeClassName": "sandbox"});
        node.add_pod_with(name, 256, 100, json!({"swapwarden.io/swap-limit": "0"}), spec) + "/" + name
    };
    let (gvisor, kata, gpu) = (add("gvisor"), add("kata"), add("gpu"));
    node.put(&format!("{gvisor}/memory.current"), "0");
    node.put(&format!("{gvisor}/cgroup.events"), "populated 0\n");
    std::fs::remove_dir_all(node.root.path().join(kata)).unwrap();
    let limit = format!("{gpu}/memory.swap.max");
    node.put(&limit, (256 * MIB).to_string());
    node.put(
        "var/lib/kubelet/config.yaml",
        "kind: KubeletConfiguration\nmemorySwap: {swapBehavior: LimitedSwap}\n",
    );

    let agent = node.start_agent(enforce());
    becomes(&node, &limit, 0);
    for pod in ["default/gvisor", "default/kata"] {
        agent.logs(&[("message", pod), ("message", "is not in force")]);
    }
    assert!(node.event("SwapLimitUnbound")["message"].as_str().unwrap().contains("gVisor"));
    node.put("pods.json", node.get("pods").to_string());
    let shown = swapwarden(&node.root, "limits . -o json").json();
    let shown = shown["containers"].as_array().unwrap().iter();
    let shown: Vec<_> =
        shown.map(|one| json!([one["pod"], one["unbound"], one["currentLimitBytes"]])).collect();
    assert_eq!(json!(shown), json!([["gpu", false, 0], ["gvisor", true, null], ["kata", true, null]]));
}

#[test]
fn an_opt_out_binds_the_pods_own_cgroup_from_its_birth_until_it_is_withdrawn() {
    let node = LiveNode::new();
    let of_pod = |cgroup: String| cgroup + "/memory.swap.max";
    let plain = of_pod(node.add_pod("plain", 256, 100, json!({})));
    let by_rule = node.add_pod("jvm", 256, 500, json!({"swapwarden.io/swap-limit": "2 GB"}));
    let misspelt = of_pod(node.add_pod("misspelt", 256, 100, json!({"swapwarden.io/swap": "Disabled"})));
    let mut config = enforce();
    config["settings"] = json!({"swap-for": {"app=jvm": "none"}});
    config["offload"] = json!({"pods": ["app=jvm"]});
    let agent = node.start_agent(config);
    becomes(&node, &of_pod(by_rule.clone()), 0);
    becomes(&node, &misspelt, 0);

    // As systemd does when it reloads.
    std::fs::write(node.root.path().join(&misspelt), "max").unwrap();
    becomes(&node, &misspelt, 0);
    // The API server has not told the agent of this pod yet.
    let unheard_of = of_pod("sys/fs/cgroup/kubepods/burstable/pod1234".into());
    node.put(&unheard_of, "max");
    becomes(&node, &unheard_of, 0);

    let later = of_pod(node.add_pod("later", 256, 100, json!({})));
    node.plane.kubectl("annotate pod misspelt swapwarden.io/swap-", "").ok();
    eventually("the others may swap", || {
        [&plain, &later, &misspelt].iter().all(|file| node.read(file) == "max").then_some(())
    });
    agent.rounds(3);
    assert_eq!(node.read(&format!("{by_rule}/memory.reclaim")), "");
}

#[test]
fn a_grant_does_not_wait_for_the_status_and_a_later_agent_takes_it_back() {
    let node = LiveNode::new();
    let pod = node.add_pod("app", 256, 100, json!({}));
    let granting = json!({
        "mode": "limits",
        "settings": {"swap-for": {"app=app": "1Gi"}},
        "swap": {"grants": [{"pods": "app=app", "podCap": "1Gi"}]},
    });
    let agent = node.start_agent(granting);
    becomes(&node, &format!("{pod}/app/memory.swap.max"), 1024);

    std::fs::remove_dir_all(node.root.path().join(&pod).join("app")).unwrap();
    let restarted = format!("{pod}/restarted/memory.swap.max");
    for (file, text) in [("current", "4194304"), ("swap.current", "0"), ("swap.max", "0")] {
        node.put(&format!("{pod}/restarted/memory.{file}"), text);
    }
    becomes(&node, &restarted, 1024);
    node.configure(json!({}), &[]);
    agent.logs(&[("mode", "observe")]);
    drop(agent);

    let status = json!([{"op": "replace", "path": "/status/containerStatuses/0/containerID", "value": "containerd://restarted"}]);
    node.plane.kubectl(&format!("patch pod app --subresource status --type json -p {status}"), "").ok();
    let agent = node.start_agent(json!({"mode": "limits"}));
    becomes(&node, &restarted, 0);
    assert!(agent.records(&[("message", "Another tool")]).is_empty());
}

#[test]
fn a_reload_that_takes_every_grant_away_costs_no_pod() {
    let node = LiveNode::new();
    let limit = node.add_pod("app", 256, 3400, json!({})) + "/app/memory.swap.max";
    let mut config = enforce();
    config["settings"] = json!({"swap-for": {"app=app": "2Gi"}});
    config["swap"] = json!({"grants": [{"pods": "metadata.namespace", "podCap": "2Gi"}]});
    let agent = node.start_agent(config);
    becomes(&node, &limit, 2048);
    node.set_available(40);
    agent.rounds(3);
    node.put(&limit, "0");
    becomes(&node, &limit, 2048);
    agent.rounds(2);
    assert!(node.leaving().is_empty() && agent.records(&[("pressure", "hard")]).is_empty());
}

#[test]
fn memory_below_memory_min_is_no_headroom() {
    let node = LiveNode::new();
    let pod = node.add_pod("app", 256, 1000, json!({}));
    node.put(&format!("{pod}/app/memory.swap.max"), "max");
    let agent = node.start_agent(json!({}));
    assert_eq!(agent.metric("headroom_bytes"), (3048 * MIB) as f64);
    node.put(&format!("{pod}/memory.min"), (600 * MIB).to_string());
    agent.rounds(2);
    assert_eq!(agent.metric("headroom_bytes"), (2448 * MIB) as f64);
}
