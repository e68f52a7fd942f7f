"""The chart's agent as a real DaemonSet pod, and what a cluster needs to run one."""

import json
import os
import time
from pathlib import Path

from .agent import INSPECT_PORT, PORT, Agent
from .control_plane import SERVICE_ADDRESS
from .json_lines import Json
from .machine import API_ADDRESS
from .node import KUBELET_CONFIG, Node
from .paths import REPOSITORY
from .processes import LabError, run, wait_for

NAMESPACE = "swapwarden"
CHART = REPOSITORY / "deploy/chart"
AGENT_PID = "$(pgrep -of '^/swapwarden agent --config')"
KUBELET: Json = {
    # As on a real node, the kubelet asks the API server who may read its config.
    "authentication": KUBELET_CONFIG["authentication"] | {"webhook": {"enabled": True}},
    "authorization": {"mode": "Webhook"},
    # How soon a changed ConfigMap reaches a pod.
    "syncFrequency": "10s",
}
POD_NETWORK: Json = {
    "cniVersion": "0.3.1",
    "name": "pods",
    "type": "ptp",
    "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]},
}
# Not the node lifecycle controller: every check judges the node's readiness by itself.
CONTROLLERS = "daemonset,deployment,replicaset,garbagecollector,resourcequota,root-ca-cert-publisher"
KINDS = (
    "pods,daemonsets,deployments,replicasets,controllerrevisions,configmaps,secrets,resourcequotas,"
    "serviceaccounts,clusterroles,clusterrolebindings,validatingadmissionpolicies,"
    "validatingadmissionpolicybindings,services,poddisruptionbudgets,mutatingwebhookconfigurations"
)


def tool(tools: str, name: str) -> Path:
    """A program from one of the sets in tests/tools.sh."""
    return Path(run(REPOSITORY / "tests/tools.sh", tools, timeout=1800)) / name


def build_image() -> bytes:
    """The archive in SWAPWARDEN_IMAGE, or a new one. Do it before booting: the guest needs the CPU."""
    if given := os.environ.get("SWAPWARDEN_IMAGE"):
        return Path(given).read_bytes()
    archive = REPOSITORY / "target/lab-image.tar"
    run("make", "--directory", REPOSITORY, "image", "ARCHES=x86_64", f"IMAGE={archive}", timeout=3600)
    return archive.read_bytes()


def prepare_cluster(node: Node, image: bytes) -> None:
    """Adds the controllers, the scheduler, a pod network, the API server's service address and the image."""
    api, machine = node.api, node.machine
    api.start_controllers(CONTROLLERS, f"--root-ca-file={api.authority}")
    api.kubectl("taint", "nodes", "--all", "node.kubernetes.io/not-ready-")
    api.kubectl("create", "namespace", NAMESPACE)
    api.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=privileged")

    for plugin in ("ptp", "host-local", "loopback"):
        machine.write(f"/opt/cni/bin/{plugin}", tool("lab-tools", f"../lib/cni/{plugin}").read_bytes(), 0o755)
    machine.write("/etc/cni/net.d/10-pods.conf", json.dumps(POD_NETWORK))
    machine.write("/root/swapwarden.tar", image)
    machine.run(
        # Debian's containerd looks for the plugins in /usr/lib/cni.
        "ln -sfn /opt/cni/bin /usr/lib/cni && ctr -n k8s.io images import /root/swapwarden.tar"
        f" && ip address add {SERVICE_ADDRESS}/32 dev lo"
        f" && systemd-run --unit api-service --socket-property ListenStream={SERVICE_ADDRESS}:443"
        f" /usr/lib/systemd/systemd-socket-proxyd {API_ADDRESS}:6443"
    )


