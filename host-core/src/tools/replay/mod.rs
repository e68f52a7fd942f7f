//! Runs policies over a recording, beside what really happened. Its serialised form is the JSON that
//! users rely on: only add to it.

mod contender;
mod events;
mod post_mortem;

use std::collections::BTreeMap;

pub use contender::Contender;
pub use events::Event;
pub use post_mortem::{Footprint, RunnerUp};
use serde::Serialize;

use crate::base::api::{Cause, Level};
use crate::decide::account::Account;
use crate::decide::config::Mode;
use crate::decide::decision::{Action, Decision, PodWarning, Victim};
use crate::node::sample::Sample;
use crate::tools::recording::{Decided, Header, Recording, Round};

/// More samples than the rates' window ever spans.
const LONGEST_LEAD_IN: usize = 64;

/// A recording, replayed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    /// The node's name.
    pub node: Option<String>,
    /// The recording's end is missing.
    pub cut_off: bool,
    /// Rounds that only supplied history: the first few, and those after a gap.
    pub lead_in_rounds: usize,
    /// Rounds that the recorder dropped.
    pub missing_rounds: u64,
    /// The agent that made the recording.
    pub agent: Agent,
    /// Each policy's result.
    pub policies: Vec<Outcome>,
    /// The pod that the timeline follows: the agent's first victim or, with none, the first that a policy has.
    pub victim: Option<Victim>,
    /// Every round, in order.
    pub timeline: Vec<Moment>,
}

/// The agent, as it was set up in the first round.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    /// Its policy's name.
    pub policy: String,
    /// Whether it acted.
    pub mode: Mode,
    /// Its first eviction or, with none, its first hold.
    pub first_action: Option<FirstAction>,
}

/// What one policy makes of the recording.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// Its name.
    pub policy: String,
    /// It is the very file that the agent ran.
    pub same_as_agent: bool,
    /// Its first eviction or, with none, its first hold.
    pub first_action: Option<FirstAction>,
    /// The time of the first round in which it evicts otherwise than really happened. Later samples are
    /// not this policy's future.
    pub diverges_at_seconds: Option<f64>,
    /// How many rounds it decided.
    pub rounds: usize,
    /// In how many it decided exactly as the agent did: pressure, action, ranking and swap limits.
    pub matching_rounds: usize,
}

/// An eviction or a hold.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FirstAction {
    /// When, from the start of the recording.
    pub seconds: f64,
    /// Unix seconds.
    pub unix_time: Option<f64>,
    /// What.
    #[serde(flatten)]
    pub action: Action,
    /// Why.
    pub reason: String,
    /// The pods that came earlier in the ranking, each with why it stays.
    pub passed_over: Vec<PodWarning>,
    /// The pods that came next after the victim.
    pub runners_up: Vec<RunnerUp>,
}

/// One round.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Moment {
    /// From the start of the recording.
    pub seconds: f64,
    /// Unix seconds.
    pub unix_time: Option<f64>,
    /// What happened on the node since the round before.
    pub events: Vec<Event>,
    /// The memory of the replay's `victim`, while it is on the node.
    pub victim: Option<Footprint>,
    /// What the agent decided.
    pub agent: Stance,
    /// What each policy decides; empty in a lead-in round.
    pub policies: Vec<Stance>,
}

/// One decision, in short.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stance {
    /// How short memory is.
    pub level: Level,
    /// The signal that fired or, on a calm node, the main one.
    pub signal: String,
    /// Who is to blame; `None` on a calm node.
    pub cause: Option<Cause>,
    /// The headroom by that signal.
    pub available_bytes: Option<i64>,
    /// What happens.
    #[serde(flatten)]
    pub action: Action,
    /// The limit of each brake, by a pod's `namespace/name` or a daemon's cgroup.
    pub brakes: BTreeMap<String, u64>,
    /// Whom it charges. A recording does not keep the agent's.
    #[serde(skip)]
    pub account: Option<Account>,
}

impl From<Decided> for Stance {
    fn from(Decided { level, signal, cause, available_bytes, action, brakes, .. }: Decided) -> Stance {
        Stance { level, signal, cause, available_bytes, action, brakes, account: None }
    }
}

