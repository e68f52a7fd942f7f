//! Asks a Prometheus server, or anything that speaks its query API.

mod fleet;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http_body_util::{BodyExt, Limited};
use hyper::{Request, Uri};
use kube::client::Body;
use kube::{Client, Config};
use serde::Deserialize;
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
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Series>,
}

/// A connection to one server.
pub struct Prometheus {
    client: Client,
    /// How far back to look, as PromQL writes it.
    history: String,
}

impl Prometheus {
    /// Connects, and runs `work` to its end.
    pub fn run<T>(
        url: &Uri,
        history: Duration,
        work: impl AsyncFnOnce(&Prometheus) -> Result<T>,
    ) -> Result<T> {
        ensure!(url.scheme().is_some(), "--prometheus {url}: write a URL, such as http://localhost:9090");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let result = runtime.block_on(async {
            // kube's client is the one that the binary has anyway, with TLS and bearer tokens.
            let mut config = Config::new(url.clone());
            config.auth_info.token = std::env::var(TOKEN).ok().map(Into::into);
            config.default_retry = false;
            work(&Prometheus {
                client: Client::try_from(config)?,
                history: format!("{}s", history.as_secs()),
            })
            .await
        });
        runtime.shutdown_background();
        result.with_context(|| format!("Prometheus at {url}"))
    }

    /// The answer to a query now. `$history` in it stands for the time to look back.
    pub async fn query(&self, query: &str) -> Result<Vec<Series>> {
        let query = query.replace("$history", &self.history);
        let form = form_urlencoded::Serializer::new(String::new()).append_pair("query", &query).finish();
        let ask = async {
            let response =
                self.client.send(Request::get(format!("/api/v1/query?{form}")).body(Body::empty())?).await;
            let (head, body) =
                response.map_err(|error| anyhow!("{}", anyhow!(error).root_cause()))?.into_parts();
            let body = Limited::new(body, MAX_FILE_BYTES).collect().await.map_err(|error| anyhow!(error))?;
            anyhow::Ok((head.status, body.to_bytes()))
        };
        let (status, body) =
            tokio::time::timeout(PATIENCE, ask).await.context("it did not answer in time")??;
        match serde_json::from_slice(&body) {
            Ok(Answer { data: Some(data), .. }) => Ok(data.result),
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
