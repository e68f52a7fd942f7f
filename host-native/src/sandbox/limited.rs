//! Reads a file whole, up to a limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// A whole file, or an error as soon as it proves larger than `limit`.
pub fn read_limited(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let read = || {
        let file = File::open(path)?;
        ensure!(file.metadata()?.len() <= limit as u64, too_large(limit));
        take(file, limit)
    };
    read().with_context(|| path.display().to_string())
}

/// Likewise, all of a stream.
pub fn take(source: impl Read, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, too_large(limit));
    Ok(bytes)
}

fn too_large(limit: usize) -> String {
    format!("the file is larger than the limit of {} MiB", limit >> 20)
}
