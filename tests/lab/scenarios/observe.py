"""Observe mode names the pod that enforce mode evicts, and changes nothing."""

from harness.agent import OBSERVE, TAINT
from harness.processes import wait_for
from harness.trial import QUIET_SECONDS, Trial
from harness.workloads import BYSTANDERS, Pod

from . import small

OPTED_OUT = Pod("opted-out", "hot=20 rest=1000", request=32, annotations={"swapwarden.io/swap": "disabled"})


def leak(trial: Trial) -> None:
    """Scenario B in observe mode: the same verdict, and no change."""
    # Soon after the verdict the kernel kills the pod, as nothing stops the leak.
    _observe(trial, small.B, "hard", seconds=0)


def thrashing(trial: Trial) -> None:
    """Scenario D in observe mode: the same verdict, and no change."""
    _observe(trial, small.D, "soft", seconds=QUIET_SECONDS)


def _observe(trial: Trial, subject: Pod, pressure: str, seconds: float) -> None:
    node = trial.boot(bystanders=[*BYSTANDERS, OPTED_OUT])
    read_limit = f"cat {node.cgroup(OPTED_OUT.name)}/memory.swap.max"
    agent = trial.start_agent(OBSERVE)
    node.start(subject)
    verdict = agent.wait_for_record("decision", 150, action="evict")
    wait_for("a WouldEvict Event", lambda: "WouldEvict" in node.event_reasons("subject"), 15)
    trial.stay_quiet(seconds)

    trial.expect(verdict["mode"] == "observe", f"the mode was {verdict['mode']}")
    trial.expect(verdict["pressure"] == pressure, f"the pressure was {verdict['pressure']}")
    trial.expect(list(agent.evictions()) == ["subject"], f"it named {', '.join(agent.evictions())}")
    trial.expect(not any(node.taint_history(TAINT)), "it tainted the node")
    trial.expect(node.machine.run(read_limit) != "0", "it wrote a swap limit")
    when = verdict["time"] - node.usage("subject")[0].time
    trial.note(f"would evict subject at {when:.0f} s: {verdict['pressure']} {verdict['signal']}")
