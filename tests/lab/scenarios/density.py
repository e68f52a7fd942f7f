"""How many sandboxes fit on one node when all request 200Mi, and the way back from there."""

import tempfile
from contextlib import suppress
from pathlib import Path

from harness import crowd, helm
from harness.agent import CHART_TAINT, ENFORCE, FULL_TAINT
from harness.json_lines import Json
from harness.node import PODS, Node
from harness.paths import BINARY
from harness.processes import LabError, free_port, run, wait_for
from harness.sandboxes import REQUEST_MIB, Sandboxes, spread
from harness.trial import Trial
from harness.workloads import NODE_NAME

FACTOR, SWAP_GIB = 5, 8
STEEP_FACTOR, STEEP_SWAP_GIB = 8, 14
NO_SWAP: Json = {"memorySwap": {"swapBehavior": "NoSwap"}}
# What the rollout guide and doctor's remedies set.
SET_UP = "systemctl set-property system.slice MemorySwapMax=0 && sysctl vm.min_free_kbytes=114688"


def without_swap(trial: Trial) -> None:
    """Sandboxes arrive on a node with no swap and no agent, until the scheduler stops."""
    sandboxes = Sandboxes(trial, 0, NO_SWAP)
    crowd.start_controllers(sandboxes.node)
    _fill(trial, sandboxes)


