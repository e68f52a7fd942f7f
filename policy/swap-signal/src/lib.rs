//! Kubernetes PR 128137: memory is left alone, and free swap becomes a signal of its own.

use swapwarden_sdk::prelude::*;
use swapwarden_sdk::pressure::{Gauge, assess_gauges};
use swapwarden_sdk::stock;

const SWAP_AVAILABLE: &str = "swap.available";

settings! {
    /// The settings of `swap-signal`.
    pub struct Settings {
        include swap: SwapRules;
        /// Hard pressure below this much free swap, unless the kubelet's config has a
        /// swap.available threshold. 0 turns it off.
        swap_available: Amount = Amount::Percent(10.0);
    }
}

/// The `swap-signal` policy.
pub struct SwapSignal;

impl Policy for SwapSignal {
    const NAME: &str = "swap-signal";
    const SUMMARY: &str = "The kubelet, plus a threshold on free swap that evicts by swap use";
    type Settings = Settings;

    fn validate(settings: &Settings) -> Result<Wants, SettingError> {
        Ok(settings.swap.wants())
    }

    fn assess(settings: &Settings, snapshot: &Snapshot) -> Option<Assessment> {
        let node = &snapshot.node;
        let mut thresholds = node.kubelet.thresholds.clone();
        if !thresholds.iter().any(|threshold| threshold.signal == SWAP_AVAILABLE) {
            thresholds.push(Threshold {
                signal: SWAP_AVAILABLE.into(),
                level: Level::Hard,
                amount: settings.swap_available,
                grace_seconds: 0.0,
                minimum_reclaim: None,
            });
        }
        let gauges: Vec<Gauge> = swap_gauge(node).into_iter().chain(stock::gauges(node)).collect();
        Some(assess_gauges(stock::MEMORY_AVAILABLE, &gauges, &thresholds, &snapshot.history))
    }

    fn rank(_: &Settings, snapshot: &Snapshot, assessment: &Assessment) -> Option<Vec<RankedPod>> {
        let place = if assessment.signal == SWAP_AVAILABLE { place_by_swap } else { stock::kubelet_place };
        Some(rank_by(snapshot, place))
    }

    fn swap_limits(settings: &Settings, snapshot: &Snapshot) -> Option<Vec<ContainerLimit>> {
        Some(settings.swap.limits(snapshot))
    }
}

fn swap_gauge(node: &Node) -> Option<Gauge> {
    Some(Gauge {
        signal: SWAP_AVAILABLE,
        label: SWAP_AVAILABLE.into(),
        available: signed(node.swap_free_bytes?),
        capacity: node.swap_bytes().filter(|&bytes| bytes > 0)?,
        terms: vec![Term::context("swap-used", Figure::size(node.usage.swap_bytes))],
    })
}

fn place_by_swap(pod: &Pod) -> Place {
    let swap = pod.usage.swap_bytes;
    let reason = match swap {
        _ if !pod.has_stats => "no stats".into(),
        Some(bytes) => format!("uses {} of swap", human(bytes)),
        None => "swap use unknown".into(),
    };
    Place::new()
        .first_if("no-stats", !pod.has_stats)
        .offender(!pod.has_stats || swap.is_some_and(|bytes| bytes > 0))
        .largest_first("swap", swap.map(signed))
        .because(reason)
}

export_policy!(SwapSignal);
