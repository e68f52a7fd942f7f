//! The policy kit: `policy new`, `test` and `inspect`, the test format, and the sandbox.

mod conformance;
mod format;
mod inspect;
mod policy_suites;
mod remedies;
mod runner;
mod sandbox;
mod scaffold;
mod tutorial;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::support::{Run, repository, write};

const EXAMPLES: [&str; 3] = ["batch-first", "spare-finishing-jobs", "swap-for-runtimes"];
const HEADER: &str = "apiVersion: swapwarden.io/v1\nkind: PolicyTest\n";

/// The component of an example, the template or a policy of the tests, built once for all tests.
fn component(package: &str) -> PathBuf {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        // Where the build script has already compiled the SDK.
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("components");
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(repository("")).env_remove("RUSTFLAGS").env_remove("CARGO_BUILD_BUILD_DIR");
        cargo.args([
            "build",
            "--locked",
            "--profile",
            "component",
            "--target",
            "wasm32-wasip2",
            "--target-dir",
        ]);
        let packages = EXAMPLES.into_iter().chain(["policy-template", "hostile-policy", "released-policy"]);
        Run::of(cargo.arg(&target).args(packages.map(|name| format!("--package={name}"))), b"").ok();
        target.join("wasm32-wasip2/component")
    });
    BUILT.join(format!("{}.wasm", package.replace('-', "_")))
}

/// A folder with `hostile.wasm`, and a test that any sound policy passes in `tests/`.
fn hostile_project() -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::copy(component("hostile-policy"), folder.path().join("hostile.wasm")).unwrap();
    write(
        &folder,
        "tests/calm.yaml",
        format!("{HEADER}node: {{ram: 8Gi}}\npods: {{web: {{ram: 1Gi}}}}\nexpect: {{level: none}}"),
    );
    folder
}

#[track_caller]
fn assert_contains(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no {word:?} in:\n{text}");
    }
}
