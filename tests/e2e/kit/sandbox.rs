//! Hostile components are stopped, with a message that says what they did, and the host goes on.

use std::fs;
use std::sync::{Arc, LazyLock};

use swapwarden::sandbox::{Attempt, INTERFACE, MAX_COMPONENT_BYTES, Observations, Sandboxed};
use swapwarden_core::decide::engine::{Engine, Policies};
use swapwarden_core::decide::guard::{Ledger, Rails};
use swapwarden_core::decide::policy::Policy;
use swapwarden_core::decide::settings::GivenSettings;
use tempfile::TempDir;

use super::{assert_contains, component, hostile_project};
use crate::support::nodes::{node, pod};
use crate::support::{GIB, policy, swapwarden, write};

/// Has the hostile policy do one thing, and then decide soundly in the same host.
fn commit(misdeed: &str) -> (Result<(), String>, Observations) {
    static COMPILED: LazyLock<Sandboxed> =
        LazyLock::new(|| Sandboxed::compile(&fs::read(component("hostile-policy")).unwrap()).unwrap());
    let (sandboxed, observer) = COMPILED.observed();
    let hostile = Policy::describe(Arc::new(sandboxed)).unwrap();
    let configure = |misdeed: &str| {
        let mut given = GivenSettings::default();
        given.set("misdeed", misdeed);
        Policies::configure(&hostile, policy("weighted"), &given).unwrap()
    };
    let sample = node(8 * GIB, 0, vec![pod("large", GIB, 6 * GIB + GIB / 2, 0), pod("small", GIB, GIB, 0)]);
    let ledger = Ledger::default();
    let mut engine = Engine::new(configure(misdeed), Rails::default());
    let result = engine.decide(&sample, &ledger).map(drop).map_err(|fault| fault.to_string());
    let seen = observer.take();
    assert!(seen.costs.iter().all(|cost| cost.memory_bytes <= cost.budget.memory_bytes), "{misdeed}");

    assert_eq!(engine.fall_back(&sample, &ledger).unwrap().verdict.victim().unwrap().name, "large");
    engine.reconfigure(configure("none"), Rails::default());
    assert_eq!(engine.decide(&sample, &ledger).unwrap().verdict.victim().unwrap().name, "large");
    (result, seen)
}

#[track_caller]
fn assert_stopped(export: &str, cases: &[(&str, &str)]) {
    for (misdeed, words) in cases {
        let message = commit(misdeed).0.expect_err(misdeed);
        assert_contains(&message, &[&format!("policy hostile failed in {export}: it "), words]);
    }
}

#[test]
fn what_never_ends_is_stopped() {
    assert_stopped(
        "rank",
        &[
            ("loop", "ran out of fuel"),
            ("fill-memory", "ran out of fuel"),
            ("miss-the-cache", "ran out of fuel"),
            ("recurse", "does it recurse without end?"),
            ("recurse-with-large-frames", "does it recurse without end?"),
            ("grow-memory", "grew its memory past the limit of 16 MiB"),
            ("allocate-at-once", "grew its memory past the limit of 16 MiB"),
            ("sleep", "kept sleeping"),
            ("watch-the-clock", "kept reading the clock"),
            ("flood-stderr", "kept printing"),
            ("flood-stdout", "kept printing, past the limit of 1 MiB"),
        ],
    );
}

#[test]
fn nonsense_is_refused() {
    assert_stopped(
        "rank",
        &[
            ("huge-list", "handed the host more than the limit of 1056 KiB"),
            ("long-reason", "a reason of 100000 bytes"),
            ("no-reason", "gave no reason"),
            ("many-terms", "1000 terms"),
            ("unknown-pod", "an unknown pod, with id 9999"),
            ("duplicate-pod", "the pod default/large twice"),
            ("missing-pod", "left out the pod default/large"),
            ("nan", "returned NaN for spoilt"),
            ("infinite-points", "returned inf for spoilt"),
        ],
    );
    assert_stopped(
        "swap-limits",
        &[
            ("unknown-container", "an unknown container"),
            ("duplicate-container", "the container app of default/large twice"),
            ("huge-limit", "for no limit, return unlimited"),
        ],
    );
}

