//! `doctor`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use swapwarden_core::base::text::first_few;
use swapwarden_core::tools::doctor::{Finding, Severity};

use super::table::{BAD, Cell, FAINT, GOOD, STRONG, Table, WARN};

/// One node's findings, worst first, and then the remedies.
pub fn node(findings: &[Finding]) -> String {
    let name = findings.first().and_then(|finding| finding.node.as_deref()).unwrap_or("node");
    let mut sorted: Vec<&Finding> = findings.iter().collect();
    sorted.sort_by_key(|finding| urgency(finding));
    let mut table = Table::new(["CHECK", "RESULT", "EVIDENCE"]);
    for finding in &sorted {
        table.row([Cell::new(finding.check.as_str()), result(finding), Cell::new(&finding.message)]);
    }
    let mut text = format!("{}: {}\n\n{table}", Cell::new(name), tally(findings));
    for finding in findings.iter().filter(|finding| finding.is_open()) {
        text += &remedy(format!("# Remedy for {}", finding.check.as_str()), finding);
    }
    text
}

fn remedy(heading: String, finding: &Finding) -> String {
    let lines =
        finding.remedy.iter().flat_map(|remedy| remedy.lines()).map(|line| format!("{}\n", Cell::new(line)));
    format!("\n{}\n{}", Cell::styled(heading, STRONG), lines.collect::<String>())
}

/// Many nodes' findings: a row for each check and result that is not `ok`. Those of no node follow, one by one.
pub fn cluster(findings: &[Finding]) -> String {
    let of_workloads =
        findings.iter().filter(|finding| finding.node.is_none() && finding.severity != Severity::Ok);
    let told = of_workloads.map(|finding| {
        let severity = if finding.accepted { "accepted" } else { finding.severity.as_str() };
        remedy(format!("{} ({severity}): {}", finding.check.as_str(), finding.message), finding)
    });
    of_nodes(findings) + &told.collect::<String>()
}

fn of_nodes(findings: &[Finding]) -> String {
    let mut groups: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    for finding in
        findings.iter().filter(|finding| finding.node.is_some() && finding.severity != Severity::Ok)
    {
        groups.entry((urgency(finding), finding.check)).or_default().push(finding);
    }
    let nodes = findings.iter().filter_map(|finding| finding.node.as_ref()).collect::<BTreeSet<_>>().len();
    let text = format!("{}: {}\n", counted(nodes, "node", "nodes"), tally(findings));
    if groups.is_empty() {
        return text;
    }
    let mut table = Table::new(["CHECK", "RESULT", ">NODES", "NAMES", "EVIDENCE ON THE FIRST"]);
    for group in groups.values() {
        let (first, names) = (group[0], group.iter().filter_map(|finding| finding.node.as_deref()));
        table.row([
            Cell::new(first.check.as_str()),
            result(first),
            Cell::new(group.len().to_string()),
            Cell::new(first_few(names)),
            Cell::new(&first.message),
        ]);
    }
    format!("{text}\n{table}\nFor a node's remedies: swapwarden doctor --node NAME\n")
}

fn urgency(finding: &Finding) -> Reverse<(bool, Severity)> {
    Reverse((finding.is_open(), finding.severity))
}

fn result(finding: &Finding) -> Cell {
    let style = match finding.severity {
        _ if finding.accepted => return Cell::styled("accepted", FAINT),
        Severity::Ok => GOOD,
        Severity::Unknown => FAINT,
        Severity::Warning => WARN,
        Severity::Error => BAD,
    };
    Cell::styled(finding.severity.as_str(), style)
}

fn tally(findings: &[Finding]) -> String {
    let count = |severity| {
        findings.iter().filter(|finding| finding.severity == severity && !finding.accepted).count()
    };
    let accepted = findings.iter().filter(|finding| finding.accepted).count();
    format!(
        "{}, {}, {}{} unknown, {} ok",
        counted(count(Severity::Error), "error", "errors"),
        counted(count(Severity::Warning), "warning", "warnings"),
        if accepted > 0 { format!("{accepted} accepted, ") } else { String::new() },
        count(Severity::Unknown),
        count(Severity::Ok)
    )
}

fn counted(number: usize, one: &str, several: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { several })
}
