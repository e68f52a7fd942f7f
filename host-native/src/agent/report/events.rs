//! Sends Kubernetes Events: what `kubectl describe` shows an operator.

use std::time::Duration;

use k8s_openapi::api::core::v1::Event;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::agent::shared::Shared;
use crate::agent::shared::notice::Notice;

const ATTEMPTS: u32 = 12;
const PAUSE: Duration = Duration::from_secs(5);

pub async fn run(shared: &Shared, client: Client, mut notices: mpsc::Receiver<Notice>) {
    while let Some(notice) = notices.recv().await {
        if let Err(error) = send(client.clone(), &notice.into_event(&shared.options.node)).await {
            shared.metrics.events_dropped.inc();
            tracing::warn!(%error, "an Event was dropped");
        }
    }
}

/// Outlasts a short absence of the API server. The Event's fixed name keeps a retry from doubling it.
async fn send(client: Client, event: &Event) -> anyhow::Result<()> {
    let events: Api<Event> = Api::namespaced(client, event.metadata.namespace.as_deref().unwrap_or_default());
    for _ in 0..ATTEMPTS {
        match timeout(PAUSE, events.create(&PostParams::default(), event)).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(kube::Error::Api(status))) if status.code == 409 => return Ok(()),
            Ok(Err(kube::Error::Api(status))) if status.code < 429 => return Err(status.into()),
            _ => sleep(PAUSE).await,
        }
    }
    anyhow::bail!("the API server did not take it in {ATTEMPTS} attempts")
}
