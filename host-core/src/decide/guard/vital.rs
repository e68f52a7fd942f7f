//! What keeps the node, its network or the control plane alive, or lets its operator in. It is never braked.

/// The beginnings of the names of units and of programs.
const VITAL: [&str; 29] = [
    "NetworkManager",
    "apid",
    "apiserver",
    "conmon",
    "containerd",
    "cri-docker",
    "crio",
    "dbus",
    "docker",
    "etcd",
    "init",
    "k0s",
    "k3s",
    "kube-",
    "kubelet",
    "kubelite",
    "machined",
    "ovs",
    "rke2",
    "runtime",
    "session-",
    "snap.k8s",
    "snap.microk8s",
    "ssh",
    "swapwarden",
    "systemd",
    "trustd",
    "udevd",
    "user@",
];

/// Whether a unit or a program of this name is vital.
pub fn is_vital(name: &str) -> bool {
    VITAL.iter().any(|vital| name.starts_with(vital))
}
