//! Replays a recording, as `swapwarden replay` does.

use playground_model::request::Question;
use playground_model::view::{Stance, Timeline, Track};
use playground_runner::Panel;
use swapwarden_core::decide::config::Mode;
use swapwarden_core::decide::decision::Action;
use swapwarden_core::decide::engine::Engine;
use swapwarden_core::tools::recording::Recording;
use swapwarden_core::tools::replay::{self, Contender, Event, FirstAction, Replay};

use crate::courses::courses;
use crate::open::recorded_config;

pub fn replay(recording: &Recording, question: &Question) -> Result<Timeline, String> {
    let (header, first_round) = recording.first()?;
    let mut panel = Panel::new(&question.setup, &first_round.sample)?;
    let has_its_config =
        question.setup.config.as_ref().is_none_or(|config| *config == recorded_config(&header));
    if has_its_config {
        panel.rails = header.rails();
    }
    let mut notes = Vec::new();
    let engines = question.policies.iter().map(|name| panel.engine(name));
    let engines: Vec<Engine> =
        engines.filter_map(|engine| engine.map_err(|cause| notes.push(cause)).ok()).collect();
    // Untouched, the settings follow the agent's through a reload.
    let as_recorded = has_its_config && question.setup.settings == header.settings;
    let contenders = engines.into_iter().map(|engine| match as_recorded {
        true => Contender::as_recorded(engine, Vec::new()),
        false => Contender::as_configured(engine),
    });
    let Replay { agent, policies, timeline, cut_off, missing_rounds, .. } =
        replay::replay(recording, contenders.collect())?;
    if cut_off {
        notes.push("the recording is cut off: it opens up to its last whole sample".into());
    }
    if missing_rounds > 0 {
        notes.push(format!("the recorder dropped {missing_rounds} rounds rather than delay the agent"));
    }
    if timeline.iter().any(|moment| !moment.agent.brakes.is_empty()) {
        notes.push("every policy sees the node as the agent's brakes left it".into());
    }
    let first = |action: Option<FirstAction>| action.map(|action| (action.seconds, action.reason));
    let leading = panel.leading(&question.files).unwrap_or_default();
    let tracks = policies.into_iter().enumerate().map(|(index, outcome)| {
        let has_brakes = question.has_brakes(&outcome.policy, &leading);
        let stances = timeline.iter().map(|moment| Some(stance(moment.policies.get(index)?, has_brakes)));
        Track {
            policy: outcome.policy,
            stances: stances.collect(),
            first_action: first(outcome.first_action),
            diverges_at: outcome.diverges_at_seconds,
        }
    });
    let (courses, steady_pods) = courses(recording)?;
    Ok(Timeline {
        courses,
        steady_pods,
        rounds: timeline
            .iter()
            .map(|moment| (moment.seconds, moment.events.iter().map(Event::to_string).collect()))
            .collect(),
        is_enforced: agent.mode == Mode::Enforce,
        agent: Track {
            policy: agent.policy,
            stances: timeline.iter().map(|moment| Some(stance(&moment.agent, true))).collect(),
            first_action: first(agent.first_action),
            diverges_at: None,
        },
        tracks: tracks.collect(),
        notes,
    })
}

fn stance(stance: &replay::Stance, has_brakes: bool) -> Stance {
    Stance {
        level: stance.level,
        available: stance.available_bytes,
        brakes: if has_brakes { stance.brakes.clone() } else { Default::default() },
        account: stance.account.clone(),
        act: (&stance.action).into(),
        victim: if let Action::Evict { victim } = &stance.action { Some(victim.key()) } else { None },
    }
}
