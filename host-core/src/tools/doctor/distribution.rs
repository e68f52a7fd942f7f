//! Which Kubernetes a node runs, and so how its settings are changed.

use crate::node::node_setup::NodeSetup;
use crate::node::sample::Sample;

pub const KUBEADM_CONFIG: &str = "/var/lib/kubelet/config.yaml";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Also any other node that shows a unit `kubelet`, or a config in kubeadm's place.
    Kubeadm,
    /// Nothing shows how its kubelet is set up or restarted.
    Unknown,
    K3s,
    Rke2,
    Eks,
    Gke,
    Aks,
    Bottlerocket,
    Talos,
    OpenShift,
}

impl Distribution {
    /// The system comes before the cloud, since EKS runs Bottlerocket too.
    pub fn of(sample: &Sample, setup: &NodeSetup) -> Distribution {
        let node = &sample.node;
        let has = |text: &Option<String>, part: &str| text.as_ref().is_some_and(|text| text.contains(part));
        let labelled = |prefix: &str| node.labels.keys().any(|key| key.starts_with(prefix));
        let (version, system) = (&node.kubelet_version, &node.os_image);
        let (file, folder) = (&setup.kubelet_config_file, &setup.kubelet_config_folder);
        let signs = [
            (Distribution::Talos, has(system, "Talos") || has(&setup.kubelet_cgroup, "/podruntime")),
            (Distribution::Bottlerocket, has(system, "Bottlerocket")),
            (Distribution::OpenShift, labelled("node.openshift.io/") || has(folder, "/openshift/")),
            (Distribution::K3s, has(version, "+k3s") || has(folder, "/rancher/k3s/")),
            (Distribution::Rke2, has(version, "+rke2") || has(folder, "/rancher/rke2/")),
            (Distribution::Gke, has(version, "-gke") || has(file, "/home/kubernetes/")),
            (Distribution::Aks, labelled("kubernetes.azure.com/")),
            (Distribution::Eks, has(version, "-eks") || has(file, "/kubelet/config.json")),
            (Distribution::Unknown, labelled("microk8s.io/")),
            (Distribution::Kubeadm, has(&setup.kubelet_cgroup, "/kubelet.service")),
            (
                Distribution::Kubeadm,
                setup.kubelet_cgroup.is_none() && file.as_deref() == Some(KUBEADM_CONFIG),
            ),
        ];
        signs
            .into_iter()
            .find(|(_, shows)| *shows)
            .map_or(Distribution::Unknown, |(distribution, _)| distribution)
    }

    /// Where its kubelet reads drop-ins, if it always does.
    pub fn drop_in_folder(self) -> Option<&'static str> {
        match self {
            Distribution::K3s => Some("/var/lib/rancher/k3s/agent/etc/kubelet.conf.d"),
            Distribution::Rke2 => Some("/var/lib/rancher/rke2/agent/etc/kubelet.conf.d"),
            _ => None,
        }
    }

    /// The units that hold its kubelet, as systemctl takes them.
    pub fn kubelet_units(self) -> &'static str {
        match self {
            Distribution::K3s => "'k3s*.service'",
            Distribution::Rke2 => "'rke2-*.service'",
            _ => "kubelet",
        }
    }

    /// Its name and the only way to change its nodes, where a shell on the node is no such way.
    pub fn managed_through(self) -> Option<(&'static str, &'static str)> {
        match self {
            Distribution::Talos => Some(("Talos", "a machine config patch")),
            Distribution::Bottlerocket => Some(("Bottlerocket", "the settings in its user data")),
            Distribution::OpenShift => Some(("OpenShift", "a KubeletConfig or a MachineConfig")),
            Distribution::Gke => Some(("GKE", "the node pool's system configuration")),
            Distribution::Aks => Some(("AKS", "the node pool's custom node configuration")),
            Distribution::Kubeadm
            | Distribution::Unknown
            | Distribution::K3s
            | Distribution::Rke2
            | Distribution::Eks => None,
        }
    }
}
