//! Finds and loads policies. A built-in and a file take the same path from their bytes on.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, anyhow, bail, ensure};
use swapwarden_core::decide::config::DEFAULT_POLICY;
use swapwarden_core::decide::policy::Policy;

use super::limited::read_limited;
use crate::sandbox::{self, Sandboxed};

macro_rules! built_ins {
    ($($name:literal),*) => {
        [$(($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm")))),*]
    };
}

/// Each built-in policy's name and component.
pub const BUILT_INS: [(&str, &[u8]); 5] =
    built_ins!["kubelet", "accessible-swap", "memory-first", "swap-signal", "weighted"];

/// A policy's bytes, not yet compiled.
#[derive(Clone, Debug, PartialEq)]
pub struct PolicyFile {
    /// Its name or path, for messages.
    pub origin: String,
    /// The component.
    pub bytes: Cow<'static, [u8]>,
}

impl PolicyFile {
    /// A built-in policy by its name, else a file by its path from `base`.
    pub fn find(name_or_path: &str, base: &Path) -> Result<PolicyFile> {
        if let Some(&(name, bytes)) = BUILT_INS.iter().find(|(name, _)| *name == name_or_path) {
            return Ok(PolicyFile { origin: name.into(), bytes: bytes.into() });
        }
        let path = base.join(name_or_path);
        if !name_or_path.contains(['/', '.']) && !path.exists() {
            bail!(
                "unknown policy {name_or_path}: give a .wasm file or one of {}",
                BUILT_INS.map(|(name, _)| name).join(", ")
            );
        }
        Ok(PolicyFile {
            origin: path.display().to_string(),
            bytes: read_limited(&path, sandbox::MAX_COMPONENT_BYTES)?.into(),
        })
    }

    /// The built-in default.
    pub fn default_policy() -> Result<PolicyFile> {
        PolicyFile::find(DEFAULT_POLICY, Path::new(""))
    }

    /// Refuses the file unless it has the digest that the operator pinned.
    pub fn pinned(self, pin: Option<&str>) -> Result<PolicyFile> {
        if let Some(pin) = pin {
            let digest = sandbox::digest(&self.bytes);
            ensure!(
                digest.eq_ignore_ascii_case(pin),
                "{}: its sha256 is {digest}, and the config pins {pin}",
                self.origin
            );
        }
        Ok(self)
    }

    /// Compiles it and asks it what it is.
    pub fn load(&self) -> Result<Policy> {
        self.load_with(Sandboxed::compile)
    }

    /// As [`load`](Self::load), with another way to compile.
    pub fn load_with(&self, compile: fn(&[u8]) -> Result<Sandboxed>) -> Result<Policy> {
        let component = compile(&self.bytes).with_context(|| self.origin.clone())?;
        Policy::describe(Arc::new(component)).map_err(|cause| anyhow!("{}: {cause}", self.origin))
    }
}

/// Every built-in policy.
pub fn load_built_ins() -> Result<Vec<Policy>> {
    let files = BUILT_INS.iter().map(|(name, _)| PolicyFile::find(name, Path::new("")));
    load_all(&files.collect::<Result<Vec<PolicyFile>>>()?)
}

/// Loads policies side by side, each distinct one once. Unless they are cached, that is most of a
/// command's time.
pub fn load_all(files: &[PolicyFile]) -> Result<Vec<Policy>> {
    thread::scope(|scope| {
        let first_like =
            |file: &PolicyFile| files.iter().position(|other| other.bytes == file.bytes).unwrap_or(0);
        let jobs = files
            .iter()
            .enumerate()
            .map(|(index, file)| (first_like(file) == index).then(|| scope.spawn(|| file.load())));
        let mut loaded: Vec<Policy> = Vec::new();
        for (file, job) in files.iter().zip(jobs.collect::<Vec<_>>()) {
            let policy = match job {
                Some(job) => {
                    job.join().map_err(|_| anyhow!("{}: the compiler failed on it", file.origin))??
                }
                None => loaded[first_like(file)].clone(),
            };
            loaded.push(policy);
        }
        Ok(loaded)
    })
}
