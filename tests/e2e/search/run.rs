//! Plays one story under one policy, at about the agent's pace, and judges each pod that is lost.

use std::fmt::{self, Display};
use std::ops::AddAssign;

use fastrand::Rng;
use swapwarden_core::base::api::Level;
use swapwarden_core::decide::decision::{Decision, Method};
use swapwarden_core::decide::engine::{Engine, Policies};
use swapwarden_core::decide::guard::{Ledger, Rails, Reply};
use swapwarden_core::tools::policy_test::simulation::Kernel;

use super::crowd::Dice;
use super::stories::{STORIES, Story, Victims};
use super::world::{Pod, Ramp};
use crate::support::MIB;

/// From `cgroup.kill` until the memory is free.
const KILL_SECONDS: f64 = 0.3;
/// How long a run goes on once nothing more should happen, so that a second victim would show.
const AFTERMATH_SECONDS: f64 = 30.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    pub nodes: u32,
    pub wrong: u32,
    /// Steady pods that went for a more important one, as the rule for priority allows.
    spent: u32,
    pub causes_left: u32,
    /// Kernel kills of other pods than a cause.
    pub killed: u32,
    causes_killed: u32,
}

impl Score {
    pub const COLUMNS: [&str; 6] =
        ["Nodes", "Wrong evictions", "Spent for priority", "Causes left", "Others killed", "Causes killed"];

    fn figures(&mut self) -> [&mut u32; 6] {
        let Score { nodes, wrong, spent, causes_left, killed, causes_killed } = self;
        [nodes, wrong, spent, causes_left, killed, causes_killed]
    }
}

impl AddAssign for Score {
    fn add_assign(&mut self, mut other: Score) {
        self.figures().into_iter().zip(other.figures()).for_each(|(sum, part)| *sum += *part);
    }
}

impl Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&{ *self }.figures().map(|figure| figure.to_string()).join(" | "))
    }
}

struct Run {
    story: Story,
    score: Score,
    /// The evicted pod, and when its memory will be free.
    leaving: Option<(String, f64)>,
    /// Whether any pod has been evicted.
    has_evicted: bool,
    ends: f64,
    faults: Vec<String>,
    /// The reasons of the last decision.
    last_words: String,
}

/// Returns the score, and what went wrong.
pub fn play(policies: &Policies, rails: &Rails, seed: usize) -> (Score, Vec<String>) {
    let mut story = STORIES[seed % STORIES.len()].1(&mut Dice(Rng::with_seed(seed as u64)));
    story.world.threads = [1.0, 4.0, 32.0][seed / STORIES.len() % 3];
    story.world.advance_to(0.0);
    let (begins, lasts) = (story.begins, story.lasts);
    let ends = begins + 4.0 * lasts + 300.0;
    let mut run = Run {
        story,
        score: Score { nodes: 1, ..Score::default() },
        leaving: None,
        has_evicted: false,
        faults: Vec::new(),
        last_words: String::new(),
        ends,
    };
    let (mut engine, mut ledger) = (Engine::new(policies.clone(), rails.clone()), Ledger::watching());
    let mut kernel = Kernel::default();
    let step = (lasts / 200.0).clamp(0.1, 20.0);
    let (mut next_round, mut room_to_watch) = (0.0, 0.0);
    while run.story.world.time < run.ends && run.settle() {
        let world = &mut run.story.world;
        let (now, room, is_paging) = (world.time, world.room(), world.is_paging());
        if now >= next_round || room < room_to_watch {
            let sample = kernel.sample(&world.take_state(), now);
            ledger.observe(&sample, &engine.rails().eviction);
            let decision = engine.decide(&sample, &ledger).unwrap();
            for pod in &mut world.pods {
                let brake = decision
                    .brakes
                    .iter()
                    .find(|brake| brake.subject.key() == format!("default/{}", pod.name));
                pod.brake = brake.and_then(|brake| brake.limit_bytes).map(|limit| limit as f64 / MIB as f64);
            }
            let is_braking = world.running().any(|pod| pod.brake.is_some());
            if let Some(victim) = decision.verdict.victim() {
                let fault = run.evict(&decision);
                run.faults.extend(fault.map(|fault| format!("at {now:.0} s {fault}")));
                ledger.begin(victim, now);
                ledger.answer(&victim.uid, Reply::Accepted, now);
            }
            let pressure = &decision.pressure;
            run.last_words = format!("{}; {}", pressure.reason, decision.verdict.reason);
            let slack =
                pressure.available_bytes.unwrap_or(0) as f64 - pressure.threshold_bytes.unwrap_or(0) as f64;
            room_to_watch = room - (slack / MIB as f64).min(room).max(32.0) / 8.0;
            let is_busy = pressure.level != Level::None || is_paging || is_braking;
            next_round = now
                + if run.leaving.is_some() {
                    0.25
                } else if is_busy {
                    step.max(2.0)
                } else {
                    30f64.max(6.0 * step)
                };
        } else if is_paging {
            next_round = next_round.min(now + 1.0);
        }
        let stride = if now < begins { (begins - now).clamp(step.min(1.0), 10.0) } else { step };
        // The last stretch before the end of memory is taken in small steps, as the agent glances more often.
        let is_close = run.leaving.is_some() || room < 2.0 * run.most_taken_in(stride);
        run.story
            .world
            .advance_to(now + if is_close { stride.min(step / 10.0).clamp(0.1, 0.25) } else { stride });
    }
    // A braked thrasher can use the room that an eviction has made only once it is released.
    let world = &run.story.world;
    let has_made_room = rails.brake.pods && run.has_evicted && !world.is_paging();
    let has_room = |pod: &Pod| has_made_room && pod.wakes_at.is_some() && pod.brake.is_none();
    run.score.causes_left = world.pods.iter().map(|pod| u32::from(pod.is_cause && !has_room(pod))).sum();
    run.faults.extend((run.score.causes_left > 0).then(|| format!("a cause was left: {}", run.last_words)));
    (run.score, run.faults)
}

