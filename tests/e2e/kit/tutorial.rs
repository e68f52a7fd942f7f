//! Runs docs/writing-a-policy.md in an empty folder outside the repository.
//!
//! Each `sh` block has to succeed, or exit 1 where it is marked `sh fails`. Each line of a `text`
//! block has to be in the output of the block before it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use super::assert_contains;
use crate::support::{Run, binary, repository};

fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<&str>>().join(" ")
}

/// Runs a block, and follows its `cd`.
fn shell(script: &str, folder: &mut PathBuf, scratch: &Path) -> Run {
    let binaries = binary().parent().unwrap().to_owned();
    let path = env::join_paths([binaries].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap())));
    let last_folder = scratch.join("last-folder");
    let mut bash = Command::new("bash");
    bash.args(["-euo", "pipefail", "-c", &format!("trap 'pwd > \"$LAST_FOLDER\"' EXIT\n{script}")]);
    bash.current_dir(&*folder).env("PATH", path.unwrap()).env("LAST_FOLDER", &last_folder);
    // The dependencies are compiled once and kept; the component still lands in the project.
    bash.env("CARGO_BUILD_BUILD_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorial"));
    bash.env_remove("CARGO_TARGET_DIR").env_remove("CLICOLOR_FORCE").env("KUBECONFIG", "/dev/null");
    let run = Run::of(&mut bash, b"");
    *folder = fs::read_to_string(last_folder).unwrap().trim_end().into();
    run
}

#[test]
fn every_command_works_and_prints_what_the_page_shows() {
    let page = fs::read_to_string(repository("docs/writing-a-policy.md")).unwrap();
    let (empty, scratch) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let mut folder = empty.path().to_owned();
    let mut output = String::new();
    let mut scripts = String::new();
    for (kind, body) in page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        match kind {
            "sh" | "sh fails" => {
                let run = shell(body, &mut folder, scratch.path());
                assert_eq!(
                    run.status,
                    Some((kind == "sh fails").into()),
                    "{body}{}{}",
                    run.stdout,
                    run.stderr
                );
                output = squeeze(&run.stdout);
                scripts += body;
            }
            "text" => body.lines().for_each(|line| assert_contains(&output, &[&squeeze(line)])),
            _ => {}
        }
    }
    assert_contains(
        &scripts,
        &["policy new", "cargo build --release --target wasm32-wasip2", "rank --config"],
    );
}