/// Replays a recording. Each policy sees the agent's own samples and the evictions that were under way.
pub fn replay(recording: &Recording, mut contenders: Vec<Contender>) -> Result<Replay, String> {
    let (header, first) = recording.first()?;
    let outcomes = contenders.iter().map(|contender| Outcome {
        policy: contender.name().into(),
        same_as_agent: contender.is_file_of(&header),
        first_action: None,
        diverges_at_seconds: None,
        rounds: 0,
        matching_rounds: 0,
    });
    let mut replay = Replay {
        node: first.sample.node.name.clone(),
        cut_off: recording.is_cut_off(),
        lead_in_rounds: 0,
        missing_rounds: 0,
        agent: Agent { policy: header.policy.clone(), mode: header.mode, first_action: None },
        policies: outcomes.collect(),
        victim: None,
        timeline: Vec::new(),
    };
    // While the engines lack the agent's history, the samples that will supply it.
    let mut lead_in: Option<Vec<Sample>> = Some(Vec::new());
    let mut previous: Option<Round> = None;
    for next in recording.rounds() {
        let (header, round) = next?;
        if let Some(previous) = &previous {
            let step = round.number.checked_sub(previous.number).filter(|&step| step > 0);
            let step =
                step.ok_or_else(|| format!("round {} comes after round {}", round.number, previous.number))?;
            if step > 1 {
                replay.missing_rounds += step - 1;
                lead_in = Some(Vec::new());
            }
        }
        contenders.iter_mut().try_for_each(|contender| contender.follow(&header))?;
        lead_in.take_if(|earlier| contenders.iter_mut().all(|one| one.resume(&header, &round, earlier)));

        let seconds = ((round.sample.clock - first.sample.clock) * 1000.0).round() / 1000.0;
        note_action(&mut replay.agent.first_action, seconds, &round.decided, None, &round.sample);
        let mut policies = Vec::new();
        if let Some(earlier) = &mut lead_in {
            earlier.drain(..earlier.len().saturating_sub(LONGEST_LEAD_IN));
            earlier.push(round.sample.clone());
            contenders.iter_mut().for_each(|contender| contender.watch(&round));
            replay.lead_in_rounds += 1;
        } else {
            for (contender, outcome) in contenders.iter_mut().zip(&mut replay.policies) {
                let decision =
                    contender.decide(&header, &round).map_err(|fault| format!("at {seconds} s: {fault}"))?;
                let decided = Decided::new(&decision, &round.sample);
                note_action(&mut outcome.first_action, seconds, &decided, Some(&decision), &round.sample);
                outcome.note(seconds, &decided, &header, &round.decided);
                policies.push(Stance { account: Account::of(&decision), ..decided.into() });
            }
        }
        replay.timeline.push(Moment {
            seconds,
            unix_time: round.sample.unix_time,
            events: previous.as_ref().map(|previous| events::between(previous, &round)).unwrap_or_default(),
            victim: None,
            agent: round.decided.clone().into(),
            policies,
        });
        previous = Some(round);
    }
    follow_victim(&mut replay, recording)?;
    Ok(replay)
}

/// A second pass, since the victim is known only at the end of the first.
fn follow_victim(replay: &mut Replay, recording: &Recording) -> Result<(), String> {
    let firsts =
        [&replay.agent.first_action].into_iter().chain(replay.policies.iter().map(|one| &one.first_action));
    replay.victim = firsts.flatten().find_map(|first| match &first.action {
        Action::Evict { victim } => Some(victim.clone()),
        _ => None,
    });
    let Some(victim) = &replay.victim else { return Ok(()) };
    for (moment, next) in replay.timeline.iter_mut().zip(recording.rounds()) {
        moment.victim = next?.1.sample.pods.iter().find(|pod| pod.info.uid == victim.uid).map(Footprint::of);
    }
    Ok(())
}

impl Outcome {
    fn note(&mut self, seconds: f64, decided: &Decided, header: &Header, agent: &Decided) {
        self.rounds += 1;
        self.matching_rounds += usize::from(decided.agrees_with(agent));
        let evicted = victim_uid(&agent.action).filter(|_| header.mode == Mode::Enforce);
        if victim_uid(&decided.action) != evicted {
            self.diverges_at_seconds.get_or_insert(seconds);
        }
    }
}

fn victim_uid(action: &Action) -> Option<&str> {
    match action {
        Action::Evict { victim } => Some(&victim.uid),
        _ => None,
    }
}

fn note_action(
    first: &mut Option<FirstAction>,
    seconds: f64,
    decided: &Decided,
    decision: Option<&Decision>,
    sample: &Sample,
) {
    let replaces = match decided.action {
        Action::Evict { .. } => first.as_ref().is_none_or(|first| victim_uid(&first.action).is_none()),
        Action::Hold { .. } => first.is_none(),
        Action::None | Action::Wait => false,
    };
    if replaces {
        let Decided { action, reason, passed_over, .. } = decided.clone();
        let runners_up = post_mortem::runners_up(decided, decision, sample);
        *first = Some(FirstAction {
            seconds,
            unix_time: sample.unix_time,
            action,
            reason,
            passed_over,
            runners_up,
        });
    }
}
