//! A node and its pods as a test writes them. docs/policy-tests.md says what each key means.
#![expect(missing_docs, reason = "the fields are the keys of the format's reference")]

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::is_default;
use crate::base::api::ContainerKind;
use crate::base::units::{Growth, Percent, Rate, Seconds, Size, SwapLimit};

/// A map of the format: every key is optional, none is unknown, and defaults are not written out.
macro_rules! section {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident { $($(#[$field_attribute:meta])* pub $field:ident: $type:ty,)* }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a map")]
        pub struct $name {
            $($(#[$field_attribute])* #[serde(skip_serializing_if = "is_default")] pub $field: $type,)*
        }
    };
}
pub(super) use section;

section! {
    /// The machine. What is not stated follows from the pods.
    pub struct NodeSpec {
        pub ram: Size,
        pub swap: Size,
        pub available: Option<Size>,
        pub swap_used: Option<Size>,
        pub system: Option<Size>,
        pub system_growth: Growth,
        pub daemon: Option<String>,
        pub daemon_braked_at: Option<Size>,
        pub capacity: Option<Size>,
        pub swap_capacity: Option<Size>,
        pub allocatable: Option<Size>,
        pub hugepages: Size,
        pub zfs_cache: Size,
        pub balloon: Size,
        pub balloon_growth: Growth,
        pub zram: Option<PoolSpec>,
        pub zswap: Option<PoolSpec>,
        pub swap_in: Option<Rate>,
        pub swap_out: Option<Rate>,
        pub memory_stall: Option<Percent>,
        pub io_stall: Option<Percent>,
        pub eviction_time: Option<Seconds>,
        pub cgroup_version: Option<u32>,
        pub labels: BTreeMap<String, String>,
        pub kubelet: Map<String, Value>,
    }
}

section! {
    /// Compressed swap.
    pub struct PoolSpec {
        pub stored: Size,
        pub ram: Size,
    }
}

/// A pod has every key of a container. serde's `flatten` would lose the path in a message.
macro_rules! pod_and_container {
    (both { $($shared:ident: $shared_type:ty,)* } pod { $($own:tt)* }) => {
        section! {
            /// One container.
            pub struct ContainerSpec {
                pub kind: Option<ContainerKind>,
                $(pub $shared: $shared_type,)*
            }
        }

        section! {
            /// A pod. The keys that it shares with a container describe its container `app`.
            pub struct PodSpec {
                $(pub $shared: $shared_type,)*
                $($own)*
            }
        }

        impl PodSpec {
            fn app(&self) -> ContainerSpec {
                ContainerSpec { kind: None, $($shared: self.$shared,)* }
            }
        }
    };
}

pod_and_container! {
    both {
        request: Option<Size>,
        written_request: Option<Size>,
        limit: Option<Size>,
        ram: Size,
        cache: Size,
        slab: Size,
        shmem: Size,
        unevictable: Size,
        swap: Size,
        swap_limit: Option<SwapLimit>,
        growth: Growth,
        swap_in: Rate,
        cache_refaults: Rate,
        restarts: u32,
    }
    pod {
        pub memory_stall: Percent,
        pub io_stall: Percent,
        pub priority: i32,
        pub qos: Option<QosName>,
        pub owner: Option<String>,
        pub owner_name: Option<String>,
        #[serde(rename = "static")]
        pub is_static: bool,
        pub terminating: bool,
        pub ready: Option<bool>,
        pub age: Option<Seconds>,
        pub idle: Option<Seconds>,
        pub deadline: Option<Seconds>,
        pub pod_request: Option<Size>,
        pub pod_limit: Option<Size>,
        pub overhead: Option<Size>,
        pub has_stats: Option<bool>,
        pub has_processes: Option<bool>,
        pub eviction_refused: bool,
        pub braked_at: Option<Size>,
        pub frozen: bool,
        pub labels: BTreeMap<String, String>,
        pub annotations: BTreeMap<String, String>,
        pub containers: BTreeMap<String, ContainerSpec>,
    }
}

/// A class as Kubernetes spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QosName {
    Guaranteed,
    Burstable,
    BestEffort,
}

/// The container that a pod's own figures describe.
pub(super) const APP: &str = "app";

impl PodSpec {
    pub(super) fn has_implicit_app(&self) -> bool {
        self.containers.is_empty() || !is_default(&self.app())
    }

    /// Every container: sidecars, init containers, then the regular ones.
    pub(super) fn all_containers(&self) -> Vec<(&str, ContainerSpec)> {
        let listed = self.containers.iter().map(|(name, container)| (name.as_str(), container.clone()));
        let mut all: Vec<_> =
            self.has_implicit_app().then(|| (APP, self.app())).into_iter().chain(listed).collect();
        all.sort_by_key(|(_, container)| Reverse(container.kind.unwrap_or(ContainerKind::Regular)));
        all
    }
}
