"""Irregular networks with bus lines, some on roads of their own.

``transit:SEED`` is the network of ``random:SEED``. ``avenue:SEED`` has dual carriageways, so that
traffic meets a second stop line within metres of the first, and it is busier.
"""

from dataclasses import replace

import numpy as np

from hetero_tsc.scenarios.demand import RandomTrips
from hetero_tsc.scenarios.irregular import Layout, irregular_scenario
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.scratch import Scratch

_HEADWAYS_S = 40.0, 400.0
_OWN_ROAD = 0.6  # the chance that no car starts where a line does
_LEAST_CARS = 0.6  # share of them that is always left
_AVENUES = Layout(
    shapes=((1, 2), (1, 3), (1, 4), (2, 2), (2, 3), (2, 4), (3, 3)),
    dual=(0.0, 1.0),  # where two cross, the block between them locks under any control
    median_m=(14, 32),
    joined=0.8,
    all_red_s=(0, 1, 2, 3, 3),
)
_AVENUE_LOAD = 1.2


def transit_scenario(seed: int, coverage: float | None, scratch: Scratch) -> Scenario:
    return _with_buses(irregular_scenario(seed, coverage, scratch), "transit", seed)


def avenue_scenario(seed: int, coverage: float | None, scratch: Scratch) -> Scenario:
    scenario = irregular_scenario(seed, coverage or 1.0, scratch, _AVENUES)
    return _with_buses(scenario, "avenue", seed, _AVENUE_LOAD)


def _with_buses(scenario: Scenario, family: str, seed: int, load: float = 1.0) -> Scenario:
    demand = scenario.demand
    assert isinstance(demand, RandomTrips)
    rng, routes, lines = np.random.default_rng([seed, 1]), demand.routes, []
    for index in rng.integers(len(routes), size=rng.integers(2, 6)):
        line = demand.routes[index]
        lines.append((line, float(np.exp(-rng.uniform(*np.log(_HEADWAYS_S))))))
        others = tuple(route for route in routes if route.split()[0] != line.split()[0])
        if rng.random() < _OWN_ROAD and len(others) >= _LEAST_CARS * len(demand.routes):
            routes = others
    rate = load * demand.rate * len(routes) / len(demand.routes)
    demand = replace(demand, routes=routes, rate=rate, bus_lines=tuple(lines))
    return replace(scenario, name=f"{family}:{seed}", demand=demand)
