//! Tells thrashing from one read-back. Their rates and stall are alike, but a pod that reads its memory once
//! cannot read more than it had in swap. One that has read more gets the same memory back again.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::{per_second, rounded, whole_bytes};

use super::averages;
use super::headroom::Headroom;
use super::paging::{self, Batch, Paging};
use crate::{Settings, excess};

pub const SIGNAL: &str = "thrashing";
const SECONDS: &str = "thrash-seconds";
const SWAP_BEFORE: &str = "swap-before-thrash";
const BYTES: &str = "thrash-bytes";
/// After an eviction the kernel's averages describe the pod that has left, for about this long.
const AVERAGES_LAG_SECONDS: f64 = 120.0;
/// A round that comes late cannot vouch for all the time since the last one.
const LONGEST_STEP_SECONDS: f64 = 5.0;
/// A pod's reading is forgotten after this long a lull.
const LULL_SECONDS: f64 = 10.0;
/// Pods can have lacked RAM for this long when their paging first shows.
const UNSEEN_SECONDS: f64 = 3.0;
/// The kernel reads ahead, and some of that is read twice.
const READ_AHEAD: f64 = 1.1;
/// The reading of a pod that has been squeezed counts this many times less.
const SQUEEZED: u64 = 32;
/// A pod thrashes alone if it has twice the faults of all others together.
const ALONE_PERCENT: u64 = 67;
/// Each takes four of the 256 numbers that a policy may carry.
const MOST_READERS: usize = 48;
/// Nothing shows how much page cache a pod lacks. It is taken to be what it reads in this time.
const CACHE_CYCLE_SECONDS: f64 = 30.0;

#[derive(Default)]
pub struct Finding {
    /// Why the node is thrashing, if it is.
    pub reason: Option<String>,
    /// Why its paging is not, so far.
    pub remark: Option<String>,
    pub carry: Extras,
}

pub fn examine(settings: &Settings, snapshot: &Snapshot, headroom: &Headroom) -> Finding {
    let short = headroom.available < settings.thrash_ram_available.of(headroom.ram);
    if snapshot.node.swap_in_bytes_per_second.is_some() {
        let now = short.then(|| paging::find(settings, snapshot, headroom)).flatten();
        return follow_episode(settings, snapshot, headroom.ram, now);
    }
    let averages_hold =
        snapshot.history.seconds_since_eviction.is_none_or(|seconds| seconds > AVERAGES_LAG_SECONDS);
    let reason =
        (short && averages_hold).then(|| averages::thrashing(settings, snapshot, headroom)).flatten();
    Finding { reason, ..Finding::default() }
}

/// One pod's run of reading back.
#[derive(Clone, Copy)]
struct Reader<'a> {
    pod: &'a Pod,
    /// The most that it has had on disk since it began.
    pool: f64,
    read: f64,
    rate: f64,
    /// How long a lull it can outlast.
    credit: f64,
}

