//! Traces of a real node, a sample a second, fed through the rates to `weighted` with its defaults.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};

use serde_json::Value;
use swapwarden_core::base::api::{Level, Limit};
use swapwarden_core::decide::decision::Decision;
use swapwarden_core::decide::guard::{Ledger, Rails};
use swapwarden_core::node::readings::{Counters, Machine, Pressure, PressureLine};
use swapwarden_core::node::sample::Sample;

use crate::support::{MIB, engine, nodes, repository};

fn counters(row: &Value) -> Counters {
    let number = |key: &str| row[key].as_u64();
    let limit = |key: &str| {
        row[key].as_i64().map(|bytes| u64::try_from(bytes).map_or(Limit::Unlimited, Limit::Bytes))
    };
    let line = |key: String| Some(PressureLine { total: number(&key)?, ..PressureLine::default() });
    let pressure = |name: &str| {
        Some(Pressure { some: line(format!("{name}_some"))?, full: line(format!("{name}_full"))? })
    };
    Counters {
        identity: row["id"].as_str().and_then(|id| u64::from_str_radix(id, 16).ok()),
        memory: number("memory.current"),
        working_set: number("memory.current")
            .zip(number("inactive_file"))
            .map(|(all, cold)| all.saturating_sub(cold)),
        anon: number("anon"),
        shmem: number("shmem"),
        page_cache: number("active_file").zip(number("inactive_file")).map(|(hot, cold)| hot + cold),
        swap_cached: number("swapcached"),
        memory_limit: limit("memory.max"),
        swap: number("memory.swap.current"),
        swap_limit: limit("memory.swap.max"),
        anon_refaults: number("workingset_refault_anon"),
        file_refaults: number("workingset_refault_file"),
        major_faults: number("pgmajfault"),
        memory_pressure: pressure("psi_mem"),
        io_pressure: pressure("psi_io"),
        ..Counters::default()
    }
}

fn sample(row: &Value, subject_request: u64, subject_priority: i32) -> Sample {
    let requests = BTreeMap::from([
        ("besteffort", 0),
        ("over-request", 50),
        ("guaranteed", 64),
        ("under-request", 128),
        ("subject", subject_request),
    ]);
    let pods = row["containers"].as_array().unwrap().iter().filter_map(|container| {
        let name = container["pod"].as_str().unwrap();
        let mut pod = nodes::pod(name, requests.get(name)? * MIB, 0, 0);
        pod.info.priority = if name == "subject" { subject_priority } else { 0 };
        pod.counters = Some(counters(container));
        pod.containers.insert("app".into(), counters(container).into());
        Some(pod)
    });
    let node = &row["node"];
    let bytes = |key: &str| node[key].as_u64().map(|kibibytes| kibibytes * 1024);
    let machine = Machine {
        total: bytes("MemTotal"),
        available: bytes("MemAvailable"),
        swap_total: bytes("SwapTotal"),
        swap_free: bytes("SwapFree"),
        swap_ins: node["pswpin"].as_u64(),
        swap_outs: node["pswpout"].as_u64(),
        oom_kills: node["oom_kill"].as_u64(),
        root: counters(node),
        all_pods: counters(&row["kubepods"]),
        ..Machine::default()
    };
    let base = nodes::node(machine.total.unwrap(), machine.swap_total.unwrap(), pods.collect());
    Sample { clock: row["t"].as_f64().unwrap(), machine, ..base }
}

fn run(trace: &str, request_mib: u64, priority: i32) -> Vec<(Sample, Decision)> {
    let file = File::open(repository(&format!("tests/traces/{trace}.jsonl.gz"))).unwrap();
    let mut engine = engine("weighted", &[], Rails::default());
    let rounds = BufReader::new(flate2::read::GzDecoder::new(file)).lines().map(|line| {
        let sample = sample(&serde_json::from_str(&line.unwrap()).unwrap(), request_mib, priority);
        let decision = engine.decide(&sample, &Ledger::watching()).unwrap();
        (sample, decision)
    });
    rounds.collect()
}

/// When the subject is first evicted. No round before a kernel kill may choose anybody else.
fn first_eviction(rounds: &[(Sample, Decision)]) -> (f64, &Decision) {
    let before_kill = rounds.iter().take_while(|(sample, _)| sample.machine.oom_kills == Some(0));
    let evictions: Vec<_> = before_kill.filter(|(_, decision)| decision.verdict.victim().is_some()).collect();
    for (sample, decision) in &evictions {
        assert_eq!(decision.verdict.victim().unwrap().name, "subject", "at {} s", sample.clock);
    }
    println!("first eviction at {} s: {}", evictions[0].0.clock, evictions[0].1.pressure.reason);
    (evictions[0].0.clock, &evictions[0].1)
}

