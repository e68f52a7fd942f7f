//! The state in a URL's fragment, which a browser sends to no server: JSON, deflated, in URL-safe base64.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use playground_model::scene::Setup;
use playground_model::{from_text, to_text};
use serde::{Deserialize, Serialize};
use swapwarden_core::node::input::capture::{API_VERSION, check_version};

use crate::scene::Tab;

pub const PREFIX: &str = "#state=";
const MOST_BYTES: usize = 8 << 20;
/// Chromium opens no URL over 2 MiB.
const MOST_CHARACTERS: usize = 1 << 20;
const MOST_EDITED_PODS: usize = 1000;

/// A stored format: only add to it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Link {
    pub api_version: String,
    /// An example's name or, with none, the text of a capture.
    pub example: Option<String>,
    pub capture: Option<String>,
    /// The round of an example that is a recording.
    pub round: Option<usize>,
    /// The time in a recording: where its replay stands or, with a capture, when that was taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub second: Option<f64>,
    pub setup: Setup,
    pub hidden: BTreeSet<String>,
    pub pod: Option<String>,
    pub tab: Tab,
}

/// What to know about a link to a recording that is not one of the examples.
pub fn one_round_caveat(second: f64) -> String {
    format!(
        "The link holds only the round at {second:.1} s, and not the recording. One round shows no growth and no rates, \
         so a policy can be calmer there than in the replay, or blame another pod."
    )
}

impl Link {
    pub fn into_fragment(self) -> Result<String, String> {
        let text = to_text(&Link { api_version: API_VERSION.into(), ..self })?;
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::best());
        let packed = encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish());
        let fragment = PREFIX.to_owned() + &BASE64.encode(packed.map_err(|error| error.to_string())?);
        if text.len() > MOST_BYTES || fragment.len() > MOST_CHARACTERS {
            return Err("this node is too large for a link: share it as a capture".into());
        }
        Ok(fragment)
    }

    /// Reads what follows [`PREFIX`].
    pub fn read(encoded: &str) -> Result<Link, String> {
        const DAMAGED: &str = "it is damaged; was it cut off when it was copied?";
        let packed = BASE64.decode(encoded).map_err(|_| DAMAGED)?;
        let mut text = String::new();
        ZlibDecoder::new(&packed[..])
            .take(MOST_BYTES as u64 + 1)
            .read_to_string(&mut text)
            .map_err(|_| DAMAGED)?;
        if text.len() > MOST_BYTES {
            return Err(format!("it unpacks to more than the limit of {} MiB", MOST_BYTES >> 20));
        }
        check_version(&from_text(&text).map_err(|_| DAMAGED)?)?;
        let link: Link = from_text(&text)?;
        if link.setup.edits.pods.len() > MOST_EDITED_PODS {
            return Err(format!("it changes more than the limit of {MOST_EDITED_PODS} pods"));
        }
        Ok(link)
    }
}
