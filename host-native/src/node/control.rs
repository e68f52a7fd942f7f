//! A limit that the agent puts on one cgroup for a time, with a record of the earlier value.
//!
//! The record is an extended attribute of the cgroup. So any later agent finds it, it needs no disk, and it goes
//! when the cgroup does.

use std::fs::File;
use std::io::Write;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{OFlags, XattrFlags, fgetxattr, getxattr, removexattr, setxattr};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use swapwarden_core::base::api::Limit;

use super::kernel_file::{KernelFile, is_absence};

/// One of a cgroup's files that the agent can lower and put back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Control {
    /// Above it, the cgroup is slowed down.
    Brake,
    /// Above it, the kernel kills in the cgroup.
    Cap,
    /// A frozen cgroup can gain nothing, so it counts as a limit of 0.
    Freeze,
    /// The swap of a whole pod.
    Swap,
}

impl Control {
    /// Those that restrain the cause of a shortage.
    pub const RESTRAINTS: [Control; 3] = [Control::Freeze, Control::Cap, Control::Brake];

    /// Its file.
    pub fn file(self) -> &'static str {
        match self {
            Control::Brake => "memory.high",
            Control::Cap => "memory.max",
            Control::Freeze => "cgroup.freeze",
            Control::Swap => "memory.swap.max",
        }
    }

    fn attribute(self) -> &'static str {
        match self {
            Control::Brake => "user.swapwarden.brake",
            Control::Cap => "user.swapwarden.cap",
            Control::Freeze => "user.swapwarden.freeze",
            Control::Swap => "user.swapwarden.opt-out",
        }
    }

    /// Its record on an open cgroup.
    pub(super) fn record_of(self, cgroup: BorrowedFd) -> Option<Record> {
        Record::parse(|buffer| fgetxattr(cgroup, self.attribute(), buffer))
    }

    /// Its record on the cgroup at this path.
    pub fn record(self, cgroup: &Path) -> Option<Record> {
        Record::parse(|buffer| getxattr(cgroup, self.attribute(), buffer))
    }

    /// Sets it or moves it, unless the cgroup has a lower limit of someone else's. The write blocks while the
    /// kernel reclaims down to the limit.
    pub fn set(self, cgroup: &Path, limit: u64) -> Result<Option<Record>> {
        let current =
            self.read(cgroup)?.with_context(|| format!("the kernel has no {} for it", self.file()))?;
        let under_ours = self.record(cgroup).and_then(|record| record.under(current));
        let bytes = |limit: Limit| if let Limit::Bytes(bytes) = limit { Some(bytes) } else { None };
        let earlier = bytes(under_ours.unwrap_or(current));
        if earlier.is_some_and(|earlier| earlier <= limit) {
            return Ok(None);
        }
        let record = Record { ours: [limit, under_ours.and(bytes(current)).unwrap_or(limit)], earlier };
        setxattr(cgroup, self.attribute(), &serde_json::to_vec(&record)?, XattrFlags::empty())
            .context("it cannot be recorded on the cgroup, which needs Linux 5.7")?;
        self.write(cgroup, Limit::Bytes(limit)).map(|()| Some(record))
    }

    /// Puts the earlier value back, and leaves the record for a write that may still be under way.
    pub fn lift(self, cgroup: &Path, record: Record) -> Result<()> {
        let earlier = self.read(cgroup)?.and_then(|current| record.under(current));
        earlier.map_or(Ok(()), |earlier| self.write(cgroup, earlier))
    }

    /// Puts the earlier value back, and removes the record. A cgroup that has gone needs neither.
    pub fn release(self, cgroup: &Path, record: Record) -> Result<()> {
        self.lift(cgroup, record)?;
        // Without its record, a later limit would pass for the cgroup's own, and stay for good.
        if self.record(cgroup) != Some(record) {
            return Ok(());
        }
        match removexattr(cgroup, self.attribute()) {
            Err(error) if error != Errno::NODATA && !is_absence(error) => {
                Err(error).context("its record cannot be removed")
            }
            _ => Ok(()),
        }
    }

    /// The value in force, if the cgroup has this file.
    pub fn read(self, cgroup: &Path) -> Result<Option<Limit>> {
        let file = KernelFile::read(cgroup.join(self.file()))?;
        match self {
            Control::Freeze => {
                Ok(file.number()?.map(|flag| if flag > 0 { Limit::Bytes(0) } else { Limit::Unlimited }))
            }
            _ => file.limit(),
        }
    }

    /// Writes a value, with no record.
    pub fn write(self, cgroup: &Path, limit: Limit) -> Result<()> {
        let text = match (self, limit) {
            (Control::Freeze, _) => u8::from(limit != Limit::Unlimited).to_string(),
            (_, Limit::Bytes(bytes)) => bytes.to_string(),
            (_, Limit::Unlimited) => "max".into(),
        };
        // From Linux 6.16, this leaves the reclaim to the cgroup's own processes.
        let flags = OFlags::NONBLOCK.bits().cast_signed();
        let file =
            File::options().write(true).truncate(true).custom_flags(flags).open(cgroup.join(self.file()));
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("{} cannot be written", self.file()))
    }
}

