//! The files of one cgroup.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use anyhow::{Context, Result};
use rustix::fs::{CWD, FileType, Mode, OFlags, RawDir, fstat, openat};
use swapwarden_core::base::api::Limit;
use swapwarden_core::node::readings::{BrakeReading, Counters};

use crate::node::control::Control;
use crate::node::kernel_file::{KernelFile, is_absence};

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);
/// crun runs a container in a child cgroup of this name, and sets its limits there.
pub const RUNTIME_LEAF: &str = "container";
/// A cgroup with more memory than this is taken to hold a process, which saves a read.
const NEARLY_EMPTY: u64 = 1 << 20;

/// Held open, so that all its figures are of one cgroup even if another takes its name.
pub struct Cgroup {
    path: PathBuf,
    /// `None` if it has just gone. It then has no figures and no children.
    folder: Option<OwnedFd>,
}

impl Cgroup {
    pub fn open(path: PathBuf) -> Result<Cgroup> {
        Cgroup::new(openat(CWD, &path, FOLDER, Mode::empty()), path)
    }

    pub fn child(&self, name: &str) -> Result<Option<Cgroup>> {
        let Some(folder) = &self.folder else { return Ok(None) };
        let child = Cgroup::new(openat(folder, name, FOLDER, Mode::empty()), self.path.join(name))?;
        Ok(child.folder.is_some().then_some(child))
    }

    fn new(opened: rustix::io::Result<OwnedFd>, path: PathBuf) -> Result<Cgroup> {
        let folder = match opened {
            Err(error) if is_absence(error) => None,
            opened => Some(opened.with_context(|| path.display().to_string())?),
        };
        Ok(Cgroup { path, folder })
    }

    /// Each child's name and path. `fs::read_dir` would allocate for each of a cgroup's 70 files.
    pub fn children(self) -> Vec<(String, PathBuf)> {
        let Some(folder) = self.folder else { return Vec::new() };
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let (mut entries, mut children) = (RawDir::new(folder, &mut buffer), Vec::new());
        while let Some(Ok(entry)) = entries.next() {
            // Not every file system that can hold a copy tells an entry's type.
            if matches!(entry.file_type(), FileType::Directory | FileType::Unknown)
                && let Ok(name) = entry.file_name().to_str()
                && !matches!(name, "." | "..")
            {
                children.push((name.to_owned(), self.path.join(name)));
            }
        }
        children
    }

