//! Recordings, and `replay`.

use std::io::Read;

use serde_json::{Value, json};
use swapwarden_core::base::api::Level;
use swapwarden_core::decide::config::Mode;
use swapwarden_core::decide::guard::{Ledger, Rails, Reply};
use swapwarden_core::tools::recording::{Decided, Encoder, Header, Recording, Round};
use tempfile::TempDir;

use crate::support::{GIB, MIB, Run, engine, nodes, repository, swapwarden, write};

const ROUNDS: u32 = 80;
const SEGMENT: usize = 20;
/// Soft pressure that has to last, so that a replay from the middle needs the engine's history.
const SETTINGS: [&str; 3] = ["soft-headroom=5Gi", "soft-grace-seconds=9", "exhaustion-seconds=0"];

/// An agent's rounds, at uneven times, on a node where `leaker` grows until it is evicted.
fn run_agent(mode: Mode) -> (Header, Vec<Round>) {
    let mut engine = engine("weighted", &SETTINGS, Rails::default());
    let mut ledger = Ledger::watching();
    let rounds = (0..ROUNDS).map(|number| {
        let clock = 1000.1 + f64::from(number) * 0.3 + f64::from(number % 3) * 0.07;
        let mut pods = vec![nodes::pod("bystander", 100 * MIB, 120 * MIB, 0)];
        if ledger.recent.iter().all(|(_, evicted)| clock - evicted < 1.0) {
            pods.push(nodes::pod(
                "leaker",
                0,
                2 * GIB + u64::from(number * number) * MIB / 2 + u64::from(number) * 40 * MIB,
                0,
            ));
        }
        let mut sample = nodes::node(8 * GIB, 0, pods);
        (sample.clock, sample.machine.oom_kills) = (clock, Some((number > 75).into()));
        ledger.observe(&sample, &engine.rails().eviction);
        let (checkpoint, seen) = (engine.checkpoint(), ledger.clone());
        let decision = engine.decide(&sample, &ledger).unwrap();
        if let Some(victim) = decision.verdict.victim().filter(|_| mode == Mode::Enforce) {
            ledger.begin(victim, clock);
            ledger.answer(&victim.uid, Reply::Accepted, clock);
        }
        let decided = Decided::new(&decision, &sample);
        Round { number: number.into(), checkpoint, ledger: seen, fell_back: false, decided, sample }
    });
    let rounds = rounds.collect();
    (Header::new(&engine, mode), rounds)
}

/// Each line's bytes.
fn encode(header: &Header, rounds: &[Round]) -> Vec<Vec<u8>> {
    let mut encoder = Encoder::default();
    let mut lines = Vec::new();
    for segment in rounds.chunks(SEGMENT) {
        lines.push(encoder.header(header).unwrap());
        lines.extend(segment.iter().map(|round| encoder.round(round.clone()).unwrap()));
    }
    lines
}

fn replay(bytes: &[u8], flags: &str) -> Run {
    let folder = TempDir::new().unwrap();
    write(&folder, "night.jsonl.gz", bytes);
    swapwarden(&folder, &format!("replay night.jsonl.gz {flags}"))
}

fn unpack(bytes: &[u8]) -> String {
    let mut text = String::new();
    flate2::read::MultiGzDecoder::new(bytes).read_to_string(&mut text).unwrap();
    text
}

#[test]
fn a_recording_cut_at_any_byte_opens_to_its_last_whole_round() {
    let (header, rounds) = run_agent(Mode::Enforce);
    let read = |bytes: &[u8]| -> Vec<Round> {
        Recording::open(bytes).unwrap().rounds().map(|next| next.unwrap().1).collect()
    };
    assert_eq!(read(&encode(&header, &rounds).concat()), rounds);

    let lines = encode(&header, &rounds[..3]);
    let (whole, start) = (lines.concat(), lines[..3].concat().len());
    for end in start + 1..whole.len() {
        for zeros in [0, 4096] {
            let cut = [&whole[..end], &vec![0; zeros]].concat();
            let opened = read(&cut);
            assert!(opened.len() >= 2 && rounds.starts_with(&opened), "cut at {end}");
            assert!(Recording::open(&cut).unwrap().is_cut_off(), "cut at {end}");
        }
    }
    let run = replay(&whole[..start + 30], "-o json");
    assert!(run.stderr.contains("cut off"), "{run:?}");
    assert_eq!(run.json()["timeline"].as_array().unwrap().len(), 2);
}

#[test]
fn a_replay_is_exact_from_the_start_from_the_middle_and_across_a_gap() {
    let (header, rounds) = run_agent(Mode::Enforce);
    let evicted = rounds.iter().position(|round| round.ledger.in_flight.is_some()).unwrap();
    assert!(rounds[21].decided.level == Level::Soft && evicted > 37, "the grace has to span the cuts");
    let with_gap = [&rounds[..22], &rounds[25..]].concat();
    for (part, missing) in [(&rounds[..], 0), (&rounds[25..], 0), (&with_gap, 3)] {
        let mut result = replay(&encode(&header, part).concat(), "-o json").json();
        // A recording has the agent's order, but not its reasons for the runners-up.
        assert!(result["policies"][0]["firstAction"]["runnersUp"][0]["reason"].take().is_string());
        let (policy, lead_in) = (&result["policies"][0], result["leadInRounds"].as_u64().unwrap());
        assert_eq!((lead_in == 0, lead_in < 12), (part.len() == rounds.len(), true), "{lead_in}");
        assert_eq!(
            (&policy["rounds"], &policy["matchingRounds"]),
            (&json!(part.len() as u64 - lead_in), &policy["rounds"])
        );
        assert_eq!(
            (&policy["firstAction"], &policy["divergesAtSeconds"]),
            (&result["agent"]["firstAction"], &Value::Null)
        );
        assert_eq!(
            (&policy["firstAction"]["victim"]["name"], &result["missingRounds"]),
            (&json!("leaker"), &json!(missing))
        );
    }
}

