"""Means over seeds, with 95% Student-t intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float | None  # half the interval's width; None from a single seed

    def __format__(self, spec: str) -> str:
        margin = "" if self.margin is None else f" ± {self.margin:{spec.lstrip('+')}}"
        return f"{self.mean:{spec}}{margin}"


def estimate(values: Sequence[float]) -> Estimate:
    from scipy.special import stdtrit  # scipy.stats takes a second to import

    count = len(values)
    if count < 2:
        return Estimate(float(values[0]), None)
    error = np.std(values, ddof=1) / np.sqrt(count)
    return Estimate(float(np.mean(values)), float(stdtrit(count - 1, 0.975) * error))


def paired_change(values: Mapping[int, float], base: Mapping[int, float]) -> Estimate | None:
    """The difference on the seeds that both have, as a share of the base's mean."""
    seeds = sorted(values.keys() & base.keys())
    scale = sum(base[seed] for seed in seeds) / max(1, len(seeds))
    return estimate([(values[seed] - base[seed]) / scale for seed in seeds]) if scale else None
