//! The cgroups outside the pods that hold one service each.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use swapwarden_core::decide::guard::is_vital;
use swapwarden_core::node::readings::Counters;

use super::NodeRoot;
use super::cgroups::files::Cgroup;
use super::cgroups::{MOUNT, children, kubepods};
use super::control::Control;

/// A smaller daemon causes no shortage, and costs only two reads.
const SMALLEST_BYTES: u64 = 16 << 20;
const DEEPEST: usize = 4;

/// Each one's path below the root of the tree, and its folder. They lie in systemd's slices or, on a node without
/// systemd, one level below the top.
pub fn find(root: &NodeRoot) -> Vec<(String, PathBuf)> {
    let (mut found, pods) = (Vec::new(), kubepods(root));
    let mut open = vec![(String::new(), root.path(MOUNT), 1)];
    while let Some((parent, folder, depth)) = open.pop() {
        for (name, path) in children(&folder).filter(|(_, path)| Some(path) != pods.as_ref()) {
            let is_group = name.ends_with(".slice") || (depth == 1 && !name.contains('.'));
            if is_group && depth < DEEPEST {
                open.push((format!("{parent}{name}/"), path, depth + 1));
            } else if depth > 1 && !pods.as_ref().is_some_and(|pods| pods.starts_with(&path)) {
                found.push((format!("{parent}{name}"), path));
            }
        }
    }
    found
}

/// The figures of those that are large or braked. One that cannot be read is left out.
pub fn read(root: &NodeRoot) -> BTreeMap<String, Counters> {
    let notable = find(root).into_iter().filter_map(|(name, path)| {
        let cgroup = Cgroup::open(path.clone()).ok()?;
        let matters = cgroup.ram_and_swap().ok()? >= SMALLEST_BYTES || Control::Brake.record(&path).is_some();
        Some((name, matters.then(|| cgroup.counters())?.ok()?))
    });
    notable.collect()
}

/// A program in the cgroup that must never be slowed down, whatever its unit is called. `cgroup.procs` would not
/// do: in a container it shows every process of the host as 0.
pub fn vital_program(root: &NodeRoot, cgroup: &str) -> Option<String> {
    fs::read_dir(root.path("proc")).ok()?.flatten().find_map(|process| {
        let read = |file: &str| fs::read_to_string(process.path().join(file)).ok();
        let name = read("comm")?.trim().to_owned();
        let membership = (process.file_name() == "1" || is_vital(&name)).then(|| read("cgroup"))??;
        // Seen from a container, the path first climbs out of the container's own cgroup.
        let own =
            membership.lines().find_map(|line| line.strip_prefix("0::"))?.trim_start_matches(['/', '.']);
        Path::new(own).starts_with(cgroup).then_some(name)
    })
}
