//! A seeded search for lost pods: crowded nodes with a planted story each, run to their end through the built
//! components and the guard rails. `make search` runs many; docs/performance.md has its variables.

mod agent;
mod crowd;
mod judge;
mod run;
mod stories;
mod world;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::{env, fs, thread};

use crowd::Dice;
use fastrand::Rng;
use judge::Score;
use swapwarden::sandbox::{self, policies::PolicyFile};
use swapwarden_core::decide::config::Brake;
use swapwarden_core::decide::engine::Policies;
use swapwarden_core::decide::guard::Rails;
use swapwarden_core::decide::settings::GivenSettings;
use walkdir::WalkDir;

use crate::support::{self, repository};

const ALL: &str = "All";

fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().unwrap())
}

/// Each change to the policy's source brings other nodes, so none can have been chosen to suit it.
fn first_seed() -> u64 {
    let files = WalkDir::new(repository("policy/weighted/src")).sort_by_file_name().into_iter().flatten();
    let source: Vec<u8> = files.filter_map(|file| fs::read(file.path()).ok()).flatten().collect();
    u64::from_str_radix(&sandbox::digest(&source)[..8], 16).unwrap()
}

fn without_brakes() -> Rails {
    Rails { brake: Brake::off(), ..Rails::default() }
}

/// Prints a table with a row for each trait of a story, and returns it.
fn search(policy: &str, rails: &Rails, nodes: u64, lists_faults: bool) -> BTreeMap<&'static str, Score> {
    let chosen = PolicyFile::find(policy, &repository("")).unwrap().load().unwrap();
    let from = number("SEARCH_FROM").unwrap_or_else(first_seed);
    let policies =
        Policies::configure(&chosen, support::policy("weighted"), &GivenSettings::default()).unwrap();
    let wanted = env::var("SEARCH_STORY").ok();
    let (seeds, rows) = (Mutex::new(from..from + nodes), Mutex::new(BTreeMap::<&str, Score>::new()));
    let next_seed = || seeds.lock().unwrap().next();
    let work = || {
        while let Some(seed) = next_seed() {
            let story = stories::draw(&mut Dice(Rng::with_seed(seed)));
            let traits = story.traits.clone();
            if wanted.as_ref().is_some_and(|wanted| !traits.contains(&wanted.as_str())) {
                continue;
            }
            let (score, faults) = run::play(&policies, rails, story);
            for fault in faults.iter().filter(|_| lists_faults) {
                println!("seed {seed} ({}): {fault}", traits.join(", "));
            }
            for row in traits.into_iter().chain([ALL]) {
                *rows.lock().unwrap().entry(row).or_default() += score;
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| drop(scope.spawn(work)))
    });
    let rows = rows.into_inner().unwrap();
    let table: String = rows.iter().map(|(name, score)| format!("| {name} | {score} |\n")).collect();
    println!("\n| {policy}, from seed {from} | {} |\n{table}", Score::COLUMNS.join(" | "));
    rows
}

#[test]
fn weighted_loses_no_innocent_pod_and_leaves_no_cause() {
    let policy = env::var("SEARCH_POLICY").unwrap_or("weighted".into());
    // At the rate that is allowed, 60 nodes have two faults in 1 of 600 draws.
    let (nodes, allowed) = number("SEARCH_NODES").map_or((60, 1), |nodes| (nodes, nodes / 1000));
    let rails = if number("SEARCH_BRAKES") == Some(0) { without_brakes() } else { Rails::default() };
    let all = search(&policy, &rails, nodes, true)[ALL];
    assert!(u64::from(all.lost) <= allowed && all.causes_left == 0, "{all:?}");
}

/// This also shows that the judge can find fault.
#[test]
fn the_other_policies_take_wrong_pods() {
    for policy in ["kubelet", "accessible-swap", "memory-first", "swap-signal"] {
        let all = search(policy, &without_brakes(), number("SEARCH_RIVAL_NODES").unwrap_or(16), false)[ALL];
        assert!(all.lost > 0, "{policy}: {all:?}");
    }
}
