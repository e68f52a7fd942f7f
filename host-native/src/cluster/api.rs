//! Requests to the API server: time-outs, pages, and refusals in the operator's terms.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Error, Result, anyhow, ensure};
use futures::AsyncReadExt;
use kube::api::{Api, ListParams};
use serde::de::DeserializeOwned;
use swapwarden_core::base::syntax::MAX_FILE_BYTES;
use swapwarden_core::base::text::excerpt;

use super::Cluster;

/// As kubectl's.
const PAGE_SIZE: u32 = 500;
const RETRIES_WHEN_BUSY: u32 = 3;

impl Cluster {
    /// Makes a request that needs `permission`, such as `list pods`.
    pub(super) async fn ask<T>(
        &self,
        permission: &str,
        request: impl AsyncFn() -> kube::Result<T>,
    ) -> Result<T> {
        let mut retries = 0;
        loop {
            let answer = tokio::time::timeout(self.timeout, request()).await.map_err(|_| {
                anyhow!(
                    "{permission}: no answer from {} in {:?}; --request-timeout sets that",
                    self.server,
                    self.timeout
                )
            })?;
            match answer {
                Err(kube::Error::Api(status)) if status.code == 429 && retries < RETRIES_WHEN_BUSY => {
                    retries += 1;
                    tokio::time::sleep(Duration::from_secs(retries.into())).await;
                }
                answer => return answer.map_err(|error| self.explain(permission, error)),
            }
        }
    }

    fn explain(&self, permission: &str, error: kube::Error) -> Error {
        let kube::Error::Api(status) = error else {
            let error = Error::new(error);
            return anyhow!("cannot reach the API server at {}: {}", self.server, error.root_cause());
        };
        let message = excerpt(&status.message, 400);
        match status.code {
            401 => anyhow!("the API server at {} does not accept the kubeconfig's credentials", self.server),
            403 => anyhow!("missing permission \"{permission}\": {message}"),
            _ => anyhow!("{permission}: {message}"),
        }
    }

    /// Lists objects page by page, and keeps only what `keep` makes of each.
    pub(super) async fn list<K, T>(
        &self,
        permission: &str,
        api: Api<K>,
        mut params: ListParams,
        keep: impl Fn(K) -> Result<Option<T>>,
    ) -> Result<Vec<T>>
    where
        K: Clone + Debug + DeserializeOwned,
    {
        let mut kept = Vec::new();
        params.limit = Some(PAGE_SIZE);
        loop {
            let page = self.ask(permission, async || api.list(&params).await).await?;
            for object in page.items {
                kept.extend(keep(object)?);
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(kept);
            }
        }
    }

    /// One of a kubelet's pages, through the API server.
    pub(super) async fn kubelet_page(&self, node: &str, page: &str) -> Result<Vec<u8>> {
        let path = format!("/api/v1/nodes/{node}/proxy/{page}");
        let fetch = async || {
            let request = hyper::Request::get(&path).body(Vec::new()).map_err(kube::Error::HttpError)?;
            let body = std::pin::pin!(self.client.request_stream(request).await?);
            let mut bytes = Vec::new();
            body.take(MAX_FILE_BYTES as u64)
                .read_to_end(&mut bytes)
                .await
                .map_err(kube::Error::ReadEvents)?;
            Ok(bytes)
        };
        self.ask("get nodes/proxy", fetch).await
    }
}

/// A node's name goes into paths and selectors.
pub(super) fn check_node_name(name: &str) -> Result<()> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    ensure!(
        plain && name.len() <= 253 && name.starts_with(|first: char| first.is_ascii_alphanumeric()),
        "\"{}\" is not a node's name",
        excerpt(name, 80)
    );
    Ok(())
}
