//! The built-in policies' sources, compiled for this processor, and snapshots in their types.

#[path = "../../policy/accessible-swap/src/lib.rs"]
pub mod accessible_swap;
#[path = "../../policy/kubelet/src/lib.rs"]
pub mod kubelet;
#[path = "../../policy/memory-first/src/lib.rs"]
pub mod memory_first;
#[path = "../../policy/swap-signal/src/lib.rs"]
pub mod swap_signal;

use swapwarden_core::base::api as host;
use swapwarden_sdk::settings::Settings;
use swapwarden_sdk::{Policy, api as guest};

/// Asks a policy all three questions, and returns the pods' ids in its order.
pub fn decide<P: Policy>(snapshot: &guest::Snapshot) -> Vec<u32> {
    let settings = P::Settings::read(&[]).unwrap();
    let assessment = P::assess(&settings, snapshot).unwrap();
    std::hint::black_box(P::swap_limits(&settings, snapshot));
    P::rank(&settings, snapshot, &assessment).unwrap().iter().map(|pod| pod.id).collect()
}

/// The host and the SDK generate their types from the same WIT, each with its own generator.
pub trait ToGuest<T> {
    fn to_guest(self) -> T;
}

impl<H: ToGuest<G>, G> ToGuest<Option<G>> for Option<H> {
    fn to_guest(self) -> Option<G> {
        self.map(H::to_guest)
    }
}

impl<H: ToGuest<G>, G> ToGuest<Vec<G>> for Vec<H> {
    fn to_guest(self) -> Vec<G> {
        self.into_iter().map(H::to_guest).collect()
    }
}

macro_rules! same {
    ($($plain:ty),*) => {$(
        impl ToGuest<$plain> for $plain {
            fn to_guest(self) -> $plain { self }
        }
    )*};
}

macro_rules! records {
    ($($name:ident { $($field:ident)* })*) => {$(
        impl ToGuest<guest::$name> for host::$name {
            fn to_guest(self) -> guest::$name { guest::$name { $($field: self.$field.to_guest()),* } }
        }
    )*};
}

macro_rules! variants {
    ($($name:ident { $($case:ident $(($value:ident))?)* })*) => {$(
        impl ToGuest<guest::$name> for host::$name {
            fn to_guest(self) -> guest::$name {
                match self { $(host::$name::$case $(($value))? => guest::$name::$case $(($value))?),* }
            }
        }
    )*};
}

same!(bool, u32, u64, i32, f64, String, (String, f64), (String, String));

variants! {
    Amount { Bytes(bytes) Percent(percent) }
    ContainerKind { Regular Init Sidecar }
    Level { None Soft Hard }
    Limit { Bytes(bytes) Unlimited }
    Phase { Pending Running Unknown }
    Qos { Guaranteed Burstable BestEffort }
    Source { Cgroups Summary None }
    SwapAsk { Unstated Bytes(bytes) Malformed(why) }
    SwapBehavior { NoSwap LimitedSwap UnlimitedSwap WorkloadControlledSwap }
    SwapChoice { Unstated Enabled Disabled Malformed(why) }
}

records! {
    Balloon { size_bytes hidden growth_bytes_per_second }
    CompressedSwap { stored_bytes ram_bytes free_bytes }
    Container { id name kind request_bytes limit_bytes swap_ask swap_resource_bytes restarts usage extras }
    History { elapsed_seconds previous_level conditions carry seconds_since_eviction extras }
    Kubelet { version swap_behavior thresholds }
    Node {
        name source cgroup_version swap_accounting capacity_bytes allocatable_bytes swap_capacity_bytes
        total_bytes available_bytes free_bytes hugepages_bytes zfs_reclaimable_bytes watermarks page_size_bytes
        swappiness swap_total_bytes swap_free_bytes zram zswap balloon swap_in_bytes_per_second
        swap_out_bytes_per_second oom_kills usage all_pods burstable_pods best_effort_pods system window_seconds
        kubelet labels extras
    }
    Pod {
        id namespace name qos priority phase terminating ready age_seconds deadline_seconds owner_kind critical
        protected has_stats has_processes request_bytes pod_level_request_bytes pod_level_limit_bytes
        overhead_bytes swap_choice usage sample_age_seconds window_seconds containers labels annotations extras
    }
    Snapshot { node pods history }
    Stall { some full }
    StallShare { recent avg10 avg60 avg300 }
    Threshold { signal level amount grace_seconds minimum_reclaim }
    Usage {
        memory_bytes working_set_bytes anon_bytes shmem_bytes unevictable_bytes page_cache_bytes memory_limit
        swap_bytes swap_limit growth_bytes_per_second anon_refault_bytes_per_second file_refault_bytes_per_second
        major_faults_per_second anon_refault_bytes major_faults memory_stall io_stall
    }
    Watermarks { min_bytes low_bytes high_bytes }
}
