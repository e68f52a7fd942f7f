//! Packs the built-in policies.
//!
//! Each has its own copy of the SDK, and gzip finds a repeat only within 32 KiB. So their modules are cut into
//! functions, and those are stored by length, which puts the copies side by side in a third of the space.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use playground_transpiler::memory_cap;
use serde_json::json;
use swapwarden_screening::digest;
use wasmparser::{Parser, Payload};

use crate::Files;

/// `policies.bin` with the pieces, and `policies.json`, which says how to join them.
pub fn pack(paths: &[PathBuf]) -> Result<Files> {
    let policies = paths.iter().map(|path| core_module(path)).collect::<Result<Vec<(String, Vec<u8>)>>>()?;
    let mut numbers = BTreeMap::new();
    for (_, module) in &policies {
        numbers.extend(pieces(module)?.into_iter().map(|piece| ((piece.len(), piece), 0)));
    }
    numbers.values_mut().enumerate().for_each(|(index, number)| *number = index);
    let mut list = Vec::new();
    for (digest, module) in &policies {
        let order: Vec<usize> =
            pieces(module)?.into_iter().map(|piece| numbers[&(piece.len(), piece)]).collect();
        list.push(json!({"digest": digest, "pieces": order}));
    }
    let (lengths, stored): (Vec<usize>, Vec<&[u8]>) = numbers.into_keys().unzip();
    Ok(Files::from([
        ("policies.bin".into(), stored.concat()),
        ("policies.json".into(), serde_json::to_vec(&json!({"lengths": lengths, "policies": list}))?),
    ]))
}

/// A component's digest, and the module with its code. Its other modules only wire up WASI.
fn core_module(path: &Path) -> Result<(String, Vec<u8>)> {
    let component = fs::read(path).with_context(|| path.display().to_string())?;
    let modules = Parser::new(0).parse_all(&component).filter_map(|payload| match payload {
        Ok(Payload::ModuleSection { unchecked_range, .. }) => component.get(unchecked_range),
        _ => None,
    });
    let largest = modules.max_by_key(|module| module.len()).context("the component has no module")?;
    Ok((digest(&component), memory_cap::apply(largest)?))
}

/// A module, cut after each function.
fn pieces(module: &[u8]) -> Result<Vec<&[u8]>> {
    let mut cuts = vec![0];
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::CodeSectionEntry(function) = payload? {
            cuts.push(function.range().end);
        }
    }
    cuts.push(module.len());
    Ok(cuts.windows(2).map(|pair| &module[pair[0]..pair[1]]).collect())
}
