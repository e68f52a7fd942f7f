"""The pods that the lab runs."""

from dataclasses import dataclass, field

from .json_lines import Json

# The API server looks for the kubelet under the node's name, and so finds the forwarded port.
NODE_NAME = "localhost"
# Holds Pod.name, since a Deployment makes up the names of its pods.
WORKLOAD_LABEL = "workload"
# The kinds of emptyDir.
ON_DISK: Json = {}
IN_MEMORY: Json = {"medium": "Memory"}


@dataclass(frozen=True)
class Pod:
    """One container of `hog`, whose arguments guest/hog.c lists. Sizes are MiB."""

    name: str
    arguments: str
    request: int | None = None
    limit: int | None = None
    guaranteed: bool = False
    priority: int = 0
    restarts: bool = False
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    # An emptyDir at /scratch.
    scratch: Json | None = None
    runtime_class: str = ""

    def manifest(self) -> Json:
        template = self._template()
        # It needs no scheduler.
        placement = {"nodeName": NODE_NAME, "restartPolicy": "Always" if self.restarts else "Never"}
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": template["metadata"] | {"name": self.name},
            "spec": template["spec"] | placement,
        }

    def deployment(self) -> Json:
        spec = {"selector": {"matchLabels": {WORKLOAD_LABEL: self.name}}, "template": self._template()}
        return {"metadata": {"name": self.name}, "spec": spec}

    def _template(self) -> Json:
        requests = {"memory": f"{self.request}Mi"} if self.request else {}
        limits = {"memory": f"{self.limit}Mi"} if self.limit else {}
        volumes = {
            path: {"name": path[1:].replace("/", "-")} | kind for path, kind in self._volumes().items()
        }
        container = {
            "name": "hog",
            "image": "localhost/hog:1",
            "imagePullPolicy": "Never",
            "resources": {
                "requests": requests,
                "limits": limits | ({"cpu": "500m"} if self.guaranteed else {}),
            },
            "volumeMounts": [{"name": volume["name"], "mountPath": path} for path, volume in volumes.items()],
        }
        return {
            "metadata": {
                "labels": self.labels | {WORKLOAD_LABEL: self.name},
                "annotations": self.annotations,
            },
            "spec": {
                # There is no pod network.
                "hostNetwork": True,
                "priorityClassName": f"priority-{self.priority}" if self.priority else "",
                "containers": [container | self._process()],
                "volumes": list(volumes.values()),
            }
            | ({"runtimeClassName": self.runtime_class} if self.runtime_class else {}),
        }

    def _process(self) -> Json:
        return {"args": [*self.arguments.split(), f"name={self.name}"]}

    def _volumes(self) -> dict[str, Json]:
        return {} if self.scratch is None else {"/scratch": {"emptyDir": self.scratch}}


@dataclass(frozen=True)
class Program(Pod):
    """One of the guest's own Debian programs, so that it needs no image. `arguments` is its command."""

    liveness_command: str = ""

    def _process(self) -> Json:
        process: Json = {"name": "program", "command": self.arguments.split()}
        if self.liveness_command:
            check = {"exec": {"command": self.liveness_command.split()}}
            process["livenessProbe"] = check | {"periodSeconds": 10, "timeoutSeconds": 10}
        return process

    def _volumes(self) -> dict[str, Json]:
        folders = ("/bin", "/etc", "/lib", "/lib64", "/srv", "/usr")
        return super()._volumes() | {folder: {"hostPath": {"path": folder}} for folder in folders}


def steady(mib: int) -> str:
    """The arguments of a hog that holds this much, and uses next to no CPU."""
    return f"hot=2 cold={mib - 2} rest=1000"


# Well-behaved pods, one of each kind that the kubelet ranks differently.
BYSTANDERS = (
    Pod("besteffort", "hot=10 cold=30 rest=1000"),
    Pod("over-request", "hot=10 cold=50 rest=1000", request=50),
    Pod("guaranteed", "hot=10 cold=30 rest=1000", limit=64, guaranteed=True),
    Pod("under-request", "hot=10 cold=40 rest=1000", request=128),
)