#[test]
fn the_world_outside_is_out_of_reach() {
    assert_stopped(
        "rank",
        &[
            ("read-file", "it tried to open a file"),
            ("write-file", "it tried to open a file"),
            ("open-socket", "tried to use the network"),
            ("read-environment", "it read the environment"),
            ("exit", "called exit"),
        ],
    );
    assert!(!fs::exists("written-by-a-policy").unwrap());
}

#[test]
fn a_policy_that_copes_with_having_nothing_goes_on_and_is_reported() {
    let cases = [
        ("probe-files", Attempt::Files),
        ("probe-environment", Attempt::Environment),
        ("sleep-once", Attempt::Sleep),
    ];
    for (misdeed, attempt) in cases {
        let (result, seen) = commit(misdeed);
        assert_eq!((result, seen.attempts), (Ok(()), [attempt].into()));
    }
    let run =
        swapwarden(hostile_project(), "rank --example idle --policy hostile.wasm --set misdeed=probe-files");
    assert_contains(&run.stderr, &["it tried to open a file"]);
}

#[test]
fn a_panic_is_quoted_whatever_was_printed_before() {
    let message = commit("panic-after-printing").0.unwrap_err();
    assert_contains(&message, &["it panicked at ", "lib.rs", "gave up"]);
    assert!(!message.contains("environment"), "{message}");
}

#[test]
fn output_is_bounded_and_cannot_steer_a_terminal() {
    let run = swapwarden(hostile_project(), "rank --example idle --policy hostile.wasm --set misdeed=print");
    assert_eq!(run.stderr.lines().filter(|line| line.contains("policy says")).count(), 21, "{}", run.stderr);
    assert_contains(&run.stderr, &["[2Jline 19", "is dropped"]);
    assert!(!run.stderr.contains('\x1b'));
}

#[test]
fn the_command_line_does_not_fall_back() {
    swapwarden(hostile_project(), "rank --example idle --policy hostile.wasm --set misdeed=read-file")
        .refused(&["policy hostile failed in rank", "tried to open a file"]);
}

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, words: &str) {
    let folder = TempDir::new().unwrap();
    write(&folder, "odd.wasm", file);
    swapwarden(&folder, "policy inspect odd.wasm").refused(&["odd.wasm", words]);
}

/// A component that exports an empty interface, after `body`.
fn exporting(interface: &str, body: &str) -> Vec<u8> {
    wat::parse_str(format!(
        r#"(component {body} (instance $empty) (export "{interface}" (instance $empty)))"#
    ))
    .unwrap()
}

fn with_module(module: &str) -> Vec<u8> {
    exporting(INTERFACE, &format!("(core module $m {module}) (core instance (instantiate $m))"))
}

#[test]
fn files_that_are_no_policy_are_refused() {
    assert_refused("", "the file is empty");
    assert_refused("name: my-policy", "not a WebAssembly component");
    assert_refused(wat::parse_str("(module)").unwrap(), "a core module");
    assert_refused(&fs::read(component("hostile-policy")).unwrap()[..5000], "the component is damaged");
    assert_refused(exporting("wasi:cli/run@0.2.0", ""), "does not export swapwarden:policy/decide@1.0.0");
    assert_refused(
        exporting("swapwarden:policy/decide@2.0.0", ""),
        "built for swapwarden:policy/decide@2.0.0",
    );
    assert_refused(exporting(INTERFACE, ""), "it does not export assess");
    let wrong_type = format!(
        r#"(component
            (core module $m (func (export "f")))
            (core instance $i (instantiate $m))
            (func $f (canon lift (core func $i "f")))
            (instance $decide (export "assess" (func $f)))
            (export "{INTERFACE}" (instance $decide)))"#
    );
    assert_refused(wat::parse_str(wrong_type).unwrap(), "its assess does not have the type");
}

