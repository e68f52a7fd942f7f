"""The pods that the lab runs."""

from dataclasses import dataclass, field

from .json_lines import Json

# The API server looks for the kubelet under the node's name, and so finds the forwarded port.
NODE_NAME = "localhost"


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

    def manifest(self) -> Json:
        requests = {"memory": f"{self.request}Mi"} if self.request else {}
        limits = {"memory": f"{self.limit}Mi"} if self.limit else {}
        container = {
            "name": "hog",
            "image": "localhost/hog:1",
            "imagePullPolicy": "Never",
            "args": [*self.arguments.split(), f"name={self.name}"],
            "resources": {
                "requests": requests,
                "limits": limits | ({"cpu": "500m"} if self.guaranteed else {}),
            },
        }
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": self.name, "labels": self.labels, "annotations": self.annotations},
            "spec": {
                # There is no scheduler and no pod network.
                "nodeName": NODE_NAME,
                "hostNetwork": True,
                "restartPolicy": "Always" if self.restarts else "Never",
                "priorityClassName": f"priority-{self.priority}" if self.priority else "",
                "containers": [container],
            },
        }


# Well-behaved pods, one of each kind that the kubelet ranks differently.
BYSTANDERS = (
    Pod("besteffort", "hot=10 cold=30 rest=1000"),
    Pod("over-request", "hot=10 cold=50 rest=1000", request=50),
    Pod("guaranteed", "hot=10 cold=30 rest=1000", limit=64, guaranteed=True),
    Pod("under-request", "hot=10 cold=40 rest=1000", request=128),
)
