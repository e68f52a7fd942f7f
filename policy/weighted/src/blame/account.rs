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
}

#[derive(Clone, Default)]
pub struct Account<'a> {
    /// Largest first.
    pub charges: Vec<Charge<'a>>,
    /// How far back it reaches.
    pub seconds: f64,
    /// It counts only growth that has gone on until now.
    pub is_steady: bool,
    /// What pods have gained within their requests, for which nobody is charged.
    pub into_requests: u64,
}

/// Every party that has grown, with its earlier sizes.
pub struct Books<'a, 'm> {
    pub marks: &'m Marks,
    pub parties: Vec<(Party<'a>, Sizes<'m>)>,
}

impl<'a> Books<'a, '_> {
    /// The most growth that shows in each quarter of its time, which is at most `horizon`. One step up does not, and
    /// nor does a load that has ended. With `up_to_brakes`, a pod's time ends where its brake first held it.
    pub fn steady(&self, horizon: f64, up_to_brakes: bool) -> Account<'a> {
        let gain = |party: &Party, sizes: &Sizes, seconds: f64| {
            let brake =
                party.pod().and_then(Pod::brake).filter(|brake| up_to_brakes && excess::is_pressed(*brake));
            let held_seconds = brake.and_then(|brake| brake.biting_seconds).unwrap_or(0.0);
            let high = |quarters: u8| sizes.high(held_seconds + seconds * f64::from(quarters) / 4.0);
            // The marks around the first bite blur, and running into a brake shows that the growth goes on.
            let least = (u8::from(brake.is_some())..4).map(|quarter| high(quarter).saturating_sub(high(quarter + 1))).min();
            least.unwrap_or(0).saturating_mul(4).min(sizes.gain(held_seconds + seconds))
        };
        let accounts = self.lengths(horizon).map(|seconds| self.since(seconds, gain));
        let most = accounts
            .fold(Account::default(), |most, one| if one.total() > most.total() { one } else { most });
        Account { is_steady: true, ..most }
    }

    /// The last `bytes` that were gained in whatever way, or all that were, from `horizon` until `until` seconds ago.
    pub fn latest(&self, bytes: u64, horizon: f64, until: f64) -> Account<'a> {
        let since = |seconds| {
            self.since(seconds, |_, sizes, from| sizes.gain(from).saturating_sub(sizes.gain(until)))
        };
        let (mut most, mut shorter) = (Account::default(), 0.0);
        for seconds in self.lengths(horizon) {
            let (account, so_far) = (since(seconds), most.total());
            if account.total() >= bytes {
                let part = (bytes - so_far) as f64 / (account.total() - so_far) as f64;
                return Some(since(shorter + part * (seconds - shorter)))
                    .filter(|one| one.total() > so_far)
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

    fn since(&self, seconds: f64, gain: impl Fn(&Party, &Sizes, f64) -> u64) -> Account<'a> {
        let gains = self
            .parties
            .iter()
            .map(|(party, sizes)| Charge { party: *party, bytes: gain(party, sizes, seconds) });
        let (mut charges, entitled): (Vec<Charge>, Vec<Charge>) =
            gains.filter(|gain| gain.bytes > 0).partition(|gain| gain.pod().is_none_or(excess::is_over));
        let into_requests = total(entitled.iter().map(|gain| gain.bytes));
        // The daemons grow with the pods that they serve.
        charges.retain(|charge| charge.pod().is_some() || charge.bytes > into_requests);
        // Of equals, a party outside the pods leads, since no eviction follows from that.
        charges.sort_by_key(|one| (Reverse(one.bytes), one.pod().map(|pod| (&pod.namespace, &pod.name))));
        Account { charges, seconds, is_steady: false, into_requests }
    }
}

impl<'a> Party<'a> {
    fn pod(&self) -> Option<&'a Pod> {
        if let Party::Pod(pod) = self { Some(pod) } else { None }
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

    /// The charges that come to at least this part of the largest. There is no least share of the whole.
    pub fn at_least(&self, part: f64) -> impl Iterator<Item = Charge<'a>> {
        let least = self.charges.first().map_or(0, |first| whole_bytes(first.bytes as f64 * part));
        self.charges.iter().copied().take_while(move |charge| charge.bytes >= least)
    }

    /// What the pod is charged with, if that is at least this part of the largest charge.
    pub fn of(&self, pod: &Pod, part: f64) -> Option<u64> {
        self.at_least(part).find(|one| one.pod().is_some_and(|one| one.id == pod.id)).map(|one| one.bytes)
    }

    /// Such as `1.4Gi in 35 s, and rising`.
    pub fn amount(&self, bytes: u64) -> String {
        let time = match rounded(self.seconds) {
            seconds @ ..180 => format!("{seconds} s"),
            seconds @ ..10_800 => format!("{} min", (seconds + 30) / 60),
            seconds => format!("{} h", (seconds + 1800) / 3600),
        };
        format!("{} in {time}{}", human(bytes), if self.is_steady { ", and rising" } else { "" })
    }

    /// Who gained how much, with the replicas of a workload on one line.
    pub fn describe(&self) -> String {
        let mut lines: Vec<(String, u64, usize)> = Vec::new();
        for charge in &self.charges {
            let name = match charge.party {
                Party::Pod(pod) => pod.workload().and_then(|workload| workload.split_once('/')).map_or_else(
                    || format!("{}/{}", pod.namespace, pod.name),
                    |(kind, name)| format!("{kind} {}/{name}", pod.namespace),
                ),
                Party::Outside(_, name) => name.into(),
            };
            match lines.iter_mut().find(|line| line.0 == name) {
                Some(line) => (line.1, line.2) = (total([line.1, charge.bytes]), line.2 + 1),
                None => lines.push((name, charge.bytes, 1)),
            }
        }
        lines.sort_by_key(|&(_, bytes, _)| Reverse(bytes));
        let rest = lines.split_off(lines.len().min(NAMED));
        let named = lines.iter().map(|(name, bytes, count)| match count {
            1 => format!("{} by {name}", human(*bytes)),
            _ => format!("{} by {count} pods of {name}", human(*bytes)),
        });
        let others = (!rest.is_empty())
            .then(|| format!("{} by {} more", human(total(rest.iter().map(|line| line.1))), rest.len()));
        let lines: Vec<String> = named.chain(others).collect();
        format!("the growth is {}: {}", self.amount(self.total()), lines.join(", "))
    }
}
