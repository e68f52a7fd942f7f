//! A brake on one cgroup: its `memory.high`, and a record of the earlier value.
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

const ATTRIBUTE: &str = "user.swapwarden.brake";
const HIGH: &str = "memory.high";

/// What the agent has done to a cgroup.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The value that it writes now, and the one that it wrote last. It can die between the record and the write.
    ours: [u64; 2],
    /// `None` is no limit.
    earlier: Option<u64>,
}

impl Record {
    /// The record of an open cgroup.
    pub(super) fn of(cgroup: BorrowedFd) -> Option<Record> {
        Record::parse(|buffer| fgetxattr(cgroup, ATTRIBUTE, buffer))
    }

    /// The record of the cgroup at this path.
    pub fn at(cgroup: &Path) -> Option<Record> {
        Record::parse(|buffer| getxattr(cgroup, ATTRIBUTE, buffer))
    }

    fn parse(read: impl FnOnce(&mut [u8]) -> Result<usize, Errno>) -> Option<Record> {
        let mut buffer = [0; 128];
        let length = read(&mut buffer).ok()?;
        serde_json::from_slice(&buffer[..length]).ok()
    }

    /// The earlier value, if `high` is the agent's and not one that someone else has written since.
    pub(super) fn under(&self, high: Limit) -> Option<Limit> {
        self.ours
            .map(Limit::Bytes)
            .contains(&high)
            .then(|| self.earlier.map_or(Limit::Unlimited, Limit::Bytes))
    }

    /// Puts the earlier value back, and leaves the record for a write that may still be under way.
    pub fn lift(&self, cgroup: &Path) -> Result<()> {
        let earlier = read_high(cgroup)?.and_then(|high| self.under(high));
        earlier.map_or(Ok(()), |earlier| write_high(cgroup, earlier))
    }

    /// Puts the earlier value back, and removes the record. A cgroup that has gone needs neither.
    pub fn release(&self, cgroup: &Path) -> Result<()> {
        self.lift(cgroup)?;
        // Without its record, a later brake would pass for the cgroup's own limit, and stay for good.
        if Record::at(cgroup) != Some(*self) {
            return Ok(());
        }
        match removexattr(cgroup, ATTRIBUTE) {
            Err(error) if error != Errno::NODATA && !is_absence(error) => {
                Err(error).context("its record cannot be removed")
            }
            _ => Ok(()),
        }
    }
}

/// Sets a brake or moves it, unless the cgroup has a lower limit of someone else's. The write blocks while the
/// kernel reclaims down to the limit.
pub fn set(cgroup: &Path, limit: u64) -> Result<Option<Record>> {
    let high = read_high(cgroup)?.context("the kernel has no memory.high for it")?;
    let under_ours = Record::at(cgroup).and_then(|record| record.under(high));
    let bytes = |limit: Limit| if let Limit::Bytes(bytes) = limit { Some(bytes) } else { None };
    let earlier = bytes(under_ours.unwrap_or(high));
    if earlier.is_some_and(|earlier| earlier <= limit) {
        return Ok(None);
    }
    let record = Record { ours: [limit, under_ours.and(bytes(high)).unwrap_or(limit)], earlier };
    setxattr(cgroup, ATTRIBUTE, &serde_json::to_vec(&record)?, XattrFlags::empty())
        .context("the brake cannot be recorded on the cgroup, which needs Linux 5.7")?;
    write_high(cgroup, Limit::Bytes(limit)).map(|()| Some(record))
}

fn read_high(cgroup: &Path) -> Result<Option<Limit>> {
    KernelFile::read(cgroup.join(HIGH))?.limit()
}

fn write_high(cgroup: &Path, limit: Limit) -> Result<()> {
    let text = if let Limit::Bytes(bytes) = limit { bytes.to_string() } else { "max".into() };
    // From Linux 6.16, this leaves the reclaim to the cgroup's own processes.
    let flags = OFlags::NONBLOCK.bits().cast_signed();
    let file = File::options().write(true).truncate(true).custom_flags(flags).open(cgroup.join(HIGH));
    file.and_then(|mut file| file.write_all(text.as_bytes())).context("memory.high cannot be written")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cgroup_with(high: &str) -> (tempfile::TempDir, impl Fn() -> String) {
        let cgroup = tempfile::tempdir().unwrap();
        let file = cgroup.path().join(HIGH);
        std::fs::write(&file, high).unwrap();
        (cgroup, move || std::fs::read_to_string(&file).unwrap())
    }

    #[test]
    fn the_earlier_value_comes_back_however_often_the_brake_has_moved() {
        for earlier in ["max", "900"] {
            let (cgroup, high) = cgroup_with(earlier);
            for limit in [500, 400, 600] {
                set(cgroup.path(), limit).unwrap();
                assert_eq!(high(), limit.to_string());
            }
            Record::at(cgroup.path()).unwrap().release(cgroup.path()).unwrap();
            assert_eq!((high(), Record::at(cgroup.path())), (earlier.into(), None));
        }
    }

    #[test]
    fn a_write_that_returns_late_leaves_the_next_brakes_record() {
        let (cgroup, high) = cgroup_with("max");
        let late = set(cgroup.path(), 500).unwrap().unwrap();
        late.release(cgroup.path()).unwrap();
        set(cgroup.path(), 400).unwrap();
        late.release(cgroup.path()).unwrap();
        Record::at(cgroup.path()).unwrap().release(cgroup.path()).unwrap();
        assert_eq!(high(), "max");
    }

    #[test]
    fn what_someone_else_has_written_is_left_alone_or_becomes_the_earlier_value() {
        let (cgroup, high) = cgroup_with("300");
        assert_eq!((set(cgroup.path(), 500).unwrap(), high()), (None, "300".into()));
        let record = set(cgroup.path(), 200).unwrap().unwrap();
        std::fs::write(cgroup.path().join(HIGH), "100").unwrap();
        record.release(cgroup.path()).unwrap();
        assert_eq!(high(), "100");

        set(cgroup.path(), 50).unwrap();
        std::fs::write(cgroup.path().join(HIGH), "700").unwrap();
        set(cgroup.path(), 50).unwrap().unwrap().release(cgroup.path()).unwrap();
        assert_eq!(high(), "700");
    }
}
