//! What a policy prints: the start of it for the log, and the end of it for a panic's message.

use swapwarden_core::base::text::excerpt;
use wasmtime::{Result, bail};

const MOST_LOG_BYTES: usize = 4096;
const MOST_LOG_LINES: usize = 20;
const MOST_PRINTED_BYTES: usize = 1 << 20;
const TAIL_BYTES: usize = 1024;
/// How Rust's runtime begins the message of a panic.
const PANIC: &str = "panicked at ";

#[derive(Default)]
pub struct Console {
    head: Vec<u8>,
    tail: Vec<u8>,
    printed_bytes: usize,
    panic_reported: bool,
}

impl Console {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.head.extend(bytes.iter().take(MOST_LOG_BYTES - self.head.len()));
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        self.printed_bytes += bytes.len();
        if self.printed_bytes > MOST_PRINTED_BYTES {
            bail!("it kept printing, past the limit of {} MiB", MOST_PRINTED_BYTES >> 20);
        }
        Ok(())
    }

    pub fn lines(&self) -> Vec<String> {
        let text = String::from_utf8_lossy(&self.head);
        let lines = text.lines().take_while(|line| !(self.panic_reported && line.contains(PANIC)));
        let mut lines: Vec<String> = lines.filter(|line| !line.trim().is_empty()).map(Into::into).collect();
        if self.printed_bytes > MOST_LOG_BYTES || lines.len() > MOST_LOG_LINES {
            lines.truncate(MOST_LOG_LINES);
            lines.push(format!("(output past {MOST_LOG_LINES} lines or {MOST_LOG_BYTES} bytes is dropped)"));
        }
        lines
    }

    /// What Rust's runtime printed before it trapped. The log then leaves it out.
    pub fn take_panic_message(&mut self) -> Option<String> {
        let text = String::from_utf8_lossy(&self.tail);
        let (_, after) = text.rsplit_once(PANIC)?;
        self.panic_reported = true;
        Some(excerpt(&after.lines().take(2).collect::<Vec<&str>>().join(" "), 300))
    }
}
