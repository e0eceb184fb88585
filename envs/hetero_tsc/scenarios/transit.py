"""``transit:SEED``: the network of ``random:SEED`` with bus lines, some on roads of their own."""

from dataclasses import replace

import numpy as np

from hetero_tsc.scenarios.demand import RandomTrips
from hetero_tsc.scenarios.irregular import irregular_scenario
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.scratch import Scratch

_HEADWAYS_S = 40.0, 400.0
_OWN_ROAD = 0.6  # the chance that no car starts where a line does
_LEAST_CARS = 0.6  # share of them that is always left


def transit_scenario(seed: int, coverage: float | None, scratch: Scratch) -> Scenario:
    scenario = irregular_scenario(seed, coverage, scratch)
    demand = scenario.demand
    assert isinstance(demand, RandomTrips)
    rng, routes, lines = np.random.default_rng([seed, 1]), demand.routes, []
    for index in rng.integers(len(routes), size=rng.integers(2, 6)):
        line = demand.routes[index]
        lines.append((line, float(np.exp(-rng.uniform(*np.log(_HEADWAYS_S))))))
        others = tuple(route for route in routes if route.split()[0] != line.split()[0])
        if rng.random() < _OWN_ROAD and len(others) >= _LEAST_CARS * len(demand.routes):
            routes = others
    rate = demand.rate * len(routes) / len(demand.routes)
    demand = replace(demand, routes=routes, rate=rate, bus_lines=tuple(lines))
    return replace(scenario, name=f"transit:{seed}", demand=demand)
