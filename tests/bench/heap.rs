//! How a round's memory grows with the node. It stands apart, since counting the heap would slow a timed round.
#![allow(clippy::unwrap_used, dead_code, reason = "it borrows some of the tests' helpers")]

mod busy_node;
#[path = "../e2e/support/mod.rs"]
mod support;
mod table;

use busy_node::Saved;
use peak_alloc::PeakAlloc;
use swapwarden::sandbox::Sandboxed;
use swapwarden::sandbox::policies::PolicyFile;
use swapwarden_core::decide::engine::{Engine, Policies};
use swapwarden_core::decide::guard::{Ledger, Rails};
use swapwarden_core::decide::policy::Policy;
use swapwarden_core::decide::settings::GivenSettings;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// The peak of the heap over some rounds, their history included, plus the policy's own memory.
fn round_mib(node: &Saved) -> f64 {
    let (component, observer) =
        Sandboxed::compile(&PolicyFile::default_policy().unwrap().bytes).unwrap().observed();
    let policy = Policy::describe(std::sync::Arc::new(component)).unwrap();
    let policies = Policies::configure(&policy, &policy, &GivenSettings::default()).unwrap();
    let mut engine = Engine::new(policies, Rails::default());
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    for clock in 0..5 {
        engine.decide(&node.sample(clock.into()), &Ledger::watching()).unwrap();
    }
    let linear_memory = observer.take().costs.iter().map(|cost| cost.memory_bytes).max().unwrap();
    (HEAP.peak_usage() - before + linear_memory) as f64 / support::MIB as f64
}

fn main() {
    let [small, large] = [250, 2500].map(|pods| round_mib(&Saved::new(pods)));
    table::begin();
    table::tenfold("A round's memory", small, large, "MiB");
}
