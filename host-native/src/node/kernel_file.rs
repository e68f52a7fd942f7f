//! The few formats of the kernel's text files.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};
use memchr::memmem;
use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use swapwarden_core::base::api::Limit;
use swapwarden_core::base::syntax::decode;
use swapwarden_core::base::text::excerpt;
use swapwarden_core::node::readings::{Pressure, PressureLine};

/// `/proc/zoneinfo` is the longest, at about 100 bytes for each CPU and zone.
const MOST_BYTES: u64 = 16 << 20;
const PAGE: usize = 4096;

/// The last two are a removed cgroup, and a pressure file on a kernel booted with psi=0.
pub(super) fn is_absence(error: Errno) -> bool {
    matches!(error, Errno::NOENT | Errno::NOTDIR | Errno::NODEV | Errno::OPNOTSUPP)
}

/// Where a file is. A cgroup's files are many, so their paths are joined only for an error.
enum Place<'a> {
    At(PathBuf),
    In(&'a Path, &'a CStr),
}

impl Place<'_> {
    fn path(&self) -> PathBuf {
        match self {
            Place::At(path) => path.clone(),
            Place::In(folder, name) => folder.join(OsStr::from_bytes(name.to_bytes())),
        }
    }
}

/// The text of a file. One that is absent reads as empty, and every figure in it as unknown.
pub struct KernelFile<'a> {
    place: Place<'a>,
    /// The text.
    pub text: String,
}

impl<'a> KernelFile<'a> {
    /// Reads a file. It is normal for it to be missing, or for its cgroup to go in mid-read.
    pub fn read(path: PathBuf) -> Result<Self> {
        let mut bytes = Vec::with_capacity(PAGE);
        let outcome = File::open(&path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes));
        KernelFile::new(Place::At(path), outcome.map(|_| &bytes[..]))
    }

    /// Reads the file `name` of an open cgroup, whose path is `folder`; `None` has gone. It is the bulk of
    /// a round, so it spares the kernel the walk of a long path, and the second read that would find the
    /// end: unlike some files in `/proc`, these come whole.
    pub fn read_in(cgroup: Option<BorrowedFd>, folder: &'a Path, name: &'a CStr) -> Result<Self> {
        let (place, mut page) = (Place::In(folder, name), [MaybeUninit::uninit(); PAGE]);
        let flags = OFlags::RDONLY | OFlags::CLOEXEC;
        let file = cgroup.ok_or(Errno::NOENT).and_then(|cgroup| openat(cgroup, name, flags, Mode::empty()));
        match file.and_then(|file| rustix::io::read(file, &mut page)) {
            Ok((_, [])) => KernelFile::read(place.path()),
            outcome => KernelFile::new(place, outcome.map(|(read, _)| &*read).map_err(Into::into)),
        }
    }

    fn new(place: Place<'a>, outcome: io::Result<&[u8]>) -> Result<Self> {
        match outcome {
            Ok(bytes) => Ok(KernelFile { text: decode(bytes).into_owned(), place }),
            Err(error) if Errno::from_io_error(&error).is_some_and(is_absence) => {
                Ok(KernelFile { text: String::new(), place })
            }
            Err(error) => Err(error).with_context(|| place.path().display().to_string()),
        }
    }

    /// An error that names the file and the text at fault.
    pub fn malformed(&self, text: &str, expected: &str) -> Error {
        anyhow!("{}: \"{}\" is not {expected}", self.place.path().display(), excerpt(text, 60))
    }

    /// A word as a count. One that is negative or too large has wrapped, and is unknown.
    pub fn count(&self, word: &str) -> Result<Option<u64>> {
        let digits = word.strip_prefix('-').unwrap_or(word);
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(self.malformed(word, "a number"));
        }
        Ok(word.parse().ok())
    }

    /// A file of one number.
    pub fn number(&self) -> Result<Option<u64>> {
        match self.text.trim() {
            "" => Ok(None),
            word => self.count(word),
        }
    }

    /// A file of one number or `max`.
    pub fn limit(&self) -> Result<Option<Limit>> {
        Ok(if self.text.trim() == "max" { Some(Limit::Unlimited) } else { self.number()?.map(Limit::Bytes) })
    }

    /// From lines of `key value` or `key: value kB`, the values of `keys`.
    pub fn keyed<const N: usize>(&self, keys: [&str; N]) -> Result<[Option<u64>; N]> {
        let mut values = [None; N];
        for (value, key) in values.iter_mut().zip(keys) {
            if let Some(line) = self.line_of(key) {
                *value = self.count(line[key.len() + 1..].split_ascii_whitespace().next().unwrap_or(line))?;
            }
        }
        Ok(values)
    }

    /// Searching for a few keys is several times faster than splitting all of `memory.stat` into lines.
    fn line_of(&self, key: &str) -> Option<&str> {
        let bytes = self.text.as_bytes();
        let is_key = |&start: &usize| {
            (start == 0 || matches!(bytes[start - 1], b'\n' | b'\r'))
                && matches!(bytes.get(start + key.len()), Some(b' ' | b':' | b'\t'))
        };
        self.text[memmem::find_iter(bytes, key).find(is_key)?..].lines().next()
    }

    /// A pressure file.
    pub fn pressure(&self) -> Result<Option<Pressure>> {
        let line = |kind: &str| {
            let Some(line) = self.text.lines().find(|line| line.starts_with(kind)) else {
                return Ok(None);
            };
            let parse = || {
                let mut words = line.split_ascii_whitespace();
                let mut field = |name: &str| words.find_map(|word| word.strip_prefix(name));
                Some(PressureLine {
                    avg10: field("avg10=")?.parse().ok()?,
                    avg60: field("avg60=")?.parse().ok()?,
                    avg300: field("avg300=")?.parse().ok()?,
                    total: field("total=")?.parse().ok()?,
                })
            };
            parse().map(Some).ok_or_else(|| self.malformed(line, "a pressure line"))
        };
        Ok(line("some")?.zip(line("full")?).map(|(some, full)| Pressure { some, full }))
    }
}
