//! Learns the kubelet's settings, from its own port. Going through the API server would need
//! `nodes/proxy`, which also allows exec in any container.

use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow};
use axum::http::{Request, Uri};
use k8s_openapi::api::core::v1::{Node, ServiceAccount};
use kube::api::PostParams;
use kube::config::AuthInfo;
use kube::{Api, Client};
use serde_json::json;
use swapwarden_core::node::kube::KubeletConfig;
use tokio::time::{sleep, timeout};

use crate::agent::options::KubeletSource;
use crate::agent::shared::Shared;
use crate::agent::shared::notice::Notice;

const REFRESH: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(10);
/// A reader's token is renewed when half of its time has passed.
const TOKEN_SECONDS: u64 = 3600;
const RENEWAL: Duration = Duration::from_secs(TOKEN_SECONDS / 2);
/// A kubelet that is only restarting raises no Event.
const FAILURES_BEFORE_EVENT: u32 = 2;

/// Never ends.
pub async fn follow(shared: &Shared, access: kube::Config) -> Result<()> {
    let KubeletSource::Configz { url, insecure, reader } = &shared.options.kubelet else {
        return std::future::pending().await;
    };
    let (mut kubelet, mut failures) = (None, 0_u32);
    loop {
        let ask = async {
            let (client, since) =
                match kubelet.take().filter(|(_, since): &(Client, Instant)| since.elapsed() < RENEWAL) {
                    Some(connection) => connection,
                    None => {
                        let mut access =
                            direct(&access, &shared.options.node, url.clone(), reader.as_ref()).await?;
                        access.accept_invalid_certs = *insecure;
                        (Client::try_from(access)?, Instant::now())
                    }
                };
            anyhow::Ok((fetch(&client).await?, (client, since)))
        };
        match timeout(RETRY, ask).await.unwrap_or_else(|_| Err(anyhow!("no answer in {RETRY:?}"))) {
            Ok((config, client)) => {
                (kubelet, failures) = (Some(client), 0);
                if shared.cluster().kubelet.replace(config.clone()) != Some(config) {
                    shared.waker.wake();
                }
                sleep(REFRESH).await;
            }
            Err(error) => {
                failures = failures.saturating_add(1);
                if failures <= FAILURES_BEFORE_EVENT {
                    complain(shared, &error, failures == FAILURES_BEFORE_EVENT);
                }
                sleep(if failures > FAILURES_BEFORE_EVENT { REFRESH } else { RETRY }).await;
            }
        }
    }
}

fn complain(shared: &Shared, error: &Error, with_event: bool) {
    let effect = match shared.cluster().kubelet {
        Some(_) => "its last answer holds",
        None => "no swap limit but an opt-out is written",
    };
    let message = format!(
        "the kubelet did not give its config, so {effect}. That needs get on nodes/configz and a kubelet of 1.33 or \
         later; else give --kubelet-config, which is kubelet.configFile in the chart"
    );
    tracing::warn!(error = format!("{error:#}"), "{message}");
    if with_event {
        shared.tell(Notice::on_node("KubeletConfigUnknown", &format!("{message}. The error: {error:#}")));
    }
}

async fn direct(
    access: &kube::Config,
    node: &str,
    url: Option<Uri>,
    reader: Option<&(String, String)>,
) -> Result<kube::Config> {
    let api = Client::try_from(access.clone())?;
    let url = match url {
        Some(url) => url,
        None => stated_url(Api::all(api.clone()).get(node).await?)
            .context("the Node states no IP address and port of its kubelet")?,
    };
    let mut direct = access.clone();
    (direct.cluster_url, direct.tls_server_name, direct.proxy_url) = (url, None, None);
    if let Some((namespace, name)) = reader {
        let request =
            serde_json::from_value(json!({"spec": {"audiences": [], "expirationSeconds": TOKEN_SECONDS}}))?;
        let accounts = Api::<ServiceAccount>::namespaced(api, namespace);
        let answer = accounts.create_token_request(name, &PostParams::default(), &request).await?;
        let token = answer.status.and_then(|status| status.token).context("no token was issued")?;
        direct.auth_info = AuthInfo { token: Some(token.into()), ..AuthInfo::default() };
    }
    Ok(direct)
}

fn stated_url(node: Node) -> Option<Uri> {
    let status = node.status?;
    let port = status.daemon_endpoints?.kubelet_endpoint?.port.try_into().ok()?;
    let addresses = status.addresses?;
    let of_type = |wanted: &str| addresses.iter().find(|address| address.type_ == wanted);
    let address: IpAddr = of_type("InternalIP").or(of_type("ExternalIP"))?.address.parse().ok()?;
    format!("https://{}", SocketAddr::new(address, port)).parse().ok()
}

async fn fetch(client: &Client) -> Result<KubeletConfig> {
    let text = client.request_text(Request::get("/configz").body(Vec::new())?).await?;
    KubeletConfig::parse(text.as_bytes()).map_err(Error::msg)
}
