//! Lowers a pod's requests, as far as its namespace's LimitRanges allow, and records what its owner wrote.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, LimitRangeItem, PodSpec, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use swapwarden_core::base::quantity;
use swapwarden_core::base::units::whole;
use swapwarden_core::decide::config::Density;
use swapwarden_core::node::kube::{Written, at_once};

type ResourceList = BTreeMap<String, Quantity>;

/// Memory in bytes, or CPU in thousandths of a core.
#[derive(Clone, Copy)]
struct Resource {
    name: &'static str,
    scale: i64,
    /// A lowered request is rounded up to this unit, which has this suffix.
    unit: (u64, &'static str),
}

const MEMORY: Resource = Resource { name: "memory", scale: 0, unit: (1 << 20, "Mi") };
const CPU: Resource = Resource { name: "cpu", scale: 3, unit: (1, "m") };

/// One container's share of one resource, or that of `spec.resources`.
struct Part<'a> {
    requests: &'a mut ResourceList,
    record: &'a mut ResourceList,
    /// What its owner wrote, as a number and as it was spelt.
    written: (u64, Quantity),
    limit: Option<u64>,
}

impl Resource {
    fn of(self, list: Option<&ResourceList>) -> Option<u64> {
        u64::try_from(quantity::scaled(&list?.get(self.name)?.0, self.scale).ok()?).ok()
    }

    fn request(self, resources: &Option<ResourceRequirements>) -> Option<u64> {
        self.of(resources.as_ref()?.requests.as_ref())
    }

    fn limit(self, resources: &Option<ResourceRequirements>) -> Option<u64> {
        self.of(resources.as_ref()?.limits.as_ref())
    }

    /// A pod that has been through here before, or a copy of one, has what was written in its record.
    fn part<'a>(
        self,
        resources: &'a mut Option<ResourceRequirements>,
        record: &'a mut ResourceList,
    ) -> Option<Part<'a>> {
        let (request, limit) = (self.request(resources)?, self.limit(resources));
        let requests = resources.as_mut()?.requests.as_mut()?;
        let written = match self
            .of(Some(record))
            .filter(|&amount| amount > request && amount <= limit.unwrap_or(amount))
        {
            Some(amount) => (amount, record.get(self.name)?.clone()),
            None => (request, requests.get(self.name)?.clone()),
        };
        Some(Part { requests, record, written, limit })
    }

    /// The least request that the LimitRanges allow beside this limit, for a `Container` or a `Pod`.
    fn floor(self, ranges: &[LimitRangeItem], kind: &str, limit: Option<u64>) -> u64 {
        let by_ratio = |range: &LimitRangeItem| {
            let thousandths = Resource { scale: 3, ..self }.of(range.max_limit_request_ratio.as_ref())?;
            Some(whole((limit? as f64 * 1000.0 / thousandths as f64).ceil()))
        };
        let of_kind = ranges.iter().filter(|range| range.type_ == kind);
        of_kind.filter_map(|range| self.of(range.min.as_ref()).max(by_ratio(range))).max().unwrap_or(0)
    }

    /// Rounds up, so that the factor times the request is never less than what was written.
    fn lower(self, Part { requests, record, written, .. }: Part, factor: f64, floor: u64) {
        let (unit, suffix) = self.unit;
        let units = whole((written.0 as f64 / factor).ceil()).max(floor).div_ceil(unit);
        if units.saturating_mul(unit) < written.0 {
            // The API server spells 1024Mi as 1Gi.
            if self.of(Some(requests)) != Some(units * unit) {
                requests.insert(self.name.into(), Quantity(format!("{units}{suffix}")));
            }
            record.insert(self.name.into(), written.1);
        } else {
            requests.insert(self.name.into(), written.1);
            record.remove(self.name);
        }
    }

    /// A container that is told its own request may size itself by it.
    fn is_read_by(self, container: &Container) -> bool {
        let mut references = container
            .env
            .iter()
            .flatten()
            .filter_map(|one| one.value_from.as_ref()?.resource_field_ref.as_ref());
        references.any(|reference| reference.resource.strip_prefix("requests.") == Some(self.name))
    }

    fn lower_pod(self, spec: &mut PodSpec, record: &mut Written, factor: f64, ranges: &[LimitRangeItem]) {
        let each = |spec: &mut PodSpec, record: &mut Written, factor: f64| {
            for container in spec.init_containers.iter_mut().flatten().chain(&mut spec.containers) {
                let factor = if self.is_read_by(container) { 1.0 } else { factor };
                let own = record.containers.entry(container.name.clone()).or_default();
                if let Some(part) = self.part(&mut container.resources, own) {
                    let floor = self.floor(ranges, "Container", part.limit);
                    self.lower(part, factor, floor);
                }
            }
        };
        // Back to what was written first, which the floor of the whole pod is compared with.
        each(spec, record, 1.0);
        let limit =
            self.limit(&spec.resources).unwrap_or_else(|| at_once(spec, |one| self.limit(&one.resources)));
        let floor = self.floor(ranges, "Pod", Some(limit));
        let written = at_once(spec, |one| self.request(&one.resources));
        each(spec, record, (written as f64 / floor.max(1) as f64).clamp(1.0, factor));
        let of_containers = at_once(spec, |one| self.request(&one.resources));
        if let Some(part) = self.part(&mut spec.resources, &mut record.pod) {
            self.lower(part, factor, floor.max(of_containers));
        }
    }
}

