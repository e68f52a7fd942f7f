//! WASI with nothing granted: just enough for a language's runtime to start, print and sleep.
//!
//! wasmtime-wasi would link real files and sockets behind a deny list, and needs an async runtime.
//! Here that code is absent, and whatever is not named below traps.

use std::collections::BTreeSet;

use swapwarden_core::base::text::excerpt;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, ComponentType, Linker, LinkerInstance, Lower, Resource, ResourceType};
use wasmtime::{Result, StoreContextMut, bail};

use super::State;
use super::console::Console;

/// Calls to the host burn no fuel, so they are counted.
const MOST_CALLS: usize = 10_000;
const MOST_RANDOM_BYTES: u64 = 4096;

/// Every stream, pollable and error. None has any state.
struct Handle;

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "no stream ever fails, but the type has to match")]
enum StreamError {
    #[component(name = "last-operation-failed")]
    LastOperationFailed(Resource<Handle>),
    #[component(name = "closed")]
    Closed,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

/// What a policy can try in vain. Language runtimes probe for these, so they do not trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attempt {
    /// It looked for a file.
    Files,
    /// It read the environment.
    Environment,
    /// It slept.
    Sleep,
}

impl Attempt {
    /// What the policy did, and what came of it.
    pub fn describe(self) -> &'static str {
        match self {
            Attempt::Files => "it tried to open a file, and a policy has none",
            Attempt::Environment => "it read the environment, which is empty for a policy",
            Attempt::Sleep => "it tried to sleep, and a policy's sleep returns at once",
        }
    }
}

#[derive(Default)]
pub struct Wasi {
    pub console: Console,
    pub attempts: BTreeSet<Attempt>,
    /// Sets the clocks and the random numbers, which are the same in every instance so that a
    /// replay repeats.
    seed: u64,
    calls: usize,
    random: u64,
    activity: &'static str,
}

impl Wasi {
    pub fn new(seed: u64) -> Wasi {
        Wasi { seed, random: seed, activity: "waiting", ..Wasi::default() }
    }

    fn charge(&mut self, calls: usize, activity: &'static str) -> Result<()> {
        // A wait belongs to whatever came before it: a sleep, or a write.
        if activity != "waiting" {
            self.activity = activity;
        }
        self.calls += calls;
        if self.calls > MOST_CALLS {
            bail!("it kept {}, past the limit of {MOST_CALLS} calls to the host", self.activity);
        }
        Ok(())
    }

    fn random(&mut self) -> u64 {
        self.random =
            self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        self.random
    }
}

/// Defines each import of the component.
pub fn link(linker: &mut Linker<State>, component: &Component) -> Result<()> {
    let engine = component.engine();
    for (import, item) in component.component_type().imports(engine) {
        let ComponentItem::ComponentInstance(instance) = item.ty else {
            if matches!(item.ty, ComponentItem::ComponentFunc(_)) {
                trap(&mut linker.root(), "", import)?;
            }
            continue;
        };
        let interface = import.split('@').next().unwrap_or(import);
        let mut scope = linker.instance(import)?;
        for (name, item) in instance.exports(engine) {
            match item.ty {
                ComponentItem::Resource(_) => {
                    scope.resource(name, ResourceType::host::<Handle>(), |_, _| Ok(()))?
                }
                ComponentItem::ComponentFunc(_) => define(&mut scope, interface, name)?,
                _ => {}
            }
        }
    }
    Ok(())
}

