//! Keeps compiled policies in `swapwarden/compiled`, below `XDG_CACHE_HOME` or `~/.cache`.
//!
//! An entry is run as machine code, so it is believed only if nobody but this user can write it or its folder.
//! Whatever is wrong with the cache costs a compilation and nothing else.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Mode, OFlags, openat};
use rustix::process::geteuid;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use wasmtime::component::Component;

use super::engine::{MachineCode, engine};
use super::limited::take;

/// Each build of a policy is a new entry of about half a MiB.
const MOST_ENTRIES: usize = 32;
const MOST_ENTRY_BYTES: usize = 64 << 20;
const SEAL_BYTES: usize = 32;

/// The policy with this digest, from the cache or else from `compile`.
pub fn load_or(digest: &str, compile: impl FnOnce() -> Result<MachineCode>) -> Result<Component> {
    let mut settings = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), engine()?.precompile_compatibility_hash()).hash(&mut settings);
    let name = format!("{digest}-{:016x}", settings.finish());
    let folder = folder();
    if let Some(cached) = folder.as_ref().and_then(|folder| read(folder, &name).ok()?.load().ok()) {
        return Ok(cached);
    }
    let code = compile()?;
    // A read-only home or a full disk is no reason to fail.
    let _ = folder.map(|folder| write(&folder, &name, &code));
    code.load()
}

fn folder() -> Option<PathBuf> {
    let stated = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let usual = || Some(env::home_dir()?.join(".cache")).filter(|path| path.is_absolute());
    Some(stated.or_else(usual)?.join("swapwarden/compiled"))
}

/// It judges the open file, so nothing can take its place between the check and the use.
fn private(file: File) -> Result<File> {
    let metadata = file.metadata()?;
    ensure!(metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o022 == 0, "others can write it");
    Ok(file)
}

fn open_folder(folder: &Path) -> Result<File> {
    private(rustix::fs::open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?.into())
}

/// Covers the name too, so that one policy's entry cannot pass for another's.
fn seal(name: &str, code: &[u8]) -> [u8; SEAL_BYTES] {
    Sha256::new().chain_update(name).chain_update(code).finalize().into()
}

fn read(folder: &Path, name: &str) -> Result<MachineCode> {
    // A pipe of that name must not block.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let entry = private(openat(open_folder(folder)?, name, flags, Mode::empty())?.into())?;
    let mut code = take(entry, MOST_ENTRY_BYTES)?;
    let stated = code.split_off(code.len().checked_sub(SEAL_BYTES).context("it is cut off")?);
    ensure!(stated == seal(name, &code), "it is damaged");
    Ok(MachineCode(code))
}

fn write(folder: &Path, name: &str, MachineCode(code): &MachineCode) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    open_folder(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(code)?;
    draft.write_all(&seal(name, code))?;
    draft.persist(folder.join(name))?;
    Ok(drop_oldest(folder)?)
}

fn drop_oldest(folder: &Path) -> io::Result<()> {
    let mut entries: Vec<fs::DirEntry> = fs::read_dir(folder)?.flatten().collect();
    entries.sort_by_cached_key(|entry| entry.metadata().and_then(|metadata| metadata.modified()).ok());
    entries.iter().rev().skip(MOST_ENTRIES).try_for_each(|entry| fs::remove_file(entry.path()))
}
