//! The kubelet's configuration, from its file or from `/configz`.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde::{Deserialize, Serialize};

use crate::base::api::{Amount, Level, SwapBehavior, Threshold};
use crate::base::quantity;
use crate::base::syntax::{single_document, typed};

const MEMORY: &str = "memory.available";
const ALLOCATABLE_MEMORY: &str = "allocatableMemory.available";
const SIGNALS: [&str; 10] = [
    MEMORY,
    ALLOCATABLE_MEMORY,
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "containerfs.available",
    "containerfs.inodesFree",
    "pid.available",
    // Proposed in kubernetes PR 128137, and read by the `swap-signal` policy.
    "swap.available",
];
const DEFAULT_HARD: [(&str, Amount); 5] = [
    (MEMORY, Amount::Bytes(100 << 20)),
    ("nodefs.available", Amount::Percent(10.0)),
    ("nodefs.inodesFree", Amount::Percent(5.0)),
    ("imagefs.available", Amount::Percent(15.0)),
    ("imagefs.inodesFree", Amount::Percent(5.0)),
];

/// `Quantity` takes a string or a bare number, and checks neither.
type BySignal = BTreeMap<String, Quantity>;

/// The keys that are read, as the kubelet spells them.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RawKubeletConfig {
    eviction_hard: Option<BySignal>,
    eviction_soft: Option<BySignal>,
    eviction_soft_grace_period: Option<BySignal>,
    eviction_minimum_reclaim: Option<BySignal>,
    merge_default_eviction_settings: Option<bool>,
    enforce_node_allocatable: Option<Vec<String>>,
    fail_swap_on: Option<bool>,
    memory_swap: Option<MemorySwap>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MemorySwap {
    swap_behavior: Option<String>,
}

/// The kubelet's settings in force.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KubeletConfig {
    /// `memorySwap.swapBehavior`.
    pub swap_behavior: SwapBehavior,
    /// `failSwapOn`.
    pub fail_swap_on: bool,
    /// The thresholds of every signal, after defaults and without the disabled ones.
    pub thresholds: Vec<Threshold>,
    /// The signals that lost their default threshold because `evictionHard` names only others.
    #[serde(default)]
    pub dropped_defaults: Vec<String>,
}

impl KubeletConfig {
    /// Reads the kubelet's config file, or its answer to `/configz`.
    pub fn parse(bytes: &[u8]) -> Result<KubeletConfig, String> {
        let mut value = single_document(bytes)?;
        if value["kubeletconfig"].is_object() {
            value = value["kubeletconfig"].take();
        } else if value["kind"] != "KubeletConfiguration" {
            return Err("this is not a KubeletConfiguration".into());
        }
        typed::<RawKubeletConfig>(value)?.try_into()
    }

    /// The defaults, with this swap behaviour.
    pub fn assumed(swap_behavior: SwapBehavior) -> KubeletConfig {
        let mut thresholds: Vec<Threshold> =
            DEFAULT_HARD.iter().map(|&(signal, amount)| threshold(signal, amount, 0.0)).collect();
        copy_to_allocatable(&mut thresholds);
        KubeletConfig {
            swap_behavior,
            fail_swap_on: swap_behavior == SwapBehavior::NoSwap,
            thresholds,
            dropped_defaults: Vec::new(),
        }
    }
}

impl TryFrom<RawKubeletConfig> for KubeletConfig {
    type Error = String;

