//! The transpiler, for the page's worker.

use anyhow::{Context, anyhow};
use js_component_bindgen::{InstantiationMode, TranspileOpts};
use js_sys::{Array, Uint8Array};
use swapwarden_screening::{digest, require_interface, screen};
use wasm_bindgen::prelude::*;

use crate::memory_cap;

/// `[digest, script, [[name, module], ...]]`, or why the component is no policy. The script exports
/// `instantiate`, and asks for the core modules by their names.
#[wasm_bindgen]
pub fn transpile(component: &[u8]) -> Result<Array, String> {
    unpack(component).map_err(|error| format!("{error:#}"))
}

fn unpack(component: &[u8]) -> anyhow::Result<Array> {
    screen(component)?;
    let options = TranspileOpts {
        name: "policy".into(),
        instantiation_mode: Some(InstantiationMode::Sync),
        no_typescript: true,
        nodejs_compat_disabled: true,
        ..TranspileOpts::default()
    };
    let output = js_component_bindgen::transpile(component, options)
        .map_err(|error| anyhow!("not a policy: the component is damaged: {error:#}"))?;
    require_interface(&output.exports.iter().map(|(name, _)| name.as_str()).collect::<Vec<&str>>())?;
    let (scripts, modules): (Vec<_>, Vec<_>) =
        output.files.iter().partition(|(name, _)| name.ends_with(".js"));
    let (_, script) = scripts.first().context("the transpiler wrote no script")?;
    let bytes = |bytes: &[u8]| JsValue::from(Uint8Array::from(bytes));
    let modules = modules
        .iter()
        .map(|(name, module)| Ok(Array::of2(&name.into(), &bytes(&memory_cap::apply(module)?))));
    let modules: Array = modules.collect::<anyhow::Result<_>>()?;
    Ok(Array::of3(&digest(component).into(), &bytes(script), &modules))
}
