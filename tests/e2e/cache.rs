//! The cache of compiled policies.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::support::{Run, command};

fn rank(cache: &Path, policy: &str) -> Run {
    let arguments = ["rank", "--example", "thrashing", "--policy", policy];
    Run::of(command().env("XDG_CACHE_HOME", cache).args(arguments), b"")
}

/// A cache that holds `kubelet` and the default policy, the entry of each, and the answer of `kubelet`.
fn warm() -> (TempDir, [PathBuf; 2], String) {
    let cache = TempDir::new().unwrap();
    let answer = rank(cache.path(), "kubelet").ok();
    let entries = ["kubelet", "weighted"].map(|name| {
        let digest = crate::support::policy(name).component.digest();
        let mut entries = fs::read_dir(cache.path().join("swapwarden/compiled")).unwrap().flatten();
        entries.find(|entry| entry.file_name().to_str().unwrap().starts_with(digest)).unwrap().path()
    });
    (cache, entries, answer)
}

fn inode(path: &Path) -> u64 {
    fs::symlink_metadata(path).unwrap().ino()
}

#[test]
fn a_whole_private_entry_is_used_and_any_other_is_compiled_again() {
    let (cache, [entry, other], answer) = warm();
    let whole = fs::read(&entry).unwrap();
    let is_compiled_again = || {
        let before = inode(&entry);
        assert_eq!(rank(cache.path(), "kubelet").ok(), answer);
        inode(&entry) != before
    };
    assert!(!is_compiled_again());
    assert_eq!(fs::metadata(entry.parent().unwrap()).unwrap().mode() & 0o777, 0o700);

    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for (what, bytes) in
        [("flipped", flipped), ("empty", Vec::new()), ("another's", fs::read(other).unwrap())]
    {
        fs::write(&entry, bytes).unwrap();
        assert!(is_compiled_again(), "{what}");
    }
    fs::set_permissions(&entry, Permissions::from_mode(0o660)).unwrap();
    assert!(is_compiled_again(), "others can write it");
    fs::rename(&entry, cache.path().join("elsewhere")).unwrap();
    symlink(cache.path().join("elsewhere"), &entry).unwrap();
    assert!(is_compiled_again(), "a link");
}

#[test]
fn a_cache_that_is_shared_or_cannot_be_made_is_not_used_and_no_file_passes_for_machine_code() {
    let (cache, [entry, _], answer) = warm();
    rank(cache.path(), entry.to_str().unwrap()).refused(&["not a WebAssembly component"]);

    fs::set_permissions(entry.parent().unwrap(), Permissions::from_mode(0o777)).unwrap();
    fs::remove_file(&entry).unwrap();
    assert_eq!(rank(cache.path(), "kubelet").ok(), answer);
    assert!(!entry.exists());
    rank(Path::new("/dev/null/cache"), "weighted").ok();
}
