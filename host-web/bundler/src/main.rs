//! Builds the playground's static site: `playground-bundler TARGET_DIR POLICY.wasm...`.
//!
//! It writes `TARGET_DIR/site/PART/FILE`, each file compressed with gzip. The site is the files of all the
//! parts together. A part is written again only when its input has changed.

mod policies;

use std::collections::BTreeMap;
use std::io::Write;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use wasm_bindgen_cli_support::Bindgen;

const MODULES: [&str; 4] = ["page", "engine", "files", "transpiler"];
/// Every visit loads these, so they are worth a slower compressor.
const FIRST_LOAD: [&str; 3] = ["page_bg.wasm", "engine_bg.wasm", "policies.bin"];
const TARGET: &str = "wasm32-unknown-unknown";

type Files = BTreeMap<String, Vec<u8>>;

fn main() -> Result<()> {
    let mut arguments = env::args_os().skip(1).map(PathBuf::from);
    let target_dir = arguments.next().context("usage: playground-bundler TARGET_DIR POLICY.wasm...")?;
    let policies: Vec<PathBuf> = arguments.collect();
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("the package has no workspace")?;

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(workspace).args(["build", "--locked", "--profile", "web", "--target", TARGET]);
    cargo
        .arg("--target-dir")
        .arg(&target_dir)
        .args(MODULES.map(|name| format!("--package=playground-{name}")));
    ensure!(cargo.status()?.success(), "the playground's modules did not build");

    // A quick build and a release build may run at once, and they share this folder.
    let lock = fs::File::create(target_dir.join("site.lock"))?;
    lock.lock()?;

    let site = target_dir.join("site");
    for name in MODULES {
        let built = target_dir.join(TARGET).join(format!("web/playground_{name}.wasm"));
        part(&site.join(name), std::slice::from_ref(&built), || bind(name, &built))?;
    }
    part(&site.join("policies"), &policies, || policies::pack(&policies))?;
    for (name, folder, prefix) in [("static", "site", ""), ("examples", "../examples", "examples-")] {
        let folder = workspace.join(folder);
        let paths =
            fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<PathBuf>>>()?;
        part(&site.join(name), &[&paths[..], &[folder]].concat(), || {
            paths.iter().map(|path| Ok((format!("{prefix}{}", file_name(path)?), fs::read(path)?))).collect()
        })?;
    }
    Ok(())
}

fn file_name(path: &Path) -> Result<&str> {
    path.file_name().and_then(|name| name.to_str()).with_context(|| format!("{}: no name", path.display()))
}

/// Writes a part, unless it is newer than its inputs and this program.
fn part(folder: &Path, inputs: &[PathBuf], make: impl FnOnce() -> Result<Files>) -> Result<()> {
    let modified = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    let newest = inputs.iter().chain([&env::current_exe()?]).map(|path| modified(path)).max().flatten();
    if modified(folder) > newest {
        return Ok(());
    }
    // Moved into place whole, so that an interrupted build leaves no part that looks finished.
    let draft = folder.with_file_name("..").join("draft");
    for stale in [folder, &draft].into_iter().filter(|folder| folder.exists()) {
        fs::remove_dir_all(stale)?;
    }
    fs::create_dir_all(folder.with_file_name(""))?;
    fs::create_dir_all(&draft)?;
    for (name, bytes) in make().with_context(|| folder.display().to_string())? {
        let file = fs::File::create(draft.join(&name))?;
        if FIRST_LOAD.contains(&name.as_str()) {
            let options = zopfli::Options { iteration_count: NonZero::<u64>::MIN, ..Default::default() };
            zopfli::compress(options, zopfli::Format::Gzip, &bytes[..], file)?;
        } else {
            let mut encoder = GzEncoder::new(file, Compression::default());
            encoder.write_all(&bytes)?;
            encoder.finish()?;
        }
    }
    Ok(fs::rename(draft, folder)?)
}

fn bind(name: &str, module: &Path) -> Result<Files> {
    let mut bindgen = Bindgen::new();
    bindgen.input_bytes(name, fs::read(module)?).web(true)?.omit_default_module_path(false);
    let mut output = bindgen.remove_name_section(true).remove_producers_section(true).generate_output()?;
    Ok([
        (format!("{name}.js"), output.js().into()),
        (format!("{name}_bg.wasm"), output.wasm_mut().emit_wasm()),
    ]
    .into())
}
