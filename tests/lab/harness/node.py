"""A Ready node in a cluster of its own, and the pods on it."""

import json
import time
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from itertools import pairwise
from pathlib import Path

from .control_plane import ControlPlane
from .json_lines import Json
from .machine import API_ADDRESS, Machine
from .processes import LabError, free_port, wait_for
from .trace import Life, Trace, Usage
from .workloads import NODE_NAME, WORKLOAD_LABEL, Pod

PODS = "/api/v1/namespaces/default/pods"
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
PRIORITY_CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
# After this long with no heartbeat, a cluster with the usual controllers marks the node NotReady.
LEASE_GRACE_SECONDS = 50

KUBELET_CONFIG: Json = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {
        "x509": {"clientCAFile": "/etc/kubernetes/ca.crt"},
        "webhook": {"enabled": False},
        "anonymous": {"enabled": False},
    },
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "systemd",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "resolvConf": "",
    "makeIPTablesUtilChains": False,
    # The first CPU quota makes the kernel patch its own code, which can panic it under QEMU 7.2.
    "cpuCFSQuota": False,
    "failSwapOn": False,
    "memorySwap": {"swapBehavior": "LimitedSwap"},
    "evictionHard": {"memory.available": "100Mi"},
    "evictionPressureTransitionPeriod": "20s",
}


