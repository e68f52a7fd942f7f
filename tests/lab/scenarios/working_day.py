"""A dense node through a working day, with Valkey beside the sandboxes."""

import math
import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from statistics import median

from harness import crowd, valkey
from harness.helm import Release
from harness.node import PODS
from harness.processes import say, wait_for
from harness.sandboxes import LABELS, REQUEST_MIB, Query, Sandboxes, Visit, percentile
from harness.trial import Trial
from harness.workloads import Pod

from . import density

SANDBOXES = 36
# The first are timed on the empty node. The others come in bursts.
FIRST, BURST = 4, 8
IN_USE = SANDBOXES // 5
# In ordinary hours, one user leaves and another comes this often.
TURNOVER_SECONDS = 20
EMPTY_SECONDS, ORDINARY_SECONDS, REST_SECONDS, HALF_SECONDS = 15, 140, 20, 120
RELEASE_SECONDS, UPGRADE_SECONDS = 120, 40
LEAKS = ("release-0", "release-1", "release-2")
# LimitedSwap gives swap in proportion to the request, and this is the largest with which all pods are placed.
TUNED_REQUEST_MIB = 44
VALKEY = replace(crowd.VALKEY, request=96)


def with_density(trial: Trial) -> None:
    """36 sandboxes arrive, are used, all wake, and outlast a bad release and an upgrade: none is lost."""
    sandboxes, release = density.under_density(trial, density.FACTOR, density.SWAP_GIB)
    Day(trial, sandboxes).live(release)


def with_limited_swap(trial: Trial) -> None:
    """The same day under the kubelet alone, with every request changed by hand."""
    trial.measure_only()
    Day(trial, density.under_kubelet(trial, TUNED_REQUEST_MIB)).live(None)


class Day:
    def __init__(self, trial: Trial, sandboxes: Sandboxes) -> None:
        self._trial, self._sandboxes, self._node = trial, sandboxes, sandboxes.node
        self._dice = random.Random(trial.dice.between(0, 1_000_000))
        self._users = self._dice.sample(range(SANDBOXES), SANDBOXES)
        self._phases: dict[str, tuple[float, float]] = {}

    def live(self, release: Release | None) -> None:
        self._open()
        self._arrivals()
        self._ordinary_hours()
        self._all_wake()
        self._half_at_work()
        if release:
            release.save_recording("working-day")
        self._bad_release()
        if release:
            release.save_recording("bad-release")
        with self._phase("upgrade"), ThreadPoolExecutor() as pool:
            queries = pool.submit(self._use, self._users[:IN_USE], UPGRADE_SECONDS)
            if release:
                release.replace_pod()
            self._report("upgrade", queries.result())
        self._close()

    def _open(self) -> None:
        machine = self._node.machine
        self._node.create(VALKEY)
        wait_for("Valkey's keys", lambda: machine.run("valkey-load once && echo ok"), 180, pause=2)
        machine.run("systemctl start valkey-load")
        self._sandboxes.arrive(FIRST)
        self._report("on the empty node", self._use(range(FIRST), EMPTY_SECONDS))

    def _arrivals(self) -> None:
        with self._phase("arrivals"):
            began = time.monotonic()
            while self._sandboxes.count < SANDBOXES:
                self._sandboxes.arrive(min(BURST, SANDBOXES - self._sandboxes.count))
            self._note(f"arrivals: all had loaded after {time.monotonic() - began:.0f} s")

    def _ordinary_hours(self) -> None:
        """The first users come one by one too, so each visit is as long as the others."""
        turns = range(1 - IN_USE, ORDINARY_SECONDS // TURNOVER_SECONDS)
        visits = [
            Visit(number, max(0, turn * TURNOVER_SECONDS), (turn + IN_USE) * TURNOVER_SECONDS)
            for number, turn in zip(self._users, turns, strict=False)
        ]
        with self._phase("ordinary hours"):
            queries = self._sandboxes.use(
                replace(one, ends=min(one.ends, ORDINARY_SECONDS)) for one in visits
            )
        self._report("ordinary hours", queries)
        begins = {one.number: one.begins for one in visits}
        self._report(
            "after a user's first 30 s", [one for one in queries if one.asked > begins[one.number] + 30]
        )

    def _all_wake(self) -> None:
        with self._phase("all wake"):
            self._trial.stay_quiet(REST_SECONDS)
            self._report("all wake", self._use(range(SANDBOXES), 0))

    def _half_at_work(self) -> None:
        with self._phase("half at work"):
            half = self._dice.sample(range(SANDBOXES), SANDBOXES // 2)
            self._report("half at work", self._use(half, HALF_SECONDS))

    def _bad_release(self) -> None:
        """Its pods are like the sandboxes but for their leak. Those that are left are rolled back."""
        self._trial.expected.shielded += LEAKS
        with self._phase("bad release"):
            for name in LEAKS:
                leak = f"hot=2 leak={self._dice.randint(7, 9)}"
                manifest = Pod(name, leak, self._sandboxes.request, labels=LABELS).manifest()
                del manifest["spec"]["nodeName"]
                # A node that is closed as full would keep the release out.
                manifest["spec"]["tolerations"] = [{"operator": "Exists"}]
                self._sandboxes.create(manifest)
            self._report("bad release", self._use(self._users[:IN_USE], RELEASE_SECONDS))
            for name in LEAKS:
                held = max((usage.total for usage in self._node.usage(name)), default=0)
                self._trial.expect(held > REQUEST_MIB, f"{name} held only {held:.0f} MiB")
                self._trial.excuse(name)
            self._node.api.kubectl("delete", "pod", *LEAKS, "--now", "--ignore-not-found", "--wait=false")
            wait_for("the release to go", self._has_rolled_back, 240, pause=3)

    def _has_rolled_back(self) -> bool:
        return all(pod["metadata"]["name"] not in LEAKS for pod in self._node.api.get(PODS)["items"])

    def _close(self) -> None:
        answers = [one for one in self._use(range(SANDBOXES), 0) if math.isfinite(one.seconds)]
        self._note(f"{len(answers)} of {SANDBOXES} sandboxes answered at the end")
        self._trial.expect(len(answers) == SANDBOXES, "a sandbox was lost")
        began = self._phases["arrivals"][0]
        shares = valkey.shares(self._node.logs, began, time.time())
        for name, (start, end) in self._phases.items():
            own = shares[int(start - began) : int(end - began)]
            good = sum(share >= 0.9 for share in own)
            self._note(f"{name}: Valkey kept 90% of its rate in {good} of {len(own)} s")

    def _use(self, numbers: Sequence[int], seconds: float) -> list[Query]:
        return self._sandboxes.use(Visit(number, 0, seconds) for number in numbers)

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        began = time.time()
        yield
        self._phases[name] = (began, time.time())

    def _report(self, phase: str, queries: list[Query]) -> None:
        seconds = [one.seconds for one in queries]
        answered = sum(map(math.isfinite, seconds))
        self._note(
            f"{phase}: {answered} answers to {len(seconds)} queries, in {median(seconds):.2f} s (median),"
            f" {percentile(seconds, 0.95):.2f} s (95th percentile) and at most {max(seconds):.2f} s"
        )

    def _note(self, text: str) -> None:
        say(text)
        self._trial.note(text)
