//! Which groups `density` should take: those that the evidence shows idle, and that a selector can tell from the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use swapwarden_grammar::selector::{NAMESPACE, is_label_key, is_label_value};

use super::fleet::Fleet;
use super::group::{APP_LABELS, Group, PART_LABELS};
use super::workloads::Members;
use crate::base::units::whole;
use crate::decide::config::NodeSelector;

/// A config is for people to read.
const MOST_ENTRIES: usize = 50;
const MOST_NAMESPACES: usize = 100;
/// A smaller pod has too little to offload.
const SMALLEST_BYTES: f64 = (32 << 20) as f64;
/// Pods that are in use for more of their time than this are not idle.
const MOST_ACTIVE: f64 = 1.0 / 3.0;
/// Fewer pods, or fewer steps of one pod, can seem idle by chance.
const LEAST_EVIDENCE: usize = 5;

/// An entry of `density`, but for its factor.
pub(super) struct Entry<'a> {
    pub pods: String,
    pub nodes: String,
    pub pool: &'a str,
    pub groups: Vec<usize>,
}

/// Equalities that must all hold.
struct Candidate<'a> {
    /// `None` is any, which takes in the namespaces of tomorrow too.
    namespaces: Option<&'a BTreeSet<String>>,
    labels: Vec<(String, String)>,
}

impl Candidate<'_> {
    fn may_select(&self, group: &Group) -> bool {
        self.namespaces.is_none_or(|own| !own.is_disjoint(&group.namespaces))
            && self.labels.iter().all(|label| group.any_labels.contains(label))
    }

    fn covers(&self, group: &Group) -> bool {
        self.namespaces.is_none_or(|own| own.is_superset(&group.namespaces))
            && self.labels.iter().all(|(key, value)| group.common_labels.get(key) == Some(value))
    }

    /// `None` if it cannot be written.
    fn text(&self) -> Option<String> {
        let names: Vec<&str> = self.namespaces.into_iter().flatten().map(String::as_str).collect();
        let namespaces = match names.as_slice() {
            [] => None,
            [only] => Some(format!("{NAMESPACE}={only}")),
            _ => Some(format!("{NAMESPACE} in ({})", names.join(","))),
        };
        let parts: Vec<String> = namespaces
            .into_iter()
            .chain(self.labels.iter().map(|(key, value)| format!("{key}={value}")))
            .collect();
        let is_valid = names.iter().all(|name| is_label_value(name))
            && self.labels.iter().all(|(key, value)| is_label_key(key) && is_label_value(value));
        (is_valid && !parts.is_empty() && names.len() <= MOST_NAMESPACES).then(|| parts.join(","))
    }
}

/// The best comes first.
fn candidates(group: &Group) -> Vec<Candidate<'_>> {
    let first = |keys: &[&str]| keys.iter().find_map(|key| group.common_labels.get_key_value(*key));
    let owned = |(key, value): (&String, &String)| (key.clone(), value.clone());
    let naming: Vec<_> = [first(&APP_LABELS), first(&PART_LABELS)].into_iter().flatten().map(owned).collect();
    let label_sets = [naming, group.common_labels.iter().map(owned).collect()];
    let label_sets = label_sets.iter().filter(|labels| !labels.is_empty());
    let anywhere = label_sets.clone().filter(|_| group.namespaces.len() > 1);
    let here = label_sets.cloned().chain([Vec::new()]);
    (anywhere.map(|labels| Candidate { namespaces: None, labels: labels.clone() }))
        .chain(here.map(|labels| Candidate { namespaces: Some(&group.namespaces), labels }))
        .collect()
}

