"""A saved node with one mechanism added, and saved again. A new binary costs only this step."""

import time
from contextlib import ExitStack
from pathlib import Path

from harness import image, saved_node
from harness.agent import PROTECTING, WATCHING_SECONDS, Agent
from harness.cache import cached
from harness.node import KUBELET_CONFIG, Node
from harness.paths import BINARY, REPOSITORY
from harness.saved_node import Kind

from .mechanisms import Mechanism

# A kubelet that has started anew is busy with its pods for this long.
KUBELET_START_SECONDS = 20


def build(kind: Kind, mechanism: Mechanism) -> Path:
    base = saved_node.build(kind)
    inputs: list[str | Path] = [repr((image.identity(base), mechanism))]
    if mechanism.is_swapwarden:
        # Its token lasts for two days.
        inputs += [BINARY, REPOSITORY / "deploy/rbac.yaml", repr(PROTECTING), time.strftime("%F")]
    name = f"node-{kind}-{mechanism.name}"
    return cached(name, inputs, lambda folder: _prepare(base, folder, mechanism), kept=1)


def _prepare(base: Path, folder: Path, mechanism: Mechanism) -> None:
    image.derive(base, folder)
    with ExitStack() as stack:
        node = Node(stack, folder, logs=folder, to_be_saved=True)
        node.rejoin()
        threshold = {"memory.available": mechanism.kubelet_threshold}
        if threshold != KUBELET_CONFIG["evictionHard"]:
            node.configure_kubelet({"evictionHard": threshold})
            node.machine.run("systemctl restart kubelet")
            time.sleep(KUBELET_START_SECONDS)
        if mechanism.is_swapwarden:
            # It is saved installed but stopped, and each run starts it with no history.
            agent = Agent(node)
            agent.start(PROTECTING)
            agent.stop()
        else:
            node.machine.run(mechanism.command)
            time.sleep(WATCHING_SECONDS)
        node.save()
