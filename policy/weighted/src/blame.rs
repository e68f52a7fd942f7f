//! Which pods may go, and why: what grew or faults; a lesser pod whose going would spare it; and only
//! when nothing else explains the shortage, a steady excess. Pods that the operator calls expendable go first.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::whole_bytes;

use super::excess::{self, material_size, percent};
use super::growth::{Grower, Growth};
use super::headroom::Headroom;
use super::settings::Priority;
use super::thrashing::{self, Faulter};
use super::{Settings, cause, trigger};

/// An offender.
pub struct Charge {
    pub id: u32,
    /// What follows "over request" in its reason.
    pub words: String,
    /// Other pods go first for its sake.
    pub reprieved: bool,
}

impl Charge {
    fn new(pod: &Pod, words: String) -> Charge {
        Charge { id: pod.id, words, reprieved: false }
    }
}

/// A pod that causes the shortage.
struct Culprit<'a> {
    pod: &'a Pod,
    words: String,
    /// What another pod has to free, to go in its place.
    price: u64,
}

pub struct Case<'a> {
    settings: &'a Settings,
    snapshot: &'a Snapshot,
    assessment: &'a Assessment,
    headroom: Option<Headroom>,
    growth: Growth<'a>,
    /// Empty unless the node thrashes: near exhaustion, the victims fault too.
    faulters: Vec<Faulter<'a>>,
}

impl<'a> Case<'a> {
    pub fn new(settings: &'a Settings, snapshot: &'a Snapshot, assessment: &'a Assessment) -> Case<'a> {
        let headroom = Headroom::measure(&settings.swap, snapshot);
        let growth = cause::growth(settings, snapshot, headroom.as_ref());
        let thrashes = assessment.conditions.iter().any(|condition| condition == trigger::THRASHING);
        let faulters = if thrashes { thrashing::faulters(snapshot, &assessment.carry) } else { Vec::new() };
        Case { settings, snapshot, assessment, headroom, growth, faulters }
    }

    pub fn charges(&self) -> Vec<Charge> {
        let culprits = self.culprits();
        let others = match self.settings.priority {
            Priority::Strict if !culprits.is_empty() => self.standing_out(),
            Priority::Bounded if !culprits.is_empty() => self.stand_ins(&culprits),
            Priority::Bounded if self.is_only_thrashing() => self.whose_going_ends_thrashing(),
            _ => self.steady(),
        };
        let spare = self.expendables(&culprits);
        let reprieved =
            (self.settings.priority == Priority::Bounded && !others.is_empty()) || !spare.is_empty();
        let charges = culprits.into_iter().map(|Culprit { pod, mut words, .. }| {
            words.extend(pod.was_reprieved().then_some("; another pod has gone for it already"));
            Charge { id: pod.id, words, reprieved }
        });
        charges.chain(others).chain(spare).collect()
    }

    /// Expendable pods whose going ends the shortage: each alone where one can, else together. For a culprit that
    /// could go itself, only one goes, and only if it frees what the culprit is likely to take next.
    fn expendables(&self, culprits: &[Culprit]) -> Vec<Charge> {
        let Assessment { level, cause, threshold_bytes, available_bytes, .. } = *self.assessment;
        let evictable = || culprits.iter().filter(|one| may_go(one.pod));
        let is_own_fault =
            evictable().any(|one| self.settings.is_expendable(one.pod) || one.pod.was_reprieved());
        if level == Level::None || cause != Cause::Pods || is_own_fault {
            return Vec::new();
        }
        let lack = if self.is_only_thrashing() {
            self.missing_ram()
        } else {
            threshold_bytes.unwrap_or(0).saturating_add_signed(available_bytes.unwrap_or(0).saturating_neg())
        };
        let needed = total(evictable().map(|one| one.price).chain([lack])).max(1);
        let all = self.snapshot.pods.iter().filter(|pod| self.settings.is_expendable(pod) && may_go(pod));
        let (sufficient, small): (Vec<&Pod>, Vec<&Pod>) = all.partition(|pod| self.frees(pod) >= needed);
        let (mut chosen, how) = if !sufficient.is_empty() {
            (sufficient, "")
        } else if evictable().next().is_none() && total(small.iter().map(|pod| self.frees(pod))) >= needed {
            (small, " together with others")
        } else {
            return Vec::new();
        };
        // The operator's order decides among those that are of about the same use.
        let bar = total([needed, self.margin()]).min(self.most_freed(chosen.iter().copied()) / 2);
        chosen.retain(|pod| self.frees(pod) >= bar);
        let cause = culprits
            .first()
            .map_or(String::new(), |one| format!(" caused by {}/{}", one.pod.namespace, one.pod.name));
        let charge = |pod: &Pod| {
            let (frees, needed) = (human(self.frees(pod)), human(needed));
            Charge::new(
                pod,
                format!(
                    "; it is expendable, and its going frees {frees}, which ends{how} a lack of {needed}{cause}"
                ),
            )
        };
        chosen.into_iter().map(charge).collect()
    }

    /// The least that a pod's going has to free: enough to end the shortage with room to spare or, where no pod
    /// that may go frees that, half of the most that one does.
    pub fn enough(&self, candidates: impl Iterator<Item = &'a Pod>) -> u64 {
        if self.assessment.level == Level::None {
            return 0;
        }
        let (needed, most) =
            (total([self.growth.expected_bytes(), self.margin()]), self.most_freed(candidates));
        if most >= needed { needed } else { most / 2 }
    }

    fn most_freed(&self, candidates: impl Iterator<Item = &'a Pod>) -> u64 {
        candidates.filter(|pod| may_go(pod)).map(|pod| self.frees(pod)).max().unwrap_or(0)
    }

    /// What the node needs besides the growth to come, so that the shortage does not return with the pods' next
    /// ups and downs and take a second pod.
    fn margin(&self) -> u64 {
        let Assessment { threshold_bytes, available_bytes, .. } = *self.assessment;
        let missing =
            threshold_bytes.unwrap_or(0).saturating_add_signed(available_bytes.unwrap_or(0).saturating_neg());
        let squeezed = thrashing::squeezed_out(self.snapshot, &self.assessment.carry);
        total([missing, squeezed, self.growth.swing(self.snapshot).max(material_size(&self.snapshot.node))])
    }

    /// RAM where the trouble is thrashing, else headroom.
    pub fn frees(&self, pod: &Pod) -> u64 {
        match &self.headroom {
            Some(headroom) if !self.is_only_thrashing() => {
                headroom.freed_by(&self.settings.swap, &self.snapshot.node, pod)
            }
            _ => pod.held_bytes().unwrap_or(0),
        }
    }

    fn is_only_thrashing(&self) -> bool {
        self.assessment.signal == trigger::THRASHING
    }

    fn missing_ram(&self) -> u64 {
        total(self.faulters.iter().map(|faulter| faulter.missing)).max(material_size(&self.snapshot.node))
    }

    fn culprits(&self) -> Vec<Culprit<'a>> {
        let growers = self.growth.causes.iter().filter_map(|grower| Some((grower.pod()?, grower)));
        let mut growers: Vec<(&Pod, &Grower)> = growers.collect();
        let faults = |pod: &Pod| self.faulters.iter().find(|faulter| faulter.pod.id == pod.id);
        if growers.iter().any(|(pod, _)| faults(pod).is_some()) {
            growers.retain(|(pod, _)| faults(pod).is_some());
        } else if self.is_only_thrashing() {
            // A pod with no swap of its own can squeeze another until that one thrashes.
            let squeezing = (self.missing_ram() / 2).min(excess::ram(&self.snapshot.node) / 20);
            growers.retain(|(_, grower)| grower.bytes >= squeezing);
        }
        if growers.is_empty() {
            let over =
                self.faulters.iter().filter(|faulter| excess::is_material(&self.snapshot.node, faulter.pod));
            return over.map(|faulter| self.culprit(faulter.pod, None, Some(faulter))).collect();
        }
        growers.into_iter().map(|(pod, grower)| self.culprit(pod, Some(grower), faults(pod))).collect()
    }