#[test]
fn what_would_tie_up_the_compiler_is_refused_unread() {
    assert_refused(vec![0; MAX_COMPONENT_BYTES + 1], "larger than the limit of 16 MiB");
    assert_refused(with_module(&format!("(func {})", "f64.const 0 drop ".repeat(110_000))), "KiB of code");
    assert_refused(with_module(&"(func)".repeat(10_001)), "10001 functions");
    assert_refused(exporting(INTERFACE, "(component (component (component)))"), "nests components");
    assert_refused(exporting(INTERFACE, &"(instance)".repeat(128)), "129 instances");
}

#[test]
fn start_up_has_the_same_caps() {
    let starting =
        |body: &str| with_module(&format!("(memory 255) (func $start (loop {body} br 0)) (start $start)"));
    assert_refused(starting(""), "ran out of fuel");
    assert_refused(
        starting("(memory.fill (i32.const 0) (i32.const 1) (i32.const 16000000))"),
        "ran out of fuel",
    );
    assert_refused(
        starting("(memory.copy (i32.const 0) (i32.const 1) (i32.const 16000000))"),
        "ran out of fuel",
    );
    assert_refused(starting("(drop (memory.grow (i32.const 0)))"), "ran out of fuel");
    assert_refused(starting("(drop (memory.grow (i32.const 1)))"), "past the limit of 16 MiB");
    assert_refused(with_module("(memory 65536)"), "past the limit of 16 MiB");
    assert_refused(with_module("(memory 200) (memory 200)"), "memory count too high");
    assert_refused(with_module("(table 10000000 funcref)"), "grew a table");
}

#[test]
fn a_host_call_cannot_carry_a_huge_argument() {
    let writing = |bytes: u32| {
        let body = format!(
            r#"(import "wasi:io/error@0.2.0" (instance $errors (export "error" (type (sub resource)))))
            (alias export $errors "error" (type $error))
            (import "wasi:io/streams@0.2.0" (instance $streams
                (export "output-stream" (type $stream (sub resource)))
                (export "error" (type $cause (eq $error)))
                (type $cases (variant (case "last-operation-failed" (own $cause)) (case "closed")))
                (export "stream-error" (type $failure (eq $cases)))
                (export "[method]output-stream.write" (func (param "self" (borrow $stream))
                    (param "contents" (list u8)) (result (result (error $failure)))))))
            (alias export $streams "output-stream" (type $output))
            (import "wasi:cli/stderr@0.2.0" (instance $stderr
                (export "output-stream" (type $stream (eq $output)))
                (export "get-stderr" (func (result (own $stream))))))
            (core module $memory (memory (export "memory") 255))
            (core instance $memory (instantiate $memory))
            (alias core export $memory "memory" (core memory $bytes))
            (core func $open (canon lower (func $stderr "get-stderr")))
            (core func $write (canon lower (func $streams "[method]output-stream.write") (memory $bytes)))
            (core module $main
                (import "host" "open" (func $open (result i32)))
                (import "host" "write" (func $write (param i32 i32 i32 i32)))
                (func $start (loop (call $write (call $open) (i32.const 0) (i32.const {bytes}) (i32.const 0)) br 0))
                (start $start))
            (core instance (instantiate $main
                (with "host" (instance (export "open" (func $open)) (export "write" (func $write))))))"#
        );
        Sandboxed::compile(&exporting(INTERFACE, &body)).unwrap().start().err().unwrap()
    };
    assert_contains(&writing(16_000_000), &["handed the host more than the limit of 1024 KiB"]);
    assert_contains(&writing(1_000_000), &["kept printing, past the limit of 1 MiB"]);
    assert_contains(&writing(0), &["kept printing, past the limit of 10000 calls"]);
}

#[test]
fn an_unknown_import_traps_when_it_is_called() {
    let body = r#"(import "launch" (func $launch))
        (core func $launch (canon lower (func $launch)))
        (core module $m (import "host" "launch" (func $launch)) (start $launch))
        (core instance (instantiate $m (with "host" (instance (export "launch" (func $launch))))))"#;
    assert_refused(exporting(INTERFACE, body), "launch, which no host provides");
}