/// Returns the pod's new record. `record` is the one that it came with.
pub fn lower(spec: &mut PodSpec, mut record: Written, entry: &Density, ranges: &[LimitRangeItem]) -> Written {
    let mut fresh = Written::default();
    let keep = |from: &mut ResourceList, resources: &Option<ResourceRequirements>| {
        let requested = resources.as_ref().and_then(|all| all.requests.as_ref());
        [MEMORY, CPU]
            .into_iter()
            .filter(|one| one.of(requested).is_some())
            .filter_map(|one| from.remove_entry(one.name))
            .collect()
    };
    for container in spec.init_containers.iter().flatten().chain(&spec.containers) {
        let own = record.containers.get_mut(&container.name).map(|own| keep(own, &container.resources));
        fresh.containers.extend(own.map(|own| (container.name.clone(), own)));
    }
    fresh.pod = keep(&mut record.pod, &spec.resources);
    MEMORY.lower_pod(spec, &mut fresh, entry.factor.0, ranges);
    CPU.lower_pod(spec, &mut fresh, entry.cpu_factor.0, ranges);
    fresh.containers.retain(|_, own| !own.is_empty());
    fresh
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{from_value, json};

    use super::*;

    /// In KiB: a request, and how many times that its limit is. The last says whether it is a sidecar or an init container.
    type Shape = (u64, u64, Option<bool>);

    fn pod(shapes: &[Shape], has_pod_level: bool) -> PodSpec {
        let resources = |request: u64, limit: u64| json!({"requests": {"memory": format!("{request}Ki")}, "limits": {"memory": format!("{limit}Ki")}});
        let mut spec = PodSpec::default();
        for (number, &(request, ratio, early)) in [(2048, 1, None)].iter().chain(shapes).enumerate() {
            let policy = (early == Some(true)).then_some("Always");
            let container = json!({"name": number.to_string(), "resources": resources(request, request * ratio), "restartPolicy": policy});
            let list = if early.is_some() {
                spec.init_containers.get_or_insert_default()
            } else {
                &mut spec.containers
            };
            list.push(from_value(container).unwrap());
        }
        let [request, limit] = [Resource::request, Resource::limit]
            .map(|amount| at_once(&spec, |one| amount(MEMORY, &one.resources)) >> 10);
        spec.resources = has_pod_level.then(|| from_value(resources(request, limit)).unwrap());
        spec
    }

    proptest! {
        #[test]
        fn lowering_is_idempotent_keeps_the_pod_valid_and_can_be_undone(
            shapes in prop::collection::vec((1024..8_000_000_u64, 1..=2_u64, any::<Option<bool>>()), 0..5),
            (has_pod_level, factor, ratio) in (any::<bool>(), 1.0..20.0_f64, 2..12_u64),
            kind in prop::sample::select(vec!["Container", "Pod"]),
        ) {
            let entry = |factor: f64| from_value(json!({"pods": "a", "nodes": "b", "factor": factor})).unwrap();
            let range = json!({"type": kind, "min": {"memory": "1Mi"}, "maxLimitRequestRatio": {"memory": ratio.to_string()}});
            let (ranges, written) = ([from_value(range).unwrap()], pod(&shapes, has_pod_level));
            let mut spec = written.clone();
            let record = lower(&mut spec, Written::default(), &entry(factor), &ranges);

            let sum = |amount: fn(Resource, &Option<ResourceRequirements>) -> Option<u64>| {
                at_once(&spec, |one| amount(MEMORY, &one.resources))
            };
            let whole_pod = MEMORY.request(&spec.resources).unwrap_or(sum(Resource::request));
            prop_assert!(whole_pod >= sum(Resource::request) && whole_pod * ratio >= sum(Resource::limit));
            let all = |spec: &PodSpec| spec.init_containers.iter().flatten().chain(&spec.containers).cloned().collect::<Vec<_>>();
            for (now, before) in all(&spec).iter().zip(all(&written)) {
                let [now, limit, before] =
                    [MEMORY.request(&now.resources), MEMORY.limit(&now.resources), MEMORY.request(&before.resources)].map(Option::unwrap);
                prop_assert!(now <= before && now as f64 * factor >= before as f64 && (kind == "Pod" || now * ratio >= limit));
            }

            let mut again = spec.clone();
            let record = lower(&mut again, record, &entry(factor), &ranges);
            prop_assert_eq!(&again, &spec);
            prop_assert_eq!(lower(&mut again, record, &entry(1.0), &ranges), Written::default());
            prop_assert_eq!(again, written);
        }
    }
}
