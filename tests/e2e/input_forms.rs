//! The same node, saved in the ways that users save it, gives the same answer.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Run, capture, command, edit_json, order, swapwarden, write};

const REST: &str = "node.json summary.json configz.json -o json";

#[test]
fn pods_read_alike_in_every_form() {
    let folder = capture("idle");
    let expected = swapwarden(&folder, &format!("rank pods.json {REST}")).json();
    let text = fs::read_to_string(folder.path().join("pods.json")).unwrap();
    let yaml = fs::read_to_string(capture("idle-pods.yaml").path().join("idle-pods.yaml")).unwrap();
    let mut items = serde_json::from_str::<Value>(&text).unwrap()["items"].as_array().unwrap().clone();
    let joined =
        |separator| items.iter().rev().map(Value::to_string).collect::<Vec<_>>().join(separator).into_bytes();
    let (stream, documents) = (joined("\n"), joined("\n---\n"));
    for item in &mut items {
        item.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion");
    }
    let utf16 = |text: &str| {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let forms: [(&str, Vec<u8>); 7] = [
        ("yaml", yaml.clone().into()),
        ("utf-8 mark", format!("\u{feff}{text}").into()),
        ("powershell json", utf16(&text)),
        ("powershell yaml", utf16(&yaml)),
        ("stream", stream),
        ("documents", documents),
        ("raw list", json!({"kind": "PodList", "apiVersion": "v1", "items": items}).to_string().into()),
    ];
    for (form, bytes) in forms {
        let arguments = format!("rank - {REST}");
        assert_eq!(
            Run::of(command().current_dir(&folder).args(arguments.split(' ')), &bytes).json(),
            expected,
            "{form}"
        );
    }
}

#[test]
fn a_folder_is_read_by_content_and_passes_over_the_rest() {
    let folder = capture("thrashing");
    let expected = swapwarden(&folder, "rank . -o json").json();
    fs::rename(folder.path().join("pods.json"), folder.path().join("out.txt")).unwrap();
    fs::copy(folder.path().join("node.json"), folder.path().join("node (1).json")).unwrap();
    write(&folder, "notes.md", "# Incident\n\n```\nkind: Pod\n  {{ broken\n");
    write(&folder, "table.txt", "NAME READY STATUS\na 1/1 Running\n");
    write(&folder, "photo.png", b"\x89PNG\r\n\x1a\n\0\xff");
    write(&folder, "service.yaml", "apiVersion: v1\nkind: Service\n");
    write(
        &folder,
        "etc/kubernetes/kubelet.yaml",
        "kind: KubeletConfiguration\nmemorySwap: {swapBehavior: NoSwap}\n",
    );
    assert_eq!(swapwarden(&folder, "rank . -o json").json(), expected);
}

#[test]
fn finished_pods_and_other_nodes_pods_are_left_out() {
    let folder = capture("kubelet-evicts-bystanders");
    edit_json(&folder, "pods.json", |pods| {
        for pod in pods["items"].as_array_mut().unwrap() {
            match pod["metadata"]["name"].as_str().unwrap() {
                "besteffort" => pod["status"]["phase"] = "Failed".into(),
                "innocent" => pod["spec"]["nodeName"] = "elsewhere".into(),
                _ => {}
            }
        }
    });
    let ranked = order(&swapwarden(&folder, "rank . --policy kubelet -o json").json());
    assert_eq!((ranked.len(), ranked[0].as_str()), (14, "default/grower"));
    assert_eq!(order(&swapwarden(&folder, "rank . --node elsewhere -o json").json()), ["default/innocent"]);
    swapwarden(&folder, "rank pods.json").refused(&["pods.json", "elsewhere, lab-node", "--node"]);
}

#[test]
fn a_wrapped_counter_is_unknown_and_a_pod_with_no_stats_leads_only_for_the_kubelet() {
    let folder = capture("kubelet-evicts-bystanders");
    edit_json(&folder, "summary.json", |summary| {
        let pods = summary["pods"].as_array_mut().unwrap();
        pods.retain(|pod| pod["podRef"]["name"] != "high-prio");
        pods.iter_mut().find(|pod| pod["podRef"]["name"] == "grower").unwrap()["swap"]["swapUsageBytes"] =
            (u64::MAX - 4095).into();
    });
    let stock = swapwarden(&folder, "rank . --policy kubelet -o json").json();
    assert_eq!(
        (&stock["pods"][0]["name"], &stock["pods"][0]["workingSetBytes"]),
        (&json!("high-prio"), &Value::Null)
    );
    let weighted = swapwarden(&folder, "rank . -o json").json();
    assert_eq!(
        (&weighted["pods"][0]["name"], &weighted["pods"][0]["swapBytes"]),
        (&json!("grower"), &Value::Null)
    );
}

#[test]
fn what_is_assumed_or_malformed_is_said_on_stderr() {
    let folder = capture("idle");
    edit_json(&folder, "pods.json", |pods| {
        pods["items"][1]["metadata"]["annotations"] = json!({"swapwarden.io/swap-limit": "2 GB"})
    });
    let run = swapwarden(&folder, "limits pods.json node.json -o json");
    assert!(
        run.stderr.contains("assuming LimitedSwap")
            && run.stderr.contains("default/big-init: swapwarden.io/swap-limit"),
        "{run:?}"
    );
    assert_eq!(run.json()["containers"][1]["swapLimitBytes"], 0);
}

#[test]
fn a_component_file_decides_as_the_built_in_does() {
    let folder = capture("thrashing");
    write(&folder, "mine.wasm", swapwarden::sandbox::policies::BUILT_INS[1].1);
    assert_eq!(
        swapwarden(&folder, "rank . --policy mine.wasm -o json").json(),
        swapwarden(&folder, "rank . --policy accessible-swap -o json").json()
    );
}
