//! The scripts that pack the tarball and the image. The binaries here are stand-ins for the static ones.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{items, text};
use crate::support::control_plane::{Process, free_port, tools};
use crate::support::{Run, binary, eventually, repository, write};

fn run(folder: impl AsRef<Path>, program: impl AsRef<Path>, arguments: &str) -> Run {
    Run::of(Command::new(program.as_ref()).current_dir(folder).args(arguments.split_whitespace()), b"")
}

#[test]
fn the_image_is_reproducible_and_a_registry_takes_both_platforms() {
    let folder = tempfile::tempdir().unwrap();
    let archives = ["first.tar", "second.tar"].map(|out| {
        write(&folder, "intel", "for amd64");
        write(&folder, "arm", "for arm64");
        run(&folder, repository("deploy/image.sh"), &format!("{out} 1.2.3 x86_64=intel aarch64=arm")).ok();
        // Times in a tar have whole seconds.
        std::thread::sleep(std::time::Duration::from_secs(1));
        fs::read(folder.path().join(out)).unwrap()
    });
    assert!(archives[0] == archives[1]);

    let (crane, address) = (tools("deploy").join("crane"), format!("127.0.0.1:{}", free_port()));
    let serve =
        Command::new(&crane).args(["registry", "serve", "--address", &address]).stderr(Stdio::null()).spawn();
    let _registry = Process(serve.unwrap());
    eventually("the registry listens", || std::net::TcpStream::connect(&address).ok());
    let image = format!("{address}/swapwarden:1.2.3");
    let push = format!(
        "--insecure-policy copy --dest-tls-verify=false --all oci-archive:first.tar docker://{image}"
    );
    run(&folder, tools("deploy").join("skopeo"), &push).ok();

    let index: Value = run(&folder, &crane, &format!("manifest {image}")).json();
    let platforms: Vec<&str> =
        items(&index["manifests"]).map(|one| text(&one["platform"]["architecture"])).collect();
    assert_eq!(platforms, ["amd64", "arm64"]);
    run(&folder, &crane, &format!("validate --remote {image}")).ok();
    run(&folder, &crane, &format!("export --platform linux/arm64 {image} root.tar")).ok();
    assert_eq!(run(&folder, "tar", "--extract --to-stdout --file root.tar swapwarden").ok(), "for arm64");
}

#[test]
fn the_tarball_checks_out_and_is_a_kubectl_plugin() {
    let (folder, binary) = (tempfile::tempdir().unwrap(), binary());
    let components = repository("target/components/wasm32-wasip2/component");
    let mut pack = Command::new(repository("deploy/tarball.sh"));
    Run::of(pack.current_dir(&folder).arg("it.tar.gz").args([&binary, &components]), b"").ok();
    run(&folder, "sha256sum", "--check it.tar.gz.sha256").ok();
    run(&folder, "tar", "--extract --file it.tar.gz").ok();

    let top = folder.path().join("it");
    let listed = run(&top, "sha256sum", "--check SHA256SUMS").ok();
    for file in ["swapwarden", "completions/_swapwarden", "wit/1.0.0/policy.wit", "deploy/chart/Chart.yaml"] {
        assert!(listed.lines().any(|line| line == format!("{file}: OK")), "no {file} in {listed}");
    }
    assert_eq!(
        fs::read_dir(top.join("components")).unwrap().count(),
        swapwarden::sandbox::policies::BUILT_INS.len()
    );

    let kubectl = |arguments: &str| {
        let mut kubectl = Command::new(tools("tools").join("kubectl"));
        kubectl.current_dir(&top).env("PATH", &top).env("KUBECONFIG", "/dev/null");
        Run::of(kubectl.args(arguments.split(' ')), b"")
    };
    let ranking = kubectl("swapwarden rank --example thrashing --policy components/weighted.wasm").ok();
    assert!(ranking.contains("evicts default/thrasher"), "{ranking}");
    assert!(kubectl("swapwarden rank --help").ok().contains("Usage: kubectl swapwarden rank"));
    kubectl("swapwarden rank absent.json").refused(&["absent.json"]);
}
