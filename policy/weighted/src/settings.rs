//! What operators can tune. docs/policies.md gives the evidence behind the defaults.

use swapwarden_sdk::prelude::*;

/// The ordinary ups and downs of a very large node's pods can take 512Mi within a second.
const LEAST_CAP_PART: u64 = 256;

choice! {
    /// How far priority reaches.
    pub enum Priority {
        /// A steady pod goes for a more important one only if that is certain to end the shortage, and only once.
        Bounded = "bounded",
        /// Every pod that is far over its request is an offender, and the lowest priority goes first.
        Strict = "strict",
    }
}

settings! {
    /// The settings of `weighted`.
    pub struct Settings {
        include swap: SwapRules;
        /// Hard pressure below this much reachable headroom. A percentage is of RAM. 0 turns it off.
        hard_headroom: Amount = Amount::Percent(10.0);
        /// The most that a percentage in hard-headroom comes to, so that a large node may run full. It is never
        /// taken to be less than 1/256 of RAM.
        hard_headroom_cap: Size = Size(512 * MIB);
        /// Soft pressure below this much reachable headroom. 0 turns it off.
        soft_headroom: Amount = Amount::Bytes(0);
        /// How long headroom must stay below soft-headroom before a pod goes.
        soft_grace_seconds: f64 = 30.0, range 0.0..=3600.0;
        /// Once a headroom threshold has fired, it holds until there is this much more.
        minimum_reclaim: Amount = Amount::Bytes(0);
        /// Hard pressure when pods over their request would use up the headroom within this time, or within the
        /// time that evictions take on the node if that is longer. 0 turns it off.
        exhaustion_seconds: f64 = 2.5, range 0.0..=120.0;
        /// Thrashing counts only while less than this much RAM is available.
        thrash_ram_available: Amount = Amount::Percent(25.0);
        /// Thrashing needs at least this much swap-in, or page-cache refault, each second.
        thrash_rate: Size = Size(4 * MIB);
        /// Thrashing needs the pods to stall on memory or I/O for this share of the time.
        thrash_stall_percent: f64 = 5.0, range 0.1..=100.0;
        /// A pod that reads this much from zswap or zram each second needs no stall: it pays in CPU time.
        thrash_compressed_rate: Size = Size(100 * MIB);
        /// Thrashing must last this long and read back thrash-read-back, or last three times as long.
        thrash_seconds: f64 = 10.0, range 1.0..=600.0;
        /// Thrashing that has read back less than this must last three times as long. A percentage is of RAM.
        thrash_read_back: Amount = Amount::Percent(10.0);
        /// With brakes on: how long a brake holds a pod at the threshold before the pod is evicted.
        brake_seconds: f64 = 10.0, range 0.0..=3600.0;
        /// With brakes on: how much RAM a braked pod may gain each second while other pods stall.
        brake_pace: Size = Size(4 * MIB);
        /// With brakes on: for how long in all a pod that grows is held to that pace.
        brake_pace_seconds: f64 = 120.0, range 0.0..=3600.0;
        /// With offload on: the share of the time for which a pod may wait for memory that was offloaded.
        offload_stall_percent: f64 = 0.5, range 0.01..=20.0;
        /// With offload on: the RAM that is kept free. The node takes no more pods when its hot memory leaves less.
        full_below: Amount = Amount::Percent(15.0);
        /// Where no growth explains the shortage, and with strict priority: an offender's least share of the pods' excess.
        offender_share_percent: f64 = 15.0, range 0.0..=100.0;
        /// bounded: a steady pod goes for a more important one only if that ends the shortage. strict: always.
        priority: Priority = Priority::Bounded;
        /// Pods that match any of these selectors go first for any shortage that their going ends, even one that
        /// they did not cause.
        expendable: Vec<Selector> = Vec::new();
        /// Among offenders, pods that match any of these selectors go first.
        evict_first: Vec<Selector> = Vec::new();
        /// Among offenders, pods that match any of these selectors go last. It wins over evict-first.
        evict_last: Vec<Selector> = Vec::new();
        /// Points for each percent of the node's RAM that a pod holds above its request.
        ram_weight: f64 = 1.0, range 0.0..=100.0;
        /// Points for each percent of the node's RAM that it has in swap, up to the RAM that it holds.
        swap_weight: f64 = 0.5, range 0.0..=100.0;
        /// Points for each percent of the node's RAM that it gains in 30 s.
        growth_weight: f64 = 1.0, range 0.0..=100.0;
        /// Points for each percent of the time that it stalls on I/O.
        io_stall_weight: f64 = 0.25, range 0.0..=100.0;
        /// At 1, a pod gets 100 points more than one that is twice as old, so that the younger goes first.
        age_weight: f64 = 0.0, range 0.0..=100.0;
        /// At 1, a pod gets 100 points more than one that has been idle for half as long.
        idle_weight: f64 = 0.0, range 0.0..=100.0;
        /// Extra points for pods that match a selector. Negative points spare them.
        boosts: Vec<(Selector, f64)> = Vec::new(), range -1000.0..=1000.0;
    }
}

impl Settings {
    /// -1 for a pod that matches `evict-first`, 1 for one that matches `evict-last`, else 0.
    pub(crate) fn selected(&self, pod: &Pod) -> i8 {
        let matches = |selectors: &[Selector]| selectors.iter().any(|selector| selector.matches(pod));
        if matches(&self.evict_last) { 1 } else { -i8::from(matches(&self.evict_first)) }
    }

    pub(crate) fn is_expendable(&self, pod: &Pod) -> bool {
        self.expendable.iter().any(|selector| selector.matches(pod))
    }

    /// The RAM that a node keeps free when it takes pods: well above what makes it evict.
    pub(crate) fn least_room(&self, ram: u64) -> u64 {
        self.full_below.of(ram).max(self.hard_bytes(ram).saturating_mul(2))
    }

    /// The hard threshold in bytes.
    pub(crate) fn hard_bytes(&self, ram: u64) -> u64 {
        match self.hard_headroom {
            Amount::Bytes(bytes) => bytes,
            percent => percent.of(ram).min(self.hard_headroom_cap.0.max(ram / LEAST_CAP_PART)),
        }
    }
}
