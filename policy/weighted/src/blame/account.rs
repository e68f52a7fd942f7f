//! The account: who has gained how much since one moment, above its own earlier peak.

use std::cmp::Reverse;

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::{rounded, whole_bytes};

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
    /// All that it has gained since it was first seen.
    pub ever: u64,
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

impl<'a> Party<'a> {
    pub fn pod(&self) -> Option<&'a Pod> {
        if let Party::Pod(pod) = self { Some(pod) } else { None }
    }

    /// Its namespace, and its workload or else its name.
    pub fn line(&self) -> (&'a str, &'a str) {
        match *self {
            Party::Pod(pod) => (&pod.namespace, pod.workload().unwrap_or(&pod.name)),
            Party::Outside(_, name) => ("", name),
        }
    }
}

impl<'a> Charge<'a> {
    pub fn new(party: Party<'a>, bytes: u64, ever: u64, line: usize) -> Charge<'a> {
        Charge { party, bytes, ever, line, of_line: 0 }
    }

    pub fn pod(&self) -> Option<&'a Pod> {
        self.party.pod()
    }
}

impl<'a> Account<'a> {
    /// The charges of a line have to be next to each other.
    pub fn new(mut charges: Vec<Charge<'a>>, seconds: f64, into_requests: u64) -> Account<'a> {
        // The daemons grow with the pods that they serve.
        charges.retain(|charge| charge.pod().is_some() || charge.bytes > into_requests);
        for line in charges.chunk_by_mut(|a, b| a.line == b.line) {
            let of_line = total(line.iter().map(|one| one.bytes));
            line.iter_mut().for_each(|one| one.of_line = of_line);
        }
        charges.sort_by_key(|one| (Reverse(one.of_line), one.line, Reverse(one.bytes)));
        Account { charges, seconds, is_steady: false, into_requests }
    }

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
