//! The account: who has gained how much since one moment, above its own earlier peak.

use std::cmp::Reverse;

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::sizes::{Marks, Sizes};
use swapwarden_sdk::units::{rounded, whole_bytes};

use crate::excess;

/// How many lines of the account a reason names.
const NAMED: usize = 3;

#[derive(Clone, Copy)]
pub enum Party<'a> {
    Pod(&'a Pod),
    /// With its name in a reason.
    Outside(Cause, &'a str),
}

#[derive(Clone, Copy)]
pub struct Charge<'a> {
    pub party: Party<'a>,
    pub bytes: u64,
    /// The replicas of a workload share a line.
    line: usize,
    /// The charges of its line together.
    of_line: u64,
}

#[derive(Clone, Default)]
pub struct Account<'a> {
    /// The largest line first, and in each line the largest charge.
    pub charges: Vec<Charge<'a>>,
    /// How far back it reaches.
    pub seconds: f64,
    /// It counts only growth that has gone on until now.
    pub is_steady: bool,
    /// What pods have gained within their requests, for which nobody is charged.
    pub into_requests: u64,
}

/// A party that has grown.
struct Entry<'a, 'm> {
    party: Party<'a>,
    sizes: Sizes<'m>,
    line: usize,
    /// It is a pod within its request.
    is_entitled: bool,
    /// For how long a brake has held it, if it still presses on that.
    held_seconds: Option<f64>,
}

pub struct Books<'a, 'm> {
    marks: &'m Marks,
    entries: Vec<Entry<'a, 'm>>,
}

impl<'a, 'm> Books<'a, 'm> {
    pub fn new(marks: &'m Marks, mut parties: Vec<(Party<'a>, Sizes<'m>)>) -> Books<'a, 'm> {
        // Of equals, a party outside the pods leads, since no eviction follows from that.
        parties.sort_by_key(|(party, _)| party.pod().map(|pod| (party.line(), &pod.name)));
        let lines: Vec<_> = parties.iter().map(|(party, _)| party.line()).collect();
        let numbered = parties.into_iter().enumerate().scan(0, |line, (index, (party, sizes))| {
            *line = if lines[*line] == lines[index] { *line } else { index };
            let is_entitled = party.pod().is_some_and(|pod| !excess::is_over(pod));
            let brake = party.pod().and_then(Pod::brake).filter(|brake| excess::is_pressed(*brake));
            let held_seconds = brake.map(|brake| brake.biting_seconds.unwrap_or(0.0));
            Some(Entry { party, sizes, line: *line, is_entitled, held_seconds })
        });
        Books { marks, entries: numbered.collect() }
    }

    /// The most growth that shows in each quarter of its time, which is at most `horizon`. One step up does not, and
    /// nor does a load that has ended. With `up_to_brakes`, a pod's time ends where its brake first held it.
    pub fn steady(&self, horizon: f64, up_to_brakes: bool) -> Account<'a> {
        let gain = |Entry { sizes, held_seconds, .. }: &Entry, seconds: f64| {
            let held = held_seconds.filter(|_| up_to_brakes);
            let until = held.unwrap_or(0.0);
            let gain = sizes.gain(until + seconds);
            if gain == 0 {
                return 0;
            }
            let highs = [0.0, 0.25, 0.5, 0.75, 1.0].map(|part| sizes.high(until + seconds * part));
            // The marks around the first bite blur, and running into a brake shows that the growth goes on.
            let quarters = highs.windows(2).skip(held.is_some().into());
            quarters.map(|pair| pair[0].saturating_sub(pair[1]).saturating_mul(4)).fold(gain, u64::min)
        };
        let accounts = self.lengths(horizon).map(|seconds| self.since(seconds, gain));
        let most = accounts
            .fold(Account::default(), |most, one| if one.total() > most.total() { one } else { most });
        Account { is_steady: true, ..most }
    }

    /// All that was gained in this time.
    pub fn within(&self, seconds: f64) -> Account<'a> {
        self.since(seconds, |one, from| one.sizes.gain(from))
    }

    /// As `latest`, without those that had stopped growing before its last quarter, if the rest have half of `bytes`.
    pub fn latest_growers(&self, bytes: u64) -> Account<'a> {
        let (all, later) = (self.latest(bytes), self.latest(bytes / 4).seconds);
        let growers = self
            .since(all.seconds, |one, from| one.sizes.gain(from).min(one.sizes.gain(later).saturating_mul(8)));
        if growers.total() >= bytes / 2 && !growers.is_outweighed() { growers } else { all }
    }

    /// The last `bytes` that were gained in whatever way, or all that were. Where pods have grown into their requests
    /// meanwhile, it reaches back until it is of their size too.
    pub fn latest(&self, bytes: u64) -> Account<'a> {
        let (mut most, mut shorter) = (Account::default(), 0.0);
        for seconds in self.lengths(f64::INFINITY) {
            let (account, so_far) = (self.within(seconds), most.total());
            if account.total() >= bytes && !account.is_outweighed() {
                let part =
                    bytes.saturating_sub(so_far) as f64 / account.total().abs_diff(so_far).max(1) as f64;
                let shortest = self.within(shorter + part * (seconds - shorter));
                return Some(shortest)
                    .filter(|one| one.total() > so_far && !one.is_outweighed())
                    .unwrap_or(account);
            } else if account.total() > so_far {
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
        for entry in &self.entries {
            match gain(entry, seconds) {
                0 => {}
                bytes if entry.is_entitled => into_requests = total([into_requests, bytes]),
                bytes => charges.push(Charge { party: entry.party, bytes, line: entry.line, of_line: 0 }),
            }
        }
        // The daemons grow with the pods that they serve.
        charges.retain(|charge| charge.pod().is_some() || charge.bytes > into_requests);
        for line in charges.chunk_by_mut(|a, b| a.line == b.line) {
            let of_line = total(line.iter().map(|one| one.bytes));
            line.iter_mut().for_each(|one| one.of_line = of_line);
        }
        charges.sort_by_key(|one| (Reverse(one.of_line), one.line, Reverse(one.bytes)));
        Account { charges, seconds, is_steady: false, into_requests }
    }
}

