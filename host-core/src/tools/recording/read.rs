//! Bytes to rounds.

use std::io::{ErrorKind, Read};
use std::iter::Enumerate;
use std::rc::Rc;
use std::str::Lines;

use flate2::bufread::GzDecoder;
use k8s_openapi::DeepMerge;
use serde_json::Value;

use super::{Header, KIND, Round};
use crate::base::syntax::{MAX_FILE_BYTES, decode, typed};
use crate::base::text::excerpt;
use crate::base::units::Size;
use crate::node::input::capture::check_version;
use crate::node::sample::PodSample;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const LONGEST_HEADER: usize = 1 << 20;

/// A recording, unpacked.
pub struct Recording {
    text: String,
    cut_off: bool,
}

impl Recording {
    /// Whether a file begins as a recording does, for a host that takes other files too.
    pub fn is_likely(bytes: &[u8]) -> bool {
        let start = decode(&bytes[..bytes.len().min(LONGEST_HEADER)]);
        let first =
            start.trim_start().lines().next().and_then(|line| serde_json::from_str::<Value>(line).ok());
        bytes.starts_with(&GZIP_MAGIC) || first.is_some_and(|header| header["kind"] == KIND)
    }

    /// Opens a recording, compressed or not. One that was cut off ends at its last whole round.
    pub fn open(bytes: &[u8]) -> Result<Recording, String> {
        let (mut text, mut cut_off) = if bytes.starts_with(&GZIP_MAGIC) {
            let (unpacked, cut_off) = unpack(bytes)?;
            (decode(&unpacked).into_owned(), cut_off)
        } else {
            (decode(bytes).into_owned(), false)
        };
        let last_line = text.trim_end().rfind('\n').map_or(0, |end| end + 1);
        if (last_line > 0 || cut_off) && serde_json::from_str::<Value>(&text[last_line..]).is_err() {
            text.truncate(last_line);
            cut_off = true;
        }
        Ok(Recording { text, cut_off })
    }

    /// Whether its end is missing or damaged.
    pub fn is_cut_off(&self) -> bool {
        self.cut_off
    }

    /// Its rounds in order, each with the header of its segment.
    pub fn rounds(&self) -> Rounds<'_> {
        Rounds { lines: self.text.lines().enumerate(), header: None, state: Value::Null }
    }

    /// Its first round.
    pub fn first(&self) -> Result<(Rc<Header>, Round), String> {
        let none = || match self.text.trim() {
            "" if !self.cut_off => Err("the file is empty".into()),
            _ => Err("the recording ends before its first whole sample".into()),
        };
        self.rounds().next().unwrap_or_else(none)
    }
}

/// The members' text, and whether it stops short.
fn unpack(mut packed: &[u8]) -> Result<(Vec<u8>, bool), String> {
    let mut text = Vec::new();
    while !packed.is_empty() {
        let whole = text.len();
        let room = (MAX_FILE_BYTES + 1 - whole) as u64;
        let read = GzDecoder::new(&mut packed).take(room).read_to_end(&mut text);
        if text.len() > MAX_FILE_BYTES {
            return Err(format!(
                "the recording unpacks to more than the limit of {} MiB",
                MAX_FILE_BYTES >> 20
            ));
        }
        if let Err(error) = read {
            // A member that only stops early is right as far as it goes. After a crash a file can also
            // end in zeros, and what they inflate to fails the checksum.
            if error.kind() != ErrorKind::UnexpectedEof {
                text.truncate(whole);
            }
            return Ok((text, true));
        }
    }
    Ok((text, false))
}

/// A header can have its sizes as counts of bytes, where a small one has not forgotten its unit.
fn spell_sizes(section: &mut Value) {
    match section {
        Value::Object(fields) => fields.values_mut().for_each(spell_sizes),
        Value::Array(entries) => entries.iter_mut().for_each(spell_sizes),
        _ => {
            if let Some(bytes) = section.as_u64() {
                *section = Size(bytes).to_string().into();
            }
        }
    }
}

/// The rounds of a [`Recording`].
pub struct Rounds<'a> {
    lines: Enumerate<Lines<'a>>,
    header: Option<Rc<Header>>,
    /// The segment's patches so far, applied.
    state: Value,
}

impl Rounds<'_> {
    fn read(&mut self, line: &str) -> Result<Option<(Rc<Header>, Round)>, String> {
        let value = serde_json::from_str::<Value>(line);
        if value.as_ref().is_ok_and(|value| value["kind"] == KIND) {
            let mut value = value.unwrap_or_default();
            check_version(&value)?;
            for section in ["offload", "swap"] {
                value.get_mut(section).into_iter().for_each(spell_sizes);
            }
            (self.header, self.state) = (Some(Rc::new(typed(value)?)), Value::Object(serde_json::Map::new()));
            return Ok(None);
        }
        let Some(header) = self.header.clone() else {
            return Err(match line.contains("\"Capture\"") {
                true => "this is a capture, with one sample: use `swapwarden compare` on it".into(),
                false => format!("\"{}\" does not begin a recording", excerpt(line, 40)),
            });
        };
        let patch = value.map_err(|error| format!("invalid JSON at column {}", error.column()))?;
        self.state.merge_from(patch);
        let mut round: Round = view(&self.state)?;
        for (key, pod) in self.state["pods"].as_object().into_iter().flatten() {
            round
                .sample
                .pods
                .push(view::<PodSample>(pod).map_err(|cause| format!("pod {}: {cause}", excerpt(key, 320)))?);
        }
        round.sample.pods.sort_by(|a, b| a.info.sort_key().cmp(&b.info.sort_key()));
        Ok(Some((header, round)))
    }
}

/// As [`typed`], which needs a copy, only where that is needed for its message.
fn view<T: serde::de::DeserializeOwned>(value: &Value) -> Result<T, String> {
    T::deserialize(value).or_else(|_| typed(value.clone()))
}

impl Iterator for Rounds<'_> {
    type Item = Result<(Rc<Header>, Round), String>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (index, line) = self.lines.find(|(_, line)| !line.trim().is_empty())?;
            let read = self.read(line).map_err(|cause| format!("line {}: {cause}", index + 1));
            if let Some(result) = read.transpose() {
                return Some(result);
            }
        }
    }
}
