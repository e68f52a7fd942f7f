//! Who grew in a recording, and who was steady.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use playground_model::view::Course;
use swapwarden_core::tools::recording::Recording;

const MOST_GROWERS: usize = 5;
const MOST_STEADY: usize = 20;
/// A rise of less than this part of the node's RAM is noise.
const NOISE_DIVISOR: u64 = 33;

/// The courses to draw, and how many pods were steady in all.
pub fn courses(recording: &Recording) -> Result<(Vec<Course>, usize), String> {
    // By whether it is a pod, and its name.
    let (mut all, mut ram) = (BTreeMap::<(bool, String), Vec<Option<u64>>>::new(), 0);
    for (number, next) in recording.rounds().enumerate() {
        let sample = next?.1.sample;
        ram = sample.machine.total.unwrap_or(ram);
        let pods =
            sample.pods.iter().filter_map(|pod| Some(((true, pod.info.key()), pod.counters.as_ref()?)));
        let daemons =
            sample.machine.daemons.iter().map(|(cgroup, counters)| ((false, cgroup.clone()), counters));
        for (subject, counters) in pods.chain(daemons) {
            let sizes = all.entry(subject).or_default();
            sizes.resize(number, None);
            sizes.push(counters.committed());
        }
    }
    let courses = all.into_iter().filter_map(|((is_pod, subject), sizes)| {
        let grown = Some(rise(&sizes)).filter(|&bytes| bytes > ram / NOISE_DIVISOR);
        (is_pod || grown.is_some()).then_some(Course { subject, sizes, grown })
    });
    let (mut growers, mut steady): (Vec<Course>, Vec<Course>) =
        courses.partition(|course| course.grown.is_some());
    growers.sort_by_key(|course| Reverse(course.grown));
    steady.sort_by_cached_key(|course| Reverse(course.sizes.iter().max().copied()));
    let count = steady.len();
    Ok((growers.into_iter().take(MOST_GROWERS).chain(steady.into_iter().take(MOST_STEADY)).collect(), count))
}

/// From its size at the start, which is nothing for one that came later, to its largest.
fn rise(sizes: &[Option<u64>]) -> u64 {
    sizes.iter().flatten().max().unwrap_or(&0) - sizes.first().copied().flatten().unwrap_or(0)
}
