//! What causes the shortage. Brakes, evictions and their reasons all follow from this one finding.

pub mod account;
mod offenders;
pub mod order;
mod sizes_alone;

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::units::whole_bytes;

use self::account::{Account, Books, Charge, Party};
pub use self::offenders::still_to_load;
use crate::pressure::headroom::Headroom;
use crate::pressure::paging;
use crate::pressure::thrashing::{self, Faulter};
use crate::{Settings, excess};

/// Steady growth is compared within this time, so that a young leak outweighs an old warm-up.
const STEADY_SECONDS: f64 = 600.0;
/// Growth that has only just been seen is carried forward by at most this many times its length.
const MOST_PROJECTION: f64 = 30.0;
/// Beside a cause that cannot go, another goes if it would use up the headroom within this time.
const URGENT_SECONDS: f64 = 60.0;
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
    /// Four times as much growth as that, which shows who else has been growing.
    background: Account<'a>,
    /// What grows fast beside a cause that cannot go, once the time has run out.
    urgent: Account<'a>,
    /// The account is more than a best guess, and no new growth is about to outweigh it.
    is_sure: bool,
    /// Empty unless the node thrashes: near exhaustion, the victims fault too.
    faulters: Vec<Faulter<'a>>,
    /// They have taken RAM from the others, or nobody has lost any.
    have_woken: bool,
    /// The only trouble is that more chosen pods are at work than fit. They wait, and nobody goes for that.
    is_busy: bool,
    /// The RAM that would end the thrashing.
    missing: u64,
}

/// What would be gained within `STEADY_SECONDS`, if `bytes` were within `seconds`.
fn projected(bytes: u64, seconds: f64) -> u64 {
    whole_bytes(bytes as f64 * (STEADY_SECONDS / seconds).clamp(1.0, MOST_PROJECTION))
}

pub fn may_go(pod: &Pod) -> bool {
    !pod.protected && pod.has_processes != Some(false)
}

