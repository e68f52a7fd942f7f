//! Whose memory to push out: that of the longest idle pods, and only as much as keeps a reserve for arrivals and wakes.

mod course;
mod edge;

use swapwarden_sdk::prelude::*;

use self::course::Course;
use crate::Settings;
use crate::pressure::headroom::Headroom;

/// To find its hot memory, a pod is pushed out though the node has room. So many are at once, and one more in this time.
const MEASURED: (f64, f64) = (3.0, 3600.0);
/// The host takes this much in a round, or a hundredth of RAM. A step beyond that would pass for one that failed.
const ROUND_BYTES: u64 = 256 * MIB;
const MAY_MEASURE: &str = "may-measure";

pub fn plan(settings: &Settings, snapshot: &Snapshot, context: &RemedyContext) -> OffloadPlan {
    let (headroom, elapsed) = (Headroom::measure(settings, snapshot), context.elapsed_seconds.unwrap_or(0.0));
    let (reserve, arriving) = (settings.least_room(headroom.ram), edge::arriving_bytes(snapshot));
    let is_short = headroom.available < total([reserve / 2, arriving]);
    let chosen = snapshot.pods.iter().filter(|pod| pod.may_be_offloaded());
    let mut courses: Vec<Course> =
        chosen.map(|pod| Course::follow(settings, &snapshot.node, pod, elapsed, is_short)).collect();
    courses.sort_by_key(Course::turn);
    let cold = total(courses.iter().map(Course::cold_bytes)).min(headroom.swap);

    let mut lack = total([reserve, arriving]).saturating_sub(headroom.available);
    let (has_reserve, mut left) = (lack == 0, ROUND_BYTES.max(headroom.ram / 100));
    let mut may_measure =
        context.carried(MAY_MEASURE).map_or(MEASURED.0, |count| count + elapsed / MEASURED.1);
    let steps = courses.into_iter().map(|mut course| {
        if has_reserve && may_measure >= 1.0 && course.begin_to_measure() {
            may_measure -= 1.0;
        }
        let step = course.step(lack, left == 0);
        (lack, left) = (lack.saturating_sub(step.bytes), left.saturating_sub(step.bytes));
        step
    });
    let steps = steps.collect();
    let (full, mut carry) = edge::examine(settings, snapshot, &headroom, cold, context);
    carry.push((MAY_MEASURE.into(), may_measure.min(MEASURED.0)));
    OffloadPlan { steps, full, carry }
}
