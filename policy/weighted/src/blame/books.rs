//! The earlier sizes of all that have grown, from which an account is drawn for any stretch of time.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::sizes::{Marks, Sizes};
use swapwarden_sdk::units::whole_bytes;

use super::account::{Account, Charge, Party};
use crate::excess;
use crate::pressure::headroom::Headroom;

/// Steady growth shows in each of these parts of its time, the latest first. Marks blur, so the last part is short.
const PARTS: [f64; 6] = [0.0, 0.125, 0.25, 0.5, 0.75, 1.0];
/// How finely the start of an account is sought between two marks.
const HALVINGS: usize = 5;
/// A pod's ordinary ups and downs show within this time.
pub const SWING_SECONDS: f64 = 300.0;

/// A party that has grown.
struct Entry<'a, 'm> {
    party: Party<'a>,
    sizes: Sizes<'m>,
    line: usize,
    /// All that it has gained. At first it has no earlier peak, so a rise that it has been seen to give back is left out.
    ever: u64,
    /// It is a pod within its request.
    is_entitled: bool,
    /// For how long a brake has held it, if it still presses on that.
    held_seconds: Option<f64>,
    /// The same for a frozen pod, and 0 for any other.
    frozen_seconds: f64,
}

impl<'a, 'm> Entry<'a, 'm> {
    fn new(party: Party<'a>, sizes: Sizes<'m>, line: usize, watched_seconds: f64) -> Entry<'a, 'm> {
        let brake = party.pod().and_then(Pod::brake);
        let frozen = brake.filter(|_| party.pod().is_some_and(Pod::is_frozen));
        let kept = sizes.gain(watched_seconds).saturating_sub(sizes.largest_fall());
        Entry {
            party,
            line,
            ever: kept.max(sizes.gain((watched_seconds - SWING_SECONDS).max(0.0))),
            sizes,
            is_entitled: party.pod().is_some_and(|pod| !excess::is_over(pod)),
            held_seconds: brake
                .filter(|brake| excess::is_pressed(*brake))
                .and_then(|brake| brake.biting_seconds),
            frozen_seconds: frozen.map_or(0.0, |brake| brake.biting_seconds.unwrap_or(brake.idle_seconds)),
        }
    }

    /// A pod is no less a cause for having been stopped, so the time for which it has been held does not count.
    fn gain(&self, seconds: f64) -> u64 {
        self.sizes.gain(seconds + self.held_seconds.unwrap_or(self.frozen_seconds))
    }
}

pub struct Books<'a, 'm> {
    marks: &'m Marks,
    entries: Vec<Entry<'a, 'm>>,
}

impl<'a, 'm> Books<'a, 'm> {
    pub fn new(snapshot: &'a Snapshot, marks: &'m Marks, headroom: &Headroom) -> Books<'a, 'm> {
        let node = &snapshot.node;
        let outside = [
            (Party::Outside(Cause::System, "the system"), marks.of_system(node)),
            (Party::Outside(Cause::Balloon, "a balloon"), marks.of_balloon(node)),
        ];
        let unlisted = Party::Outside(Cause::System, "pods that the API does not list");
        let mut parties: Vec<_> = (snapshot.pods.iter().map(|pod| (Party::Pod(pod), marks.of_pod(pod))))
            .chain(outside.into_iter().filter(|_| !headroom.only_pods_limit_binds(node)))
            .chain([(unlisted, marks.of_unlisted_pods(node))])
            .filter_map(|(party, sizes)| Some((party, sizes?)))
            .collect();
        // Of equals, a party outside the pods leads, since no eviction follows from that.
        parties.sort_by_key(|(party, _)| party.pod().map(|pod| (party.line(), &pod.name)));
        let lines: Vec<_> = parties.iter().map(|(party, _)| party.line()).collect();
        let watched_seconds = marks.ages.last().copied().unwrap_or(0.0);
        let entries = parties.into_iter().enumerate().scan(0, |line, (index, (party, sizes))| {
            *line = if lines[*line] == lines[index] { *line } else { index };
            Some(Entry::new(party, sizes, *line, watched_seconds))
        });
        Books { marks, entries: entries.collect() }
    }

