//! Ends a pod through `cgroup.kill`, which needs no API server.

use anyhow::{Context, Result};
use swapwarden_core::decide::decision::Victim;

use crate::node::{NodeRoot, cgroups};

/// Kills every process of the pod.
pub fn kill(root: &NodeRoot, victim: &Victim) -> Result<()> {
    let cgroup = cgroups::pods_by_uid(root).remove(&victim.uid).context("the pod has no cgroup")?;
    let path = cgroup.join("cgroup.kill");
    cgroups::write(&path, "1").with_context(|| format!("{} (it needs Linux 5.14)", path.display()))
}
