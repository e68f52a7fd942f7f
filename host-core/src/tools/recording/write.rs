//! Rounds to bytes.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::mem::take;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use super::{Header, Round, patch};
use crate::node::input::capture::known_fields;
use crate::node::sample::PodSample;

/// Encodes round after round. What it returns, joined in order from any header on, is a recording.
#[derive(Default)]
pub struct Encoder {
    /// The last round, without its pods.
    previous: Value,
    /// Its pods. They are compared one at a time, since a tree of values for all takes megabytes.
    pods: BTreeMap<String, PodSample>,
}

impl Encoder {
    /// Begins a segment, which can be read without what came before.
    pub fn header(&mut self, header: &Header) -> io::Result<Vec<u8>> {
        *self = Encoder::default();
        line(|out| Ok(serde_json::to_writer(out, &known_fields(header)?)?))
    }

    /// Adds a round to the segment.
    pub fn round(&mut self, mut round: Round) -> io::Result<Vec<u8>> {
        let pods = take(&mut round.sample.pods);
        let rest = known_fields(&round)?;
        let changes = patch::between(&self.previous, rest.clone());
        self.previous = rest;
        let mut gone = take(&mut self.pods);
        line(|out| {
            out.write_all(b"{")?;
            for (key, change) in changes.iter().filter_map(Value::as_object).flatten() {
                write!(out, "{}:{change},", Value::from(key.as_str()))?;
            }
            out.write_all(b"\"pods\":{")?;
            let mut separator = "";
            let mut entry = |key: &str, change: Value| {
                write!(out, "{}{}:{change}", std::mem::replace(&mut separator, ","), Value::from(key))
            };
            for pod in pods {
                let key = pod.info.key();
                let change = match gone.remove(&key) {
                    Some(old) if old == pod => None,
                    Some(old) => patch::between(&known_fields(&old)?, known_fields(&pod)?),
                    None => Some(known_fields(&pod)?),
                };
                change.map_or(Ok(()), |change| entry(&key, change))?;
                self.pods.insert(key, pod);
            }
            gone.keys().try_for_each(|key| entry(key, Value::Null))?;
            out.write_all(b"}}")
        })
    }
}

fn line(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Vec<u8>> {
    let mut out = BufWriter::new(GzEncoder::new(Vec::new(), Compression::new(4)));
    write(&mut out)?;
    out.write_all(b"\n")?;
    out.into_inner()?.finish()
}