impl<'a> Party<'a> {
    fn pod(&self) -> Option<&'a Pod> {
        if let Party::Pod(pod) = self { Some(pod) } else { None }
    }

    /// Its namespace, and its workload or else its name.
    fn line(&self) -> (&'a str, &'a str) {
        match *self {
            Party::Pod(pod) => (&pod.namespace, pod.workload().unwrap_or(&pod.name)),
            Party::Outside(_, name) => ("", name),
        }
    }
}

impl<'a> Charge<'a> {
    pub fn pod(&self) -> Option<&'a Pod> {
        self.party.pod()
    }
}

impl<'a> Account<'a> {
    pub fn total(&self) -> u64 {
        total(self.charges.iter().map(|charge| charge.bytes))
    }

    /// Growth that has ended is no cause beside twice as much growth into requests.
    pub fn is_outweighed(&self) -> bool {
        !self.is_steady && self.total() < self.into_requests / 2
    }

    fn lines(&self) -> impl Iterator<Item = &[Charge<'a>]> {
        self.charges.chunk_by(|a, b| a.line == b.line)
    }

    /// The lines that come to at least this part of the largest, and in each the charges that do so likewise. There is
    /// no least share of the whole.
    pub fn at_least(&self, part: f64) -> impl Iterator<Item = Charge<'a>> {
        let reaches = move |bytes: u64, most: u64| bytes >= whole_bytes(most as f64 * part);
        let lines = self.lines().take_while(move |line| reaches(line[0].of_line, self.charges[0].of_line));
        lines.flat_map(move |line| {
            line.iter().copied().take_while(move |one| reaches(one.bytes, line[0].bytes))
        })
    }

    /// What the pod is charged with, if that is at least this part of the largest charge.
    pub fn of(&self, pod: &Pod, part: f64) -> Option<u64> {
        self.at_least(part).find(|one| one.pod().is_some_and(|one| one.id == pod.id)).map(|one| one.bytes)
    }

    /// How far back it reaches, and what it charges to no pod. Each pod's charge is a term of its place.
    pub fn terms(&self) -> Vec<Term> {
        let outside = total(self.charges.iter().filter(|one| one.pod().is_none()).map(|one| one.bytes));
        let terms = [
            Term::context("charged-over", Figure::Seconds(self.seconds)),
            Term::context("charge-outside-pods", Figure::size(Some(outside))),
        ];
        if self.charges.is_empty() { Vec::new() } else { terms.into() }
    }

    /// Such as `1.4Gi in 35 s, and rising`.
    pub fn amount(&self, bytes: u64) -> String {
        let time = match rounded(self.seconds).max(1) {
            seconds @ ..180 => format!("{seconds} s"),
            seconds @ ..10_800 => format!("{} min", (seconds + 30) / 60),
            seconds => format!("{} h", (seconds + 1800) / 3600),
        };
        format!("{} in {time}{}", human(bytes), if self.is_steady { ", and rising" } else { "" })
    }

    /// Who gained how much, with the replicas of a workload on one line.
    pub fn describe(&self) -> String {
        let named = self.lines().take(NAMED).map(|line| {
            let name = match line[0].party.line() {
                ("", name) => name.into(),
                (namespace, name) => name.split_once('/').map_or_else(
                    || format!("{namespace}/{name}"),
                    |(kind, name)| format!("{kind} {namespace}/{name}"),
                ),
            };
            let pods = if line.len() > 1 { format!("{} pods of ", line.len()) } else { String::new() };
            format!("{} by {pods}{name}", human(line[0].of_line))
        });
        let rest: Vec<u64> = self.lines().skip(NAMED).map(|line| line[0].of_line).collect();
        let others = (!rest.is_empty())
            .then(|| format!("{} by {} more", human(total(rest.iter().copied())), rest.len()));
        let lines: Vec<String> = named.chain(others).collect();
        format!("the growth is {}: {}", self.amount(self.total()), lines.join(", "))
    }
}
