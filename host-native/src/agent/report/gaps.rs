//! Tells the operator what the agent cannot see.

use swapwarden_core::base::api::Source;
use swapwarden_core::node::sample::Sample;

use super::repeats::Said;

#[derive(Default)]
pub struct GapReporter {
    gaps: Vec<&'static str>,
    said: Said,
}

impl GapReporter {
    pub fn round(&mut self, sample: &Sample) {
        self.said.forget_old(sample.clock);
        self.missing_inputs(sample);
        for pod in &sample.pods {
            let error = pod.counters.as_ref().and_then(|counters| counters.unreadable.as_ref());
            if let Some(error) = error.filter(|_| self.said.is_news("unreadable", &pod.info.uid)) {
                tracing::warn!(
                    pod = pod.info.key(),
                    error,
                    "a pod's figures are unreadable, and count as unknown"
                );
            }
        }
    }

    /// Says once what the node does not show, and what that costs.
    fn missing_inputs(&mut self, sample: &Sample) {
        let machine = &sample.machine;
        let gaps = [
            (
                machine.cgroup_version == Some(1),
                "this node has cgroup v1, so the pods' memory use is unknown",
            ),
            (
                machine.cgroup_version != Some(1) && sample.source != Source::Cgroups,
                "there is no kubepods cgroup below --root, so the pods' memory use is unknown",
            ),
            (
                machine.root.memory_pressure.is_none(),
                "PSI is missing, so thrashing cannot be seen: boot with psi=1",
            ),
            (
                machine.swap_accounting == Some(false),
                "swap accounting is missing, so swap use is unknown and no limit is written: boot without swapaccount=0",
            ),
            (
                sample.kubelet.is_none(),
                "the kubelet's config is unknown, so no swap limit but an opt-out is written: give --kubelet-config or --kubelet-url",
            ),
        ];
        let gaps: Vec<&str> = gaps.into_iter().filter_map(|(missing, gap)| missing.then_some(gap)).collect();
        for gap in gaps.iter().filter(|gap| !self.gaps.contains(gap)) {
            tracing::warn!("{gap}");
        }
        self.gaps = gaps;
    }
}
