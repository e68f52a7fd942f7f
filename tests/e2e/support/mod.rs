//! What the tests share.

pub mod control_plane;
pub mod https;
pub mod live_node;
pub mod nodes;
pub mod webhook;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use swapwarden::sandbox::policies::{BUILT_INS, PolicyFile, load_all};
use swapwarden_core::decide::engine::{Engine, Policies};
use swapwarden_core::decide::guard::Rails;
use swapwarden_core::decide::policy::Policy;
use swapwarden_core::decide::settings::GivenSettings;
use tempfile::TempDir;

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The binary under test. As in the lab, `SWAPWARDEN_BINARY` names another.
pub fn binary() -> PathBuf {
    std::env::var_os("SWAPWARDEN_BINARY").unwrap_or(env!("CARGO_BIN_EXE_swapwarden").into()).into()
}

/// The binary, cut off from the user's cluster, cache and colour settings.
pub fn command() -> Command {
    let mut command = Command::new(binary());
    command.env("KUBECONFIG", "/dev/null").env_remove("KUBERNETES_SERVICE_HOST");
    command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
    command
}

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command, stdin: &[u8]) -> Run {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(stdin).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Exit 2, no result, and one line that has each of `words`.
    #[track_caller]
    pub fn refused(self, words: &[&str]) {
        assert_eq!(
            (self.status, self.stdout.as_str(), self.stderr.lines().count()),
            (Some(2), "", 1),
            "{self:?}"
        );
        for word in words {
            assert!(self.stderr.contains(word), "no {word:?} in {:?}", self.stderr);
        }
    }
}

/// Runs the binary in `folder`. `arguments` are split at spaces.
pub fn swapwarden(folder: impl AsRef<Path>, arguments: &str) -> Run {
    Run::of(command().current_dir(&folder).args(arguments.split_whitespace()), b"")
}

/// A private copy of one of the real captures, which a test may edit.
pub fn capture(name: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let file = fs::File::open(repository("tests/captures/captures.tar.gz")).unwrap();
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(file)).entries().unwrap() {
        let mut entry = entry.unwrap();
        let path = entry.path().unwrap().into_owned();
        if let Ok(below) = path.strip_prefix(name) {
            let target = folder.path().join(if below.as_os_str().is_empty() { &path } else { below });
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            entry.unpack(target).unwrap();
        }
    }
    assert!(fs::read_dir(&folder).unwrap().next().is_some(), "no capture {name}");
    folder
}

pub fn write(folder: impl AsRef<Path>, path: &str, content: impl AsRef<[u8]>) {
    let path = folder.as_ref().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// A built-in policy under wasmtime, compiled once for all tests.
pub fn policy(name: &str) -> &'static Policy {
    static LOADED: LazyLock<Vec<Policy>> = LazyLock::new(|| {
        load_all(&BUILT_INS.map(|(name, _)| PolicyFile::find(name, Path::new("")).unwrap())).unwrap()
    });
    LOADED.iter().find(|policy| policy.description.name == name).unwrap()
}

/// An engine for a built-in policy. `settings` are `KEY=VALUE`.
pub fn engine(name: &str, settings: &[&str], rails: Rails) -> Engine {
    let mut given = GivenSettings::default();
    for (key, value) in settings.iter().map(|setting| setting.split_once('=').unwrap()) {
        given.set(key, value);
    }
    Engine::new(Policies::configure(policy(name), policy("weighted"), &given).unwrap(), rails)
}

/// Polls until `probe` finds something. The deadline only ends a test that would hang.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// The pods of a result as `namespace/name`, in order.
pub fn order(result: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    result["pods"]
        .as_array()
        .unwrap()
        .iter()
        .map(|pod| text(&pod["namespace"]) + "/" + &text(&pod["name"]))
        .collect()
}

/// Changes a JSON file in place.
pub fn edit_json(folder: impl AsRef<Path>, path: &str, change: impl FnOnce(&mut Value)) {
    let mut value = serde_json::from_slice(&fs::read(folder.as_ref().join(path)).unwrap()).unwrap();
    change(&mut value);
    write(folder, path, value.to_string());
}