fn define(scope: &mut LinkerInstance<State>, interface: &str, name: &str) -> Result<()> {
    type This = Resource<Handle>;
    type Stream<T> = (Result<T, StreamError>,);
    let handle = || (This::new_own(0),);
    macro_rules! function {
        ($doing:literal, |$wasi:pat_param, $arguments:tt: $types:ty| $answer:expr) => {
            scope.func_wrap(name, move |mut store: StoreContextMut<State>, $arguments: $types| {
                let wasi = &mut store.data_mut().wasi;
                wasi.charge(1, $doing)?;
                let $wasi = wasi;
                Ok($answer)
            })
        };
    }
    match (interface.strip_prefix("wasi:").unwrap_or_default(), name) {
        ("cli/environment", "get-environment") => function!("reading the environment", |wasi, (): ()| {
            wasi.attempts.insert(Attempt::Environment);
            (Vec::<(String, String)>::new(),)
        }),
        ("cli/environment", "get-arguments") => {
            function!("reading its arguments", |_, (): ()| (Vec::<String>::new(),))
        }
        ("cli/environment", "initial-cwd") => {
            function!("asking for its folder", |_, (): ()| (None::<String>,))
        }
        ("filesystem/preopens", "get-directories") => function!("looking for files", |wasi, (): ()| {
            wasi.attempts.insert(Attempt::Files);
            (Vec::<(This, String)>::new(),)
        }),
        ("cli/stdin" | "cli/stdout" | "cli/stderr", _) => function!("printing", |_, (): ()| handle()),
        ("cli/terminal-stdin" | "cli/terminal-stdout" | "cli/terminal-stderr", _) => {
            function!("printing", |_, (): ()| (None::<This>,))
        }
        ("io/streams", "[method]output-stream.check-write") => {
            function!("printing", |_, (_this,): (This,)| (Ok::<u64, StreamError>(4096),))
        }
        ("io/streams", "[method]output-stream.write" | "[method]output-stream.blocking-write-and-flush") => {
            function!("printing", |wasi, (_, bytes): (This, Vec<u8>)| {
                wasi.console.write(&bytes)?;
                (Ok(()),) as Stream<()>
            })
        }
        ("io/streams", "[method]output-stream.flush" | "[method]output-stream.blocking-flush") => {
            function!("printing", |_, (_this,): (This,)| (Ok(()),) as Stream<()>)
        }
        ("io/streams", "[method]input-stream.read" | "[method]input-stream.blocking-read") => {
            function!("reading its input", |_, (_this, _length): (This, u64)| (Err(StreamError::Closed),)
                as Stream<Vec<u8>>)
        }
        ("io/streams", "[method]output-stream.subscribe" | "[method]input-stream.subscribe") => {
            function!("printing", |_, (_this,): (This,)| handle())
        }
        ("io/poll", "[method]pollable.block") => function!("waiting", |_, (_this,): (This,)| ()),
        ("io/poll", "[method]pollable.ready") => function!("waiting", |_, (_this,): (This,)| (true,)),
        ("io/poll", "poll") => function!("waiting", |wasi, (waiting,): (Vec<This>,)| {
            wasi.charge(waiting.len(), "waiting")?;
            ((0_u32..).take(waiting.len()).collect::<Vec<u32>>(),)
        }),
        ("clocks/monotonic-clock", "now" | "resolution") => {
            function!("reading the clock, which stands still", |wasi, (): ()| (wasi.seed + 1,))
        }
        ("clocks/monotonic-clock", _) => function!("sleeping", |wasi, (_when,): (u64,)| {
            wasi.attempts.insert(Attempt::Sleep);
            handle()
        }),
        ("clocks/wall-clock", _) => function!("reading the clock, which stands still", |wasi, (): ()| {
            (Datetime { seconds: wasi.seed, nanoseconds: 1 },)
        }),
        ("random/insecure-seed", _) => {
            function!("drawing random numbers", |wasi, (): ()| ((wasi.random(), wasi.random()),))
        }
        ("random/random" | "random/insecure", _) if name.ends_with("u64") => {
            function!("drawing random numbers", |wasi, (): ()| (wasi.random(),))
        }
        ("random/random" | "random/insecure", _) => {
            function!("drawing random numbers", |wasi, (length,): (u64,)| {
                if length > MOST_RANDOM_BYTES {
                    bail!("it asked for more than {MOST_RANDOM_BYTES} random bytes at once");
                }
                wasi.charge(usize::try_from(length / 64)?, "drawing random numbers")?;
                ((0..length).map(|_| wasi.random().to_be_bytes()[0]).collect::<Vec<u8>>(),)
            })
        }
        _ => trap(scope, interface, name),
    }
}

fn trap(scope: &mut LinkerInstance<State>, interface: &str, name: &str) -> Result<()> {
    let (interface, shown) = (excerpt(interface, 80), excerpt(name, 80));
    let what = match interface.split_once('/').map_or(interface.as_str(), |(package, _)| package) {
        _ if interface == "wasi:cli/exit" => "it called exit".into(),
        "wasi:sockets" | "wasi:http" => {
            format!("it tried to use the network ({interface}), which a policy cannot")
        }
        "wasi:filesystem" => format!("it tried to use files ({interface}), which a policy cannot"),
        _ => format!("it called the import {interface} {shown}, which no host provides"),
    };
    scope.func_new(name, move |_, _, _, _| bail!("{what}"))
}