impl<'a> Reader<'a> {
    fn carried(snapshot: &'a Snapshot, carry: &Extras) -> Vec<Reader<'a>> {
        let known = carry.windows(4).filter_map(|entries| {
            let (namespace, name) = entries[0].0.strip_prefix("pool ")?.split_once('/')?;
            let pod = snapshot.pods.iter().find(|pod| pod.name == name && pod.namespace == namespace)?;
            Some(Reader {
                pod,
                pool: entries[0].1,
                read: entries[1].1,
                rate: entries[2].1,
                credit: entries[3].1,
            })
        });
        known.collect()
    }

    fn carry(&self) -> [(String, f64); 4] {
        [("pool", self.pool), ("read", self.read), ("rate", self.rate), ("credit", self.credit)]
            .map(|(field, number)| (format!("{field} {}", excess::name(self.pod)), number))
    }

    /// Moves on to a new round, in which it has read nothing yet.
    fn advance(&mut self, step: f64) {
        self.pool = self.pool.max(self.pod.usage.swap_bytes.unwrap_or(0) as f64);
        (self.rate, self.credit) = (0.0, self.credit - step);
    }

    fn repeats(&self) -> bool {
        self.read > self.pool * READ_AHEAD
    }
}

/// The pods that have woken are the cause, and not those that make room for them.
fn own_part(pod: &Pod, read: f64) -> u64 {
    whole_bytes(read) / if pod.swap_gain_bytes() == 0 { 1 } else { SQUEEZED }
}

fn follow_readers<'a>(snapshot: &'a Snapshot, now: Option<&Paging<'a>>, step: f64) -> Vec<Reader<'a>> {
    let mut readers = Reader::carried(snapshot, &snapshot.history.carry);
    readers.iter_mut().for_each(|reader| reader.advance(step));
    if let Some(paging) = now {
        for (pod, rate) in paging::readers(snapshot, paging).into_iter().filter(|&(_, rate)| rate > 0.0) {
            let index = readers.iter().position(|reader| reader.pod.id == pod.id).unwrap_or_else(|| {
                let cache = if paging.is_swap { 0 } else { pod.usage.page_cache_bytes.unwrap_or(0) };
                let pool =
                    total([pod.usage.swap_bytes.filter(|_| paging.is_swap).unwrap_or(0), cache, cache]);
                readers.push(Reader { pod, pool: pool as f64, read: 0.0, rate, credit: -step });
                readers.len() - 1
            });
            let reader = &mut readers[index];
            reader.read += rate * step;
            (reader.rate, reader.credit) = (rate, (reader.credit + 2.0 * step).min(LULL_SECONDS));
        }
    }
    readers.retain(|reader| reader.credit > 0.0);
    readers.sort_by_key(|one| {
        (std::cmp::Reverse(own_part(one.pod, one.read)), &one.pod.namespace, &one.pod.name)
    });
    readers.truncate(MOST_READERS);
    readers
}

/// Real thrashing has lulls, so evidence drains in a quiet round instead of starting over.
fn follow_episode(settings: &Settings, snapshot: &Snapshot, ram: u64, now: Option<Paging>) -> Finding {
    let history = &snapshot.history;
    let step = history.elapsed_seconds.unwrap_or(0.0).min(LONGEST_STEP_SECONDS);
    let (before, read_before) =
        (history.carried(SECONDS).unwrap_or(0.0), history.carried(BYTES).unwrap_or(0.0));
    let long = settings.thrash_seconds * 3.0;
    let (seconds, read) = match &now {
        Some(paging) => ((before + step).min(long), read_before + paging.read_rate * step),
        None if before > step => (before - step, read_before * (before - step) / before),
        None => return Finding::default(),
    };
    let swap_before = history.carried(SWAP_BEFORE).unwrap_or_else(|| {
        let pods = &snapshot.node.all_pods;
        pods.swap_bytes.unwrap_or(0) as f64
            - pods.growth_bytes_per_second.unwrap_or(0.0).max(0.0) * UNSEEN_SECONDS
    });
    let readers = follow_readers(snapshot, now.as_ref(), step);
    let mut carry = vec![(SECONDS.into(), seconds), (BYTES.into(), read), (SWAP_BEFORE.into(), swap_before)];
    carry.extend(Batch::latest(snapshot).carry());
    carry.extend(readers.iter().flat_map(Reader::carry));
    let has_lasted = seconds >= long
        || (seconds >= settings.thrash_seconds && whole_bytes(read) >= settings.thrash_read_back.of(ram));
    let Some(paging) = now.filter(|_| has_lasted) else { return Finding { carry, ..Finding::default() } };
    // One pod's read-back pushes out a little of the others' hot memory, which does come back again.
    let rate_of = |repeats: bool| {
        total(
            readers
                .iter()
                .filter(|reader| reader.repeats() == repeats)
                .map(|reader| own_part(reader.pod, reader.rate)),
        )
    };
    let rate = per_second(paging.read_rate);
    let traffic = match paging.stall {
        Some(stall) => format!("{rate} comes back from disk and pods stall {}% of the time", rounded(stall)),
        None => format!("{rate} comes back from compressed swap"),
    };
    if rate_of(true) > rate_of(false) {
        let reason = format!("thrashing for {} s or more: {traffic}", rounded(seconds));
        Finding { reason: Some(reason), remark: None, carry }
    } else {
        Finding {
            reason: None,
            remark: Some(format!("{traffic}, but so far it can be one read-back")),
            carry,
        }
    }
}

/// What has gone to swap since the pods last had the RAM that they need. `carry` is this round's.
pub fn swapped_since_calm(node: &Node, carry: &Extras) -> u64 {
    let before = carry.iter().find(|(name, _)| name == SWAP_BEFORE).map_or(0.0, |&(_, bytes)| bytes);
    node.all_pods.swap_bytes.unwrap_or(0).saturating_sub(whole_bytes(before))
}

/// A pod that does the thrashing.
pub struct Faulter<'a> {
    pub pod: &'a Pod,
    /// The most RAM that it can lack.
    pub missing: u64,
    percent: u64,
    /// What it has read back, and the most that one pass could have read.
    evidence: Option<(u64, u64)>,
}

impl Faulter<'_> {
    /// If it has woken: the RAM that it has taken back, and what it still lacks.
    pub fn wants(&self) -> u64 {
        total([self.missing, self.pod.swap_fall_bytes()])
    }

    /// A pod that was chosen for swap may have to wait for it, unless it thrashes alone and beyond its request.
    pub fn has_to_wait(&self) -> bool {
        self.pod.may_be_offloaded() && !(self.percent >= ALONE_PERCENT && excess::is_over(self.pod))
    }

    pub fn describe(&self) -> String {
        let evidence = self.evidence.map_or(String::new(), |(read, pool)| {
            format!(" ({} read back where {} would do once)", human(read), human(pool))
        });
        format!("{}% of the pods' faults{evidence}", self.percent)
    }
}

/// The pods that fault at least half as much as the worst. `carry` is this round's. Where it has no readers,
/// as for one sample, a pod's stall stands in for its faults.
pub fn faulters<'a>(snapshot: &'a Snapshot, carry: &Extras) -> Vec<Faulter<'a>> {
    let readers = Reader::carried(snapshot, carry);
    let shares: Vec<(&Pod, u64, Option<&Reader>)> = if readers.is_empty() {
        let free = snapshot.pods.iter().filter(|pod| !paging::is_confined(pod));
        free.filter_map(|pod| Some((pod, whole_bytes(1000.0 * paging::average_stall(pod)?), None))).collect()
    } else {
        readers.iter().map(|reader| (reader.pod, own_part(reader.pod, reader.read), Some(reader))).collect()
    };
    let whole = total(shares.iter().map(|&(_, share, _)| share));
    let suspects =
        || shares.iter().filter(|(_, share, reader)| *share > 0 && reader.is_none_or(Reader::repeats));
    let most = suspects().map(|&(_, share, _)| share).max().unwrap_or(0);
    let faulters = suspects().filter(|(_, share, _)| *share >= most / 2).map(|&(pod, share, reader)| {
        let cache = whole_bytes(pod.usage.file_refault_bytes_per_second.unwrap_or(0.0) * CACHE_CYCLE_SECONDS);
        Faulter {
            pod,
            missing: total([pod.swapped_out_bytes(), cache]),
            percent: excess::percent(share, whole),
            evidence: reader.map(|reader| (whole_bytes(reader.read), whole_bytes(reader.pool))),
        }
    });
    faulters.collect()
}
