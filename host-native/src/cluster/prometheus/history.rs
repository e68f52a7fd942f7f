//! What pods have used over the history. It is read in slices, so that no query nears Prometheus' limit on samples.

use std::time::SystemTime;

use anyhow::Result;
use indicatif::ProgressBar;
use swapwarden_core::tools::plan::{BUSY_MILLICORES, STEPS_IN_A_SLICE, Slice};

use super::objects::{ByPod, key};
use super::{Prometheus, Series};

const STEP_SECONDS: (u64, u64) = (60, 300);
/// A shorter history gets shorter steps, to have about this many.
const STEPS: u64 = 100;
/// A longer one gets longer steps, so that it needs no more queries than this.
const MOST_SLICES: u64 = 340;
/// A rate needs two samples, and some stores have one a minute.
const SHORTEST_RATE_SECONDS: u64 = 150;
const DAY_SECONDS: u64 = 86_400;
/// The first that a store has is used. kube-prometheus-stack drops the last.
const SWAP_METRICS: [&str; 3] =
    ["swapwarden_container_swap_used_bytes", "container_swap_usage_bytes", "container_memory_swap"];

/// What a pod has used.
#[derive(Default)]
pub struct Usage {
    /// The most that it has had in RAM and swap together.
    pub footprint: Option<u64>,
    /// What it has in swap now.
    pub swap: Option<u64>,
    pub hot: Option<u64>,
    pub slices: Vec<Slice>,
}

fn containers(metric: &str) -> String {
    format!(r#"{metric}{{$match container!="", container!="POD"}}"#)
}

/// Each container counts once, though two jobs may scrape it.
fn by_pod(of_containers: &str) -> String {
    format!("sum by (namespace, pod) (max by (namespace, pod, container) ({of_containers}))")
}

fn now() -> Result<u64> {
    Ok(SystemTime::UNIX_EPOCH.elapsed()?.as_secs())
}

impl Prometheus {
    /// The series of a selector that there have been. A day is read at a time, and one may come more than once.
    pub(super) async fn ever(&self, selector: &str) -> Result<Vec<Series>> {
        let (history, now, mut all) = (self.history.as_secs(), now()?, Vec::new());
        for ago in (0..history.div_ceil(DAY_SECONDS)).rev().map(|days| days * DAY_SECONDS) {
            let query = format!("last_over_time({selector}[{}s])", DAY_SECONDS.min(history - ago));
            all.extend(self.query_at(&query, Some(now - ago)).await?);
        }
        Ok(all)
    }

    async fn first_present(&self, metrics: &[&'static str]) -> Result<Option<&'static str>> {
        for metric in metrics {
            if !self.query(&format!("count({})", containers(metric))).await?.is_empty() {
                return Ok(Some(metric));
            }
        }
        Ok(None)
    }

    /// With whether it has any metric of the pods' swap.
    pub(super) async fn usage(&self, progress: &ProgressBar) -> Result<(ByPod<Usage>, bool)> {
        let mut all: ByPod<Usage> = ByPod::new();
        let mut each = |series: Vec<Series>, take: &dyn Fn(&mut Usage, u64)| {
            series
                .iter()
                .filter_map(|one| Some((key(one), one.amount()?)))
                .for_each(|(pod, amount)| take(all.entry(pod).or_default(), amount));
        };
        // The working set has page cache in it, which cannot go to swap.
        let ram = self
            .first_present(&["container_memory_rss"])
            .await?
            .unwrap_or("container_memory_working_set_bytes");
        let (ram, swap) = (
            by_pod(&containers(ram)),
            self.first_present(&SWAP_METRICS).await?.map(|swap| by_pod(&containers(swap))),
        );
        let footprint = swap.as_ref().map_or(ram.clone(), |swap| format!("({ram} + {swap} or {ram})"));
        let peak = |usage: &mut Usage, bytes: u64| usage.footprint = usage.footprint.max(Some(bytes));
        each(self.query(&footprint).await?, &peak);
        if let Some(swap) = &swap {
            each(self.query(swap).await?, &|usage, bytes| usage.swap = Some(bytes));
        }
        let hot = by_pod("quantile_over_time(0.95, swapwarden_container_hot_bytes{$match}[$history])");
        each(self.query(&hot).await?, &|usage, bytes| usage.hot = Some(bytes));

        let (history, steps) = (self.history.as_secs(), u64::from(STEPS_IN_A_SLICE));
        let step = (history / STEPS)
            .clamp(STEP_SECONDS.0, STEP_SECONDS.1)
            .max(history.div_ceil(MOST_SLICES * steps));
        let rate = format!(
            "rate({}[{}s])",
            containers("container_cpu_usage_seconds_total"),
            step.max(SHORTEST_RATE_SECONDS)
        );
        let digit = format!(
            "(1 + ({} * 1000 >= bool {BUSY_MILLICORES})) * 4 ^ (time() / {step} % {steps})",
            by_pod(&rate)
        );
        let (end, slices) = (now()? / step * step, history.div_ceil(step * steps));
        progress.set_length(slices);
        for number in 0..u32::try_from(slices)? {
            let ago = u64::from(number) * step * steps;
            // A second less, since older versions take in the start of a range too.
            let (range, time) =
                (format!("[{}s:{step}s]", (step * steps).min(history - ago).max(2) - 1), Some(end - ago));
            each(self.query_at(&format!("max_over_time({footprint}{range})"), time).await?, &peak);
            let digits = self.query_at(&format!("sum_over_time(({digit}){range})"), time).await?;
            each(digits, &|usage, digits| usage.slices.push(Slice { number, digits }));
            progress.inc(1);
        }
        Ok((all, swap.is_some()))
    }
}
