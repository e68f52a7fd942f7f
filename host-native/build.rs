//! Builds the built-in policies and the playground, and gathers the project that `policy new` writes.
//! No `.wasm` file is committed, and `cargo install` has to work with no other step.

use std::env;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

const POLICIES: [&str; 5] = ["kubelet", "accessible-swap", "memory-first", "swap-signal", "weighted"];
const TARGET: &str = "wasm32-wasip2";
const WEB_TARGET: &str = "wasm32-unknown-unknown";
const POLICY_INPUTS: [&str; 6] =
    ["Cargo.toml", "grammar", "policy/sdk/Cargo.toml", "policy/sdk/src", "policy/template", "wit"];
const PLAYGROUND_INPUTS: [&str; 4] = ["examples", "grammar", "host-core", "host-web"];
/// 1 or 0. Unset, only a release build has the playground, which takes longer than all the rest.
const WITH_PLAYGROUND: &str = "SWAPWARDEN_PLAYGROUND";

fn main() -> Result<()> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("the package has no workspace")?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    rebuild_on(POLICY_INPUTS);
    rebuild_on(POLICIES.map(|policy| format!("policy/{policy}/src")));
    println!("cargo::rerun-if-env-changed={WITH_PLAYGROUND}");
    fs::write(out.join("scaffold.rs"), format!("&{:?}", scaffold(workspace)?))?;
    build_policies(workspace, &out)?;
    let is_release = env::var("PROFILE")? == "release";
    let with_playground = env::var(WITH_PLAYGROUND).map_or(is_release, |choice| choice != "0");
    let site = if with_playground { build_playground(workspace, &out)? } else { Vec::new() };
    Ok(fs::write(out.join("site.rs"), format!("&[{}]", site.join(",\n")))?)
}

fn rebuild_on(paths: impl IntoIterator<Item = impl Display>) {
    paths.into_iter().for_each(|path| println!("cargo::rerun-if-changed=../{path}"));
}

fn cargo(folder: &Path, command: &str, target_dir: &Path) -> Result<Command> {
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(folder).args([command, "--locked", "--target-dir"]).arg(target_dir);
    // These are meant for the native build.
    for variable in [
        "CARGO_BUILD_BUILD_DIR",
        "CARGO_BUILD_TARGET",
        "CARGO_ENCODED_RUSTFLAGS",
        "RUSTC_WORKSPACE_WRAPPER",
        "RUSTFLAGS",
    ] {
        cargo.env_remove(variable);
    }
    Ok(cargo)
}

fn build_policies(workspace: &Path, out: &Path) -> Result<()> {
    require_target(TARGET)?;
    let target_dir = shared_folder(out)?.join("components");
    let mut cargo = cargo(workspace, "build", &target_dir)?;
    cargo.args(["--profile", "component", "--target", TARGET]);
    cargo.args(POLICIES.map(|policy| format!("--package=policy-{policy}")));
    ensure!(cargo.status()?.success(), "the built-in policies did not build");

    for policy in POLICIES {
        let built = component(out, policy)?;
        fs::copy(&built, out.join(format!("{policy}.wasm"))).with_context(|| built.display().to_string())?;
    }
    Ok(())
}

fn component(out: &Path, policy: &str) -> Result<PathBuf> {
    let name = policy.replace('-', "_");
    Ok(shared_folder(out)?.join(format!("components/{TARGET}/component/policy_{name}.wasm")))
}

/// Returns Rust's spelling of each file's name and bytes.
fn build_playground(workspace: &Path, out: &Path) -> Result<Vec<String>> {
    rebuild_on(PLAYGROUND_INPUTS);
    require_target(WEB_TARGET)?;
    let target_dir = shared_folder(out)?.join("playground");
    let mut cargo = cargo(&workspace.join("host-web"), "run", &target_dir)?;
    cargo.args(["--package", "playground-bundler", "--"]).arg(&target_dir);
    for policy in POLICIES {
        cargo.arg(component(out, policy)?);
    }
    ensure!(cargo.status()?.success(), "the playground did not build");

    let mut entries = Vec::new();
    for part in fs::read_dir(target_dir.join("site"))? {
        for file in fs::read_dir(part?.path())? {
            let file = file?;
            entries.push(format!("({:?}, include_bytes!({:?}))", file.file_name(), file.path()));
        }
    }
    entries.sort();
    Ok(entries)
}

/// Such as `target`, so that clippy, every profile and the builds for other processors share the work.
fn shared_folder(out: &Path) -> Result<PathBuf> {
    let above_profile = out.ancestors().nth(4).context("OUT_DIR is not inside a target folder")?;
    let platform = env::var("TARGET")?;
    Ok(above_profile.iter().filter(|part| **part != *platform).collect())
}

fn require_target(target: &str) -> Result<()> {
    let output =
        Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", target]).output()?;
    ensure!(
        Path::new(String::from_utf8(output.stdout)?.trim()).is_dir(),
        "the Rust target {target} is missing. Add it with: rustup target add {TARGET} {WEB_TARGET}"
    );
    Ok(())
}

/// Each file of a new policy's project: the template, and an SDK that stands alone.
fn scaffold(workspace: &Path) -> Result<Vec<(String, String)>> {
    let read = |path: &str| fs::read_to_string(workspace.join(path)).with_context(|| path.to_owned());
    let mut files = vec![
        ("Cargo.toml".to_owned(), read("policy/template/Cargo.toml.in")?),
        (".gitignore".into(), "/target\n".into()),
        ("README.md".into(), read("policy/template/README.md")?),
        ("sdk/Cargo.toml".into(), standalone_manifest(&read("policy/sdk/Cargo.toml")?)?),
        ("sdk/grammar/Cargo.toml".into(), standalone_manifest(&read("grammar/Cargo.toml")?)?),
        ("sdk/LICENSE".into(), read("LICENSE")?),
    ];
    let folders = [
        ("policy/template/src", "src"),
        ("policy/template/tests", "tests"),
        ("policy/sdk/src", "sdk/src"),
        ("grammar/src", "sdk/grammar/src"),
        ("wit/1.0.0", "sdk/wit/1.0.0"),
        ("wit/1.1.0", "sdk/wit/1.1.0"),
    ];
    for (from, to) in folders {
        for entry in fs::read_dir(workspace.join(from))? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if [".rs", ".yaml", ".wit"].iter().any(|ending| name.ends_with(ending)) {
                let text = read(&format!("{from}/{name}"))?.replace("\"../../wit/", "\"wit/");
                files.push((format!("{to}/{name}"), text));
            }
        }
    }
    files.sort();
    Ok(files)
}

/// Spells out what the SDK inherits from this workspace.
fn standalone_manifest(manifest: &str) -> Result<String> {
    let inherited = [
        ("rust-version", format!("{:?}", env!("CARGO_PKG_RUST_VERSION"))),
        ("version", format!("{:?}", env!("CARGO_PKG_VERSION"))),
        ("license", format!("{:?}", env!("CARGO_PKG_LICENSE"))),
        ("edition", "\"2024\"".into()),
        ("publish", "false".into()),
        ("swapwarden-grammar", "{ path = \"grammar\" }".into()),
    ];
    let mut manifest = manifest.replace("\n[lints]\nworkspace = true\n", "");
    for (key, value) in inherited {
        manifest = manifest.replace(&format!("{key}.workspace = true"), &format!("{key} = {value}"));
    }
    ensure!(!manifest.contains("workspace"), "the SDK inherits something that a new policy would lack");
    Ok(manifest)
}