/// Why the evidence does not show the group idle.
fn doubt(fleet: &Fleet, group: &Group, members: &Members) -> Option<String> {
    let Some(footprint) = members.footprint.filter(|_| members.count > 0) else {
        return Some("none of its pods has figures on a node that counts".into());
    };
    let why = match members.activity {
        _ if let Some(why) = group.exemption.or(fleet.doubt) => why,
        _ if footprint < SMALLEST_BYTES => "its pods are too small to gain from",
        Some(activity) if activity.mean > MOST_ACTIVE => {
            return Some(format!("it is in use for {}% of the time", whole(100.0 * activity.mean)));
        }
        Some(activity) if activity.steps.max(members.count) >= LEAST_EVIDENCE => return None,
        Some(_) => "it is idle now, but one moment of so few pods shows little; use --prometheus",
        None if members.count >= LEAST_EVIDENCE
            && members.hot.is_some_and(|hot| hot as f64 <= footprint * MOST_ACTIVE) =>
        {
            return None;
        }
        None => "nothing shows whether it is idle",
    };
    Some(why.into())
}

/// The selector of each pool that one can be written for.
fn pool_selectors(fleet: &Fleet) -> BTreeMap<&str, Option<String>> {
    let mut keys: BTreeMap<&str, BTreeSet<Option<&str>>> = BTreeMap::new();
    for node in fleet.nodes.values().filter(|node| node.closed.is_none() || node.closed == Some("cordoned")) {
        keys.entry(&node.pool).or_default().insert(node.pool_label);
    }
    let is_alone = keys.len() == 1;
    let selector = |pool: &str, keys: BTreeSet<Option<&str>>| match Vec::from_iter(keys).as_slice() {
        [Some(key)] if is_label_value(pool) => Some(format!("{key}={pool}")),
        _ => is_alone.then(|| "kubernetes.io/os=linux".into()),
    };
    let selectors = keys.into_iter().map(|(pool, keys)| (pool, selector(pool, keys)));
    selectors.map(|(pool, text)| (pool, text.filter(|text| text.parse::<NodeSelector>().is_ok()))).collect()
}

/// The entries, and for each group why none takes it.
pub(super) fn choose<'a>(fleet: &Fleet, members: &[Members<'a>]) -> (Vec<Entry<'a>>, Vec<Option<String>>) {
    let (groups, pools) = (&fleet.groups, pool_selectors(fleet));
    let mut left_out: Vec<Option<String>> =
        groups.iter().zip(members).map(|(group, own)| doubt(fleet, group, own)).collect();
    let mut idle: Vec<usize> = (0..groups.len()).filter(|&index| left_out[index].is_none()).collect();
    let held = |index: usize| whole(members[index].footprint.unwrap_or(0.0) * members[index].count as f64);
    idle.sort_by_key(|&index| (Reverse(held(index)), &groups[index].workload));

    let (mut entries, mut is_taken, mut tried) = (Vec::new(), vec![false; groups.len()], 0);
    for index in idle {
        let pool = members[index].home;
        if is_taken[index] {
            continue;
        }
        tried += 1;
        let nodes = pools.get(pool).cloned().flatten().ok_or("no label that plan can see names its nodes");
        let nodes = nodes.and_then(|nodes| {
            (tried <= MOST_ENTRIES).then_some(nodes).ok_or("the config lists only the largest workloads")
        });
        let found = nodes.map_err(String::from).and_then(|nodes| {
            let mut obstacle = "no selector can be written for it".to_owned();
            for candidate in candidates(&groups[index]) {
                let Some(pods) = candidate.text() else { continue };
                let is_hit = |other: &usize| {
                    !is_taken[*other]
                        && groups[*other].exemption.is_none()
                        && candidate.may_select(&groups[*other])
                };
                let hit: Vec<usize> = (0..groups.len()).filter(is_hit).collect();
                let is_meant = |other: usize| {
                    left_out[other].is_none()
                        && members[other].home == pool
                        && candidate.covers(&groups[other])
                };
                match hit.iter().find(|&&other| !is_meant(other)).map(|&other| &groups[other].workload) {
                    Some(other) => {
                        obstacle = format!("no label tells it from {}/{}", other.namespace, other.name)
                    }
                    None => return Ok(Entry { pods, nodes, pool, groups: hit }),
                }
            }
            Err(obstacle)
        });
        match found {
            Ok(entry) => {
                entry.groups.iter().for_each(|&index| is_taken[index] = true);
                entries.push(entry);
            }
            Err(why) => left_out[index] = Some(why),
        }
    }
    (entries, left_out)
}