class Release(Agent):
    """An agent that Helm installs. What `start` takes as its config is the chart's values."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.pod: Json = {}
        self.port = self._port
        self._values: Json = {}

    def start(self, config: Json) -> None:
        self.apply("install", config)
        self.pod = wait_for("the agent's pod", lambda: self._ready_pod("swapwarden"), 150, pause=1)
        wait_for("the sweeper's pod", lambda: self._ready_pod("swapwarden-sweeper"), 60, pause=1)
        self._follow()

    def replace_pod(self) -> None:
        """Rolls the DaemonSet, as an upgrade to another image would."""

        def successor() -> Json | None:
            pod = self._ready_pod("swapwarden")
            return pod if pod and pod["metadata"]["uid"] != self.pod["metadata"]["uid"] else None

        self.apply("upgrade", self._values | {"podAnnotations": {"replaces": self.pod["metadata"]["name"]}})
        self.pod = wait_for("the agent's next pod", successor, 240, pause=2)
        self._node.machine.run("systemctl stop agent-log 'agent-port.*'")
        self._follow()

    def _follow(self) -> None:
        """Brings the pod's log and its port to where those of the systemd unit are."""
        log = f"/var/log/pods/{NAMESPACE}_{self.pod['metadata']['name']}_*/agent/0.log"
        self._node.machine.run(
            "systemd-run --collect --unit agent-log --property StandardOutput=file:/dev/virtio-ports/agent"
            f" sh -c \"tail --lines +1 --follow {log} | sed --unbuffered 's/^[^{{]*//'\""
            f" && systemd-run --collect --unit agent-port --socket-property ListenStream=127.0.0.1:{PORT}"
            f" /usr/lib/systemd/systemd-socket-proxyd {self.pod['status']['podIP']}:{PORT}"
        )

    def _inspect(self, path: str) -> bytes:
        """That port is on the pod's own loopback."""
        url = f"http://127.0.0.1:{INSPECT_PORT}{path}"
        fetch = f"from urllib.request import urlretrieve; urlretrieve('{url}', '/root/got')"
        self._node.machine.run(f'nsenter --net --target {AGENT_PID} python3 -c "{fetch}"')
        return self._node.machine.read("/root/got")

    def route_webhook(self, port: int) -> None:
        """Leads the API server, which has no route to the guest's pods, to the release's `webhook.port`."""
        pod = wait_for("the webhook's pod", lambda: self._ready_pod("swapwarden-webhook"), 150, pause=1)
        self._node.machine.forward(port, address=pod["status"]["podIP"], host_port=port)
        spec = {"type": "ExternalName", "externalName": "127.0.0.1", "clusterIP": None, "clusterIPs": None}
        self._node.api.patch(f"/api/v1/namespaces/{NAMESPACE}/services/swapwarden-webhook", {"spec": spec})

    def apply(self, verb: str, values: Json) -> None:
        self._values, file = values, self._node.logs / "values.json"
        file.write_text(json.dumps(values))
        self._helm(verb, "swapwarden", CHART, "--values", file)

    def resident_mib(self) -> float:
        pod = self._ready_pod("swapwarden")
        if not pod or pod["metadata"]["uid"] != self.pod["metadata"]["uid"]:
            raise LabError("the agent's pod is not ready, or was replaced")
        if pod["status"]["containerStatuses"][0]["restartCount"]:
            raise LabError("the agent has restarted")
        status = self._node.machine.run(f"grep VmRSS /proc/{AGENT_PID}/status")
        return int(status.split()[1]) / 1024

    def stop(self) -> None:
        self._helm("uninstall", "swapwarden")
        deadline = time.monotonic() + 180
        while left := self._objects():
            if time.monotonic() > deadline:
                raise LabError(f"helm uninstall left {', '.join(left)}")
            time.sleep(2)

    def _objects(self) -> list[str]:
        names = self._node.api.kubectl("get", KINDS, "--all-namespaces", "--output", "name").split()
        return [name for name in names if "swapwarden" in name]

    def _ready_pod(self, name: str) -> Json | None:
        path = f"/api/v1/namespaces/{NAMESPACE}/pods?labelSelector=app.kubernetes.io/name={name}"
        for pod in self._node.api.get(path)["items"]:
            statuses = pod["status"].get("containerStatuses", [])
            if any(status["ready"] for status in statuses):
                return dict(pod)
            raise LabError(json.dumps(statuses or pod["status"]))
        return None

    def _helm(self, *arguments: str | Path) -> None:
        cluster = ("--kubeconfig", self._node.api.kubeconfig, "--namespace", NAMESPACE)
        run(tool("deploy", "helm"), *arguments, *cluster)