def with_limited_swap(trial: Trial) -> None:
    """The kubelet alone, on 8 GiB of swap, with every request changed by hand."""
    _fill(trial, under_kubelet(trial, REQUEST_MIB // FACTOR))


def with_density(trial: Trial) -> None:
    """One helm upgrade fits four times the sandboxes, with no taint. An uninstall then overfills nothing."""
    sandboxes = under_density(trial, FACTOR, SWAP_GIB)[0]
    node = sandboxes.node
    placed = _fill(trial, sandboxes)
    allocatable = (
        int(node.api.get(f"/api/v1/nodes/{NODE_NAME}")["status"]["allocatable"]["memory"][:-2]) >> 10
    )
    trial.expect(placed >= 4 * (allocatable // REQUEST_MIB), "fewer than four times as many fitted")
    trial.expect(
        not _has_taint(node, FULL_TAINT) and not _has_taint(node, CHART_TAINT), "it has a taint at rest"
    )
    trial.note(f"{sum(node.taint_history(FULL_TAINT))} states of the Node had the taint of a full one")
    _go_back(trial, sandboxes)


def with_steep_density(trial: Trial) -> None:
    """With a far larger factor and more swap, the scheduler or the taint stops the arrivals: none is lost."""
    sandboxes = under_density(trial, STEEP_FACTOR, STEEP_SWAP_GIB)[0]
    _fill(trial, sandboxes)
    trial.note(f"it has {'the' if _has_taint(sandboxes.node, FULL_TAINT) else 'no'} taint of a full node")
    trial.stop_agent()


def under_kubelet(trial: Trial, request: int) -> Sandboxes:
    """An empty node with the same set-up as under the agent, where every request is changed by hand."""
    sandboxes = Sandboxes(trial, SWAP_GIB, {}, SET_UP)
    sandboxes.request = request
    crowd.start_controllers(sandboxes.node)
    return sandboxes


def under_density(trial: Trial, factor: int, swap_gib: int) -> tuple[Sandboxes, helm.Release]:
    """An empty node on which the chart enforces, and then one upgrade that adds the entry."""
    image, port = helm.build_image(), free_port()
    sandboxes = Sandboxes(trial, swap_gib, NO_SWAP, SET_UP)
    node = sandboxes.node
    helm.prepare_cluster(node, image)
    node.api.kubectl("label", "node", NODE_NAME, "pool=swap")
    values: Json = {
        "config": ENFORCE,
        "enforceOn": {"pool": ["swap"]},
        "webhook": {"port": port, "replicas": 1},
    }
    release = helm.Release(node)
    release.start(values)
    trial.adopt(release)

    density = [{"pods": "app=sandbox", "nodes": "pool=swap", "factor": factor}]
    release.apply("upgrade", values | {"config": ENFORCE | {"density": density}})
    release.route_webhook(port)

    def is_lowered() -> bool:
        tried = node.api.create(f"{PODS}?dryRun=All", sandboxes.manifest(0))
        return "swapwarden.io/requests" in tried["metadata"].get("annotations", {})

    def is_announced() -> bool:
        return (
            "swapwarden.io/density-factor"
            in node.api.get(f"/api/v1/nodes/{NODE_NAME}")["metadata"]["annotations"]
        )

    wait_for("the webhook to lower a request", lambda: is_announced() and is_lowered(), 180, pause=2)
    return sandboxes, release


def _fill(trial: Trial, sandboxes: Sandboxes) -> int:
    """With the agent or without, a sandbox counts only if it answers at the end."""
    sandboxes.fill()
    trial.stay_quiet(30)
    placed = sandboxes.placed()
    answers = sandboxes.query(placed)
    trial.stay_quiet(30)
    pending, lost = sandboxes.pending(), sandboxes.lost()
    trial.expect(len(answers) == len(placed), f"{len(answers)} of {len(placed)} sandboxes answered")
    trial.expect(not lost, f"{lost} sandboxes were lost")
    trial.expect(pending, "no sandbox stayed Pending")
    trial.note(f"{len(answers)} of {len(placed)} sandboxes answered, {lost} lost, {len(pending)} Pending")
    if pending:
        conditions = pending[0]["status"].get("conditions", [])
        trial.note("the scheduler said: " + " ".join(one.get("message", "") for one in conditions))
    trial.note(f"while it filled, {spread(sandboxes.wake_seconds)}, and {sandboxes.unanswered} got no answer")
    trial.note(f"queried one after another, {spread(answers)}")
    return len(answers)


def _go_back(trial: Trial, sandboxes: Sandboxes) -> None:
    node, placed = sandboxes.node, sandboxes.placed()
    trial.stop_agent()
    trial.expect(_has_taint(node, FULL_TAINT), "the uninstall left the node open")
    _delete(trial, placed[:4])
    trial.stay_quiet(20)
    trial.expect(sandboxes.placed() == placed[4:], "the scheduler bound more pods after the uninstall")
    trial.expect(
        len(sandboxes.query(placed[4:])) == len(placed) - 4, "a sandbox was lost after the uninstall"
    )
    trial.expect(not _swapoff_is_safe(node), "doctor allowed swapoff on a full node")
    _delete(trial, placed[4:])
    wait_for("doctor to allow swapoff", lambda: _swapoff_is_safe(node), 300, pause=10)
    node.machine.run("swapoff --all", 300)
    trial.note("after the uninstall no pod was bound, and swapoff worked once doctor allowed it")


def _delete(trial: Trial, numbers: list[int]) -> None:
    names = [f"sandbox-{number}" for number in numbers]
    for name in names:
        trial.excuse(name)
    trial.node.api.kubectl("delete", "pod", *names, "--now", "--wait=false")
    wait_for("the sandboxes to go", lambda: not set(names) & set(_names(trial.node)), 300, pause=2)


def _names(node: Node) -> list[str]:
    return [pod["metadata"]["name"] for pod in node.api.get(PODS)["items"]]


def _has_taint(node: Node, key: str) -> bool:
    return node.taint_history(key)[-1]


def _swapoff_is_safe(node: Node) -> bool:
    """From files, since the API server refuses to be a proxy for a kubelet on its own loopback."""
    with tempfile.TemporaryDirectory() as folder:
        objects = node.api.kubectl("get", "nodes,pods", "--all-namespaces", "--output=json")
        (Path(folder) / "objects.json").write_text(objects)
        (Path(folder) / "summary.json").write_text(node.summary())
        with suppress(LabError):
            return "swapoff is safe" in run(BINARY, "doctor", "--swapoff", folder)
    return False
