//! The setting `swap-for`, which gives swap by selector.

use swapwarden_grammar::size;

use crate::api::{
    Container, ContainerKind, ContainerLimit, Limit, Pod, Snapshot, SwapAsk, SwapChoice, Value, Wants,
};
use crate::selector::Selector;
use crate::settings;
use crate::settings::{SettingType, TextMap};
use crate::swap::SwapSettings;
use crate::units::{MIB, human, total, whole_bytes};

/// What `swap-for` gives a pod: `none`, a size such as `4Gi`, or a share of its request such as `150%`.
#[derive(Clone, Debug, PartialEq)]
pub struct Allotment {
    text: String,
    bytes: f64,
    share_of_request: f64,
}

impl Allotment {
    fn parse(text: &str) -> Result<Allotment, String> {
        let (bytes, percent) = match size::percent(text) {
            Some(percent) => (0, percent),
            None if text.trim() == "none" => (0, 0.0),
            None => {
                let others = "; none, or a share of the request such as 50%, will also do";
                (size::bytes(text).map_err(|cause| cause + others)?, 0.0)
            }
        };
        Ok(Allotment { text: text.into(), bytes: bytes as f64, share_of_request: percent / 100.0 })
    }

    fn is_none(&self) -> bool {
        self.bytes == 0.0 && self.share_of_request == 0.0
    }

    fn of(&self, pod: &Pod) -> u64 {
        whole_bytes(self.bytes + self.share_of_request * pod.reserved_bytes() as f64).min(MIB << 40)
    }
}

/// An allotment for each selector.
impl SettingType for Vec<(Selector, Allotment)> {
    fn to_value(&self) -> Value {
        Value::TextMap(
            self.iter().map(|(selector, swap)| (selector.as_str().into(), swap.text.clone())).collect(),
        )
    }

    fn from_value(value: &Value) -> Result<Self, String> {
        let entry = |(selector, swap): &(String, String)| Ok((selector.parse()?, Allotment::parse(swap)?));
        TextMap::from_value(value)?.iter().map(entry).collect()
    }
}

settings! {
    /// The swap settings of every built-in policy. `validate` has to ask for [`wants`](Self::wants).
    pub struct SwapRules {
        include base: SwapSettings;
        /// The swap of the pods that match a selector: none, a size, or a share of the request. Of several that
        /// match, the smallest holds. More than the kubelet gives needs a grant in the config.
        swap_for: Vec<(Selector, Allotment)> = Vec::new();
    }
}

impl std::ops::Deref for SwapRules {
    type Target = SwapSettings;

    fn deref(&self) -> &SwapSettings {
        &self.base
    }
}

impl SwapRules {
    /// The selectors of `swap-for`.
    pub fn selectors(&self) -> impl Iterator<Item = &Selector> {
        self.swap_for.iter().map(|(selector, _)| selector)
    }

    /// The labels that they read.
    pub fn wants(&self) -> Wants {
        Wants::labels(self.selectors().flat_map(Selector::label_keys))
    }

    /// The limit of every container: that of `swap-for`, else that of [`SwapSettings::limits`].
    pub fn limits(&self, snapshot: &Snapshot) -> Vec<ContainerLimit> {
        let node = &snapshot.node;
        let can_swap = node.cgroup_version != Some(1) && node.swap_accounting != Some(false);
        let limits = snapshot.pods.iter().flat_map(|pod| {
            let matching = self.swap_for.iter().filter(|(selector, _)| can_swap && selector.matches(pod));
            let rule = matching.min_by_key(|(_, swap)| (swap.of(pod), !swap.is_none()));
            pod.containers.iter().map(move |container| {
                let by_rule = rule.and_then(|(selector, swap)| allot(selector, swap, pod, container));
                by_rule.unwrap_or_else(|| self.base.limit(node, pod, container))
            })
        });
        limits.collect()
    }
}

/// `None` if the pod's own annotations refuse all swap.
fn allot(selector: &Selector, swap: &Allotment, pod: &Pod, container: &Container) -> Option<ContainerLimit> {
    let asked = match (&pod.swap_choice, &container.swap_ask) {
        _ if swap.is_none() => u64::MAX,
        (SwapChoice::Disabled | SwapChoice::Malformed(_), _) | (_, SwapAsk::Malformed(_)) => return None,
        (_, SwapAsk::Bytes(bytes)) => *bytes,
        (_, SwapAsk::Unstated) => u64::MAX,
    };
    let bytes = whole_bytes(swap.of(pod) as f64 * share(pod, container));
    let mut reason = format!("swap-for {}: {} for the pod", selector.as_str(), swap.text);
    if asked < bytes {
        reason += &format!("; lowered to {} by its swap-limit annotation", human(asked));
    }
    Some(ContainerLimit {
        id: container.id,
        limit: Some(Limit::Bytes(bytes.min(asked))),
        reason,
        extras: vec![(if swap.is_none() { "opt-out" } else { "by-selector" }.into(), 1.0)],
    })
}

/// Containers share the pod's swap by their requests, or equally if none has one. An init container runs alone.
fn share(pod: &Pod, container: &Container) -> f64 {
    let requests = total(pod.lasting_containers().filter_map(|one| one.request_bytes));
    match requests {
        _ if container.kind == ContainerKind::Init => 1.0,
        0 => 1.0 / pod.lasting_containers().count() as f64,
        _ => container.request_bytes.unwrap_or(0) as f64 / requests as f64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allotment_is_none_a_size_or_a_share() {
        let read = |text| Allotment::parse(text).ok().map(|swap| (swap.bytes, swap.share_of_request));
        assert_eq!(["none", "0", "0%"].map(read), [Some((0.0, 0.0)); 3]);
        assert_eq!(
            ["1.5Gi", "2G", "150%"].map(read),
            [Some((1610612736.0, 0.0)), Some((2e9, 0.0)), Some((0.0, 1.5))]
        );
        for text in ["", "512", "512m", "4GB", "4 Gi", "-1Gi", "1.2.3Gi", "%", "all", "."] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
