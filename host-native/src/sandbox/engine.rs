//! wasmtime's settings, and the one place where machine code is loaded.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use rustix::process::{Resource, getrlimit};
use wasmtime::component::Component;
use wasmtime::{Config, Engine};

use super::budget;

const STACK_BYTES: usize = 512 << 10;
/// A policy's memory moves if it outgrows this, which only a node of thousands of pods makes it do.
const MODEST_RESERVATION: u64 = 32 << 20;

static ENGINE: LazyLock<Result<Engine, String>> = LazyLock::new(|| {
    let mut config = Config::new();
    config.consume_fuel(true).operator_cost(budget::prices());
    config.max_wasm_stack(STACK_BYTES).wasm_backtrace_max_frames(None);
    // Only backtraces use these tables, and the agent would hold them in locked memory.
    config.generate_address_map(false).native_unwind_info(false);
    // A replay has to repeat on any CPU.
    config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    // wasmtime reserves 4 GiB of addresses for each instance, to do without bounds checks. `ulimit -v` counts those.
    if getrlimit(Resource::As).current.is_some() {
        config.memory_reservation(MODEST_RESERVATION).memory_reservation_for_growth(MODEST_RESERVATION);
        config.memory_guard_size(64 << 10);
    }
    Engine::new(&config).map_err(|error| format!("{error:#}"))
});

pub fn engine() -> Result<&'static Engine> {
    ENGINE.as_ref().map_err(|cause| anyhow!("wasmtime did not start: {cause}"))
}

/// What the compiler made of a policy. Only `compiler` and `cache` make one, and never of a user's file.
pub struct MachineCode(pub Vec<u8>);

impl MachineCode {
    pub fn load(&self) -> Result<Component> {
        // SAFETY: the bytes are this binary's own compiler's: from this process, from a child's private pipe,
        // or whole from a cache that only this user can write.
        #[expect(unsafe_code, reason = "wasmtime cannot check machine code")]
        unsafe { Component::deserialize(engine()?, &self.0) }.map_err(|error| anyhow!("{error:#}"))
    }
}
