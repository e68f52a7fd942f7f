//! Decides whether anybody goes, and who: never a well-behaved pod in place of the cause.

use super::ledger::{HARD_GRACE_SECONDS, InFlight, Ledger, Refusal, Stage};
use crate::base::api::{Assessment, Cause, Level};
use crate::decide::config::Eviction;
use crate::decide::decision::{Action, Hold, Method, PodWarning, Verdict, Victim};
use crate::decide::snapshot::reading;
use crate::node::kube::PodInfo;

/// From the request to `cgroup.kill`. A kubelet that is short of memory can take over 5 s to send even
/// SIGTERM, and the kernel then needs another second or two to free the pages.
const KILL_AFTER_SECONDS: f64 = 2.0;
/// The kernel frees a dead process's pages and swap a moment after its cgroup empties.
const SETTLE_SECONDS: f64 = 1.0;
/// How long a new agent watches before it evicts, if the memory lasts that long.
const FIRST_LOOK_SECONDS: f64 = 2.0;
/// With less time left than this, an evicted pod cannot have its grace: the kernel would kill first.
const LAST_MOMENT_SECONDS: f64 = 1.0;

/// A ranked pod, as the guard rails see it.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    /// The pod.
    pub pod: &'a PodInfo,
    /// The policy calls it a cause.
    pub offender: bool,
    /// Why it is never evicted.
    pub protection: Option<&'static str>,
    /// Its cgroup holds a process.
    pub has_processes: Option<bool>,
}

/// What to do at `now`, given the policy's answers. `has_rates` tells that they rest on more than
/// one sample.
pub fn verdict(
    assessment: &Assessment,
    ranked: &[Candidate],
    rules: &Eviction,
    ledger: &Ledger,
    now: f64,
    has_rates: bool,
) -> Verdict {
    let hard = assessment.level == Level::Hard;
    let seconds_left = reading(&assessment.extras, "seconds-left").unwrap_or(f64::INFINITY);
    let is_first_look = ledger.started_at.is_some_and(|started| now - started < FIRST_LOOK_SECONDS);
    let outside = match assessment.cause {
        Cause::Pods => None,
        Cause::System => Some("the system"),
        Cause::Balloon => Some("a balloon"),
    };
    if assessment.level == Level::None {
        plain(Action::None, "the node is calm".into())
    } else if let Some(flight) = &ledger.in_flight {
        follow_up(flight, hard, now, seconds_left)
    } else if let Some(cause) = outside {
        hold(Hold::OutsideCause, format!("the cause is {cause}, not a pod"))
    } else if !hard && reading(&assessment.extras, "watching").is_some() {
        plain(Action::Wait, "there is time to watch, so no pod has to go yet".into())
    } else if !hard && assessment.grace_remaining_seconds > 0.0 {
        plain(
            Action::Wait,
            format!("soft pressure has to last {:.0} s more", assessment.grace_remaining_seconds.ceil()),
        )
    } else if ledger.released_at.is_some_and(|released| now - released < SETTLE_SECONDS) {
        plain(Action::Wait, "measuring again after an eviction".into())
    } else if !hard && ledger.watching && !has_rates {
        plain(Action::Wait, "soft pressure needs a second sample".into())
    } else if is_first_look && seconds_left > FIRST_LOOK_SECONDS + KILL_AFTER_SECONDS {
        plain(Action::Wait, "the agent has just started, and is measuring which pod grows".into())
    } else if ledger.recent.len() >= rules.max_per_minute as usize {
        hold(Hold::RateLimited, format!("the budget of {} evictions a minute is spent", rules.max_per_minute))
    } else {
        choose(ranked, hard, rules, ledger)
    }
}

fn plain(action: Action, reason: String) -> Verdict {
    Verdict { action, reason, passed_over: Vec::new() }
}

fn hold(hold: Hold, reason: String) -> Verdict {
    plain(Action::Hold { hold }, reason)
}

fn follow_up(flight: &InFlight, hard: bool, now: f64, seconds_left: f64) -> Verdict {
    let again = |method: Method, reason: &str| {
        let victim = Victim { method, grace_seconds: HARD_GRACE_SECONDS, ..flight.victim.clone() };
        plain(Action::Evict { victim }, reason.into())
    };
    let pod = flight.victim.key();
    match flight.stage {
        Stage::Accepted if hard && flight.victim.grace_seconds > HARD_GRACE_SECONDS => {
            again(Method::Evict, "hard pressure cuts its grace short")
        }
        Stage::Accepted if hard && now - flight.since >= KILL_AFTER_SECONDS => {
            again(Method::Kill, "it was evicted, and still holds its memory")
        }
        Stage::Accepted if hard && seconds_left < LAST_MOMENT_SECONDS => {
            again(Method::Kill, "it was evicted, and the memory would run out before it stops")
        }
        Stage::Requested => plain(Action::Wait, format!("the eviction of {pod} has been requested")),
        Stage::Migrating => plain(Action::Wait, format!("the VM in {pod} is migrating")),
        Stage::Accepted | Stage::Killed => plain(Action::Wait, format!("{pod} is releasing its memory")),
    }
}