#[test]
fn another_policy_or_setting_parts_from_what_happened_and_the_table_says_so() {
    let (header, rounds) = run_agent(Mode::Enforce);
    let bytes = encode(&header, &rounds).concat();
    let flags = "--policy weighted --policy kubelet --set soft-grace-seconds=2";
    let result = replay(&bytes, &format!("{flags} -o json")).json();
    let (happened, [hasty, stock]) =
        (&result["agent"]["firstAction"]["seconds"], [0, 1].map(|index| &result["policies"][index]));
    assert!(hasty["firstAction"]["seconds"].as_f64() < happened.as_f64());
    assert_eq!(hasty["divergesAtSeconds"], hasty["firstAction"]["seconds"]);
    assert_eq!((&stock["firstAction"], &stock["divergesAtSeconds"]), (&Value::Null, happened));

    let table = replay(&bytes, flags).ok();
    for words in [
        "the rest is no longer its future",
        "default/leaker evicted",
        "default/leaker stopped",
        "kernel OOM kill",
    ] {
        assert!(table.contains(words), "no {words:?} in {table}");
    }
}

#[test]
fn an_observing_agents_own_policy_parts_from_what_happened_when_it_would_evict() {
    let (header, rounds) = run_agent(Mode::Observe);
    let policy = &replay(&encode(&header, &rounds).concat(), "-o json").json()["policies"][0];
    assert_eq!(policy["matchingRounds"], ROUNDS);
    assert_eq!(policy["divergesAtSeconds"].as_f64().unwrap(), policy["firstAction"]["seconds"]);
}

#[test]
fn an_unpacked_recording_opens_and_a_damaged_one_is_refused() {
    let (header, rounds) = run_agent(Mode::Enforce);
    let packed = encode(&header, &rounds[..5]).concat();
    let text = unpack(&packed);
    let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(replay(from_windows.as_bytes(), "-o json").json(), replay(&packed, "-o json").json());

    let capture = swapwarden(".", "capture --example idle --out -").ok();
    for (bad, words) in [
        (String::new(), "empty"),
        (capture, "this is a capture"),
        ("NAME READY\nweb 1/1\n".into(), "does not begin a recording"),
        (text.lines().next().unwrap().into(), "before its first whole sample"),
        (text.replace("swapwarden.io/v1", "swapwarden.io/v2"), "swapwarden.io/v2"),
        (text.replace("\"number\":2", "\"number\":"), "line 4: invalid JSON"),
        (text.replace("\"number\":2", "\"number\":\"two\""), "line 4: number"),
        (text.replace("\"number\":2", "\"number\":0"), "round 0 comes after round 1"),
        (text.replace("\"policy\":\"weighted\"", "\"policy\":\"./mine\""), "give its file with --policy"),
    ] {
        replay(bad.as_bytes(), "").refused(&["night.jsonl.gz", words]);
    }
}

/// After a change to how `weighted` decides, record it again with the lab's check `recorded-B`.
#[test]
fn the_embedded_recording_of_a_real_leak_replays_to_the_agents_decisions() {
    let result = swapwarden(".", "replay --example leak -o json").json();
    let policy = &result["policies"][0];
    assert_eq!(policy["matchingRounds"], result["timeline"].as_array().unwrap().len());
    assert_eq!(policy["firstAction"]["victim"]["name"], "subject");
}

/// The fixture is never made again: files that users have kept must go on opening. The agent that it shows
/// allowed 5 s for an eviction.
#[test]
fn version_1_opens() {
    let replay = "replay recording-v1.jsonl.gz --set exhaustion-seconds=5 -o json";
    let result = swapwarden(repository("tests/formats"), replay).json();
    assert_eq!((&result["cutOff"], &result["leadInRounds"]), (&json!(false), &json!(0)));
    for decider in [&result["agent"], &result["policies"][0]] {
        assert_eq!(decider["firstAction"]["victim"]["name"], "subject");
    }
}

#[test]
fn a_stored_recording_with_brakes_opens() {
    let result =
        swapwarden(repository("tests/formats"), "replay recording-v1-brakes.jsonl.gz -o json").json();
    let events =
        result["timeline"].as_array().unwrap().iter().flat_map(|round| round["events"].as_array().unwrap());
    let events: Vec<&str> = events.map(|event| event["event"].as_str().unwrap()).collect();
    assert_eq!(events, ["started", "braked", "evicted", "released", "stopped"]);
    assert_eq!(result["policies"][0]["firstAction"]["victim"]["graceSeconds"], 30);
}
