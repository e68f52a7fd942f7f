//! The playground's user interface. It draws what the worker answers, and decides nothing itself.

mod app;
mod controls;
mod examples;
mod link;
mod scene;
mod views;
mod words;
mod worker;

use wasm_bindgen::prelude::*;

/// Puts the page in place of its loading notice.
#[wasm_bindgen(start)]
pub fn start() {
    gloo::utils::body().set_text_content(None);
    yew::Renderer::<app::App>::new().render();
}
