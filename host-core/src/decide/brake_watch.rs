//! Follows the brakes that samples show: since when each has bitten, and whether its time is up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::guard::{Brakeable, brakeables};
use super::rates;
use crate::base::api::{BrakeOrder, Context, Daemon, Extras, Snapshot, Subject};
use crate::decide::config::Brake;
use crate::node::readings::BrakeReading;
use crate::node::sample::Sample;

/// A brake that bites again after this long a rest begins a new run.
const BREAK_SECONDS: f64 = 60.0;
/// A cgroup that holds this little less than its limit has next to no page cache left to give.
const SLACK_BYTES: u64 = 32 << 20;
/// A smaller gain is the noise of a steady program.
const GAIN_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Watched {
    hits: u64,
    first_bite: Option<f64>,
    /// Or when it was first seen.
    last_bite: f64,
    /// Its RAM and swap at that time.
    committed: u64,
    /// When it was last set.
    set_at: f64,
    is_released: bool,
    most_held: u64,
    /// It was in force before a policy was first asked for brakes.
    is_inherited: bool,
}

impl Watched {
    fn observe(&mut self, brake: BrakeReading, held: u64, committed: u64, now: f64) {
        if std::mem::take(&mut self.is_released) {
            (self.hits, self.committed, self.set_at) = (brake.hits, committed, now);
        }
        // Page cache runs into the limit too, and is simply dropped.
        let presses = held.saturating_add(SLACK_BYTES) >= brake.limit
            || committed.saturating_sub(self.committed) >= GAIN_BYTES;
        if brake.frozen || (brake.hits > self.hits && presses) {
            self.first_bite.get_or_insert(now);
            (self.last_bite, self.committed) = (now, committed);
        }
        self.first_bite.take_if(|_| now - self.last_bite > BREAK_SECONDS);
        (self.hits, self.most_held) = (brake.hits, self.most_held.max(held));
    }
}

/// By a pod's UID or a daemon's cgroup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BrakeWatch {
    braked: BTreeMap<String, Watched>,
    /// Until when each may not be braked again.
    resting: BTreeMap<String, f64>,
    asked_at: Option<f64>,
    carry: Extras,
}

impl BrakeWatch {
    pub fn observe(&mut self, sample: &Sample, rules: &Brake) {
        let (now, longest) = (sample.clock, f64::from(rules.max_seconds));
        let mut before = std::mem::take(&mut self.braked);
        self.resting.retain(|_, until| now < *until);
        for one in brakeables(sample, &[]) {
            let figures = one.counters.and_then(|all| Some((all.brake?, all.held()?, all.committed()?)));
            let Some((brake, held, committed)) = figures else { continue };
            let key = one.subject.identity();
            let is_inherited = self.asked_at.is_none();
            let fresh = Watched { last_bite: now, is_released: true, is_inherited, ..Watched::default() };
            let mut watched = before.remove(&key).unwrap_or(fresh);
            watched.observe(brake, held, committed, now);
            if watched.first_bite.is_some_and(|first| now - first >= longest) {
                self.resting.insert(key.clone(), now + longest);
            }
            self.braked.insert(key, watched);
        }
        // A brake that comes and goes must run into its time limit too.
        before.retain(|key, one| now - one.last_bite <= BREAK_SECONDS && !self.resting.contains_key(key));
        self.braked.extend(before.into_iter().map(|(key, one)| (key, Watched { is_released: true, ..one })));
    }

    /// Each brake in force, as a policy reads it.
    fn readings(&self, sample: &Sample) -> impl Iterator<Item = (Subject, Extras)> {
        brakeables(sample, &[]).into_iter().filter_map(|one| {
            let (watched, brake) = (self.braked.get(&one.subject.identity())?, one.counters?.brake?);
            let readings = [
                ("brake-bytes", Some(brake.limit as f64)),
                ("brake-biting-seconds", watched.first_bite.map(|first| sample.clock - first)),
                ("brake-idle-seconds", Some(sample.clock - watched.last_bite.max(watched.set_at))),
                ("brake-frozen", brake.frozen.then_some(1.0)),
                ("brake-inherited", watched.is_inherited.then_some(1.0)),
            ];
            Some((
                one.id,
                readings.into_iter().filter_map(|(name, figure)| Some((name.into(), figure?))).collect(),
            ))
        })
    }

    pub fn annotate(&self, sample: &Sample, snapshot: &mut Snapshot) {
        for (subject, readings) in self.readings(sample) {
            if let Subject::Pod(id) = subject {
                snapshot.pods[id as usize].extras.extend(readings);
            }
        }
    }

    /// What the question `brakes` is given.
    pub fn context(&self, sample: &Sample, before: Option<&Sample>) -> Context {
        let readings: Vec<(Subject, Extras)> = self.readings(sample).collect();
        let daemons = (0..).zip(&sample.machine.daemons).map(|(id, (cgroup, counters))| {
            let earlier = before
                .and_then(|before| Some((before.machine.daemons.get(cgroup)?, sample.clock - before.clock)));
            let own = readings.iter().find(|(subject, _)| *subject == Subject::Daemon(id));
            Daemon {
                id,
                cgroup: cgroup.clone(),
                usage: rates::usage(counters, earlier, sample.page_size()),
                extras: own.map(|(_, extras)| extras.clone()).unwrap_or_default(),
            }
        });
        let elapsed_seconds = self.asked_at.map(|asked| (sample.clock - asked).max(0.0));
        Context { daemons: daemons.collect(), elapsed_seconds, carry: self.carry.clone() }
    }

    pub fn note_answer(&mut self, carry: Extras, now: f64) {
        (self.carry, self.asked_at) = (carry, Some(now));
    }

    /// Those that the guard rails have to decide on, each with its history.
    pub fn candidates<'a>(&self, sample: &'a Sample, orders: &[BrakeOrder]) -> Vec<Brakeable<'a>> {
        let mut candidates = brakeables(sample, orders);
        for one in &mut candidates {
            let key = one.subject.identity();
            one.is_resting = self.resting.contains_key(&key);
            if let Some(watched) = self.braked.get(&key) {
                one.biting_seconds = watched.first_bite.map(|first| sample.clock - first);
                one.most_held = watched.most_held;
            }
        }
        candidates
    }
}
