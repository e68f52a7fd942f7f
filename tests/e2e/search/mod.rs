//! A seeded search for wrong evictions: crowded nodes with one planted story each, run to their end through the
//! built components and the guard rails. `make search` runs many; docs/performance.md has its variables.

mod crowd;
mod run;
mod stories;
mod world;

use std::env;
use std::ops::Range;

use run::Score;
use stories::STORIES;
use swapwarden::sandbox::policies::PolicyFile;
use swapwarden_core::decide::config::Brake;
use swapwarden_core::decide::engine::Policies;
use swapwarden_core::decide::guard::Rails;
use swapwarden_core::decide::settings::GivenSettings;

use crate::support::{self, repository};

fn seeds(variable: &str, default: usize) -> Range<usize> {
    let number = |name: &str, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let from = number("SEARCH_FROM", 0);
    from..from + number(variable, default)
}

/// Prints a table with a row for each story, and returns its total.
fn search(policy: &str, rails: &Rails, seeds: Range<usize>, lists_faults: bool) -> Score {
    let chosen = PolicyFile::find(policy, &repository("")).unwrap().load().unwrap();
    let policies =
        Policies::configure(&chosen, support::policy("weighted"), &GivenSettings::default()).unwrap();
    let mut rows = [Score::default(); STORIES.len()];
    let wanted = env::var("SEARCH_STORY").unwrap_or_default();
    for seed in seeds.filter(|seed| STORIES[seed % STORIES.len()].0.contains(&wanted)) {
        let ((score, faults), story) = (run::play(&policies, rails, seed), seed % STORIES.len());
        rows[story] += score;
        for fault in faults.iter().filter(|_| lists_faults) {
            println!("seed {seed} ({}): {fault}", STORIES[story].0);
        }
    }
    let mut total = Score::default();
    let brakes = if rails.brake.pods { ", with brakes" } else { "" };
    let mut table = format!("\n| {policy}{brakes} | {} |\n", Score::COLUMNS.join(" | "));
    for ((story, _), score) in STORIES.iter().zip(rows) {
        table += &format!("| {story} | {score} |\n");
        total += score;
    }
    println!("{table}| all | {total} |");
    total
}

fn holds_the_bar(rails: &Rails, rounds_of_stories: usize) {
    let policy = env::var("SEARCH_POLICY").unwrap_or("weighted".into());
    let total = search(&policy, rails, seeds("SEARCH_NODES", rounds_of_stories * STORIES.len()), true);
    assert!(total.wrong + total.killed <= total.nodes / 1000 && total.causes_left == 0, "{total:?}");
}

#[test]
fn weighted_takes_every_planted_cause_and_at_most_one_wrong_pod_on_a_thousand_nodes() {
    holds_the_bar(&Rails::default(), 5);
}

#[test]
fn it_does_so_with_brakes_too() {
    holds_the_bar(&Rails { brake: Brake { pods: true, ..Brake::default() }, ..Rails::default() }, 3);
}

/// This also shows that the judge can find fault.
#[test]
fn the_other_policies_take_wrong_pods() {
    for policy in ["kubelet", "accessible-swap", "memory-first", "swap-signal"] {
        let total = search(policy, &Rails::default(), seeds("SEARCH_RIVAL_NODES", STORIES.len()), false);
        assert!(total.wrong + total.killed > 0, "{policy}: {total:?}");
    }
}
