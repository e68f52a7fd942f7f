//! The node agent.
//!
//! Threads keep a decision from ever waiting on anything slow. The decider reads the node,
//! decides and writes cgroup files, or hands a write that can block to a thread of its own. The loader compiles
//! policies. A further one guards the opt-outs. The main thread runs everything that touches the network. They meet in [`Shared`] and in bounded queues.

mod act;
mod decider;
mod history;
mod http;
mod inputs;
mod options;
mod pace;
mod report;
mod self_protection;
mod setup;
mod shared;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use swapwarden_core::decide::config::{Config, Mode};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};
use tracing_appender::non_blocking::NonBlockingBuilder;

pub use act::brakes::release_all as release_brakes;
use act::{evictor, marks, opt_outs, watchdog};
use history::HistoryFile;
use http::{inspect, server};
use inputs::succession::{self, Successor};
use inputs::{configz, kubelet_files, loader, watch};
pub use options::{KubeletSource, Options, RecorderOptions};
use report::{checkup, events, recorder};
pub use setup::{check_config, read_config};
use shared::Shared;
use shared::notice::Notice;

const QUEUED_LOG_LINES: usize = 1024;
const QUEUED_EVENTS: usize = 64;
/// The guard rails allow one eviction at a time; a second slot lets a shorter grace follow it.
const QUEUED_EVICTIONS: usize = 2;
const LONGEST_ROUND: Duration = Duration::from_secs(5);

/// Runs until SIGTERM or SIGINT, or until SIGUSR2 says that the next agent is about to start.
pub fn run(options: Options) -> Result<()> {
    #[cfg(target_env = "gnu")]
    self_protection::give_back_freed_memory();
    let config = setup::read(options.config.as_deref())?;
    setup::require_cgroup_v2(&config, &options.root)?;
    kubelet_files::check(&options.kubelet)?;

    // A full log pipe drops lines rather than stall a decision.
    let (writer, _flush_at_exit) =
        NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LOG_LINES).finish(std::io::stderr());
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_current_span(false)
        .with_span_list(false)
        .with_writer(writer)
        .init();
    self_protection::engage();

    let (events, queued_events) = mpsc::channel(QUEUED_EVENTS);
    let shared = Arc::new(Shared::new(options, events)?);
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build()?;
    let outcome = runtime.block_on(serve(shared, config, queued_events));
    runtime.shutdown_background();
    outcome
}

async fn serve(shared: Arc<Shared>, config: Config, queued_events: mpsc::Receiver<Notice>) -> Result<()> {
    let mut access =
        kube::Config::infer().await.context("the agent found neither a service account nor a kubeconfig")?;
    // The guard rails decide what follows a 429, not the client.
    access.default_retry = false;
    let client = kube::Client::try_from(access.clone())?;
    let listen = shared.options.listen;
    let listener =
        tokio::net::TcpListener::bind(listen).await.with_context(|| format!("--listen {listen}"))?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), node = shared.options.node, listen = %listener.local_addr()?, "agent started");

    let (evictions, queued_evictions) = mpsc::channel(QUEUED_EVICTIONS);
    let (recorder, recent) = recorder::start(&shared)?;
    let history = HistoryFile::open(&shared.options)?;
    let mut decider =
        start_thread("decider", &shared, move |shared| decider::run(shared, evictions, recorder, history))?;
    let loader = start_thread("loader", &shared, move |shared| loader::run(shared, config))?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let opt_outs = start_thread("opt-outs", &shared, opt_outs::run)?;
    let (mut restart, mut is_restart) = (signal(SignalKind::user_defined2())?, false);
    let outcome = tokio::select! {
        _ = restart.recv() => {
            is_restart = true;
            Ok(())
        }
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        _ = &mut decider => Err(anyhow!("the decider failed")),
        _ = loader => Err(anyhow!("the loader failed")),
        _ = opt_outs => Err(anyhow!("the guard of the opt-outs failed")),
        () = watchdog::run(&shared) => Err(anyhow!("the watchdog ended")),
        () = watch::pods(&shared, client.clone()) => Err(anyhow!("the watch of pods ended")),
        () = watch::node(&shared, client.clone()) => Err(anyhow!("the watch of the Node ended")),
        () = evictor::run(&shared, client.clone(), queued_evictions) => Err(anyhow!("the decider failed")),
        () = events::run(&shared, client.clone(), queued_events) => Err(anyhow!("the queue of Events closed")),
        () = marks::run(&shared, client.clone()) => Err(anyhow!("the taint's upkeep ended")),
        () = checkup::run(&shared) => Err(anyhow!("the checks ended")),
        () = inspect::run(shared.clone(), recent) => Err(anyhow!("the server of samples ended")),
        outcome = configz::follow(&shared, access) => outcome,
        outcome = server::run(shared.clone(), listener) => outcome,
    };
    let mode = shared.progress().mode;
    let successor = match mode {
        Some(Mode::Observe | Mode::Limits) => Successor::None,
        _ if is_restart => Successor::Expected,
        _ => succession::of_this_agent(&shared, client.clone()).await,
    };
    shared.stop(successor == Successor::Expected);
    // A round that is under way could set a brake after they have been released.
    if !decider.is_terminated() {
        let _ = tokio::time::timeout(LONGEST_ROUND, decider).await;
    }
    if successor == Successor::Expected {
        tracing::info!("another agent follows, so brakes and taints stay");
    } else if shared.is_alone() {
        match release_brakes(&shared.options.root) {
            Ok(0) => {}
            Ok(count) => tracing::info!(count, "brakes released"),
            Err(error) => tracing::error!(error = format!("{error:#}"), "a brake is left to the next agent"),
        }
        marks::leave_at_exit(&shared, client, successor).await;
    }
    tracing::info!("agent stopped");
    outcome
}

/// The receiver resolves when the thread ends, by a panic too. An agent that cannot decide must
/// exit and be restarted, not look alive.
fn start_thread(
    name: &str,
    shared: &Arc<Shared>,
    work: impl FnOnce(&Shared) + Send + 'static,
) -> Result<oneshot::Receiver<()>> {
    let (alive, ended) = oneshot::channel();
    let shared = shared.clone();
    thread::Builder::new().name(name.into()).spawn(move || {
        let _alive = alive;
        work(&shared);
    })?;
    Ok(ended)
}
