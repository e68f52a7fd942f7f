//! The ids of doctor's checks, which a config names to accept their findings.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! checks {
    (node { $($of_node:ident $node_id:literal,)* } others { $($other:ident $other_id:literal,)* }) => {
        checks!($($of_node $node_id,)* $($other $other_id,)*);

        impl Check {
            /// Those that every node gets, in the order in which their remedies can be applied.
            pub const OF_NODE: &[Check] = &[$(Check::$of_node,)*];
        }
    };
    ($($variant:ident $id:literal,)*) => {
        /// The id of one of doctor's checks.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[expect(missing_docs, reason = "docs/doctor.md describes each")]
        pub enum Check {
            $(#[serde(rename = $id)] $variant,)*
        }

        impl Check {
            /// Every check.
            pub const ALL: &[Check] = &[$(Check::$variant,)*];

            /// As in JSON, flags and metrics.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Check::$variant => $id,)*
                }
            }
        }
    };
}

checks! {
    node {
        CgroupV2 "cgroup-v2",
        Psi "psi",
        SwapAccounting "swap-accounting",
        FailSwapOn "fail-swap-on",
        SystemSwap "system-swap",
        IoLatency "io-latency",
        Swappiness "swappiness",
        SwapPresent "swap-present",
        ControlPlane "control-plane",
        SwapDisk "swap-disk",
        SwapEncrypted "swap-encrypted",
        TmpfsNoswap "tmpfs-noswap",
        Balloon "balloon",
        SwapBehavior "swap-behavior",
        EvictionThreshold "eviction-threshold",
        StaleCapacity "stale-capacity",
        Reservations "reservations",
        SwapUnreachable "swap-unreachable",
        SwapOvercommitted "swap-overcommitted",
        DensityFactor "density-factor",
    }
    others {
        DaemonSets "daemon-sets",
        PodAutoscalers "pod-autoscalers",
        Descheduler "descheduler",
        Swapoff "swapoff",
    }
}

impl FromStr for Check {
    type Err = String;

    fn from_str(id: &str) -> Result<Check, String> {
        Check::ALL.iter().copied().find(|check| check.as_str() == id).ok_or_else(|| format!("no check {id}"))
    }
}
