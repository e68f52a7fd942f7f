//! `policy test`.

use swapwarden_core::decide::decision::Decision;
use swapwarden_core::decide::explain;
use swapwarden_core::tools::policy_test::Failure;

use super::state;
use super::table::{BAD, Cell, FAINT, GOOD, STRONG, Table};
use crate::kit::report::{Outcome, Report, Status};

/// Pods further down are shown only if a mismatch names them.
const PODS_SHOWN: usize = 8;

/// A line for each test, then each failure in full, then the count.
pub fn policy_tests(report: &Report) -> String {
    let mut text = String::new();
    for outcome in &report.tests {
        let status = match outcome.status {
            Status::Passed => Cell::styled("ok  ", GOOD),
            Status::Failed => Cell::styled("FAIL", BAD),
            Status::Skipped => Cell::styled("skip", FAINT),
        };
        text += &format!("{status}  {}\n", Cell::new(&outcome.name));
    }
    for (outcome, failure) in
        report.tests.iter().filter_map(|outcome| Some((outcome, outcome.failure.as_ref()?)))
    {
        let details = failure_details(outcome, failure);
        text += &format!("\n{}\n", Cell::styled(format!("--- {}", outcome.name), STRONG));
        text.extend(details.lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n"));
    }
    let skipped = match report.count(Status::Skipped) {
        0 => String::new(),
        count => format!(", {count} skipped"),
    };
    let policy = Cell::new(format!("{} {}", report.policy, report.policy_version));
    text + &format!(
        "\n{policy}: {} passed, {} failed{skipped}\n",
        report.count(Status::Passed),
        report.count(Status::Failed)
    )
}

/// The failure in one line.
pub fn headline(failure: &Failure) -> String {
    let mismatches = failure
        .mismatches
        .iter()
        .map(|one| format!("{}: expected {}, got {}", one.key, one.expected, one.actual));
    failure.error.iter().cloned().chain(mismatches).collect::<Vec<String>>().join("; ")
}

/// Expected beside actual, and the terms that decided it.
pub fn failure_details(outcome: &Outcome, failure: &Failure) -> String {
    let moment = match failure.step {
        0 if failure.seconds == 0.0 => String::new(),
        0 => format!(", at {} s", failure.seconds),
        step => format!(", step {step}, at {} s", failure.seconds),
    };
    let mut text: String =
        outcome.file.iter().map(|file| format!("{}{moment}\n", Cell::new(format!("in {file}")))).collect();
    text.extend(failure.error.iter().map(|error| format!("{}\n", Cell::new(error))));
    if let Some(decision) = &failure.decision {
        let mut table = Table::new(["KEY", "EXPECTED", "ACTUAL"]);
        for one in &failure.mismatches {
            table.row([
                Cell::new(&one.key),
                Cell::styled(&one.expected, GOOD),
                Cell::styled(&one.actual, BAD),
            ]);
        }
        text += &format!("\n{table}\n");
        for (key, because) in
            failure.mismatches.iter().filter_map(|one| Some((&one.key, one.because.as_ref()?)))
        {
            text += &format!("{}\n", Cell::new(format!("{key}: {because}")));
        }
        text += &grounds(decision, &headline(failure));
    }
    text.extend(outcome.output.iter().map(|line| format!("policy says: {}\n", Cell::new(line))));
    text
}

fn grounds(decision: &Decision, mentioned: &str) -> String {
    let pressure = &decision.pressure;
    let mut text = format!("{}: {}\n", state(pressure), Cell::new(&pressure.reason));
    if !pressure.terms.is_empty() {
        text += &format!("terms: {}\n", Cell::new(explain::terms(&pressure.terms)));
    }
    let action =
        decision.verdict.victim().map_or("evicts nobody".into(), |victim| format!("evicts {}", victim.key()));
    text += &format!("{}\n", Cell::new(format!("{action}: {}", decision.verdict.reason)));
    if decision.pods.is_empty() {
        return text;
    }
    let mut table = Table::new([">#", "POD", "TERMS (POINTS)"]);
    for (place, pod) in (1..)
        .zip(&decision.pods)
        .filter(|(place, pod)| *place <= PODS_SHOWN || mentioned.contains(&pod.key()))
    {
        let name = pod.key() + if pod.protected { " (protected)" } else { "" };
        table.row([place.to_string(), name, explain::terms(&pod.terms)].map(Cell::new));
    }
    format!("{text}\n{table}")
}
