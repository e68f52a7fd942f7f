"""Offloading on the crowded node. Sizes are MiB."""

import time
from statistics import mean

from harness import valkey
from harness.agent import ENFORCE
from harness.json_lines import Json
from harness.saved_node import Kind
from harness.trace import KIB_PER_MIB
from harness.trial import Trial

PODS = "metadata.namespace=default"
# About a third of the pods' RAM more than the node has available at rest.
RESERVE_MIB = 1700
WATCHED_SECONDS = 240
OFFLOADING: Json = ENFORCE | {
    "offload": {"pods": [PODS]},
    "settings": {"swap-for": {PODS: "512Mi"}, "full-below": f"{RESERVE_MIB}Mi"},
    "swap": {"grants": [{"pods": PODS, "podCap": "512Mi"}]},
}


def to_the_reserve(trial: Trial) -> None:
    """Offloading frees the reserve and little more, and costs Valkey at most 5%."""
    node = trial.restore(Kind.CROWDED)
    agent = trial.start_agent()
    trial.stay_quiet(valkey.CALM_SECONDS + 2)

    def available() -> float:
        return float(node.trace.samples()[-1]["node"]["MemAvailable"]) / KIB_PER_MIB

    began, before = time.time(), available()
    agent.configure(OFFLOADING)
    trial.stay_quiet(WATCHED_SECONDS)
    served = mean(valkey.shares(node.logs, began, time.time()))
    trial.expect(0.95 * RESERVE_MIB <= available() <= 1.15 * RESERVE_MIB, "the reserve was missed")
    trial.expect(served >= 0.95, "Valkey lost more than 5%")
    trial.expect(not agent.records("decision", signal="thrashing"), "offloading looked like thrashing")
    trial.note(f"available RAM rose from {before:.0f} to {available():.0f} MiB")
    trial.note(f"Valkey served {served:.1%} of its calm rate")