class Node:
    """A guest and its control plane, until `stack` closes. `join` or `rejoin` comes next."""

    def __init__(self, stack: ExitStack, image: Path, logs: Path, *, to_be_saved: bool = False) -> None:
        self.logs = logs
        # By Pod.name. For a Deployment, it is that of the first pod.
        self.uids: dict[str, str] = {}
        self._cluster = image / "cluster"
        self.api = ControlPlane(stack, logs, self._cluster if self._cluster.exists() else None)
        self._kubelet_port = free_port()
        ports = [self._kubelet_port]
        self.machine = Machine(
            stack, image, logs, to_be_saved=to_be_saved, api_port=self.api.port, open_ports=ports
        )
        self.trace = Trace(logs / "trace.jsonl")

    def join(self, kubelet: Json) -> None:
        """Starts the kubelet of a fresh guest."""
        self.configure_kubelet(kubelet)
        self.machine.write("/etc/kubernetes/kubelet.conf", self.api.guest_kubeconfig(self.api.admin))
        self.machine.write("/etc/kubernetes/ca.crt", self.api.authority.read_bytes())
        self.api.wait_until_ready()
        self.machine.run("systemctl start sampler kubelet")
        self._watch()

    def configure_kubelet(self, changes: Json) -> None:
        """Replaces keys of its config, from its next start."""
        config = KUBELET_CONFIG | {"port": self._kubelet_port} | changes
        self.machine.write("/etc/kubernetes/kubelet.yaml", json.dumps(config, indent=2))

    def save(self) -> None:
        """Stops the node, and saves it and its cluster in the image, running pods and all."""
        # On a busy host a start can time out, and the kubelet then tries again.
        for name in self.uids:
            wait_for(f"{name} to run", partial(self._is_running, name), 300)
        memory = self.trace.samples()[-1]["node"]
        if memory["SwapFree"] < memory["SwapTotal"]:
            raise LabError("the node has used its swap disk, which is not saved")
        self.machine.run("systemctl stop sampler && sync")
        self.machine.save()
        self.api.save(self._cluster)

    def rejoin(self) -> None:
        """Carries on from `save`."""
        self.api.wait_until_ready()
        # The other ends of these connections have gone, which a watch would take a minute to notice.
        self.machine.run(f"ss --kill dst {API_ADDRESS}; systemctl start sampler")
        listed = (pod["metadata"] for pod in self.api.get(PODS)["items"])
        self.uids = {pod["labels"][WORKLOAD_LABEL]: pod["uid"] for pod in listed}
        self._watch()

    def _watch(self) -> None:
        path = f"/api/v1/nodes/{NODE_NAME}"
        wait_for("a Ready node", lambda: _readiness(self.api.get(path)).get("status") == "True", 120)
        self._ready_at = time.time()
        self._states = self.api.watch("nodes", "/api/v1/nodes")
        self._leases = self.api.watch(
            "leases", "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
        )
        self._events = self.api.watch("events", "/api/v1/events")
        self._pods = self.api.watch("pods", PODS)

    def create(self, *pods: Pod) -> None:
        for pod in pods:
            self._add_priority_class(pod.priority)
            self.uids[pod.name] = self.api.create(PODS, pod.manifest())["metadata"]["uid"]

    def deploy(self, *pods: Pod, replicas: int = 1) -> None:
        """Makes a Deployment of each. The cluster must have its controllers."""
        for pod in pods:
            self._add_priority_class(pod.priority)
            deployment = pod.deployment()
            deployment["spec"]["replicas"] = replicas
            self.api.create(DEPLOYMENTS, deployment)
        for pod in pods:
            self.uids[pod.name] = wait_for(f"a pod of {pod.name}", partial(self.every_uid, pod.name), 90)[0]

    def _add_priority_class(self, priority: int) -> None:
        if priority and all(known["value"] != priority for known in self.api.get(PRIORITY_CLASSES)["items"]):
            self.api.create(
                PRIORITY_CLASSES, {"metadata": {"name": f"priority-{priority}"}, "value": priority}
            )

    def every_pod(self) -> list[Json]:
        """The metadata of each pod that there has been, oldest first."""
        seen = (change["object"]["metadata"] for change in self._pods.read())
        pods = {pod["uid"]: pod for pod in seen}
        if self.uids and not pods:
            raise LabError("the watch of the pods recorded nothing")
        return list(pods.values())

    def every_uid(self, name: str) -> list[str]:
        return [pod["uid"] for pod in self.every_pod() if pod["labels"][WORKLOAD_LABEL] == name]

    def _is_running(self, name: str) -> bool:
        return any(life.ended is None for life in self.lives(name))

    def lives(self, name: str) -> list[Life]:
        """Those of the pod's replacements too."""
        return [life for uid in self.every_uid(name) for life in self.trace.lives(uid)]

    def start(self, *pods: Pod) -> None:
        """Creates pods once the earlier ones have started, and waits until each holds some memory."""
        self.wait_until_all_started()
        self.create(*pods)
        self.wait_until_all_started()

    def wait_until_all_started(self, seconds: float = 90) -> None:
        for name, uid in self.uids.items():
            wait_for(f"{name} to start", partial(self.trace.lives, uid), seconds)

    def wait_until_holds(self, name: str, mib: float, seconds: float) -> Usage:
        """Waits until a pod has had this much in RAM and swap together."""
        return wait_for(
            f"{name} to hold {mib:.0f} MiB",
            lambda: next((usage for usage in self.usage(name) if usage.total >= mib), None),
            seconds,
        )

    def wait_until_gone(self, name: str, seconds: float) -> float:
        return wait_for(f"{name} to go", lambda: self.trace.gone_at(self.uids[name]), seconds)

    def usage(self, name: str) -> list[Usage]:
        return self.trace.usage(self.uids[name])

    def summary(self) -> str:
        kubelet = (f"--server=https://127.0.0.1:{self._kubelet_port}", "--insecure-skip-tls-verify")
        return self.api.kubectl(*kubelet, "get", "--raw", "/stats/summary")

    def pod(self, name: str) -> Json:
        listed: list[Json] = self.api.get(f"{PODS}?labelSelector={WORKLOAD_LABEL}={name}")["items"]
        if not listed:
            raise LabError(f"there is no pod of {name}")
        return listed[0]

    def annotate(self, name: str, annotations: dict[str, str]) -> None:
        self.api.patch(f"{PODS}/{name}", {"metadata": {"annotations": annotations}})

    def shield(self, name: str) -> None:
        """Gives the workload a disruption budget that allows no eviction."""
        spec = {"maxUnavailable": 0, "selector": {"matchLabels": {WORKLOAD_LABEL: name}}}
        self.api.create(BUDGETS, {"metadata": {"name": name}, "spec": spec})
        # No controller keeps its status.
        status = {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1}
        self.api.patch(f"{BUDGETS}/{name}/status", {"status": status})

    def brakes(self) -> list[str]:
        """Every cgroup with a memory.high. Nothing but the agent sets one here."""
        return self.machine.run("grep -rL --include memory.high '^max$' /sys/fs/cgroup || true").split()

    def cgroup(self, name: str) -> str:
        """The folder, in the guest, of the cgroup of the pod's running container."""

        def find() -> str | None:
            statuses = self.pod(name)["status"].get("containerStatuses", [])
            ids = [
                status["containerID"].split("//")[1] for status in statuses if "running" in status["state"]
            ]
            paths = (cgroup["cgroup"] for cgroup in self.trace.samples()[-1]["containers"])
            return next((path for path in paths if ids and ids[0] in path), None)

        path = wait_for(f"a running container of {name}", find, 60)
        return f"/sys/fs/cgroup/kubepods{'.slice' if '.slice' in path else ''}{path}"

    def events(self, uid: str) -> list[Json]:
        events = (change["object"] for change in self._events.read())
        return [event for event in events if event["involvedObject"].get("uid") == uid]

    def event_reasons(self, name: str) -> set[str]:
        return {event["reason"] for event in self.events(self.uids[name])}

    def save_journal(self) -> str:
        journal = self.machine.run("journalctl --sync; journalctl --output short-unix")
        (self.logs / "journal.log").write_text(journal)
        return journal

    def taint_history(self, key: str) -> list[bool]:
        """For each state that the Node has had, whether it had this taint."""
        taints = (change["object"]["spec"].get("taints", []) for change in self._states.read())
        return [any(taint["key"] == key for taint in state) for state in taints]

    def seconds_not_ready(self) -> float:
        """While the kubelet said so, or its lease was overdue."""
        now = time.time()
        beats = [_unix(change["object"]["spec"]["renewTime"]) for change in self._leases.read()]
        beats = [self._ready_at, *(beat for beat in beats if beat > self._ready_at), now]
        overdue = sum(max(0, after - before - LEASE_GRACE_SECONDS) for before, after in pairwise(beats))
        states = [_readiness(change["object"]) for change in self._states.read()]
        if not states:
            raise LabError("the watch of the Node recorded nothing")
        since = [_unix(state["lastTransitionTime"]) for state in states] + [now]
        spans = zip(states, pairwise(since), strict=True)
        # A transition's time has whole seconds.
        return overdue + sum(
            max(1, end - start) for state, (start, end) in spans if state["status"] != "True"
        )


def _unix(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def _readiness(node: Json) -> Json:
    conditions = node["status"].get("conditions", [])
    return next((condition for condition in conditions if condition["type"] == "Ready"), {})
