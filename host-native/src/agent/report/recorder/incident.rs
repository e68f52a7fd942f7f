//! Decides when a recording begins and ends.

use std::sync::mpsc::SyncSender;

use swapwarden_core::decide::decision::{Action, Hold};
use swapwarden_core::decide::remedies::Braked;

use super::store::Order;
use super::{Line, Recent};
use crate::agent::shared::round::Round;

/// How long a recording goes on after its last trigger.
const AFTERMATH_SECONDS: f64 = 30.0;

#[derive(PartialEq)]
enum Measure {
    Eviction { uid: String },
    Hold(Hold),
}

struct Open {
    until: f64,
    room: usize,
}

pub struct Incidents {
    store: SyncSender<Order>,
    file_bytes: usize,
    open: Option<Open>,
    /// Since the node was last calm. A hold that lasts for hours is one incident.
    measures: Vec<Measure>,
    braked: Vec<Braked>,
    oom_kills: Option<u64>,
}

impl Incidents {
    pub fn new(store: SyncSender<Order>, file_bytes: usize) -> Incidents {
        Incidents { store, file_bytes, open: None, measures: Vec::new(), braked: Vec::new(), oom_kills: None }
    }

    /// Takes a round and its lines, which `recent` has too. Returns false if a recording had to be given up.
    pub fn follow(&mut self, round: &Round, lines: Vec<Line>, recent: &Recent) -> bool {
        let now = round.sample.clock;
        let trigger = self.trigger(round);
        let size = |lines: &[Line]| lines.iter().map(|line| line.len()).sum::<usize>();
        let was_open = self.open.is_some();
        let room = self
            .open
            .take()
            .filter(|open| trigger.is_some() || now <= open.until)
            .and_then(|open| Some(Open { room: open.room.checked_sub(size(&lines))?, ..open }));
        let (order, mut open) = match (room, trigger) {
            (Some(open), _) => (Order::Append(lines), open),
            (None, Some(cause)) => {
                let lines = recent.lines();
                let Some(room) = self.file_bytes.checked_sub(size(&lines)) else { return false };
                (Order::Begin { cause, lines }, Open { until: now, room })
            }
            (None, None) => return !was_open || self.store.try_send(Order::End).is_ok(),
        };
        if trigger.is_some() {
            open.until = now + AFTERMATH_SECONDS;
        }
        // After a lost line the later ones would patch the wrong round, so the file ends there.
        self.open = self.store.try_send(order).ok().map(|()| open);
        self.open.is_some()
    }

    fn trigger(&mut self, round: &Round) -> Option<&'static str> {
        let kills = round.sample.machine.oom_kills;
        let killed = std::mem::replace(&mut self.oom_kills, kills)
            .zip(kills)
            .is_some_and(|(before, now)| now > before);
        let measure = match &round.decision.verdict.action {
            Action::Evict { victim } => Some(("evict", Measure::Eviction { uid: victim.uid.clone() })),
            Action::Hold { hold } => Some(("hold", Measure::Hold(*hold))),
            Action::Wait => None,
            Action::None => {
                self.measures.clear();
                None
            }
        };
        let (cause, measure) = measure.filter(|(_, measure)| !self.measures.contains(measure)).unzip();
        self.measures.extend(measure);
        let before = std::mem::replace(
            &mut self.braked,
            round.decision.braked().map(|(one, _)| one.clone()).collect(),
        );
        let brake = self.braked.iter().any(|one| !before.contains(one)).then_some("brake");
        killed.then_some("oom-kill").or(cause).or(brake)
    }
}
