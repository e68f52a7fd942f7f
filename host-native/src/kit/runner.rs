//! Runs tests and conformance checks on a policy.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Error, Result, ensure};
use swapwarden_core::decide::config::Config;
use swapwarden_core::tools::policy_test::{Failure, PolicyTest};

use super::candidate::{Candidate, Choice, Settings};
use super::conformance::Check;
use super::report::{Outcome, Report, Status};
use super::suite::Case;
use crate::sandbox::digest;

/// What to run.
pub struct Plan<'a> {
    /// Only tests whose name contains one of these; with none, all.
    pub filters: &'a [String],
    /// Whether to run the conformance checks.
    pub conformance: bool,
    /// The seed of their nodes.
    pub seed: u32,
    /// The folder that gets a test for each check that fails.
    pub failures: &'a Path,
}

/// Runs what the plan selects. A policy that does wrong is a failed test, not an error.
pub fn run(choice: &Choice, cases: &[Case], plan: &Plan) -> Result<Report> {
    let selected =
        |name: &str| plan.filters.is_empty() || plan.filters.iter().any(|filter| name.contains(filter));
    let mut candidates = Candidates { choice, loaded: Vec::new() };
    let base = candidates.for_config(choice.config_for(&Default::default())?)?.clone();

    let mut tests = Vec::new();
    for case in cases.iter().filter(|case| selected(&case.name)) {
        let labels = case.scenario.rounds().next().map(|round| round.sample.node.labels).unwrap_or_default();
        tests.push(run_case(candidates.for_config(choice.config_for(&labels)?)?, case));
    }
    let written: Vec<&PolicyTest> = cases.iter().map(|case| &case.test).collect();
    let mut answers = true;
    for check in Check::ALL.into_iter().filter(|&check| plan.conformance && selected(&name_of(check))) {
        let outcome = if answers { run_check(&base, check, &written, plan) } else { skipped(check) };
        answers &= check != Check::ValidOutput || outcome.status == Status::Passed;
        tests.push(outcome);
    }
    ensure!(!tests.is_empty(), "no test has {} in its name", plan.filters.join(" or "));
    let description = &base.policy.description;
    Ok(Report {
        policy: description.name.clone(),
        policy_version: description.version.clone(),
        policy_digest: base.policy.component.digest().into(),
        seed: plan.seed,
        tests,
    })
}

/// A config's overrides can give a test's node another policy. Each is loaded once.
struct Candidates<'a> {
    choice: &'a Choice<'a>,
    loaded: Vec<(Option<Config>, Candidate)>,
}

impl Candidates<'_> {
    fn for_config(&mut self, config: Option<Config>) -> Result<&Candidate> {
        let index = self.loaded.iter().position(|(known, _)| *known == config).unwrap_or(self.loaded.len());
        if index == self.loaded.len() {
            let candidate = self.choice.load(config.as_ref())?;
            if candidate.has_settings() {
                candidate.configure(&Settings::new()).map_err(Error::msg)?;
            }
            self.loaded.push((config, candidate));
        }
        Ok(&self.loaded[index].1)
    }
}

fn misbehaviour(error: String) -> Failure {
    Failure { error: Some(error), ..Failure::default() }
}

fn outcome(name: String, file: Option<&Path>, start: Instant, failure: Option<Failure>) -> Outcome {
    Outcome {
        name,
        file: file.map(|file| file.display().to_string()),
        status: if failure.is_some() { Status::Failed } else { Status::Passed },
        seconds: start.elapsed().as_secs_f64(),
        failure,
        output: Vec::new(),
    }
}

fn run_case(candidate: &Candidate, case: &Case) -> Outcome {
    let start = Instant::now();
    let settings = &case.test.settings;
    let mut failure = match candidate.engine(&case.test) {
        Ok(engine) => case.scenario.run(engine).err().map(|failure| *failure),
        Err(refusal) => Some(misbehaviour(refusal)),
    };
    let seen = candidate.observer.take();
    let attempts = seen.attempts.iter().map(|attempt| format!("({})", attempt.describe()));
    let output =
        if failure.is_some() { seen.output.into_iter().chain(attempts).collect() } else { Vec::new() };
    if case.test.conformance && failure.is_none() {
        failure = Check::ALL
            .iter()
            .find_map(|check| check.run(candidate, settings, &case.scenario).err())
            .map(misbehaviour);
    }
    Outcome { output, ..outcome(case.name.clone(), Some(&case.file), start, failure) }
}

fn name_of(check: Check) -> String {
    format!("conformance: {}", check.name())
}

fn skipped(check: Check) -> Outcome {
    Outcome { status: Status::Skipped, ..outcome(name_of(check), None, Instant::now(), None) }
}

fn run_check(candidate: &Candidate, check: Check, written: &[&PolicyTest], plan: &Plan) -> Outcome {
    let start = Instant::now();
    let (error, file) = match check.search(candidate, written, plan.seed) {
        Ok(None) => (None, None),
        Ok(Some(violation)) => match save(check, &violation.test, plan.failures) {
            Ok(file) => (Some(violation.message), Some(file)),
            Err(cause) => {
                (Some(format!("{}; the node could not be saved: {cause:#}", violation.message)), None)
            }
        },
        Err(error) => (Some(error), None),
    };
    outcome(name_of(check), file.as_deref(), start, error.map(misbehaviour))
}

/// Named by its content, so that a second run adds no copy and overwrites no edit.
fn save(check: Check, test: &PolicyTest, folder: &Path) -> Result<PathBuf> {
    let yaml = test.to_yaml().map_err(Error::msg)?;
    let path = folder.join(format!("conformance-{}-{}.yaml", check.name(), &digest(yaml.as_bytes())[..8]));
    let written = fs::create_dir_all(folder).and_then(|()| match File::create_new(&path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        file => file?.write_all(yaml.as_bytes()),
    });
    written.with_context(|| path.display().to_string())?;
    Ok(path)
}
