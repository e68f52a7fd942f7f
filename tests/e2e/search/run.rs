//! Plays one story under one policy, to its end and through the kernel's kills.

use swapwarden_core::decide::decision::{Decision, Method};
use swapwarden_core::decide::engine::Policies;
use swapwarden_core::decide::guard::{Rails, Refusal, Reply};

use super::agent::Agent;
use super::judge::{Score, is_cause_left};
use super::stories::Story;
use super::world::{PROTECTED, Pod, Ramp};

/// From `cgroup.kill` until the memory is free.
const KILL_SECONDS: f64 = 0.3;
/// How long a run goes on once nothing more should happen, so that a second victim would show.
const AFTERMATH_SECONDS: f64 = 60.0;
/// A cause is left if the node stays short for this long, and twice the story's length, with nothing done about it.
const PATIENCE_SECONDS: f64 = 300.0;

struct Run {
    story: Story,
    agent: Agent,
    score: Score,
    /// The evicted pods, and when the memory of each will be free.
    leaving: Vec<(String, f64)>,
    /// When a pod last went.
    changed: f64,
    faults: Vec<String>,
    /// The reasons of the last decision.
    last_words: String,
}

/// Returns the score, and what went wrong.
pub fn play(policies: &Policies, rails: &Rails, story: Story) -> (Score, Vec<String>) {
    let mut rails = rails.clone();
    rails.protect.pods.push(serde_json::from_value(PROTECTED.into()).unwrap());
    rails.offload.pods.extend(story.offloads.then(|| serde_json::from_value("!none".into()).unwrap()));
    let step = (story.lasts / 100.0).clamp(0.1, 20.0);
    let mut run = Run {
        story,
        agent: Agent::new(policies, rails, step),
        score: Score { nodes: 1, ..Score::default() },
        leaving: Vec::new(),
        changed: 0.0,
        faults: Vec::new(),
        last_words: String::new(),
    };
    while run.settle() {
        let Story { world, restart, begins, .. } = &mut run.story;
        let (now, begins) = (world.time, *begins);
        if let Some(restart) = restart.take_if(|restart| now >= restart.at) {
            run.agent.restart(world, restart);
        }
        if let Some(decision) = run.agent.look(world) {
            run.evict(&decision);
            run.last_words = format!("{}; {}", decision.pressure.reason, decision.verdict.reason);
            if std::env::var_os("SEARCH_TRACE").is_some() {
                println!("{now:.1} s, {:?}: {}", decision.pressure.level, run.last_words);
                for brake in decision.brakes.iter().filter(|brake| brake.limit_bytes.is_some()) {
                    println!("    {}: {}", brake.subject.key(), brake.reason);
                }
            }
        }
        let stride = if now < begins { (begins - now).clamp(step.min(1.0), 5.0) } else { step };
        // The last stretch before the end of memory is taken in small steps, as the agent glances more often.
        let is_close = !run.leaving.is_empty() || run.story.world.room() < 8.0 * run.most_taken_in(stride);
        run.story.world.advance_to(now + if is_close { (step / 10.0).clamp(0.1, 0.25) } else { stride });
    }
    (run.score, run.faults)
}

impl Run {
    fn most_taken_in(&self, seconds: f64) -> f64 {
        let world = &self.story.world;
        let of_ramp = |ramp: Ramp| ramp.at(world.time + seconds) - ramp.at(world.time);
        let noise =
            |pod: &Pod| pod.noise.map_or(0.0, |noise| noise.height * (seconds / noise.period).min(1.0));
        world.pods.iter().map(|pod| noise(pod) + of_ramp(pod.growth)).sum::<f64>() + of_ramp(world.daemon)
    }