    fn try_from(raw: RawKubeletConfig) -> Result<KubeletConfig, String> {
        let mut hard = parse(raw.eviction_hard.as_ref(), "evictionHard", threshold_amount)?;
        // Setting any key drops the other defaults, unless the operator asks to merge them.
        if raw.eviction_hard.is_none() || raw.merge_default_eviction_settings == Some(true) {
            for (signal, amount) in DEFAULT_HARD {
                hard.entry(signal).or_insert(Some(amount));
            }
        }
        let dropped = DEFAULT_HARD.iter().filter(|(signal, _)| !hard.contains_key(signal));
        let dropped_defaults = dropped.map(|&(signal, _)| signal.into()).collect();
        let soft = parse(raw.eviction_soft.as_ref(), "evictionSoft", threshold_amount)?;
        let graces = parse(raw.eviction_soft_grace_period.as_ref(), "evictionSoftGracePeriod", |text| {
            Ok(quantity::seconds(text)?)
        })?;
        let reclaims = parse(raw.eviction_minimum_reclaim.as_ref(), "evictionMinimumReclaim", |text| {
            Ok(quantity::amount(text)?)
        })?;

        let mut thresholds: Vec<Threshold> =
            hard.into_iter().filter_map(|(signal, amount)| Some(threshold(signal, amount?, 0.0))).collect();
        for (signal, amount) in soft.into_iter().filter_map(|(signal, amount)| Some((signal, amount?))) {
            let grace = graces
                .get(signal)
                .ok_or_else(|| format!("evictionSoft: {signal} has no evictionSoftGracePeriod"))?;
            thresholds.push(threshold(signal, amount, *grace));
        }
        for threshold in &mut thresholds {
            threshold.minimum_reclaim = reclaims.get(threshold.signal.as_str()).copied();
        }
        if raw.enforce_node_allocatable.is_none_or(|levels| levels.iter().any(|level| level == "pods")) {
            copy_to_allocatable(&mut thresholds);
        }
        let swap_behavior = match raw.memory_swap.and_then(|swap| swap.swap_behavior).as_deref() {
            None | Some("" | "NoSwap") => SwapBehavior::NoSwap,
            Some("LimitedSwap") => SwapBehavior::LimitedSwap,
            Some("UnlimitedSwap") => SwapBehavior::UnlimitedSwap,
            Some("WorkloadControlledSwap") => SwapBehavior::WorkloadControlledSwap,
            Some(other) => {
                return Err(format!(
                    "memorySwap.swapBehavior: \"{other}\" is neither NoSwap nor LimitedSwap"
                ));
            }
        };
        Ok(KubeletConfig {
            swap_behavior,
            fail_swap_on: raw.fail_swap_on.unwrap_or(true),
            thresholds,
            dropped_defaults,
        })
    }
}

type Failure = Box<dyn std::error::Error>;

fn parse<'a, T>(
    entries: Option<&'a BySignal>,
    key: &str,
    value: fn(&str) -> Result<T, Failure>,
) -> Result<BTreeMap<&'a str, T>, String> {
    let entries = entries.into_iter().flatten().map(|(signal, text)| {
        if !SIGNALS.contains(&signal.as_str()) {
            return Err(format!("{key}: the kubelet has no signal \"{signal}\""));
        }
        Ok((signal.as_str(), value(&text.0).map_err(|error| format!("{key}: {signal}: {error}"))?))
    });
    entries.collect()
}

/// `None` for the two spellings that turn a threshold off.
fn threshold_amount(text: &str) -> Result<Option<Amount>, Failure> {
    match quantity::amount(text)? {
        _ if text == "0%" || text == "100%" => Ok(None),
        Amount::Bytes(0) => Err("a threshold must be above 0; write 0% to turn it off".into()),
        amount => Ok(Some(amount)),
    }
}

fn threshold(signal: &str, amount: Amount, grace_seconds: f64) -> Threshold {
    let level = if grace_seconds > 0.0 { Level::Soft } else { Level::Hard };
    Threshold { signal: signal.into(), level, amount, grace_seconds, minimum_reclaim: None }
}

fn copy_to_allocatable(thresholds: &mut Vec<Threshold>) {
    let hard_memory =
        thresholds.iter().filter(|threshold| threshold.signal == MEMORY && threshold.level == Level::Hard);
    let copies: Vec<Threshold> = hard_memory
        .map(|threshold| Threshold { signal: ALLOCATABLE_MEMORY.into(), ..threshold.clone() })
        .collect();
    thresholds.extend(copies);
}
