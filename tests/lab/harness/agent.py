"""The agent as a systemd unit in the guest, with the permissions that ship."""

import http.client
import json
from datetime import datetime

from .json_lines import Json, JsonLines
from .node import Node
from .paths import BINARY, REPOSITORY
from .processes import LabError, wait_for

PORT = 9735
INSPECT_PORT = 9736
# What a policy needs to have seen of a node, to know what is steady on it.
WATCHING_SECONDS = 15
TAINT = "swapwarden.io/memory-pressure"
CHART_TAINT = "status-taint.cluster-autoscaler.kubernetes.io/swapwarden-pressure"
FULL_TAINT = "status-taint.cluster-autoscaler.kubernetes.io/swapwarden-full"
POLICY_FILE = "/etc/swapwarden/policy.wasm"
STATE_FOLDER = "/var/lib/swapwarden"
OBSERVE: Json = {"apiVersion": "swapwarden.io/v1"}
ENFORCE: Json = OBSERVE | {
    "mode": "enforce",
    "eviction": {"bypassBudgets": False, "killWhenApiUnreachable": False},
}
PROTECTED_LABEL = {"protected": "yes"}
PROTECTING: Json = ENFORCE | {"protect": {"pods": ["protected=yes"]}}


class Agent:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._log = JsonLines(node.logs / "agent.jsonl")
        self._port = node.machine.forward(PORT)

    def start(self, config: Json) -> None:
        api, machine = self._node.api, self._node.machine
        api.kubectl("apply", "--filename", REPOSITORY / "deploy/rbac.yaml")
        token = api.kubectl("create", "token", "swapwarden", "--namespace", "swapwarden", "--duration", "48h")
        machine.write("/etc/swapwarden/kubeconfig", api.guest_kubeconfig({"token": token}))
        machine.write("/usr/local/bin/swapwarden", BINARY.read_bytes(), mode=0o755)
        self.configure(config)
        machine.run("sync")
        self.start_afresh()

    def start_afresh(self) -> None:
        """Starts the installed agent with no history. In that of a saved node, the clock would jump."""
        self._node.machine.run(f"rm -rf {STATE_FOLDER} && systemctl start swapwarden")
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        wait_for("the agent to be ready (see agent.jsonl)", lambda: self.get("/readyz") is not None, 300)

    def configure(self, config: Json) -> None:
        self._node.machine.write("/etc/swapwarden/config.yaml", json.dumps(config))

    def get(self, path: str) -> str:
        return _fetch(self._port, path).decode()

    def save_recording(self, name: str = "recording") -> None:
        """The agent's own last minutes, for `swapwarden replay`."""
        (self._node.logs / f"{name}.jsonl.gz").write_bytes(self._inspect("/v1/recordings/current"))

    def _inspect(self, path: str) -> bytes:
        return _fetch(self._node.machine.forward(INSPECT_PORT), path)

    def sample(self) -> bytes:
        """The node now, as a capture."""
        return self._inspect("/v1/sample")

    def records(self, message: str, **fields: str) -> list[Json]:
        """The log records with this message and these fields, each with its Unix time as `time`."""
        wanted = fields | {"message": message}
        return [
            record | {"time": datetime.fromisoformat(record["timestamp"]).timestamp()}
            for record in self._log.read()
            if all(record.get(key) == value for key, value in wanted.items())
        ]

    def wait_for_record(self, message: str, seconds: float, after: float = 0, **fields: str) -> Json:
        return wait_for(
            f'the agent to log "{message}" {fields or ""}'.strip(),
            lambda: next((one for one in self.records(message, **fields) if one["time"] > after), None),
            seconds,
        )

    def evictions(self) -> dict[str, Json]:
        """The first decision against each victim, by the pod's name. In observe mode nothing came of it."""
        first: dict[str, Json] = {}
        for decision in self.records("decision", action="evict"):
            first.setdefault(decision["victim"].split("/")[1], decision)
        return first

    def signal(self, name: str) -> None:
        self._node.machine.run(f"systemctl kill --signal {name} swapwarden")

    def restart(self) -> float:
        """The Unix time at which the new process started."""
        self._node.machine.run("systemctl restart swapwarden")
        started = self._property("ExecMainStartTimestamp")
        return datetime.strptime(started.replace("UTC", "Z"), "%a %Y-%m-%d %H:%M:%S.%f %z").timestamp()

    def is_running(self) -> bool:
        return self._property("MainPID") != "0"

    def resident_mib(self) -> float:
        if not self.is_running():
            raise LabError("the agent has died (see agent.jsonl)")
        status = self._node.machine.run(f"grep VmRSS /proc/{self._property('MainPID')}/status")
        return int(status.split()[1]) / 1024

    def stop(self) -> None:
        self._node.machine.run("systemctl stop swapwarden")
        if (result := self._property("Result")) != "success":
            raise LabError(f"the agent did not stop cleanly: {result}")

    def _property(self, name: str) -> str:
        return self._node.machine.run(
            f"systemctl show --timestamp us+utc --value --property {name} swapwarden"
        )


def _fetch(port: int, path: str) -> bytes:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        if response.status != 200:
            raise LabError(f"the agent answers {path} with {response.status}")
        return response.read()
    finally:
        connection.close()
