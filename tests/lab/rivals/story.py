"""What a scenario is made of."""

import random
from dataclasses import dataclass

from harness.saved_node import Kind

from .proofs import Proof
from .steps import Step


@dataclass(frozen=True)
class Scenario:
    steps: tuple[Step, ...]
    # Unless the sampler shows all of these, the run is void.
    proofs: tuple[Proof, ...]
    # The pods that must go, each as often as it must. All others must stay.
    causes: tuple[str, ...] = ()
    node: Kind = Kind.SMALL
    slow_disk: bool = True
    # The RAM that a byte in swap costs.
    swap_cost: float = 0
    # A wrong outcome counts in every table, but not for the exit status.
    report_only: bool = False


@dataclass(frozen=True)
class Shielded(Scenario):
    """Its leak may not be evicted. So that pod may stay, and its loss is neither asked for nor harm."""

    leak: str = ""


@dataclass(frozen=True)
class Graceful(Scenario):
    """Its cause must get this long between the decision and its end."""

    seconds: int = 0


class Dice(random.Random):
    def priority(self) -> int:
        return self.choice([0, 100, 1000, 100000])
