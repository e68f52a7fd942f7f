//! Refuses a file before it is compiled. Fuel does not meter the compiler, so its input is capped.
//!
//! It is a crate apart from `swapwarden-core` so that an edit there does not rebuild the browser's transpiler.

use anyhow::{Result, anyhow, bail, ensure};
use sha2::{Digest, Sha256};
use wasmparser::{Parser, Payload};

/// The largest policy file that is loaded.
pub const MAX_COMPONENT_BYTES: usize = 16 << 20;
/// The interface that a policy exports.
pub const INTERFACE: &str = "swapwarden:policy/decide@1.0.0";
/// The interface that it may export as well.
pub const REMEDIES: &str = "swapwarden:policy/remedies@1.1.0";
/// Well under the file's limit, which leaves room for debug information.
const MOST_CODE_BYTES: u64 = 1 << 20;
const MOST_FUNCTIONS: u64 = 10_000;
/// Each level can multiply the instances of the one inside it. Toolchains use two.
const DEEPEST_NESTING: usize = 3;
const MOST_INSTANCES: u64 = 128;

/// The SHA-256 of a policy file, in hex.
pub fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Refuses a component unless one of these, the names of its exports, is the interface.
pub fn require_interface(exports: &[&str]) -> Result<()> {
    match exports.iter().find(|name| name.starts_with("swapwarden:policy/")) {
        _ if exports.contains(&INTERFACE) => Ok(()),
        Some(other) => bail!("it was built for {other:.80}, and this swapwarden runs {INTERFACE}"),
        None => bail!(
            "not a policy: the component does not export {INTERFACE}; call export_policy! in a cdylib crate"
        ),
    }
}

/// Refuses what is no component, or too much for the compiler.
pub fn screen(bytes: &[u8]) -> Result<()> {
    match bytes {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => {}
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => {
            bail!("not a policy: it is a core module, not a component; build it with --target wasm32-wasip2")
        }
        [] => bail!("not a policy: the file is empty"),
        _ => bail!("not a policy: it is not a WebAssembly component"),
    }
    ensure!(
        bytes.len() <= MAX_COMPONENT_BYTES,
        "the file is larger than the limit of {} MiB",
        MAX_COMPONENT_BYTES >> 20
    );
    let (mut code_bytes, mut functions, mut instances, mut depth) = (0, 0, 0, 0_usize);
    for payload in Parser::new(0).parse_all(bytes) {
        match payload.map_err(|error| anyhow!("not a policy: the component is damaged: {error}"))? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::CodeSectionStart { count, size, .. } => {
                code_bytes += u64::from(size);
                functions += u64::from(count);
            }
            Payload::InstanceSection(section) => instances += u64::from(section.count()),
            Payload::ComponentInstanceSection(section) => instances += u64::from(section.count()),
            _ => {}
        }
        ensure!(depth <= DEEPEST_NESTING, "it nests components past the limit of {DEEPEST_NESTING} levels");
    }
    ensure!(
        code_bytes <= MOST_CODE_BYTES,
        "it has {} KiB of code, and the limit is {} KiB; was it built with --release?",
        code_bytes >> 10,
        MOST_CODE_BYTES >> 10
    );
    ensure!(functions <= MOST_FUNCTIONS, "it has {functions} functions, and the limit is {MOST_FUNCTIONS}");
    ensure!(instances <= MOST_INSTANCES, "it has {instances} instances, and the limit is {MOST_INSTANCES}");
    Ok(())
}
