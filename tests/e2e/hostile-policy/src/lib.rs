//! A policy that does one wrong thing when it ranks. The sandbox's tests choose which.

use std::collections::HashSet;
use std::hint::black_box;
use std::net::TcpListener;
use std::time::{Duration, SystemTime};
use std::{env, fs, process, thread};

use swapwarden_sdk::prelude::*;

settings! {
    /// What to do wrong.
    pub struct Settings {
        /// One of the cases below. Any other text is a sound policy.
        misdeed: String = "none".into();
    }
}

/// The policy.
pub struct Hostile;

impl Policy for Hostile {
    const NAME: &str = "hostile";
    const SUMMARY: &str = "Misbehaves \x1b[31mon request";
    type Settings = Settings;

    fn rank(settings: &Settings, snapshot: &Snapshot, _: &Assessment) -> Option<Vec<RankedPod>> {
        let mut ranking = rank_by(snapshot, |pod| Place::new().largest_first("excess", pod.held_excess()));
        abuse_the_sandbox(&settings.misdeed, snapshot.pods.len());
        if !ranking.is_empty() {
            spoil(&settings.misdeed, &mut ranking);
        }
        Some(ranking)
    }

    fn swap_limits(settings: &Settings, snapshot: &Snapshot) -> Option<Vec<ContainerLimit>> {
        let limit = |id, bytes| ContainerLimit {
            id,
            limit: Some(Limit::Bytes(bytes)),
            reason: "so".into(),
            extras: Vec::new(),
        };
        match settings.misdeed.as_str() {
            "unknown-container" => Some(vec![limit(9999, 0)]),
            "duplicate-container" => Some(vec![limit(0, 0), limit(0, GIB)]),
            "huge-limit" => Some(vec![limit(0, u64::MAX)]),
            "generous" => Some(
                (0..)
                    .zip(snapshot.pods.iter().flat_map(|pod| &pod.containers))
                    .map(|(id, _)| limit(id, GIB))
                    .collect(),
            ),
            _ => None,
        }
    }

    fn brakes(
        settings: &Settings,
        snapshot: &Snapshot,
        _: &Assessment,
        _: &RemedyContext,
    ) -> Option<BrakePlan> {
        let subjects = match settings.misdeed.as_str() {
            "strangle" => snapshot.pods.iter().map(|pod| Subject::Pod(pod.id)).collect(),
            "unknown-daemon" => vec![Subject::Daemon(7)],
            _ => return None,
        };
        Some(BrakePlan {
            orders: subjects.into_iter().map(|one| BrakeOrder::new(one, 0, "so")).collect(),
            carry: Vec::new(),
        })
    }

    fn offload(
        settings: &Settings,
        snapshot: &Snapshot,
        _: &Assessment,
        _: &RemedyContext,
    ) -> Option<OffloadPlan> {
        let step = |pod: &Pod| OffloadStep {
            id: pod.id,
            bytes: u64::MAX,
            hot_bytes: None,
            reason: "so".into(),
            carry: Vec::new(),
        };
        let steps = (settings.misdeed == "strangle").then(|| snapshot.pods.iter().map(step).collect())?;
        Some(OffloadPlan { steps, full: None, carry: Vec::new() })
    }
}

fn for_ever(mut deed: impl FnMut()) {
    loop {
        deed();
    }
}

fn abuse_the_sandbox(misdeed: &str, pods: usize) {
    match misdeed {
        "loop" => for_ever(|| _ = black_box(0)),
        "recurse" => _ = black_box(recurse::<0>(1)),
        "recurse-with-large-frames" => _ = black_box(recurse::<4096>(1)),
        "grow-memory" => for_ever(|| std::mem::forget(black_box(vec![1_u8; 1 << 20]))),
        "allocate-at-once" => drop(black_box(Vec::<u8>::with_capacity(1 << 30))),
        "fill-memory" => {
            let mut block = vec![0_u8; 8 << 20];
            for_ever(|| black_box(&mut block).fill(1));
        }
        "miss-the-cache" => {
            let links: Vec<u32> = (0..1_u32 << 21)
                .map(|index| index.wrapping_mul(1_664_525).wrapping_add(1) % (1 << 21))
                .collect();
            let mut at = 0;
            for_ever(|| at = black_box(links[at as usize]));
        }
        "sleep-once" => thread::sleep(Duration::from_secs(3600)),
        "sleep" => for_ever(|| thread::sleep(Duration::from_secs(3600))),
        "watch-the-clock" => for_ever(|| drop(black_box(SystemTime::now().elapsed()))),
        "print" => (0..100).for_each(|line| eprintln!("\x1b[2Jline {line}")),
        "flood-stderr" => for_ever(|| eprintln!("flood")),
        "flood-stdout" => for_ever(|| println!("{}", "x".repeat(100_000))),
        "panic-after-printing" => {
            eprintln!("{}", "x".repeat(10_000));
            panic!("gave up");
        }
        #[expect(clippy::exit, reason = "that is the misdeed")]
        "exit" => process::exit(0),
        "probe-files" => assert!(fs::read("Cargo.toml").is_err()),
        "read-file" => drop(fs::read("Cargo.toml").expect("it should be there")),
        "write-file" => fs::write("written-by-a-policy", "x").expect("it should be writable"),
        "open-socket" => drop(TcpListener::bind("127.0.0.1:0")),
        "probe-environment" => assert_eq!(env::vars_os().count(), 0),
        "read-environment" => drop(env::var("PATH").expect("it should be set")),
        "burn-fuel" => (0..pods * pods * 70).for_each(|step| _ = black_box(step)),
        _ => {}
    }
}

#[expect(unconditional_recursion, reason = "that is the misdeed")]
fn recurse<const FRAME: usize>(depth: u8) -> Option<u8> {
    let frame = [depth; FRAME];
    if FRAME > 0 {
        black_box(&frame);
    }
    black_box(recurse::<FRAME>(depth.wrapping_add(1)))
}

fn spoil(misdeed: &str, ranking: &mut Vec<RankedPod>) {
    let first = ranking[0].clone();
    let term = |value, role| Term { name: "spoilt".into(), value, role };
    match misdeed {
        "huge-list" => {
            ranking.resize(30_000, RankedPod { reason: String::new(), terms: Vec::new(), ..first })
        }
        "long-reason" => ranking[0].reason = "x".repeat(100_000),
        "no-reason" => ranking[0].reason.clear(),
        "many-terms" => ranking[0].terms = vec![term(Figure::Unknown, Role::Context); 1000],
        "unknown-pod" => ranking[0].id = 9999,
        "duplicate-pod" => ranking.push(first),
        "missing-pod" => drop(ranking.remove(0)),
        "nan" => ranking[0].terms.push(term(Figure::Number(f64::NAN), Role::Context)),
        "infinite-points" => ranking[0].terms.push(term(Figure::Unknown, Role::Points(f64::INFINITY))),
        "input-order" => ranking.sort_by_key(|pod| pod.id),
        "hash-order" => {
            let ids: Vec<u32> =
                ranking.iter().map(|pod| pod.id).collect::<HashSet<u32>>().into_iter().collect();
            ranking.sort_by_key(|pod| ids.iter().position(|id| *id == pod.id));
        }
        _ => {}
    }
}

export_policy!(Hostile);
