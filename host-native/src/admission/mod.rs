//! The admission webhook. It lowers the requests of the pods that `density` chooses, and sends them to its nodes.
//! It refuses nothing: whatever goes wrong, the object is admitted unchanged.

mod certificate;
mod destination;
mod metrics;
mod requests;
mod review;
mod server;
mod updates;
mod view;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use swapwarden_core::decide::config::{DensityRules, NodeSelector};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use self::certificate::Certificate;
use self::metrics::Metrics;
use self::view::View;

/// A pod that takes long to review holds up one of these, and no other pod.
const REVIEWERS: usize = 8;
/// The API server goes on calling a pod for a moment after it has been told to stop.
const LINGER: Duration = Duration::from_secs(3);

/// What decides a pod's fate.
pub struct Rules {
    /// Which pods, where and by how much.
    pub density: DensityRules,
    /// Otherwise pods are only reported.
    pub enforces: bool,
    /// The nodes whose agents enforce; `None` is all.
    pub enforced_on: Option<NodeSelector>,
}

/// How the webhook is run.
pub struct Options {
    /// What it does.
    pub rules: Rules,
    /// The name of its MutatingWebhookConfiguration.
    pub registration: String,
    /// Where it serves the API server.
    pub admit: SocketAddr,
    /// Where it serves its metrics and health.
    pub listen: SocketAddr,
    /// How long a certificate is valid.
    pub certificate_lifetime: Duration,
}

struct Webhook {
    rules: Rules,
    view: View,
    certificate: Certificate,
    metrics: Metrics,
}

/// Runs until SIGTERM or SIGINT.
pub fn run(options: Options) -> Result<()> {
    tracing_subscriber::fmt().json().flatten_event(true).with_writer(std::io::stderr).init();
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(REVIEWERS).build()?;
    let outcome = runtime.block_on(serve(options));
    runtime.shutdown_background();
    outcome
}

async fn serve(Options { rules, registration, admit, listen, certificate_lifetime }: Options) -> Result<()> {
    let client = kube::Client::try_default()
        .await
        .context("the webhook found neither a service account nor a kubeconfig")?;
    let reviews = TcpListener::bind(admit).await.with_context(|| format!("--admit {admit}"))?;
    let status = TcpListener::bind(listen).await.with_context(|| format!("--listen {listen}"))?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), enforces = rules.enforces, "webhook started");
    let webhook = Arc::new(Webhook {
        rules,
        view: View::default(),
        certificate: Certificate::default(),
        metrics: Metrics::new(),
    });
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let terminated = async {
        terminate.recv().await;
        tokio::time::sleep(LINGER).await;
    };
    tokio::select! {
        () = terminated => Ok(()),
        _ = interrupt.recv() => Ok(()),
        () = webhook.view.follow(client.clone()) => Err(anyhow!("a watch ended")),
        () = webhook.certificate.keep(client, &registration, certificate_lifetime) => Err(anyhow!("a watch ended")),
        () = server::reviews(webhook.clone(), reviews) => Err(anyhow!("the server ended")),
        outcome = server::status(webhook.clone(), status) => outcome,
    }
}
