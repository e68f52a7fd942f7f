//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;

use super::listener::capped;
use super::scrape;
use crate::agent::shared::{Shared, now};

/// Long, because a restart in the middle of a shortage is worse than a slow round.
const STUCK_SECONDS: f64 = 60.0;
const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub async fn run(shared: Arc<Shared>, listener: TcpListener) -> Result<()> {
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness));
    Ok(axum::serve(capped(listener, |_| true), routes.with_state(shared)).await?)
}

async fn metrics(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    let latest = shared.progress().latest.clone();
    let checkup = shared.progress().checkup.clone();
    let text = scrape::page(&shared.metrics, latest.as_deref(), &checkup, &shared.verdicts.tallies());
    text.map(|text| ([(CONTENT_TYPE, TEXT_FORMAT)], text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

fn answer(problem: Option<String>) -> (StatusCode, String) {
    problem
        .map_or((StatusCode::OK, "ok\n".into()), |problem| (StatusCode::SERVICE_UNAVAILABLE, problem + "\n"))
}

/// The loop turns. An absent API server is no reason to restart the agent.
async fn health(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    let silence = now() - shared.progress().heartbeat;
    answer((silence > STUCK_SECONDS).then(|| format!("the loop has stood still for {silence:.0} s")))
}

/// The last round gave a decision, on pods that are up to date.
async fn readiness(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    let stale = shared.cluster().outages.iter().find_map(|(kind, outage)| {
        Some(format!("the watch of kind {kind} has failed for {:.0} s", outage.stale_seconds(now())?))
    });
    let progress = shared.progress();
    let waiting = progress.latest.is_none().then(|| "waiting for the Node, its pods and the policy".into());
    answer(progress.failure.clone().or(waiting).or(stale))
}
