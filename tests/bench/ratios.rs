//! Costs that are compared within one run, so that the machine's speed cancels out.

use std::hint::black_box;
use std::io::{self, Read};
use std::process::Stdio;
use std::time::Instant;

use swapwarden_core::guard::{Ledger, Rails};

use crate::busy_node::Saved;
use crate::table::{report, tenfold};
use crate::{status_mib, support};

const SIZES: [usize; 3] = [110, 250, 2500];
const ROUNDS: u32 = 21;
const COMMANDS: u32 = 5;

fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    black_box(work());
    start.elapsed().as_secs_f64() * 1e3
}

/// The median of each figure. The figures take turns, so that a slow moment hits all alike.
fn medians<const N: usize>(turns: u32, measure: impl FnMut(u32) -> [f64; N]) -> [f64; N] {
    let turns: Vec<[f64; N]> = (0..turns).map(measure).collect();
    std::array::from_fn(|index| {
        let mut figures: Vec<f64> = turns.iter().map(|turn| turn[index]).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    })
}

pub fn round() {
    let nodes = SIZES.map(Saved::new);
    let mut engines = SIZES.map(|_| support::engine("weighted", &[], Rails::default()));
    let times: [f64; 6] = medians(ROUNDS, |turn| {
        std::array::from_fn(|index| {
            let (node, engine) = (&nodes[index / 2], &mut engines[index / 2]);
            // Both find the kernel's caches as warm.
            node.read_bare();
            match index % 2 {
                0 => milliseconds(|| node.read_bare()),
                _ => milliseconds(|| engine.decide(&node.sample(turn.into()), &Ledger::watching()).unwrap()),
            }
        })
    });
    for (pods, pair) in SIZES.iter().zip(times.chunks(2)) {
        let what = format!("A round against bare reads, {pods} pods ({:.1} and {:.1} ms)", pair[1], pair[0]);
        report(&what, pair[1] / pair[0], 1.5, " times");
    }
    tenfold("A round's time", times[3], times[5], "ms");
}

pub fn command_line() {
    let nodes = [250, 2500].map(Saved::new);
    let [small_time, small_mib, large_time, large_mib] =
        medians(COMMANDS, |_| nodes.each_ref().map(rank).as_flattened().try_into().unwrap());
    tenfold("`rank`'s time", small_time, large_time, "ms");
    tenfold("`rank`'s peak memory", small_mib, large_mib, "MiB");
}

/// The time and the peak memory of one command.
fn rank(node: &Saved) -> [f64; 2] {
    let mut mib = 0.0;
    let time = milliseconds(|| {
        let mut command = support::command();
        command.args(["rank", "--output", "json"]).arg(node.folder.path());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut output = child.stdout.take().unwrap();
        // The answer is larger than a pipe, so the process is still there once it has all been made.
        output.read_exact(&mut [0]).unwrap();
        mib = status_mib(child.id(), "VmHWM");
        io::copy(&mut output, &mut io::sink()).unwrap();
        assert!(child.wait().unwrap().success());
    });
    [time, mib]
}
