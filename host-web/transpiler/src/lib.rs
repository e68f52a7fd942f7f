//! Turns a policy component into core modules and their JavaScript bindings. The bundler does that for the
//! built-in policies, and the page's worker for one that a user brings.

#[cfg(target_arch = "wasm32")]
mod browser;
mod memory_cap;
#[path = "../../../host-native/src/sandbox/screening.rs"]
mod screening;

use anyhow::{Context, Result, anyhow, bail};
use js_component_bindgen::{InstantiationMode, TranspileOpts};
use sha2::{Digest, Sha256};

/// As in the native host.
const MAX_COMPONENT_BYTES: usize = 16 << 20;
const INTERFACE: &str = "swapwarden:policy/decide@1.0.0";

/// A component as a browser can run it.
pub struct Transpiled {
    /// The SHA-256 of the component, in hex.
    pub digest: String,
    /// A JavaScript module that exports `instantiate`.
    pub script: Vec<u8>,
    /// The core modules, by the names that the script asks for.
    pub modules: Vec<(String, Vec<u8>)>,
}

/// Transpiles a component, or says why it is no policy.
pub fn transpile(component: &[u8]) -> Result<Transpiled> {
    screening::screen(component)?;
    let options = TranspileOpts {
        name: "policy".into(),
        instantiation_mode: Some(InstantiationMode::Sync),
        no_typescript: true,
        nodejs_compat_disabled: true,
        ..TranspileOpts::default()
    };
    let output = js_component_bindgen::transpile(component, options)
        .map_err(|error| anyhow!("not a policy: the component is damaged: {error:#}"))?;
    let mut exports = output.exports.iter().map(|(name, _)| name);
    if !exports.clone().any(|name| name == INTERFACE) {
        match exports.find(|name| name.starts_with("swapwarden:policy/")) {
            Some(other) => bail!("it was built for {other}, and this swapwarden runs {INTERFACE}"),
            None => bail!(
                "not a policy: the component does not export {INTERFACE}; call export_policy! in a cdylib crate"
            ),
        }
    }
    let (scripts, modules): (Vec<_>, Vec<_>) =
        output.files.into_iter().partition(|(name, _)| name.ends_with(".js"));
    let modules = modules.into_iter().map(|(name, module)| Ok((name, memory_cap::apply(&module)?)));
    Ok(Transpiled {
        digest: format!("{:x}", Sha256::digest(component)),
        script: scripts.into_iter().next().context("the transpiler wrote no script")?.1,
        modules: modules.collect::<Result<_>>()?,
    })
}
