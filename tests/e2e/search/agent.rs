//! The agent's part in a story: the real engine, guard rails and history, at no more than the agent's pace.

use swapwarden_core::base::api::Level;
use swapwarden_core::decide::decision::Decision;
use swapwarden_core::decide::engine::{Engine, Policies};
use swapwarden_core::decide::guard::{Ledger, Rails};
use swapwarden_core::decide::remembered::{Moment, Remembered};
use swapwarden_core::tools::policy_test::simulation::Kernel;

use super::stories::Restart;
use super::world::{DAEMON, World};
use crate::support::MIB;

const TAINT_SECONDS: f64 = 10.0;

pub struct Agent {
    engine: Engine,
    pub ledger: Ledger,
    kernel: Kernel,
    saved: Option<(f64, Remembered)>,
    is_short: bool,
    /// The next round is due at this time, or when the node's room falls below `room_to_watch`.
    next_round: f64,
    room_to_watch: f64,
    starts_at: f64,
    /// The time that the story takes from one look to the next.
    step: f64,
}

fn moment(clock: f64) -> Moment {
    Moment { boot: String::new(), clock, unix_time: clock }
}

fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / MIB as f64
}

impl Agent {
    pub fn new(policies: &Policies, rails: Rails, step: f64) -> Agent {
        Agent {
            engine: Engine::new(policies.clone(), rails),
            ledger: Ledger::watching(),
            kernel: Kernel::default(),
            saved: None,
            is_short: false,
            next_round: 0.0,
            room_to_watch: 0.0,
            starts_at: 0.0,
            step,
        }
    }

    pub fn restart(&mut self, world: &World, Restart { down_seconds, is_killed, .. }: Restart) {
        let last = Remembered::new(&self.engine, &self.ledger, moment(world.time));
        let saved = self.saved.take().filter(|_| is_killed).map_or(last, |(_, saved)| saved);
        self.starts_at = world.time + down_seconds;
        self.engine = Engine::new(self.engine.policies().clone(), self.engine.rails().clone());
        let stored = Remembered::read(&serde_json::to_vec(&saved).unwrap()).unwrap();
        self.ledger = stored.restore(&mut self.engine, &moment(self.starts_at));
        self.next_round = 0.0;
    }

    /// Decides, brakes and offloads, if a round is due.
    pub fn look(&mut self, world: &mut World) -> Option<Decision> {
        let (now, room, is_paging) = (world.time, world.room(), world.is_paging());
        if now < self.starts_at || (now < self.next_round && room >= self.room_to_watch) {
            self.next_round = self.next_round.min(now + if is_paging { 1.0 } else { f64::INFINITY });
            return None;
        }
        let sample = self.kernel.sample(&world.take_state(), now);
        self.ledger.started_at.get_or_insert(now);
        self.ledger.observe(&sample, &self.engine.rails().eviction);
        let decision = self.engine.decide(&sample, &self.ledger).unwrap();
        apply_remedies(world, &decision);

        let pressure = &decision.pressure;
        self.is_short = pressure.level != Level::None || !decision.brakes.is_empty();
        if self.saved.as_ref().is_none_or(|(at, _)| now - at >= Remembered::saved_every(self.is_short)) {
            self.saved = Some((now, Remembered::new(&self.engine, &self.ledger, moment(now))));
        }
        let slack =
            pressure.available_bytes.unwrap_or(0) as f64 - pressure.threshold_bytes.unwrap_or(0) as f64;
        self.room_to_watch = room - (slack / MIB as f64).min(room).max(64.0) / 8.0;
        self.next_round = now
            + match pressure.level {
                Level::Hard if self.ledger.in_flight.is_some() || decision.verdict.victim().is_some() => 0.5,
                _ if self.is_short || is_paging => self.step.max(2.0),
                _ => 30f64.max(6.0 * self.step),
            };
        if decision.keeps_pods_out() {
            // Only a later round can take the taint off.
            world.taint(self.next_round.max(now + TAINT_SECONDS));
        }
        Some(decision)
    }
}

fn apply_remedies(world: &mut World, decision: &Decision) {
    let brake = |key: String| {
        let brake = decision.brakes.iter().find(|one| one.subject.key() == key);
        brake.map_or((None, None, false), |one| {
            (one.limit_bytes.map(mebibytes), one.cap_bytes.map(mebibytes), one.freeze)
        })
    };
    (world.daemon_brake, world.daemon_cap, _) = brake(format!("system.slice/{DAEMON}"));
    for pod in world.pods.iter_mut().filter(|pod| pod.brake.is_some() || !decision.brakes.is_empty()) {
        (pod.brake, pod.cap, pod.is_frozen) = brake(format!("default/{}", pod.name));
    }
    for step in decision.offload.iter().flat_map(|offload| &offload.pods).filter(|step| step.bytes > 0) {
        world.offload(&step.name, mebibytes(step.bytes));
    }
}
