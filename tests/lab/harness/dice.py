"""Draws a scenario's sizes, rates and priorities."""

import random
from collections.abc import Sequence


class Dice:
    """With no seed, as in a check, each draw gives its usual value: the first, unless one is named."""

    def __init__(self, seed: str | None = None) -> None:
        self._random = None if seed is None else random.Random(seed)

    def between(self, low: int, high: int, usual: int | None = None) -> int:
        if self._random:
            return self._random.randint(low, high)
        return low if usual is None else usual

    def among(self, choices: Sequence[int], usual: int | None = None) -> int:
        if self._random:
            return self._random.choice(choices)
        return choices[0] if usual is None else usual

    def seconds(self, low: float, high: float) -> float:
        return round(self._random.uniform(low, high), 2) if self._random else low

    def priority(self) -> int:
        return self.among([0, 100, 1000, 100000])