    /// The most growth that shows in each part of its time, which is at most `horizon`. One step up does not, and
    /// nor does a load that has ended. With `up_to_brakes`, a pod's time ends where its brake first held it.
    pub fn steady(&self, horizon: f64, up_to_brakes: bool) -> Account<'a> {
        let gain = |Entry { sizes, held_seconds, .. }: &Entry, seconds: f64| {
            let held = held_seconds.filter(|_| up_to_brakes);
            let until = held.unwrap_or(0.0);
            let gain = sizes.gain(until + seconds);
            if gain == 0 {
                return 0;
            }
            let highs = PARTS.map(|part| (part, sizes.high(until + seconds * part) as f64));
            // The marks around the first bite blur, and running into a brake shows that the growth goes on.
            let parts = highs.windows(2).skip(if held.is_some() { 2 } else { 0 });
            parts
                .map(|pair| whole_bytes((pair[0].1 - pair[1].1) / (pair[1].0 - pair[0].0)))
                .fold(gain, u64::min)
        };
        let accounts = self.lengths(horizon).map(|seconds| self.since(seconds, gain));
        let most = accounts
            .fold(Account::default(), |most, one| if one.total() > most.total() { one } else { most });
        Account { is_steady: true, ..most }
    }

    /// All that was gained in this time.
    pub fn within(&self, seconds: f64) -> Account<'a> {
        self.since(seconds, |one, from| one.gain(from))
    }

    /// The same, as one sum that has the growth into requests too. A pod's first rise by a quarter of its size is left out.
    pub fn surely_grown(&self, seconds: f64) -> u64 {
        let is_new = self.marks.ages.last() < Some(&SWING_SECONDS);
        let is_sure = |one: &&Entry| {
            !is_new || one.party.pod().and_then(Pod::footprint_bytes) < Some(one.ever.saturating_mul(4))
        };
        total(self.entries.iter().filter(is_sure).map(|one| one.gain(seconds).min(one.ever)))
    }

    /// As `latest`, without those that had stopped growing before its second half.
    pub fn latest_growers(&self, bytes: u64) -> Account<'a> {
        let all = self.latest(bytes);
        let later = self.latest(all.total().min(bytes) / 2).seconds;
        let growers =
            self.since(all.seconds, |one, from| one.gain(from).min(one.gain(later).saturating_mul(4)));
        if growers.is_outweighed() { all } else { growers }
    }

    /// The last `bytes` that were gained in whatever way, or all that were. Where pods have grown into their requests
    /// meanwhile, it reaches back until it is of their size too.
    fn latest(&self, bytes: u64) -> Account<'a> {
        let is_enough = |account: &Account| account.total() >= bytes && !account.is_outweighed();
        let (mut most, mut shorter) = (Account::default(), 0.0);
        for seconds in self.lengths(f64::INFINITY) {
            let mut account = self.within(seconds);
            if is_enough(&account) {
                for _ in 0..HALVINGS {
                    match self.within(f64::midpoint(shorter, account.seconds)) {
                        between if is_enough(&between) => account = between,
                        between => shorter = between.seconds,
                    }
                }
                return account;
            } else if account.total() > most.total() {
                most = account;
            }
            shorter = seconds;
        }
        most
    }

    /// The marks' ages, up to the horizon.
    fn lengths(&self, horizon: f64) -> impl Iterator<Item = f64> {
        let within = self.marks.ages.partition_point(|&age| age < horizon);
        self.marks.ages.iter().take(within + 1).map(move |age| age.min(horizon))
    }

    fn since(&self, seconds: f64, gain: impl Fn(&Entry, f64) -> u64) -> Account<'a> {
        let (mut charges, mut into_requests) = (Vec::new(), 0);
        for entry @ &Entry { party, line, ever, .. } in &self.entries {
            match gain(entry, seconds).min(ever) {
                0 => {}
                bytes if entry.is_entitled => into_requests = total([into_requests, bytes]),
                bytes => charges.push(Charge::new(party, bytes, ever, line)),
            }
        }
        Account::new(charges, seconds, into_requests)
    }
}
