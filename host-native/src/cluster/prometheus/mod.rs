//! Asks a Prometheus server, or anything that speaks its query API.

mod fleet;
mod history;
mod objects;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use http_body_util::{BodyExt, Limited};
use hyper::header::CONTENT_TYPE;
use hyper::{Request, Uri};
use kube::client::Body;
use kube::{Client, Config};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;
use swapwarden_core::base::syntax::MAX_FILE_BYTES;
use swapwarden_core::base::text::excerpt;

/// The variable that holds a bearer token, which a flag would show to every user of the machine.
const TOKEN: &str = "PROMETHEUS_TOKEN";
/// Prometheus itself gives up after two minutes.
const PATIENCE: Duration = Duration::from_secs(150);

/// One series of an answer.
#[derive(Deserialize)]
pub struct Series {
    /// Its labels.
    pub metric: BTreeMap<String, String>,
    value: (f64, String),
}

impl Series {
    /// A label's value; empty if it has none.
    pub fn label(&self, name: &str) -> &str {
        self.metric.get(name).map_or("", String::as_str)
    }

    /// Its value, unless that cannot be a size or a count.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the range is checked")]
    pub fn amount(&self) -> Option<u64> {
        let number = self.value.1.parse::<f64>().ok().filter(|number| (0.0..9e18).contains(number));
        number.map(|number| number.round() as u64)
    }
}

#[derive(Deserialize)]
struct Answer {
    data: Option<Data>,
    error: Option<String>,
    #[serde(default)]
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Series>,
}

/// A connection to one server.
pub struct Prometheus {
    client: Client,
    /// How far back to look.
    history: Duration,
    /// The operator's own matchers, as PromQL.
    matchers: String,
    warning: OnceCell<String>,
}

/// The URL without its user and password, and those.
fn split_credentials(url: &str) -> Result<(Uri, Option<(String, String)>)> {
    let advice = "--prometheus: write a URL, such as http://localhost:9090";
    let (scheme, rest) = url.split_once("://").context(advice)?;
    let (credentials, rest) = rest.rsplit_once('@').map_or((None, rest), |(user, rest)| (Some(user), rest));
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let credentials = credentials.map(|both| both.split_once(':').unwrap_or((both, "")));
    let plain = format!("{scheme}://{rest}").parse().ok().filter(|plain: &Uri| plain.query().is_none());
    Ok((plain.context(advice)?, credentials.map(|(user, password)| (decoded(user), decoded(password)))))
}

impl Prometheus {
    /// Connects, and runs `work` to its end. No message shows a password in the URL.
    pub fn run<T>(
        url: &str,
        history: Duration,
        matches: &[(String, String)],
        work: impl AsyncFnOnce(&Prometheus) -> Result<T>,
    ) -> Result<T> {
        let (url, credentials) = split_credentials(url)?;
        let matchers =
            matches.iter().map(|(label, value)| format!("{label}={},", Value::from(value.as_str())));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let result = runtime.block_on(async {
            // kube's client is the one that the binary has anyway, with TLS and bearer tokens.
            let mut config = Config::new(url.clone());
            config.auth_info.token = std::env::var(TOKEN).ok().map(Into::into);
            (config.auth_info.username, config.auth_info.password) =
                credentials.map(|(user, password)| (user, password.into())).unzip();
            config.default_retry = false;
            let (client, matchers) = (Client::try_from(config)?, matchers.collect());
            work(&Prometheus { client, history, matchers, warning: OnceCell::new() }).await
        });
        runtime.shutdown_background();
        result.with_context(|| format!("Prometheus at {url}"))
    }

    /// The first warning that came with an answer. Thanos says so that a store is down.
    pub fn warning(&self) -> Option<&str> {
        self.warning.get().map(String::as_str)
    }

    /// The answer to a query now. `$history` in it stands for the time to look back, and `$match` for the operator's
    /// matchers, which come first in a selector.
    pub async fn query(&self, query: &str) -> Result<Vec<Series>> {
        self.query_at(query, None).await
    }

    /// Likewise, at this Unix time.
    async fn query_at(&self, query: &str, time: Option<u64>) -> Result<Vec<Series>> {
        let query = query
            .replace("$history", &format!("{}s", self.history.as_secs()))
            .replace("$match", &self.matchers);
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("query", &query)
            .extend_pairs(time.map(|time| ("time", time.to_string())))
            .finish();
        let ask = async {
            let request =
                Request::post("/api/v1/query").header(CONTENT_TYPE, "application/x-www-form-urlencoded");
            let response = self.client.send(request.body(Body::from(form.into_bytes()))?).await;
            let (head, body) =
                response.map_err(|error| anyhow!("{}", anyhow!(error).root_cause()))?.into_parts();
            let body = Limited::new(body, MAX_FILE_BYTES).collect().await.map_err(|error| anyhow!(error))?;
            anyhow::Ok((head.status, body.to_bytes()))
        };
        let (status, body) =
            tokio::time::timeout(PATIENCE, ask).await.context("it did not answer in time")??;
        match serde_json::from_slice(&body) {
            Ok(Answer { data: Some(data), warnings, .. }) => {
                if let Some(warning) = warnings.iter().find(|warning| !warning.starts_with("PromQL ")) {
                    self.warning.get_or_init(|| excerpt(warning, 300));
                }
                Ok(data.result)
            }
            Ok(Answer { error: Some(error), .. }) => {
                bail!("it refused {}: {}", excerpt(&query, 80), excerpt(&error, 300))
            }
            _ if matches!(status.as_u16(), 401 | 403) => {
                bail!("it answered {status}: put a bearer token in {TOKEN}")
            }
            _ => bail!("it answered {status}, and not as Prometheus's query API does"),
        }
    }
}
