"""With default settings, the cause goes in time, and nobody goes without need."""

from dataclasses import replace
from signal import SIGTERM

from harness import scenarios
from harness.agent import TAINT
from harness.json_lines import Json
from harness.node import Node
from harness.processes import wait_for
from harness.trial import Trial
from harness.workloads import Pod

# As long as the default policy may take to confirm thrashing, unless one read-back would last longer.
THRASHING_SECONDS = 30


def cold_growth(trial: Trial) -> None:
    """A pod grows into swap and rests: nobody goes."""
    _grow_into_swap(trial, scenarios.A)
    trial.stay_quiet()


def leak_through_swap(trial: Trial) -> None:
    """An important pod leaks through its allowance: only it goes."""
    node, _ = _evict_subject(trial, scenarios.B)
    swap = max(usage.swap for usage in node.usage("subject"))
    trial.expect(swap >= 300, "it went before it had used half of its allowance")
    trial.note(f"{swap:.0f} MiB swapped")


def leak_without_swap(trial: Trial) -> None:
    """A pod with no allowance leaks while swap is free: only it goes."""
    node, _ = _evict_subject(trial, scenarios.C)
    trial.expect(all(usage.swap == 0 for usage in node.usage("subject")), "it had swap")


def thrashing(trial: Trial) -> None:
    """A hot set outgrows RAM: only that pod goes, soon."""
    node, decision = _evict_subject(trial, scenarios.D)
    usages = node.usage("subject")
    read_back = node.trace.swapped_in(usages[0].time)
    trial.expect(read_back >= 100, "the node never thrashed")
    # The first few MiB come back while the pod only grows.
    onset = next((u.time for u in usages if node.trace.swapped_in(u.time) <= read_back - 20), usages[0].time)
    delay = decision["time"] - onset
    beyond_one_pass = read_back - 1.1 * max(usage.swap for usage in usages)
    passed = next(u.time for u in usages if node.trace.swapped_in(u.time) <= max(beyond_one_pass, 0))
    trial.expect(delay <= max(THRASHING_SECONDS, passed - onset) + 10, "it was left to thrash for too long")
    trial.note(f"decided {delay:.0f} s after swap-in began")


def thrashing_at_own_limit(trial: Trial) -> None:
    """A pod thrashes against its own limit: nobody goes."""
    node = _begin(trial, scenarios.E)
    full = node.wait_until_holds("subject", 440, 60)
    trial.stay_quiet(THRASHING_SECONDS + 15)
    read_back = node.trace.swapped_in(full.time)
    trial.expect(read_back >= 300, "it never thrashed")
    trial.note(f"{read_back:.0f} MiB read back")


def one_read_back(trial: Trial) -> None:
    """As A, then the pod reads 150 MiB back, once: nobody goes."""
    node, grown_at = _grow_into_swap(trial, scenarios.F)
    wait_for("the read-back", lambda: node.trace.swapped_in(grown_at) >= 120, 60)
    trial.stay_quiet(THRASHING_SECONDS)
    trial.note(f"{node.trace.swapped_in(grown_at):.0f} MiB read back")


def ignores_sigterm(trial: Trial) -> None:
    """As C, but the pod ignores SIGTERM: it is gone within 5 s."""
    node = _begin(trial, replace(scenarios.C, arguments=f"{scenarios.C.arguments} stubborn=1"))
    ignored = node.machine.run("ps -o ignored= -p $(pgrep --full '^/hog .*stubborn')")
    trial.expect(int(ignored, 16) >> (SIGTERM - 1) & 1, "it does not ignore SIGTERM")
    decision = trial.expect_eviction("subject", 120)
    delay = node.wait_until_gone("subject", 0) - decision["time"]
    trial.expect(decision["pressure"] == "hard", "the pressure was not hard")
    trial.expect(delay <= 5, "it held its memory for more than 5 s")
    trial.note(f"memory free {delay:.1f} s after the decision")
    trial.stay_quiet()


def _begin(trial: Trial, subject: Pod) -> Node:
    node = trial.boot()
    trial.start_agent()
    node.start(subject)
    return node


def _grow_into_swap(trial: Trial, subject: Pod) -> tuple[Node, float]:
    node = _begin(trial, subject)
    grown = node.wait_until_holds("subject", 2090, 150)
    trial.expect(grown.swap >= 300, "it did not grow into swap")
    trial.note(f"{grown.swap:.0f} MiB swapped")
    return node, grown.time


def _evict_subject(trial: Trial, subject: Pod) -> tuple[Node, Json]:
    node = _begin(trial, subject)
    decision = trial.expect_eviction("subject", 150)
    trial.stay_quiet()
    held = max(usage.total for usage in node.usage("subject"))
    trial.expect(held >= 1000, "it went while the node had plenty of memory")
    trial.expect(any(node.taint_history(TAINT)), "the node was never tainted")
    trial.note(f"{decision['pressure']} {decision['signal']}; it held {held:.0f} MiB")
    wait_for("the calm node to lose its taint", lambda: not node.taint_history(TAINT)[-1], 60)
    return node, decision
