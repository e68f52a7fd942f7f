//! Turns wasmtime's errors into what the policy did, in an operator's words.

use swapwarden_core::base::text::excerpt;
use wasmtime::{Error, Trap};

use super::State;

pub fn one_line(error: &Error) -> String {
    excerpt(&format!("{error:#}").split_whitespace().collect::<Vec<&str>>().join(" "), 300)
}

pub fn explain(error: &Error, state: &mut State) -> String {
    let budget = state.limiter.budget;
    let cause = error.root_cause().to_string();
    let mut what = match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => {
            format!(
                "it ran out of fuel at the limit of {} million; does it loop for ever?",
                budget.fuel / 1_000_000
            )
        }
        Some(Trap::StackOverflow) => "it overflowed its stack; does it recurse without end?".into(),
        // Compilers keep a second stack in linear memory, and that one overflows like this.
        Some(Trap::MemoryOutOfBounds) => "it reached outside its memory; does it recurse without end?".into(),
        Some(trap) => match state.wasi.console.take_panic_message() {
            Some(message) => format!("it panicked at {message}"),
            None => format!("it trapped: {trap}"),
        },
        None if cause.contains("fuel allocated for hostcalls") => {
            format!("it handed the host more than the limit of {} KiB at once", budget.answer_bytes >> 10)
        }
        None if cause.starts_with("it ") => excerpt(&cause, 300),
        None => format!("it was stopped: {}", excerpt(&cause, 300)),
    };
    // Often the real cause: the file was not there, and so it panicked.
    for attempt in std::mem::take(&mut state.wasi.attempts) {
        what += &format!("; before that, {}", attempt.describe());
    }
    what
}