#[test]
fn cold_growth_a_pod_at_its_own_limit_and_one_read_back_are_calm_throughout() {
    for (trace, request) in [("A", 1200), ("E", 256), ("F", 1200)] {
        let rounds = run(trace, request, 0);
        assert!(rounds.len() > 45);
        for (sample, decision) in rounds {
            assert_eq!(
                decision.pressure.level,
                Level::None,
                "{trace} at {} s: {}",
                sample.clock,
                decision.pressure.reason
            );
        }
    }
}

#[test]
fn a_leak_is_evicted_well_before_the_kernel_kills() {
    for (trace, request, priority) in [("B", 600, 1000), ("C", 0, 0)] {
        let rounds = run(trace, request, priority);
        let killed = rounds.iter().find(|(sample, _)| sample.machine.oom_kills > Some(0)).unwrap().0.clock;
        let (evicted, decision) = first_eviction(&rounds);
        assert_eq!(decision.pressure.level, Level::Hard);
        assert!(
            (10.0..25.0).contains(&(killed - evicted)),
            "{trace}: evicted at {evicted} s, killed at {killed} s"
        );
    }
}

#[test]
fn thrashing_is_evicted_soon_after_its_first_pass_and_not_before() {
    let rounds = run("D", 1200, 0);
    let (evicted, decision) = first_eviction(&rounds);
    assert_eq!(decision.pressure.signal, "thrashing");
    // Swap-in starts at 41 s. One pass over the pod's 410Mi in swap takes 20 s, and could be a harmless read-back.
    assert!((61.0..=71.0).contains(&evicted), "{evicted}");
}

#[test]
fn a_thrasher_of_high_priority_still_goes_before_the_bystanders() {
    assert_eq!(first_eviction(&run("D", 1200, 1000)).1.pressure.signal, "thrashing");
}

/// The samples with the averages that the kernel would have shown, which the traces do not record.
fn with_averages(rounds: Vec<(Sample, Decision)>) -> Vec<Sample> {
    fn follow(now: &mut Counters, before: &Counters, seconds: f64) {
        for (now, before) in
            [(&mut now.memory_pressure, before.memory_pressure), (&mut now.io_pressure, before.io_pressure)]
        {
            let (now, before) = now.as_mut().zip(before).unwrap();
            for (now, before) in [(&mut now.some, before.some), (&mut now.full, before.full)] {
                let percent = ((now.total - before.total) as f64 / 1e4 / seconds).min(100.0);
                let blend = |old: f64, over: f64| percent + (old - percent) * (-seconds / over).exp();
                (now.avg10, now.avg60) = (blend(before.avg10, 10.0), blend(before.avg60, 60.0));
            }
        }
    }
    let mut samples: Vec<Sample> = Vec::new();
    for (mut sample, _) in rounds {
        if let Some(before) = samples.last() {
            let seconds = sample.clock - before.clock;
            follow(&mut sample.machine.all_pods, &before.machine.all_pods, seconds);
            for pod in &mut sample.pods {
                if let Some(earlier) = before.pods.iter().find(|earlier| earlier.info.name == pod.info.name) {
                    follow(pod.counters.as_mut().unwrap(), earlier.counters.as_ref().unwrap(), seconds);
                }
            }
        }
        samples.push(sample);
    }
    samples
}

#[test]
fn any_one_sample_alone_gives_the_same_answer() {
    for (trace, request, thrashing_from) in
        [("A", 1200, None), ("E", 256, None), ("F", 1200, None), ("D", 1200, Some(41.0))]
    {
        for sample in with_averages(run(trace, request, 0)) {
            let decision =
                engine("weighted", &[], Rails::default()).decide(&sample, &Ledger::default()).unwrap();
            let victim = decision.verdict.victim().map(|victim| victim.name.as_str());
            match thrashing_from.map(|start| sample.clock - start) {
                Some(20.0..) => assert_eq!(victim, Some("subject"), "{trace} at {} s", sample.clock),
                Some(0.0..) => assert!(victim.is_none_or(|name| name == "subject")),
                _ => assert_eq!(victim, None, "{trace} at {} s", sample.clock),
            }
        }
    }
}
