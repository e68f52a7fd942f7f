//! The webhook's certificate. Each replica signs its own and adds it to what the API server trusts, so no key ever
//! leaves a process, and the chart holds nothing random.

use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use axum::http::Uri;
use futures::StreamExt;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, WebhookClientConfig};
use kube::api::{Patch, PatchParams};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, watcher};
use kube::{Api, Client};
use rcgen::{CertificateParams, KeyPair};
use serde_json::json;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

/// The newest are kept. A replica whose certificate is dropped adds it again.
const MOST_TRUSTED: usize = 16;
const END_OF_CERTIFICATE: &str = "-----END CERTIFICATE-----\n";
/// The API server's clock may be behind.
const SKEW: Duration = Duration::from_secs(3600);
/// Every API server has seen a new certificate within this time.
const SPREAD: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

struct Issued {
    hosts: Vec<String>,
    pem: String,
    acceptor: TlsAcceptor,
    due: SystemTime,
}

/// What connections are accepted with; `None` until the API server trusts one.
#[derive(Default)]
pub struct Certificate(Mutex<Option<TlsAcceptor>>);

fn host(config: &WebhookClientConfig) -> Option<String> {
    let of_service =
        config.service.as_ref().map(|service| format!("{}.{}.svc", service.name, service.namespace));
    of_service
        .or_else(|| Some(config.url.as_ref()?.parse::<Uri>().ok()?.host()?.trim_matches(['[', ']']).into()))
}

#[expect(deprecated, reason = "ring is the provider that kube links")]
fn issue(hosts: Vec<String>, lifetime: Duration) -> Result<Issued> {
    let (key, mut params, now) =
        (KeyPair::generate()?, CertificateParams::new(hosts.clone())?, SystemTime::now());
    (params.not_before, params.not_after) = ((now - SKEW).into(), (now + lifetime).into());
    let signed = params.self_signed(&key)?;
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![signed.der().clone()], key)?;
    Ok(Issued { hosts, pem: signed.pem(), acceptor: Arc::new(config).into(), due: now + lifetime / 3 })
}

/// The bundle with the certificate added, if it lacks it.
fn with(bundle: Option<&ByteString>, pem: &str) -> Option<ByteString> {
    let text = bundle.map(|bundle| String::from_utf8_lossy(&bundle.0)).unwrap_or_default();
    let trusted: Vec<&str> =
        text.split_inclusive(END_OF_CERTIFICATE).filter(|one| one.ends_with(END_OF_CERTIFICATE)).collect();
    let kept = &trusted[trusted.len().saturating_sub(MOST_TRUSTED - 1)..];
    (!trusted.contains(&pem)).then(|| ByteString((kept.concat() + pem).into_bytes()))
}

impl Certificate {
    pub fn acceptor(&self) -> Option<TlsAcceptor> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Renews the certificate, and puts it back whenever the registration loses it.
    pub async fn keep(&self, client: Client, name: &str, lifetime: Duration) {
        let api: Api<MutatingWebhookConfiguration> = Api::all(client);
        let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
        let mut changes = pin!(watcher(api.clone(), config).default_backoff());
        let mut issued = None;
        loop {
            if let Err(error) = self.publish(&api, name, lifetime, &mut issued).await {
                tracing::warn!(error = format!("{error:#}"), "the certificate could not be published");
                sleep(RETRY.mul_f64(1.0 + fastrand::f64())).await;
            } else if let Ok(None) = timeout(LONGEST_PAUSE.min(lifetime / 10), changes.next()).await {
                return;
            }
        }
    }

    async fn publish(
        &self,
        api: &Api<MutatingWebhookConfiguration>,
        name: &str,
        lifetime: Duration,
        issued: &mut Option<Issued>,
    ) -> Result<()> {
        let registration =
            timeout(LONGEST_PAUSE, api.get(name)).await?.with_context(|| format!("--registration {name}"))?;
        let webhooks = registration.webhooks.unwrap_or_default();
        let hosts: Vec<String> = webhooks.iter().filter_map(|one| host(&one.client_config)).collect();
        let current = issued.take().filter(|one| one.hosts == hosts && SystemTime::now() < one.due);
        let Issued { pem, acceptor, .. } = issued.insert(current.map_or_else(|| issue(hosts, lifetime), Ok)?);
        let bundles = webhooks.iter().filter_map(|one| {
            let bundle = with(one.client_config.ca_bundle.as_ref(), pem)?;
            Some(json!({"name": one.name, "clientConfig": {"caBundle": bundle}}))
        });
        let bundles: Vec<_> = bundles.collect();
        if !bundles.is_empty() {
            // The version guards the certificate that another replica has just added.
            let patch = json!({"metadata": {"resourceVersion": registration.metadata.resource_version}, "webhooks": bundles});
            timeout(LONGEST_PAUSE, api.patch(name, &PatchParams::default(), &Patch::Strategic(patch)))
                .await??;
            tracing::info!("certificate published");
            sleep(SPREAD).await;
        }
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(acceptor.clone());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bundle_keeps_the_newest_certificates_and_has_each_once() {
        let pem = |number: usize| format!("{number}\n{END_OF_CERTIFICATE}");
        let bundle = (0..40).fold(None, |bundle, number| with(bundle.as_ref(), &pem(number))).unwrap();
        assert_eq!(bundle.0, (24..40).map(pem).collect::<String>().into_bytes());
        assert_eq!(with(Some(&bundle), &pem(24)), None);
    }
}
