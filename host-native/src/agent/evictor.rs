//! Sends evictions to the API server, and hands its answers back to the decider.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::Eviction;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, ObjectMeta, Preconditions};
use kube::api::{DeleteParams, PostParams};
use kube::core::Status;
use kube::{Api, Client};
use serde::de::IgnoredAny;
use swapwarden_core::decision::{Method, Victim};
use swapwarden_core::guard::{Refusal, Reply};
use swapwarden_core::text::excerpt;
use tokio::sync::mpsc;

use super::notice::Notice;
use super::shared::Shared;

/// Lets the chart's admission policy look up the pod for these evictions only, and not for a drain's.
const EVICTION_LABEL: &str = "swapwarden.io/evictor";
const PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE_BEFORE_KILL: Duration = Duration::from_secs(2);

pub struct Order {
    pub victim: Victim,
    /// The figures and the policy, for the Event.
    pub explanation: String,
    /// A kill follows if no answer comes, and it must come before the memory runs out.
    pub kill_may_follow: bool,
}

pub async fn run(shared: &Shared, client: Client, mut orders: mpsc::Receiver<Order>) {
    while let Some(Order { victim, explanation, kill_may_follow }) = orders.recv().await {
        let patience = if kill_may_follow { PATIENCE_BEFORE_KILL } else { PATIENCE };
        let reply = match tokio::time::timeout(patience, send(client.clone(), &victim)).await {
            Ok(Ok(())) => Reply::Accepted,
            Ok(Err(kube::Error::Api(status))) => classify(&status),
            Ok(Err(error)) => Reply::Refused(Refusal::Unreachable(error.to_string())),
            Err(_) => Reply::Refused(Refusal::Unreachable(format!("no answer in {} s", patience.as_secs()))),
        };
        tracing::info!(victim = victim.key(), method = victim.method.as_str(), reply = ?reply, "eviction answered");
        match &reply {
            Reply::Accepted | Reply::Migrating => {
                let migrating = reply == Reply::Migrating;
                shared.metrics.count_eviction(if migrating { "migrate" } else { victim.method.as_str() });
                shared.tell(Notice::on_victim(
                    if migrating { "Evacuating" } else { "Evicted" },
                    &victim,
                    &explanation,
                ));
            }
            Reply::Refused(_) => shared.metrics.count_api_error("evict"),
        }
        shared.inbox().replies.push((victim.uid, reply));
        shared.waker.wake();
    }
}

/// The UID precondition spares a new pod that has taken the name.
async fn send(client: Client, victim: &Victim) -> kube::Result<()> {
    let pods: Api<Pod> = Api::namespaced(client, &victim.namespace);
    let uid = Some(victim.uid.clone());
    if victim.method == Method::Delete {
        let preconditions = kube::api::Preconditions { uid, resource_version: None };
        let parameters =
            DeleteParams::default().grace_period(victim.grace_seconds).preconditions(preconditions);
        return pods.delete(&victim.name, &parameters).await.map(drop);
    }
    let eviction = Eviction {
        metadata: ObjectMeta {
            name: Some(victim.name.clone()),
            namespace: Some(victim.namespace.clone()),
            labels: Some([(EVICTION_LABEL.into(), "agent".into())].into()),
            ..ObjectMeta::default()
        },
        delete_options: Some(DeleteOptions {
            grace_period_seconds: Some(victim.grace_seconds.into()),
            preconditions: Some(Preconditions { uid, resource_version: None }),
            ..DeleteOptions::default()
        }),
    };
    pods.create_subresource::<_, IgnoredAny>("eviction", &victim.name, &PostParams::default(), &eviction)
        .await
        .map(drop)
}

/// Only a budget may be bypassed, so rate limiting and a failing webhook must not pass for one.
fn classify(status: &Status) -> Reply {
    let message = excerpt(&status.message, 300);
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    let names_budget = causes.any(|cause| cause.reason == "DisruptionBudget")
        || status.message.to_lowercase().contains("poddisruptionbudget");
    Reply::Refused(match status.code {
        429 if status.message.contains("Eviction triggered evacuation of VMI")
            || status.message.contains("Evacuation in progress") =>
        {
            return Reply::Migrating;
        }
        403 | 429 | 500 if names_budget => Refusal::Budget(message),
        404 | 409 => Refusal::Gone,
        502..=504 => Refusal::Unreachable(message),
        _ => Refusal::Denied(message),
    })
}
