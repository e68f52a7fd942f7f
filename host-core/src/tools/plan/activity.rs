//! When pods have been in use, and how many of them at once.

use std::collections::BTreeMap;

/// So many steps of two bits fit a float exactly, which is all that Prometheus can answer with.
pub const STEPS_IN_A_SLICE: u32 = 26;
/// A pod that uses this many thousandths of a core is in use. The agent draws the line there too.
pub const BUSY_MILLICORES: u64 = 10;

/// One pod in one slice of time. Each step is a digit in base 4: 0 if it was absent, 1 if idle, and 2 if in use.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    /// Tells it from the other slices.
    pub number: u32,
    /// Its steps.
    pub digits: u64,
}

impl Slice {
    /// One moment, as in a single sample.
    pub(super) fn moment(is_in_use: bool) -> Slice {
        Slice { number: 0, digits: 1 + u64::from(is_in_use) }
    }
}

/// What the slices of some pods add up to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Activity {
    /// The share of all their time in which they were in use.
    pub mean: f64,
    /// The most that were in use at once, as a share of the most that there were.
    pub peak: f64,
    /// How many steps had a pod.
    pub steps: usize,
}

impl Activity {
    /// `None` if no step had a pod.
    pub fn of<'a>(slices: impl Iterator<Item = &'a Slice>) -> Option<Activity> {
        let mut counts: BTreeMap<u32, [(u32, u32); STEPS_IN_A_SLICE as usize]> = BTreeMap::new();
        for Slice { number, digits } in slices {
            for (step, (present, in_use)) in counts.entry(*number).or_default().iter_mut().enumerate() {
                let digit = digits >> (2 * step) & 3;
                *present += u32::from(digit > 0);
                *in_use += u32::from(digit > 1);
            }
        }
        let steps = || counts.values().flatten().filter(|(present, _)| *present > 0);
        let (present, in_use) =
            (|| steps().map(|step| f64::from(step.0)), || steps().map(|step| f64::from(step.1)));
        Some(Activity {
            peak: in_use().reduce(f64::max)? / present().reduce(f64::max)?,
            mean: in_use().sum::<f64>() / present().sum::<f64>(),
            steps: steps().count(),
        })
    }
}
