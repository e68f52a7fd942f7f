//! Reads the files of many nodes. One that is broken is named, and the rest goes on.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result};
use indicatif::ProgressBar;
use swapwarden_core::node::input::{FileError, Inputs};
use swapwarden_core::node::sample::Sample;
use walkdir::{DirEntry, WalkDir};

use super::files;
use crate::node::NodeRoot;

/// A node, or the name of what could not be read and why.
pub type Read = Result<Sample, (String, String)>;

/// Deeper folders are named as unread.
const DEEPEST: usize = 32;

/// Hands each node in these files and folders to `take`. A folder with pods and figures of its own stands alone,
/// since a kubelet's config and a cgroup tree do not name their node. All other files are put together.
pub fn read(paths: &[PathBuf], progress: &ProgressBar, take: &mut dyn FnMut(Read)) -> Result<()> {
    let mut together = Inputs::default();
    for path in paths {
        if path != Path::new("-") {
            fs::metadata(path).with_context(|| path.display().to_string())?;
        }
        if !path.is_dir() || path == Path::new("-") {
            add(&mut together, path, progress, take, false);
            continue;
        }
        let is_inside_a_node = |folder: &Path| {
            folder != path && folder.parent().is_some_and(|parent| NodeRoot::new(parent).exists())
        };
        let is_hidden =
            |entry: &DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        let walk =
            WalkDir::new(path).max_depth(DEEPEST + 1).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| {
            entry.file_type().is_dir() && !is_hidden(entry) && !is_inside_a_node(entry.path())
        }) {
            match entry {
                Ok(entry) if entry.depth() > DEEPEST => take(Err((
                    entry.path().display().to_string(),
                    format!("it lies more than {DEEPEST} folders deep"),
                ))),
                Ok(entry) => read_folder(entry.path(), &mut together, progress, take),
                Err(error) => {
                    take(Err((error.path().unwrap_or(path).display().to_string(), error.to_string())))
                }
            }
        }
    }
    together.assemble_each().for_each(take);
    Ok(())
}

fn read_folder(folder: &Path, together: &mut Inputs, progress: &ProgressBar, take: &mut dyn FnMut(Read)) {
    let mut own = Inputs::default();
    if NodeRoot::new(folder).exists() {
        add(&mut own, folder, progress, take, false);
    } else {
        let paths = files::files_in(folder).unwrap_or_default();
        progress.inc_length(paths.len() as u64);
        for path in &paths {
            // A script or a note may lie beside the data.
            add(&mut own, path, progress, take, !files::is_named_as_data(path));
        }
    }
    if own.stands_alone() {
        own.assemble_each().for_each(take);
    } else if let Err(error) = together.absorb(own) {
        take(Err((folder.display().to_string(), error.to_string())));
    }
}

fn add(
    inputs: &mut Inputs,
    path: &Path,
    progress: &ProgressBar,
    take: &mut dyn FnMut(Read),
    may_be_unrelated: bool,
) {
    let is_passed_over =
        |error: &Error| may_be_unrelated && matches!(error.downcast_ref(), Some(FileError::Unrelated(_)));
    if let Some(error) = files::add_path(inputs, path).err().filter(|error| !is_passed_over(error)) {
        let name = path.display().to_string();
        let reason = format!("{error:#}");
        take(Err((name.clone(), reason.strip_prefix(&format!("{name}: ")).unwrap_or(&reason).into())));
    }
    progress.inc(1);
}
