"""Scales generated demand, by simulation, until a network is busy but flows."""

import operator
from functools import partial

from hetero_tsc.config import EnvConfig
from hetero_tsc.metrics import Metrics
from hetero_tsc.pool import Pool, cores
from hetero_tsc.references import run_reference
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.simulation import Records

# Trials last 20 minutes, since jams are slow to simulate. Passing them leaves a margin over the
# aim, which is for 30 minutes: 70% complete, and twice the delay at twice the demand.
_DURATION_S, _COMPLETION, _GROWTH = 1200.0, 0.7, 2.15
_RUNGS = range(-8, 9)  # the scales tried are √2 to these powers


def calibrate(scenario: Scenario) -> tuple[float, Metrics]:
    """The least scale at which twice the demand means far more delay under actuated control.

    If traffic stops flowing before that, it is the last scale at which it still does.
    """
    runs: dict[int, Metrics] = {}
    with Pool(min(2, cores())) as pool:

        def run(*rungs: int) -> Metrics:
            new = [rung for rung in rungs if rung not in runs]
            configs = [EnvConfig(duration=_DURATION_S, demand_scale=_scale(rung)) for rung in new]
            jobs = [partial(run_reference, "actuated", scenario, c, 0, Records()) for c in configs]
            runs.update((new[n], future.result()) for n, future in pool.run(operator.call, jobs))
            return runs[rungs[0]]

        rung = 0
        while run(rung, rung + 1).completion < _COMPLETION and rung - 1 in _RUNGS:
            rung -= 1
        while rung + 1 in _RUNGS and run(rung + 1).completion >= _COMPLETION:
            # Two at a time, unless the second would be a jam, which takes long to simulate.
            ahead = (rung + 2, rung + 3)[: 1 + (runs[rung + 1].delay_s < 1.15 * runs[rung].delay_s)]
            if run(*ahead).delay_s >= _GROWTH * runs[rung].delay_s:
                break
            rung += 1
    return _scale(rung), runs[rung]


def _scale(rung: int) -> float:
    return float(2 ** (rung / 2))