enum Standing {
    Goes(Method, &'static str),
    Leaving,
    /// The next candidate may go instead.
    Stays(Hold, String),
    /// What stops this pod's eviction would stop any other's.
    BlocksAll(String),
}

fn standing(candidate: &Candidate, hard: bool, rules: &Eviction, ledger: &Ledger) -> Standing {
    if let Some(why) = candidate.protection {
        return Standing::Stays(Hold::Protected, format!("protected: {why}"));
    }
    if candidate.has_processes == Some(false) {
        return Standing::Stays(
            Hold::Protected,
            "it has no process, so evicting it would free nothing".into(),
        );
    }
    let refused = |why: String| Standing::Stays(Hold::Refused, why);
    match ledger.refused.get(&candidate.pod.uid).map(|(refusal, _)| refusal) {
        Some(Refusal::Budget(_)) if hard && rules.bypass_budgets == Some(true) => {
            Standing::Goes(Method::Delete, "; its disruption budget is bypassed")
        }
        Some(Refusal::Unreachable(_)) if hard && rules.kill_when_api_unreachable == Some(true) => {
            Standing::Goes(Method::Kill, "; the API server is unreachable")
        }
        Some(Refusal::Budget(message)) => refused(format!("a disruption budget refused: {message}")),
        Some(Refusal::Stuck) if hard => {
            Standing::Goes(Method::Kill, "; it was evicted, and still holds its memory")
        }
        Some(Refusal::Stuck | Refusal::Unkillable) => {
            refused("it was evicted, and has not released its memory".into())
        }
        Some(Refusal::Migrating) => refused("its VM is still migrating".into()),
        Some(Refusal::Denied(message)) => refused(format!("the API server refused: {message}")),
        Some(Refusal::Unreachable(message)) => {
            Standing::BlocksAll(format!("the API server is unreachable: {message}"))
        }
        Some(Refusal::Gone) => Standing::Leaving,
        // For a pod that is already terminating, this caps its grace and has the ledger follow it.
        None => Standing::Goes(Method::Evict, ""),
    }
}

fn choose(ranked: &[Candidate], hard: bool, rules: &Eviction, ledger: &Ledger) -> Verdict {
    let has_offender = ranked.iter().any(|candidate| candidate.offender);
    if !has_offender && !hard {
        return hold(Hold::NoOffender, "no pod is an offender, and the pressure is only soft".into());
    }
    let end = ranked.iter().rposition(|candidate| candidate.offender).map_or(ranked.len(), |last| last + 1);
    let mut passed_over: Vec<PodWarning> = Vec::new();
    let mut first_obstacle: Option<(Hold, String)> = None;
    for candidate in &ranked[..end] {
        let pod = candidate.pod;
        let mut pass = |reason: &str| {
            passed_over.push(PodWarning {
                namespace: pod.namespace.clone(),
                name: pod.name.clone(),
                reason: reason.into(),
            })
        };
        if has_offender && !candidate.offender {
            pass("it is not an offender");
            continue;
        }
        let (kind, why, stop) = match standing(candidate, hard, rules, ledger) {
            Standing::Goes(method, note) => {
                let own_grace = pod.grace_seconds.min(rules.max_grace_seconds).max(HARD_GRACE_SECONDS);
                let grace_seconds = if hard { HARD_GRACE_SECONDS } else { own_grace };
                let victim = Victim {
                    namespace: pod.namespace.clone(),
                    name: pod.name.clone(),
                    uid: pod.uid.clone(),
                    method,
                    grace_seconds,
                };
                let why = if has_offender {
                    "it is the first offender that may go"
                } else {
                    "no pod is an offender, and it is the first that may go"
                };
                return Verdict {
                    action: Action::Evict { victim },
                    reason: format!("{why}{note}"),
                    passed_over,
                };
            }
            Standing::Leaving => {
                return Verdict {
                    action: Action::Wait,
                    reason: format!("{} is already leaving", pod.key()),
                    passed_over,
                };
            }
            // With no offender only the first unprotected pod may go: a refusal does not move on to the next.
            Standing::Stays(kind, why) => (kind, why, !has_offender && kind == Hold::Refused),
            Standing::BlocksAll(why) => (Hold::Refused, why, true),
        };
        pass(&why);
        if first_obstacle.as_ref().is_none_or(|(first, _)| *first == Hold::Protected && kind == Hold::Refused)
        {
            first_obstacle =
                Some((kind, format!("{} stays ({why}), and no other pod may go in its place", pod.key())));
        }
        if stop {
            break;
        }
    }
    let (hold, reason) = first_obstacle.unwrap_or((Hold::NoOffender, "the node has no pods".into()));
    Verdict { action: Action::Hold { hold }, reason, passed_over }
}
