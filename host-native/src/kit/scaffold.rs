//! Writes a new policy's project, with its own copy of the SDK so that it needs no registry for that.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::sandbox::policies::BUILT_INS;

/// Each file's path in the project, and its text. The build script lists them.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/scaffold.rs"));
/// The policy's name in the template.
const PLACEHOLDER: &str = "my-policy";
/// A crate of one of these names would clash with one that it is built from.
const TAKEN: [&str; 8] =
    ["alloc", "core", "proc-macro", "std", "swapwarden-grammar", "swapwarden-sdk", "test", "wit-bindgen"];

/// The name of the policy in a folder: the folder's, in lower case and with `-` between words.
pub fn name_for(folder: &Path) -> Result<String> {
    let absolute = std::path::absolute(folder).with_context(|| folder.display().to_string())?;
    let name = absolute.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    Ok(name.replace(['_', ' ', '.'], "-").trim_matches('-').into())
}

/// The file that cargo builds for a policy, from its project's folder.
pub fn component_path(name: &str) -> String {
    format!("target/wasm32-wasip2/release/{}", file_name(name))
}

fn file_name(name: &str) -> String {
    format!("{}.wasm", name.replace('-', "_"))
}

/// Writes the project into a folder that is new, or holds only hidden files that it does not write.
pub fn create(folder: &Path, name: &str) -> Result<()> {
    check_name(name)?;
    check_vacant(folder).with_context(|| folder.display().to_string())?;
    for (path, text) in FILES {
        let path = folder.join(path);
        let text = text.replace(&file_name(PLACEHOLDER), &file_name(name)).replace(PLACEHOLDER, name);
        let written =
            fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, text));
        written.with_context(|| path.display().to_string())?;
    }
    Ok(())
}

fn check_name(name: &str) -> Result<()> {
    let plain = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    ensure!(
        plain && name.len() <= 63 && name.starts_with(|first: char| first.is_ascii_lowercase()),
        "\"{name}\" cannot be a policy's name: give --name with up to 63 lower-case letters, digits and -, starting with a letter"
    );
    ensure!(
        !TAKEN.contains(&name) && BUILT_INS.iter().all(|(built_in, _)| *built_in != name),
        "the name {name} is taken: give --name with another"
    );
    Ok(())
}

fn check_vacant(folder: &Path) -> Result<()> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let name = entry?.file_name();
        let harmless =
            name.as_encoded_bytes().starts_with(b".") && FILES.iter().all(|(path, _)| name != *path);
        ensure!(harmless, "the folder is not empty: it has {}", name.display());
    }
    Ok(())
}
