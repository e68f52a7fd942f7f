"""How long the pods of a scenario needed for their work, by their own clocks."""

import re

from harness import crowd
from harness.steps import COLLECTION
from harness.trial import Trial

# As guest/hog.c prints it.
REPORT = r"([\w-]+) took ([\d.]+) s"


def gather(trial: Trial) -> dict[str, float]:
    """Seconds by pod and piece of work. Work that was never finished is left out."""
    node = trial.node
    work: dict[str, float] = {}
    for name in trial.timed_pods:
        log = node.machine.run(f"cat /var/log/pods/default_{name}_*/*/0.log || true")
        work |= {f"{name} {what}": float(took) for what, took in re.findall(REPORT, log)}
    work |= trial.work_seconds
    if COLLECTION in work and node.lives(crowd.JVM.name)[0].ended:
        del work[COLLECTION]
    return work