/// What the agent has done to one control of a cgroup.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The value that it writes now, and the one that it wrote last. It can die between the record and the write.
    ours: [u64; 2],
    /// `None` is no limit.
    earlier: Option<u64>,
}

impl Record {
    fn parse(read: impl FnOnce(&mut [u8]) -> Result<usize, Errno>) -> Option<Record> {
        let mut buffer = [0; 128];
        let length = read(&mut buffer).ok()?;
        serde_json::from_slice(&buffer[..length]).ok()
    }

    /// The earlier value, if `current` is the agent's and not one that someone else has written since.
    pub(super) fn under(&self, current: Limit) -> Option<Limit> {
        self.ours
            .map(Limit::Bytes)
            .contains(&current)
            .then(|| self.earlier.map_or(Limit::Unlimited, Limit::Bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::Control::{Brake, Freeze};
    use super::*;

    fn release(cgroup: &Path) {
        Brake.release(cgroup, Brake.record(cgroup).unwrap()).unwrap();
    }

    fn cgroup_with(high: &str) -> (tempfile::TempDir, impl Fn() -> String) {
        let cgroup = tempfile::tempdir().unwrap();
        let file = cgroup.path().join(Brake.file());
        std::fs::write(&file, high).unwrap();
        (cgroup, move || std::fs::read_to_string(&file).unwrap())
    }

    #[test]
    fn the_earlier_value_comes_back_however_often_the_brake_has_moved() {
        for earlier in ["max", "900"] {
            let (cgroup, high) = cgroup_with(earlier);
            for limit in [500, 400, 600] {
                Brake.set(cgroup.path(), limit).unwrap();
                assert_eq!(high(), limit.to_string());
            }
            release(cgroup.path());
            assert_eq!((high(), Brake.record(cgroup.path())), (earlier.into(), None));
        }
    }

    #[test]
    fn a_write_that_returns_late_leaves_the_next_brakes_record() {
        let (cgroup, high) = cgroup_with("max");
        let late = Brake.set(cgroup.path(), 500).unwrap().unwrap();
        Brake.release(cgroup.path(), late).unwrap();
        Brake.set(cgroup.path(), 400).unwrap();
        Brake.release(cgroup.path(), late).unwrap();
        release(cgroup.path());
        assert_eq!(high(), "max");
    }

    #[test]
    fn what_someone_else_has_written_is_left_alone_or_becomes_the_earlier_value() {
        let (cgroup, high) = cgroup_with("300");
        assert_eq!((Brake.set(cgroup.path(), 500).unwrap(), high()), (None, "300".into()));
        let record = Brake.set(cgroup.path(), 200).unwrap().unwrap();
        std::fs::write(cgroup.path().join(Brake.file()), "100").unwrap();
        Brake.release(cgroup.path(), record).unwrap();
        assert_eq!(high(), "100");

        Brake.set(cgroup.path(), 50).unwrap();
        std::fs::write(cgroup.path().join(Brake.file()), "700").unwrap();
        Brake.set(cgroup.path(), 50).unwrap();
        release(cgroup.path());
        assert_eq!(high(), "700");
    }

    #[test]
    fn only_what_the_agent_froze_is_thawed() {
        let cgroup = tempfile::tempdir().unwrap();
        let (path, file) = (cgroup.path(), cgroup.path().join(Freeze.file()));
        std::fs::write(&file, "0\n").unwrap();
        let record = Freeze.set(path, 0).unwrap().unwrap();
        assert_eq!(std::fs::read_to_string(&file).unwrap(), "1");
        Freeze.release(path, record).unwrap();
        assert_eq!(std::fs::read_to_string(&file).unwrap(), "0");
        std::fs::write(&file, "1\n").unwrap();
        assert_eq!(Freeze.set(path, 0).unwrap(), None);
    }
}
