"""Running means of a few counts: what one snapshot cannot tell of the demand and its service."""

import numpy as np

from hetero_tsc.traffic import Count, Floats

_MEMORY_S = 120.0
_MEANS = [count for count in Count if count.name.startswith("MEAN_")]
_ROWS = slice(int(_MEANS[0]), _MEANS[-1] + 1)
_SOURCES = np.array([Count[mean.name.removeprefix("MEAN_")] for mean in _MEANS])


class Means:
    """Of one episode. Plain means until the memory is full, and exponential ones from then on."""

    def __init__(self, movements: int) -> None:
        self._values = np.zeros((len(_SOURCES), movements), np.float32)
        self._span = 0.0  # s

    def update(self, counts: Floats, elapsed: float) -> None:
        """Fill in the means' rows of ``counts`` [len(Count), M]."""
        if elapsed:
            self._span = min(self._span + elapsed, max(_MEMORY_S, elapsed))
            change = counts.take(_SOURCES, 0) - self._values
            change *= elapsed / self._span
            self._values += change
        counts[_ROWS] = self._values