impl<'a> Case<'a> {
    pub fn new(settings: &'a Settings, snapshot: &'a Snapshot, assessment: &'a Assessment) -> Case<'a> {
        let headroom = Headroom::measure(settings, snapshot);
        let (node, history, marks) = (&snapshot.node, &snapshot.history, snapshot.history.marks());
        let outside = [
            (Party::Outside(Cause::System, "the system"), marks.of_system(node)),
            (Party::Outside(Cause::Balloon, "a balloon"), marks.of_balloon(node)),
        ];
        let parties = (snapshot.pods.iter().map(|pod| (Party::Pod(pod), marks.of_pod(pod))))
            .chain(outside.into_iter().filter(|_| !headroom.only_pods_limit_binds(node)))
            .chain([(
                Party::Outside(Cause::System, "pods that the API does not list"),
                marks.of_unlisted_pods(node),
            )]);
        let books = Books::new(&marks, parties.filter_map(|(who, sizes)| Some((who, sizes?))).collect());

        let thrashes = assessment.conditions.iter().any(|condition| condition == thrashing::SIGNAL);
        let faulters = if thrashes { thrashing::faulters(snapshot, &assessment.carry) } else { Vec::new() };
        let is_busy = assessment.signal == thrashing::SIGNAL && faulters.iter().any(Faulter::has_to_wait);
        // Pods that wake take RAM from others as they read their memory back. Otherwise something else has squeezed them.
        let lost = total(snapshot.pods.iter().map(Pod::swap_gain_bytes));
        let regained = total(faulters.iter().map(|one| one.pod.swap_fall_bytes()));
        let have_woken = regained >= lost / 4 || lost < excess::material_size(node) / 4;
        let reads_back = |pod: &&Pod| paging::fault_rate(node, &pod.usage) > Some(0.0);
        let missing = match thrashes && !have_woken {
            true => {
                // Much of what they have lost is cold. They lack no more than was taken since they began to wait.
                let since = books.within(thrashing::seconds_since_calm(&assessment.carry));
                let lost = total(snapshot.pods.iter().filter(reads_back).map(Pod::swap_gain_bytes));
                lost.min(total([since.total(), since.into_requests]))
            }
            false => total(faulters.iter().map(Faulter::wants)),
        };
        // The node had ample room when it had twice its threshold. Under thrashing, when nothing was missing.
        let unit = headroom.threshold.max(excess::material_size(node));
        let taken = total([unit, headroom.lack()]).max(missing);
        let explains = |bytes: u64| bytes >= taken / 2;

        let rising = Some(books.steady(STEADY_SECONDS, true))
            .filter(|one| explains(projected(one.total(), one.seconds)));
        let rising = rising.unwrap_or_default();
        // Pods that seem to have woken are the cause if they are far enough over their requests. Only growth just
        // before can then have squeezed them, and an eviction has settled that.
        let beyond_request = |one: &Faulter| one.wants().min(excess::in_all(one.pod));
        let are_to_blame = is_busy || explains(total(faulters.iter().map(beyond_request)));
        let short_seconds = history.short_seconds().unwrap_or(0.0);
        let is_too_old = |one: &Account| {
            let has_evicted = history.seconds_since_eviction.is_some_and(|seconds| seconds < short_seconds);
            have_woken
                && are_to_blame
                && assessment.signal == thrashing::SIGNAL
                && one.seconds > short_seconds + if has_evicted { 0.0 } else { STEADY_SECONDS }
        };
        // On a busy morning, a chosen pod is no cause for having loaded, or for loading little more than it asked for.
        let is_no_arrival = |one: &Account| {
            let lead = one.charges.first().and_then(|lead| Some((lead.pod()?, lead.bytes)));
            let leaks = |pod, bytes| one.is_steady && excess::in_all(pod) >= bytes / 2;
            !is_busy || lead.is_none_or(|(pod, bytes)| !pod.may_be_offloaded() || leaks(pod, bytes))
        };
        let meanwhile = books.within(rising.seconds);
        let account = match explains(rising.total()) {
            true if meanwhile.total() / 16 > rising.total() => Some(meanwhile),
            true => Some(rising.clone()),
            false => Some(books.latest_growers(taken)).filter(|one| !one.is_outweighed() && !is_too_old(one)),
        };
        let mut account = account.filter(is_no_arrival).unwrap_or_default();
        let still_rises = |one: Charge| one.pod().is_none_or(|pod| rising.of(pod, 0.0).is_some());
        let is_sure = explains(account.total())
            && (rising.charges.is_empty()
                || short_seconds > STEADY_SECONDS / 2.0
                || account.at_least(LEADING).all(still_rises));
        let guess = projected(account.total(), history.watched_seconds().unwrap_or(0.0)).saturating_mul(8);
        let is_likely = explains(guess) && account.total() > account.into_requests && faulters.is_empty();
        if !explains(account.total()) && (!is_likely || snapshot.pods.iter().any(Pod::was_found_braked)) {
            account = Account::default();
        }

        let lead = account.charges.first();
        let is_stuck =
            lead.is_some_and(|lead| lead.pod().is_none_or(|pod| !may_go(pod) || pod.is_shielded()));
        let is_urgent = |second: &Account| {
            let rate = second.total() as f64 / second.seconds;
            second.total() >= unit / 4
                && rate * URGENT_SECONDS > headroom.bytes() as f64
                && !headroom.has_time(rate * settings.exhaustion_seconds)
        };
        let urgent =
            is_stuck.then(|| books.steady(STEADY_SECONDS, false)).filter(is_urgent).unwrap_or_default();
        let background = books.latest(account.total().saturating_mul(4));
        Case {
            settings,
            snapshot,
            assessment,
            headroom,
            rising,
            account,
            background,
            urgent,
            is_sure,
            faulters,
            have_woken,
            is_busy,
            missing,
        }
    }

    /// Whether the cause is known well enough to evict for it while there is still time.
    pub fn is_known(&self) -> bool {
        self.is_sure || (self.account.charges.is_empty() && !self.culprits().is_empty())
    }

    /// The cause, and a clause that explains it.
    pub fn cause(&self) -> (Cause, Option<String>) {
        let Some(lead) = self.account.charges.first() else {
            return match self.culprits().is_empty() {
                true if self.is_busy => {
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
            let may_be_cause = |one: &&Faulter| {
                !one.has_to_wait() && (self.have_woken || self.frees(one.pod) >= self.needed(&[]))
            };
            let faulters = self.faulters.iter().filter(may_be_cause).map(|one| Culprit {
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
            let faults = self.faulters.iter().find(|faulter| faulter.pod.id == pod.id);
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
