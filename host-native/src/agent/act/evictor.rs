//! Sends evictions to the API server, and hands its answers back to the decider.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::api::policy::v1::Eviction;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, ObjectMeta, Preconditions, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::core::Status;
use kube::{Api, Client};
use serde::de::IgnoredAny;
use serde_json::json;
use swapwarden_core::base::text::excerpt;
use swapwarden_core::decide::decision::{Method, Victim};
use swapwarden_core::decide::guard::{Refusal, Reply};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::agent::shared::Shared;
use crate::agent::shared::notice::Notice;
use crate::cluster::lenient::Lenient;

/// Lets the chart's admission policy look up the pod for these evictions only, and not for a drain's.
const EVICTION_LABEL: &str = "swapwarden.io/evictor";
/// KubeVirt puts this on each of its nodes. Tenants cannot.
const VM_HOST_LABEL: &str = "kubevirt.io/schedulable";
/// KubeVirt's budget holds a VM until it has migrated.
const VM_BUDGET: &str = "kubevirt-disruption-budget-";
/// A webhook can take 30 s, and the API server gives up at 34 s.
const PATIENCE: Duration = Duration::from_secs(36);
/// While an eviction is unanswered, this often the agent asks whether the API server is there at all.
const PROBE_PAUSE: Duration = Duration::from_millis(500);
const MARK_PATIENCE: Duration = Duration::from_millis(500);
const PROBE_PATIENCE: Duration = Duration::from_secs(5);
const PROBE_PATIENCE_BEFORE_KILL: Duration = Duration::from_millis(1500);

pub struct Order {
    pub victim: Victim,
    /// The figures and the policy, for the Event.
    pub explanation: String,
    /// A kill follows if the API server is away, and it must come before the memory runs out.
    pub kill_may_follow: bool,
}

pub async fn run(shared: &Shared, client: Client, mut orders: mpsc::Receiver<Order>) {
    while let Some(Order { victim, explanation, kill_may_follow }) = orders.recv().await {
        let patience = if kill_may_follow { PROBE_PATIENCE_BEFORE_KILL } else { PROBE_PATIENCE };
        let hosts_vms =
            shared.cluster().node.as_ref().is_some_and(|node| node.labels.contains_key(VM_HOST_LABEL));
        let absence = async || absence(&client, &shared.options.node, patience).await;
        let reply = ask(&client, &victim, hosts_vms, absence).await;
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

/// An eviction can be slow or fail because of a webhook, so only a failed `absence` makes the API server unreachable.
async fn ask(
    client: &Client,
    victim: &Victim,
    hosts_vms: bool,
    absence: impl AsyncFn() -> Option<String>,
) -> Reply {
    let goes_away = async {
        loop {
            sleep(PROBE_PAUSE).await;
            if let Some(why) = absence().await {
                return why;
            }
        }
    };
    let failure = tokio::select! {
        why = goes_away => return Reply::Refused(Refusal::Unreachable(why)),
        answer = timeout(PATIENCE, send(client.clone(), victim)) => match answer {
            Ok(Ok(())) => return Reply::Accepted,
            Ok(Err(kube::Error::Api(status))) if !is_gateway_error(&status) => return classify(&status, hosts_vms),
            Ok(Err(error)) => excerpt(&error.to_string(), 300),
            Err(_) => format!("no answer in {} s", PATIENCE.as_secs()),
        },
    };
    Reply::Refused(absence().await.map_or(Refusal::Denied(failure), Refusal::Unreachable))
}

fn is_gateway_error(status: &Status) -> bool {
    (502..=504).contains(&status.code)
}

/// Why the API server seems to be away. Reading the Node passes no webhook.
async fn absence(client: &Client, node: &str, patience: Duration) -> Option<String> {
    let nodes: Api<Lenient<Node>> = Api::all(client.clone());
    match timeout(patience, nodes.get(node)).await {
        Ok(Ok(_)) => None,
        Ok(Err(kube::Error::Api(status))) if !is_gateway_error(&status) => None,
        Ok(Err(error)) => Some(excerpt(&error.to_string(), 300)),
        Err(_) => Some(format!("no answer in {:.1} s", patience.as_secs_f64())),
    }
}

/// The UID precondition spares a new pod that has taken the name.
async fn send(client: Client, victim: &Victim) -> kube::Result<()> {
    let pods: Api<Pod> = Api::namespaced(client, &victim.namespace);
    let uid = Some(victim.uid.clone());
    if victim.method == Method::Delete {
        mark_as_disrupted(&pods, victim).await;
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

/// The Eviction API sets this condition, and a Job's failure policy relies on it. The delete goes ahead without.
async fn mark_as_disrupted(pods: &Api<Pod>, victim: &Victim) {
    let condition = json!({
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "DeletionBySwapwarden",
        "message": "The node is short of memory",
        "lastTransitionTime": Time(Timestamp::now()),
    });
    let patch =
        Patch::Strategic(json!({"metadata": {"uid": victim.uid}, "status": {"conditions": [condition]}}));
    let marked =
        timeout(MARK_PATIENCE, pods.patch_status(&victim.name, &PatchParams::default(), &patch)).await;
    if let Ok(Err(error)) = marked {
        tracing::warn!(victim = victim.key(), %error, "the condition DisruptionTarget could not be set");
    }
}

/// Only a budget may be bypassed, so rate limiting and a failing webhook must not pass for one.
fn classify(status: &Status, hosts_vms: bool) -> Reply {
    let message = excerpt(&status.message, 300);
    let causes = || status.details.iter().flat_map(|details| &details.causes);
    let names_budget = causes().any(|cause| cause.reason == "DisruptionBudget")
        || status.message.to_lowercase().contains("poddisruptionbudget");
    Reply::Refused(match status.code {
        429 if status.message.contains("Eviction triggered evacuation of VMI")
            || status.message.contains("Evacuation in progress") =>
        {
            return Reply::Migrating;
        }
        429 if hosts_vms && causes().any(|cause| cause.message.contains(VM_BUDGET)) => {
            return Reply::Migrating;
        }
        403 | 429 | 500 if names_budget => Refusal::Budget(message),
        404 | 409 => Refusal::Gone,
        _ => Refusal::Denied(message),
    })
}
