//! Finds test files, and reads them with the captures that they name.

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, ensure};
use swapwarden_core::base::text::excerpt;
use swapwarden_core::node::input::Inputs;
use swapwarden_core::node::sample::Sample;
use swapwarden_core::tools::policy_test::{CaptureSource, PolicyTest, Scenario};
use walkdir::{DirEntry, WalkDir};

use crate::node::input::examples::{self, EXAMPLES};
use crate::node::input::files::add_path;
use crate::sandbox::limited::read_limited;

const MOST_FILE_BYTES: usize = 16 << 20;

/// A test that is ready to run.
pub struct Case {
    /// Its file.
    pub file: PathBuf,
    /// The file's path below the folder, without its extension, then the test's own name.
    pub name: String,
    /// As it was written.
    pub test: PolicyTest,
    /// As it runs.
    pub scenario: Scenario,
}

/// The tests in one file, or in the YAML files below a folder. `config` is known to be no test.
pub fn load(root: &Path, config: Option<&Path>) -> Result<Vec<Case>> {
    let files = find(root).with_context(|| root.display().to_string())?;
    let parsed: Vec<(PathBuf, Result<Vec<PolicyTest>>)> =
        files.into_iter().map(|file| (file.clone(), parse(&file))).collect();
    let captures = parsed
        .iter()
        .flat_map(|(file, tests)| tests.iter().flatten().filter_map(|test| capture_path(file, test)));
    let data: Vec<PathBuf> =
        captures.chain(config.map(Into::into)).filter_map(|path| path.canonicalize().ok()).collect();
    let whole = root.canonicalize()?;
    // A capture that is the whole folder must not excuse every broken test in it.
    let is_data = |file: &Path| {
        file.canonicalize()
            .is_ok_and(|file| data.iter().any(|path| file.starts_with(path) && !whole.starts_with(path)))
    };

    let mut cases: Vec<Case> = Vec::new();
    for (file, tests) in parsed.into_iter().filter(|(file, tests)| tests.is_ok() || !is_data(file)) {
        for test in tests? {
            let title = test.name.as_ref().map_or(String::new(), |name| format!(": {}", excerpt(name, 200)));
            let origin = format!("{}{title}", file.display());
            let name = format!("{}{title}", short_name(root, &file));
            ensure!(cases.iter().all(|case| case.name != name), "{origin}: another test has this name");
            let scenario = read_capture(&file, &test)
                .and_then(|sample| Scenario::new(&test, sample).map_err(Error::msg));
            cases.push(Case { file: file.clone(), name, scenario: scenario.context(origin)?, test });
        }
    }
    ensure!(
        !cases.is_empty(),
        "{}: there is no test here; a test is a .yaml file of kind PolicyTest",
        root.display()
    );
    Ok(cases)
}

fn find(root: &Path) -> Result<Vec<PathBuf>> {
    if !root.metadata()?.is_dir() {
        return Ok(vec![root.into()]);
    }
    let wanted = |entry: &DirEntry| {
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || !(hidden || entry.path().join("CACHEDIR.TAG").exists())
    };
    let is_yaml = |path: &Path| {
        path.extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("yaml") || ending.eq_ignore_ascii_case("yml"))
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted) {
        let entry = entry?;
        if entry.file_type().is_file() && is_yaml(entry.path()) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn parse(file: &Path) -> Result<Vec<PolicyTest>> {
    PolicyTest::parse_all(&read_limited(file, MOST_FILE_BYTES)?)
        .map_err(|cause| anyhow!("{}: {cause}", file.display()))
}

fn short_name(root: &Path, file: &Path) -> String {
    let below = file.strip_prefix(root).ok().filter(|below| !below.as_os_str().is_empty());
    below.or(file.file_name().map(Path::new)).unwrap_or(file).with_extension("").display().to_string()
}

fn capture_path(file: &Path, test: &PolicyTest) -> Option<PathBuf> {
    match &test.capture {
        // From `.`, so that a capture named `-` is not standard input.
        Some(CaptureSource::Path(path)) => Some(Path::new(".").join(file.parent()?).join(path)),
        _ => None,
    }
}

fn read_capture(file: &Path, test: &PolicyTest) -> Result<Option<Sample>> {
    let mut inputs = Inputs::default();
    if let Some(name) = &test.example {
        let capture = examples::find(name).with_context(|| {
            format!(
                "example: {} is not one of {}",
                excerpt(name, 80),
                EXAMPLES.map(|(name, _)| name).join(", ")
            )
        })?;
        inputs.add_file(name, capture)?;
    } else if let Some(path) = capture_path(file, test) {
        add_path(&mut inputs, &path).context("capture")?;
    } else {
        return Ok(None);
    }
    Ok(Some(inputs.assemble(None).map_err(|cause| anyhow!("capture: {cause}"))?.sample))
}
