//! The transpiler, for the page's worker.

use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;

/// `[digest, script, [[name, module], ...]]`.
#[wasm_bindgen]
pub fn transpile(component: &[u8]) -> Result<Array, String> {
    let policy = crate::transpile(component).map_err(|error| format!("{error:#}"))?;
    let bytes = |bytes: &[u8]| JsValue::from(Uint8Array::from(bytes));
    let modules: Array =
        policy.modules.iter().map(|(name, module)| Array::of2(&name.into(), &bytes(module))).collect();
    Ok(Array::of3(&policy.digest.into(), &bytes(&policy.script), &modules))
}
