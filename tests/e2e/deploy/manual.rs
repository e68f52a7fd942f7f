//! Runs the manual's commands against a real API server with two Nodes and no kubelet.
//!
//! Each `sh` block has to succeed. A `console` block also has to print what it shows, up to any `...`. A `sh manual` block
//! needs a real node, a registry or a long build, so only the flags that it gives swapwarden are checked.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::json;
use swapwarden::sandbox::policies::BUILT_INS;

use crate::support::control_plane::{ControlPlane, tools};
use crate::support::{Run, binary, eventually, repository, swapwarden, write};

/// Other tests run these, or `make lab` and its like do.
const RUN_ELSEWHERE: [&str; 3] = ["writing-a-policy.md", "playground.md", "performance.md"];
const MUTATING_POLICIES: &str =
    "--feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true";

fn pages() -> Vec<(PathBuf, String)> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.sort();
    paths.insert(0, repository("README.md"));
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn shell(plane: &ControlPlane, folder: &Path, script: &str) -> String {
    let own = binary().parent().unwrap().to_owned();
    let inherited = env::var_os("PATH").unwrap();
    let path = [own, tools("tools"), tools("deploy")].into_iter().chain(env::split_paths(&inherited));
    let mut bash = Command::new("bash");
    bash.args(["-euo", "pipefail", "-c", script])
        .current_dir(folder)
        .env("PATH", env::join_paths(path).unwrap());
    bash.env("KUBECONFIG", plane.folder.path().join("admin.conf")).env("HOME", plane.folder.path());
    let run = Run::of(bash.env_remove("KUBERNETES_SERVICE_HOST").env_remove("CLICOLOR_FORCE"), b"");
    assert_eq!(run.status, Some(0), "{script}{}{}", run.stdout, run.stderr);
    run.stdout
}

#[test]
fn the_commands_work() {
    let plane = ControlPlane::start_with(MUTATING_POLICIES);
    for name in ["worker-1", "worker-2"] {
        plane.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}));
    }
    let mut count = 0;
    for (_, page) in pages().iter().filter(|(path, _)| !RUN_ELSEWHERE.iter().any(|name| path.ends_with(name)))
    {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(repository("deploy"), folder.path().join("deploy")).unwrap();
        write(&folder, "my_policy.wasm", BUILT_INS[0].1);
        for (kind, body) in page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
        {
            match kind {
                "sh" => drop(shell(&plane, folder.path(), body)),
                "console" => {
                    let (command, shown) = body.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
                    let printed = shell(&plane, folder.path(), command);
                    let mut lines = printed.lines();
                    for line in shown.lines() {
                        let start = line.trim_end_matches("...");
                        assert!(
                            lines.next().is_some_and(|real| real.starts_with(start)),
                            "{line}\n{printed}"
                        );
                    }
                }
                "sh manual" => {
                    for line in body
                        .lines()
                        .filter_map(|line| line.trim_start_matches("sudo ").strip_prefix("swapwarden "))
                    {
                        swapwarden(
                            &folder,
                            &format!("{} --help", line.split(['#', '>', '|']).next().unwrap()),
                        )
                        .ok();
                    }
                }
                _ => continue,
            }
            count += 1;
        }
    }
    assert!(count >= 20, "only {count} blocks were found");
    the_example_policy_annotates_pods(&plane);
}

/// swap-limits.md has installed it, and has labelled the namespace `payments` as disabled.
fn the_example_policy_annotates_pods(plane: &ControlPlane) {
    plane.kubectl("label namespace default swapwarden.io/swap=enabled", "").ok();
    for (namespace, own, expected) in [
        ("payments", None, Some("disabled")),
        ("payments", Some("enabled"), Some("disabled")),
        ("default", None, Some("enabled")),
        ("default", Some("disabled"), Some("disabled")),
        ("kube-public", None, None),
    ] {
        let own = own.map_or(String::new(), |choice| format!("--annotations swapwarden.io/swap={choice}"));
        eventually(&format!("{expected:?} in {namespace}"), || {
            let pod = plane
                .kubectl(&format!("run app --image app -n {namespace} {own} --dry-run=server -o json"), "");
            (pod.json()["metadata"]["annotations"]["swapwarden.io/swap"].as_str() == expected).then_some(())
        });
    }
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().to_lowercase();
        kept.replace(' ', "-").replace(|character: char| !character.is_alphanumeric() && character != '-', "")
    };
    let mut broken = Vec::new();
    let of_the_lab = ["README.md", "scenarios.md"].map(|name| repository("tests/lab").join(name));
    for (path, page) in
        pages().into_iter().chain(of_the_lab.map(|path| (path.clone(), fs::read_to_string(path).unwrap())))
    {
        for link in page
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_section = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == section)
            };
            if !(target.exists() && (section.is_empty() || has_section())) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
