"""How long the pods of a scenario needed for their work, by their own clocks."""

import re
from collections.abc import Sequence

from harness import crowd
from harness.node import Node

from .steps import CollectGarbage, Grow, Step

# As guest/hog.c prints it.
REPORT = r"([\w-]+) took ([\d.]+) s"


def gather(node: Node, steps: Sequence[Step], step_seconds: Sequence[float]) -> dict[str, float]:
    """Seconds by pod and piece of work. Work that was never finished is left out."""
    work = {}
    for step, seconds in zip(steps, step_seconds, strict=True):
        if isinstance(step, CollectGarbage) and not node.lives(crowd.JVM.name)[0].ended:
            work[f"{crowd.JVM.name} collection"] = seconds
        elif isinstance(step, Grow):
            log = node.machine.run(f"cat /var/log/pods/default_{step.pod.name}_*/*/0.log || true")
            work |= {f"{step.pod.name} {what}": float(took) for what, took in re.findall(REPORT, log)}
    return work
