//! The part of the playground's worker that reads and writes files. Its parsers are large, so it is
//! loaded on demand.

mod command;
mod courses;
mod export;
mod fit;
mod open;
mod pieces;
mod timeline;

use js_sys::Uint8Array;
use playground_model::request::FilesRequest;
use playground_model::{from_text, to_text};
use playground_runner::read_capture;
use swapwarden_core::tools::recording::Recording;
use wasm_bindgen::prelude::*;

/// Answers a [`FilesRequest`] about `files`.
#[wasm_bindgen]
pub fn answer(request: &str, files: Vec<Uint8Array>) -> Result<String, String> {
    let files: Vec<Vec<u8>> = files.iter().map(Uint8Array::to_vec).collect();
    let only = files.first().map_or(&[][..], Vec::as_slice);
    match from_text(request)? {
        FilesRequest::Open(opening) => to_text(&open::open(&opening, &files)?),
        FilesRequest::Fit(question) => to_text(&fit::fit(&read_capture(only)?, &question)?),
        FilesRequest::Replay(question) => to_text(&timeline::replay(&Recording::open(only)?, &question)?),
        FilesRequest::Moment(round) => {
            let (_, round) = Recording::open(only)?.rounds().nth(round).ok_or("there is no such round")??;
            to_text(&export::capture_text(&round.sample)?)
        }
        FilesRequest::Narrow(setup) => to_text(&export::narrowed_config(&read_capture(only)?, &setup)?),
        FilesRequest::Export(kind, question) => {
            to_text(&export::export(kind, read_capture(only)?, &question)?)
        }
    }
}
