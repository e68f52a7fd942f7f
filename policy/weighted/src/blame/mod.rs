//! What causes the shortage. Brakes, evictions and their reasons all follow from this one finding.

pub mod account;
mod books;
mod faults;
mod need;
mod offenders;
pub mod order;
mod sizes_alone;
mod stand_ins;

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::whole_bytes;

use self::account::{Account, Charge, Party};
use self::books::{Books, SWING_SECONDS};
use self::faults::Faults;
pub use self::need::still_to_load;
use crate::pressure::headroom::Headroom;
use crate::pressure::thrashing::{self, Faulter};
use crate::{Settings, excess};

/// Steady growth is compared within this time, so that a young leak outweighs an old warm-up.
const STEADY_SECONDS: f64 = 600.0;
/// Growth that has only just been seen is carried forward by at most this many times its length.
const MOST_PROJECTION: f64 = 30.0;
/// Beside a cause that cannot go, another goes if it would use up the headroom within this time.
const URGENT_SECONDS: f64 = 60.0;
/// A pod that has grown within this time may well do so again.
const RECENT_SECONDS: f64 = 3600.0;
/// The causes are those charged with at least this part of the largest charge.
const LEADING: f64 = 0.5;

/// A pod that causes the shortage.
pub struct Culprit<'a> {
    pub pod: &'a Pod,
    /// What it has done.
    pub words: String,
    /// It is charged with growth, and not only with what it reads back.
    pub has_grown: bool,
}

pub struct Case<'a> {
    pub settings: &'a Settings,
    pub snapshot: &'a Snapshot,
    pub assessment: &'a Assessment,
    pub headroom: Headroom,
    /// The growth that goes on now, if its pace matters.
    pub rising: Account<'a>,
    /// The growth that explains the shortage; empty if none does.
    pub account: Account<'a>,
    /// All recent growth, which shows who else has been growing.
    recent: Account<'a>,
    /// What grows fast beside a cause that cannot go, once the time has run out.
    urgent: Account<'a>,
    /// The account is more than a best guess, and no new growth is about to outweigh it.
    is_sure: bool,
    pub faults: Faults<'a>,
}

/// What would be gained within `STEADY_SECONDS`, if `bytes` were within `seconds`.
fn projected(bytes: u64, seconds: f64) -> u64 {
    whole_bytes(bytes as f64 * (STEADY_SECONDS / seconds).clamp(1.0, MOST_PROJECTION))
}

/// Under an eighth of a pod's size can be one of its ordinary ups and downs, if the agent has not watched for long enough
/// to have seen another.
fn is_first_rise(snapshot: &Snapshot, account: &Account, charge: &Charge) -> bool {
    snapshot.history.watched_seconds() < Some(SWING_SECONDS.max(4.0 * account.seconds))
        && charge.pod().and_then(Pod::footprint_bytes).is_some_and(|size| charge.ever < size / 8)
}

fn may_be_a_swing(snapshot: &Snapshot, account: &Account) -> bool {
    account.at_least(LEADING).all(|one| is_first_rise(snapshot, account, &one))
}

pub fn may_go(pod: &Pod) -> bool {
    !pod.protected && pod.has_processes != Some(false)
}

