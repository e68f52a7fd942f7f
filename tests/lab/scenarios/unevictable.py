"""Leaks that may not be evicted, on the crowded node. With 48 threads, a brake hardly slows them."""

import time
from dataclasses import replace

from harness import steps
from harness.agent import PROTECTED_LABEL, PROTECTING, WATCHING_SECONDS, Agent
from harness.processes import wait_for
from harness.proofs import Reached, SystemGrew
from harness.saved_node import Kind
from harness.trial import Trial
from harness.workloads import Pod

LEAK = Pod("subject", "hot=10 leak=48 threads=48", request=200)
LONGEST_SECONDS = 600
# Past brake.maxSeconds.
WATCHED_SECONDS = 35 * 60


def daemon(trial: Trial) -> None:
    """A daemon leaks past its brake: it is capped, and the kernel kills it alone."""
    trial.begin(Kind.CROWDED)
    trial.expect_cap()
    steps.leak_in_daemon(trial, LEAK.arguments, swap_mib=200, seconds=LONGEST_SECONDS)
    trial.stay_quiet()
    trial.prove(SystemGrew(500))
    _expect_capped(trial)


def behind_a_budget(trial: Trial) -> None:
    """A pod leaks past its brake, behind a disruption budget: likewise."""
    node = trial.begin(Kind.CROWDED)
    trial.expect_cap()
    node.shield(LEAK.name)
    node.create(LEAK)
    steps.endure(trial, LEAK.name, LONGEST_SECONDS)
    trial.stay_quiet()
    trial.prove(Reached(LEAK.name, 500))
    _expect_capped(trial)
    trial.expect("Capped" in node.event_reasons(LEAK.name), "no Event told of the cap")


def _expect_capped(trial: Trial) -> None:
    node, agent = trial.node, trial.agent
    trial.expect(agent and agent.records("brake", state="capped"), "it was not capped")
    trial.expect(node.trace.oom_kills() > 0, "the leak was not ended")
    _note_least_available(trial)


def protected(trial: Trial) -> None:
    """A protected pod leaks past its brake: it is frozen, and held for 35 minutes, through a restart."""
    node = trial.restore(Kind.CROWDED)
    agent = trial.start_agent(PROTECTING)
    trial.stay_quiet(WATCHING_SECONDS)
    node.create(replace(LEAK, labels=PROTECTED_LABEL))
    braked = agent.wait_for_record("brake", steps.LONGEST_SECONDS, state="set")
    frozen = agent.wait_for_record("brake", 2 * LONGEST_SECONDS, state="frozen")
    trial.note(f"frozen {frozen['time'] - braked['time']:.0f} s after its first brake")
    trial.stay_quiet(60)
    agent.restart()
    agent.wait_until_ready()
    trial.stay_quiet(braked["time"] + WATCHED_SECONDS - time.time())
    trial.prove(Reached(LEAK.name, 500))
    trial.expect(_is_frozen(agent), "it is not frozen any more")
    trial.expect(not agent.records("brake", state="capped"), "it was capped")
    _note_least_available(trial)

    trial.expected.shielded.append(LEAK.name)
    trial.expect(not node.trace.gone_at(node.uids[LEAK.name]), "it was lost")
    node.api.kubectl("delete", "pod", LEAK.name, "--wait=false")
    node.wait_until_gone(LEAK.name, 90)
    wait_for("the brake to go", lambda: not node.brakes(), 60)


def _is_frozen(agent: Agent) -> bool:
    return "swapwarden_brake_frozen{" in agent.get("/metrics")


def _note_least_available(trial: Trial) -> None:
    least = min(sample["node"]["MemAvailable"] for sample in trial.node.trace.samples())
    trial.note(f"at least {least / 1024:.0f} MiB stayed available")
