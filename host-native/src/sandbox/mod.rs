//! Runs a policy component under wasmtime, with nothing granted and everything capped.

mod budget;
mod cache;
mod compiler;
mod console;
mod diagnosis;
mod engine;
pub mod limited;
mod observer;
pub mod policies;
mod wasi;

use anyhow::{Context, Result, anyhow};
use swapwarden_core::base::api::{
    AssessAnswer, Assessment, BrakesAnswer, Context as RemedyContext, Description, LimitsAnswer,
    OffloadAnswer, RankAnswer, Setting, SettingError, Snapshot, Wants,
};
use swapwarden_core::base::text::printable;
use swapwarden_core::decide::policy;
pub use swapwarden_screening::{INTERFACE, MAX_COMPONENT_BYTES, REMEDIES, digest};
use swapwarden_screening::{require_interface, screen};
use wasmtime::Store;
use wasmtime::component::{
    Component, ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Linker, Lower, TypedFunc,
};

pub use budget::Budget;
use budget::Limiter;
pub use compiler::{COMPILE_COMMAND, serve as serve_compiler};
use diagnosis::{explain, one_line};
use engine::MachineCode;
pub use observer::{Cost, Observations, Observer};
pub use wasi::Attempt;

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
    /// A policy of WIT 1.0.0 has none.
    remedies: Option<ComponentExportIndex>,
    seed: u64,
    observer: Option<Observer>,
}

impl Sandboxed {
    /// Compiles a component, or says why it is no policy. One that was compiled before comes from the cache.
    pub fn compile(bytes: &[u8]) -> Result<Sandboxed> {
        Sandboxed::load(bytes, compiler::in_this_process)
    }

    /// As [`compile`](Self::compile), in a child process. Only the `swapwarden` binary can call this.
    pub fn compile_apart(bytes: &[u8]) -> Result<Sandboxed> {
        Sandboxed::load(bytes, compiler::in_a_child)
    }

    fn load(bytes: &[u8], compile: fn(&[u8]) -> Result<MachineCode>) -> Result<Sandboxed> {
        screen(bytes)?;
        let digest = digest(bytes);
        Sandboxed::link(&cache::load_or(&digest, || compile(bytes))?, digest)
    }

    fn link(component: &Component, digest: String) -> Result<Sandboxed> {
        let (engine, kind) = (component.engine(), component.component_type());
        require_interface(&kind.exports(engine).map(|(name, _)| name).collect::<Vec<&str>>())?;
        let interface = component.get_export_index(None, INTERFACE).context("its export cannot be found")?;
        let mut linker = Linker::new(engine);
        let linked = wasi::link(&mut linker, component).and_then(|()| linker.instantiate_pre(component));
        let linked = linked
            .map_err(|error| anyhow!("not a policy: its imports cannot be met: {}", one_line(&error)))?;
        let remedies = component.get_export_index(None, REMEDIES);
        Ok(Sandboxed { digest, linked, interface, remedies, seed: 0, observer: None })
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

    /// Whether it exports the questions of WIT 1.1.0.
    pub fn has_remedies(&self) -> bool {
        self.remedies.is_some()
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
        let (interface, its_name) = match &self.policy.remedies {
            Some(remedies) if matches!(name, "brakes" | "offload") => (remedies, REMEDIES),
            _ => (&self.policy.interface, INTERFACE),
        };
        let index = self.policy.linked.component().get_export_index(Some(interface), name);
        let index = index.ok_or_else(|| format!("it does not export {name}"))?;
        self.instance.get_typed_func(&mut self.store, index).map_err(|error| {
            format!("its {name} does not have the type that {its_name} gives it: {}", one_line(&error))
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
        if self.policy.has_remedies() {
            self.export::<RemedyArguments, BrakesAnswer>("brakes")?;
            self.export::<RemedyArguments, OffloadAnswer>("offload")?;
        }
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

    fn brakes(
        &mut self,
        settings: &[Setting],
        snapshot: &Snapshot,
        assessment: &Assessment,
        context: &RemedyContext,
    ) -> Result<BrakesAnswer, String> {
        if !self.policy.has_remedies() {
            return Ok(BrakesAnswer::UseDefault);
        }
        self.call("brakes", size(snapshot) + context.daemons.len(), (settings, snapshot, assessment, context))
    }

    fn offload(
        &mut self,
        settings: &[Setting],
        snapshot: &Snapshot,
        assessment: &Assessment,
        context: &RemedyContext,
    ) -> Result<OffloadAnswer, String> {
        if !self.policy.has_remedies() {
            return Ok(OffloadAnswer::UseDefault);
        }
        self.call("offload", size(snapshot), (settings, snapshot, assessment, context))
    }
}

type RemedyArguments<'a> = (&'a [Setting], &'a Snapshot, &'a Assessment, &'a RemedyContext);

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
