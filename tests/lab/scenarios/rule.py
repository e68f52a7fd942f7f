"""The example of an operator's rule, as it stands in deploy/examples."""

import time

from harness import crowd
from harness.agent import WATCHING_SECONDS
from harness.node import PODS
from harness.paths import REPOSITORY
from harness.processes import wait_for
from harness.saved_node import Kind
from harness.trial import Trial
from harness.workloads import Pod, steady

RULE = REPOSITORY / "deploy/examples/ci-notebooks-jvms.yaml"


def ci_notebooks_and_jvms(trial: Trial) -> None:
    """An active notebook grows: only the younger of two CI jobs goes, and the JVM has no swap."""
    node = trial.restore(Kind.CROWDED)
    agent = trial.start_agent()
    changed_at = time.time()
    node.machine.write("/etc/swapwarden/config.yaml", RULE.read_bytes())
    agent.wait_for_record("policy loaded", 60, after=changed_at - 1)
    jvm = node.pod(crowd.JVM.name)["metadata"]["name"]
    node.api.patch(f"{PODS}/{jvm}", {"metadata": {"labels": {"runtime": "jvm"}}})
    limit = f"cat {node.cgroup(crowd.JVM.name)}/memory.swap.max"
    wait_for("the JVM to have no swap", lambda: node.machine.run(limit) == "0", 40)

    # Both are within their request, and the older is the larger.
    for name, size in (("ci-old", 380), ("ci-young", 350)):
        node.start(Pod(name, steady(size), limit=400, guaranteed=True, labels={"role": "ci"}))
        trial.stay_quiet(WATCHING_SECONDS)
    active = {"role": "notebook", "state": "active"}
    node.start(Pod("notebook", "hot=10 leak=20 max=620", request=64, labels=active))
    decision = trial.expect_eviction("ci-young", 120)
    node.wait_until_holds("notebook", 620, 60)
    trial.stay_quiet()
    trial.note(decision["pod_reason"])
    agent.save_recording()