impl<'a> Case<'a> {
    pub fn new(settings: &'a Settings, snapshot: &'a Snapshot, assessment: &'a Assessment) -> Case<'a> {
        let headroom = Headroom::measure(settings, snapshot);
        let (history, marks) = (&snapshot.history, snapshot.history.marks());
        let books = Books::new(snapshot, &marks, &headroom);
        let unit = headroom.threshold.max(excess::material_size(&snapshot.node));
        let faults = Faults::find(snapshot, assessment, &books, unit);
        // The node had ample room when it had twice its threshold. Under thrashing, when nothing was missing.
        let taken = total([unit, headroom.lack()]).max(faults.missing);
        let explains = |bytes: u64| bytes >= taken / 2;

        let rising = Some(books.steady(STEADY_SECONDS, true))
            .filter(|one| explains(projected(one.total(), one.seconds)));
        let rising = rising.unwrap_or_default();
        // Pods that seem to have woken are the cause if they are far enough over their requests. Only growth just before
        // can then have squeezed them, and an eviction has settled that. A slow leak can too, unless they have regained RAM.
        let are_to_blame = assessment.signal == thrashing::SIGNAL
            && !faults.are_squeezed
            && (faults.is_busy || explains(faults.beyond_requests()))
            && (faults.is_busy
                || faults.have_regained
                || !explains(books.steady(f64::INFINITY, true).total()));
        let short_seconds = history.short_seconds().unwrap_or(0.0);
        let has_evicted = history.seconds_since_eviction.is_some_and(|seconds| seconds < short_seconds);
        let is_too_old = |one: &Account| {
            are_to_blame && one.seconds > short_seconds + if has_evicted { 0.0 } else { STEADY_SECONDS }
        };
        // On a busy morning, a chosen pod is no cause for having loaded, or for loading little more than it asked for.
        let is_no_arrival = |one: &Account| {
            let lead = one.charges.first().and_then(|lead| Some((lead.pod()?, lead.bytes)));
            let leaks = |pod, bytes| one.is_steady && excess::in_all(pod) >= bytes / 2;
            !faults.is_busy || lead.is_none_or(|(pod, bytes)| !pod.may_be_offloaded() || leaks(pod, bytes))
        };
        let account = match explains(rising.total()) {
            true => Some(rising.clone()),
            false => Some(books.latest_growers(taken)).filter(|one| !one.is_outweighed() && !is_too_old(one)),
        };
        // The last straw is no cause beside far more growth in the same time or, if it may be a swing, just before.
        let account = account.map(|one| {
            let least_seconds = if may_be_a_swing(snapshot, &one) { SWING_SECONDS } else { 0.0 };
            let meanwhile = books.within(one.seconds.max(least_seconds)).total();
            if meanwhile / 16 > one.total() { books.latest_growers(meanwhile) } else { one }
        });
        let mut account = account.filter(is_no_arrival).unwrap_or_default();
        let still_rises = |one: Charge| one.pod().is_none_or(|pod| rising.of(pod, 0.0).is_some());
        let is_sure = explains(account.total())
            && (rising.charges.is_empty()
                || short_seconds > SWING_SECONDS
                || account.at_least(LEADING).all(still_rises));
        let guess = projected(account.total(), history.watched_seconds().unwrap_or(0.0)).saturating_mul(8);
        let is_likely =
            explains(guess) && account.total() > account.into_requests && faults.faulters.is_empty();
        if !explains(account.total()) && (!is_likely || snapshot.pods.iter().any(Pod::was_found_braked)) {
            account = Account::default();
        }

        let lead = account.charges.first();
        let is_stuck =
            lead.is_some_and(|lead| lead.pod().is_none_or(|pod| !may_go(pod) || pod.is_shielded()));
        let is_urgent = |second: &Account| {
            let rate = second.total() as f64 / second.seconds;
            second.total() >= unit / 4
                && !may_be_a_swing(snapshot, second)
                && rate * URGENT_SECONDS > headroom.bytes() as f64
                && !headroom.has_time(rate * settings.exhaustion_seconds)
        };
        let urgent =
            is_stuck.then(|| books.steady(STEADY_SECONDS, false)).filter(is_urgent).unwrap_or_default();
        let recent = books.within(account.seconds.max(RECENT_SECONDS));
        Case { settings, snapshot, assessment, headroom, rising, account, recent, urgent, is_sure, faults }
    }

    /// Whether the cause is known well enough to evict for it while there is still time.
    pub fn is_known(&self) -> bool {
        self.is_sure || (self.account.charges.is_empty() && !self.culprits().is_empty())
    }

    /// The cause, and a clause that explains it.
    pub fn cause(&self) -> (Cause, Option<String>) {
        let Some(lead) = self.account.charges.first() else {
            return match self.culprits().is_empty() {
                true if self.faults.is_busy => {
                    (Cause::Pods, Some("more offloaded pods are at work than fit, so they wait".into()))
                }
                true => sizes_alone::cause(self),
                false => (Cause::Pods, None),
            };
        };
        let mut clause = self.account.describe();
        let Party::Outside(cause, _) = lead.party else { return (Cause::Pods, Some(clause)) };
        let daemon = self.daemons().into_iter().max_by_key(|(cgroup, bytes)| (cgroup.contains('/'), *bytes));
        clause.extend(daemon.map(|(cgroup, _)| format!("; most of the system's is in {cgroup}")));
        (if self.culprits().is_empty() { cause } else { Cause::Pods }, Some(clause))
    }

    /// The cgroups outside the pods that have a third of the system's charge, with what each has gained.
    pub fn daemons(&self) -> Vec<(String, u64)> {
        let (node, marks) = (&self.snapshot.node, self.snapshot.history.marks());
        let is_system = |charge: &Charge| matches!(charge.party, Party::Outside(Cause::System, _));
        let charged = [&self.rising, &self.account]
            .into_iter()
            .find_map(|account| Some((account.at_least(LEADING).find(is_system)?.bytes, account.seconds)));
        let gains = marks.of_cgroups(node).filter_map(|(cgroup, sizes)| {
            let (all, seconds) = charged?;
            Some((cgroup.to_owned(), sizes.gain(seconds))).filter(|&(_, bytes)| bytes >= all / 3)
        });
        gains.collect()
    }

    /// The pods that lead the account. If what comes first in it cannot go, the others wait until they are urgent.
    /// With no growth to blame, they are the pods that thrash, or those that an earlier agent has braked.
    pub fn culprits(&self) -> Vec<Culprit<'a>> {
        let Some(lead) = self.account.charges.first() else {
            let braked = self.snapshot.pods.iter().filter(|pod| pod.was_found_braked());
            let braked = braked.map(|pod| Culprit {
                pod,
                words: "a brake from an earlier agent".into(),
                has_grown: true,
            });
            // Pods that have been squeezed have done nothing, so one of them goes only if that ends it.
            let needed = if self.faults.are_squeezed { self.need(|_| false).bytes() } else { 0 };
            let may_be_cause = |one: &&Faulter| !one.has_to_wait() && self.frees(one.pod) >= needed;
            let faulters = self.faults.faulters.iter().filter(may_be_cause).map(|one| Culprit {
                pod: one.pod,
                words: one.describe(),
                has_grown: false,
            });
            return faulters.chain(braked).filter(|one| excess::is_over(one.pod)).collect();
        };
        let can_go = |charge: &Charge| charge.pod().is_some_and(|pod| may_go(pod) && !pod.is_shielded());
        let leaders = self
            .account
            .at_least(LEADING)
            .filter(|one| can_go(lead) || (lead.pod().is_some() && !can_go(one)));
        let leaders = leaders.map(|charge| (charge, &self.account));
        let urgent = self.urgent.at_least(LEADING).map(|charge| (charge, &self.urgent));
        let culprits = leaders.chain(urgent).filter_map(|(charge, account)| {
            let (pod, percent) = (charge.pod()?, excess::percent(charge.bytes, account.total()));
            let mut words = format!("{percent}% of the growth ({})", account.amount(charge.bytes));
            let faults = self.faults.faulters.iter().find(|faulter| faulter.pod.id == pod.id);
            words.extend(faults.map(|faulter| format!(" and {}", faulter.describe())));
            Some(Culprit { pod, words, has_grown: true })
        });
        culprits.collect()
    }

    /// The most that these culprits can still take before their own limits stop them.
    pub fn room_to_limits(&self, culprits: &[Culprit]) -> u64 {
        total(
            culprits
                .iter()
                .map(|one| excess::room_to_limit(&self.settings.swap, &self.snapshot.node, one.pod)),
        )
    }
}
