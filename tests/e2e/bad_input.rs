//! Bad input gets exit 2 and one line that names the file and the cause.

use std::fs;

use crate::support::{capture, edit_json, swapwarden, write};

#[test]
fn a_file_that_cannot_be_read_is_named_with_the_cause() {
    let folder = capture("idle");
    let json = fs::read(folder.path().join("pods.json")).unwrap();
    let yaml = fs::read_to_string(capture("idle-pods.yaml").path().join("idle-pods.yaml")).unwrap();
    let bomb = (1..40).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| {
        text + &format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)
    });
    let cases: [(&[u8], &str); 10] = [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (&json[..json.len() / 2], "truncated"),
        (yaml.lines().take(400).collect::<Vec<_>>().join("\n").leak().as_bytes(), "truncated"),
        (b"NAME   READY   STATUS\nweb    1/1     Running\n", "-o json"),
        (b"apiVersion: v1\nkind: Service\n", "Service"),
        (br#"{"kind": "Status", "status": "Failure", "message": "pods is forbidden"}"#, "forbidden"),
        (b"\xff\x00\x01 binary", "expected pods"),
        (&[b'['; 100_000], "recursion limit"),
        (bomb.as_bytes(), "invalid YAML"),
    ];
    for (bytes, cause) in cases {
        write(&folder, "input.txt", bytes);
        swapwarden(&folder, "rank node.json input.txt").refused(&["input.txt", cause]);
    }
    swapwarden(&folder, "rank missing.json").refused(&["missing.json", "No such file"]);
    fs::File::create(folder.path().join("huge.json")).unwrap().set_len(1 << 40).unwrap();
    swapwarden(&folder, "rank huge.json").refused(&["huge.json", "256 MiB"]);
}

#[test]
fn a_damaged_input_in_a_folder_is_not_passed_over() {
    for (path, content, cause) in [
        ("summary.json", r#"{"node": {"nodeName": "lab-node", "#, "truncated"),
        ("summary.json", "", "empty"),
        ("proc/meminfo", "MemTotal: lots kB\n", "lots"),
        ("proc/meminfo", "", "truncated"),
        ("sys/fs/cgroup/kubepods.slice/memory.pressure", "some avg10=x\n", "pressure line"),
    ] {
        let folder = capture("idle");
        write(&folder, path, content);
        swapwarden(&folder, "rank .").refused(&[path, cause]);
    }
}

#[test]
fn a_bad_or_conflicting_object_is_named() {
    let folder = capture("idle");
    fs::copy(folder.path().join("pods.json"), folder.path().join("older.json")).unwrap();
    edit_json(&folder, "pods.json", |pods| pods["items"][1]["spec"]["priority"] = 7.into());
    swapwarden(&folder, "rank older.json pods.json").refused(&[
        "pods.json",
        "older.json",
        "default/big-init",
        "conflicts",
    ]);
    edit_json(&folder, "pods.json", |pods| {
        pods["items"][1]["spec"]["containers"][0]["resources"]["requests"]["memory"] = "1 GB\n".into()
    });
    swapwarden(&folder, "rank pods.json").refused(&[
        "pods.json",
        "default/big-init",
        "requests.memory",
        "1 GB",
    ]);
    edit_json(&folder, "older.json", |pods| pods["items"][1]["status"]["phase"] = "failed".into());
    swapwarden(&folder, "rank older.json").refused(&["default/big-init", "status.phase"]);
    edit_json(&folder, "pods.json", |pods| pods["items"][1]["kind"] = "pod".into());
    swapwarden(&folder, "rank pods.json").refused(&["big-init", "should be Pod"]);
    swapwarden(&folder, "rank node.json").refused(&["node.json", "no pods"]);
    swapwarden(&folder, "rank --example idle --node typo").refused(&["typo", "lab-node"]);
}

#[test]
fn a_bad_setting_policy_or_config_is_named() {
    let folder = tempfile::tempdir().unwrap();
    write(&folder, "text.wasm", "hello");
    write(&folder, "core.wasm", wat::parse_str("(module)").unwrap());
    write(&folder, "other.wasm", wat::parse_str("(component)").unwrap());
    write(&folder, "cut.wasm", &swapwarden::sandbox::policies::BUILT_INS[0].1[..5000]);
    write(&folder, "typo.yaml", "apiVersion: swapwarden.io/v1\neviction: {maxPerMinut: 1}\n");
    for (flags, words) in [
        ("--set ram-wieght=1", ["ram-wieght", "ram-weight"]),
        ("--set ram-weight=-1", ["ram-weight", "between 0 and 100"]),
        ("--set ram-weight=NaN", ["ram-weight", "not a number"]),
        ("--set swap-reserved=2GB", ["swap-reserved", "2GB"]),
        ("--set swap-behavior=limited", ["swap-behavior", "LimitedSwap"]),
        ("--set evict-first=a=b=c", ["evict-first", "selector"]),
        ("--set ram-weight", ["ram-weight", "KEY=VALUE"]),
        ("--policy kubelet --set ram-weight=1", ["ram-weight", "unknown"]),
        ("--policy kublet", ["kublet", "kubelet"]),
        ("--policy text.wasm", ["text.wasm", "not a WebAssembly component"]),
        ("--policy core.wasm", ["core.wasm", "core module"]),
        ("--policy other.wasm", ["other.wasm", "does not export"]),
        ("--policy cut.wasm", ["cut.wasm", "damaged"]),
        ("--config typo.yaml", ["typo.yaml", "maxPerMinut"]),
    ] {
        swapwarden(&folder, &format!("rank --example idle {flags}")).refused(&words);
    }
}