    fn culprit(&self, pod: &'a Pod, grower: Option<&Grower>, faulter: Option<&Faulter>) -> Culprit<'a> {
        let growth = grower.map(|grower| {
            format!("{}% of the pods' growth ({})", self.growth.percent(grower), grower.describe())
        });
        let shares: Vec<String> = faulter.map(Faulter::describe).into_iter().chain(growth).collect();
        // Where no limit stops it in time, what it has taken so far is the best guess at what it will take.
        let room = excess::room_to_limit(&self.settings.swap, &self.snapshot.node, pod);
        let price = grower.map_or(0, |_| room.min(excess::in_all(pod)));
        Culprit { pod, words: format!(" with {}", shares.join(" and ")), price }
    }

    /// Steady pods of less importance, any one of which would make room for the culprits.
    fn stand_ins(&self, culprits: &[Culprit]) -> Vec<Charge> {
        let importance = |pod: &Pod| (self.settings.selected(pod), pod.priority);
        let least =
            culprits.iter().map(|one| one.pod).min_by_key(|pod| (importance(pod), &pod.namespace, &pod.name));
        let Some(least) = least.filter(|_| culprits.iter().all(|one| !one.pod.was_reprieved())) else {
            return Vec::new();
        };
        let material = material_size(&self.snapshot.node);
        let is_culprit = |faulter: &Faulter| culprits.iter().any(|one| one.pod.id == faulter.pod.id);
        let missing = if self.faulters.is_empty() {
            0
        } else if self.faulters.iter().any(is_culprit) {
            self.missing_ram()
        } else {
            thrashing::squeezed_out(self.snapshot, &self.assessment.carry).max(material)
        };
        let price = total(culprits.iter().map(|culprit| culprit.price).chain([missing]));
        let over = self.snapshot.pods.iter().filter(|pod| excess::in_ram(pod) > price.min(material));
        let lesser = over.filter(|pod| importance(pod) < importance(least) && self.frees(pod) > price);
        let charges = self.surest(lesser.collect(), price).map(|pod| {
            let (frees, price) = (human(self.frees(pod)), human(price));
            let words = format!(
                ", and its going frees {frees} for the more important {}/{}, which needs {price}",
                least.namespace, least.name
            );
            Charge::new(pod, words)
        });
        charges.collect()
    }

    /// For pods that thrash within their request.
    fn whose_going_ends_thrashing(&self) -> Vec<Charge> {
        let missing = self.missing_ram();
        let helpful = self.far_over().filter(|pod| self.frees(pod) >= missing);
        let needed = total([missing, self.growth.expected_bytes()]);
        let charges = self.surest(helpful.collect(), needed).map(|pod| {
            let (frees, missing) = (human(self.frees(pod)), human(missing));
            Charge::new(pod, format!(", and its going frees {frees} for thrashing pods that lack {missing}"))
        });
        charges.collect()
    }

    /// Those that free this much with room to spare or, with none, the most. One that barely did might go in vain.
    fn surest(&self, pods: Vec<&'a Pod>, needed: u64) -> impl Iterator<Item = &'a Pod> {
        let bar = total([needed, self.margin()]).min(self.most_freed(pods.iter().copied()));
        pods.into_iter().filter(move |pod| self.frees(pod) >= bar)
    }

    /// A pod whose RAM is within its request keeps none from another.
    fn far_over(&self) -> impl Iterator<Item = &'a Pod> {
        self.snapshot.pods.iter().filter(|pod| excess::in_ram(pod) >= material_size(&self.snapshot.node))
    }

    /// Pods with a large share of the RAM excess or, when nearly all excess has gone to swap, of that.
    fn standing_out(&self) -> Vec<Charge> {
        let (pods, material) = (&self.snapshot.pods, material_size(&self.snapshot.node));
        let is_in_ram = total(pods.iter().map(excess::in_ram)) >= material;
        let (name, measure): (&str, fn(&Pod) -> u64) =
            if is_in_ram { ("RAM excess", excess::in_ram) } else { ("excess", excess::overuse) };
        let whole = total(pods.iter().map(measure));
        let large = pods
            .iter()
            .filter(|pod| measure(pod) >= material && self.settings.stands_out(measure(pod), whole));
        large
            .map(|pod| {
                Charge::new(pod, format!(" with {}% of the pods' {name}", percent(measure(pod), whole)))
            })
            .collect()
    }

    /// Where no pod over its request has grown or faults.
    fn steady(&self) -> Vec<Charge> {
        let (node, pods) = (&self.snapshot.node, &self.snapshot.pods);
        let over = || pods.iter().filter(|pod| excess::in_all(pod) > 0);
        let enough = if self.settings.priority == Priority::Strict { 0 } else { self.enough(over()) };
        // One that may not go stays an offender, so that lesser pods do not go in its place.
        let would_help = |pod: &Pod| !may_go(pod) || self.frees(pod) >= enough;
        let mut charges = self.standing_out();
        charges.retain(|charge| pods.iter().any(|pod| pod.id == charge.id && would_help(pod)));
        let is_shared = self.assessment.level != Level::None
            && self.assessment.cause == Cause::Pods
            && (!self.is_only_thrashing() || total(pods.iter().map(excess::overuse)) >= material_size(node));
        if charges.is_empty() && is_shared {
            let helpful = || over().filter(|pod| self.frees(pod) >= enough);
            let only_far_over = self.settings.priority == Priority::Bounded
                && helpful().any(|pod| may_go(pod) && excess::is_material(node, pod));
            let chosen = helpful().filter(|pod| !only_far_over || excess::is_material(node, pod));
            charges.extend(chosen.map(|pod| Charge::new(pod, ", and no pod stands out".into())));
        }
        if let Some(watched) =
            self.snapshot.history.watched_seconds().filter(|_| self.assessment.level != Level::None)
        {
            let words =
                format!("; no growth in {} s of watching explains the shortage", whole_bytes(watched));
            charges.iter_mut().for_each(|charge| charge.words += &words);
        }
        charges
    }
}

fn may_go(pod: &Pod) -> bool {
    !pod.protected && pod.has_processes != Some(false)
}
