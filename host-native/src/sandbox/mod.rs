//! Runs a policy component under wasmtime, with nothing granted and everything capped.

mod budget;
mod compiler;
mod console;
mod diagnosis;
mod observer;
mod screening;
mod wasi;

use std::sync::LazyLock;

use anyhow::{Result, anyhow, bail};
use sha2::{Digest, Sha256};
use swapwarden_core::api::{
    AssessAnswer, Assessment, Description, LimitsAnswer, RankAnswer, Setting, SettingError, Snapshot, Wants,
};
use swapwarden_core::policy;
use swapwarden_core::text::{excerpt, printable};
use wasmtime::component::{
    Component, ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Linker, Lower, TypedFunc,
};
use wasmtime::{Config, Engine, Store};

pub use budget::Budget;
use budget::Limiter;
pub use compiler::{COMPILE_COMMAND, serve as serve_compiler};
use diagnosis::{explain, one_line};
pub use observer::{Cost, Observations, Observer};
pub use wasi::Attempt;

/// The largest policy file that is loaded.
pub const MAX_COMPONENT_BYTES: usize = 16 << 20;
/// The interface that a policy exports.
pub const INTERFACE: &str = "swapwarden:policy/decide@1.0.0";
const STACK_BYTES: usize = 512 << 10;

static ENGINE: LazyLock<Result<Engine, String>> = LazyLock::new(|| {
    let mut config = Config::new();
    config.consume_fuel(true).operator_cost(budget::prices());
    config.max_wasm_stack(STACK_BYTES).wasm_backtrace_max_frames(None);
    // Only backtraces use these tables, and the agent would hold them in locked memory.
    config.generate_address_map(false).native_unwind_info(false);
    // A replay has to repeat on any CPU.
    config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    Engine::new(&config).map_err(|error| format!("{error:#}"))
});

fn engine() -> Result<&'static Engine> {
    ENGINE.as_ref().map_err(|cause| anyhow!("wasmtime did not start: {cause}"))
}

fn damaged(error: &wasmtime::Error) -> anyhow::Error {
    anyhow!("not a policy: the component is damaged: {}", one_line(error))
}

/// The SHA-256 of a policy file, in hex.
pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

struct State {
    limiter: Limiter,
    wasi: wasi::Wasi,
    observer: Option<Observer>,
}

impl Drop for State {
    fn drop(&mut self) {
        let (lines, attempts) = (self.wasi.console.lines(), &self.wasi.attempts);
        if let Some(observer) = &self.observer {
            return observer.record_output(lines, attempts);
        }
        for line in lines {
            tracing::info!(target: "policy", "policy says: {}", printable(&line));
        }
        for attempt in attempts {
            tracing::warn!(target: "policy", "policy: {}", attempt.describe());
        }
    }
}

/// A compiled and linked policy.
#[derive(Clone)]
pub struct Sandboxed {
    digest: String,
    linked: InstancePre<State>,
    interface: ComponentExportIndex,
    seed: u64,
    observer: Option<Observer>,
}

impl Sandboxed {
    /// Compiles a component, or says why it is no policy.
    pub fn compile(bytes: &[u8]) -> Result<Sandboxed> {
        screening::screen(bytes)?;
        Sandboxed::link(&Component::from_binary(engine()?, bytes).map_err(|error| damaged(&error))?, bytes)
    }

    /// As [`compile`](Self::compile), in a child process. Only the `swapwarden` binary can call this.
    pub fn compile_apart(bytes: &[u8]) -> Result<Sandboxed> {
        screening::screen(bytes)?;
        Sandboxed::link(&compiler::compile(bytes)?, bytes)
    }

    fn link(component: &Component, bytes: &[u8]) -> Result<Sandboxed> {
        let engine = engine()?;
        let kind = component.component_type();
        let exports: Vec<&str> = kind.exports(engine).map(|(name, _)| name).collect();
        let Some(interface) =
            component.get_export_index(None, INTERFACE).filter(|_| exports.contains(&INTERFACE))
        else {
            match exports.iter().find(|name| name.starts_with("swapwarden:policy/")) {
                Some(other) => {
                    bail!("it was built for {}, and this swapwarden runs {INTERFACE}", excerpt(other, 80))
                }
                None => bail!(
                    "not a policy: the component does not export {INTERFACE}; call export_policy! in a cdylib crate"
                ),
            }
        };
        let mut linker = Linker::new(engine);
        let linked = wasi::link(&mut linker, component).and_then(|()| linker.instantiate_pre(component));
        let linked = linked
            .map_err(|error| anyhow!("not a policy: its imports cannot be met: {}", one_line(&error)))?;
        Ok(Sandboxed { digest: digest(bytes), linked, interface, seed: 0, observer: None })
    }

    /// The same policy, whose costs and output go to an observer instead of the log.
    pub fn observed(&self) -> (Sandboxed, Observer) {
        let observer = Observer::default();
        (Sandboxed { observer: Some(observer.clone()), ..self.clone() }, observer)
    }

