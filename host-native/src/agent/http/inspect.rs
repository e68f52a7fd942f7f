//! Serves samples and recordings. They name every pod, so only root on loopback gets them: from outside,
//! the way in is a port-forward, which RBAC guards.

use std::fs::File;
use std::io::{self, Read};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use futures::stream;
use swapwarden_core::node::input::capture;
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;

use super::listener::{capped, is_trusted};
use crate::agent::report::checkup;
use crate::agent::report::recorder::{Recent, store};
use crate::agent::shared::{Shared, now};
use crate::cluster::{RecordingList, is_recording_name};

/// A file is sent in pieces, since the agent's memory is locked.
const PIECE_BYTES: u64 = 64 << 10;
const FRESH_ROUND_POLLS: u32 = 100;
const POLL: Duration = Duration::from_millis(30);

type Failure = (StatusCode, String);

fn failure(error: impl ToString) -> Failure {
    (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}

/// Never ends: the agent is of use without this.
pub async fn run(shared: Arc<Shared>, recent: Recent) {
    let port = shared.options.inspect_port;
    let routes = Router::new()
        .route("/v1/sample", get(sample))
        .route("/v1/verdicts", get(verdicts))
        .route("/v1/recordings", get(recordings))
        .route("/v1/recordings/current", get(async move || current(&recent)))
        .route("/v1/recordings/{name}", get(recording));
    let serve = async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        tracing::info!(address = %listener.local_addr()?, "serving samples and recordings");
        axum::serve(capped(listener, is_trusted), routes.with_state(shared)).await
    };
    if let Err(error) = serve.await {
        tracing::warn!(port, %error, "samples and recordings are not served: see --inspect-port");
    }
    std::future::pending().await
}

/// A calm agent's last round can be many seconds old, so this asks for a new one.
async fn sample(State(shared): State<Arc<Shared>>) -> Result<String, Failure> {
    let (asked, latest) = (now(), || shared.progress().latest.clone());
    let setup = checkup::read_setup(&shared).await;
    shared.waker.wake();
    for _ in 0..FRESH_ROUND_POLLS {
        if latest().is_some_and(|round| round.sample.clock >= asked) {
            break;
        }
        tokio::time::sleep(POLL).await;
    }
    let round = latest().ok_or((StatusCode::SERVICE_UNAVAILABLE, "the agent has no sample yet".into()))?;
    let mut sample = checkup::with_setup(&round, setup);
    capture::trim(&mut sample, &round.annotations);
    capture::to_text(&sample).map_err(failure)
}

async fn verdicts(State(shared): State<Arc<Shared>>) -> Result<String, Failure> {
    serde_json::to_string(&shared.verdicts.tallies()).map_err(failure)
}

async fn recordings(State(shared): State<Arc<Shared>>) -> Result<String, Failure> {
    let folder = shared.options.recorder.folder.clone();
    let saving = folder.is_some();
    let listed = spawn_blocking(move || folder.map_or(Ok(Vec::new()), |folder| store::list(&folder)));
    let recordings = listed.await.map_err(failure)?.map_err(failure)?;
    serde_json::to_string(&RecordingList { saving, recordings }).map_err(failure)
}

fn current(recent: &Recent) -> Body {
    Body::from_stream(stream::iter(
        recent.lines().into_iter().map(|line| io::Result::Ok(Bytes::from_owner(line))),
    ))
}

async fn recording(State(shared): State<Arc<Shared>>, Path(name): Path<String>) -> Result<Body, Failure> {
    let missing = || (StatusCode::NOT_FOUND, "there is no such recording".to_owned());
    let folder = shared.options.recorder.folder.as_ref().filter(|_| is_recording_name(&name));
    let path = folder.ok_or_else(missing)?.join(name);
    let file = spawn_blocking(|| File::open(path)).await.map_err(failure)?.map_err(|_| missing())?;
    let pieces = stream::try_unfold(file, async |file: File| {
        let read = move || {
            let mut piece = Vec::new();
            (&file).take(PIECE_BYTES).read_to_end(&mut piece)?;
            io::Result::Ok((!piece.is_empty()).then_some((piece, file)))
        };
        spawn_blocking(read).await?
    });
    Ok(Body::from_stream(pieces))
}
