//! Serves the site on loopback. Every user of the machine can connect there, so a site with the user's input lies
//! below a folder whose name is a token. At the top is a site with no input, which opens links.

use std::net::TcpListener;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::site::{Content, Site, Start};

/// The page's own policy is in its HTML, so that it holds on any host. These need a header.
const PROTECTIONS: [(&str, &str); 5] = [
    ("referrer-policy", "no-referrer"),
    ("content-security-policy", "frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

struct Sites {
    /// Empty, or a name and a slash.
    folder: String,
    own: Site,
    bare: Site,
}

pub fn secret_folder() -> Result<String> {
    Ok(format!("token-{:016x}{:016x}/", getrandom::u64()?, getrandom::u64()?))
}

/// Serves until the process is stopped.
pub fn serve(site: Site, folder: String, listener: TcpListener) -> Result<()> {
    listener.set_nonblocking(true)?;
    let sites = Sites { folder, own: site, bare: Site::new(Start::default())? };
    let routes = Router::new().fallback(get(answer)).with_state(Arc::new(sites));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await })?)
}

async fn answer(
    State(sites): State<Arc<Sites>>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, StatusCode> {
    let sent = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    // Another site could point its own name at 127.0.0.1, and so read the node.
    let host = sent(header::HOST).parse::<Authority>();
    if !host.is_ok_and(|host| ["127.0.0.1", "localhost", "[::1]"].contains(&host.host())) {
        return Ok(
            (StatusCode::FORBIDDEN, "Open the playground as 127.0.0.1 or localhost.\n").into_response()
        );
    }
    let path = uri.path().trim_start_matches('/');
    let (site, name) =
        path.strip_prefix(&sites.folder).map_or((&sites.bare, path), |name| (&sites.own, name));
    let name = Some(name).filter(|name| !name.is_empty()).unwrap_or("index.html");
    let kind = [(header::CONTENT_TYPE, media_type(name))];
    Ok(match site.file(name).ok_or(StatusCode::NOT_FOUND)? {
        Content::Compressed(packed) if sent(header::ACCEPT_ENCODING).contains("gzip") => {
            (PROTECTIONS, kind, [(header::CONTENT_ENCODING, "gzip")], *packed).into_response()
        }
        content => {
            let bytes = content.plain().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
            (PROTECTIONS, kind, bytes.into_owned()).into_response()
        }
    })
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    }
}
