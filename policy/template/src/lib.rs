//! A weighted eviction policy. It only ranks: swapwarden's default policy still says when memory
//! is short and how much swap a container gets. To take those over, add `assess` or `swap_limits`.
//! Likewise `brakes` chooses who is slowed down before anyone is evicted, and `offload` how much cold memory goes
//! to swap.

use swapwarden_sdk::prelude::*;

// A field `ram_weight` is the setting `ram-weight`, and its comment is what operators read.
settings! {
    /// What operators can tune.
    pub struct Settings {
        /// A pod whose RAM exceeds its request by this much is an offender. Swap alone makes none: it may be offloaded.
        offender_excess: Size = Size(128 * MIB);
        /// Points for each GiB of RAM above the pod's request.
        ram_weight: f64 = 1.0, range 0.0..=100.0;
        /// Points for each GiB of swap.
        swap_weight: f64 = 0.5, range 0.0..=100.0;
        /// Points for a pod with the label tier=batch.
        batch_points: f64 = 2.0, range 0.0..=100.0;
    }
}

/// The policy.
pub struct Custom;

impl Policy for Custom {
    const NAME: &str = "my-policy";
    const SUMMARY: &str = "Among pods well over their request, the heaviest goes first";
    type Settings = Settings;

    // A policy sees only the labels that it asks for here.
    fn validate(_: &Settings) -> Result<Wants, SettingError> {
        Ok(Wants::labels(["tier"]))
    }

    fn rank(settings: &Settings, snapshot: &Snapshot, _: &Assessment) -> Option<Vec<RankedPod>> {
        Some(rank_by(snapshot, |pod| place(settings, pod)))
    }
}

fn place(settings: &Settings, pod: &Pod) -> Place {
    // A figure that the node does not show is `None`, never 0.
    let offender = pod.held_excess().is_some_and(|excess| excess >= signed(settings.offender_excess.0));
    let batch = pod.label("tier") == Some("batch");
    Place::new()
        // Tiers come first, and no weight crosses one. While there is an offender, only offenders go.
        .offender(offender)
        .lowest_first("priority", pod.priority)
        // Within a tier, the most points go first. Each term shows in the explanation.
        .per_gib("ram-excess", pod.held_excess(), settings.ram_weight)
        .per_gib("swap", pod.usage.swap_bytes.map(signed), settings.swap_weight)
        .points("batch", Figure::Flag(batch), if batch { settings.batch_points } else { 0.0 })
}

export_policy!(Custom);

// These run natively, under `cargo test`. The files in tests/ run the built component.
#[cfg(test)]
mod tests {
    use swapwarden_sdk::testing::{TestNode, TestPod};

    use super::*;

    #[test]
    fn batch_goes_before_a_somewhat_larger_pod() {
        let node = TestNode::new(8 * GIB, 4 * GIB)
            .pod(TestPod::new("shop/web").request(GIB).ram(4 * GIB))
            .pod(TestPod::new("jobs/report").request(GIB).ram(3 * GIB).label("tier", "batch"));
        assert_eq!(node.ask::<Custom>(&Settings::default()).order(), ["jobs/report", "shop/web"]);
    }

    #[test]
    fn a_little_over_the_request_is_no_offence_and_nor_is_lying_in_swap() {
        let node = TestNode::new(8 * GIB, 4 * GIB)
            .pod(TestPod::new("close").request(GIB).ram(GIB + 127 * MIB))
            .pod(TestPod::new("offloaded").request(GIB).ram(16 * MIB).swap(3 * GIB))
            .pod(TestPod::new("over").request(GIB).ram(GIB + 128 * MIB));
        assert_eq!(node.ask::<Custom>(&Settings::default()).offenders(), ["default/over"]);
    }
}
