//! Reads the files of many nodes. One that is broken is named, and the rest goes on.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use swapwarden_core::node::input::Inputs;
use swapwarden_core::node::sample::Sample;
use walkdir::WalkDir;

use super::files;
use crate::node::NodeRoot;

/// A node, or the name of what could not be read and why.
pub type Read = Result<Sample, (String, String)>;

const DEEPEST: usize = 3;

/// Hands each node in these files and folders to `take`. A folder with pods and figures of its own stands alone,
/// since a kubelet's config and a cgroup tree do not name their node. All other files are put together.
pub fn read(paths: &[PathBuf], progress: &ProgressBar, take: &mut dyn FnMut(Read)) -> Result<()> {
    let mut together = Inputs::default();
    for path in paths {
        if path != Path::new("-") {
            fs::metadata(path).with_context(|| path.display().to_string())?;
        }
        if !path.is_dir() || path == Path::new("-") {
            add(&mut together, path, progress, take);
            continue;
        }
        let is_inside_a_node = |folder: &Path| {
            folder != path && folder.parent().is_some_and(|parent| NodeRoot::new(parent).exists())
        };
        let walk = WalkDir::new(path).max_depth(DEEPEST).follow_links(true).sort_by_file_name().into_iter();
        let folders =
            walk.filter_entry(|entry| entry.file_type().is_dir() && !is_inside_a_node(entry.path()));
        let folders: Vec<PathBuf> = folders.flatten().map(walkdir::DirEntry::into_path).collect();
        for folder in &folders {
            read_folder(folder, &mut together, progress, take);
        }
    }
    together.assemble_each().for_each(take);
    Ok(())
}

fn read_folder(folder: &Path, together: &mut Inputs, progress: &ProgressBar, take: &mut dyn FnMut(Read)) {
    let mut own = Inputs::default();
    if NodeRoot::new(folder).exists() {
        add(&mut own, folder, progress, take);
    } else {
        let is_data = |path: &PathBuf| {
            path.extension()
                .is_some_and(|ending| ["json", "yaml", "yml"].iter().any(|known| ending == *known))
        };
        let data: Vec<PathBuf> =
            files::files_in(folder).unwrap_or_default().into_iter().filter(is_data).collect();
        progress.inc_length(data.len() as u64);
        data.iter().for_each(|path| add(&mut own, path, progress, take));
    }
    if own.stands_alone() {
        own.assemble_each().for_each(take);
    } else if let Err(error) = together.absorb(own) {
        take(Err((folder.display().to_string(), error.to_string())));
    }
}

fn add(inputs: &mut Inputs, path: &Path, progress: &ProgressBar, take: &mut dyn FnMut(Read)) {
    if let Err(error) = files::add_path(inputs, path) {
        let name = path.display().to_string();
        let reason = format!("{error:#}");
        take(Err((name.clone(), reason.strip_prefix(&format!("{name}: ")).unwrap_or(&reason).into())));
    }
    progress.inc(1);
}
