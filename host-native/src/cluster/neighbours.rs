//! Finds what else in the cluster would harm the pods of a dense node: DaemonSets, pod autoscalers and a descheduler.

use std::collections::BTreeMap;

use anyhow::{Error, Result};
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{ConfigMap, PodTemplateSpec};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, ResourceExt};
use serde_json::Value;
use swapwarden_core::decide::config::{Check, Config, Density, FULL_TAINT, NodeSelector};
use swapwarden_core::node::kube::NodeInfo;
use swapwarden_core::tools::doctor::{Finding, Severity};

use super::Cluster;
use super::marks::taint;
use super::placement::{runs_on, tolerates};

/// The kinds whose pods an autoscaler can be found to act on.
const SCALED: [&str; 3] = ["Deployment", "StatefulSet", "ReplicaSet"];
/// The descheduler's plugins that would evict from a dense node, each with why.
const HARMFUL_PLUGINS: [(&str, &str); 2] = [
    (
        "RemovePodsViolatingNodeTaints",
        "evicts from a tainted node the pods that the agent has not made tolerate that",
    ),
    ("LowNodeUtilization", "evicts from a node whose requests are high, as a full dense node's are"),
];

fn warning(check: Check, object: String, harm: &str, remedy: &str) -> Finding {
    Finding {
        node: None,
        check,
        severity: Severity::Warning,
        accepted: false,
        message: format!("{object} {harm}"),
        evidence: [("object", object.into())].into(),
        remedy: Some(format!("# {remedy}")),
    }
}

fn named(kind: &str, object: &impl ResourceExt) -> String {
    format!("{kind} {}/{}", object.namespace().unwrap_or_default(), object.name_any())
}

impl Cluster {
    /// The config that the chart has stored, if it is installed.
    pub async fn installed_config(&self) -> Result<Option<Config>> {
        let maps: Api<ConfigMap> = Api::namespaced(self.client.clone(), &self.agent_namespace);
        let map = self.ask("get configmaps", async || maps.get_opt("swapwarden").await).await?;
        let text = map.and_then(|map| map.data?.into_values().next());
        text.map(|text| Config::parse(text.as_bytes()).map_err(Error::msg)).transpose()
    }

    /// What each check finds under a config that has `density`. One that cannot read what it needs is unknown.
    pub async fn neighbours(&self, config: &Config, nodes: &[NodeInfo]) -> Vec<Finding> {
        let results = [
            (Check::DaemonSets, self.daemon_sets(config, nodes).await),
            (Check::PodAutoscalers, self.autoscalers(&config.density).await),
            (Check::Descheduler, self.deschedulers(config, nodes).await),
        ];
        let findings = results.into_iter().flat_map(|(check, found)| {
            let alone = |severity, message| {
                let (accepted, evidence) = (false, BTreeMap::new());
                vec![Finding { node: None, check, severity, accepted, message, evidence, remedy: None }]
            };
            match found {
                Ok(found) if found.is_empty() => {
                    alone(Severity::Ok, "none would harm a dense node's pods".into())
                }
                Ok(found) => {
                    let accepted = config.doctor.accept.contains(&check);
                    found.into_iter().map(|finding| Finding { accepted, ..finding }).collect()
                }
                Err(error) => alone(Severity::Unknown, format!("{error:#}")),
            }
        });
        findings.collect()
    }

    async fn daemon_sets(&self, config: &Config, nodes: &[NodeInfo]) -> Result<Vec<Finding>> {
        let rules = config.density_rules();
        let dense: Vec<&NodeInfo> =
            nodes.iter().filter(|node| rules.factor_of_node(&node.labels).is_some()).collect();
        let harmed = |set: DaemonSet| {
            let is_exposed = set.spec.template.spec.as_ref().is_some_and(|spec| {
                !tolerates(spec, &taint(FULL_TAINT)) && dense.iter().any(|node| runs_on(spec, &node.labels))
            });
            let harm =
                "does not tolerate the taint of a full node, which gets no new pod of it until it has room";
            let remedy = format!("Add this toleration to it: {{key: {FULL_TAINT}, operator: Exists}}");
            Ok(is_exposed.then(|| warning(Check::DaemonSets, named("DaemonSet", &set), harm, &remedy)))
        };
        self.list("list daemonsets", Api::all(self.client.clone()), ListParams::default(), harmed).await
    }

    async fn objects(&self, group: &str, version: &str, kind: &str) -> Result<Vec<DynamicObject>> {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        let api = Api::all_with(self.client.clone(), &resource);
        self.list(&format!("list {}", resource.plural), api, ListParams::default(), |one| Ok(Some(one))).await
    }

