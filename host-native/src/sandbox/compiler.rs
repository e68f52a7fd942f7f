//! Compiles a policy. The agent does that in a child process: the compiler touches some 30 MiB of code and
//! heap, which it would otherwise hold in locked memory for good.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::{Resource, Rlimit, setrlimit};

use super::diagnosis::one_line;
use super::engine::{MachineCode, engine};

/// The hidden command that runs [`serve`].
pub const COMPILE_COMMAND: &str = "compile-policy";
/// Fuel does not meter the compiler. The largest policy takes a few seconds, and an emulator 20 times as long.
const MOST_CPU_SECONDS: u64 = 120;
/// With the agent's own memory, below the limit of the chart's container: the OOM killer may take neither.
const MOST_HEAP_BYTES: u64 = 384 << 20;

/// The child's side: a component on stdin, and its machine code on stdout.
pub fn serve() -> Result<()> {
    for (resource, most) in [(Resource::Cpu, MOST_CPU_SECONDS), (Resource::Data, MOST_HEAP_BYTES)] {
        // It fails only where the limit is lower already.
        let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(io::stdout().write_all(&in_this_process(&bytes)?.0)?)
}

pub(super) fn in_this_process(bytes: &[u8]) -> Result<MachineCode> {
    let code = engine()?.precompile_component(bytes).map(MachineCode);
    code.map_err(|error| anyhow!("not a policy: the component is damaged: {}", one_line(&error)))
}

pub(super) fn in_a_child(bytes: &[u8]) -> Result<MachineCode> {
    // This very binary, even if its file has been replaced since.
    let mut command = Command::new("/proc/self/exe");
    command.arg(COMPILE_COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("the compiler did not start")?;
    let sent = child.stdin.take().context("the compiler has no input")?.write_all(bytes);
    let output = child.wait_with_output()?;
    if let Some(cause) = String::from_utf8_lossy(&output.stderr).trim().strip_prefix("error: ") {
        bail!("{cause}");
    } else if !output.status.success() || sent.is_err() {
        bail!("the compiler failed on it: {}", output.status);
    }
    Ok(MachineCode(output.stdout))
}
