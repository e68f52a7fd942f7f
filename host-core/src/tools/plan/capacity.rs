//! What each size of swap would gain on each pool.

use std::collections::BTreeMap;

use serde::Serialize;

use super::activity::Activity;
use super::choice::Entry;
use super::fleet::{Fleet, FleetNode, FleetPod};
use super::model::{Bound, IDLE_HOT_SHARES, Load, Room};
use super::workloads::Members;
use super::{Copies, Intent, Question};
use crate::base::units::whole;

/// At least this share of pods is taken to be in use at once: with a history, and with one moment or less.
pub(super) const LEAST_ACTIVE: (f64, f64) = (0.1, 0.2);
const HOURS_IN_A_MONTH: f64 = 730.0;

/// Both ends are the same where nothing has to be guessed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Range {
    /// The low end.
    pub least: u64,
    /// The high end.
    pub most: u64,
}

impl Range {
    pub(super) fn of([one, other]: [f64; 2]) -> Range {
        Range { least: whole(one.min(other)), most: whole(one.max(other)) }
    }
}

/// Nodes of one kind.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolPlan {
    /// Its label's value, or the size of its nodes.
    pub name: String,
    /// How many of its nodes have figures, and can take pods. Only those count below.
    pub nodes: usize,
    /// The pods on them.
    pub pods: usize,
    /// Their RAM together.
    pub ram_bytes: u64,
    /// How many of them those pods need as they are, if they are packed tightly.
    pub nodes_needed_now: u64,
    /// How many more pods would fit with no swap.
    pub more_pods_without_swap: u64,
    /// The pods that the config sends here.
    pub dense_pods: usize,
    /// The share of those that is taken to be in use at once.
    pub active_share: f64,
    /// What one of its nodes costs in an hour, on average.
    pub price_per_hour: Option<f64>,
    /// The smallest size that needs the fewest nodes. The config is for that one.
    pub advised_swap_bytes: u64,
    /// One for each size of swap.
    pub options: Vec<SwapOption>,
}

/// One size of swap on each node of a pool. Sizes and counts are for the whole pool, unless they say otherwise.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SwapOption {
    /// The swap of one node.
    pub swap_bytes: u64,
    /// The nodes that today's pods would need. The config's factors reach `most`.
    pub nodes_needed: Range,
    /// What stops that from being fewer.
    pub limited_by: Bound,
    /// The price of the nodes that are needed now, less that of `most` nodes.
    pub saved_per_month: Option<f64>,
    /// The RAM that offloading today's pods would free.
    pub freed_ram_bytes: Range,
    /// The swap that no pod could reach under LimitedSwap, with today's requests and no grant.
    pub unreachable_swap_bytes: u64,
    /// How many more dense pods would fit on today's nodes. The config's factors reach `least`.
    pub more_pods: Range,
    /// How long a full node would need to read all its swap back.
    pub wake_seconds: Range,
    /// How long one dense pod needs to read all its memory back.
    pub one_wake_seconds: f64,
    /// How many dense pods of one full node can be in RAM at once.
    pub active_at_once: u64,
    /// Those of the pool's entries, in their order.
    #[serde(skip)]
    pub(super) factors: Vec<f64>,
}

impl PoolPlan {
    /// The option that the config is for.
    pub fn advised(&self) -> Option<&SwapOption> {
        self.options.iter().find(|option| option.swap_bytes == self.advised_swap_bytes)
    }
}

/// A pool with the pods that it would have.
struct Pool<'a> {
    nodes: Vec<&'a FleetNode>,
    members: &'a [Members<'a>],
    room: Room,
    /// Those of its pods that stay as they are.
    others: Load,
    /// The pods of each entry that names it, from wherever they run now.
    dense: Vec<Vec<&'a FleetPod>>,
    active: f64,
}

/// The pool under one guess at what is cold.
struct Outcome {
    factors: Vec<f64>,
    dense: Load,
    nodes: f64,
    bound: Bound,
    more: f64,
}