    /// The same policy with other clocks and random numbers, which must make no difference to it.
    pub fn reseeded(&self, seed: u32) -> Sandboxed {
        Sandboxed { seed: seed.into(), ..self.clone() }
    }

    /// The names of its imports, sorted.
    pub fn imports(&self) -> Vec<String> {
        let kind = self.linked.component().component_type();
        let mut names: Vec<String> =
            kind.imports(self.linked.engine()).map(|(name, _)| name.into()).collect();
        names.sort();
        names
    }

    /// A fresh instance.
    pub fn start(&self) -> Result<Running<'_>, String> {
        let state = State {
            limiter: Limiter { budget: Budget::for_size(0), memory_bytes: 0 },
            wasi: wasi::Wasi::new(self.seed),
            observer: self.observer.clone(),
        };
        let mut store = Store::new(self.linked.engine(), state);
        store.limiter(|state| &mut state.limiter);
        let instance = refill(&mut store, 0).and_then(|()| self.linked.instantiate(&mut store));
        let instance = instance.map_err(|error| explain(&error, store.data_mut()))?;
        Ok(Running { policy: self, store, instance })
    }
}

impl policy::Component for Sandboxed {
    fn digest(&self) -> &str {
        &self.digest
    }

    fn instantiate(&self) -> Result<Box<dyn policy::Instance + '_>, String> {
        Ok(Box::new(self.start()?))
    }
}

/// One instance of a policy.
pub struct Running<'a> {
    policy: &'a Sandboxed,
    store: Store<State>,
    instance: wasmtime::component::Instance,
}

impl Running<'_> {
    fn export<Arguments, Answer>(&mut self, name: &str) -> Result<TypedFunc<Arguments, (Answer,)>, String>
    where
        Arguments: ComponentNamedList + Lower,
        (Answer,): ComponentNamedList + Lift,
    {
        let index = self.policy.linked.component().get_export_index(Some(&self.policy.interface), name);
        let index = index.ok_or_else(|| format!("it does not export {name}"))?;
        self.instance.get_typed_func(&mut self.store, index).map_err(|error| {
            format!("its {name} does not have the type that {INTERFACE} gives it: {}", one_line(&error))
        })
    }

    fn call<Arguments, Answer>(
        &mut self,
        export: &'static str,
        size: usize,
        arguments: Arguments,
    ) -> Result<Answer, String>
    where
        Arguments: ComponentNamedList + Lower,
        (Answer,): ComponentNamedList + Lift,
    {
        let function = self.export::<Arguments, Answer>(export)?;
        let answer = refill(&mut self.store, size).and_then(|()| function.call(&mut self.store, arguments));
        if let Some(observer) = &self.policy.observer {
            let Limiter { budget, memory_bytes } = self.store.data().limiter;
            let fuel = budget.fuel - self.store.get_fuel().unwrap_or(0);
            observer.record_cost(Cost { export, fuel, memory_bytes, budget });
        }
        answer.map(|(answer,)| answer).map_err(|error| explain(&error, self.store.data_mut()))
    }
}

impl policy::Instance for Running<'_> {
    fn describe(&mut self) -> Result<Description, String> {
        // Loading ends here, so a policy with a wrong export must be found out now.
        self.export::<(&[Setting], &Snapshot), AssessAnswer>("assess")?;
        self.export::<(&[Setting], &Snapshot, &Assessment), RankAnswer>("rank")?;
        self.export::<(&[Setting], &Snapshot), LimitsAnswer>("swap-limits")?;
        self.call("describe", 0, ())
    }

    fn validate(&mut self, settings: &[Setting]) -> Result<Result<Wants, SettingError>, String> {
        self.call("validate", 0, (settings,))
    }

    fn assess(&mut self, settings: &[Setting], snapshot: &Snapshot) -> Result<AssessAnswer, String> {
        self.call("assess", size(snapshot), (settings, snapshot))
    }

    fn rank(
        &mut self,
        settings: &[Setting],
        snapshot: &Snapshot,
        assessment: &Assessment,
    ) -> Result<RankAnswer, String> {
        self.call("rank", size(snapshot), (settings, snapshot, assessment))
    }

    fn swap_limits(&mut self, settings: &[Setting], snapshot: &Snapshot) -> Result<LimitsAnswer, String> {
        self.call("swap-limits", size(snapshot), (settings, snapshot))
    }
}

/// The pods and containers that an answer has to cover.
fn size(snapshot: &Snapshot) -> usize {
    snapshot.pods.iter().map(|pod| 1 + pod.containers.len()).sum()
}

fn refill(store: &mut Store<State>, size: usize) -> wasmtime::Result<()> {
    let budget = Budget::for_size(size);
    store.set_hostcall_fuel(budget.answer_bytes);
    store.data_mut().limiter.budget = budget;
    store.set_fuel(budget.fuel)
}
