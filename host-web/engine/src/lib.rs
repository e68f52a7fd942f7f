//! The part of the playground's worker that every visit loads: it decides, and models growth.

mod growth;
mod view;

use std::cell::RefCell;

use playground_model::request::EngineRequest;
use playground_model::{from_text, to_text};
use playground_runner::{policies, read_capture};
use wasm_bindgen::prelude::*;

thread_local! {
    static DESK: RefCell<Option<view::Desk>> = RefCell::default();
}

/// Answers an [`EngineRequest`]. `capture` comes with `Load`.
#[wasm_bindgen]
pub fn answer(request: &str, capture: &[u8]) -> Result<String, String> {
    DESK.with_borrow_mut(|desk| match (from_text(request)?, desk) {
        (EngineRequest::Describe, _) => {
            to_text(&policies()?.iter().map(|policy| &policy.description).collect::<Vec<_>>())
        }
        (EngineRequest::Load, desk) => {
            *desk = Some(view::Desk::new(read_capture(capture)?));
            to_text(&())
        }
        (EngineRequest::View(question), Some(desk)) => to_text(&desk.view(&question)?),
        (EngineRequest::Grow(question), Some(desk)) => to_text(&growth::grow(&desk.original, &question)?),
        (_, None) => Err("no node is loaded".into()),
    })
}
