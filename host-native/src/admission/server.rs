//! The port that the API server calls, and the one for metrics and health.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Request, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::Listener;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{Webhook, review};

/// An update brings two objects, and etcd stores none above 1.5 MiB.
const MOST_BODY_BYTES: usize = 4 << 20;
/// Of all reviews under way. Parsed, a body takes many times its size.
const MOST_BODIES_BYTES: usize = 8 << 20;
/// Bodies up to this size do not wait for that room, so that large pods hold up no ordinary one.
const ORDINARY_BODY_BYTES: usize = 64 << 10;
const MOST_CONNECTIONS: usize = 1024;
/// The API server has given up long before.
const PATIENCE: Duration = Duration::from_secs(5);
/// Longer than the API server keeps an idle connection.
const IDLE: Duration = Duration::from_secs(120);

static ROOM: Semaphore = Semaphore::const_new(MOST_BODIES_BYTES);
static CONNECTIONS: Semaphore = Semaphore::const_new(MOST_CONNECTIONS);

pub async fn reviews(webhook: Arc<Webhook>, mut listener: TcpListener) {
    loop {
        let (socket, _) = Listener::accept(&mut listener).await;
        if let Ok(place) = CONNECTIONS.try_acquire() {
            let webhook = webhook.clone();
            tokio::spawn(async move {
                let _place = place;
                converse(webhook, socket).await
            });
        }
    }
}

/// A connection that fails concerns only its client.
async fn converse(webhook: Arc<Webhook>, socket: TcpStream) -> Option<()> {
    socket.set_nodelay(true).ok()?;
    let stream = timeout(PATIENCE, webhook.certificate.acceptor()?.accept(socket)).await.ok()?.ok()?;
    let service = service_fn(|request| {
        let answer = timeout(PATIENCE, respond(webhook.clone(), request));
        async {
            Ok::<_, Infallible>(answer.await.unwrap_or(Err(StatusCode::REQUEST_TIMEOUT)).into_response())
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(IDLE)
        .serve_connection(TokioIo::new(stream), service)
        .await
        .ok()
}

async fn respond(webhook: Arc<Webhook>, request: Request<Incoming>) -> Result<Response, StatusCode> {
    let stated =
        hyper::body::Body::size_hint(request.body()).upper().and_then(|bytes| usize::try_from(bytes).ok());
    let size = stated.unwrap_or(MOST_BODY_BYTES).min(MOST_BODY_BYTES);
    let needed = u32::try_from(size.saturating_sub(ORDINARY_BODY_BYTES)).unwrap_or(u32::MAX);
    let room = ROOM.acquire_many(needed).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    let body =
        Limited::new(request.into_body(), size).collect().await.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
    let reviewed = spawn_blocking(move || {
        let _room = room;
        review::answer(&webhook, &body.to_bytes()).map(|answer| answer.to_string())
    });
    Ok(match reviewed.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)? {
        Ok(answer) => ([(CONTENT_TYPE, "application/json")], answer).into_response(),
        Err(why) => (StatusCode::BAD_REQUEST, format!("this is no AdmissionReview: {why}\n")).into_response(),
    })
}

pub async fn status(webhook: Arc<Webhook>, listener: TcpListener) -> Result<()> {
    let metrics = async |State(webhook): State<Arc<Webhook>>| {
        let page = webhook.metrics.page().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
        page.map(|text| ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
    };
    let readiness = async |State(webhook): State<Arc<Webhook>>| {
        let Webhook { view, certificate, .. } = &*webhook;
        match view.nodes.now().is_some()
            && view.limit_ranges.now().is_some()
            && certificate.acceptor().is_some()
        {
            true => (StatusCode::OK, "ok\n"),
            false => (
                StatusCode::SERVICE_UNAVAILABLE,
                "waiting for the nodes, the LimitRanges and the certificate\n",
            ),
        }
    };
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness));
    Ok(axum::serve(listener, routes.with_state(webhook)).await?)
}
