//! Undoes what the decider has set, when its rounds are stuck or fail and it cannot do so itself.

use std::time::Duration;

use swapwarden_core::decide::config::Mode;
use tokio::task::spawn_blocking;

use super::brakes::release_all;
use crate::agent::shared::{Shared, now};

/// With no decision for this long, nothing would end a brake.
const UNATTENDED_SECONDS: f64 = 60.0;
const TICK: Duration = Duration::from_secs(2);

/// Never ends.
pub async fn run(shared: &Shared) {
    let mut has_released = false;
    loop {
        tokio::time::sleep(TICK).await;
        let (mode, decided_at, decided_in) = {
            let progress = shared.progress();
            (progress.mode, progress.decided_at, progress.latest.as_ref().map(|round| round.mode))
        };
        let has_left_enforce = mode.is_some_and(|mode| mode != Mode::Enforce)
            && decided_in.is_none_or(|mode| mode == Mode::Enforce);
        let is_due = (has_left_enforce || now() - decided_at > UNATTENDED_SECONDS) && shared.is_alone();
        if is_due && has_left_enforce {
            let unguarded = shared.cluster().marked.unguarded();
            shared.progress().tolerated.clear();
            shared.want_marks(Some(unguarded));
        }
        if !std::mem::replace(&mut has_released, is_due) && is_due {
            let root = shared.options.root.clone();
            spawn_blocking(move || match release_all(&root) {
                Ok(0) => {}
                Ok(count) => tracing::warn!(count, "the agent cannot decide, and has released its brakes"),
                Err(error) => tracing::error!(error = format!("{error:#}"), "a brake cannot be released"),
            });
        }
    }
}
