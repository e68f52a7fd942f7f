//! Packs the built-in policies.
//!
//! Each has its own copy of the SDK, and gzip finds a repeat only within 32 KiB. So their modules are cut into
//! functions, and those are stored by length, which puts the copies side by side in a third of the space.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use playground_transpiler::{Transpiled, transpile};
use serde_json::json;
use wasmparser::{Parser, Payload};

use crate::Files;

/// `bindings.js`, `policies.bin` with the pieces, and `policies.json`, which says how to join them.
pub fn pack(paths: &[PathBuf]) -> Result<Files> {
    let read = |path: &PathBuf| transpile(&fs::read(path)?).with_context(|| path.display().to_string());
    let policies = paths.iter().map(read).collect::<Result<Vec<Transpiled>>>()?;
    let script = &policies.first().context("no policy was given")?.script;
    ensure!(policies.iter().all(|policy| policy.script == *script), "the policies' imports differ");

    let mut numbers = BTreeMap::new();
    for (_, module) in policies.iter().flat_map(|policy| &policy.modules) {
        numbers.extend(pieces(module)?.into_iter().map(|piece| ((piece.len(), piece), 0)));
    }
    numbers.values_mut().enumerate().for_each(|(index, number)| *number = index);
    let mut list = Vec::new();
    for policy in &policies {
        let mut modules = BTreeMap::new();
        for (name, module) in &policy.modules {
            let order = pieces(module)?.into_iter().map(|piece| numbers[&(piece.len(), piece)]);
            modules.insert(name, order.collect::<Vec<usize>>());
        }
        list.push(json!({"digest": policy.digest, "modules": modules}));
    }
    let (lengths, stored): (Vec<usize>, Vec<&[u8]>) = numbers.into_keys().unzip();
    Ok(Files::from([
        ("bindings.js".into(), script.clone()),
        ("policies.bin".into(), stored.concat()),
        ("policies.json".into(), serde_json::to_vec(&json!({"lengths": lengths, "policies": list}))?),
    ]))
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
