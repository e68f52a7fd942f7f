"""The right pod goes on a node where half of the pods are over their request."""

import time

from harness import valkey
from harness.agent import WATCHING_SECONDS
from harness.trial import Trial
from harness.workloads import Pod


def important_leak(trial: Trial) -> None:
    """On the crowded node, an important pod leaks beside a large steady BestEffort one: only it goes."""
    node = trial.boot_crowded()
    agent = trial.start_agent()
    trial.stay_quiet(WATCHING_SECONDS)
    began = time.time()
    node.start(Pod("subject", "hot=10 leak=40", request=300, priority=1000))
    trial.expect_eviction("subject", 150)
    trial.stay_quiet()
    held = max(usage.total for usage in node.usage("subject"))
    trial.expect(held >= 800, "it went while the node had plenty of memory")
    share = valkey.worst_share(node.logs, began, time.time())
    trial.note(f"it held {held:.0f} MiB; Valkey's worst second was {share:.0%} of its calm rate")
    agent.save_recording()