    /// Lets evicted pods go, and the kernel kill. Returns whether the story goes on.
    fn settle(&mut self) -> bool {
        let now = self.story.world.time;
        for pod in &mut self.story.world.pods {
            pod.is_evicted = self.leaving.iter().any(|(name, _)| *name == pod.name);
        }
        while let Some((name, _)) = self.leaving.iter().find(|(_, at)| now >= *at).cloned() {
            self.remove(&name);
        }
        while let Some(victim) = self.story.world.oom_victim().cloned() {
            // A pod that is being evicted has been judged already.
            if victim.is_cause || !victim.is_evicted {
                self.score.kernel_killed(&victim);
                let fault =
                    || format!("at {now:.0} s the kernel killed {}: {}", victim.name, self.last_words);
                self.faults.extend((!victim.is_cause).then(fault));
            }
            self.remove(&victim.name);
        }
        let Story { world, stops, lasts, .. } = &mut self.story;
        if now >= *stops {
            let ramps = world.pods.iter_mut().filter(|pod| pod.is_cause).map(|pod| &mut pod.growth);
            ramps.chain([&mut world.daemon]).for_each(|ramp| ramp.most = ramp.at(now));
        }
        let quiet = now - self.changed.max(*stops);
        if !is_cause_left(world) {
            return self.score.lost == 0 && (quiet < AFTERMATH_SECONDS || !self.leaving.is_empty());
        } else if quiet > PATIENCE_SECONDS + 2.0 * lasts.min(PATIENCE_SECONDS) {
            self.score.causes_left = 1;
            self.faults.push(format!("a cause was left: {}", self.last_words));
        }
        self.score.lost + self.score.causes_left == 0
    }

    fn remove(&mut self, name: &str) {
        let Story { world, comebacks, .. } = &mut self.story;
        let pod = world.pods.remove(world.pods.iter().position(|pod| pod.name == name).unwrap());
        if pod.is_cause && *comebacks > 0 {
            *comebacks -= 1;
            let born = world.time + 15.0;
            let (name, growth) = (format!("{name}-again"), Ramp { from: born, ..pod.growth });
            // No pod has all its memory from its first moment.
            let (request, limit) =
                ((pod.request - pod.base).max(0.0), pod.limit.map(|limit| limit - pod.base));
            let fresh = Pod { name, born, growth, request, limit, base: 1.0, hot: 1.0, noise: None, ..pod };
            let fresh = Pod { is_evicted: false, ..fresh };
            world.pods.push(Pod { swap: 0.0, size: 0.0, brake: None, cap: None, is_frozen: false, ..fresh });
        }
        world.advance_to(world.time);
        self.leaving.retain(|(leaving, _)| leaving != name);
        self.changed = world.time;
    }

    /// Carries out a verdict, as the API server and the kubelet would.
    fn evict(&mut self, decision: &Decision) -> Option<()> {
        let (victim, world) = (decision.verdict.victim()?, &self.story.world);
        let (pod, now) = (world.running().find(|pod| pod.name == victim.name)?, world.time);
        let is_refused = now < pod.shielded_until;
        let reply =
            if is_refused { Reply::Refused(Refusal::Budget("as planted".into())) } else { Reply::Accepted };
        self.agent.ledger.begin(victim, now);
        self.agent.ledger.answer(&victim.uid, reply, now);
        let delay = pod.stops_in.unwrap_or(f64::from(victim.grace_seconds) + 2.0);
        let gone = now + if victim.method == Method::Kill { KILL_SECONDS } else { delay };
        if let Some((_, at)) = self.leaving.iter_mut().find(|(name, _)| *name == pod.name) {
            *at = at.min(gone);
        } else if !is_refused {
            self.leaving.push((pod.name.clone(), gone));
            if !self.score.evicted(world, pod) {
                let first =
                    decision.pods.iter().take(3).map(|pod| format!("\n    {}: {}", pod.name, pod.reason));
                let (name, why) = (&pod.name, &decision.pressure.reason);
                self.faults.push(format!("at {now:.0} s {name} went: {why}{}", first.collect::<String>()));
            }
        }
        Some(())
    }
}
