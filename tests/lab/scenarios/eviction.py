"""With default settings, the cause goes in time, and nobody goes without need.

Most of these play a scenario that the rivals run too, and then ask more of the agent than of a rival.
"""

import time
from dataclasses import replace
from signal import SIGTERM

from harness import valkey
from harness.agent import TAINT
from harness.json_lines import Json
from harness.processes import wait_for
from harness.trace import Usage
from harness.trial import Trial

from . import crowded, small

# As long as the default policy may take to confirm thrashing, unless one read-back would last longer.
THRASHING_SECONDS = 30
# From a pod's start until it has filled the node, and has gone if it must.
FILLING_SECONDS = 150


def cold_growth(trial: Trial) -> None:
    """A pod grows into swap and rests: nobody goes."""
    small.cold_growth(trial)
    _expect_growth_into_swap(trial)
    trial.stay_quiet()


def leak_through_swap(trial: Trial) -> None:
    """An important pod leaks through its allowance: only it goes."""
    small.leak_through_swap(trial)
    _expect_relief(trial)
    swap = max(usage.swap for usage in trial.node.usage("subject"))
    trial.expect(swap >= 300, "it went before it had used half of its allowance")
    trial.note(f"{swap:.0f} MiB swapped")


def leak_without_swap(trial: Trial) -> None:
    """A pod with no allowance leaks while swap is free: only it goes."""
    small.leak_without_swap(trial)
    _expect_relief(trial)
    trial.expect(all(usage.swap == 0 for usage in trial.node.usage("subject")), "it had swap")


def thrashing(trial: Trial) -> None:
    """A hot set outgrows RAM: only that pod goes, soon."""
    small.thrashing(trial)
    node, decision = trial.node, _expect_relief(trial)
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
    small.own_limit(trial)
    full = _reached(trial, 440, 60)
    trial.stay_quiet()
    read_back = trial.node.trace.swapped_in(full.time)
    trial.expect(read_back >= 300, "it never thrashed")
    trial.note(f"{read_back:.0f} MiB read back")


def one_read_back(trial: Trial) -> None:
    """As A, then the pod reads 150 MiB back, once: nobody goes."""
    small.one_read_back(trial)
    trace, grown_at = trial.node.trace, _expect_growth_into_swap(trial)
    trial.stay_quiet(THRASHING_SECONDS)
    in_time = trace.swapped_in(grown_at) - trace.swapped_in(grown_at + 60)
    trial.expect(in_time >= 120, "it did not read 120 MiB back within a minute")
    trial.note(f"{trace.swapped_in(grown_at):.0f} MiB read back")


def ignores_sigterm(trial: Trial) -> None:
    """As C, but the pod ignores SIGTERM: it is gone within 5 s."""
    node = trial.begin()
    node.start(replace(small.C, arguments=f"{small.C.arguments} stubborn=1"))
    ignored = node.machine.run("ps -o ignored= -p $(pgrep --full '^/hog .*stubborn')")
    trial.expect(int(ignored, 16) >> (SIGTERM - 1) & 1, "it does not ignore SIGTERM")
    decision = trial.expect_eviction("subject", 120)
    delay = node.wait_until_gone("subject", 0) - decision["time"]
    trial.expect(decision["pressure"] == "hard", "the pressure was not hard")
    trial.expect(delay <= 5, "it held its memory for more than 5 s")
    trial.note(f"memory free {delay:.1f} s after the decision")
    trial.stay_quiet()


def important_leak(trial: Trial) -> None:
    """On the crowded node, an important pod leaks beside a large steady BestEffort one: only it goes."""
    crowded.important_leak(trial)
    _, held = _expect_eviction(trial, at_least=800)
    share = valkey.worst_share(trial.node.logs, trial.began_at, time.time())
    trial.note(f"it held {held:.0f} MiB; Valkey's worst second was {share:.0%} of its calm rate")
    if trial.agent:
        trial.agent.save_recording()


def _age(trial: Trial, at: float) -> float:
    return at - trial.node.lives("subject")[0].began


def _reached(trial: Trial, mib: int, within_seconds: int) -> Usage:
    # The scenario has waited for nearly this size.
    usage = trial.node.wait_until_holds("subject", mib, 10)
    trial.expect(_age(trial, usage.time) <= within_seconds, f"it took over {within_seconds} s to grow")
    return usage


def _expect_growth_into_swap(trial: Trial) -> float:
    """Returns when it had grown."""
    grown = _reached(trial, 2090, FILLING_SECONDS)
    trial.expect(grown.swap >= 300, "it did not grow into swap")
    trial.note(f"{grown.swap:.0f} MiB swapped")
    return grown.time


def _expect_eviction(trial: Trial, at_least: int) -> tuple[Json, float]:
    """Returns the decision, and the most that the pod held."""
    # The scenario has waited for it, but thrashing only for a fixed span.
    decision = trial.expect_eviction("subject", FILLING_SECONDS)
    age = _age(trial, trial.node.wait_until_gone("subject", 0))
    trial.expect(age <= FILLING_SECONDS, f"it went only after {age:.0f} s")
    trial.stay_quiet()
    held = max(usage.total for usage in trial.node.usage("subject"))
    trial.expect(held >= at_least, "it went while the node had plenty of memory")
    return decision, held


def _expect_relief(trial: Trial) -> Json:
    node = trial.node
    decision, held = _expect_eviction(trial, at_least=1000)
    trial.expect(any(node.taint_history(TAINT)), "the node was never tainted")
    trial.note(f"{decision['pressure']} {decision['signal']}; it held {held:.0f} MiB")
    wait_for("the calm node to lose its taint", lambda: not node.taint_history(TAINT)[-1], 60)
    return decision