    /// The entry that selects the pods of the workload that an autoscaler refers to.
    async fn entry_of<'a>(
        &self,
        namespace: &str,
        target: &Value,
        entries: &'a [Density],
    ) -> Result<Option<&'a Density>> {
        let target =
            target["kind"].as_str().filter(|kind| SCALED.contains(kind)).zip(target["name"].as_str());
        let Some((kind, name)) = target else { return Ok(None) };
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("apps", "v1", kind));
        let api: Api<DynamicObject> = Api::namespaced_with(self.client.clone(), namespace, &resource);
        let workload =
            self.ask(&format!("get {}", resource.plural), async || api.get_opt(name).await).await?;
        let Some(mut workload) = workload else { return Ok(None) };
        let template: PodTemplateSpec = serde_json::from_value(workload.data["spec"]["template"].take())?;
        let labels = template.metadata.and_then(|metadata| metadata.labels).unwrap_or_default();
        Ok(entries.iter().find(|entry| entry.pods.selects(namespace, &labels)))
    }

    async fn autoscalers(&self, entries: &[Density]) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for scaler in self.objects("autoscaling", "v2", "HorizontalPodAutoscaler").await? {
            let (spec, namespace) = (&scaler.data["spec"], scaler.namespace().unwrap_or_default());
            let Some(entry) = self.entry_of(&namespace, &spec["scaleTargetRef"], entries).await? else {
                continue;
            };
            let metrics = spec["metrics"].as_array().into_iter().flatten();
            let mut resources =
                metrics.flat_map(|metric| [&metric["resource"], &metric["containerResource"]]);
            let harm = resources.find_map(|resource| match resource["name"].as_str()? {
                "memory" => Some("scales by memory, which offloading empties and a lowered request distorts"),
                "cpu" if entry.cpu_factor.0 > 1.0 && resource["target"]["type"] == "Utilization" => {
                    Some("scales by a share of the CPU request, which cpuFactor lowers")
                }
                _ => None,
            });
            let remedy = "Scale by another metric, or leave these pods out of density.";
            findings
                .extend(harm.map(|harm| warning(Check::PodAutoscalers, named("HPA", &scaler), harm, remedy)));
        }
        let groups = self.ask("get /apis", async || self.client.list_api_groups().await).await?.groups;
        if groups.iter().all(|group| group.name != "autoscaling.k8s.io") {
            return Ok(findings);
        }
        for scaler in self.objects("autoscaling.k8s.io", "v1", "VerticalPodAutoscaler").await? {
            let (spec, namespace) = (&scaler.data["spec"], scaler.namespace().unwrap_or_default());
            if sets_memory(spec) && self.entry_of(&namespace, &spec["targetRef"], entries).await?.is_some() {
                let harm =
                    "sizes memory by the working set, which offloading empties, and lowers the limit with it";
                let remedy = "Set its controlledResources to [cpu], or leave these pods out of density.";
                findings.push(warning(Check::PodAutoscalers, named("VPA", &scaler), harm, remedy));
            }
        }
        Ok(findings)
    }

    /// A descheduler is known by its policy, which its chart and its manifests keep in a ConfigMap.
    async fn deschedulers(&self, config: &Config, nodes: &[NodeInfo]) -> Result<Vec<Finding>> {
        let rules = config.density_rules();
        let excludes_taints = |text: &str| text.contains(FULL_TAINT) && text.contains(&config.taint.key);
        let harmful = |map: ConfigMap| {
            let policies =
                map.data.iter().flat_map(BTreeMap::values).filter(|text| text.contains("DeschedulerPolicy"));
            let harms = policies.flat_map(|text| {
                let policy: Value = serde_saphyr::from_str(text).unwrap_or_default();
                let scope =
                    policy["nodeSelector"].as_str().and_then(|text| text.parse::<NodeSelector>().ok());
                let is_reached = |node: &NodeInfo| {
                    rules.factor_of_node(&node.labels).is_some()
                        && scope.as_ref().is_none_or(|scope| scope.selects(&node.labels))
                };
                let enabled =
                    if nodes.iter().any(is_reached) { enabled_plugins(&policy) } else { Vec::new() };
                HARMFUL_PLUGINS.into_iter().filter(move |(plugin, _)| {
                    enabled.iter().any(|name| name == plugin)
                        && !(plugin.ends_with("Taints") && excludes_taints(text))
                })
            });
            let harms: Vec<String> = harms.map(|(plugin, harm)| format!("{plugin}, which {harm}")).collect();
            let remedy = format!(
                "Give the descheduler a nodeSelector that leaves out the dense nodes. Or turn LowNodeUtilization off, and \
                 list {FULL_TAINT} and {} in excludedTaints.",
                config.taint.key
            );
            let harm = format!("turns on {}", harms.join("; and "));
            Ok((!harms.is_empty())
                .then(|| warning(Check::Descheduler, named("ConfigMap", &map), &harm, &remedy)))
        };
        self.list("list configmaps", Api::all(self.client.clone()), ListParams::default(), harmful).await
    }
}

fn sets_memory(spec: &Value) -> bool {
    let policies = spec["resourcePolicy"]["containerPolicies"].as_array().map_or(&[][..], Vec::as_slice);
    let spares_memory = |policy: &Value| {
        policy["mode"] == "Off"
            || policy["controlledResources"].as_array().is_some_and(|all| !all.contains(&"memory".into()))
    };
    let spares_all =
        policies.iter().any(|policy| policy["containerName"] == "*") && policies.iter().all(spares_memory);
    spec["updatePolicy"]["updateMode"] != "Off" && !spares_all
}

fn enabled_plugins(policy: &Value) -> Vec<Value> {
    let profiles = policy["profiles"].as_array().into_iter().flatten();
    let points =
        profiles.filter_map(|profile| profile["plugins"].as_object()).flat_map(|plugins| plugins.values());
    points.filter_map(|point| point["enabled"].as_array()).flatten().cloned().collect()
}
