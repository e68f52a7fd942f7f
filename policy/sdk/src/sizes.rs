//! The earlier sizes of a pod or another user of memory, in RAM and swap together.

use crate::api::{Extras, History, Node, Pod};
use crate::figures::lookup;
use crate::units::whole_bytes;

/// The moments at which the host has noted every size. They thin out with age.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    /// How long ago each was, newest first.
    pub ages: Vec<f64>,
}

/// How large something is, and the largest that it had been by each mark.
#[derive(Clone, Debug, PartialEq)]
pub struct Sizes<'a> {
    marks: &'a Marks,
    now: f64,
    highs: Vec<f64>,
    largest_fall: f64,
}

impl History {
    /// The marks that the host has.
    pub fn marks(&self) -> Marks {
        let marks = self.extras.iter().filter(|(name, _)| name.starts_with("mark."));
        Marks { ages: marks.map(|&(_, age)| age).collect() }
    }
}

impl Pod {
    /// How far it is below its largest size of the last half hour.
    pub fn below_peak_bytes(&self) -> u64 {
        lookup(&self.extras, "below-peak-bytes").map_or(0, |&bytes| whole_bytes(bytes))
    }

    /// How much more it has in swap than when it last went half a minute without reading memory back.
    pub fn swap_gain_bytes(&self) -> u64 {
        lookup(&self.extras, "swap-gain-bytes").map_or(0, |&bytes| whole_bytes(bytes))
    }

    /// How much less it has there than at that time.
    pub fn swap_fall_bytes(&self) -> u64 {
        lookup(&self.extras, "swap-gain-bytes").map_or(0, |&bytes| whole_bytes(-bytes))
    }
}

impl Marks {
    /// A pod's sizes. Like the methods below, it gives `None` for one that is no larger than when it was first seen.
    pub fn of_pod(&self, pod: &Pod) -> Option<Sizes<'_>> {
        self.read(&pod.extras, "")
    }

    /// Those of all that is outside the pods' cgroup.
    pub fn of_system(&self, node: &Node) -> Option<Sizes<'_>> {
        self.read(&node.extras, "system.")
    }

    /// Those of the balloon.
    pub fn of_balloon(&self, node: &Node) -> Option<Sizes<'_>> {
        self.read(&node.extras, "balloon.")
    }

    /// Those of the pods that the API does not list.
    pub fn of_unlisted_pods(&self, node: &Node) -> Option<Sizes<'_>> {
        self.read(&node.extras, "unlisted-pods.")
    }

    /// Those of each daemon and of each cgroup at the top of the tree, by its path.
    pub fn of_cgroups<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = (&'a str, Sizes<'a>)> {
        node.extras.iter().filter_map(|(name, _)| {
            let cgroup = name.strip_prefix('/')?.strip_suffix("/size")?;
            Some((cgroup, self.read(&node.extras, name.strip_suffix("size")?)?))
        })
    }

    /// A high holds for the older marks too, up to the next one that is given.
    fn read(&self, extras: &Extras, prefix: &str) -> Option<Sizes<'_>> {
        let mut own = extras.iter().filter_map(|(name, bytes)| Some((name.strip_prefix(prefix)?, *bytes)));
        let (_, now) = own.find(|(name, _)| *name == "size")?;
        let (mut highs, mut largest_fall) = (vec![now; self.ages.len()], 0.0);
        for (name, bytes) in own {
            largest_fall = if name == "largest-fall" { bytes } else { largest_fall };
            let mark = name.strip_prefix("high.").and_then(|mark| mark.parse::<usize>().ok());
            mark.and_then(|mark| highs.get_mut(mark..)).unwrap_or_default().fill(bytes);
        }
        Some(Sizes { marks: self, now, highs, largest_fall })
    }
}

impl Sizes<'_> {
    /// The largest that it had been by this long ago. Between two marks, it is taken to have grown evenly.
    pub fn high(&self, seconds: f64) -> u64 {
        let ages = &self.marks.ages;
        let older = ages.partition_point(|&age| age < seconds);
        let Some(&earlier) = self.highs.get(older) else {
            return whole_bytes(self.highs.last().copied().unwrap_or(self.now));
        };
        let (later_age, later) =
            older.checked_sub(1).map_or((0.0, self.now.max(earlier)), |mark| (ages[mark], self.highs[mark]));
        whole_bytes(earlier + (later - earlier) * (ages[older] - seconds) / (ages[older] - later_age))
    }

    /// The furthest that it has ever been below its peak.
    pub fn largest_fall(&self) -> u64 {
        whole_bytes(self.largest_fall)
    }

    /// What it has gained in this time above its own earlier peak. Returning to an earlier size is no gain.
    pub fn gain(&self, seconds: f64) -> u64 {
        whole_bytes(self.now).saturating_sub(self.high(seconds))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gain_counts_from_the_earlier_peak_and_is_even_between_marks() {
        let marks = Marks { ages: vec![10.0, 20.0, 40.0, 80.0] };
        let extras =
            |entries: &[(&str, f64)]| entries.iter().map(|&(name, bytes)| (name.into(), bytes)).collect();
        let stopped = marks.read(&extras(&[("size", 900.0), ("high.2", 100.0)]), "").unwrap();
        assert_eq!(
            [0.0, 20.0, 30.0, 80.0, 500.0].map(|seconds| stopped.gain(seconds)),
            [0, 0, 400, 800, 800]
        );
        let returning =
            marks.read(&extras(&[("size", 500.0), ("high.0", 900.0), ("high.3", 100.0)]), "").unwrap();
        assert_eq!([5.0, 40.0, 80.0].map(|seconds| returning.gain(seconds)), [0, 0, 400]);
        assert_eq!(marks.read(&extras(&[("system.size", 1.0)]), ""), None);
    }
}
