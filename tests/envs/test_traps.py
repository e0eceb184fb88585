"""A street between two lights, with a piece of 8 m at whose ends vehicles turn round."""

import pytest

import hetero_tsc
from helpers import run, write_routes
from hetero_agents import MaxPressure, RandomAgent
from hetero_tsc.scenarios.plain import build_net
from hetero_tsc.traps import trap_turns

PLACES = {"a": -300, "b": -80, "c": 0, "d": 22, "e": 100, "f": 320}
SIDES = {"b": "p", "c": "q", "d": "r", "e": "s"}
THROUGH = {"ab bc cd de ef": 0.1, "fe ed dc cb ba": 0.1, "pb ba": 0.05, "se ef": 0.05}
TURNING = {"ab bc cd dc cb ba": 0.02, "fe ed dc cd de ef": 0.02}


def street(folder, flows):
    nodes = [
        ("node", {"id": n, "x": x, "y": 0, "type": "traffic_light" if n in "be" else "priority"})
        for n, x in PLACES.items()
    ]
    nodes += [("node", {"id": end, "x": PLACES[n], "y": 100}) for n, end in SIDES.items()]
    roads = "ab", "bc", "cd", "de", "ef", *(n + end for n, end in SIDES.items())
    edges = [
        ("edge", {"id": a + b, "from": a, "to": b}) for road in roads for a, b in (road, road[::-1])
    ]
    rows = (
        f'<flow id="{n}" begin="0" end="900" probability="{p}"><route edges="{route}"/></flow>'
        for n, (route, p) in enumerate(flows.items())
    )
    routes = write_routes(folder / "r.xml", *rows)
    return hetero_tsc.load_scenario(build_net(folder, nodes + edges), routes)


@pytest.mark.parametrize("agent", [MaxPressure, RandomAgent])
def test_the_interlock_keeps_turners_from_locking_it(tmp_path, agent):
    scenario = street(tmp_path, THROUGH | TURNING)
    assert trap_turns(scenario.net) == {("cd", "dc"), ("dc", "cd")}

    def locks(**settings):
        runs = (run(scenario, agent(), seed, duration=1200, **settings) for seed in range(8))
        return sum(metrics.longest_halt_s > 300 for _, metrics in runs)

    assert locks() == 0 < locks(interlock=False)


def test_it_holds_nobody_while_vehicles_turn_at_one_end_only(tmp_path):
    scenario = street(tmp_path, THROUGH | {"ab bc cd dc cb ba": 0.05})
    on, off = (run(scenario, MaxPressure(), duration=600, interlock=i)[1] for i in (True, False))
    assert on.delay_s == off.delay_s > 0
