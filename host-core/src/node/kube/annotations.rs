//! What a pod says about swap. A malformed annotation is a value, not an error: one tenant's typo
//! must not stop decisions for the node.

use swapwarden_grammar::size;

use crate::base::api::{SwapAsk, SwapChoice};
use crate::base::text::excerpt;
use crate::node::kube::PodInfo;

/// `enabled` or `disabled`.
pub const SWAP: &str = "swapwarden.io/swap";
/// A size for each container. `swapwarden.io/swap-limit.CONTAINER` overrides it for one.
pub const SWAP_LIMIT: &str = "swapwarden.io/swap-limit";
const PREFIX: &str = "swapwarden.io/";

/// Whether the pod opts in or out.
pub fn swap_choice(pod: &PodInfo) -> SwapChoice {
    match pod.annotations.get(SWAP).map(String::as_str) {
        None => SwapChoice::Unstated,
        Some("enabled") => SwapChoice::Enabled,
        Some("disabled") => SwapChoice::Disabled,
        Some(other) => SwapChoice::Malformed(format!(
            "{SWAP}: \"{}\" is neither enabled nor disabled",
            excerpt(other, 40)
        )),
    }
}

/// The swap that the pod asks for one container.
pub fn swap_ask(pod: &PodInfo, container: &str) -> SwapAsk {
    let own = pod.annotations.get_key_value(&format!("{SWAP_LIMIT}.{container}"));
    match own.or_else(|| pod.annotations.get_key_value(SWAP_LIMIT)) {
        None => SwapAsk::Unstated,
        Some((key, text)) => size::bytes(text)
            .map_or_else(|error| SwapAsk::Malformed(format!("{key}: {error}")), SwapAsk::Bytes),
    }
}

/// What is wrong with the pod's annotations.
pub fn problems(pod: &PodInfo) -> Vec<String> {
    let ours = pod.annotations.iter().filter(|(key, _)| key.starts_with(PREFIX));
    ours.filter_map(|(key, text)| {
        match (key.strip_prefix(SWAP_LIMIT).map(|rest| (rest, rest.strip_prefix('.'))), swap_choice(pod)) {
            (_, SwapChoice::Malformed(why)) if key == SWAP => Some(why),
            _ if key == SWAP => None,
            (Some((_, Some(name))), _) if pod.containers.iter().all(|container| container.name != name) => {
                Some(format!("{key}: the pod has no such container"))
            }
            (Some(("", _) | (_, Some(_))), _) => {
                size::bytes(text).err().map(|error| format!("{key}: {error}"))
            }
            _ => Some(format!("{key}: swapwarden has no such annotation")),
        }
    })
    .collect()
}
