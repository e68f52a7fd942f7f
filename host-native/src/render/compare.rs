//! `compare`.

use std::collections::{BTreeMap, BTreeSet};

use swapwarden_core::decide::decision::{Action, Decision, PodDecision};

use super::table::{BAD, Cell, FAINT, Table, WARN};
use super::{size, state};

/// Where policies disagree: on the pressure, on who is first, and on each pod's place.
pub fn compare(decisions: &[Decision]) -> String {
    let mut verdicts = Table::new(["POLICY", "NODE", ">AVAILABLE", "ACTION", "FIRST IN LINE", "WHY"]);
    for decision in decisions {
        let action = match decision.verdict.action {
            Action::None => Cell::styled("none", FAINT),
            Action::Wait => Cell::styled("wait", WARN),
            Action::Hold { .. } => Cell::styled("hold", WARN),
            Action::Evict { .. } => Cell::styled("evict", BAD),
        };
        let pressure = &decision.pressure;
        let first = Cell::new(first_in_line(decision));
        verdicts.row([
            Cell::new(&decision.policy),
            state(pressure),
            size(pressure.available_bytes),
            action,
            first,
            Cell::new(&pressure.reason),
        ]);
    }
    format!(
        "{}\n\n{verdicts}\n{}\nPlaces: 1 goes first   * offender   = tied, ordered by name   ! the policies differ   ? unknown\n",
        Cell::new(headline(decisions)),
        places_table(decisions)
    )
}

fn first_in_line(decision: &Decision) -> String {
    match decision.first_in_line().map(|index| (&decision.pods[index], decision.places().swap_remove(index)))
    {
        Some((pod, place)) if place.starts_with('=') => format!("{} (tied)", pod.key()),
        Some((pod, _)) => pod.key(),
        None => "nobody".into(),
    }
}

fn headline(decisions: &[Decision]) -> String {
    let node = decisions.first().and_then(|decision| decision.node.as_deref()).unwrap_or("node");
    let states = opinions(decisions, |decision| {
        anstream::adapter::strip_str(&state(&decision.pressure).to_string()).to_string()
    });
    let firsts = opinions(decisions, first_in_line);
    format!("{node}: {states}. First in line: {firsts}.")
}

/// Each distinct answer with who gives it. The commonest comes last, as that of "the others".
fn opinions(decisions: &[Decision], answer: impl Fn(&Decision) -> String) -> String {
    let mut groups: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for decision in decisions {
        groups.entry(answer(decision)).or_default().push(&decision.policy);
    }
    let mut groups: Vec<(String, Vec<&str>)> = groups.into_iter().collect();
    groups.sort_by_key(|(_, policies)| policies.len());
    let phrases = groups.iter().enumerate().map(|(index, (answer, policies))| match policies.len() {
        2.. if groups.len() == 1 => format!("{answer} by every policy"),
        3.. if index + 1 == groups.len() => format!("{answer} by the others"),
        _ => format!("{answer} by {}", policies.join(" and ")),
    });
    phrases.collect::<Vec<String>>().join(", but ")
}

/// In the order of the last policy, which is the default one unless the user chose.
fn places_table(decisions: &[Decision]) -> Table {
    let headings = ["POD", ">REQUEST", ">RAM", ">SWAP", ">PRIORITY"].map(String::from);
    let mut table = Table::new(
        headings
            .into_iter()
            .chain(decisions.iter().map(|decision| format!(">{}", decision.policy)))
            .chain([String::new()]),
    );
    let by_pod: Vec<BTreeMap<String, (&PodDecision, String)>> = decisions
        .iter()
        .map(|decision| {
            decision
                .pods
                .iter()
                .zip(decision.places())
                .map(|(pod, place)| (pod.key(), (pod, place)))
                .collect()
        })
        .collect();
    for pod in decisions.last().iter().flat_map(|decision| &decision.pods) {
        let placed: Vec<&(&PodDecision, String)> =
            by_pod.iter().filter_map(|pods| pods.get(&pod.key())).collect();
        let distinct: BTreeSet<(bool, &str)> =
            placed.iter().map(|(pod, place)| (pod.offender, place.as_str())).collect();
        let cells = placed.iter().map(|(pod, place)| match pod.offender {
            true => Cell::styled(format!("*{place}"), if place == "1" { BAD } else { WARN }),
            false => Cell::new(place),
        });
        let marks = [(distinct.len() > 1, "!"), (pod.protected, "protected")]
            .into_iter()
            .filter(|(applies, _)| *applies);
        let marks = Cell::new(marks.map(|(_, mark)| mark).collect::<Vec<&str>>().join(" "));
        let figures = [Some(pod.request_bytes), pod.working_set_bytes, pod.swap_bytes].map(size);
        table.row(
            [Cell::new(pod.key())]
                .into_iter()
                .chain(figures)
                .chain([Cell::new(pod.priority.to_string())])
                .chain(cells)
                .chain([marks]),
        );
    }
    table
}