impl Pool<'_> {
    fn load(&self, pods: &[&FleetPod], factor: f64, idle_hot_share: f64) -> Load {
        pods.iter()
            .map(|pod| Load::dense(pod, &self.members[pod.group], factor, (self.active, idle_hot_share)))
            .sum()
    }

    fn outcome(&self, room: Room, idle_hot_share: f64) -> Outcome {
        let factor = |pods: &Vec<&FleetPod>| room.factor_for(self.load(pods, 1.0, idle_hot_share).mean());
        let (factors, bounds): (Vec<f64>, Vec<Bound>) = self.dense.iter().map(factor).unzip();
        let dense: Load = self
            .dense
            .iter()
            .zip(&factors)
            .map(|(pods, &factor)| self.load(pods, factor, idle_hot_share))
            .sum();
        let (all, usual) = (self.others + dense, if dense.pods > 0.0 { dense } else { self.others }.mean());
        // Swap is of no use to pods that stay as they are.
        let room = if dense.pods > 0.0 { room } else { self.room };
        let (nodes, bound) = room.nodes_for(all, usual);
        let bound = bound.or(bounds.first().copied()).unwrap_or(Bound::HotMemory);
        Outcome {
            factors,
            dense,
            nodes: (nodes - 1e-6).ceil(),
            bound,
            more: room.more(self.nodes.len(), all, usual),
        }
    }

    fn option(
        &self,
        swap_bytes: u64,
        question: &Question,
        monthly: impl Fn(f64) -> Option<f64>,
    ) -> SwapOption {
        let (room, disk_rate) = (self.room.with_swap(swap_bytes), question.disk_rate.max(1) as f64);
        let guesses = IDLE_HOT_SHARES.map(|share| self.outcome(room, share));
        let range = |figure: &dyn Fn(&Outcome) -> f64| Range::of(guesses.each_ref().map(figure));
        let [cautious, _] = &guesses;
        let one = cautious.dense.mean();
        let footprint = one.hot + one.cold;
        let for_dense = room.for_hot() - self.others.hot / cautious.nodes.max(1.0);
        let unreachable = self.nodes.iter().map(|node| {
            let eligible: f64 = node.pods.iter().map(|pod| pod.eligible_request as f64).sum();
            room.swap * (1.0 - eligible / node.ram as f64).max(0.0)
        });
        SwapOption {
            swap_bytes,
            nodes_needed: range(&|guess| guess.nodes),
            limited_by: cautious.bound,
            saved_per_month: monthly(guesses[0].nodes.max(guesses[1].nodes)),
            freed_ram_bytes: range(&|guess| {
                guess.dense.cold.min(room.swap * self.nodes.len() as f64) - guess.dense.swapped
            }),
            unreachable_swap_bytes: whole(unreachable.sum()),
            more_pods: range(&|guess| guess.more),
            wake_seconds: range(&|guess| {
                (guess.dense.cold / guess.nodes.max(1.0)).min(room.swap) / disk_rate
            }),
            one_wake_seconds: (10.0 * footprint / disk_rate).round() / 10.0,
            active_at_once: if footprint > 0.0 { whole((for_dense / footprint).floor()) } else { 0 },
            factors: cautious.factors.clone(),
        }
    }

    fn plan(&self, name: &str, question: &Question) -> PoolPlan {
        let plain = |pod: &FleetPod| Load::plain(pod, &self.members[pod.group]);
        let pods = || self.nodes.iter().flat_map(|node| &node.pods);
        let now: Load = pods().filter(|pod| !pod.is_one_per_node).map(plain).sum();
        let dense: Load = self.dense.iter().flatten().map(|pod| plain(pod)).sum();
        let usual = if dense.pods > 0.0 { dense } else { now }.mean();
        // The pods run there now, however the model judges that.
        let needed_now = (self.room.nodes_for(now, usual).0 - 1e-6).ceil().min(self.nodes.len() as f64);
        let price = |node: &&FleetNode| {
            node.instance_type.iter().chain([&node.pool]).find_map(|key| question.prices.get(key))
        };
        let price_per_hour =
            self.nodes.iter().map(price).sum::<Option<f64>>().map(|sum| sum / self.nodes.len() as f64);
        let monthly = |nodes: f64| {
            price_per_hour.map(|price| ((needed_now - nodes) * price * HOURS_IN_A_MONTH).round())
        };
        let mut options: Vec<SwapOption> =
            self.sizes(question).into_iter().map(|swap| self.option(swap, question, monthly)).collect();
        for option in options.iter_mut().filter(|_| dense.pods == 0.0 && self.others.pods == now.pods) {
            (option.nodes_needed, option.saved_per_month) = (Range::of([needed_now; 2]), monthly(needed_now));
        }
        let best = options.iter().min_by_key(|option| (option.nodes_needed.most, option.swap_bytes));
        PoolPlan {
            name: name.into(),
            nodes: self.nodes.len(),
            pods: pods().count(),
            ram_bytes: self.nodes.iter().map(|node| node.ram).fold(0, u64::saturating_add),
            nodes_needed_now: whole(needed_now),
            more_pods_without_swap: whole(self.room.more(self.nodes.len(), now, usual)),
            dense_pods: self.dense.iter().map(Vec::len).sum(),
            active_share: (self.active * 100.0).round() / 100.0,
            price_per_hour,
            advised_swap_bytes: best.map_or(0, |option| option.swap_bytes),
            options,
        }
    }

    fn sizes(&self, question: &Question) -> Vec<u64> {
        let largest =
            |size: fn(&FleetNode) -> u64| self.nodes.iter().map(|node| size(node)).max().unwrap_or(0);
        let ram = largest(|node| node.ram).div_ceil(1 << 30).saturating_mul(1 << 30);
        match largest(|node| node.swap) {
            _ if !question.swap_sizes.is_empty() => question.swap_sizes.clone(),
            own if own >= ram || self.dense.is_empty() => vec![own],
            own => [own, ram, ram.saturating_mul(2), ram.saturating_mul(4)]
                .into_iter()
                .filter(|&size| size > 0)
                .collect(),
        }
    }
}