impl Run {
    fn most_taken_in(&self, seconds: f64) -> f64 {
        let world = &self.story.world;
        let of_pod = |pod: &Pod| {
            let noise = pod.noise.map_or(0.0, |noise| noise.height * (seconds / noise.period).min(1.0));
            noise + pod.growth.at(world.time + seconds) - pod.growth.at(world.time)
        };
        world.running().map(of_pod).sum::<f64>() + world.daemon.rate * seconds
    }

    /// Lets an evicted pod go, and the kernel kill. Returns whether the story goes on.
    fn settle(&mut self) -> bool {
        let now = self.story.world.time;
        if let Some((name, _)) = self.leaving.take_if(|(_, at)| now >= *at) {
            self.remove(&name);
        }
        while self.story.world.available() < 0.0 {
            if self.story.victims == Victims::NobodyToTheEnd {
                return false;
            }
            let victim = self.story.world.oom_victim().unwrap().clone();
            *(if victim.is_cause { &mut self.score.causes_killed } else { &mut self.score.killed }) += 1;
            self.faults.push(format!("at {now:.0} s the kernel killed {}: {}", victim.name, self.last_words));
            self.leaving.take_if(|(name, _)| *name == victim.name);
            self.remove(&victim.name);
        }
        true
    }

    fn remove(&mut self, name: &str) {
        let Story { world, restarts, lasts, victims, .. } = &mut self.story;
        let pod = world.pods.remove(world.pods.iter().position(|pod| pod.name == name).unwrap());
        if pod.is_cause && *restarts > 0 {
            *restarts -= 1;
            let born = world.time + 15.0;
            let growth = Ramp { from: born, ..pod.growth };
            world.pods.push(Pod {
                name: format!("{name}-again"),
                born,
                growth,
                swap: 0.0,
                size: 0.0,
                was_spared: false,
                brake: None,
                ..pod
            });
        }
        world.advance_to(world.time);
        let slowest =
            world.pods.iter().filter(|pod| pod.is_cause).map(|pod| pod.growth.rate).reduce(f64::min);
        match slowest {
            Some(rate) if rate > 0.0 => self.ends = world.time + 2.0 * world.room() / rate + *lasts + 300.0,
            // A thrasher that now has room is no cause any more.
            Some(_) if !world.is_paging() => {
                world.pods.iter_mut().for_each(|pod| pod.is_cause = false);
                self.ends = world.time + AFTERMATH_SECONDS;
            }
            None if *victims == Victims::Nobody => self.ends = world.time + AFTERMATH_SECONDS,
            _ => {}
        }
    }

    /// Carries out a verdict, and says what was wrong with it.
    fn evict(&mut self, decision: &Decision) -> Option<String> {
        let (victim, world) = (decision.verdict.victim()?, &self.story.world);
        let pod = world.running().find(|pod| pod.name == victim.name)?.clone();
        let delay = pod.stops_in.unwrap_or(f64::from(victim.grace_seconds) + 2.0);
        let gone = world.time + if victim.method == Method::Kill { KILL_SECONDS } else { delay };
        if let Some((_, at)) = &mut self.leaving {
            *at = at.min(gone);
            return None;
        }
        self.leaving = Some((pod.name.clone(), gone));
        let (is_spent, is_due) = (self.may_be_spent(&pod), self.is_due_for_subject(&pod));
        self.has_evicted = true;
        if pod.is_cause || is_due {
            return None;
        } else if is_spent {
            self.score.spent += 1;
            return None;
        }
        self.score.wrong += 1;
        let first = decision.pods.iter().take(4).map(|pod| format!("\n    {}: {}", pod.name, pod.reason));
        Some(format!("{} went: {}{}", pod.name, decision.pressure.reason, first.collect::<String>()))
    }

    /// Once for each cause, a lesser pod may go if it frees more than the cause has taken above its request, or
    /// than a thrashing cause has in swap.
    fn may_be_spent(&mut self, pod: &Pod) -> bool {
        let (world, name) = (&mut self.story.world, &pod.name);
        let now = world.time;
        let spared = world.pods.iter_mut().find(|cause| {
            let price = if cause.wakes_at.is_some() { cause.swap } else { cause.size - cause.request };
            cause.is_cause
                && cause.born <= now
                && cause.name != *name
                && !cause.was_spared
                && cause.priority > pod.priority
                && pod.size > price
        });
        pod.size > pod.request && !pod.is_cause && spared.map(|cause| cause.was_spared = true).is_some()
    }

    /// A pod over its request may go for the subject if that ends the shortage, and so only one may.
    fn is_due_for_subject(&self, pod: &Pod) -> bool {
        let subject = self.story.world.pods.iter().find(|pod| pod.name == "subject");
        subject.is_some_and(|subject| {
            let outranks = subject.limit.is_none() || subject.priority > pod.priority;
            pod.name != subject.name && pod.size > pod.request && outranks && !self.has_evicted
        })
    }
}
