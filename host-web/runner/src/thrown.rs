//! What JavaScript throws when a policy fails.

use swapwarden_core::base::text::excerpt;
use wasm_bindgen::JsValue;

pub fn what_it_did(thrown: JsValue) -> String {
    excerpt(&js_sys::Error::from(thrown).message().as_string().unwrap_or_default(), 400)
}
