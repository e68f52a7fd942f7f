"""A node that runs the bystanders and one mechanism, saved once so that each run starts alike and soon."""

import time
from contextlib import ExitStack
from pathlib import Path

from harness import image
from harness.agent import ENFORCE, Agent
from harness.cache import cached
from harness.node import KUBELET_CONFIG, Node
from harness.paths import BINARY
from harness.workloads import BYSTANDERS

from .mechanisms import Mechanism
from .scenarios import Swap

SWAP_COMMANDS = {
    Swap.DISK: "true",
    Swap.ZRAM: "swapoff --all && modprobe zram && zramctl --size 2G /dev/zram0"
    " && mkswap /dev/zram0 && swapon /dev/zram0",
    Swap.LARGE: "swapoff --all && mkswap /dev/vdc && swapon /dev/vdc",
}


def build(guest: Path, mechanism: Mechanism, swap: Swap) -> Path:
    inputs: list[str | Path] = [
        repr((guest, mechanism, SWAP_COMMANDS[swap], BYSTANDERS, KUBELET_CONFIG)),
        # Its certificates last for two days.
        time.strftime("%F"),
        *([BINARY] if mechanism.is_swapwarden else []),
    ]
    name = f"node-{mechanism.name}-{swap}"
    return cached(name, inputs, lambda folder: _prepare(guest, folder, mechanism, swap), kept=1)


def _prepare(guest: Path, folder: Path, mechanism: Mechanism, swap: Swap) -> None:
    image.derive(guest, folder)
    with ExitStack() as stack:
        node = Node(stack, folder, logs=folder, to_be_saved=True)
        node.machine.run(f"modprobe tcp_diag && {SWAP_COMMANDS[swap]}")
        node.join({"evictionHard": {"memory.available": mechanism.kubelet_threshold}})
        node.create(*BYSTANDERS)
        if mechanism.is_swapwarden:
            Agent(node).start(ENFORCE)
        node.machine.run(mechanism.command)
        for pod in BYSTANDERS:
            node.cgroup(pod.name)
        node.wait_until_all_started()
        node.save()