fn active_share<'a>(fleet: &Fleet, groups: impl Iterator<Item = &'a usize>) -> f64 {
    match Activity::of(groups.flat_map(|&index| &fleet.groups[index].slices)) {
        Some(history) if history.steps > 1 => history.peak.max(LEAST_ACTIVE.0),
        moment => moment.map_or(0.0, |moment| moment.peak).max(LEAST_ACTIVE.1),
    }
}

/// By name.
pub(super) fn pools(
    fleet: &Fleet,
    members: &[Members],
    entries: &[Entry],
    question: &Question,
) -> Vec<PoolPlan> {
    let entry_of: BTreeMap<usize, usize> = entries
        .iter()
        .enumerate()
        .flat_map(|(index, entry)| entry.groups.iter().map(move |&group| (group, index)))
        .collect();
    let (mut by_pool, mut dense) =
        (BTreeMap::<&str, Vec<&FleetNode>>::new(), vec![Vec::new(); entries.len()]);
    for node in fleet.nodes.values().filter(|node| node.counts()) {
        by_pool.entry(&node.pool).or_default().push(node);
        node.pods
            .iter()
            .filter_map(|pod| Some((pod, *entry_of.get(&pod.group)?)))
            .for_each(|(pod, entry)| dense[entry].push(pod));
    }
    let plans = by_pool.into_iter().map(|(name, nodes)| {
        let own = || entries.iter().zip(&dense).filter(|(entry, _)| entry.pool == name);
        let others = nodes
            .iter()
            .flat_map(|node| &node.pods)
            .filter(|pod| !pod.is_one_per_node && !entry_of.contains_key(&pod.group));
        let pool = Pool {
            members,
            room: Room::of(&nodes, members),
            others: others.map(|pod| Load::plain(pod, &members[pod.group])).sum(),
            dense: own().map(|(_, pods)| pods.clone()).collect(),
            active: question
                .active
                .unwrap_or_else(|| active_share(fleet, own().flat_map(|(entry, _)| &entry.groups))),
            nodes,
        };
        pool.plan(name, question)
    });
    plans.collect()
}

/// How many more of one pod would fit on the fleet's only node with each size of swap, if it and its like were dense.
pub(super) fn copies(
    fleet: &Fleet,
    members: &[Members],
    pod: usize,
    intent: Intent,
    sizes: &[u64],
) -> Option<Vec<Copies>> {
    let node = fleet.nodes.values().find(|node| node.has_figures)?;
    let (pod, room) = (node.pods.get(pod)?, Room::of(&[node], members));
    let active =
        intent.active.map_or_else(|| active_share(fleet, [pod.group].iter()), |one| one.clamp(0.0, 1.0));
    let fit = |swap: u64, idle_hot_share: f64| {
        let (room, may_be_dense) =
            (room.with_swap(swap), swap > 0 && fleet.groups[pod.group].exemption.is_none());
        let dense =
            |one: &FleetPod, factor| Load::dense(one, &members[one.group], factor, (active, idle_hot_share));
        let factor = intent.factor.unwrap_or_else(|| room.factor_for(dense(pod, 1.0)).0).max(1.0);
        let load = |one: &FleetPod| match may_be_dense && one.group == pod.group {
            true => dense(one, factor),
            false => Load::plain(one, &members[one.group]),
        };
        let all = node.pods.iter().filter(|one| !one.is_one_per_node).map(load).sum();
        (room.more(1, all, load(pod)), if may_be_dense { factor } else { 1.0 })
    };
    let copies = sizes.iter().map(|&swap| {
        let [(least, factor), (most, _)] = IDLE_HOT_SHARES.map(|share| fit(swap, share));
        Copies { more: Range::of([least, most]), factor, active }
    });
    Some(copies.collect())
}
