"""Nodes with their pods running, saved once so that each run starts alike and soon."""

import time
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path

from . import crowd, image
from .cache import cached
from .node import KUBELET_CONFIG, Node
from .workloads import BYSTANDERS

# For the kubelet to finish with the pods that have just started.
SETTLING_SECONDS = 10


class Kind(StrEnum):
    SMALL = "small"
    ZRAM = "zram"
    LARGE_SWAP = "large-swap"
    CROWDED = "crowded"


SWAP_COMMANDS = {
    Kind.ZRAM: "swapoff --all && modprobe zram && zramctl --size 2G /dev/zram0"
    " && mkswap /dev/zram0 && swapon /dev/zram0",
    Kind.LARGE_SWAP: "swapoff --all && mkswap /dev/vdc && swapon /dev/vdc",
}


def build(kind: Kind) -> Path:
    """The image of such a node, with only the kubelet to guard it."""
    if kind is Kind.CROWDED:
        guest, pods = image.build(crowd.RAM_MIB), [pod.deployment() for pod in crowd.RESIDENTS]
    else:
        guest, pods = image.build(), [pod.manifest() for pod in BYSTANDERS]
    inputs = [repr((image.identity(guest), SWAP_COMMANDS.get(kind), pods, KUBELET_CONFIG))]
    return cached(f"node-{kind}", inputs, lambda folder: _prepare(guest, folder, kind), kept=2)


def restore(stack: ExitStack, saved: Path, kind: Kind, logs: Path) -> Node:
    """The saved node, running and with a cloud volume's swap disk."""
    node = Node(stack, saved, logs)
    node.machine.throttle_swap(True)
    node.rejoin()
    if kind is Kind.CROWDED:
        crowd.resume(node)
    return node


def _prepare(guest: Path, folder: Path, kind: Kind) -> None:
    image.derive(guest, folder)
    with ExitStack() as stack:
        node = Node(stack, folder, logs=folder, to_be_saved=True)
        node.machine.run(f"modprobe tcp_diag && {SWAP_COMMANDS.get(kind, 'true')}")
        node.join({})
        if kind is Kind.CROWDED:
            crowd.populate(node)
        else:
            node.start(*BYSTANDERS)
        time.sleep(SETTLING_SECONDS)
        node.save()
