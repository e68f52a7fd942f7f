//! Reads INPUT: files, folders and standard input.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail};
use swapwarden_core::base::syntax::MAX_FILE_BYTES;
use swapwarden_core::node::input::{FileError, Inputs};

use crate::node::NodeRoot;
use crate::sandbox::limited::{read_limited, take};

/// Where installers leave the kubelet's config, below a node's root.
const KUBELET_FOLDERS: [&str; 3] = ["etc/kubernetes", "etc/kubernetes/kubelet", "var/lib/kubelet"];
const MAX_KUBELET_FILE_BYTES: usize = 4 << 20;

/// Adds a file, a folder or `-`. Returns notes on data files in a folder that were passed over.
pub fn add_path(inputs: &mut Inputs, path: &Path) -> Result<Vec<String>> {
    if path.is_dir() && path != Path::new("-") {
        return add_folder(inputs, path);
    }
    let (origin, bytes) = match path.to_str() {
        Some("-") => ("standard input".into(), take(io::stdin(), MAX_FILE_BYTES).context("standard input")?),
        _ => (path.display().to_string(), read_limited(path, MAX_FILE_BYTES)?),
    };
    inputs.add_file(&origin, &bytes).context(origin)?;
    Ok(Vec::new())
}

fn add_folder(inputs: &mut Inputs, folder: &Path) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    let mut found = false;
    for path in files_in(folder).with_context(|| folder.display().to_string())? {
        let origin = path.display().to_string();
        let extension = path.extension().and_then(|extension| extension.to_str());
        let is_data = is_named_as_data(&path);
        let bytes = match read_limited(&path, MAX_FILE_BYTES) {
            Err(_) if !is_data => continue,
            read => read?,
        };
        match inputs.add_file(&origin, &bytes) {
            Ok(()) => found = true,
            // What a failed `kubectl ... > pods.json` leaves behind.
            Err(error)
                if extension == Some("json")
                    && bytes.len() < 16
                    && !bytes.iter().any(|byte| b"}]".contains(byte)) =>
            {
                bail!("{origin}: {error}")
            }
            Err(FileError::Unrelated(cause)) => {
                notes.extend(is_data.then(|| format!("passed over {origin}: {cause}")))
            }
            Err(error @ FileError::Broken(_)) => bail!("{origin}: {error}"),
        }
    }
    for path in KUBELET_FOLDERS.iter().flat_map(|below| files_in(&folder.join(below)).unwrap_or_default()) {
        // These folders also hold keys that only root may read.
        let Ok(bytes) = read_limited(&path, MAX_KUBELET_FILE_BYTES) else { continue };
        if let Err(error @ FileError::Broken(_)) =
            inputs.add_kubelet_file(&path.display().to_string(), &bytes)
        {
            bail!("{}: {error}", path.display());
        }
    }
    let root = NodeRoot::new(folder);
    if root.exists() {
        let origin = folder.display().to_string();
        inputs.add_tree(&origin, root.read()?).context(origin)?;
    } else if !found {
        let passed_over = notes.first().map_or(String::new(), |note| format!("; {note}"));
        bail!(
            "{}: the folder has no pods, nodes, summary, kubelet config or capture{passed_over}",
            folder.display()
        );
    }
    Ok(notes)
}

/// A file is known by its content. Its name only decides whether one that is unrelated is worth a word.
pub fn is_named_as_data(path: &Path) -> bool {
    matches!(path.extension().and_then(|extension| extension.to_str()), Some("json" | "yaml" | "yml"))
}

/// The regular files of a folder, in order, without hidden ones such as editors' backups.
pub fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.path().is_file() && !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}