    fn file(&self, name: &'static CStr) -> Result<KernelFile<'_>> {
        KernelFile::read_in(self.folder.as_ref().map(AsFd::as_fd), &self.path, name)
    }

    pub fn is_populated(&self) -> Result<Option<bool>> {
        let [populated] = self.file(c"cgroup.events")?.keyed(["populated"])?;
        Ok(populated.map(|flag| flag > 0))
    }

    pub fn counters_with_stall(&self) -> Result<Counters> {
        Ok(Counters {
            memory_pressure: self.file(c"memory.pressure")?.pressure()?,
            io_pressure: self.file(c"io.pressure")?.pressure()?,
            ..self.counters()?
        })
    }

    pub fn pod_counters(&self) -> Result<Counters> {
        let [cpu_micros] = self.file(c"cpu.stat")?.keyed(["usage_usec"])?;
        Ok(Counters {
            cpu_millis: cpu_micros.map(|micros| micros / 1000),
            populated: self.is_populated()?,
            memory_min: self.memory_min()?,
            ..self.counters_with_stall()?
        })
    }

    fn memory_min(&self) -> Result<Option<u64>> {
        let min = self.file(c"memory.min")?.limit()?;
        Ok(min.map(Limit::most).filter(|&bytes| bytes > 0))
    }

    /// For a container, with the limits that bind its processes. Its `memory.min` holds only below its pod's.
    pub fn container_counters(&self, pod: &Counters) -> Result<Counters> {
        let mut counters = self.counters()?;
        if pod.memory_min.is_some() {
            counters.memory_min = self.memory_min()?.min(pod.memory_min);
        }
        if counters.memory < Some(NEARLY_EMPTY) {
            counters.populated = self.is_populated()?;
        }
        if counters.populated == Some(false) {
            // They bind nothing.
            (counters.memory_limit, counters.swap_limit) = (None, None);
        } else if let Some(leaf) = self.child(RUNTIME_LEAF)? {
            counters.memory_limit = tighter(counters.memory_limit, leaf.memory_limit()?.0);
            counters.swap_limit = tighter(counters.swap_limit, leaf.swap_limit()?);
        }
        Ok(counters)
    }

    /// The swap limit of [`container_counters`](Self::container_counters) alone.
    pub fn container_swap_limit(&self) -> Result<Option<Limit>> {
        let of_leaf = self.child(RUNTIME_LEAF)?.map(|leaf| leaf.swap_limit()).transpose()?;
        Ok(tighter(self.swap_limit()?, of_leaf.flatten()))
    }

    fn swap_limit(&self) -> Result<Option<Limit>> {
        self.file(c"memory.swap.max")?.limit()
    }

    /// The limit that it has of its own, and the agent's brake.
    fn memory_limit(&self) -> Result<(Option<Limit>, Option<BrakeReading>)> {
        let (max, high) = (self.file(c"memory.max")?.limit()?, self.file(c"memory.high")?.limit()?);
        // The agent's own value, and the one under it.
        let ours = |control: Control, current: Option<Limit>| {
            let Limit::Bytes(bytes) = current? else { return None };
            Some((bytes, control.record_of(self.folder.as_ref()?.as_fd())?.under(Limit::Bytes(bytes))?))
        };
        let Some((limit, earlier)) = ours(Control::Brake, high) else {
            return Ok((tighter(max, high), None));
        };
        let ([hits], cap) = (self.file(c"memory.events")?.keyed(["high"])?, ours(Control::Cap, max));
        let is_frozen = self.file(c"cgroup.freeze")?.number()? == Some(1);
        let brake = BrakeReading {
            limit,
            hits: hits.unwrap_or(0),
            cap: cap.map(|(cap, _)| cap),
            frozen: ours(Control::Freeze, is_frozen.then_some(Limit::Bytes(0))).is_some(),
        };
        Ok((tighter(cap.map(|(_, earlier)| earlier).or(max), Some(earlier)), Some(brake)))
    }

    pub fn ram_and_swap(&self) -> Result<u64> {
        let sizes = [self.file(c"memory.current")?.number()?, self.file(c"memory.swap.current")?.number()?];
        Ok(sizes.into_iter().flatten().fold(0, u64::saturating_add))
    }

    /// What it takes of RAM and swap. Most cgroups at the top are empty, and cost one read.
    pub fn committed(&self) -> Result<Option<u64>> {
        match self.file(c"memory.current")?.number()? {
            None | Some(0) => Ok(None),
            Some(_) => Ok(self.counters()?.committed()),
        }
    }

    pub fn counters(&self) -> Result<Counters> {
        let memory = self.file(c"memory.current")?.number()?;
        let swap = self.file(c"memory.swap.current")?.number()?;
        let keys = [
            "anon",
            "shmem",
            "unevictable",
            "active_file",
            "inactive_file",
            "swapcached",
            "workingset_refault_anon",
            "workingset_refault_file",
            "pgmajfault",
            "slab_reclaimable",
            "hugetlb",
        ];
        let [
            anon,
            shmem,
            unevictable,
            active_file,
            inactive_file,
            swap_cached,
            anon_refaults,
            file_refaults,
            major_faults,
            reclaimable_slab,
            hugetlb,
        ] = self.file(c"memory.stat")?.keyed(keys)?;
        let (memory_limit, brake) = self.memory_limit()?;
        Ok(Counters {
            identity: self.folder.as_ref().and_then(|folder| Some(fstat(folder).ok()?.st_ino)),
            memory,
            working_set: memory.map(|memory| memory.saturating_sub(inactive_file.unwrap_or(0))),
            anon,
            shmem,
            unevictable,
            page_cache: active_file
                .zip(inactive_file)
                .and_then(|(active, inactive)| active.checked_add(inactive)),
            reclaimable_slab,
            hugetlb,
            swap_cached,
            memory_limit,
            brake,
            swap,
            swap_limit: self.swap_limit()?,
            anon_refaults,
            file_refaults,
            major_faults,
            ..Counters::default()
        })
    }
}

fn tighter(one: Option<Limit>, other: Option<Limit>) -> Option<Limit> {
    match (one, other) {
        (Some(Limit::Bytes(one)), Some(Limit::Bytes(other))) => Some(Limit::Bytes(one.min(other))),
        (_, bytes @ Some(Limit::Bytes(_))) => bytes,
        _ => one,
    }
}
