//! Is a node fit for swap? Each check is a pure function of one sample.

mod allowance;
mod balloon;
mod density;
mod distribution;
mod kernel;
mod kubelet;
mod remedy;
mod reservations;
mod storage;

use std::collections::BTreeMap;

pub use allowance::shows_swap_limits;
pub use balloon::inflated_bytes;
pub use density::fits_without_swap;
pub(crate) use density::largest_factor;
use distribution::Distribution;
pub use remedy::script;
use serde::Serialize;
use serde_json::Value;

use crate::decide::config::{Check, Config};
use crate::decide::decision::ContainerDecision;
use crate::node::node_setup::NodeSetup;
use crate::node::sample::Sample;

/// Node labels that mark the control plane, now and before Kubernetes 1.24.
pub(crate) const CONTROL_PLANE_LABELS: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

fn run(check: Check, node: &Patient) -> Outcome {
    match check {
        Check::CgroupV2 => kernel::cgroup_v2(node),
        Check::Psi => kernel::psi(node),
        Check::SwapAccounting => kernel::swap_accounting(node),
        Check::FailSwapOn => kubelet::fail_swap_on(node),
        Check::SystemSwap => kernel::system_swap(node),
        Check::IoLatency => kernel::io_latency(node),
        Check::Swappiness => kernel::swappiness(node),
        Check::SwapPresent => storage::swap_present(node),
        Check::ControlPlane => storage::control_plane(node),
        Check::SwapDisk => storage::swap_disk(node),
        Check::SwapEncrypted => storage::swap_encrypted(node),
        Check::TmpfsNoswap => storage::tmpfs_noswap(node),
        Check::Balloon => balloon::balloon(node),
        Check::SwapBehavior => kubelet::swap_behavior(node),
        Check::EvictionThreshold => kubelet::eviction_threshold(node),
        Check::StaleCapacity => kubelet::stale_capacity(node),
        Check::Reservations => reservations::reservations(node),
        Check::SwapUnreachable => allowance::swap_unreachable(node),
        Check::SwapOvercommitted => allowance::swap_overcommitted(node),
        Check::DensityFactor => density::factor(node),
        Check::Swapoff => density::swapoff(node),
        Check::DaemonSets | Check::PodAutoscalers | Check::Descheduler => {
            Outcome::unknown("the cluster's workloads")
        }
    }
}

/// How a check came out, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The input shows that all is well.
    Ok,
    /// The input cannot show it.
    Unknown,
    /// Swap works, with a risk or a waste.
    Warning,
    /// Swap does not work, or endangers the cluster.
    Error,
}

impl Severity {
    /// As in JSON and in metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Severity::Ok => "ok",
            Severity::Unknown => "unknown",
            Severity::Warning => "warning",
            Severity::Error => "error",
        }
    }
}

/// The result of one check on one node. Users rely on its serialised form: only add to it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The node's name.
    pub node: Option<String>,
    /// Which check.
    pub check: Check,
    /// How it came out.
    pub severity: Severity,
    /// The operator has accepted this warning or error.
    pub accepted: bool,
    /// What was seen, and why it matters.
    pub message: String,
    /// The figures in the message, for programs.
    pub evidence: BTreeMap<&'static str, Value>,
    /// Shell for root on the node. What a command cannot do is a comment.
    pub remedy: Option<String>,
}

impl Finding {
    /// A warning or an error that nobody has accepted.
    pub fn is_open(&self) -> bool {
        self.severity >= Severity::Warning && !self.accepted
    }
}

/// Runs the checks that every node gets. `limits` are a policy's swap limits, for containers whose own are not known.
pub fn examine(sample: &Sample, limits: &[ContainerDecision], config: &Config) -> Vec<Finding> {
    examine_by(Check::OF_NODE, sample, limits, config)
}

/// Likewise, these checks.
pub fn examine_by(
    checks: &[Check],
    sample: &Sample,
    limits: &[ContainerDecision],
    config: &Config,
) -> Vec<Finding> {
    let unread = NodeSetup::default();
    let setup = sample.machine.setup.as_deref().unwrap_or(&unread);
    let distribution = Distribution::of(sample, setup);
    let node = Patient {
        sample,
        setup,
        distribution,
        limits,
        grants_swap: config.grants_swap() || setup.agent_grants_swap,
        factor: config.density_rules().factor_of_node(&sample.node.labels).or(setup.agent_factor),
    };
    let findings = checks.iter().map(|&check| {
        let Outcome { severity, message, evidence, remedy } = run(check, &node);
        let remedy = remedy.map(|remedy| remedy::fitted(distribution, &remedy));
        let accepted = severity >= Severity::Warning && config.doctor.accept.contains(&check);
        Finding { node: sample.node.name.clone(), check, severity, accepted, message, evidence, remedy }
    });
    findings.collect()
}

/// The node under examination.
struct Patient<'a> {
    sample: &'a Sample,
    setup: &'a NodeSetup,
    distribution: Distribution,
    limits: &'a [ContainerDecision],
    grants_swap: bool,
    /// Of the entries of `density` that name it.
    factor: Option<f64>,
}

impl Patient<'_> {
    fn swap_bytes(&self) -> Option<u64> {
        self.sample.machine.swap_total.or(self.sample.node.swap_capacity)
    }

    /// Whether the machine's figures are from `/proc`, and not the kubelet's word for them.
    fn has_proc(&self) -> bool {
        self.sample.machine.available.is_some()
    }

    fn is_control_plane(&self) -> Option<bool> {
        let node = &self.sample.node;
        let marked = self.setup.runs_control_plane
            || CONTROL_PLANE_LABELS.iter().any(|&label| node.labels.contains_key(label));
        (marked || node.capacity.is_some() || !node.labels.is_empty()).then_some(marked)
    }

    /// A control-plane node without swap is as it should be, and need not be ready for any.
    fn stays_without_swap(&self) -> bool {
        self.swap_bytes() == Some(0) && self.is_control_plane() == Some(true)
    }

    /// A warning about something that only swap makes a risk.
    fn risk(&self, message: impl Into<String>, remedy: impl Into<String>) -> Outcome {
        match self.swap_bytes() {
            _ if self.stays_without_swap() => {
                Outcome::ok("a control-plane node with no swap needs nothing here")
            }
            Some(0) => Outcome::warning(format!("once swap is on, {}", message.into()), remedy),
            _ => Outcome::warning(message, remedy),
        }
    }
}

struct Outcome {
    severity: Severity,
    message: String,
    evidence: BTreeMap<&'static str, Value>,
    remedy: Option<String>,
}

impl Outcome {
    fn ok(message: impl Into<String>) -> Outcome {
        Outcome { severity: Severity::Ok, message: message.into(), evidence: BTreeMap::new(), remedy: None }
    }

    /// `missing` is what the input would have to show.
    fn unknown(missing: &str) -> Outcome {
        Outcome { severity: Severity::Unknown, ..Outcome::ok(format!("the input does not show {missing}")) }
    }

    fn warning(message: impl Into<String>, remedy: impl Into<String>) -> Outcome {
        Outcome { severity: Severity::Warning, remedy: Some(remedy.into()), ..Outcome::ok(message) }
    }

    fn error(message: impl Into<String>, remedy: impl Into<String>) -> Outcome {
        Outcome { severity: Severity::Error, ..Outcome::warning(message, remedy) }
    }

    fn with(mut self, name: &'static str, value: impl Into<Value>) -> Outcome {
        self.evidence.insert(name, value.into());
        self
    }
}
